import json
import os
import re
import shlex
import signal

import pytest
from campaign import judging, running
from campaign.__main__ import main
from campaign.families import FAMILIES, family_of
from campaign.running import Plan, run
from click.testing import CliRunner

from attnproof.verify.backends import second_opinion
from attnproof.verify.engine.method import Candidate, Holds, Method
from attnproof.verify.engine.portfolio import all_methods
from attnproof.verify.problems.problem import Problem


@pytest.fixture
def campaign(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)


def first(family, count):
    return [k for k in range(5000) if family_of(0, k).name == family][:count]


def adding(monkeypatch, decide):
    """A method that has just been written."""

    class New(Method):
        name, decides = "new", Problem

        def estimate(self, problem):
            return 0

        def decide(self, problem, work):
            return decide(problem)

    running.warm_up(False)
    monkeypatch.setattr(judging, "all_methods", lambda: (New(), *all_methods()))


def test_a_quick_slice_of_every_family_agrees_with_brute_force():
    indices = {*range(80), *(k for family in FAMILIES for k in first(family.name, 1))}
    results = list(run(Plan(), sorted(indices)))
    assert [(r.index, r.disagreements) for r in results if r.disagreements] == []
    assert {result.family for result in results} == {family.name for family in FAMILIES}
    for outcome in ("proved", "refuted"):
        reached = [any(j.outcome == outcome for j in result.judgements) for result in results]
        assert sum(reached) > len(results) / 4
    # Were one of these false, the generator or the plain executor would be wrong.
    assert "false" not in {result.truth for result in results if "restated" in result.features}


def test_a_case_is_the_same_alone_or_in_parallel(monkeypatch):
    plan, indices = Plan(limit=5), first("circuit-equivalence", 4)
    monkeypatch.setattr(running, "BATCH", 2)

    def outcomes(results):
        return [(r.index, r.truth, r.features, [j.outcome for j in r.judgements]) for r in results]

    together = outcomes(run(plan, indices, jobs=2))
    assert together == outcomes(result for k in indices for result in run(plan, [k]))


def test_a_false_proof_is_saved_and_can_be_rerun(campaign, monkeypatch, tmp_path):
    with monkeypatch.context() as patched:
        adding(patched, lambda problem: Holds())
        outcome = campaign("--cases 20 --family formula --stop")
        assert outcome.exit_code == 1
        assert "1 false proofs" in outcome.output
        (saved,) = (tmp_path / "out" / "campaign").iterdir()
        rerun = json.loads(saved.read_text())["rerun"].removeprefix("python -m campaign")
        assert "new (New): false proof: brute force finds" in campaign(rerun).output
    assert campaign(rerun).exit_code == 0


@pytest.mark.parametrize(
    ("decide", "wrong"),
    [
        (lambda problem: Candidate((0,) * len(problem.variables)), "false counterexample"),
        (lambda problem: Candidate((), certain=False), "false counterexample"),
        (lambda problem: 1 / 0, "crash"),
        (lambda problem: os.kill(os.getpid(), signal.SIGKILL), "crash"),
    ],
    ids=["passing input", "input outside the claim", "exception", "death"],
)
def test_other_wrong_findings_are_disagreements(monkeypatch, decide, wrong):
    adding(monkeypatch, decide)
    results = run(Plan(methods=("new",)), first("circuit-equivalence", 3))
    assert {each.outcome for result in results for each in result.disagreements} == {wrong}


def test_the_limit_ends_a_method_that_never_returns_to_python(monkeypatch):
    adding(monkeypatch, lambda problem: sum(range(10**15)))
    results = list(
        run(Plan(limit=0.1, methods=("new", "enumerate")), first("modular-equivalence", 2))
    )
    assert [result.judgements[0].detail for result in results] == ["timed out"] * 2
    assert all(result.decided and not result.disagreements for result in results)


def test_cross_check_puts_the_queries_to_cvc5(campaign, monkeypatch):
    pytest.importorskip("cvc5")
    line = "--cases 3 --family modular-equivalence --method z3 --cross-check"
    assert re.search("cvc5 agreed with z3 on [1-9]", campaign(line).output)
    monkeypatch.setattr(second_opinion, "ask_cvc5", lambda text: "contrary")
    assert campaign(line).exit_code == 1


def test_the_counts_replace_only_the_marked_part_of_a_page(campaign, tmp_path):
    page, line = tmp_path / "page.md", "--cases 2 --family formula --write page.md"
    page.write_text("no markers")
    assert campaign(line).exit_code == 2
    page.write_text("before\n<!-- campaign -->\nstale\n<!-- /campaign -->\nafter\n")
    printed = campaign(line).stdout
    assert "2 cases: 0 false proofs" in printed
    assert page.read_text() == f"before\n<!-- campaign -->\n{printed}<!-- /campaign -->\nafter\n"
