import pytest
from support.weights import copier

from attnproof.models import load
from attnproof.verify import ModelEquivalence, claim, prove, words


@pytest.mark.parametrize("kind", ["equivalence", "symbolic", "plain"])
def test_every_claim_about_stored_weights_lists_what_the_import_assumes(kind, tmp_path):
    model = load(copier([9, 0, 0], mask="causal").write(tmp_path / "net"))
    space = words(model.embedding.alphabet, length=2)
    stated = claim(w=space, plain=kind == "plain")(lambda w: model(w)[0] == model(w[:1])[0])
    verdict = prove(ModelEquivalence(model, model) if kind == "equivalence" else stated)
    assert verdict.proved
    assert ["-1e30" in text for text in verdict.scope.assumptions] == [True]
    assert "attnproof's weights importer" in verdict.trusted
