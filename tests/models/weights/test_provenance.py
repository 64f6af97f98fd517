from itertools import product

import pytest
from support.weights import copier, random_torch

from attnproof.models import Weights, ablate, load, parts_of, save_weights, weights_of
from attnproof.verify import ModelEquivalence, accuracy, claim, prove, words


@pytest.mark.parametrize("kind", ["equivalence", "symbolic", "plain"])
def test_every_claim_about_stored_weights_lists_what_the_import_assumes(kind, tmp_path):
    model = load(copier([9, 0, 0], mask="causal").write(tmp_path / "net"))
    space = words(model.embedding.alphabet, length=2)
    stated = claim(w=space, plain=kind == "plain")(lambda w: model(w)[0] == model(w[:1])[0])
    verdict = prove(ModelEquivalence(model, model) if kind == "equivalence" else stated)
    assert verdict.proved
    assert ["-1e30" in text for text in verdict.scope.assumptions] == [True]
    assert "attnproof's weights importer" in verdict.trusted


def test_a_model_without_a_head_assumes_what_the_whole_one_does(tmp_path):
    model = load(copier([9, 0, 0], mask="causal").write(tmp_path / "net"))
    smaller = ablate(model, parts_of(model)[0])
    stated = claim(w=words("ab", length=2))(lambda w: smaller.scores(w) == smaller.scores(w))
    assert ["-1e30" in text for text in prove(stated).scope.assumptions] == [True]


@pytest.mark.parametrize("anew", [True, False])
def test_editing_an_array_in_place_leaves_earlier_models_as_they_were(anew, tmp_path):
    model = load(random_torch(0).write(tmp_path / "net"))
    inputs, weights = [*product(model.embedding.alphabet, repeat=3)], weights_of(model)
    before = {w: model(w) for w in inputs}
    weights.arrays[weights.description.readout.weight][:] *= -1
    edited = (Weights(weights.description, {**weights.arrays}) if anew else weights).model()
    changed = sum(edited(w) != before[w] for w in inputs)
    assert changed
    save_weights(model, tmp_path / "again")
    for own, failing in [(model, 0), (load(tmp_path / "again"), 0), (edited, changed)]:
        assert accuracy(own, lambda w: before[tuple(w)], 3)[3].failing == (failing, failing)
