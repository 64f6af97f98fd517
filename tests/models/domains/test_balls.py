from fractions import Fraction
from random import Random

import pytest
from flint import arb, ctx, fmpq
from support.softmax_models import random_model

from attnproof.models import (
    PI,
    UndecidedError,
    UndefinedError,
    cos,
    exp,
    gelu,
    layer_norm,
    log,
    relu,
    sign,
    sin,
    sqrt,
    variable,
    where,
)
from attnproof.models.domains.balls import Balls, bounds, decided, pack, unpack, with_precision
from attnproof.models.replay import transformer as plain
from attnproof.models.replay.terms import evaluator
from attnproof.models.run.semantics import execute
from attnproof.models.terms.program import Program

x = variable("x")


def value(term, at):
    return Program([term]).run(Balls(), {"x": at})[0]


@pytest.mark.parametrize("seed", range(15))
def test_agrees_with_the_plain_executor_at_any_precision(seed):
    random = Random(seed)
    model = random_model(random)
    word = random.choices(model.embedding.alphabet, k=5)
    with ctx.workprec(512):
        truth = arb(plain.run(model, word)[0][0])
    for bits in (8, 64):
        with ctx.workprec(bits):
            try:
                ball = execute(model, word, Balls())[0][0]
            except UndecidedError:
                assert bits == 8
                continue
        with ctx.workprec(512):
            assert arb(ball).overlaps(truth)
    assert arb(ball).rad() < 1e-12


@pytest.mark.parametrize(
    "term",
    [
        relu(x),
        sign(x),
        exp(20 * x),
        x % 1,
        gelu(x),
        where(x > 0, 3, x * x),
        log(x + 2),
        sin(x),
        layer_norm([x, 0], Fraction(1, 10))[0],
    ],
)
def test_a_wide_ball_encloses_every_point_in_it(term):
    wide = value(term, arb(0, 1))
    with ctx.workprec(200):
        for point in (fmpq(-1), fmpq(-1, 3), fmpq(0), fmpq(1, 2), fmpq(1)):
            assert wide.is_finite()
            assert wide.overlaps(arb(evaluator([term])({"x": point})[0]))


def test_what_can_be_exact_is():
    assert value(exp(3 * log(x) - log(x + 1)), fmpq(2, 3)) == fmpq(8, 45)
    assert [value(cos(PI * x), fmpq(k, 2)) for k in range(-1, 4)] == [0, 1, 0, -1, 0]
    assert [value(sin(PI * x), fmpq(k, 2)) for k in range(-1, 4)] == [-1, 0, 1, 0, -1]
    assert value(sqrt(x), fmpq(9, 4)) == fmpq(3, 2)
    scores = [value(log(x), fmpq(k)) for k in (1, 2, 5)]
    (mean,) = Balls().pool("softmax", scores, [[fmpq(3), fmpq(1), fmpq(-1)]])
    assert type(mean) is fmpq
    assert mean == 0


def test_softmax_over_wide_or_huge_scores_stays_finite():
    column = [fmpq(0), fmpq(1)]
    for scores in ([arb(0, 30), arb(0, 30)], [arb(10**400, 10**399), fmpq(0)]):
        (mean,) = Balls().pool("softmax", scores, [column])
        assert mean.is_finite()
        assert mean.contains(0)


def test_a_hard_choice_between_close_scores_encloses_both():
    third = arb(1) / 3
    (either,) = Balls().pool("leftmost", [third, third + 0], [[fmpq(2), fmpq(7)]])
    assert either.contains(2)
    assert either.contains(7)


@pytest.mark.parametrize("term", [1 / x, log(x), sqrt(x - Fraction(1, 2)), layer_norm([x, 0])[0]])
def test_undefined_and_possibly_undefined_values(term):
    with pytest.raises(UndefinedError):
        value(term, fmpq(0))
    with pytest.raises(UndecidedError):
        value(term, arb(0, 1))


def test_precision_rises_to_the_cap_and_no_further():
    def above(gap):
        return lambda: decided(value(exp(x + gap) > exp(x), fmpq(1)), "the gap")

    assert with_precision(above(Fraction(1, 2**900))) is True
    with pytest.raises(UndecidedError, match="at 512 bits"):
        with_precision(above(Fraction(1, 2**900)), cap=512)


def test_bounds_are_rounded_outward():
    with ctx.workprec(200):
        low, high = bounds(arb(1) / 3)
        assert low < Fraction(1, 3) < high
        assert bounds(arb(-(10**9)).exp()) == (0, Fraction(1, 2**100_000))


def test_packing_loses_nothing():
    with ctx.workprec(64):
        for ball in (arb(3**200), arb(3**200, 1), arb(1) / 3, arb(-(10**30)).exp()):
            assert unpack(pack(ball)).contains(ball)
        assert unpack(pack(fmpq(-2, 3))) == fmpq(-2, 3)
        assert not unpack(pack(arb.nan())).is_finite()
