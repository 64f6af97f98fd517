import json
from fractions import Fraction

import pytest

from attnproof.models import Builder, InputError, construction, load, relu, save
from attnproof.models.formats.model_json import fingerprint


def example(third=Fraction(1, 3)):
    net = Builder(alphabet=["a", 1, Fraction(1, 2)], prefix=["BOS"])
    x = net.embed("x", {"a": third, 1: 10**30, Fraction(1, 2): -1})
    return net.output(net.map("y", relu(net.attend("mean", value=x, mask="causal")) % 7))


def test_a_file_of_format_1_still_opens(root):
    model = load(root / "tests" / "models" / "formats" / "model-1.json")
    assert model(["a", "a"]) == Fraction(2, 9)
    assert fingerprint(model) == fingerprint(example())


def test_the_fingerprint_sees_the_smallest_change():
    assert fingerprint(example()) != fingerprint(example(Fraction(1, 3) + Fraction(1, 10**40)))


def test_a_repeated_layer_is_stored_once(tmp_path):
    save(construction("s9").unrolled(50), path := tmp_path / "s9.json")
    assert (len(json.loads(path.read_text())["layers"]), len(load(path).layers)) == (2, 100)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda d: d.update(format="attnproof-model/3"), "this release reads"),
        (lambda d: d.pop("readout"), "readout"),
        (lambda d: d.update(extra=1), "extra"),
        (lambda d: d.update(layer_order=[-1]), "no layer"),
        (lambda d: d.update(channels=["x"]), "not a channel"),
        (lambda d: d["terms"].append(["relu", [99], []]), "earlier terms"),
        (lambda d: d["terms"].append(["and", [0], []]), "wrong operands"),
        (lambda d: d["terms"].append(["linear", [0], ["1", "0"]]), "wrong operands"),
        (lambda d: d["terms"].append(["mod", [0], ["0"]]), "wrong operands"),
        (lambda d: d["embedding"]["table"][0][1].update(x="nan"), "not a number"),
    ],
)
def test_a_damaged_model_is_refused(tmp_path, change, cause):
    save(example(), path := tmp_path / "model.json")
    change(document := json.loads(path.read_text()))
    path.write_text(json.dumps(document))
    with pytest.raises(InputError, match=cause) as caught:
        load(path)
    assert caught.value.file == path
