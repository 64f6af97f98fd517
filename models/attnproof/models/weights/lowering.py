"""From arrays to the general model, with every weight as the exact rational that its bits are.

Only what cannot reach the residual stream is left out: zero weights, query and key dimensions
that give every key the same score, values and hidden units that nothing reads, and their heads.
"""

from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from itertools import accumulate

import numpy as np

from attnproof.models.float_bits import nonzero, rationals
from attnproof.models.numbers import Rational, ratio
from attnproof.models.terms import algebra, functions
from attnproof.models.terms.matrix import Matrix
from attnproof.models.terms.node import Term, Value, lift, variable
from attnproof.models.transformer.heads import CAUSAL, FULL, OFFSET, Head, dot_product_head
from attnproof.models.transformer.model import (
    LENGTH,
    POSITION,
    Embedding,
    Layer,
    Readout,
    Stage,
    Transformer,
)
from attnproof.models.weights.archives import Array
from attnproof.models.weights.network import Affine, Attention, Block, Network, Norm

_LEAST_DENSE = 256  # weights in a matrix that is kept as an array
_LEAST_WIDE = 32  # coordinates of a layer norm whose mean is not written into each
_ACTIVATIONS: dict[str, Callable[[Value], Term]] = {
    "relu": functions.relu,
    "gelu": functions.gelu,
    # x appears once, so that interval bounds stay tight.
    "clip(x,0,1)": lambda x: 1 - functions.relu(1 - functions.relu(x)),
}
_POSITION_FORMULAS: dict[str, Callable[[Term], Term]] = {
    "i/n": lambda i: i / LENGTH,
    "cos(i*pi)": lambda i: 1 - 2 * (i % 2),  # the same on whole numbers, and rational
    "i==1": lambda i: functions.where(i == 1, 1, 0),
}


def lower(network: Network, name: str) -> Transformer:
    channels = network.channels
    layers: dict[Block, Layer] = {}
    shared = len(set(network.blocks)) < len(network.blocks)
    for depth, block in enumerate(network.blocks, 1):
        if block not in layers:
            layers[block] = _LayerWriter(channels).layer(block, "" if shared else f"layer{depth}.")
    last: list[Value] = [variable(channel) for channel in channels]
    if network.final_norm is not None:
        last = normalised(network.final_norm, last)
    scores = tuple(functions.keeping(x, last) for x in applied(network.readout, last))
    return Transformer(
        channels,
        _embedding(network),
        tuple(layers[block] for block in network.blocks),
        Readout(network.kind, scores, network.positions, network.labels),
        name,
        network.tokens.min_length,
        network.tokens.max_length,
    )


def sparse(row: Array, channels: Sequence[str]) -> dict[str, Rational]:
    places = np.flatnonzero(nonzero(row)).tolist()
    return dict(zip((channels[k] for k in places), rationals(row[places]), strict=True))


def _is_dense(weight: Array) -> bool:
    """Sparse and small matrices become sums, in which the simplifier and the bounds see more."""
    used = nonzero(weight)
    return bool(weight.size >= _LEAST_DENSE and used.mean() > 0.5 and used.any(axis=0).all())


def applied(affine: Affine, xs: Sequence[Value], only: Iterable[int] | None = None) -> list[Value]:
    """The map's outputs, with 0 for those that are not in `only`."""
    outputs: list[Value] = [0] * len(affine.bias)
    wanted = range(len(outputs)) if only is None else list(only)
    if _is_dense(affine.weight) and any(isinstance(x, Term) for x in xs):
        for k, term in zip(
            wanted, Matrix(affine.weight, affine.bias).times(xs, wanted), strict=True
        ):
            outputs[k] = term
        return outputs
    bias = rationals(affine.bias)
    for k in wanted:
        rows = np.flatnonzero(nonzero(affine.weight[:, k])).tolist()
        weights = rationals(affine.weight[rows, k])
        outputs[k] = algebra.linear(bias[k], weights, [xs[row] for row in rows])
    return outputs


def normalised(norm: Norm, xs: Sequence[Value], *, centre: bool = True) -> list[Value]:
    if not centre:
        units = functions.rms_norm(xs, norm.eps)
    elif len(xs) < _LEAST_WIDE:
        units = functions.layer_norm(xs, norm.eps)
    else:
        (total,) = Matrix(np.ones((len(xs), 1), np.int8), np.zeros(1, np.int8)).times(xs, [0])
        centred = [algebra.linear(0, (1, ratio(-1, len(xs))), (x, total)) for x in xs]
        units = functions.rms_norm(centred, norm.eps)
    return [
        (gain * unit + bias).value()
        for gain, unit, bias in zip(rationals(norm.gain), units, rationals(norm.bias), strict=True)
    ]


def _embedding(network: Network) -> Embedding:
    tokens, channels = network.tokens, network.channels
    used = {*tokens.alphabet, *tokens.prefix, *tokens.suffix}
    rows = zip(tokens.rows, network.embedding, strict=True)
    table = {token: sparse(row, channels) for token, row in rows if token in used}
    positions = None
    if network.position_table is not None and tokens.max_length is not None:
        reached = tokens.max_length + len(tokens.prefix) + len(tokens.suffix)
        positions = tuple(
            {channel: lift(x) for channel, x in sparse(row, channels).items()}
            for row in network.position_table[:reached]
        )
    stages: list[Stage] = []
    if network.position_formulas:
        stages.append(
            {
                channels[k]: variable(channels[k]) + _POSITION_FORMULAS[formula](POSITION - 1)
                for k, formula in network.position_formulas.items()
            }
        )
    if network.mirror:
        half = len(channels) // 2
        stages.append({channels[half + k]: -variable(channels[k]) for k in range(half)})
    return Embedding(
        tokens.alphabet, table, (), tokens.prefix, tokens.suffix, positions, tuple(stages)
    )


class _LayerWriter:
    """The stages of one layer, in the order of the original's steps."""

    def __init__(self, channels: Sequence[str]) -> None:
        self._channels, self._taken = channels, set(channels)
        self._stream: list[Value] = [variable(channel) for channel in channels]
        self._stages: list[Stage] = []

    def layer(self, block: Block, prefix: str) -> Layer:
        before = block.norms if block.norm_place == "pre" else None
        after = block.norms if block.norm_place == "post" else None
        xs = self._stream if before is None else normalised(before[0], self._stream)
        if isinstance(xs[0], Term) and xs[0].partial:
            self._named("norm1.defined", xs[:1])  # 0/0 counts even where no head reads it
        read = nonzero(block.output.weight).any(axis=1)
        starts = [0, *accumulate(len(attention.value.bias) for attention in block.heads)]
        heads: list[Head] = []
        pooled: list[Value] = []
        for h, attention in enumerate(block.heads):
            live = np.flatnonzero(read[starts[h] : starts[h + 1]]).tolist()
            values = applied(attention.value, xs, live)
            # Softmax weights sum to 1, so a constant value is its own average.
            names, results = self._scratch(f"head{h + 1}.value", values)
            pooled += results
            if names:
                heads.append(_head(f"{prefix}head{h + 1}", attention, xs, names))
        self._add(applied(block.output, pooled))
        if after is not None:
            self._assign(normalised(after[0], self._stream))
        xs = self._stream
        if before is not None:
            xs = self._named("norm2.unit", normalised(before[1], xs))
        self._add(self._mlp(block, xs))
        if after is not None:
            self._assign(normalised(after[1], self._stream))
        return Layer(tuple(heads), tuple(self._stages))

    def _mlp(self, block: Block, xs: Sequence[Value]) -> list[Value]:
        live = [list(range(len(self._channels)))]
        for affine in reversed(block.mlp[1:]):
            live.insert(0, np.flatnonzero(nonzero(affine.weight[:, live[0]]).any(axis=1)).tolist())
        activation = _ACTIVATIONS[block.activation]
        for depth, affine in enumerate(block.mlp[:-1]):
            units = [activation(x).value() for x in applied(affine, xs, live[depth])]
            xs = self._named(f"mlp{depth + 1}.unit", units)
        return applied(block.mlp[-1], xs)

    def _scratch(self, stem: str, xs: Sequence[Value]) -> tuple[dict[str, Term], list[Value]]:
        """A name for each value that is not constant, and the values as read through them."""
        names: dict[str, Term] = {}
        results = list(xs)
        for k, x in enumerate(xs):
            if isinstance(x, Term):
                name = f"{stem}{k}"
                while name in self._taken:
                    name += "'"
                names[name], results[k] = x, variable(name)
        return names, results

    def _named(self, stem: str, xs: Sequence[Value]) -> list[Value]:
        names, results = self._scratch(stem, xs)
        if names:
            self._stages.append(names)
        return results

    def _add(self, updates: Sequence[Value]) -> None:
        self._assign([algebra.total(pair) for pair in zip(self._stream, updates, strict=True)])

    def _assign(self, xs: Sequence[Value]) -> None:
        changes = zip(self._channels, self._stream, xs, strict=True)
        if stage := {channel: lift(new) for channel, old, new in changes if new is not old}:
            self._stages.append(stage)


def _head(name: str, attention: Attention, xs: Sequence[Value], values: Stage) -> Head:
    pairs = [
        (query, key)
        for query, key in zip(applied(attention.query, xs), applied(attention.key, xs), strict=True)
        if isinstance(key, Term) and (isinstance(query, Term) or query != 0)
    ]
    bias: object = 0
    if attention.offsets:
        near = functions.any_of(functions.equal(OFFSET, offset) for offset in attention.offsets)
        bias = functions.where(near, 0, attention.penalty)
    return dot_product_head(
        name,
        values,
        [query for query, _ in pairs],
        [key for _, key in pairs],
        scale=functions.sqrt(Fraction(1, attention.score_divisor)),
        bias=bias,
        pooling="softmax",
        mask=CAUSAL if attention.causal else FULL,
    )
