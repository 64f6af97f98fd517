"""Each entry's verdict, and for a proof its basis, at a small size."""

import json
from pathlib import Path

import pytest

from attnproof.verify import Note, prove
from attnproof.verify.cli.targets import catalogue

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
    small = {key: sorted(values)[:3] for key, values in claim.sizes.items()}
    verdict = prove(claim, None if claim.about.recorded_false else small, jobs=1)
    assert (verdict.basis or verdict.kind) == RECORDED[name], verdict
    assert bool(verdict.given) == (verdict.basis == "given")
    assert verdict.refuted == claim.about.recorded_false
