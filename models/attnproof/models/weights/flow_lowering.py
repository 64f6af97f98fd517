"""From a flow to the general model. A layer is the attention of one depth, and what follows it."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from attnproof.models.float_bits import nonzero, rationals
from attnproof.models.numbers import Rational, exact
from attnproof.models.terms import algebra, functions, primitives
from attnproof.models.terms.letters import Token
from attnproof.models.terms.node import Term, Value, lift, variable
from attnproof.models.transformer.heads import OFFSET, Head, Mask, dot_product_head
from attnproof.models.transformer.model import (
    LENGTH,
    POSITION,
    Embedding,
    Layer,
    Readout,
    Stage,
    Transformer,
)
from attnproof.models.weights import flow as steps
from attnproof.models.weights.flow import Flow, may_be_undefined
from attnproof.models.weights.lowering import applied, normalised, sparse
from attnproof.models.weights.network import Affine, Norm

_FUNCTIONS: dict[str, Callable[[Term], Any]] = {
    **{name: getattr(functions, name) for name in ("relu", "gelu", "erf", "sqrt")},
    **{name: getattr(primitives, name) for name in ("gelu_tanh", "silu", "sigmoid", "tanh")},
    "reciprocal": lambda x: 1 / x,
}


def lower_flow(flow: Flow, name: str) -> Transformer:
    return _Lowering(flow).model(name)


class _Lowering:
    """Between layers, the channels x0, x1, ... hold the values that later ones are made from.

    A constant that changes with the position has a channel of its own.
    """

    def __init__(self, flow: Flow) -> None:
        self._flow, tokens = flow, flow.tokens
        self._size = (tokens.max_length or 0) + len(tokens.prefix) + len(tokens.suffix)
        self._residual = flow.each(
            lambda step, flags: (
                isinstance(step, steps.Lookup)
                or (isinstance(step, steps.Add | steps.Multiply | steps.Normalise) and any(flags))
            )
        )
        self._rows: list[dict[str, Term]] = [{} for _ in range(self._size)]
        self._by_length: dict[str, Term] = {}
        self._places: dict[bytes, str] = {}
        self._width = 1
        self._held: dict[int, Sequence[Value]] = {}  # as the current layer reads them
        self._stages: list[Stage] = []
        self._naming: int | None = None  # the depth whose values get names of their own

    def model(self, name: str) -> Transformer:
        flow, tokens = self._flow, self._flow.tokens
        table = self._lookups()
        first, layers = self._finish(0), []
        for depth in range(1, flow.depths[-1] + 1):
            heads = self._heads(depth)
            layers.append(Layer(heads, self._finish(depth)))
        scores = tuple(map(lift, self._value(len(flow.steps) - 1)))
        rows = tuple(self._rows) if any(self._rows) else None
        stages = tuple(filter(None, (self._by_length, *first)))
        return Transformer(
            (*(f"x{k}" for k in range(self._width)), *self._places.values()),
            Embedding(tokens.alphabet, table, (), tokens.prefix, tokens.suffix, rows, stages),
            tuple(layers),
            Readout(flow.kind, scores, flow.positions, flow.labels),
            name,
            tokens.min_length,
            tokens.max_length,
        )

    def _lookups(self) -> dict[Token, dict[str, Rational]]:
        """The tokens' rows. A position table that is simply added shares their channels."""
        flow, tokens, start = self._flow, self._flow.tokens, 0
        used = {*tokens.alphabet, *tokens.prefix, *tokens.suffix}
        table: dict[Token, dict[str, Rational]] = {x: {} for x in tokens.rows if x in used}
        for place, step in enumerate(flow.steps):
            if not isinstance(step, steps.Lookup):
                continue
            names = [f"x{start + k}" for k in range(flow.widths[place])]
            for token, row in zip(tokens.rows, flow.arrays[step.table], strict=True):
                if token in used:
                    table[token] |= sparse(row, names)
            added, holder = self._added_table(place), place
            if added is not None:
                for own, row in zip(self._rows, flow.constant(added, self._size), strict=True):
                    own |= {name: lift(x) for name, x in sparse(row, names).items()}
                holder = flow.readers[place][0]
            self._held[holder], start = [*map(variable, names)], start + len(names)
        self._sources, self._width = set(self._held), max(start, 1)
        return table

    def _added_table(self, lookup: int) -> steps.Constant | None:
        flow, readers = self._flow, self._flow.readers[lookup]
        if len(readers) == 1 and isinstance(total := flow.steps[readers[0]], steps.Add):
            for other in (flow.steps[k] for k in total.reads):
                if isinstance(other, steps.Constant) and flow.arrays[other.values].ndim == 2:
                    return other
        return None

    def _kept(self, depth: int) -> list[int]:
        """What must outlast this layer. Queries, keys and values are made where they are used."""
        flow, found, seen = self._flow, [], set()
        later = (step for step, own in zip(flow.steps, flow.depths, strict=True) if own > depth)
        todo = [*(k for step in later for k in step.reads), len(flow.steps) - 1]
        while todo:
            place = todo.pop()
            if place in seen or flow.depths[place] > depth or not flow.varies[place]:
                continue
            seen.add(place)
            if self._is_stored(place):
                found.append(place)
            else:
                todo += flow.steps[place].reads
        return sorted(found, key=lambda place: (not self._residual[place], place))

    def _is_stored(self, place: int) -> bool:
        flow, step = self._flow, self._flow.steps[place]
        readers = [k for k in flow.readers[place] if not isinstance(flow.steps[k], steps.Attend)]
        sums = isinstance(step, steps.Add) and all(flow.varies[k] for k in step.reads)
        return (
            place in self._sources
            or isinstance(step, steps.Attend)
            or (sums and self._residual[place])
            or any(flow.depths[k] > flow.depths[place] for k in readers)
        )

    def _finish(self, depth: int) -> tuple[Stage, ...]:
        """The stages of this depth. The last writes the channels."""
        flow, self._naming = self._flow, depth
        for place, step in enumerate(flow.steps):
            if flow.depths[place] == depth and may_be_undefined(step):
                self._value(place)  # it counts even where no weight reads it
        last, held = dict[str, Term](), {}
        for place in self._kept(depth):
            names = [f"x{len(last) + k}" for k in range(flow.widths[place])]
            last |= dict(zip(names, map(lift, self._value(place)), strict=True))
            held[place] = [*map(variable, names)]
        changes = {name: term for name, term in last.items() if term is not variable(name)}
        stages = tuple(filter(None, (*self._stages, changes)))
        self._held, self._stages, self._naming = dict(held), [], None
        self._width = max(self._width, len(last))
        return stages

    def _heads(self, depth: int) -> tuple[Head, ...]:
        flow, heads = self._flow, []
        for place, step in enumerate(flow.steps):
            if not isinstance(step, steps.Attend) or flow.depths[place] != depth:
                continue
            sides, pooled = [self._value(k) for k in step.reads], list[Value]()
            for h in range(step.heads):
                query, key, value = (
                    x[h * len(x) // step.heads : (h + 1) * len(x) // step.heads] for x in sides
                )
                name = f"head{flow.first_head(place) + h}"
                values = {f"{name}.value{k}": x for k, x in enumerate(value)}
                heads.append(
                    dot_product_head(
                        f"layer{depth}.{name}",
                        values,
                        query,
                        key,
                        scale=functions.sqrt(Fraction(1, step.divisor)),
                        bias=self._bias(step, h),
                        pooling="softmax",
                        mask=Mask(step.max_offset, min_offset=step.min_offset),
                    )
                )
                pooled += map(variable, values)
            self._held[place] = pooled
        return tuple(heads)

    def _bias(self, step: steps.Attend, head: int) -> Term | int:
        if step.bias is None:
            return 0
        row, offsets = (
            rationals(self._flow.arrays[step.bias][head]),
            range(1 - self._size, self._size),
        )
        return functions.total(functions.where(k == OFFSET, row[k], 0) for k in offsets if row[k])

    def _value(self, place: int) -> Sequence[Value]:
        if place not in self._held:
            flow, step = self._flow, self._flow.steps[place]
            xs = self._computed(step, [self._value(k) for k in step.reads])
            if flow.depths[place] == self._naming and (stem := self._stem(place)):
                named = {f"{stem}{k}": x for k, x in enumerate(xs) if isinstance(x, Term)}
                self._stages.append(named)
                xs = [
                    variable(f"{stem}{k}") if isinstance(x, Term) else x for k, x in enumerate(xs)
                ]
            self._held[place] = xs
        return self._held[place]

    def _stem(self, place: int) -> str | None:
        step = self._flow.steps[place]
        if place in self._flow.part_names:
            return self._flow.part_names[place].partition(".")[2]
        shared = len(self._flow.readers[place]) > 1 and self._flow.varies[place]
        return f"step{place}.unit" if shared or may_be_undefined(step) else None

    def _computed(self, step: steps.Step, operands: Sequence[Sequence[Value]]) -> Sequence[Value]:
        arrays = self._flow.arrays
        match step:
            case steps.Constant():
                return self._constant(step)
            case steps.Linear():
                return applied(Affine(arrays[step.weight], arrays[step.bias]), operands[0])
            case steps.Add():
                return [algebra.total(pair) for pair in zip(*operands, strict=True)]
            case steps.Multiply():
                return [(lift(a) * lift(b)).value() for a, b in zip(*operands, strict=True)]
            case steps.Pick():
                joined = [x for operand in operands for x in operand]
                return [joined[k] for k in step.columns]
            case steps.Function():
                return [lift(_FUNCTIONS[step.name](lift(x))).value() for x in operands[0]]
        assert isinstance(step, steps.Normalise)
        norm = Norm(arrays[step.gain], arrays[step.bias], exact(step.eps))
        return normalised(norm, operands[0], centre=step.centre)

    def _constant(self, step: steps.Constant) -> list[Value]:
        values = self._flow.arrays[step.values]
        if values.ndim == 1:
            return [*rationals(values)]
        values = values[(slice(self._size),) * (values.ndim - 1)]
        return [self._place(column) for column in np.moveaxis(values, -1, 0)]

    def _place(self, column: Any) -> Value:
        """The channel of a number that is given by position, or by length and position."""
        if not nonzero(column).any():
            return 0
        key = f"{column.dtype}{column.shape}".encode() + column.tobytes()
        if key not in self._places:
            name = self._places[key] = f"place{len(self._places)}"
            if column.ndim == 1:
                for row, x in zip(self._rows, rationals(column), strict=True):
                    row[name] = lift(x)
            else:
                self._by_length[name] = functions.total(
                    functions.where((n == LENGTH) & (i == POSITION), x, 0)
                    for n, row in enumerate(column, 1)
                    for i, x in enumerate(rationals(row[:n]), 1)
                    if x
                )
        return variable(self._places[key])
