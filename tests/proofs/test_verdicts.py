"""Each entry's verdict, and for a proof its basis, at a small size."""

import json
from pathlib import Path

import pytest

from attnproof.verify import Note, prove
from attnproof.verify.cli.targets import catalogue
from attnproof.verify.problems.sizes import AllLengths

RECORDED = json.loads((Path(__file__).parents[1] / "data" / "catalogue.json").read_text())
ENTRIES = {claim.name: claim for claim in catalogue()}


def test_every_entry_is_recorded():
    assert ENTRIES.keys() == RECORDED.keys()


@pytest.mark.parametrize("name", RECORDED)
def test_the_entry_has_its_recorded_verdict(name):
    claim = ENTRIES[name]
    if RECORDED[name] == "noted":
        assert isinstance(claim, Note)
        return
    small = {k: sorted(x)[:3] for k, x in claim.sizes.items() if not isinstance(x, AllLengths)}
    verdict = prove(claim, None if claim.about.recorded_false else small, jobs=1)
    assert (verdict.basis or verdict.kind) == RECORDED[name], verdict
    assert bool(verdict.given) == (verdict.basis == "given")
    assert verdict.refuted == claim.about.recorded_false
    assert verdict.basis == claim.about.recorded_basis
    assert verdict.scope.all_sizes or len(small) == len(claim.sizes)


def test_the_list_opens_each_paper_with_its_main_theorems(cli):
    headings = [line for line in cli("list").out.splitlines() if line.startswith("==")]
    roles = ("main theorems", "supporting entries", "examples")
    papers = ("circuits", "parity", "preisach")
    assert [line.partition(" (")[0] for line in headings] == [
        f"== {paper}: {role}" for paper in papers for role in roles
    ]
    assert "circuits/simulate-u7  (all sizes; given hand steps)" in cli("list", "circuits").out


def test_examples_are_counted_apart(cli):
    names = ("preisach/head-reads-stack", "preisach/congruency", "preisach/stack-equals-relays")
    shown = cli("prove", *names, "--size", 1, "--jobs", 1, "--report", "report.md").out
    assert shown.splitlines()[-1].endswith("; 1 example: 1 proved")
    report = Path("report.md").read_text()
    assert report.index("main theorems") < report.index("supporting") < report.index(", examples")
