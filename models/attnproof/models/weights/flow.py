"""A flow: a dense model as a list of steps, each of which gives every position one vector.

Any PyTorch module that we import becomes one, and so does a stock encoder. A step names the
earlier steps that it reads by their places in the list, and the last step gives the scores.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Literal, TypeAlias, TypeVar

import msgspec

from attnproof.models.terms.letters import Token
from attnproof.models.transformer.model import ReadoutKind, ReadoutPositions
from attnproof.models.weights.archives import Array
from attnproof.models.weights.network import Tokens

V = TypeVar("V")

FunctionName: TypeAlias = Literal[
    "relu", "gelu", "gelu_tanh", "silu", "sigmoid", "tanh", "erf", "reciprocal", "sqrt"
]


class _Step(
    msgspec.Struct,
    frozen=True,
    forbid_unknown_fields=True,
    omit_defaults=True,
    tag_field="op",
    tag=str.lower,
):
    reads: tuple[int, ...]


class Lookup(_Step, frozen=True):
    """The row of `table` for the position's token."""

    table: str


class Constant(_Step, frozen=True):
    """`values` is one vector; or is indexed by position; or by (positions - 1) and position."""

    values: str


class Linear(_Step, frozen=True):
    """x @ weight + bias"""

    weight: str
    bias: str


class Add(_Step, frozen=True):
    pass


class Multiply(_Step, frozen=True):
    """Entry by entry."""


class Pick(_Step, frozen=True):
    """These entries of the vectors that it reads, laid end to end."""

    columns: tuple[int, ...]


class Function(_Step, frozen=True):
    name: FunctionName


class Normalise(_Step, frozen=True):
    """Layer norm or, without `centre`, RMS norm."""

    eps: Decimal
    centre: bool
    gain: str
    bias: str


class Attend(_Step, frozen=True):
    """Softmax heads side by side, on queries, keys and values. Every query sees its own key.

    A score is query . key / sqrt(divisor), plus `bias[head, offset]` if there is one. An offset is
    the key's position minus the query's, and a negative one counts from the end of the row.
    """

    heads: int
    divisor: int = 1
    min_offset: int | None = None
    max_offset: int | None = None
    bias: str | None = None


Step: TypeAlias = Lookup | Constant | Linear | Add | Multiply | Pick | Function | Normalise | Attend


def may_be_undefined(step: Step) -> bool:
    if isinstance(step, Function):
        return step.name in ("reciprocal", "sqrt")
    return isinstance(step, Normalise) and not step.eps


@dataclass(frozen=True, eq=False)
class Flow:
    steps: tuple[Step, ...]
    arrays: Mapping[str, Array]
    tokens: Tokens
    kind: ReadoutKind
    positions: ReadoutPositions
    labels: tuple[Token, ...]
    unused: tuple[str, ...] = ()

    def run(self, do: Callable[[int, Step, Sequence[V]], V]) -> V:
        """The last step's value, where `do(place, step, operands)` gives that of each."""
        values: dict[int, V] = {}
        for place, step in enumerate(self.steps):
            values[place] = do(place, step, [values[k] for k in step.reads])
            for k in {*step.reads}:
                if self.readers[k][-1] == place:
                    del values[k]
        return values[len(self.steps) - 1]

    def each(self, do: Callable[[Step, Sequence[V]], V]) -> list[V]:
        """The value of every step."""
        values: list[V] = []
        for step in self.steps:
            values.append(do(step, [values[k] for k in step.reads]))
        return values

    @cached_property
    def readers(self) -> list[list[int]]:
        readers: list[list[int]] = [[] for _ in self.steps]
        for place, step in enumerate(self.steps):
            for k in dict.fromkeys(step.reads):
                readers[k].append(place)
        return readers

    @cached_property
    def widths(self) -> list[int]:
        return self.each(lambda step, widths: width_of(step, widths, self.arrays))

    @cached_property
    def depths(self) -> list[int]:
        """How many layers of attention lie before each value. At 0, it reads one token at most."""
        return self.each(lambda step, depths: max(depths, default=0) + isinstance(step, Attend))

    @cached_property
    def varies(self) -> list[bool]:
        """Whether each value comes of a token or of attention, and so is more than a constant."""
        return self.each(lambda step, flags: isinstance(step, Lookup | Attend) or any(flags))

    @cached_property
    def causal(self) -> bool:
        return all(step.max_offset == 0 for step in self.steps if isinstance(step, Attend))

    @cached_property
    def reads_length(self) -> bool:
        constants = (step for step in self.steps if isinstance(step, Constant))
        return any(self.arrays[step.values].ndim == 3 for step in constants)

    def constant(self, step: Constant, size: int) -> Array:
        """Its vector at each of `size` positions."""
        values = self.arrays[step.values]
        if values.ndim == 1:
            return values[None].repeat(size, axis=0)
        rows: Array = (values if values.ndim == 2 else values[size - 1])[:size]
        return rows

    @cached_property
    def part_names(self) -> dict[int, str]:
        """The stem of the names of a step's heads or neurons: `layer2.head`, `layer1.mlp1.unit`."""
        names: dict[int, str] = {}
        for place, (step, depth) in enumerate(zip(self.steps, self.depths, strict=True)):
            if isinstance(step, Attend):
                names[place] = f"layer{depth}.head"
            elif isinstance(step, Function) and not may_be_undefined(step) and self.varies[place]:
                stem = f"layer{depth}.mlp"
                names[place] = f"{stem}{1 + sum(x.startswith(stem) for x in names.values())}.unit"
        return names

    def first_head(self, place: int) -> int:
        """The number of a step's first head. Those of one layer are counted together, from 1."""
        earlier = zip(self.steps[:place], self.depths, strict=False)
        return 1 + sum(
            step.heads
            for step, depth in earlier
            if isinstance(step, Attend) and depth == self.depths[place]
        )


def width_of(step: Step, widths: Sequence[int], arrays: Mapping[str, Array]) -> int:
    match step:
        case Lookup(table=name) | Constant(values=name) | Linear(bias=name):
            return int(arrays[name].shape[-1])
        case Pick():
            return len(step.columns)
    return widths[-1]
