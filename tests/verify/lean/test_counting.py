"""Softmax at fixed lengths, by counts: right claims are certified, and wrong ones rejected."""

from fractions import Fraction
from itertools import product
from random import Random

import pytest

from attnproof.models import CAUSAL, Builder, log, p3, p4, relu, sqrt, two_layer, where
from attnproof.models.terms.node import names_in
from attnproof.models.terms.substitution import substitute
from attnproof.verify import Conformance, assume, claim, prove, words
from attnproof.verify.lean.counted import by_counts
from attnproof.verify.lean.sized import Statement
from attnproof.verify.lean.syntax import NotExportableError
from attnproof.verify.lean.theorem import Theorem


def theorem(statement):
    return by_counts([statement.problem(size) for size in statement.instances()])


def weighed_majority(length, weight=3):
    """A one weighs three times as much as a zero."""
    net = Builder([0, 1])
    bit, vote = net.embed("bit", {1: 1}), net.embed("vote", {0: -1, 1: 1})
    mean = net.attend("mean", value=vote, query=[log(weight)], key=[bit], pooling="softmax")
    model = net.positive(mean - Fraction(1, 1000))
    return claim(w=words([0, 1], length=length))(
        lambda w: model(w) == (3 * w.count(1) > w.count(0))
    )


def no_fewer_a_than_b(flaw=0):
    """Markers, a mask, a query that reads its letter, a hard head over softmax, and an argmax."""
    net = Builder("abc", prefix=["BOS"])
    x, real = net.embed("x", {"a": 1, "b": -1}), net.embed("real", dict.fromkeys("abc", 1))
    agree = net.attend("agree", value=x, query=[x / 8], key=[x], pooling="softmax", mask=CAUSAL)
    soft = net.attend("soft", value=real, query=[1], key=[x], pooling="softmax")
    share = net.attend("share", value=soft * x, query=[1], key=[real])
    plain = net.attend("plain", value=x, query=[1], key=[real])
    score = share + plain + agree / 100 + Fraction(1, 10) + flaw
    model = net.classify({"yes": score, "no": 0 * x})

    @claim(w=words("abc", length=[1, 4]))
    def holds(w):
        assume(w[0] != "c")
        return (model(w) == "yes") == (w.count("a") >= w.count("b"))

    return holds


def test_a_trillion_words_are_certified_by_their_counts(lean, tmp_path):
    assert prove(weighed_majority(40), lean=tmp_path, jobs=1).basis == "certified"


@pytest.mark.slow
@pytest.mark.parametrize("model", [two_layer(), p3(longest=6), p4(causal=True)])
def test_parity_is_certified_at_small_lengths(lean, tmp_path, model):
    verdict = prove(Conformance(model, "parity", length=[1, 3]), lean=tmp_path, jobs=1)
    assert verdict.basis == "certified"
    assert "holds_by_tallies" in next(tmp_path.rglob("Proof.lean")).read_text()


@pytest.mark.slow
def test_heads_of_each_kind_are_counted(rejection):
    assert rejection(theorem(no_fewer_a_than_b())) is None


@pytest.mark.parametrize(
    "wrong",
    [
        weighed_majority(40, Fraction(301, 100)),  # on the words with exactly ten ones
        no_fewer_a_than_b(Fraction(-1, 10)),
        Conformance(p3(longest=4, flag=False), "parity", length=3),  # on one word
    ],
)
def test_lean_rejects_a_wrong_model(rejection, wrong):
    assert prove(wrong, jobs=1).refuted
    assert "Attn.reached" in rejection(theorem(wrong))  # at some list of tallies


def test_the_statement_counts_only_what_the_claim_counts():
    net = Builder([0, 1])
    bit = net.embed("bit", {1: 1})
    model = net.output(net.attend("mean", value=bit, query=[1], key=[bit], pooling="softmax"))
    sums = {
        "2 * (count w Letter.«1»)": lambda w: 2 * w.count(1),
        "w[0]!": lambda w: w[:2].count(1),
        "w[2]!": lambda w: w.count(1) + w[2],
    }
    for text, total in sums.items():
        said = claim(w=words([0, 1], length=3))(lambda w, total=total: model(w) < total(w) % 5)
        statement = theorem(said).statement
        assert text in statement
        assert ("(count w" in statement) == ("count" in text)


@pytest.mark.slow
def test_a_logarithm_that_is_undefined_is_not_certified(rejection):
    net = Builder([0, 1])
    model = net.output(
        net.map("y", log(3 - net.position("i")) + sqrt(2 * net.length("n") - 3)), at="first"
    )
    small = [claim(w=words([0, 1], length=n))(lambda w: model(w) < 9) for n in (1, 2, 3)]
    assert [rejection(theorem(x)) is None for x in small] == [False, True, False]


def test_the_bounds_of_logarithms_and_roots_are_tight(rejection):
    digits = {
        "Formal.log (.rat 2)": "693147180559",
        "Formal.log (.rat (1/1000))": "-6907755278983",
        "Formal.sqrt (.rat 2)": "1414213562373",
        "Formal.exp (.rat 1)": "2718281828459",
        "(Formal.rat (-3)).mul (.exp (.rat (-1)))": "-1103638323515",
    }
    between = (
        f"(({x}).sub (.rat ({k} / 10^12))).positive, "
        f"((Formal.rat (({k} + 1) / 10^12)).sub ({x})).positive"
        for x, k in digits.items()
    )
    statement = f"def statement : Prop := (Formal.all [{', '.join(between)}]).Holds"
    proof = "theorem verdict : statement := Formal.Certain.holds (by decide +kernel)"
    assert rejection(Theorem(("Softmax",), statement, ("Intervals",), proof)) is None


def test_what_counts_do_not_settle_is_refused():
    net = Builder([0, 1])
    bit = net.embed("bit", {1: 1})
    so_far = net.attend("so_far", value=bit, query=[1], key=[bit], pooling="softmax", mask=CAUSAL)
    model = net.output(net.attend("mean", value=relu(so_far)))
    with pytest.raises(NotExportableError, match="order of the letters"):
        theorem(claim(w=words([0, 1], length=3))(lambda w: model(w) < 2))
    with pytest.raises(NotExportableError, match="too many counts"):
        theorem(Conformance(p4(), "parity", length=40))


def test_a_claim_written_with_counts_has_the_same_value_on_every_word():
    @claim(w=words("abc", length=3))
    def mixed(w):
        random = Random(0)

        def some_sum():
            whole = sum(random.randint(-2, 2) * w.count(c) for c in "abc")
            return whole + random.randint(0, 1) * w[1:].count(random.choice("abc")) + 1

        return sum(2**k * where(some_sum() > 0, 1, 0) for k in range(12)) % 7 < 3

    problem = mixed.problem({"length": 3})
    (word,) = Statement([problem]).arguments[id(problem)]
    (counted,) = word.with_counts([problem.trace.goal], texts := {})
    assert {x.payload for x in texts} & {*names_in([counted])}
    for point in product(range(3), repeat=3):
        values = {v.term.payload: x for v, x in zip(problem.variables, point, strict=True)}
        values |= {x.payload: point.count("abc".index(text[-4])) for x, text in texts.items()}
        before, after = substitute([problem.trace.goal, counted], values)
        assert isinstance(after, bool)
        assert before is after
