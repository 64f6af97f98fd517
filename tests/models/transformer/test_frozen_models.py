"""A model made directly from its parts means one thing to every method."""

import pickle

import pytest

from attnproof.models import (
    Embedding,
    Layer,
    Readout,
    Transformer,
    dot_product_head,
    implies,
    variable,
)
from attnproof.verify import claim, prove, words

x, key, seen = map(variable, ("x", "key", "seen"))


def reader(table, layers):
    embedding = Embedding(iter([0, 1]), table, prefix=iter("^"))
    return Transformer(iter(["x", "key", "seen"]), embedding, layers, Readout("value", [seen]))


@pytest.mark.parametrize("method", ["z3", "diagram", "enumerate", "counting"])
def test_true_in_a_table_is_the_number_one(method):
    table = {0: {"x": 5, "key": -1}, 1: {"x": 5, "key": 1}, "^": {"x": True}}
    head = dot_product_head("seen", {"seen": x}, [1], [key], pooling="leftmost")
    model = reader(table, iter([Layer(iter([head]))]))
    stated = claim(w=words([0, 1], length=5))(
        lambda w: implies(w == [0, 0, 0, 0, 1], model(w) == 1)
    )
    assert prove(stated, method=method).witness.input == [0, 0, 0, 0, 1]
    assert (model([0, 0, 0, 0, 1]), model([0])) == (5, 1)


def test_a_model_keeps_its_own_copy_and_cannot_be_changed():
    table, stage = {0: {"x": 2}, 1: {"x": 3}, "^": {}}, {"seen": 2 * x}
    model = reader(table, [Layer(stages=[stage])])
    table[1]["x"], stage["seen"] = 7, x
    for each in (model, pickle.loads(pickle.dumps(model))):
        assert each([1]) == 6
        with pytest.raises(TypeError, match="in place"):
            each.embedding.table[1]["x"] = 7
        with pytest.raises(TypeError, match="in place"):
            each.layers[0].stages[0].update(seen=x)
