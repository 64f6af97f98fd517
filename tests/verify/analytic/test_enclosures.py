"""Ranges, derivatives, normal forms and signs of random terms, against the plain executor."""

from fractions import Fraction as F
from random import Random

from flint import ctx

from attnproof.models import PI, UndefinedError, cos, erf, exp, log, relu, sin, sqrt
from attnproof.models.domains.symbolic import Symbolic
from attnproof.models.errors import UndecidedError
from attnproof.models.replay.terms import ball, enter, evaluator
from attnproof.models.terms import algebra
from attnproof.models.terms.node import lift, variable
from attnproof.models.terms.substitution import substitute
from attnproof.verify.analytic.intervals import Interval, exact
from attnproof.verify.analytic.normal_form import as_term, factored
from attnproof.verify.analytic.regions import Region
from attnproof.verify.analytic.signs import Signs

X, Y = variable("x"), variable("y")
UNARY = (exp, log, sqrt, erf, sin, cos, relu, lambda a: 1 / a, lambda a: -a, lambda a: a * a)
ENDS = [-7, -2, -1, F(-1, 3), 0, 0, F(1, 2), 1, 3, 5]


def random_term(random, depth):
    if not depth:
        return random.choice([X, X, X, Y, Y, lift(2), lift(F(-1, 2)), PI / 3])
    a, b = random_term(random, depth - 1), random_term(random, random.randrange(depth))
    return random.choice([a + b, a - b, a * b, *(f(a) for f in random.sample(UNARY, 4))])


def random_range(random):
    lo, hi = sorted(random.sample(sorted(set(ENDS)), 2))
    lo_open, hi_open = random.random() < 0.3, random.random() < 0.3
    inside = [lo + (hi - lo) * F(k, 1000) for k in (1, 300, 500, 999)]
    inside += [lo] * (not lo_open) + [hi] * (not hi_open) + [0] * (lo < 0 < hi)
    if random.random() < 0.2:
        return Interval(exact(lo), None, lo_open), [*inside, hi + 9]
    if random.random() < 0.2:
        return Interval(None, exact(hi), False, hi_open), [*inside, lo - 9]
    return Interval(exact(lo), exact(hi), lo_open, hi_open), inside


def value(f, x, y):
    try:
        return evaluator([lift(f)])({"x": enter(x), "y": enter(y)})[0]
    except (UndefinedError, UndecidedError):
        return None


def cases(count):
    for seed in range(count):
        random = Random(seed)
        f = substitute([random_term(random, random.randint(1, 4))], {}, Symbolic())[0]
        (xs, some_x), (ys, some_y) = random_range(random), random_range(random)
        points = [(random.choice(some_x), random.choice(some_y)) for _ in range(8)]
        known = [(point, z) for point in points if (z := value(f, *point)) is not None]
        yield f, Region({X: xs, Y: ys}), known


def test_ranges_hold_every_value():
    with ctx.workprec(128):
        for f, region, known in cases(400):
            lo, hi, lo_open, hi_open = region.of(f)
            for _, z in known:
                assert lo is None or not (z <= lo if lo_open else z < lo), f
                assert hi is None or not (z >= hi if hi_open else z > hi), f


def test_the_factored_form_has_the_same_sign():
    compared = 0
    with ctx.workprec(128):
        for f, _, known in cases(400):
            if (form := factored(lift(f))) is not None:
                same = algebra.product([*form.sides, as_term(form.rest)])
                for point, z in known:
                    if (other := value(same, *point)) is not None:
                        assert not ball(z) * ball(other) < 0, f
                        assert not (z == 0 and abs(other) > 0), f
                        assert not (other == 0 and abs(z) > 0), f
                        compared += 1
    assert compared > 1500


def test_a_sign_that_is_shown_holds():
    shown = 0
    with ctx.workprec(128):
        for f, region, known in cases(120):
            for strict in (True, False):
                if Signs(lambda: None).shows(f, region, strict=strict):
                    assert not any(z <= 0 if strict else z < 0 for _, z in known), f
                    shown += 1
    assert shown > 50
