from dataclasses import replace
from fractions import Fraction

import pytest
from flint import arb, ctx, fmpq

from attnproof.models import (
    LENGTH,
    OFFSET,
    POSITION,
    Builder,
    Embedding,
    as_stage,
    cos,
    exp,
    log,
    p3,
    p4,
    sqrt,
    two_layer,
    variable,
    where,
)
from attnproof.models.replay.terms import evaluator
from attnproof.proofs.parity.all_lengths import all_lengths, long_inputs
from attnproof.proofs.parity.power_sums import above, below, power_sum_lemmas
from attnproof.verify import About, Argument, claim, prove, reals
from attnproof.verify.softmax import POLYNOMIAL_ENCODINGS

i = POSITION


def with_stage(model, **encodings):
    stages = (*model.embedding.stages, as_stage(encodings))
    return replace(model, embedding=replace(model.embedding, stages=stages))


def tail(model):
    return prove(Argument(About("long inputs"), long_inputs(model)), jobs=1)


@pytest.mark.parametrize(
    "bounds",
    [
        {"low": above},
        {"high": below},
        {"high": lambda a, t: above(a, t) - t**3 / 10**9},
        {"low": lambda a, t: below(a, t) * (1 + t**2 / 10**9)},
    ],
)
def test_a_false_bound_on_power_sums_is_not_proved(bounds):
    lemmas = [x for x in power_sum_lemmas(**bounds) if "enough" in x.name]
    assert not all(prove(x, method="derivative", jobs=1).proved for x in lemmas)


def test_a_causal_model_with_other_constants_is_refuted():
    assert prove(all_lengths(p4(classes=4, causal=True), About("every length")), jobs=1).refuted


@pytest.mark.parametrize(
    ("options", "length"),
    [
        ({"classes": 1}, 2),
        ({"classes": 4}, 5),
        ({"classes": 6}, 7),
        ({"alpha": Fraction(1, 100)}, 9),
    ],
)
def test_other_constants_are_refuted(options, length):
    verdict = prove(all_lengths(p4(**options), About("every length")), jobs=1)
    assert verdict.refuted
    assert len(verdict.witness.input) == length


def test_six_classes_fail_on_short_inputs_only():
    assert tail(p4(classes=6)).proved


@pytest.mark.parametrize(
    ("change", "obligation"),
    [
        ({"sigma": where(i == 10**9, -1, variable("sigma"))}, "keys and values"),
        ({"c3": where(i > 10**6, 0, variable("c3"))}, "keys and values of class 3"),
        ({"p": variable("p") + 1}, "keys and values"),
        ({"l": log(4 * i + 1)}, "keys and values"),
        ({"A": variable("A") * (1 + Fraction(1, 10**5))}, "peak for S >="),
        ({"B": variable("B") * 2}, "the peak"),
        ({"y": where(i == 10**9, 3, 0)}, "read-out"),
        ({"z0": 0 * (1 / (i - 10**9))}, "defined"),
        ({"A": variable("A") + variable("x")}, "no query reads the last bit"),
    ],
)
def test_a_change_to_the_model_spoils_the_argument(change, obligation):
    verdict = tail(with_stage(p4(classes=6), **change))
    assert verdict.kind == "unknown"
    assert obligation in verdict.reason


@pytest.mark.parametrize("model", [p3(), two_layer()])
def test_other_shapes_are_not_proved(model):
    assert "four-layer shape" in tail(model).reason


@pytest.mark.parametrize("a", [fmpq(8), fmpq(800, 89), fmpq(10), fmpq(55, 3), fmpq(20)])
def test_the_bounds_on_power_sums_on_examples(a):
    ends = evaluator([bound(variable("a"), 1 / variable("n")) for bound in (below, above)])
    with ctx.workprec(200):
        for n in (1, 2, 33, 100, 500):
            low, high = ends({"a": a, "n": fmpq(n)})
            assert low < sum((arb(k) / n) ** a for k in range(1, n + 1)) / n < high


@pytest.mark.parametrize(
    ("statement", "kind"),
    [
        (lambda a, b: (a + b) ** 5 / (a + 1) > b**5 / (a + b + 1), "proved"),
        (lambda a, b: 1 / (-a - 1) < 0, "proved"),
        (lambda a, b: (a * a - 1) / (a + 1) == a - 1, "proved"),
        (lambda a, b: a * b >= 0, "proved"),
        (lambda a, b: a * b > 0, "refuted"),
        (lambda a, b: a * a < 10**6 * b, "refuted"),
        (lambda a, b: a / a == 1, "unknown"),
        (lambda a, b: (a - b) ** 2 >= 0, "unknown"),
    ],
)
def test_the_coefficient_test(statement, kind):
    inequality = claim(a=reals(0), b=reals(1))(statement)
    assert prove(inequality, method="coefficients", jobs=1).kind == kind


def encoded(formula):
    return replace(two_layer(), embedding=_with_place(formula))


def _with_place(formula):
    embedding = two_layer().embedding
    stages = (as_stage({"scratch": formula}), as_stage({"place": variable("scratch")}))
    return Embedding(embedding.alphabet, embedding.table, suffix=embedding.suffix, stages=stages)


@pytest.mark.parametrize(
    "formula",
    [i**10, 1 / (2 * i - 1), log(i / LENGTH), exp(3 * log(i)), cos(exp(i)), sqrt(i) / sqrt(5)],
)
def test_polynomial_encodings(formula):
    assert POLYNOMIAL_ENCODINGS.failure(encoded(formula)) is None


@pytest.mark.parametrize(
    "formula",
    [exp(i), exp(log(i) * log(i)), 1 / exp(-i), 1 / cos(i), exp(sqrt(i)), 1 / (i % Fraction(7, 3))],
)
def test_encodings_without_a_polynomial_bound(formula):
    assert "'place'" in POLYNOMIAL_ENCODINGS.failure(encoded(formula))


def test_a_bias_by_offset_is_an_encoding_too():
    net = Builder([0, 1])
    far = net.attend("far", value=net.embed("x", {1: 1}), score=exp(OFFSET), pooling="softmax")
    assert "'far'" in POLYNOMIAL_ENCODINGS.failure(net.positive(far))
