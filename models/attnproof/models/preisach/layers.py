"""PAL layers and the PAL-transformer, given by their weights."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from attnproof.models.errors import InputError
from attnproof.models.numbers import exact, ratio
from attnproof.models.terms.functions import cos, dot, exp, log, relu, sin, total
from attnproof.models.terms.node import Term, variable
from attnproof.models.transformer.builder import Builder
from attnproof.models.transformer.heads import Relay, RelayHead, as_stage
from attnproof.models.transformer.model import (
    POSITION,
    Embedding,
    Layer,
    Readout,
    ReadoutPositions,
    Stage,
    Transformer,
)

Vector: TypeAlias = Sequence[object]
Matrix: TypeAlias = Sequence[Vector]  # one row for each output
# From the position, counted from 1, and the width to a vector; or one vector for each position.
PositionEncoding: TypeAlias = Callable[[Term, int], Vector] | Matrix


@dataclass(frozen=True)
class PalHead:
    """Signals `projection @ x + bias`; the relays' weighted sum times `output` is added to x.

    With several rows in `projection` it is a vector head: each relay names the row it follows.
    """

    projection: Matrix
    relays: Sequence[Relay]
    output: Vector
    bias: Vector | None = None


@dataclass(frozen=True)
class Mlp:
    """`output @ relu(hidden @ x + hidden_bias) + output_bias` is added to x."""

    hidden: Matrix
    hidden_bias: Vector
    output: Matrix
    output_bias: Vector | None = None


@dataclass(frozen=True)
class PalLayer:
    heads: Sequence[PalHead]
    mlp: Mlp | None = None


def sinusoidal(position: Term, width: int, base: object = 10_000) -> list[Term]:
    """sin and cos of position / base^(2k / width), in turn."""
    rates = [exp(log(base) * ratio(-2 * (k // 2), width)) for k in range(width)]
    return [(cos if k % 2 else sin)(position * rate) for k, rate in enumerate(rates)]


def pal(
    relays: Iterable[Relay], *, at: ReadoutPositions = "tokens", name: str = "pal"
) -> Transformer:
    """One head on the raw signal. If relays follow several signals, a token has that many."""
    listed = tuple(relays)
    net, width = Builder(name=name), 1 + max((relay.signal for relay in listed), default=0)
    signals = [net.input("u" if width == 1 else f"u{k + 1}") for k in range(width)]
    return net.output(net.preisach("y", signal=signals, relays=listed), at=at)


def pal_transformer(
    layers: Sequence[PalLayer],
    *,
    embedding: Matrix | Mapping[Any, Vector],
    readout: Matrix | Mapping[Any, Vector],
    positions: PositionEncoding | None = None,
    at: ReadoutPositions = "tokens",
    name: str = "pal-transformer",
) -> Transformer:
    """Causal, with residual connections and no normalisation.

    `embedding` gives a vector for each letter, or is a matrix that real tokens are multiplied by.
    `readout` is a matrix, or gives a row for each label, of which the greatest is the output.
    `positions` is `sinusoidal`, a function of (position, width), or a vector for each position.
    """
    rows = list(embedding.values()) if isinstance(embedding, Mapping) else list(embedding)
    if not rows or not len(rows[0]):
        raise InputError("the embedding is empty")
    width = len(rows[0]) if isinstance(embedding, Mapping) else len(rows)
    x = [variable(f"x{k + 1}") for k in range(width)]
    if isinstance(embedding, Mapping):
        table = {
            token: {c: exact(v.value()) for c, v in _named(x, row, f"the row of {token!r}").items()}
            for token, row in embedding.items()
        }
        start = Embedding(tuple(embedding), table)
    else:
        u = [variable(f"u{k + 1}") for k in range(len(rows[0]))]
        projected = _named(x, _affine(rows, u, None, "the embedding"), "the embedding")
        start = Embedding(inputs=tuple(c.payload for c in u), stages=(projected,))
    if callable(positions):
        code = _named(x, positions(POSITION, width), "the position encoding")
        start = replace(start, stages=(*start.stages, _added(x, list(code.values()))))
    elif positions is not None:
        # The table is added before the stages run, so it waits in channels of its own.
        p = [variable(f"p{k + 1}") for k in range(width)]
        codes = tuple(_named(p, row, f"position {k}") for k, row in enumerate(positions, 1))
        start = replace(start, position_table=codes, stages=(*start.stages, _added(x, p)))
    if isinstance(readout, Mapping):
        scores = _affine(list(readout.values()), x, None, "the read-out")
        finish = Readout("argmax", tuple(scores), at, tuple(readout))
    else:
        finish = Readout("value", tuple(_affine(readout, x, None, "the read-out")), at)
    extra = (*start.inputs, *(start.position_table or [{}])[0])
    built = tuple(_layer(layer, x, f"layer {k}") for k, layer in enumerate(layers, 1))
    return Transformer((*extra, *(c.payload for c in x)), start, built, finish, name)


def _layer(layer: PalLayer, x: Sequence[Term], place: str) -> Layer:
    heads, writes = [], []
    for k, head in enumerate(layer.heads, 1):
        name = f"{place}, head {k}"
        signals = _affine(head.projection, x, head.bias, f"the projection of {name}")
        heads.append(RelayHead(name, tuple(signals), tuple(head.relays), f"y{k}"))
        writes.append(list(_named(x, head.output, f"the output of {name}").values()))
    y = [variable(head.output) for head in heads]
    stages = [_added(x, [dot([row[k] for row in writes], y) for k in range(len(x))])]
    if (mlp := layer.mlp) is not None:
        hidden = _affine(mlp.hidden, x, mlp.hidden_bias, f"the hidden weights of {place}")
        where = f"the MLP output of {place}"
        change = _affine(mlp.output, [relu(h) for h in hidden], mlp.output_bias, where)
        stages.append(_added(x, list(_named(x, change, where).values())))
    return Layer(tuple(heads), tuple(stages))


def _affine(matrix: Matrix, x: Sequence[Term], bias: Vector | None, place: str) -> list[Term]:
    shifts = [0] * len(matrix) if bias is None else bias
    if not len(matrix) or any(len(row) != len(x) for row in matrix):
        raise InputError(f"{place} must have one or more rows of {len(x)} numbers")
    if len(shifts) != len(matrix):
        raise InputError(f"{place} has {len(matrix)} rows, but a bias of {len(shifts)} numbers")
    return [total([dot(row, x), shift]) for row, shift in zip(matrix, shifts, strict=True)]


def _named(x: Sequence[Term], vector: Vector, place: str) -> dict[str, Term]:
    if len(vector) != len(x):
        raise InputError(f"{place} has {len(vector)} numbers, and the width is {len(x)}")
    return as_stage({channel.payload: v for channel, v in zip(x, vector, strict=True)})


def _added(x: Sequence[Term], change: Sequence[Term]) -> Stage:
    return {channel.payload: channel + d for channel, d in zip(x, change, strict=True)}
