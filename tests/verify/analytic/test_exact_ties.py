"""Sines and cosines of rational multiples of pi, and roots, on the plain executor."""

from fractions import Fraction as F
from random import Random

import pytest
from flint import ctx, fmpq
from support.in_process import decided

from attnproof.models import PI, Builder, any_of, cos, sin, sqrt
from attnproof.models.replay.terms import ball, evaluator
from attnproof.verify import claim, words


def value(term, bits=512):
    with ctx.workprec(bits):
        return evaluator([term])({})[0]


@pytest.mark.parametrize(
    ("term", "wanted"),
    [
        (sin(PI / 9) ** 2 + cos(PI / 9) ** 2, 1),
        (cos(PI / 7) - cos(2 * PI / 7) + cos(3 * PI / 7), F(1, 2)),
        (sin(PI / 4) * sqrt(2), 1),
        (sqrt(F(3, 5)) * sqrt(15), 3),
        (4 * cos(PI / 5) - sqrt(5), 1),
        (1 / (sqrt(7) - 2) - sqrt(7) / 3, F(2, 3)),
    ],
)
def test_a_rational_result_is_exact(term, wanted):
    assert isinstance(value(term), fmpq)
    assert value(term) == fmpq(wanted.numerator, wanted.denominator)


def test_exact_values_lie_in_the_balls():
    random = Random(0)
    for _ in range(200):
        angles = [PI * F(random.randint(-9, 9), random.choice((3, 4, 5, 6))) for _ in range(3)]
        a, b, c = (random.choice((sin, cos))(x) for x in angles)
        term = (a * b - c) / (2 + a) + sqrt(
            random.choice((2, 3, F(1, 5), 12))
        ) * b * random.randint(0, 1)
        assert ball(value(term)).overlaps(ball(value(term, 128)))


def matcher(shift):
    net = Builder(range(5), suffix=["END"])
    x, real = (
        net.embed("x", {v: v for v in range(5)}),
        net.embed("real", dict.fromkeys(range(5), 1)),
    )
    c, s = net.map("c", cos(2 * PI * x / 5)), net.map("s", sin(2 * PI * x / 5))
    key = [real * c, -real * s, (1 - real) * (1 + shift)]
    return net.accept(net.attend("got", value=real, query=[c, s, 1], key=key) > 0, at="tokens")


@pytest.mark.parametrize("method", ["enumerate", "analytic"])
@pytest.mark.parametrize(("shift", "status"), [(0, "proved"), (F(1, 10**60), "refuted")])
def test_a_match_ties_exactly_with_the_marker(method, shift, status):
    model = matcher(shift)

    @claim(w=words(range(5), length=2))
    def matches(w):
        return model(w) == [any_of((a + b) % 5 == 0 for b in w) for a in w]

    assert decided(matches, method, length=2).status == status
