import operator
from dataclasses import replace
from fractions import Fraction
from functools import reduce
from itertools import accumulate, product
from random import Random
from unittest.mock import patch

import pytest
from flint import arb, ctx
from support.softmax_models import count, random_model, vote

from attnproof.models import (
    OFFSET,
    Builder,
    Embedding,
    Readout,
    Relay,
    Transformer,
    all_of,
    at_key,
    exp,
    implies,
    layer_norm,
    log,
    relu,
    sin,
    total,
    variable,
)
from attnproof.models.constructions.parity import p4, two_layer
from attnproof.models.replay import transformer as plain
from attnproof.verify import Conformance, assume, claim, integers, prove, reals, words
from attnproof.verify.engine.method import Candidate, Holds, Open
from attnproof.verify.engine.portfolio import _plan
from attnproof.verify.methods.counting import Counting, classes, search
from attnproof.verify.runtime.journal import Journal
from attnproof.verify.runtime.limits import NotApplicableError
from attnproof.verify.runtime.settings import Settings
from attnproof.verify.runtime.work import Work

TINY = Fraction(1, 10**9)


def about(model, length, statement):
    return claim(w=words(model.embedding.alphabet, length=length))(statement)


def fails(subject, length, finding):
    assert isinstance(finding, Candidate), finding
    return subject.problem({"length": length}).replay(finding.point).status == "fails"


@pytest.mark.parametrize("seed", range(40))
def test_finds_the_same_extremes_as_enumeration(seed, monkeypatch):
    if seed % 2:
        # Short words would fit in one block, and never reach the sums between blocks.
        monkeypatch.setattr(classes, "_SMALL_FACTOR", 1)
    random = Random(seed)
    model = random_model(random)
    alphabet = model.embedding.alphabet
    length = random.randint(1, 6 if len(alphabet) == 2 else 4)
    side = random.choice([1, -1])
    least = {}
    for word in product(alphabet, repeat=length):
        with ctx.workprec(128):
            score = side * Fraction(float(arb(plain.run(model, word)[0][0])))
        least[word.count(1) % 2] = min(score, least.get(word.count(1) % 2, score))

    def above(even, odd):
        def statement(w):
            step = w.count(1) % 2
            return side * model(w) > (least[0] + even) * (1 - step) + (least[1] + odd) * step

        return about(model, length, statement)

    proof = count(above(-TINY, -TINY), length)
    assert isinstance(proof, Holds)
    assert 0 <= proof.margin <= 1.001 * TINY
    for wrong in (above(TINY, -TINY), above(-TINY, TINY)):
        assert fails(wrong, length, count(wrong, length))


def test_majority_is_proved_with_its_margin_and_a_bias_is_refuted():
    proof = count(Conformance(vote(), "majority"), 501)
    assert 0.999 / 501 < proof.margin <= 1 / 501
    assert proof.details["evaluations"] == 502
    biased = Conformance(vote(bias=Fraction(1, 500)), "majority")
    assert sum(count(biased, 501).point) == 250


def test_an_exact_zero_is_decided():
    assert isinstance(count(Conformance(vote(), "majority"), 100), Holds)


def test_a_tie_that_balls_cannot_break_is_unknown():
    net = Builder([0, 1])
    x = net.embed("x", {1: 1})
    up = net.attend("up", value=x, query=[1], key=[x], pooling="softmax")
    down = net.attend("down", value=1 - x, query=[1], key=[1 - x], pooling="softmax")
    verdict = prove(Conformance(net.positive(up - down), "majority"), "41,40", jobs=1, timeout=60)
    assert [size.status for size in verdict.sizes] == ["unknown", "proved"]
    assert "tie" in verdict.reason


def test_three_letters():
    def compares(model):
        return about(model, 40, lambda w: (model(w) == 1) == (w.count(1) > w.count(0) + 0))

    assert count(compares(vote((0, 1, 2), bias=-TINY)), 40).details["evaluations"] == 41 * 42 // 2
    wrong = compares(vote((0, 1, 2), bias=TINY))
    assert fails(wrong, 40, count(wrong, 40))


def test_it_goes_first_where_only_counts_matter():
    model = vote((0, 1, 2))
    problem = about(model, 100, lambda w: model(w) <= 1).problem({"length": 100})
    plan, _ = _plan(problem, None)
    assert plan[0][1].name == "counting"


def test_it_goes_first_where_the_heads_tell_few_letters_apart():
    net = Builder("abcdefgh")
    c = net.embed("c", {"c": 1})
    model = net.output(net.attend("seen", value=c, query=[10], key=[c], pooling="softmax"))
    problem = about(model, 40, lambda w: (2 * model(w) > 1) == (w.count("c") > 0))
    plan, _ = _plan(problem.problem({"length": 40}), None)
    assert plan[0][1].name == "counting"


def test_parts_saved_in_a_sweep_are_found_by_a_run_that_skips_earlier_sizes(tmp_path):
    model = vote((0, 1))
    subject = about(model, range(1, 99), lambda w: model(w) <= 2 + w.count(1))
    for lengths in ([59, 60], [60]):
        method, journal = Counting(), Journal(tmp_path, "claim")
        work = replace(Work.start(Settings(jobs=1)), journal=journal, started=0)
        with patch.object(search, "_PART_SECONDS", 0):
            for length in lengths:
                method.decide(subject.problem({"length": length}), work)
    assert (work.tally["parts"], work.tally["resumed parts"] > 1) == (0, True)


def test_every_prefix_under_a_causal_mask():
    def prefixes(model):
        leads = lambda w: accumulate(2 * c - 1 for c in w)  # noqa: E731
        return about(model, 40, lambda w: model(w) == [lead > 0 for lead in leads(w)])

    assert isinstance(count(prefixes(vote(mask="causal", at="tokens")), 40), Holds)
    for model in (vote(at="tokens"), vote(mask="causal", at="tokens", bias=Fraction(-1, 39))):
        assert fails(prefixes(model), 40, count(prefixes(model), 40))


@pytest.mark.parametrize(
    "parity",
    [
        lambda w: reduce(operator.xor, [c == 1 for c in w]),
        lambda w: reduce(lambda so_far, c: (so_far + c) % 2, w, 0) == 1,
        lambda w: (len(w) - w.count(0)) % 2 != 0,
    ],
)
def test_parity_is_found_however_it_is_written(parity):
    right, wrong = two_layer(), vote()
    proof = count(about(right, 30, lambda w: (right(w) == 1) == parity(w)), 30)
    assert proof.details["evaluations"] == 31
    statement = about(wrong, 30, lambda w: (wrong(w) == 1) == parity(w))
    assert fails(statement, 30, count(statement, 30))


def test_tolerances_and_assumptions():
    model = p4(classes=1)

    def close(most):
        def statement(w):
            assume((w.count(1) <= most) & (w[0] == 1))
            return abs(model.scores(w) - (2 * (w.count(1) % 2) - 1)) < TINY

        return about(model, 40, statement)

    assert isinstance(count(close(5), 40), Holds)
    assert fails(close(40), 40, count(close(40), 40))


def test_one_rare_input_among_classes_is_found():
    model = p4()
    rare = [1, 0, 0] * 16

    def statement(w):
        return (model(w) == w.count(1) % 2) & ~all_of(c == x for c, x in zip(w, rare, strict=True))

    assert list(count(about(model, 48, statement), 48).point) == rare


def test_logarithms_that_share_a_ball_are_different_queries():
    net = Builder([0, 1])
    x, i = net.embed("x", {1: 1}), net.position("i")
    first, results = net.map("first", i == 1), []
    for r in (0, 1):
        share = net.attend(f"share {r}", value=x * (i % 2 == r))
        query = log(Fraction(1, 3) + (share == Fraction(1, 2)) * TINY**7)
        results.append(
            net.attend(f"own {r}", value=first, query=[query], key=[first], pooling="softmax")
        )
    model = net.output(total(results))
    assert isinstance(count(about(model, 40, lambda w: model(w) >= Fraction(1, 59)), 40), Holds)
    wrong = about(model, 40, lambda w: model(w) == Fraction(1, 59))
    assert fails(wrong, 40, count(wrong, 40))


def test_two_calls_and_a_reversed_word():
    model = two_layer()
    same = about(model, 50, lambda w: model.scores(w) == model.scores(w[::-1]))
    assert isinstance(count(same, 50), Holds)
    doubled = about(model, 25, lambda w: model(w + w) == 0)
    assert isinstance(count(doubled, 25), Holds)
    shifted = about(model, 25, lambda w: model(w[1:]) == model(w))
    assert count(shifted, 25).point[0] == 1


def test_argmax_and_its_ties():
    net = Builder("abc")
    shares = {
        c: net.attend(c, value=net.embed(f"is {c}", {c: 1}), pooling="softmax") for c in "abc"
    }
    model = net.classify(shares)
    wins = about(model, 20, lambda w: implies(w.count("b") > 10, model(w) == "b"))
    assert "tie" in count(wins, 20).reason

    def most(least):
        def statement(w):
            assume(w.count("b") >= least)
            assume((w.count("b") != w.count("a")) & (w.count("b") != w.count("c")))
            return model(w) == "b"

        return about(model, 20, statement)

    assert isinstance(count(most(8), 20), Candidate)
    assert isinstance(count(most(10), 20), Holds)


def test_whole_number_inputs():
    net = Builder()
    x = net.input("x")
    model = net.output(net.attend("soft", value=x, query=[1], key=[x], pooling="softmax"))
    space = integers(-1, 1, length=12)
    assert isinstance(count(claim(w=space)(lambda w: model(w) >= total(w) / 12), 12), Holds)
    wrong = claim(w=space)(lambda w: model(w) <= total(w) / 12 + Fraction(1, 2))
    assert fails(wrong, 12, count(wrong, 12))


@pytest.mark.parametrize("pooling", ["softmax", "average", "product"])
def test_scores_that_are_not_dot_products(pooling):
    net = Builder([0, 1])
    x = net.embed("x", {0: 2, 1: 3})
    score = -((at_key(x) - x) ** 2) - relu(-OFFSET - 2)
    model = net.output(net.attend("near", value=x, score=score, pooling=pooling))
    top = max(float(arb(plain.run(model, w)[0][0])) for w in product((0, 1), repeat=5))
    assert isinstance(count(about(model, 5, lambda w: model(w) < Fraction(top) + TINY), 5), Holds)
    wrong = about(model, 5, lambda w: model(w) < Fraction(top) - TINY)
    assert fails(wrong, 5, count(wrong, 5))


@pytest.mark.parametrize(
    "hazard",
    [
        lambda share, x, i: 1 / (share - Fraction(17, 40)),
        lambda share, x, i: 1 / (share + (1 - x) + (i - 3) ** 2 - Fraction(1, 40)),
        lambda share, x, i: layer_norm([share, Fraction(1, 8)])[0],
    ],
)
def test_a_value_that_is_undefined_but_never_read_blocks_the_proof(hazard):
    net = Builder([0, 1])
    x = net.embed("x", {1: 1})
    share = net.attend("share", value=x, pooling="softmax")
    net.map("unused", hazard(share, x, net.position("i")))
    model = net.positive(share - Fraction(1, 2))
    finding = count(Conformance(model, "majority"), 40)
    assert isinstance(finding, Open)
    assert finding.reason.startswith("undefined value")


def test_a_value_is_only_needed_with_the_letter_that_it_belongs_to():
    net = Builder([0, 1])
    x = net.embed("x", {1: 1})
    share = net.attend("share", value=x, pooling="softmax")
    own = net.map("own", 1 / (x * share + (1 - x) * (1 - share)))
    model = net.output(net.attend("letters", value=own, pooling="softmax"))
    assert isinstance(count(about(model, 20, lambda w: model(w) <= 2), 20), Holds)
    assert isinstance(count(about(model, 20, lambda w: model(w) == 2), 20), Candidate)


def test_the_claim_itself_must_be_defined():
    model = vote()
    finding = count(about(model, 30, lambda w: 0 * (1 / (w.count(1) - 7)) + model(w) >= 0), 30)
    assert finding.reason.startswith("undefined value")


@pytest.mark.parametrize("mask", [None, "causal"])
def test_not_applicable_where_the_order_matters(mask):
    net = Builder([0, 1])
    x = net.embed("x", {1: 1})
    key = sin(net.position("i")) if mask is None else net.attend("so far", value=x, mask=mask)
    model = net.positive(net.attend("mix", value=x, query=[1], key=[key], pooling="softmax") + 1)
    verdict = prove(about(model, 40, lambda w: model(w) == 1), method="counting", jobs=1)
    assert verdict.kind == "unknown"
    assert "not applicable: head 'mix' tells 40 classes" in verdict.reason


def test_not_applicable_to_reals_relays_and_plain_python():
    net = Builder([0, 1])
    latch = net.positive(net.preisach("on", signal=net.embed("x", {1: 1}), relays=[Relay(1, 0)]))
    for statement in (
        claim(w=reals(length=3))(lambda w: w[0] > 0),
        Conformance(latch, "parity"),
        Conformance(vote(), lambda w: 1),
    ):
        with pytest.raises(NotApplicableError):
            count(statement, 3)


@pytest.mark.parametrize("bits", [2, 6, 12])
def test_too_little_precision_is_unknown(bits):
    finding = count(Conformance(p4(), "parity"), 40, max_bits=bits)
    assert isinstance(finding, Open)
    assert f"precision: {bits} bits" in finding.reason
    wrong = Conformance(p4(classes=6), "parity")
    finding = count(wrong, 7, max_bits=bits)
    assert isinstance(finding, Open) or fails(wrong, 7, finding)


def test_precision_rises_as_far_as_needed():
    net = Builder([0, 1])
    x = net.embed("x", {1: 1})
    share = net.attend("share", value=x, query=[1], key=[x], pooling="softmax")
    model = net.output(exp(share + Fraction(1, 2**600)) - exp(share))
    assert count(about(model, 20, lambda w: model(w) > 0), 20).details["bits"] > 600
    assert isinstance(count(about(model, 20, lambda w: model(w) < 0), 20), Candidate)


def test_true_in_a_table_is_the_number_one():
    embedding = Embedding((0, 1), {0: {"x": 2}, 1: {"x": True}})
    model = Transformer(("x",), embedding, (), Readout("value", (variable("x"),)))
    assert isinstance(count(about(model, 3, lambda w: model(w) == 2 - w[-1]), 3), Holds)
    wrong = about(model, 3, lambda w: model(w) == 1)
    assert fails(wrong, 3, count(wrong, 3))
