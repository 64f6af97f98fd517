import json
import subprocess
import sys
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import safetensors.numpy
from support.weights import copier, layer, random_alta, random_torch

from attnproof.models import InputError, UndefinedError
from attnproof.models.domains.floats import Floats
from attnproof.models.formats.model_json import fingerprint
from attnproof.models.replay import transformer as plain
from attnproof.models.run.semantics import execute
from attnproof.models.weights import load_weights, save_weights, weights_of
from attnproof.models.weights.float_pass import rounded_scores, token_ids


def array_pass(model, word, dtype="float64"):
    network = weights_of(model).network
    scores = rounded_scores(network, token_ids(network, [word]), dtype)
    return scores[0, list(model.read_positions(len(word)))]


@pytest.mark.parametrize(
    "folder",
    [
        random_torch(0),
        random_torch(1, layer_norm="pre", final_norm="norm", activation="gelu"),
        random_torch(2, layer_norm="none", mask="causal"),
        random_torch(3, mirror=True, n_heads=3),
        random_alta(4),
        random_alta(5, offsets=([0, 2], [1], [-2])),
    ],
)
def test_terms_compute_what_the_arrays_do(folder, tmp_path):
    model = load_weights(folder.write(tmp_path))
    for word in ([1], [0, 1], [1, 1, 0, 1]):
        exactly = [[float(x) for x in row] for row in plain.run(model, word)]
        assert np.allclose(exactly, array_pass(model, word), rtol=1e-5, atol=1e-6)


def test_corpus_models_reproduce_their_samples(shared):
    folders = sorted((shared / "corpus/weights").glob("*/model.json"))
    assert len(folders) >= 29
    for folder in (file.parent for file in folders):
        model, samples = load_weights(folder), json.loads((folder / "samples.json").read_text())
        samples = [sample for sample in samples if sample["input"]]
        close = {"atol": 2e-3 if folder.name.endswith("eps0") else 2e-4, "rtol": 0}
        for sample in samples[:: len(samples) // 8]:
            assert np.allclose(array_pass(model, sample["input"]), sample["scores"], **close)
        sample = min(samples, key=lambda sample: abs(len(sample["input"]) - 3))
        assert np.allclose(execute(model, sample["input"], Floats()), sample["scores"], **close)


def test_weights_are_taken_bit_for_bit_under_their_labels(tmp_path):
    folder = copier([0.1, 1e-45])
    model = load_weights(folder.write(tmp_path / "copy"))
    assert (model.name, list(model.channels)) == ("copy", folder.description["residual_labels"])
    ranks = [row["rank"].value() for row in model.embedding.position_table[1:]]
    assert ranks == [Fraction(13421773, 2**27), Fraction(1, 2**149)]
    assert list(plain.trace(model, ["a"])[-1][0]) == list(model.channels)


def test_labels_that_clash_stay_apart(tmp_path):
    folder = copier([9, 0])
    clean = load_weights(folder.write(tmp_path))
    labels = ["same", "same", "@position", "", "head1.value0", "head1.value1", "<b>"]
    folder.description["residual_labels"] = labels
    model = load_weights(folder.write(tmp_path))
    assert model.channels[:4] == ("x0:same", "x1:same", "x2:@position", "x3:")
    assert execute(model, "ba", Floats()) == execute(clean, "ba", Floats())


def test_only_dead_parts_are_dropped(tmp_path):
    folder = copier([9, 0])
    (head,) = load_weights(folder.write(tmp_path)).heads()
    assert (len(head.query), len(head.values)) == (1, 2)
    folder.arrays[layer("attn/value")][:] = 0
    folder.arrays[layer("attn/value", "b")][1] = 3
    model = load_weights(folder.write(tmp_path))
    assert (model.heads(), model.scores("a")) == ([], [[0, 3]])


def test_an_offset_penalty_is_no_mask(tmp_path):
    folder = random_alta(0, offsets=([-1],))
    folder.description["architecture"]["n_layers"] = 1
    for array in folder.arrays.values():
        array[:] = 0
    arrays = folder.arrays
    arrays["input_embeddings"][:, :2] = [[1, 0], [1, 1]]
    arrays["head0/value"][1, 0] = arrays["head0/output"][0, 2] = 1
    arrays["output_transform"][2, 1] = 1

    def pooled(word):
        return [float(row[1]) for row in plain.run(load_weights(folder.write(tmp_path)), word)]

    assert pooled([0, 1]) == pytest.approx([0.5, 0])  # the first position has no key at -1
    arrays["head0/query"][0, 0], arrays["head0/key"][1, 0] = 2e9, 1
    assert pooled([0, 1]) == pytest.approx([1, 1])


@pytest.mark.parametrize("place", ["pre", "post"])
def test_zero_over_zero_stays_undefined_although_nothing_reads_it(place, tmp_path):
    folder = random_torch(0, layer_norm=place, layer_norm_eps=0)
    folder.description["input"]["position"] = {"kind": "none"}
    for array in folder.arrays.values():
        array[:] = 0
    with pytest.raises(UndefinedError, match="0 by 0"):
        load_weights(folder.write(tmp_path))([0])


@pytest.mark.parametrize("archive", ["npz", "safetensors"])
@pytest.mark.parametrize("folder", [copier([2.5, 0.1]), random_torch(0), random_alta(0)])
def test_saving_keeps_the_model(folder, archive, tmp_path):
    model = load_weights(folder.write(tmp_path / "one/net"))
    save_weights(model, tmp_path / "two/net", archive=archive)
    assert (tmp_path / f"two/net/weights.{archive}").is_file()
    assert fingerprint(load_weights(tmp_path / "two/net")) == fingerprint(model)


def test_saving_refuses_to_leave_a_wrong_folder(tmp_path):
    model = load_weights(copier([1]).write(tmp_path))
    with pytest.raises(InputError, match="not made from weights"):
        save_weights(replace(model, layers=()), tmp_path / "edited")
    with pytest.raises(InputError, match=r"already has weights\.npz"):
        save_weights(model, tmp_path, archive="safetensors")
    assert fingerprint(load_weights(tmp_path)) == fingerprint(model)


def test_bfloat16_is_read_exactly(tmp_path):
    folder = copier([1.5, -0.0078125])
    clean = load_weights(folder.write(tmp_path))
    halves = {name: (a.view("<u4") >> 16).astype("<u2") for name, a in folder.arrays.items()}
    data = safetensors.numpy.save(halves)
    end = 8 + int.from_bytes(data[:8], "little")
    header = data[8:end].replace(b'"U16"', b'"BF16"')
    (tmp_path / "weights.npz").unlink()
    packed = len(header).to_bytes(8, "little") + header + data[end:]
    (tmp_path / "weights.safetensors").write_bytes(packed)
    assert fingerprint(load_weights(tmp_path)) == fingerprint(clean)


def test_a_description_saved_on_windows_reads_the_same(tmp_path):
    folder = copier([1, 0])
    clean = load_weights(folder.write(tmp_path))
    text = json.dumps(folder.description, indent=2).replace("\n", "\r\n")
    (tmp_path / "model.json").write_bytes(text.encode("utf-8-sig"))
    assert fingerprint(load_weights(tmp_path)) == fingerprint(clean)


def test_loading_imports_no_framework(tmp_path):
    script = (
        "import sys; from attnproof.models import load; load(sys.argv[1]);"
        "assert not {'jax', 'torch', 'tracr', 'haiku'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script, random_torch(0).write(tmp_path)], check=True)
