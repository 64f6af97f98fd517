import json
from itertools import product
from random import Random

import numpy as np
import pytest
from campaign.families.trained import counted_sets
from campaign.flows import nearly_maximum

from attnproof.models import InputError, ablate, construction, load, parts_of, save_weights
from attnproof.models.weights.float_pass import rounded_scores, token_ids
from attnproof.verify import Conformance, Generation, accuracy, prove
from attnproof.verify.bounds.sets import refining
from attnproof.verify.cli.main import run

RIGHT, WRONG = (nearly_maximum(Random(1), 4, noise) for noise in (0.01, 0.25))


def outputs(model, length):
    words = [*map(list, product(model.embedding.alphabet, repeat=length))]
    flow = model.source.flow
    return words, rounded_scores(flow, token_ids(flow, words), "float64")[:, -1].argmax(axis=1)


@pytest.mark.parametrize(("spec", "method"), [(max, None), ("maximum", None), ("maximum", "sets")])
def test_the_count_is_that_of_a_float_pass(spec, method):
    failing = [w for w, label in zip(*outputs(WRONG, 5), strict=True) if label != max(w)]
    count = accuracy(WRONG, spec, 5, method=method, examples=7, jobs=1)[5]
    assert 0 < len(failing) < count.inputs == 4**5
    assert count.failing == (len(failing), len(failing))
    assert count.examples == failing[:7]
    assert count.by_token[2] == {
        k: n for k, n in enumerate(np.bincount([w[2] for w in failing])) if n
    }


@pytest.mark.parametrize("seed", range(8))
def test_each_bracket_over_sets_holds_the_count(seed, monkeypatch):
    monkeypatch.setattr(refining, "_LISTED", 8)
    assert counted_sets(Random(seed)).audit() is None


def test_sets_prove_the_right_model_and_refute_the_wrong_one():
    for model, kind in ((nearly_maximum(Random(1), 4, 0.001), "proved"), (WRONG, "refuted")):
        assert prove(Conformance(model, "maximum", length=4), method="sets", jobs=1).kind == kind


def test_generation_is_checked_and_counted():
    def twice(w):
        return [max(w)] * 2

    assert prove(Generation(RIGHT, twice, 2, length=3), jobs=1).proved
    assert prove(Generation(WRONG, twice, 2, length=3), jobs=1).refuted
    wrong = sum(WRONG.generate(w, 2) != twice(w) for w in product(range(4), repeat=2))
    assert accuracy(WRONG, twice, 2, generate=2, jobs=1)[2].failing == (wrong, wrong)
    with pytest.raises(InputError, match="generating 2 tokens after"):
        prove(Generation(RIGHT, twice, 2), RIGHT.max_length)


def test_a_construction_is_counted_too():
    assert accuracy(construction("two-layer"), "majority", 3, jobs=1)[3].failing == (6, 6)


def test_a_tie_is_neither_right_nor_wrong():
    headless = ablate(nearly_maximum(Random(1), 2, 0), *parts_of(nearly_maximum(Random(1), 2, 0)))
    count = accuracy(headless, lambda w: None if w[0] else 0, 2, jobs=1)[2]
    assert (count.failing, count.unconstrained) == ((0, 2), 2)


def test_ablation_against_the_full_model_from_the_command_line(tmp_path, capsys):
    full, less, page = (str(tmp_path / name) for name in ("full", "less", "report.html"))
    save_weights(WRONG, full)
    assert run(["ablate", full, "layer1.head9", "--to", less]) == 2
    assert run(["ablate", full, "layer1.head1", "--to", less]) == 0
    capsys.readouterr()
    options = ["--spec", full, "--size", "3", "--jobs", "1", "--out", str(tmp_path / "out")]
    assert run(["accuracy", less, *options, "--json", "--report", page]) == 0
    differing = int((outputs(load(less), 3)[1] != outputs(WRONG, 3)[1]).sum())
    (result,) = json.loads(capsys.readouterr().out)["results"]
    assert result["failing"] == [differing] * 2 != [0, 0]
    assert "By token and position" in (tmp_path / "report.html").read_text()
    assert run(["check", less, *options]) == 1
    assert run(["check", full, *options]) == 0
