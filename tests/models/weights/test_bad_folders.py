import io
import pickle
import zipfile
from random import Random

import numpy as np
import pytest
from support.weights import copier, layer, random_alta, random_torch

from attnproof.models import InputError
from attnproof.models.weights import Weights, archives, load_weights, save_weights, weights_of
from attnproof.models.weights import array_roles as families


class Toucher:
    """Unpickling this creates a file."""

    def __reduce__(self):
        return open, ("unpickled", "w")


@pytest.fixture
def refused(cli):
    def check(path, *causes):
        outcome = cli("check", path, "--spec", "first", "--json")
        assert (outcome.status, outcome.out) == (2, "")
        for cause in causes:
            assert cause in outcome.err

    return check


@pytest.mark.parametrize(
    "folder", [copier([9]), random_alta(0), random_torch(0, final_norm="norm")]
)
def test_every_array_is_checked(folder, tmp_path):
    arrays = folder.arrays
    folder.write(tmp_path)
    description = weights_of(load_weights(tmp_path)).description
    for name, array in arrays.items():
        poisoned = array.copy()
        poisoned.flat[-1] = np.nan
        for changed, cause in [
            ({key: a for key, a in arrays.items() if key != name}, "is missing"),
            (arrays | {name: array[None]}, "has the shape"),
            (arrays | {name: poisoned}, "has NaN"),
        ]:
            with pytest.raises(InputError, match=f"'{name}' {cause}"):
                Weights(description, changed).model()


@pytest.mark.parametrize(
    ("name", "array", "cause"),
    [
        ("unembed", None, "is missing"),
        ("unembed", np.zeros((2, 7)), "has the shape (2, 7), and needs (7, 2)"),
        ("unembed", np.full((7, 2), np.nan), "NaN at [0, 0]"),
        ("unembed", np.full((7, 2), -np.inf), "infinite"),
        ("unembed", np.zeros((7, 2), complex), "not real numbers"),
        ("unembed", np.array([Toucher()]), "pickle"),
        ("pos_embed/embeddings", np.zeros((2, 7)), "needs 3 rows"),
        (layer("attn/key", "b"), np.zeros(1), "needs (4,)"),
        ("transformer/layer_1/attn/key/w", np.zeros((7, 4)), "the architecture lacks"),
    ],
)
def test_bad_arrays(name, array, cause, refused, tmp_path):
    folder = copier([9, 0])
    folder.arrays[name] = array
    if array is None:
        del folder.arrays[name]
    refused(folder.write(tmp_path / "net"), name, cause)
    assert not (tmp_path / "unpickled").exists()


@pytest.mark.parametrize(
    ("section", "key", "array"),
    [("architecture", "final_norm", "norm.weight"), ("readout", "bias", "head.bias")],
)
def test_a_part_of_a_state_dict_cannot_be_forgotten(section, key, array, refused, tmp_path):
    folder = random_torch(0, final_norm="norm")
    del folder.description[section][key]
    refused(folder.write(tmp_path / "net"), array)


@pytest.mark.parametrize(
    ("section", "key", "value", "cause"),
    [
        (None, "format", "attnproof-weights/99", "attnproof-weights/99"),
        (None, "family", "gpt", "'gpt'"),
        (None, "family", [], "family is one of"),
        (None, "residual_labels", ["a"], "1 names for 7"),
        ("architecture", "rotary", True, "rotary"),
        ("architecture", "activation", "swish", "swish"),
        ("architecture", "mask", "sliding", "sliding"),
        ("architecture", "layer_norm", "pre", "layer_norm"),
        ("architecture", "attention", "hard", "hard"),
        ("architecture", "residual", False, "residual is false"),
        ("architecture", "masked_score", -10, "masked_score"),
        ("architecture", "score_scale", "1", "score_scale"),
        ("architecture", "relative_offsets", [[1]], "not an option of the family tracr"),
        ("architecture", "n_layers", 10**9, "n_layers"),
        ("architecture", "n_layers", 2, "layer_1/attn/query/w' is missing"),
        ("architecture", "n_heads", 0, "needs (7, 0)"),
        ("architecture", "d_mlp", [1, 1], "d_mlp"),
        ("input", "alphabet", ["a", "z"], "'z' is not among"),
        ("input", "alphabet", [], "is empty"),
        ("input", "tokens", ["a", "b", "BOS", "a"], "'a' twice"),
        ("input", "prefix", [None], "holds None"),
        ("input", "min_len", 3, "min_len is above"),
        ("input", "mirror", True, "shape"),
        ("input", "position", {"kind": "rope"}, "rope"),
        ("input", "position", {"kind": "formula", "features": {"0": "i*i"}}, "i*i"),
        ("input", "position", {"kind": "formula", "features": {"7": "i/n"}}, "use 0 to 6"),
        ("readout", "kind", "softmax", "softmax"),
        ("readout", "positions", "mean", "mean"),
        ("readout", "labels", ["a"], "needs (7, 1)"),
        ("readout", "labels", None, "readout.labels"),
    ],
)
def test_bad_descriptions(section, key, value, cause, refused, tmp_path):
    folder = copier([9, 0])
    folder.description.get(section, folder.description)[key] = value
    refused(folder.write(tmp_path / "net"), cause)


def zipped(members, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def header(shape):
    buffer = io.BytesIO()
    fields = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(buffer, fields)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("weights.npz", pickle.dumps(Toucher()), "pickle"),
        ("weights.safetensors", pickle.dumps(Toucher()), "pickle"),
        ("weights.pt", pickle.dumps(Toucher()), "pickle"),
        ("weights.npz", zipped({"archive/data.pkl": pickle.dumps(Toucher())}), "pickle"),
        ("weights.npz", zipped({"unembed.npy": header((10**6, 10**6))}), "does not fit its shape"),
        ("weights.npz", zipped({"a.npy": header((0,))}, zipfile.ZIP_BZIP2), "not compressed as"),
        ("weights.npz", zipped({"a.npy": header((0,)), "a": header((0,))}), "appears twice"),
        ("weights.npz", b"", "not a valid .npz"),
        ("weights.safetensors", b"version https://git-lfs", "not a valid .safetensors"),
        ("notes.txt", b"", "neither weights.npz nor"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_archives(name, data, cause, refused, tmp_path):
    folder = copier([9]).write(tmp_path / "net")
    (folder / "weights.npz").unlink()
    (folder / name).write_bytes(data)
    refused(folder, cause)
    assert not (tmp_path / "unpickled").exists()


def test_folder_without_description_or_with_two_archives(refused, tmp_path):
    refused(tmp_path, "model.json")
    (copier([9]).write(tmp_path) / "weights.safetensors").touch()
    refused(tmp_path, "keep one")


def test_limits(refused, tmp_path, monkeypatch):
    folder = copier([9])
    monkeypatch.setattr(families, "MAX_NONZERO_WEIGHTS", 10)
    refused(folder.write(tmp_path), "limit of 10 non-zero weights")
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 2**20)
    folder.arrays["padding"] = np.zeros(2**21, np.uint8)
    refused(folder.write(tmp_path), "unpacks to 2 MB, past the limit of 1 MB")


@pytest.mark.parametrize("archive", ["npz", "safetensors"])
def test_a_damaged_archive_never_crashes_the_reader(archive, tmp_path):
    save_weights(load_weights(copier([9]).write(tmp_path)), tmp_path / "net", archive=archive)
    file, random, refusals = tmp_path / f"net/weights.{archive}", Random(0), 0
    clean = file.read_bytes()
    for _ in range(150):
        data = bytearray(clean)
        data[random.randrange(len(data))] = random.randrange(256)
        file.write_bytes(data[: random.choice([None, None, random.randrange(len(data))])])
        try:
            load_weights(file.parent)
        except InputError:
            refusals += 1
    assert refusals > 75
