"""Every fast evaluator gives the plain executor's answers."""

import pickle
from fractions import Fraction
from random import Random

import cloudpickle
import numpy as np
import pytest
from flint import arb, ctx
from support.bit_models import random_model

from attnproof.models import (
    PI,
    Builder,
    construction,
    cos,
    exp,
    gelu,
    layer_norm,
    log,
    relu,
    sin,
    sqrt,
    total,
    variable,
    where,
)
from attnproof.models.constructions.one_layer import parity_by_heads
from attnproof.models.replay.terms import enter, evaluator
from attnproof.models.terms.program import Program
from attnproof.verify.onelayer.form import OneLayer
from attnproof.verify.onelayer.question import UNDECIDED, ask
from attnproof.verify.sensitivity import deep, sensitivity
from attnproof.verify.sensitivity.ball_arrays import Ball, Rounded
from attnproof.verify.sensitivity.deep import DeepOracle
from attnproof.verify.sensitivity.one_layer import OneLayerOracle
from attnproof.verify.sensitivity.oracle import bits_of, differences

TAILS = ("relu", "relu", "deep", "compare", "divide", "norm", "gelu", "labels")


def plain_answers(question, oracle):
    columns = bits_of(np.arange(2**oracle.width), oracle.width)
    words = columns[:, np.argsort(oracle.positions)].tolist()
    return columns, np.array([question.answer(word) for word in words], np.uint8)


def rows_that_change(changes):
    return sorted(row for row in changes.tolist() if any(row))


@pytest.mark.parametrize("seed", range(30))
def test_one_layer_tables_and_flips(seed):
    question, length = ask(random_model(seed, tails=TAILS)), 1 + seed % 5
    oracle = OneLayerOracle(question, OneLayer(question).at(length))
    columns, wanted = plain_answers(question, oracle)
    got = oracle.answers(columns)
    # Terms cancel where balls cannot, so the fast path may decide more.
    assert (got == wanted)[wanted != UNDECIDED].all()
    yes, undecided = (
        np.unpackbits(part, count=2**length, bitorder="little")
        for part in oracle.table(range(2**length))
    )
    assert (yes + UNDECIDED * undecided == got).all()
    flipped = got[np.arange(2**length)[:, None] ^ 1 << np.arange(length)]
    changes = differences(got[:, None], flipped)
    assert rows_that_change(oracle.changes(columns)) == rows_that_change(changes)


@pytest.mark.parametrize("seed", range(24))
def test_models_of_any_depth(seed):
    question = ask(random_model(seed, layers=1 + seed % 3, tails=TAILS))
    oracle = DeepOracle(question, 2 + seed % 2)
    columns, wanted = plain_answers(question, oracle)
    assert (oracle.answers(columns) == wanted)[wanted != UNDECIDED].all()


def test_flips_agree_with_fresh_evaluation_where_most_samples_are_screened():
    question = ask(construction("model-x"))
    oracle = OneLayerOracle(question, OneLayer(question).at(60))
    bits = np.random.default_rng(0).integers(2, size=(300, 60), dtype=np.uint8)
    quick, direct = oracle.changes(bits), super(OneLayerOracle, oracle).changes(bits)
    assert len(quick) < len(direct)
    assert rows_that_change(quick) == rows_that_change(direct) != []


def test_a_compiled_table_equals_the_direct_one(monkeypatch):
    net = Builder("ba")
    mean = net.attend("mean", value=net.embed("x", {"a": 1}), mask="causal")
    model = net.positive(net.attend("again", value=relu(3 * mean - 1)) - Fraction(1, 2))
    direct = sensitivity(model, 6)
    monkeypatch.setattr(deep, "_COMPILE_SECONDS", 0)
    assert sensitivity(model, 6) == direct
    assert direct.exact


def test_dense_layers():
    net, random = Builder([0, 1]), Random(0)
    x, i = net.embed("x", {1: 1}), net.position("i")
    units = [
        net.attend(f"o{t}", query=[1], key=[x], value=(2 * x - 1) * (i * t % 5), pooling="softmax")
        for t in range(1, 9)
    ]
    for _ in range(2):
        sums = [total(random.choice((-2, -1, 1, 3)) * u for u in units) for _ in range(7)]
        units = [*map(relu, layer_norm(sums, 1))]
    question = ask(net.positive(sums[0] - sums[1] + units[2] - units[3] + 2 * x - 1))
    for oracle in OneLayerOracle(question, OneLayer(question).at(4)), DeepOracle(question, 4):
        columns, wanted = plain_answers(question, oracle)
        assert oracle.answers(columns).tolist() == wanted.tolist()
        assert {*wanted} == {0, 1}


def test_margins_far_below_a_double_are_decided():
    assert sensitivity(parity_by_heads(12), 12).average == 12
    assert sensitivity(parity_by_heads(12, separate=False), 12).average == 12


def test_a_tie_between_irrational_weights_cancels():
    net = Builder([0, 1])
    vote, i = net.embed("vote", {0: -1, 1: 1}), net.position("i")
    mean = net.attend("mean", query=[1], key=[i % 2], value=vote, pooling="softmax")
    result = sensitivity(net.positive(mean), 4)
    assert (result.exact, result.accepted) == (True, 6)


@pytest.mark.parametrize("shared", [True, False])
def test_rounded_results_enclose_the_true_ones(shared):
    a, b = variable("a"), variable("b")
    wide = [a, b, relu(a), a * b, exp(b / 9), a * a, sin(a)]
    terms = [
        a / 3 - b * Fraction(10**30, 7) + PI,
        total(x * Fraction(k - 3, 7) for k, x in enumerate(wide)),
        *(log(a), sqrt(b), exp(100 * a), 1 / (a - b), cos(a * 10**9), gelu(a), a % Fraction(1, 3)),
        where(a > b, a * Fraction(1, 10**400), b * 10**400),
        *layer_norm([a, b, 1]),
    ]
    random = np.random.default_rng(0)
    mids = random.normal(size=(2, 40)) * 10.0 ** random.integers(-9, 2, size=(2, 40))
    error, decided = 2.0**-40, 0
    balls = [Ball(mid, error, abs(mid).max() if shared else abs(mid)) for mid in mids]
    for term in terms:
        with np.errstate(all="ignore"):
            (ball,) = Program([term]).run(
                Rounded([], shared=shared), dict(zip("ab", balls, strict=True))
            )
        errors = np.broadcast_to(ball.error, 40)
        for k in np.flatnonzero(np.isfinite(ball.mid) & np.isfinite(errors)):
            ends = [
                Fraction(mid) + random.choice([-1, 1]).item() * Fraction(error)
                for mid in mids[:, k]
            ]
            with ctx.workprec(256):
                (true,) = evaluator([term])(dict(zip("ab", map(enter, ends), strict=True)))
                assert abs(arb(true) - float(ball.mid[k])) <= float(errors[k])
            decided += 1
    assert decided > 350


def test_an_oracle_that_has_run_can_be_sent_to_a_worker():
    question = ask(random_model(1, tails=["norm"]))
    for oracle in OneLayerOracle(question, OneLayer(question).at(4)), DeepOracle(question, 4):
        table = oracle.table(range(16))
        assert np.array_equal(pickle.loads(cloudpickle.dumps(oracle)).table(range(16)), table)
