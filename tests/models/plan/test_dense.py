"""A dense matrix stays an array, and means the same as its weights written out."""

import json
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from support.weights import dense_torch

from attnproof.models import load
from attnproof.models.domains.balls import Balls
from attnproof.models.plan.lowering import plan_of
from attnproof.models.plan.steps import Affine
from attnproof.models.replay import transformer as plain
from attnproof.models.run.semantics import execute
from attnproof.models.weights import lowering
from attnproof.verify import claim, prove, words


@pytest.fixture
def folder(tmp_path):
    return dense_torch(0, width=32, hidden=16, layers=1).write(tmp_path / "dense")


def test_arrays_and_sums_give_the_same_scores(folder, monkeypatch):
    dense = load(folder)
    monkeypatch.setattr(lowering, "_LEAST_DENSE", np.inf)
    monkeypatch.setattr(lowering, "_LEAST_WIDE", np.inf)
    written = load(folder)
    assert any(isinstance(step, Affine) for step in plan_of(dense).body)
    assert not any(isinstance(step, Affine) for step in plan_of(written).body)
    for w in product((0, 1), repeat=2):
        ((expected,),) = plain.run(written, w)
        for ((score,),) in (plain.run(dense, w), execute(dense, w, Balls())):
            assert score.overlaps(expected)
            assert score.rad() < 1e-9


@pytest.mark.parametrize("method", ["enumerate", "branch-and-bound"])
def test_a_bound_on_dense_scores(folder, method):
    model = load(folder)
    best = max(float(plain.run(model, w)[0][0]) for w in product((0, 1), repeat=2))

    def below(bound):
        exact = Fraction(bound).limit_denominator(10**9)
        stated = claim(w=words((0, 1), length=2))(lambda w: model.scores(w) < exact)
        return prove(stated, method=method)

    assert below(best + 1e-5).proved
    assert below(best - 1e-5).refuted


def test_an_old_hash_of_dense_weights_is_not_called_a_change(folder, tmp_path, cli):
    cli("check", folder, "--spec", "parity", "--size", "1..4", "--out", tmp_path / "out")
    (path,) = (tmp_path / "out").glob("*.json")
    record = json.loads(path.read_text())
    record["models"][0]["sha256"] = "0" * 64
    for release, expected in [("0.1.0", "hashed dense weights"), ("0.2.0", "has changed")]:
        path.write_text(json.dumps(record | {"attnproof": release}))
        assert expected in " ".join(cli("replay", path).out.split())
