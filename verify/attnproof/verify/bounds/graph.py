"""A graph of interval operations over finite variables, simplified as it is built.

A node that depends on at most two variables is worked out at once, as a table. Every node has
bounds that hold on all inputs, and one that is constant up to rounding becomes a constant.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from attnproof.models.numbers import Rational, ratio
from attnproof.verify.bounds import kernel
from attnproof.verify.bounds.kernel import HUGE, TINY, Floats
from attnproof.verify.runtime.limits import NotApplicableError

MAX_NODES = 1_000_000
_MAX_PAIR_ENTRIES = 1024
_MAX_DENOMINATOR = 2**48
_NARROW, _NEGLIGIBLE = 2.0**-42, 2.0**-300
_PARTIAL = (kernel.RECIPROCAL, kernel.SQRT)

_NO_NUMBERS = np.zeros(0)
_NO_VARIABLES = (np.zeros(0, np.int64), np.zeros((0, 0), np.int64), np.zeros((0, 0), np.bool_))


@dataclass(eq=False, slots=True)
class Node:
    """One real function of the input. The same node is the same function."""

    op: int
    args: tuple[Node, ...]
    parameters: Floats  # for a table: [lower or upper, first variable, second variable]
    low: float
    high: float
    denominator: int  # the value times this is a whole number; 0 if no such number is known
    variables: tuple[int, ...] = ()  # of a table, in rising order

    @property
    def is_table(self) -> bool:
        return self.op == kernel.LOOKUP

    @property
    def bounded(self) -> bool:
        return self.high < HUGE


# Exact constants travel bare. A condition is a number that is 0 or 1.
Bound: TypeAlias = Rational | Node


def enclose(x: Rational) -> tuple[float, float]:
    """The doubles on either side of a number."""
    top, bottom = x.numerator, x.denominator
    if abs(top) >= bottom << 399:
        return -math.inf, math.inf
    near = top / bottom
    if top and abs(near) < TINY:  # some libraries make the processor read subnormals as 0
        return -TINY, TINY
    if near.as_integer_ratio() == (top, bottom):
        return near, near
    return math.nextafter(near, -math.inf), math.nextafter(near, math.inf)


def limits(x: Bound) -> tuple[float, float]:
    """Bounds that hold on every input."""
    return (x.low, x.high) if isinstance(x, Node) else enclose(x)


class Graph:
    """Variable v takes the values 0 to `sizes[v] - 1`. `tick` is called now and then."""

    def __init__(self, sizes: Sequence[int], tick: Callable[[], None] = lambda: None) -> None:
        self.sizes, self._tick = tuple(sizes), tick
        self.hazards: list[Node] = []  # may be undefined, so they count even if nothing reads them
        self._known: dict[Hashable, Bound] = {}
        self._constants: dict[tuple[int, int], Node] = {}
        self._line, self._registers = np.zeros((1, 7), np.int64), np.zeros(0, np.int64)

    def node(self, x: Bound) -> Node:
        if isinstance(x, Node):
            return x
        key = x.numerator, x.denominator
        if key not in self._constants:
            self._constants[key] = _constant(*enclose(x), _usable(x.denominator))
        return self._constants[key]

    def table(self, variables: tuple[int, ...], entries: Floats, denominator: int = 0) -> Bound:
        """A new function, from lower and upper bounds for each value of its variables."""
        low, high = np.array(entries, dtype=float).reshape(2, -1)
        spoilt = ~((low > -HUGE) & (high < HUGE))
        made = self._finish(
            kernel.LOOKUP, (), _NO_NUMBERS, variables, low, high, spoilt, denominator
        )
        if isinstance(made, Node) and not made.bounded:
            self.hazards.append(made)
        return made

    def joint_variables(self, xs: Sequence[Bound]) -> tuple[int, ...] | None:
        """The variables of a table that a function of these values would fit in, if one does."""
        found: set[int] = set()
        for x in xs:
            if isinstance(x, Node):
                if x.op != kernel.LOOKUP:
                    return None
                found.update(x.variables)
        if len(found) > 2:
            return None
        if len(found) == 2 and math.prod(self.sizes[v] for v in found) > _MAX_PAIR_ENTRIES:
            return None
        return tuple(sorted(found))

    def apply(
        self,
        op: int,
        operands: Sequence[Bound],
        denominator: int = 0,
        parameters: Sequence[float] | Floats = _NO_NUMBERS,
        exactly: Hashable = None,
    ) -> Bound:
        """One kernel operation. `exactly` identifies the numbers that `parameters` only round."""
        args = tuple([x if isinstance(x, Node) else self.node(x) for x in operands])
        key = op, args, exactly
        if key not in self._known:
            if len(self._known) % 1024 == 0:
                self._tick()
                if len(self._known) > MAX_NODES:
                    raise NotApplicableError(f"the model unrolls to over {MAX_NODES:,} operations")
            made = self._evaluate(op, args, np.asarray(parameters, float), _usable(denominator))
            if op in _PARTIAL and isinstance(made, Node) and not made.bounded:
                self.hazards.append(made)
            self._known[key] = made
        return self._known[key]

    def _evaluate(
        self, op: int, args: tuple[Node, ...], parameters: Floats, denominator: int
    ) -> Bound:
        count, variables = len(args), self.joint_variables(args)
        if variables:
            both = np.empty((2, count + 1, *self._shape(variables)))
            for k, x in enumerate(args):
                turned = x.variables == variables[1:]
                both[:, k] = x.parameters.transpose(0, 2, 1) if turned else x.parameters
            low, high = both.reshape(2, count + 1, -1)
        else:
            low = np.array([x.low for x in args] + [0.0]).reshape(-1, 1)
            high = np.array([x.high for x in args] + [0.0]).reshape(-1, 1)
        if all([x.high < HUGE for x in args]):  # noqa: C419 (a list is faster here)
            spoilt = np.zeros(low.shape[1], np.bool_)
        else:
            spoilt = np.isinf(high[:count].max(axis=0))
        if len(self._registers) < count:
            self._registers = np.arange(2 * count)
        self._line[0, :4] = op, count, 0, count
        code = self._line, self._registers, parameters, _NO_NUMBERS
        kernel.run(*code, *_NO_VARIABLES, low, high, spoilt, _NO_NUMBERS)
        return self._finish(
            op, args, parameters, variables, low[count], high[count], spoilt, denominator
        )

    def _finish(
        self,
        op: int,
        args: tuple[Node, ...],
        parameters: Floats,
        variables: tuple[int, ...] | None,
        low: Floats,
        high: Floats,
        spoilt: kernel.Flags,
        denominator: int,
    ) -> Bound:
        grid = float(denominator) if denominator.bit_count() == 1 else 0.0
        least, most = kernel.settle(low, high, spoilt, grid)
        if least == most:
            return int(least) if least.is_integer() else ratio(*least.as_integer_ratio())
        narrow = most < HUGE and most - least <= _NARROW * abs(most) + _NEGLIGIBLE
        if narrow or variables == ():
            return _constant(least, most, denominator)
        if variables is None:
            return Node(op, args, parameters, least, most, denominator)
        entries = np.concatenate((low, high)).reshape(2, *self._shape(variables))
        return Node(kernel.LOOKUP, (), entries, least, most, denominator, variables)

    def _shape(self, variables: tuple[int, ...]) -> tuple[int, int]:
        return self.sizes[variables[0]], self.sizes[variables[1]] if len(variables) > 1 else 1


def _constant(low: float, high: float, denominator: int) -> Node:
    return Node(kernel.LOOKUP, (), np.array([[[low]], [[high]]]), low, high, denominator)


def _usable(denominator: int) -> int:
    return denominator if denominator <= _MAX_DENOMINATOR else 0
