"""What a count or an aggregate can come to, found by reading the keys one at a time."""

from collections.abc import Callable, Hashable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from attnproof.models.programs.frames import (
    Array,
    Frame,
    TooManyCasesError,
    distinct_pairs,
    matches,
)
from attnproof.models.programs.rasp_graph import identity

_MAX_TALLIES = 50_000
_MAX_MOVES = 3 * 10**7
_ADDS_IN_ORDER = sum([1e100, 1.0, -1e100]) == 0  # from Python 3.12, `sum` keeps a correction


class Moves(NamedTuple):
    """For one key, from nodes before it to nodes after it. A node is a query and a tally."""

    sources: Array
    queries: Array
    effects: Array
    targets: Array


class Trellis(NamedTuple):
    """It starts with one node for each query. Each word takes one path for each position."""

    steps: list[Moves]
    queries: Array  # for each of the last nodes, its query
    codes: Array  # and the number of its result


class Tally(NamedTuple):
    selected: int
    total: Any  # of one selected value, that value itself


class Tallies:
    """Numbers the tallies of one variable, and its results. The empty tally is 0.

    `averaged` lists the values that an effect stands for, and is None for a count.
    """

    def __init__(
        self,
        averaged: list[Any] | None,
        default: Any,
        start: int,
        length: int,
        check_time: Callable[[], None],
    ) -> None:
        self.averaged, self._start, self._check_time = averaged, start, check_time
        self.tallies = [Tally(0, default)]
        self.values: list[Any] = [None] if averaged else [None, *range(length + 1)]
        self._numbers: dict[Hashable, int] = {}
        self._codes: dict[Hashable, int] = {}
        self._after: dict[tuple[int, int], int] = {}

    def trellis(self, effects: Array, queries: Frame, slots: list[Array]) -> Trellis:
        asking, tallies = np.arange(len(queries)), np.zeros(len(queries), int)
        steps, room = [], _MAX_MOVES
        for slot in slots:
            self._check_time()
            block = effects[:, slot]
            possible = np.zeros((len(block), block.max() + 2), bool)
            possible[np.arange(len(block))[:, None], block] = True
            rows, kinds = np.nonzero(possible[:, :-1])  # the last column took the -1s
            sources, chosen = matches(asking, rows, room)
            rows, kinds, room = rows[chosen], kinds[chosen], room - len(chosen)
            asking, tallies, targets = distinct_pairs(rows, self._stepped(tallies[sources], kinds))
            steps.append(Moves(*(x.astype(np.int32) for x in (sources, rows, kinds, targets))))
        letter = queries.positions[asking] >= self._start
        codes = np.zeros(len(asking), int)
        seen, places = np.unique(tallies[letter], return_inverse=True)
        codes[letter] = np.array([self.result(x) for x in seen.tolist()], int)[places]
        return Trellis(steps, asking, codes)

    def _stepped(self, tallies: Array, effects: Array) -> Array:
        if self.averaged is None:
            counts: Array = tallies + effects
            return counts
        chosen, after = effects > 0, tallies.copy()
        before, added, places = distinct_pairs(tallies[chosen], effects[chosen])
        after[chosen] = np.array([*map(self._next, before.tolist(), added.tolist())], int)[places]
        return after

    def _next(self, tally: int, effect: int) -> int:
        if (tally, effect) not in self._after:
            self._after[tally, effect] = self._added(self.tallies[tally], effect)
        return self._after[tally, effect]

    def known_after(self, tally: int, effect: int) -> int:
        """The tally after one more key; -1 for a step in no trellis, which no word takes."""
        return self._after.get((tally, effect), -1) if effect else tally

    def _added(self, tally: Tally, effect: int) -> int:
        assert self.averaged is not None
        total = value = self.averaged[effect]
        if tally.selected:
            if not all(isinstance(x, int | float) for x in (tally.total, value)):
                raise ValueError(f"{tally.total!r} and {value!r} have no mean")
            total = 0 + tally.total + value
            if not _ADDS_IN_ORDER and Fraction(total) != Fraction(tally.total) + Fraction(value):
                raise TooManyCasesError("a mean adds floats whose sum is rounded")
        key = (tally.selected + 1, identity(total))
        if key not in self._numbers:
            if len(self.tallies) > _MAX_TALLIES:
                raise TooManyCasesError(f"a mean has over {_MAX_TALLIES:,} partial sums")
            self._numbers[key] = len(self.tallies)
            self.tallies.append(Tally(tally.selected + 1, total))
        return self._numbers[key]

    def result(self, tally: int) -> int:
        """Its place in `values`."""
        if self.averaged is None:
            return tally + 1
        selected, total = self.tallies[tally]
        value = total / selected if selected > 1 else total
        code = self._codes.setdefault(identity(value), len(self.values))
        if code == len(self.values):
            self.values.append(value)
        return code
