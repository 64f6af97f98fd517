"""Gives each array its role, by the conventions of its family, and checks its shape."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np

from attnproof.models.errors import InputError
from attnproof.models.numbers import Rational, exact
from attnproof.models.terms.letters import Token
from attnproof.models.weights.archives import Array
from attnproof.models.weights.description import (
    Architecture,
    Description,
    Output,
    PositionFormulas,
    PositionTable,
    Text,
)
from attnproof.models.weights.network import Affine, Attention, Block, Network, Norm, Tokens

MAX_NONZERO_WEIGHTS = 1_000_000
MAX_WIDTH = 16_384

# Each family's own names for its token embedding, position table and read-out.
_USUAL_NAMES: dict[str, tuple[str | None, ...]] = {
    "tracr": ("token_embed/embeddings", "pos_embed/embeddings", "unembed"),
    "alta": ("input_embeddings", "index_embeddings", "output_transform"),
    "torch_encoder": (None, None, None),
}


class Shelf:
    """Hands out arrays by name and shape, and remembers which were asked for."""

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        for name, array in arrays.items():
            if array.dtype.kind not in "fiub" or array.dtype.itemsize > 8:
                raise InputError(f"the array {name!r} holds {array.dtype}, not real numbers")
            if not (finite := np.isfinite(array)).all():
                place = [int(k) for k in np.unravel_index(finite.argmin(), array.shape)]
                fault = "NaN" if np.isnan(array[tuple(place)]) else "an infinite weight"
                raise InputError(f"the array {name!r} has {fault} at {place}; all must be finite")
        self._arrays, self._nonzero = arrays, 0
        self.unused = dict.fromkeys(arrays)

    def take(self, name: str, *shape: int | None) -> Array:
        """None in the shape stands for any size."""
        if name not in self._arrays:
            raise InputError(f"the array {name!r} is missing")
        array = self._arrays[name]
        if array.ndim != len(shape) or any(
            wanted not in (None, size) for wanted, size in zip(shape, array.shape, strict=True)
        ):
            needed = str(shape).replace("None", "any")
            raise InputError(f"the array {name!r} has the shape {array.shape}, and needs {needed}")
        if array.shape[-1] > MAX_WIDTH:
            raise InputError(f"the array {name!r} is wider than the limit of {MAX_WIDTH:,}")
        self._nonzero += int(np.count_nonzero(array))
        if self._nonzero > MAX_NONZERO_WEIGHTS:
            raise InputError(
                f"the model is past the limit of {MAX_NONZERO_WEIGHTS:,} non-zero weights"
            )
        self.unused.pop(name, None)
        return array

    def haiku(self, name: str, inputs: int, outputs: int | None) -> Affine:
        weight = self.take(f"{name}/w", inputs, outputs)
        return Affine(weight, self.take(f"{name}/b", weight.shape[1]))

    def torch(self, stem: str, inputs: int, outputs: int | None) -> Affine:
        weight = self.take(f"{stem}weight", outputs, inputs).T
        return Affine(weight, self.take(f"{stem}bias", weight.shape[1]))

    def norm(self, name: str, width: int, eps: Decimal | None) -> Norm:
        if eps is None or eps < 0:
            raise InputError("layer norm needs architecture.layer_norm_eps, a number from 0 up")
        return Norm(
            self.take(f"{name}.weight", width), self.take(f"{name}.bias", width), exact(eps)
        )

    def refuse_leftovers(self, pattern: str) -> None:
        """Part of a layer that goes unread means that the description is of another model."""
        for name in self.unused:
            if re.match(pattern, name):
                raise InputError(
                    f"the array {name!r} belongs to a layer or part that the architecture lacks"
                )


def arrange(description: Description, arrays: Mapping[str, Array]) -> Network:
    shelf, spec, given = Shelf(arrays), description.architecture, description.input
    embedding_name, table_name, readout_name = _USUAL_NAMES[description.family]
    tokens, copies = tokens_of(given), 2 if given.mirror else 1
    embedding = shelf.take(
        _needed(given.embedding or embedding_name, "input.embedding"),
        len(tokens.rows),
        spec.d_model and spec.d_model // copies,
    )
    width = copies * embedding.shape[1]
    if spec.d_model not in (None, width):
        raise InputError("architecture.d_model must be even when input.mirror is set")
    table, formulas = None, {}
    if isinstance(given.position, PositionTable):
        name = _needed(given.position.key or table_name, "input.position.key")
        table = shelf.take(name, None, embedding.shape[1])
        tokens = _within_table(tokens, name, table)
    elif isinstance(given.position, PositionFormulas):
        formulas = _formulas(given.position, embedding.shape[1])
    final_norm = None
    if spec.final_norm is not None:
        eps = spec.layer_norm_eps if spec.final_norm_eps is None else spec.final_norm_eps
        final_norm = shelf.norm(spec.final_norm, width, eps)
    output = description.readout
    labels = labels_of(output)
    count = {"argmax": len(labels), "positive": 1, "value": None}[output.kind]
    name = _needed(output.weight or readout_name, "readout.weight")
    if description.family == "torch_encoder":
        readout = _linear(shelf.take(name, count, width).T)
    else:
        readout = _linear(shelf.take(name, width, count))
    if output.bias is not None:
        readout = Affine(readout.weight, shelf.take(output.bias, len(readout.bias)))
    elif (bias := re.sub(r"\bweight$", "bias", name)) in shelf.unused:
        raise InputError(f"the read-out has the array {bias!r}; name it in readout.bias")
    blocks = tuple(_BLOCKS[description.family](shelf, spec, width))
    return Network(
        tokens,
        embedding,
        table,
        formulas,
        given.mirror,
        blocks,
        final_norm,
        readout,
        output.kind,
        output.positions,
        labels,
        _channels(description.residual_labels, width),
        -1e30 if description.family == "tracr" else -np.inf,
        tuple(sorted(shelf.unused)),
    )


def _tracr_blocks(shelf: Shelf, spec: Architecture, width: int) -> list[Block]:
    blocks = []
    for depth, hidden in enumerate(_hidden_sizes(spec)):
        layer = f"transformer/layer_{depth}"
        query = shelf.haiku(
            f"{layer}/attn/query", width, spec.d_head and spec.d_head * spec.n_heads
        )
        inner = len(query.bias)
        key, value = (
            shelf.haiku(f"{layer}/attn/{part}", width, inner) for part in ("key", "value")
        )
        output = shelf.haiku(f"{layer}/attn/linear", inner, width)
        up = shelf.haiku(f"{layer}/mlp/linear_1", width, hidden)
        down = shelf.haiku(f"{layer}/mlp/linear_2", len(up.bias), width)
        blocks.append(Block(_split(spec, query, key, value), output, (up, down), spec.activation))
    shelf.refuse_leftovers("transformer/")
    return blocks


def _torch_blocks(shelf: Shelf, spec: Architecture, width: int) -> list[Block]:
    blocks, prefix = [], _needed(spec.layer_prefix, "architecture.layer_prefix")
    place: Any = spec.layer_norm
    for depth, hidden in enumerate(_hidden_sizes(spec)):
        layer = f"{prefix}.{depth}"
        stacked = shelf.torch(f"{layer}.self_attn.in_proj_", width, 3 * width)
        heads = _split(spec, *(stacked.columns(k * width, width) for k in range(3)))
        output = shelf.torch(f"{layer}.self_attn.out_proj.", width, width)
        up = shelf.torch(f"{layer}.linear1.", width, hidden)
        down = shelf.torch(f"{layer}.linear2.", len(up.bias), width)
        norms = None
        if place != "none":
            first, second = (
                shelf.norm(f"{layer}.norm{k}", width, spec.layer_norm_eps) for k in (1, 2)
            )
            norms = first, second
        blocks.append(Block(heads, output, (up, down), spec.activation, norms, place))
    # A stock layer carries its norms' weights even when its forward pass skips them.
    shelf.refuse_leftovers(rf"{re.escape(prefix)}\.\d+\.(?!norm[12]\.)")
    # A stock encoder that has a last norm always applies it.
    if prefix.rpartition(".")[2] == "layers":
        shelf.refuse_leftovers(rf"{re.escape(prefix.removesuffix('layers'))}norm\.")
    return blocks


def _alta_blocks(shelf: Shelf, spec: Architecture, width: int) -> list[Block]:
    _check_scale(spec, 1)
    offsets = spec.relative_offsets
    if spec.mask == "relative" and (offsets is None or len(offsets) != spec.n_heads):
        raise InputError("architecture.relative_offsets needs one list for each of the n_heads")
    if spec.mask == "none" and any(offsets or ()):
        raise InputError('architecture.relative_offsets needs "mask": "relative"')
    added = spec.masked_score_added
    penalty: Rational = -(10**9) if added is None else exact(added)
    heads, outputs = [], [np.zeros((0, width), np.float32)]
    for h in range(spec.n_heads):
        query = shelf.take(f"head{h}/query", width, spec.d_head)
        key = shelf.take(f"head{h}/key", *query.shape)
        value = shelf.take(f"head{h}/value", width, None)
        outputs.append(shelf.take(f"head{h}/output", value.shape[1], width))
        near = tuple(offsets[h]) if offsets else ()
        heads.append(
            Attention(_linear(query), _linear(key), _linear(value), 1, False, near, penalty)
        )
    if spec.mlp_depth is None:
        raise InputError("architecture.mlp_depth is missing")
    mlp: list[Affine] = []
    for j in range(spec.mlp_depth):
        inputs = len(mlp[-1].bias) if mlp else width
        mlp.append(shelf.haiku(f"ffn{j}", inputs, width if j == spec.mlp_depth - 1 else None))
    shelf.refuse_leftovers(r"(head|ffn)\d+/")
    output = _linear(np.concatenate(outputs[1:] or outputs))
    return [Block(tuple(heads), output, tuple(mlp), spec.activation)] * spec.n_layers


_BLOCKS: dict[str, Callable[[Shelf, Architecture, int], list[Block]]] = {
    "tracr": _tracr_blocks,
    "torch_encoder": _torch_blocks,
    "alta": _alta_blocks,
}


def _split(spec: Architecture, query: Affine, key: Affine, value: Affine) -> tuple[Attention, ...]:
    """Heads are consecutive blocks of columns."""
    inner = len(query.bias)
    size = inner // max(spec.n_heads, 1)
    if not size or size * spec.n_heads != inner or spec.d_head not in (None, size):
        raise InputError(f"architecture.n_heads times d_head must be the {inner} query columns")
    _check_scale(spec, size)
    return tuple(
        Attention(
            query.columns(start, size),
            key.columns(start, size),
            value.columns(start, size),
            size,
            spec.mask == "causal",
        )
        for start in range(0, inner, size)
    )


def _check_scale(spec: Architecture, divisor: int) -> None:
    known = [f"1/sqrt({divisor})", *(["1"] if divisor == 1 else [])]
    if spec.score_scale not in (None, *known):
        raise InputError(
            f"architecture.score_scale is {spec.score_scale!r}, but these heads use {known[-1]!r}"
        )


def _hidden_sizes(spec: Architecture) -> Sequence[int | None]:
    if not isinstance(spec.d_mlp, list):
        return [spec.d_mlp] * spec.n_layers
    if len(spec.d_mlp) != spec.n_layers:
        raise InputError(f"architecture.d_mlp needs one size for each of {spec.n_layers} n_layers")
    return spec.d_mlp


def _linear(weight: Array) -> Affine:
    return Affine(weight, np.zeros(weight.shape[1], weight.dtype))


def _needed(name: str | None, key: str) -> str:
    if name is None:
        raise InputError(f"{key} is missing; this family has no usual name for it")
    return name


def _token_list(values: Sequence[object], key: str, distinct: bool = True) -> tuple[Token, ...]:
    for value in values:
        if not isinstance(value, str | int | Decimal):
            raise InputError(f"{key} holds {value!r}; a token is text, a number, true or false")
    tokens = tuple(value if isinstance(value, str | int) else exact(value) for value in values)
    if distinct and not tokens:
        raise InputError(f"{key} is empty")
    if distinct and len(set(tokens)) != len(tokens):
        raise InputError(f"{key} lists {Counter(tokens).most_common(1)[0][0]!r} twice")
    return tokens


def tokens_of(given: Text) -> Tokens:
    tokens = Tokens(
        _token_list(given.alphabet, "input.alphabet"),
        _token_list(given.tokens, "input.tokens"),
        _token_list(given.prefix, "input.prefix", distinct=False),
        _token_list(given.suffix, "input.suffix", distinct=False),
        given.min_len or 0,
        given.max_len,
    )
    rows = set(tokens.rows)
    for token in (*tokens.alphabet, *tokens.prefix, *tokens.suffix):
        if token not in rows:
            raise InputError(f"the token {token!r} is not among input.tokens")
    if given.max_len is not None and tokens.min_length > given.max_len:
        raise InputError("input.min_len is above input.max_len")
    return tokens


def _within_table(tokens: Tokens, name: str, table: Array) -> Tokens:
    markers = len(tokens.prefix) + len(tokens.suffix)
    longest = tokens.max_length
    needed = markers + (tokens.min_length if longest is None else longest)
    if len(table) < needed:
        raise InputError(
            f"the array {name!r} has the shape {table.shape}, and needs {needed} rows "
            "to reach max_len with the markers"
        )
    return replace(tokens, max_length=len(table) - markers if longest is None else longest)


def _formulas(positions: PositionFormulas, width: int) -> dict[int, str]:
    coordinates = {str(k): k for k in range(width)}
    for key in positions.features:
        if key not in coordinates:
            raise InputError(f"input.position.features names {key!r}; use 0 to {width - 1}")
    return {coordinates[key]: formula for key, formula in positions.features.items()}


def labels_of(output: Output) -> tuple[Token, ...]:
    if output.kind == "argmax":
        return _token_list(output.labels or [], "readout.labels")
    if output.labels:
        raise InputError(f"readout.labels belongs to an argmax read-out, not to {output.kind!r}")
    return ()


def _channels(labels: Sequence[str] | None, width: int) -> tuple[str, ...]:
    """Labels that cannot serve as they are, being repeated or reserved, get their coordinate."""
    if labels is None:
        return tuple(f"x{k}" for k in range(width))
    if len(labels) != width:
        raise InputError(f"residual_labels has {len(labels)} names for {width} coordinates")
    uses = Counter(labels)
    return tuple(
        label if label and uses[label] == 1 and not label.startswith("@") else f"x{k}:{label}"
        for k, label in enumerate(labels)
    )
