import json
import runpy
from dataclasses import replace
from fractions import Fraction
from itertools import product

import pytest
from support.bounded_models import planted, random_model, reverser, sorter

from attnproof.models import (
    Builder,
    Letter,
    Readout,
    UndecidedError,
    layer_norm,
    load,
    variable,
    where,
)
from attnproof.verify import Conformance, assume, claim, integers, prove, words
from attnproof.verify.bounds import listing, search
from attnproof.verify.bounds.goals import goals_of
from attnproof.verify.bounds.unroll import ScoreBounds
from attnproof.verify.claims.specs import SPECS, Spec
from attnproof.verify.engine.method import Candidate, Holds
from attnproof.verify.methods.certified import METHODS
from attnproof.verify.runtime.journal import Journal
from attnproof.verify.runtime.settings import Settings
from attnproof.verify.runtime.work import Work

SECRET = [3, 1, 4, 1, 5, 9, 2, 6, 5]


def finding(method, problem):
    method.estimate(problem)
    return method.decide(problem, Work.start(Settings(method=method.name, jobs=1)))


def outcome(method, problem):
    """In this process, so that nothing but this method is tried."""
    found = finding(method, problem)
    if isinstance(found, Candidate):
        return problem.replay(found.point).status, problem.input_at(found.point)
    return ("holds", None) if isinstance(found, Holds) else ("open", found.reason)


def only(claimed):
    (size,) = claimed.instances()
    return claimed.problem(size)


@pytest.fixture(scope="module", autouse=True)
def _kernel_is_loaded_before_forking():
    finding(METHODS[0], only(Conformance(reverser(2, 2), "reverse", length=2)))


def table_spec(table, default=None):
    """The single output listed for each word, in plain and in symbolic form."""

    def symbolic(w):
        tests = {word: w == list(word) for word in table}
        return sum(where(tests[word], x, 0) for word, x in table.items())

    return Spec("table", lambda w: table.get(tuple(w), default), symbolic)


def labels_spec(table, labels):
    def symbolic(w):
        def letter(i):
            places = table_spec({word: labels.index(x[i]) for word, x in table.items()})
            return Letter.at(places.symbolic(w).value(), labels)

        return [letter(i) for i in range(len(w))]

    return Spec("labels", lambda w: table[tuple(w)], symbolic)


@pytest.mark.parametrize("seed", range(12))
def test_both_methods_find_the_one_word_that_a_table_has_wrong(seed):
    kind = ("argmax", "positive", "accept")[seed // 2 % 3]
    model = random_model(seed, kind)
    alphabet = model.embedding.alphabet
    length = 6 - len(alphabet)
    try:
        table = {word: model(word) for word in product(alphabet, repeat=length)}
    except UndecidedError:
        table = None  # the top labels tie somewhere, so no table can be proved
    if table is None:
        problem = only(Conformance(model, "reverse", length=length))
        assert {outcome(method, problem)[0] for method in METHODS} <= {"fails", "undecided"}
        return
    word = list(table)[seed * 7 % len(table)]
    if kind == "argmax":
        changed = [*table[word][:-1], alphabet[alphabet.index(table[word][-1]) - 1]]
    else:
        changed = 1 - table[word]
    for wanted, result in ((table, ("holds", None)), (table | {word: changed}, ("fails", [*word]))):
        spec = labels_spec(wanted, alphabet) if kind == "argmax" else table_spec(wanted)
        problem = only(Conformance(model, spec, length=length))
        assert [outcome(method, problem) for method in METHODS] == [result] * 2
        assert outcome(METHODS[0], only(Conformance(model, spec.plain, length=length))) == result


@pytest.mark.parametrize("seed", range(0, 12, 2))
def test_branch_and_bound_agrees_with_enumeration_on_a_threshold(seed, monkeypatch):
    monkeypatch.setattr(search, "_SAMPLES", 1)
    monkeypatch.setattr(search, "_EFFORT_A_PART", 10**6)
    model = random_model(seed, "value")
    alphabet = model.embedding.alphabet
    length = 11 - 2 * len(alphabet)
    scores = ScoreBounds(model, length)
    greatest = Fraction(scores.between(0, len(alphabet) ** length)[1].max())
    for shift, status in ((1, "holds"), (-1, "fails")):
        bound = greatest + Fraction(shift, 10**6)
        problem = only(claim(w=words(alphabet, length=length))(lambda w, b=bound: model(w) < b))
        assert [outcome(method, problem)[0] for method in METHODS] == [status] * 2


def test_a_billion_inputs_take_a_few_hundred_boxes():
    verdict = prove(Conformance(reverser(10, 9), "reverse", length=9), jobs=1)
    assert (verdict.kind, verdict.method) == ("proved", "branch-and-bound")
    assert verdict.sizes[0].details["inputs"] == 10**9
    assert verdict.sizes[0].details["boxes"] < 1000
    assert 0.99 < verdict.sizes[0].margin < 1


@pytest.mark.parametrize(
    ("at", "changes", "reads"), [(2, "out", "token"), (2, "out", "out"), (1, "count", "token")]
)
def test_the_one_planted_input_in_a_billion_is_found(at, changes, reads):
    model = planted(reverser(10, 9), SECRET, at=at, changes=changes, reads=reads)
    problem = only(Conformance(model, "reverse", length=9))
    assert outcome(METHODS[1], problem) == ("fails", SECRET[:: 1 if reads == "token" else -1])


@pytest.mark.parametrize("spare", [0, 1])
def test_one_copy_for_each_token_proves_and_refutes(spare):
    model = planted(reverser(4, 6), [3, 1, 2, 1, 0, 2], at=0, changes="token", spare=spare)
    problem = only(Conformance(model, "reverse", length=6))
    found = search.search(
        problem, goals_of(problem, lambda: None, by_token=True), Work.start(Settings(jobs=1))
    )
    assert (found.details["boxes"] < 200) if spare else found.point == (3, 1, 2, 1, 0, 2)


def test_the_search_turns_to_copies_by_itself(monkeypatch):
    monkeypatch.setattr(search, "_EFFORT_A_PART", 10**7)
    built = []
    monkeypatch.setattr(search, "goals_of", lambda *a, **k: built.append(k) or goals_of(*a, **k))
    model = planted(reverser(5, 7), [3, 1, 4, 1, 0, 2, 2], at=0, changes="token")
    problem = only(Conformance(model, "reverse", length=7))
    assert outcome(METHODS[1], problem) == ("fails", [3, 1, 4, 1, 0, 2, 2])
    assert built == [{}, {"by_token": True}]


@pytest.mark.parametrize(
    "options",
    [{"timeout": 0.05}, {"method": "enumerate", "timeout": 0.5}, {"jobs": 2, "seed": 7}],
)
def test_no_setting_proves_the_planted_model(options):
    model = planted(reverser(10, 9), SECRET, at=2, changes="out")
    verdict = prove(Conformance(model, "reverse", length=9), **options)
    assert verdict.kind == ("unknown" if "timeout" in options else "refuted")


def test_sorting_is_proved_on_sets_of_tokens():
    found = finding(METHODS[1], only(Conformance(sorter(12, 4), "sort", length=4)))
    assert isinstance(found, Holds)
    assert found.details["boxes"] < 12**4 / 4
    secret = [11, 5, 0, 5]
    wrong = planted(sorter(12, 4), secret, at=1, changes="count")
    assert outcome(METHODS[1], only(Conformance(wrong, "sort", length=4))) == ("fails", secret)


def test_a_claim_with_two_calls_and_an_assumption():
    good, secret = reverser(6, 6), [3, 1, 4, 1, 5, 0]
    bad = planted(good, secret, at=2, changes="out")

    def same(avoid):
        def function(w):
            assume(w[2] != avoid)
            return good(w) == bad(w)

        return only(claim(w=words(range(6), length=6))(function))

    for method in METHODS:
        assert outcome(method, same(0)) == ("fails", secret)
        assert 0.99 < finding(method, same(4)).margin < 1


def test_a_model_may_read_the_output_of_another():
    model = reverser(3, 4)
    twice = only(claim(w=words(range(3), length=4))(lambda w: model(model(w)) == w))
    thrice = only(claim(w=words(range(3), length=4))(lambda w: model(model(model(w))) == w))
    assert [outcome(method, twice)[0] for method in METHODS] == ["holds"] * 2
    assert [outcome(method, thrice)[0] for method in METHODS] == ["fails"] * 2


def test_whole_numbers_that_do_not_start_at_zero():
    model = reverser(2, 3)

    def below(w, k):
        return model.scores(w)[0][1] + k > Fraction(-5, 2)

    for lowest, status in ((-2, "holds"), (-3, "fails")):
        problem = only(claim(w=words(range(2), length=3), k=integers(lowest, 4))(below))
        assert [outcome(method, problem)[0] for method in METHODS] == [status] * 2


def test_a_tie_is_never_a_proof():
    model = reverser(2, 3)
    tied = replace(model, readout=Readout("argmax", model.readout.terms[:1] * 2, "tokens", (0, 1)))
    problems = [
        only(Conformance(tied, "reverse", length=3)),
        only(claim(w=words([0, 1], length=3))(lambda w: tied(w) == replace(tied)(w))),
    ]
    for method, problem in product(METHODS, problems):
        assert outcome(method, problem)[0] == "undecided"
    assert outcome(METHODS[0], only(Conformance(tied, lambda w: w, length=3)))[0] == "undecided"


def test_an_undefined_value_that_nothing_reads_is_never_a_proof():
    model = reverser(3, 4)
    first, last = model.layers
    # 0 / 0 where a position holds neither token, in a name that is then dropped.
    spread = layer_norm([variable("token:1") + variable("bos"), variable("token:2")])[0]
    broken = replace(model, layers=(first, replace(last, stages=({"unused": spread},))))
    for spec in ("reverse", lambda w: [None] * len(w)):
        problem = only(Conformance(broken, spec, length=2))
        for method in METHODS[: 2 if spec == "reverse" else 1]:
            assert outcome(method, problem)[0] == "undecided"


def test_close_calls_go_to_arb():
    model = reverser(2, 3)
    top = Readout("value", (model.readout.terms[0] + model.readout.terms[1],), "last")
    nearly_one = replace(model, readout=top)
    gap = Fraction(1 - nearly_one([0, 0, 0]).approx)  # about 1e-13, to three digits
    for factor, status in ((Fraction(101, 100), "holds"), (Fraction(99, 100), "fails")):
        for spec in (Spec("one", lambda w: 1, lambda w: 1), lambda w: 1):
            problem = only(Conformance(nearly_one, spec, tolerance=gap * factor, length=3))
            for method in METHODS[: 1 + isinstance(spec, Spec)]:
                assert outcome(method, problem)[0] == status
    problem = only(
        Conformance(nearly_one, lambda w: 1, tolerance=gap * Fraction(101, 100), length=3)
    )
    assert finding(METHODS[0], problem).details == {"inputs": 8, "replayed": 8}


def test_enumeration_misses_nothing_at_the_edges_of_its_parts(monkeypatch):
    monkeypatch.setattr(listing, "_OPERATIONS_A_PART", 1)  # parts of 64
    monkeypatch.setattr(listing, "_BATCH", 27)
    model = reverser(3, 5)
    every = [list(word) for word in product(range(3), repeat=5)]
    for word in (every[k] for k in (0, 26, 27, 63, 64, 242)):
        problem = only(
            Conformance(model, lambda w, x=word: [9] * 5 if w == x else w[::-1], length=5)
        )
        assert outcome(METHODS[0], problem) == ("fails", word)


def test_a_plain_specification_over_too_many_inputs_is_refused_quickly():
    verdict = prove(Conformance(reverser(30, 9), lambda w: w[::-1], length=9), method="enumerate")
    assert verdict.kind == "unknown"
    assert "more than 1,000,000,000,000 inputs" in verdict.reason


@pytest.mark.parametrize(
    "name",
    [
        "tracr-sort",
        "tracr-pair-balance",
        "tracr-dyck1-10",
        "torch-majority8",
        "alta-parity-sequential",
    ],
)
def test_corpus_models_get_their_recorded_verdicts_at_full_length(shared, name):
    folder = shared / "corpus" / "weights"
    expected = json.loads((folder / "expected.json").read_text())[name]
    plain = runpy.run_path(folder / "specs.py")[expected["spec"]]
    options = {"tolerance": expected.get("tolerance", 0), "length": expected["lengths"][1]}
    status = "holds" if expected["verdict"] == "proved" else "fails"
    for method, spec in zip(METHODS, (plain, SPECS.get(expected["spec"])), strict=True):
        if spec is not None:
            problem = only(Conformance(load(folder / name), spec, **options))
            assert outcome(method, problem)[0] == status


def test_a_search_in_many_rounds_resumes_from_saved_parts(monkeypatch, tmp_path):
    monkeypatch.setattr(search, "_EFFORT_A_PART", 10**4)
    monkeypatch.setattr(search, "_MOST_STEPS_BY_TOKEN", 0)
    monkeypatch.setattr(Work, "is_long", True)
    problem = only(Conformance(sorter(3, 4), "sort", length=4))
    works = [
        replace(Work.start(Settings(jobs=1)), journal=Journal(tmp_path, "sort")) for _ in range(2)
    ]
    first, again = (search.branch_and_bound(problem, work, may_give_up=False) for work in works)
    assert isinstance(first, Holds)
    assert first == again
    assert works[1].tally["resumed parts"] > first.details["obligations"]


@pytest.mark.parametrize("method", METHODS)
def test_a_close_call_is_not_left_out_of_the_margin(method):
    net = Builder([0, 1])
    x = net.embed("x", {1: 1})
    share = net.attend("share", value=x, query=[1], key=[x], pooling="softmax")
    tiny = Fraction(1, 10**30)
    model = net.positive(share - 1 + tiny)
    stated = claim(w=words([0, 1], length=5))(lambda w: model(w) == (w.count(0) == 0))
    assert finding(method, only(stated)).margin is None
    spec = Spec("all", lambda w: 0 not in w, lambda w: w.count(0) == 0)
    assert 0 < finding(method, only(Conformance(model, spec, length=5))).margin <= tiny
