"""Imports what Tracr's `compile_rasp_to_model` returns."""

from typing import Any

import numpy as np

from attnproof.models.errors import InputError
from attnproof.models.transformer.model import Transformer
from attnproof.models.weights.archives import Array
from attnproof.models.weights.comparison import Original
from attnproof.models.weights.description import FORMAT, parse_description, stored_tokens
from attnproof.models.weights.folder import Weights

_PARTS = ("params", "forward", "get_compiled_model", "model_config", "residual_labels")


def from_tracr(compiled_model: Any, *, name: str = "tracr") -> Transformer:
    """The same function, of words without the BOS token. It is compared with the original."""
    if not all(hasattr(compiled_model, part) for part in _PARTS):
        raise InputError(
            "from_tracr() takes what compile_rasp_to_model() returns, "
            f"not a {type(compiled_model).__name__}"
        )
    import jax

    config = compiled_model.model_config
    if config.layer_norm:
        raise InputError("model_config.layer_norm is not supported; Tracr compiles without it")
    if config.activation_function is not jax.nn.relu:
        raise InputError("model_config.activation_function is not supported; only jax.nn.relu is")
    with jax.default_matmul_precision("highest"):
        unembed, categorical = _unembedding(compiled_model)
        arrays = {"unembed": unembed} | {
            f"{module}/{key}": np.array(array)
            for module, group in compiled_model.params.items()
            for key, array in group.items()
        }
        document = _document(compiled_model, arrays, categorical)
        weights = Weights(parse_description(document), arrays)
        params = jax.tree.map(np.array, compiled_model.params)  # as they are now
        forward = jax.jit(compiled_model.forward)

        def original(ids: Array) -> Array:
            with jax.default_matmul_precision("highest"):
                output = forward(params, ids)
            scores: Array = np.asarray(output.transformer_output.output) @ unembed
            answers = np.asarray(output.unembedded_output)
            if not categorical:
                return answers
            chosen = np.take_along_axis(scores, answers[..., None], axis=-1)[..., 0]
            if not np.allclose(chosen, scores.max(axis=-1)):
                raise InputError("the compiled model's unembedding is not an argmax of its scores")
            return scores

        hint = "Was its forward pass replaced after compiling?"
        # JAX compiles anew for each length, so the others wait until a verdict needs them.
        return weights.imported(name, [Original(original, "the compiled model", hint)], (3, 64))


def _unembedding(compiled_model: Any) -> tuple[Array, bool]:
    """Tracr keeps this matrix out of its parameters, so it is read off the identity."""
    import haiku

    width = len(compiled_model.residual_labels)

    def probe() -> tuple[Array, bool]:
        inner = compiled_model.get_compiled_model()
        matrix = inner.unembed(np.eye(width, dtype=np.float32), use_unembed_argmax=False)
        return np.array(matrix, np.float32).reshape(width, -1), bool(inner.use_unembed_argmax)

    found: tuple[Array, bool] = haiku.transform(probe).apply(compiled_model.params, None)
    return found


def _document(compiled_model: Any, arrays: dict[str, Array], categorical: bool) -> dict[str, Any]:
    config, encoder = compiled_model.model_config, compiled_model.input_encoder
    if not hasattr(encoder, "encoding_map") or encoder.bos_token is None:
        raise InputError("input_encoder must be a CategoricalEncoder with a BOS token")
    rows = sorted(encoder.encoding_map, key=encoder.encoding_map.get)
    letters = [token for token in rows if token not in (encoder.bos_token, encoder.pad_token)]
    readout: dict[str, Any] = {"positions": "all_but_prefix", "kind": "value", "weight": "unembed"}
    if categorical:
        columns, decoder = list(range(arrays["unembed"].shape[1])), compiled_model.output_encoder
        labels = decoder.decode(columns) if decoder else columns
        readout |= {"kind": "argmax", "labels": stored_tokens(labels, "output value")}
    return {
        "format": FORMAT,
        "family": "tracr",
        "architecture": {
            "d_model": len(compiled_model.residual_labels),
            "n_layers": config.num_layers,
            "n_heads": config.num_heads,
            "d_head": config.key_size,
            "d_mlp": config.mlp_hidden_size,
            "mask": "causal" if config.causal else "none",
            "activation": "relu",
            "layer_norm": "none",
            "dtype": arrays["token_embed/embeddings"].dtype.name,
        },
        "input": {
            "alphabet": stored_tokens(letters, "token"),
            "tokens": stored_tokens(rows, "token"),
            "prefix": stored_tokens([encoder.bos_token], "token"),
            "max_len": len(arrays["pos_embed/embeddings"]) - 1,
            "position": {"kind": "table", "key": "pos_embed/embeddings"},
        },
        "readout": readout,
        "residual_labels": list(compiled_model.residual_labels),
    }
