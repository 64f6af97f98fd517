"""A verdict says what it rests on, what it left out, and where the fault is."""

from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import pytest

from attnproof.models import Builder, lookup, save, variable, where
from attnproof.verify import (
    About,
    Argument,
    Conformance,
    Obligation,
    Spec,
    assume,
    claim,
    integers,
    invariant,
    length_of,
    mutate,
    prove,
    reals,
    requires,
    words,
)
from attnproof.verify.cli import progress
from attnproof.verify.precision.presentation import tables
from attnproof.verify.runtime.work import Progress
from attnproof.verify.softmax import study_precision

K = variable("k")
SQUARE = Obligation("square", K * K >= 0)


def copier(kind="argmax"):
    net = Builder([0, 1])
    token = net.one_hot("token")
    finish = {"argmax": net.classify, "value": net.output, "positive": net.positive}[kind]
    return finish(token if kind == "argmax" else token.of(1), at="tokens")


def test_free_text_is_given_on_the_first_line_and_in_every_report(cli, faults):
    reports = [x for name in ("r.html", "r.md", "r.tex") for x in ("--report", name)]
    outcome = cli("prove", faults / "free_text.py", *reports)
    assert outcome.status == 0
    assert outcome.out.startswith("PROVED, GIVEN 1 HAND STEP  anything")
    for name in reports[1::2]:
        assert "given 1 hand step" in Path(name).read_text().lower()
    weaker = cli("prove", faults / "free_text.py", "--require", "decided", "--json")
    assert (weaker.status, weaker.result["verdict"], weaker.result["basis"]) == (3, "unknown", None)


def test_hand_steps_and_assumptions_pass_up_through_arguments():
    @claim(n=integers())
    def large(n):
        assume(n > 10)
        return n * n > 100

    inner = Argument(About("inner", trusted=("a cited lemma",)), [SQUARE, large])
    verdict = prove(Argument(About("outer"), [inner]).described(given=(), trusted=()))
    assert (verdict.basis, verdict.given[1:]) == ("given", ("a cited lemma",))
    assert verdict.scope.assumptions == ("in inner: in large: n > 10",)


def test_a_generated_induction_is_decided_and_not_certified():
    counts = invariant(words("ab", length=3), start={"n": 0}, step=lambda s, c: {"n": s.n + 1})
    holds = counts(lambda s: s.n >= 0)
    assert prove(holds, require="decided").basis == "decided"
    assert prove(holds, require="certified").kind == "unknown"


def test_a_lemma_does_not_become_its_own_premise():
    facts = []
    false = Obligation("false at 1", K * K >= 2 * K, given=facts)
    facts.append(false.goal)
    assert prove(Argument(About("chain"), [false])).kind == "unknown"


def test_lookup_reads_a_dict_by_its_keys():
    squares = claim(i=integers(0, 3))(lambda i: lookup(i, {0: 0, 1: 1, 2: 4, 3: 9}) == i)
    assert prove(squares).witness.input == 2


def test_outputs_that_a_rasp_program_leaves_free_are_stated(cli, faults):
    pytest.importorskip("tracr")
    folder = faults / "none_skipped"
    command = "check", folder / "weights", "--spec", f"{folder}/spec.py::program", "--json"
    assert "gives None" in cli(*command, "--size", 3).result["scope"]["skipped"]
    assert cli(*command, "--size", 5).result["scope"]["skipped"] is None
    assert cli(*command, "--strict-none").result["verdict"] == "refuted"


@pytest.mark.parametrize("kind", ["argmax", "value", "positive"])
@pytest.mark.parametrize("length", [2, 13])  # the plain executor, and certified batches
def test_one_free_output_among_all_words_is_stated_or_counts(kind, length):
    def spec(w):
        return [None, *w[1:]] if all(w) else w

    verdict = prove(Conformance(copier(kind), spec, length=length), jobs=1).require()
    assert "skipped" in str(verdict)
    strict = prove(Conformance(copier(kind), spec, length=length, strict_none=True), jobs=1)
    assert strict.witness.input == [1] * length
    whole = Conformance(copier(kind), list, length=length, strict_none=True)
    assert prove(whole, jobs=1).require().scope.skipped is None


@pytest.mark.parametrize("method", ["z3", "diagram", "branch-and-bound"])
def test_a_symbolic_specification_that_leaves_an_output_free(method):
    spec = Spec("all but the first", *[lambda w: [None, *w[1:]]] * 2)
    assert prove(Conformance(copier(), spec, length=3), method=method).require().scope.skipped
    assert prove(Conformance(copier(), spec, length=3, strict_none=True), method=method).refuted


def test_precision_finds_the_rare_accepted_word_that_float64_gets_wrong(cli, faults):
    file = faults / "float_dyck.py"
    command = "precision", f"{file}::model", "--spec", f"{file}::spec", "--json"
    assert "float64" in cli(*command, "--size", 26).result["lengths"][0]["wrong"]
    word = "[[[]]](((())[])(())()[[]])"
    found = cli(*command, "--size", 2, "--word", word).result["first_failures"]["float64"]
    assert "".join(found["input"]) == word


def test_precision_calls_a_format_right_only_on_all_words(cli):
    save(copier(), "m.json")
    Path("s.py").write_text("def same(w): return w")
    command = "precision", "m.json", "--spec", "s.py::same", "--size"
    listed, sampled = (cli(*command, n).out.split("float64\n")[1].split("\n")[0] for n in (10, 60))
    assert listed.split()[-6:] == ["all", "1024", *["right"] * 4]
    assert "right" not in sampled
    assert "at least" in sampled


def test_precision_that_measured_nothing_shows_no_table():
    study = study_precision(copier(), list, 4, timeout=1e-9)
    assert (study.lengths, tables(study)) == ((), [])


def test_calls_that_meet_on_one_input_may_break_a_tie_differently(cli, faults):
    outcome = cli("prove", faults / "tie_two_calls.py", "--size", 2, "--json")
    assert (outcome.status, "tie" in outcome.result["reason"]) == (3, True)
    net = Builder("ab")
    model = net.classify(net.attend("shares", value=net.one_hot("token")))
    mirrored = claim(w=words("ab", length=4))(lambda w: model(w) == model(w[::-1]))
    assert prove(mirrored, method="z3").kind == "unknown"


@pytest.mark.parametrize("name", ["long_fraction.py", "float_overflow.py"])
def test_large_numbers_are_refuted_reported_and_replayed(cli, faults, name):
    outcome = cli("prove", faults / name, "--json", "--report", "r.html")
    assert {result["verdict"] for result in outcome.results} == {"refuted"}
    assert cli("replay", outcome.results[0]["witness"]["file"]).status == 1


def test_large_bounds_and_tiny_roots():
    huge = 10**5000
    assert prove(claim(x=integers(huge, huge + 1))(lambda x: x == huge)).witness.input == huge + 1
    assert "REFUTED" in str(prove(claim(x=reals())(lambda x: x * x != Fraction(2, 10**800))))


def test_the_witness_of_an_argument_is_shortest(cli, faults):
    witness = cli("prove", faults / "argument_witness.py", "--json").result["witness"]
    assert (witness["input"], witness["shortest"]) == (["a"], True)
    bounded = claim(w=words("ab", length=range(1, 30)))(lambda w: w.count("b") < 3)
    assert prove(Argument(About("few"), [SQUARE], bounded=bounded)).witness.input == ["b"] * 3


def test_the_blame_falls_on_the_score_that_is_too_low(cli, faults, files):
    text = (faults / "wrong_blame.py").read_text()
    files({"two.py": text.replace("(k == 3)", "(k == 2)")})
    for file, channel in ((faults / "wrong_blame.py", "score3"), ("two.py", "score2")):
        outcome = cli("check", f"{file}::model", "--spec", "histogram", "--size", "1..3", "--json")
        assert outcome.result["witness"]["divergence"]["channel"] == channel


def test_the_call_that_fails_is_the_one_traced(cli, faults):
    outcome = cli("prove", f"{faults}/addition.py::slip", "--report", "r.md")
    assert "Call 3 is the first" in outcome.out
    assert "Call 3 of 3" in Path("r.md").read_text()
    model = copier("value")
    second = claim(w=words([0, 1], length=1))(lambda w: (model(w) == w) & (model([1, 1])[0] == 0))
    assert prove(second).witness.replay.culprit == 1


def test_no_method_gives_each_cause_once():
    reason = prove(Conformance(copier(), lambda w: w, length=60)).reason
    assert reason.count("plain Python") == 1
    assert "smaller --size" in reason


def test_no_time_is_promised_for_uneven_or_open_ended_work(monkeypatch, capsys):
    def shown(times, more=False):
        monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=iter([0, *times]).__next__))
        printer = progress.ProgressPrinter()
        for done in range(len(times)):
            printer(Progress("claim", "parts", done, 64, more))
        return capsys.readouterr().err.splitlines()[-1]

    assert shown(range(10)).endswith("left")
    assert not shown(range(10), more=True).endswith("left")
    assert not shown([*range(9), 60]).endswith("left")


def test_an_invariant_that_cannot_follow_its_model_leaves_the_others_alone(cli, files):
    text = """
    from attnproof.models import *
    from attnproof.verify import *
    net = Builder("ab")
    x = net.embed("x", {"a": 1})
    model = net.output(net.attend("h", value=x, score=x * at_key(x), pooling="product"))
    over = words("ab", length=2)
    @invariant(over, model=model, conclusion=lambda s: s.output >= 0)
    def refused(s): return True
    @invariant(over, start={"n": 0})
    def fine(s): return s.n == 0
    """
    files({"c.py": text})
    outcome = cli("prove", "c.py", "--json")
    assert (outcome.status, [r["verdict"] for r in outcome.results]) == (3, ["unknown", "proved"])


def test_a_failed_step_names_the_token():
    def step(s, c):
        return {"n": s.n + where(c == "y", 1, 0)}

    capped = invariant(words("xy", length=1), start={"n": 0}, step=step)(lambda s: s.n < 5)
    assert "= 'y'" in prove(capped, method="induction").reason


def test_the_total_of_a_vector_head_is_a_vector():
    net = Builder("ab")
    model = net.output(net.attend("shares", value=net.one_hot("token"))["a"])
    bounded = invariant(words("ab", length=2), model=model, conclusion=lambda s: s.output >= 0)
    assert prove(bounded(lambda s: s.total["shares"]["a"] >= 0)).proved


def test_number_tokens_index_a_vector_through_of():
    token = Builder([1, 2, 3]).one_hot("t")
    assert (token.of(1) is token[0], token.of(2) is token[1]) == (True, True)


def test_two_sequences_of_one_length():
    spaces = {"u": words("ab", length=range(1, 4)), "v": words("ab", length=length_of("u"))}
    alike = claim(**spaces)(lambda u, v: u.count("a") + u.count("b") == len(v))
    assert prove(alike, "2..5").require().scope.sizes == "length 2 to 5"
    assert prove(claim(**spaces)(lambda u, v: u == v)).witness.size == {"length": 1}


def test_mutate_keeps_the_audit_of_the_claim_itself():
    audited = requires(layers=5)(Conformance(copier(), list, length=2))
    assert mutate(audited).verdict.kind == "unknown"


def test_an_output_that_cancels_out_of_an_assumption_is_still_needed_inside_it():
    net = Builder()
    model = net.output(1 / net.input("x"))

    def verdict(least):
        @claim(w=reals(-2, 4, length=1))
        def cancelled(w):
            assume(model(w) - model(w) + w[0] >= least)
            return w[0] <= 4

        return prove(cancelled, jobs=1)

    assert verdict(1).proved
    assert "division by zero" in verdict(0).reason
    assert verdict(5).kind == "unknown"
