"""Claims about all weights."""

from fractions import Fraction
from math import comb
from random import Random

import pytest

from attnproof.models import construction
from attnproof.models.constructions.one_layer import parity_by_heads, parity_by_relus
from attnproof.proofs.parity.one_layer import CLAIMS, changing_edges
from attnproof.verify import About, Note, claim, prove, reals
from attnproof.verify.onelayer import (
    HeadsNeeded,
    OneHeadLimit,
    OneLayerParity,
    first_excluded_length,
    one_head_bound,
)

ABOUT = About("claim")


def heads(separate=0, last=-1, **options):
    return HeadsNeeded(
        ABOUT, length=[4], separate=lambda n: n + separate, last=lambda n: n + last, **options
    )


@pytest.mark.parametrize("entry", CLAIMS, ids=lambda entry: entry.name)
def test_the_catalogue(entry):
    assert prove(entry, jobs=1).kind == ("noted" if isinstance(entry, Note) else "proved")


def test_two_thousand_bits(cli):
    outcome = cli("prove", "parity/one-layer-heads", "--size", "2000", "--json")
    assert (outcome.status, outcome.result["method"]) == (0, "farkas")


def test_z3_confirms_small_lengths():
    assert prove(heads()).sizes[0].details["confirmed_by_z3"]
    assert prove(heads(), "1..6", method="z3").proved


@pytest.mark.parametrize("length", [4, 300])
@pytest.mark.parametrize(
    "tamper",
    [
        lambda y: [*y[:2], y[2] + 1, *y[3:]],
        lambda y: [0] * len(y),
        lambda y: [-x for x in y],
        lambda y: y[:-1],
        lambda y: [float(x) for x in y],
        lambda y: [*(comb(len(y) - 2, k) for k in range(len(y) - 1)), 0],
    ],
)
def test_a_tampered_certificate_is_rejected(tamper, length):
    verdict = prove(heads(certificate=lambda n: tamper([comb(n, k) for k in range(n + 1)])), length)
    assert verdict.kind == "unknown"
    assert "certificate is rejected" in verdict.reason


def test_another_valid_certificate_is_accepted():
    assert prove(heads(certificate=lambda n: [3 * comb(n, k) for k in range(n + 1)])).proved


@pytest.mark.parametrize("method", ["farkas", "z3"])
@pytest.mark.parametrize(("wrong", "last"), [(heads(separate=1), 0), (heads(last=0), 1)])
def test_one_head_more_is_refuted_by_a_model(wrong, last, method):
    verdict = prove(wrong, 3, method=method, timeout=4)
    assert verdict.refuted
    assert verdict.witness.input["read at the last bit"] == last


def test_a_wrong_bound_too_long_to_replay_is_unknown():
    assert prove(heads(separate=1), 100).kind == "unknown"


def test_random_weights_miss_parity_past_the_length_of_a_full_replay():
    problem = OneHeadLimit(ABOUT, relus=[1], length=lambda m: 24).problem({"relus": 1})
    assert problem.replay(problem.sample(Random(0))).status == "holds"


def test_the_lengths_that_the_one_head_bound_excludes():
    assert [*map(first_excluded_length, range(1, 5))] == [6, 24, 78, 256]
    assert all(one_head_bound(n, 2) >= n for n in range(1, 24))
    early = OneHeadLimit(ABOUT, relus=[2, 4], length=lambda m: first_excluded_length(m) - 1)
    assert [size.status for size in prove(early).sizes] == ["unknown", "unknown"]


@pytest.mark.parametrize("relus", [0, 1, 2])
def test_one_bit_fewer_is_refuted_by_a_model(relus):
    verdict = prove(OneHeadLimit(ABOUT, relus=[relus], length=lambda m: m + 1), timeout=4)
    assert (verdict.kind, verdict.method) == ("refuted", "z3")


def test_fewer_edges_than_majority_has_is_refuted():
    @claim(weights=reals(length=3), bias=reals())
    def fewer(weights, bias):
        return changing_edges(weights, bias) <= 5

    assert prove(fewer).refuted


def test_reference_scores_of_the_construction():
    scores = [parity_by_heads(3).scores([1] * k + [0] * (3 - k)) for k in range(4)]
    assert scores == [Fraction(-1, 64), Fraction(1, 560), Fraction(-1, 896), Fraction(5, 1344)]
    assert parity_by_heads(2).scores([1, 0]) == Fraction(1, 80)


def test_the_stated_widths():
    models = parity_by_heads(7), parity_by_heads(7, separate=False), parity_by_relus(7)
    assert [len(m.channels) for m in (*models, construction("model-x"))] == [12, 11, 3, 9]


@pytest.mark.parametrize(
    ("build", "shape", "kind"),
    [
        (parity_by_heads, (3, 0), "unknown"),
        (parity_by_relus, (1, 3), "unknown"),
        (lambda n: construction("p4"), (99, 99), "unknown"),
        (lambda n: construction("majority"), (1, 0), "refuted"),
    ],
)
def test_a_construction_must_be_right_and_as_small_as_stated(build, shape, kind):
    assert prove(OneLayerParity(ABOUT, build, lambda n: shape, length=[4])).kind == kind


def test_sizes_out_of_range(cli):
    assert cli("prove", "parity/one-layer-heads", "--size", "0").status == 2
    assert cli("prove", "parity/one-head-sensitivity", "--size", "40").status == 2
