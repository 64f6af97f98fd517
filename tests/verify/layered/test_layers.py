"""The method `layers`, on softmax models of RASP programs."""

import math
from fractions import Fraction
from random import Random

import numpy as np
import pytest
from flint import arb

from attnproof.models import InputError
from attnproof.verify import Conformance, prove
from attnproof.verify.layered import spans

rasp = pytest.importorskip("tracr.rasp.rasp", reason="needs Tracr")
EQ, LT, LEQ = rasp.Comparison.EQ, rasp.Comparison.LT, rasp.Comparison.LEQ
HISTOGRAM = rasp.SelectorWidth(rasp.Select(rasp.tokens, rasp.tokens, EQ)).named("hist")
KEYS = rasp.tokens + rasp.indices / 16
RANK = rasp.SelectorWidth(rasp.Select(KEYS, KEYS, LT)).named("rank")
SORT = rasp.Aggregate(rasp.Select(RANK, rasp.indices, EQ), rasp.tokens).named("sort")
SHARE = rasp.Aggregate(rasp.Select(rasp.indices, rasp.indices, LEQ), rasp.tokens == 1, default=0)
PREVIOUS = rasp.Aggregate(rasp.Select(rasp.indices, rasp.indices - 1, EQ), rasp.tokens)


def decide(program, tokens, length, spec=None, tolerance=0, strict_none=False, **options):
    from campaign.rasp_models import compiled

    model = compiled(program, range(tokens), length, **options)
    spec = program if spec is None else spec
    claim = Conformance(model, spec, tolerance=tolerance, length=length, strict_none=strict_none)
    return prove(claim, method="layers", jobs=1)


@pytest.mark.parametrize("program", [HISTOGRAM, SORT], ids=["count", "sort"])
def test_a_billion_words_are_proved_without_splitting(program):
    verdict = decide(program, 10, 9).require()
    assert verdict.sizes[0].details["boxes"] == 1


def test_one_weight_that_shows_on_one_word_in_a_hundred_million_is_found():
    verdict = decide(HISTOGRAM, 10, 9, weight=lambda name: -1 if name == "hist_1:9" else 1)
    assert verdict.witness.input == [0] * 9
    assert "gets wrong is hist: at index 0 the program has 9" in str(verdict)


def test_a_fault_in_one_attention_weight_is_found():
    verdict = decide(HISTOGRAM, 10, 9, weight=lambda name: int(name != "hist_1 query 7 key 7"))
    assert 7 in verdict.witness.input


def test_sorting_without_breaking_ties_is_refuted():
    rank = rasp.SelectorWidth(rasp.Select(rasp.tokens, rasp.tokens, LT))
    program = rasp.Aggregate(rasp.Select(rank, rasp.indices, EQ), rasp.tokens)
    assert decide(program, 3, 4, spec=SORT, numerical=True, tolerance="0.01").refuted


def test_a_mean_is_proved_to_within_its_leak_and_no_closer():
    leak = Fraction(1 / (1 + math.exp(6)))  # what the marker takes of the first position's weight
    for slack, kind in ((Fraction(1, 10**9), "proved"), (Fraction(-1, 10**9), "refuted")):
        verdict = decide(
            SHARE,
            3,
            12,
            tolerance=leak + slack + Fraction(11 * math.exp(-12)) * (slack > 0),
            numerical=True,
            coldness=12,
        )
        assert verdict.kind == kind


def test_none_is_skipped_or_refutes():
    assert "gives None" in decide(PREVIOUS, 3, 4).require().scope.skipped
    assert decide(PREVIOUS, 3, 4, strict_none=True).refuted
    assert decide(SORT, 3, 4, strict_none=True).require().scope.skipped is None


def test_a_program_that_raises_on_a_rare_word_is_not_proved():
    raising = rasp.Map(lambda count: count + 0 // (count - 6), HISTOGRAM)
    with pytest.raises(InputError, match="ZeroDivisionError"):
        decide(HISTOGRAM, 6, 6, spec=raising)


def test_bounds_contain_the_exact_results():
    random = Random(0)
    xs = [0.0, -400.0, -1e4, 199.0, *(random.uniform(-420, 200) for _ in range(500))]
    for x, low, high in zip(xs, *spans.exp(np.array([xs, xs])), strict=True):
        assert arb(low) <= arb(x).exp() <= arb(high)
    for _ in range(100):
        a, b = (
            [random.uniform(-1, 1) * 10 ** random.randint(-9, 9) for _ in range(6)] for _ in "ab"
        )
        exact = sum(Fraction(x) * Fraction(y) for x, y in zip(a, b, strict=True))
        dot = spans.inner_products(np.array([[a]] * 2), np.array([[b]] * 2)).ravel()
        thirds = [Fraction(x) / 3 for x in a]
        sum_ = spans.Spans().linear(0, thirds, [np.full((2, 1), y) for y in b]).ravel()
        assert Fraction(dot[0]) < exact < Fraction(dot[1])
        assert Fraction(sum_[0]) < exact / 3 < Fraction(sum_[1])
