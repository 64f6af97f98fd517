from itertools import product

import pytest

from attnproof.models import Embedding, InputError, Letter, Readout, Transformer, variable
from attnproof.models.replay.terms import enter, evaluator, leave
from attnproof.models.terms.node import lift
from attnproof.verify import Conformance, prove, words
from attnproof.verify.claims.specs import SPECS


def at(value, inputs):
    if isinstance(value, list | tuple):
        return [at(item, inputs) for item in value]
    if isinstance(value, Letter):
        (token,) = [token for token, test in value.cases.items() if at(lift(test), inputs)]
        return token
    return leave(evaluator([value])(inputs)[0])


@pytest.mark.parametrize(
    ("name", "alphabet"),
    [
        *product(["parity", "majority"], [[0, 1], "10"]),
        *product(["first", "reverse", "sort", "histogram"], [[3, 1, 2], "cab"]),
        *product(["dyck1"], [")(", ")"]),
    ],
)
def test_the_symbolic_form_of_a_specification_is_its_plain_form(name, alphabet):
    spec, space = SPECS[name], words(alphabet, length=4)
    variables = space.variables("w", {"length": 4})
    symbolic = spec.symbolic(space.stand_in([v.term for v in variables]))
    for point in product(range(len(alphabet)), repeat=4):
        inputs = {v.name: enter(x) for v, x in zip(variables, point, strict=True)}
        assert at(symbolic, inputs) == spec.plain(space.plain(point))


def copier(alphabet, labels):
    x, embedding = variable("x"), Embedding(alphabet, {alphabet[0]: {}, alphabet[1]: {"x": 1}})
    return Transformer(("x",), embedding, (), Readout("argmax", (1 - x, x), "tokens", labels))


@pytest.mark.parametrize("length", [1, 14])
def test_a_string_of_tokens_or_labels_stands_for_its_characters(length):
    model = copier("ab", "ab")
    assert prove(Conformance(model, lambda w: w), length, jobs=1).proved
    longer = Conformance(model, lambda w: [c.replace("a", "ab") for c in w])
    assert prove(longer, length, jobs=1).refuted


@pytest.mark.parametrize(
    ("alphabet", "labels", "spec"),
    [("01", ("0", "1"), "parity"), ("01", (0, 1), "reverse"), ((0, 1), ("0", "1"), lambda w: w)],
)
def test_a_label_is_not_refuted_for_being_text_or_a_number(alphabet, labels, spec):
    with pytest.raises(InputError, match="text never equals a number"):
        prove(Conformance(copier(alphabet, labels), spec), 1, jobs=1)
