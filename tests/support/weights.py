"""Small weights folders, written out as an exporter would write them."""

import json
from dataclasses import dataclass

import numpy as np


@dataclass
class Folder:
    description: dict
    arrays: dict

    def write(self, path):
        path.mkdir(parents=True, exist_ok=True)
        (path / "model.json").write_text(json.dumps(self.description))
        np.savez_compressed(path / "weights.npz", **self.arrays)
        return path


def blank_tracr(channels, labels, max_len, d_head=4, d_mlp=1, mask="none"):
    """One layer of zeros over the tokens a and b. The first channels are a, b, BOS and one."""
    channels = ["token:a", "token:b", "token:BOS", "one", *channels]
    width = len(channels)
    shapes = {
        "token_embed/embeddings": (4, width),
        "pos_embed/embeddings": (max_len + 1, width),
        "unembed": (width, len(labels) if labels else 1),
    }
    for part, shape in {
        **dict.fromkeys(("attn/query", "attn/key", "attn/value"), (width, d_head)),
        "attn/linear": (d_head, width),
        "mlp/linear_1": (width, d_mlp),
        "mlp/linear_2": (d_mlp, width),
    }.items():
        shapes |= {layer(part): shape, layer(part, "b"): shape[1:]}
    arrays = {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}
    arrays["token_embed/embeddings"][:3, :3] = np.eye(3)
    arrays["token_embed/embeddings"][:, 3] = 1
    description = {
        "format": "attnproof-weights/1",
        "family": "tracr",
        "architecture": {
            "d_model": width,
            "n_layers": 1,
            "n_heads": 1,
            "d_head": d_head,
            "d_mlp": d_mlp,
            "mask": mask,
            "activation": "relu",
            "layer_norm": "none",
        },
        "input": {
            "alphabet": ["a", "b"],
            "tokens": ["a", "b", "BOS", "pad"],
            "prefix": ["BOS"],
            "max_len": max_len,
            "position": {"kind": "table"},
        },
        "readout": {
            "positions": "all_but_prefix",
            "kind": "argmax" if labels else "value",
            "labels": labels,
        },
        "residual_labels": channels,
    }
    return Folder(description, arrays)


def layer(part, kind="w"):
    return f"transformer/layer_0/{part}/{kind}"


def copier(ranks, labels=("a", "b"), mask="none"):
    """Every position copies the token whose position has the best score; `ranks` are the scores."""
    folder = blank_tracr(["rank", "out:a", "out:b"], list(labels), len(ranks), mask=mask)
    arrays = folder.arrays
    arrays["pos_embed/embeddings"][1:, 4] = ranks
    arrays[layer("attn/query")][3, 0] = 2  # cancels the scale of 1/sqrt(4)
    arrays[layer("attn/key")][4, 0] = 1
    arrays[layer("attn/value")][:2, :2] = np.eye(2)
    arrays[layer("attn/linear")][:2, 5:] = np.eye(2)
    arrays["unembed"][5:] = np.eye(2)
    return folder


def share_of_a(bos_penalty):
    """The share of a among the tokens, less whatever attention leaks to BOS."""
    folder = blank_tracr(["share"], None, 3)
    arrays = folder.arrays
    arrays[layer("attn/query")][3, 0] = 2
    arrays[layer("attn/key")][2, 0] = -bos_penalty
    arrays[layer("attn/value")][0, 0] = arrays[layer("attn/linear")][0, 4] = 1
    arrays["unembed"][4] = 1
    return folder


def length_counter(steepness, max_len=5):
    """Attention gives 1/(n+1), and ramps of this steepness stand in for steps between lengths."""
    lengths = list(range(1, max_len + 1))
    channels = ["share", *(f"length:{n}" for n in lengths)]
    folder = blank_tracr(channels, lengths, max_len, d_mlp=2 * max_len)
    arrays = folder.arrays
    arrays[layer("attn/value")][2, 0] = arrays[layer("attn/linear")][0, 4] = 1
    arrays[layer("mlp/linear_2", "b")][-1] = 1
    for k, n in enumerate(lengths[:-1]):
        units, threshold = slice(2 * k, 2 * k + 2), (1 / (n + 1) + 1 / (n + 2)) / 2
        arrays[layer("mlp/linear_1")][4, units] = steepness
        arrays[layer("mlp/linear_1", "b")][units] = -steepness * threshold - np.arange(2)
        arrays[layer("mlp/linear_2")][units, 5 + k : 7 + k] = [[1, -1], [-1, 1]]
    arrays["unembed"][5:] = np.eye(max_len)
    return folder


def _sparse(random, *shape, dtype=np.float32):
    return (random.normal(size=shape) * (random.random(shape) < 0.7)).astype(dtype)


def random_torch(seed, *, mirror=False, **architecture):
    random, width = np.random.default_rng(seed), 6
    arrays = {"embed": _sparse(random, 3, 3 if mirror else width)}
    maps = {"self_attn.in_proj_": (18, 6), "self_attn.out_proj.": (6, 6)}
    maps |= {"linear1.": (3, 6), "linear2.": (6, 3), "norm1.": (6,), "norm2.": (6,)}
    stems = {f"layers.{k}.{name}": shape for k in range(2) for name, shape in maps.items()}
    for stem, shape in (stems | {"norm.": (6,), "head.": (1, 6)}).items():
        arrays[f"{stem}weight"] = _sparse(random, *shape)
        arrays[f"{stem}bias"] = _sparse(random, shape[0])
    if "final_norm" not in architecture:
        del arrays["norm.weight"], arrays["norm.bias"]
    features = {"0": "i/n", "1": "cos(i*pi)", "2": "i==1"}
    description = {
        "format": "attnproof-weights/1",
        "family": "torch_encoder",
        "architecture": {
            "n_layers": 2,
            "n_heads": 2,
            "mask": "none",
            "activation": "relu",
            "layer_norm": "post",
            "layer_norm_eps": 1e-5,
            "layer_prefix": "layers",
            **architecture,
        },
        "input": {
            "alphabet": [0, 1],
            "tokens": [0, 1, "CLS"],
            "suffix": ["CLS"],
            "embedding": "embed",
            "mirror": mirror,
            "position": {"kind": "formula", "features": features},
        },
        "readout": {
            "positions": "last",
            "kind": "positive",
            "weight": "head.weight",
            "bias": "head.bias",
        },
    }
    return Folder(description, arrays)


def random_alta(seed, offsets=([-1], [])):
    random = np.random.default_rng(seed)
    shapes = {"input_embeddings": (2, 4), "index_embeddings": (5, 4), "output_transform": (4, 2)}
    for h in range(len(offsets)):
        shapes |= {f"head{h}/{part}": (4, 2) for part in ("query", "key", "value")}
        shapes[f"head{h}/output"] = (2, 4)
    for j, shape in enumerate([(4, 5), (5, 3), (3, 4)]):
        shapes |= {f"ffn{j}/w": shape, f"ffn{j}/b": shape[1:]}
    description = {
        "format": "attnproof-weights/1",
        "family": "alta",
        "architecture": {
            "n_layers": 2,
            "n_heads": len(offsets),
            "mask": "relative",
            "relative_offsets": list(offsets),
            "activation": "clip(x,0,1)",
            "mlp_depth": 3,
            "layer_norm": "none",
            "dtype": "float64",
        },
        "input": {"alphabet": [0, 1], "tokens": [0, 1], "position": {"kind": "table"}},
        "readout": {"positions": "tokens", "kind": "argmax", "labels": [0, 1]},
    }
    arrays = {name: _sparse(random, *shape, dtype=np.float64) for name, shape in shapes.items()}
    return Folder(description, arrays)


def dense_torch(seed, *, width, hidden, layers):
    random, folder = np.random.default_rng(seed), random_torch(seed, n_layers=layers)
    maps = {"self_attn.in_proj_": (3 * width, width), "self_attn.out_proj.": (width, width)}
    maps |= {"linear1.": (hidden, width), "linear2.": (width, hidden)}
    maps |= {"norm1.": (width,), "norm2.": (width,)}
    stems = {f"layers.{k}.{name}": shape for k in range(layers) for name, shape in maps.items()}
    shapes = {"embed": (3, width)}
    for stem, shape in (stems | {"head.": (1, width)}).items():
        shapes |= {f"{stem}weight": shape, f"{stem}bias": shape[0]}
    folder.arrays = {k: random.normal(0, 0.3, x).astype(np.float32) for k, x in shapes.items()}
    return folder
