"""Trained models whose counts are known from elsewhere."""

import json
import runpy

import pytest

from attnproof.models import load
from attnproof.verify import accuracy


@pytest.mark.parametrize(
    ("name", "spec"),
    [("dyck", "dyck1"), ("dyck_pruned", "dyck1"), ("modadd", "modadd"), ("max4", "maximum")],
)
def test_the_known_counts(name, spec, shared):
    folder = shared / "corpus" / "trained"
    known = {int(n): x for n, x in json.loads((folder / "expected.json").read_text())[name].items()}
    spec = runpy.run_path(folder / "specs.py")[spec] if name == "modadd" else spec
    for count in accuracy(load(folder / name), spec, [*known], jobs=1).results:
        wanted = known[count.length]
        assert count.failing == (wanted["failing"],) * 2
        assert (count.examples or [None])[0] == wanted["first_failing"]
