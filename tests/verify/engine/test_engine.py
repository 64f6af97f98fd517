import time
from fractions import Fraction

import pytest

from attnproof.models import Builder, Word, log, lookup, where
from attnproof.verify import Conformance, assume, claim, integers, prove, reals, words
from attnproof.verify.engine import portfolio
from attnproof.verify.engine.method import Holds, Method, Open
from attnproof.verify.engine.verdict import SizeResult, conclude
from attnproof.verify.problems.problem import Problem
from attnproof.verify.runtime.limits import OutOfTimeError
from attnproof.verify.runtime.work import Work


def majority_model(threshold=0, pooling="average"):
    net = Builder(alphabet=[0, 1])
    mean = net.attend("mean", value=net.embed("vote", {0: -1, 1: 1}), pooling=pooling)
    return net.positive(mean - threshold)


@pytest.mark.parametrize("method", ["z3", "enumerate"])
@pytest.mark.parametrize("pooling", ["average", "softmax"])
def test_a_right_model_is_proved_and_a_wrong_one_refuted_at_its_shortest(method, pooling):
    right = prove(Conformance(majority_model(0, pooling), "majority"), "1..6", method=method)
    assert (right.kind, right.method, right.scope.sizes) == ("proved", method, "length 1 to 6")
    wrong = Conformance(majority_model(Fraction(1, 5), pooling), "majority")
    witness = prove(wrong, "1..6", method=method).witness
    assert (sorted(witness.input), witness.expected, witness.actual) == ([0, 0, 1, 1, 1], 1, 0)


@pytest.mark.parametrize("method", ["z3", "enumerate"])
def test_softmax_of_logarithms_is_exact(method):
    net = Builder(alphabet=[0, 1])
    bit = net.embed("bit", {0: 0, 1: 1})
    weight = net.map("weight", log(net.position("i")))
    model = net.output(net.attend("mean", value=bit, query=[1], key=[weight], pooling="softmax"))

    @claim(w=words([0, 1], length=3))
    def weighted(w):
        return model(w) == (w[0] + 2 * w[1] + 3 * w[2]) / 6

    assert prove(weighted, method=method).proved


@pytest.mark.parametrize("method", ["z3", "enumerate"])
def test_a_tie_between_labels_is_unknown(method):
    net = Builder(alphabet=[0, 1])
    mean = net.attend("mean", value=net.embed("vote", {0: -1, 1: 1}))
    verdict = prove(Conformance(net.classify({0: -mean, 1: mean}), "majority"), 2, method=method)
    assert verdict.kind == "unknown"
    assert "tie" in verdict.reason


def test_assumptions_that_nothing_meets_prove_nothing():
    @claim(x=reals())
    def vacuous(x):
        assume((x > 1) & (x < 0))
        return x == 7

    verdict = prove(vacuous)
    assert verdict.kind == "unknown"
    assert "no input meets the assumptions" in verdict.reason


def test_a_rare_assumption_is_shown_satisfiable():
    @claim(v=integers())
    def rare(v):
        assume(7 * v + 3 == 86418)
        return v == 12345

    assert prove(rare).proved


@pytest.mark.parametrize(
    "statement",
    [
        lambda x: 0 * (1 / x) == 0,
        lambda x: 1 / x - 1 / x == 0,
        lambda x: x / x == 1,
        lambda x: where(x == x, True, 1 / x > 0),
        lambda x: x**-1 * x == 1,
        lambda x: lookup(1 / x, [], default=2) == 2,
        lambda x: Word([1 / x]) != [1, 2],
        lambda x: Word([]).count(1 / x) == 0,
    ],
)
def test_a_division_by_zero_is_never_simplified_away(statement):
    verdict = prove(claim(x=reals())(statement))
    assert verdict.kind == "unknown"
    assert "division by zero" in verdict.reason
    assert prove(claim(x=reals(1))(statement)).proved


def test_a_method_that_overruns_its_turn_comes_back_before_hopeless_ones(monkeypatch):
    turns = []

    class Scripted(Method):
        decides = Problem

        def __init__(self, name, cost, *steps):
            self.name, self.cost, self.steps = name, cost, list(steps)

        def estimate(self, problem):
            return self.cost

        def decide(self, problem, work):
            turns.append(self.name)
            if (step := self.steps.pop(0)) is None:
                raise OutOfTimeError
            return step

    methods = [
        Scripted("first", 1, None, Holds()),
        Scripted("rival", 1, Open("no")),
        Scripted("hopeless", 1e6),
    ]
    monkeypatch.setattr(portfolio, "all_methods", lambda: methods)
    result = portfolio.decide(claim(x=reals())(lambda x: x == x).problem({}), Work.start())
    assert (result.status, turns) == ("proved", ["first", "rival", "first"])


def test_a_turn_starts_after_the_method_is_prepared(monkeypatch):
    now = [0.0]

    class Compiled(Method):
        name, decides = "compiled", Problem

        def estimate(self, problem):
            return 1

        def prepare(self):
            now[0] += 30

        def decide(self, problem, work):
            return Holds(details={"turn": work.remaining})

    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr(portfolio, "all_methods", lambda: [Compiled(), Compiled()])
    result = portfolio.decide(claim(x=reals())(lambda x: x == x).problem({}), Work.start())
    assert (now[0], result.details["turn"]) == (30, 6)


def test_an_unknown_verdict_names_its_first_and_last_cause():
    about = Conformance(majority_model(), "majority").about
    sizes = [{"length": n} for n in (1, 2, 3)]

    def reason(*causes):
        results = [SizeResult(n, "unknown", reason=x) for n, x in zip(sizes, causes, strict=True)]
        return conclude(about, sizes, results, 0).reason

    assert reason("a tie", "a tie", "timed out") == "at length 1: a tie; at length 3: timed out"
    assert reason("a tie", "a tie", "a tie") == "at length 1: a tie"
