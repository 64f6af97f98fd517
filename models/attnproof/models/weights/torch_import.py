"""Imports a model built around a stock `torch.nn.TransformerEncoder`."""

from collections.abc import Callable, Iterable
from typing import Any

from attnproof.models.errors import InputError
from attnproof.models.transformer.model import ReadoutPositions, Transformer
from attnproof.models.weights.comparison import Original
from attnproof.models.weights.description import FORMAT, parse_description, stored_tokens
from attnproof.models.weights.folder import Weights

_COMPARED_AT_ONCE = (*range(1, 17), 24, 32, 64)


def from_torch(
    encoder: Any,
    *,
    embedding: Any,
    readout: Any,
    alphabet: Iterable[object],
    positions: Any = None,
    tokens: Iterable[object] | None = None,
    prefix: Iterable[object] = (),
    suffix: Iterable[object] = (),
    causal: bool = False,
    at: ReadoutPositions = "last",
    kind: str | None = None,
    labels: Iterable[object] | None = None,
    min_len: int = 0,
    max_len: int | None = None,
    forward: Callable[[Any], Any] | None = None,
    name: str = "torch",
) -> Transformer:
    """The model `readout(encoder(embedding[ids] + positions))`, as it runs in eval mode.

    `tokens` names the embedding's rows; by default they are the alphabet and then the markers.
    `kind` is by default "argmax" over `labels` (0, 1, ...), or "positive" for a single score.
    The result is compared with these parts, and with `forward`, your whole model from a batch
    of token ids to scores, if you give it. None of them is changed.
    """
    import torch

    from attnproof.models.weights import torch_parts as parts
    from attnproof.models.weights.torch_state import Frozen

    if not isinstance(causal, bool):
        raise InputError("causal is True or False; other masks are not supported")
    frozen = Frozen(encoder, embedding, readout, positions, forward)
    with frozen.evaluating():
        options, arrays = parts.read_encoder(encoder)
        arrays |= parts.linear_arrays(readout, "readout")
        rows = parts.table_of(embedding, "embedding").clone()
        arrays["embedding.weight"] = parts.array_of(rows, "embedding")
        table = None if positions is None else parts.table_of(positions, "positions").clone()
    position = {"kind": "none"}
    if table is not None:
        arrays["positions.weight"] = parts.array_of(table, "positions")
        position = {"kind": "table", "key": "positions.weight"}
    letters, before, after = (stored_tokens(part, "token") for part in (alphabet, prefix, suffix))
    usual = list(dict.fromkeys([*letters, *before, *after]))
    named = usual if tokens is None else stored_tokens(tokens, "token")
    if len(named) != len(rows):
        raise InputError(
            f"the embedding has {len(rows)} rows, and there are {len(named)} tokens; "
            "name every row, in order, with tokens=[...]"
        )
    kind = kind or ("positive" if labels is None and readout.out_features == 1 else "argmax")
    if labels is None:
        labels = range(readout.out_features if kind == "argmax" else 0)
    document = {
        "format": FORMAT,
        "family": "torch_encoder",
        "architecture": options
        | {"mask": "causal" if causal else "none", "dtype": arrays["readout.weight"].dtype.name},
        "input": {
            "alphabet": letters,
            "tokens": named,
            "prefix": before,
            "suffix": after,
            "min_len": min_len,
            "max_len": max_len,
            "embedding": "embedding.weight",
            "position": position,
        },
        "readout": {
            "positions": at,
            "kind": kind,
            "labels": stored_tokens(labels, "label") or None,
            "weight": "readout.weight",
            "bias": "readout.bias",
        },
    }
    weights = Weights(parse_description(document), arrays)

    def assembled(ids: Any) -> Any:
        length = ids.shape[1]
        x = embedding(ids) if callable(embedding) else rows[ids]
        x = x if table is None else x + table[:length]
        mask = torch.ones(length, length, dtype=torch.bool, device=x.device).triu(1)
        batch = 0 if encoder.layers[0].self_attn.batch_first else 1
        return readout(encoder(x.movedim(0, batch), mask if causal else None).movedim(batch, 0))

    hint = "One of them does not compute as the stock module does."
    originals = [
        Original(frozen.on_arrays(assembled, rows.device), "the encoder and read-out", hint)
    ]
    if forward is not None:
        hint = "Check causal, at, positions and tokens, and any scaling or pooling it does."
        originals.append(Original(frozen.on_arrays(forward, rows.device), "forward", hint))
    return weights.imported(name, originals, _COMPARED_AT_ONCE)
