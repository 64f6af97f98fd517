"""Tables of cases. A row is a position, with a value there for each of a few variables.

Values are numbered, and a marker's position has the number 0 for every variable. On every word,
each position is in one row of each frame. A frame may also have rows that no word reaches.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from attnproof.models.programs.rasp_graph import Variable

Array: TypeAlias = np.ndarray[Any, Any]

MAX_ROWS = 500_000


class TooManyCasesError(Exception):
    """The program is fine, but its tables would be too large."""


@dataclass(frozen=True, eq=False)
class Frame:
    """`parent` is the frame without the last variable of `basis`. Rows ascend by position."""

    basis: tuple[Variable, ...]
    positions: Array
    codes: dict[Variable, Array]
    parent: Frame | None
    keys: Array  # ascending: the row in `parent`, and the last variable's value, as one number

    def __len__(self) -> int:
        return len(self.positions)


class _Options(NamedTuple):
    """The pairs of a row of `given` and a value that can go with it, in ascending order."""

    given: Frame
    rows: Array
    codes: Array


class Frames:
    """A frame lists every combination of its variables, less those that `declare` rules out."""

    def __init__(self, positions: int) -> None:
        self.root = Frame((), np.arange(positions), {}, None, np.arange(positions))
        self._frames: dict[tuple[Variable, ...], Frame] = {(): self.root}
        self._options: dict[Variable, tuple[_Options, _Options]] = {}
        self._follows_from: dict[Variable, tuple[Variable, ...]] = {}
        self._order: dict[Variable, int] = {}
        self._projections: dict[tuple[Frame, Frame], Array] = {}

    def declare(self, variable: Variable, given: Frame, rows: Array, codes: Array) -> Frame:
        """The variable takes only the values that are paired with the current row of `given`."""
        self._order[variable] = len(self._order)
        self._options[variable] = (
            _Options(given, *distinct_pairs(rows, codes)[:2]),
            _Options(self.root, *distinct_pairs(given.positions[rows], codes)[:2]),
        )
        if len(self._options[variable][0].rows) == len(np.unique(rows)):
            self._follows_from[variable] = given.basis
        return self.over([variable])

    def over(self, variables: Iterable[Variable]) -> Frame:
        basis = tuple(sorted(self._with_links(set(variables)), key=self._order.__getitem__))
        if basis not in self._frames:
            self._frames[basis] = self._extended(self.over(basis[:-1]), basis[-1])
        return self._frames[basis]

    def joined(self, frames: Iterable[Frame]) -> Frame:
        first, *others = set(frames) or {self.root}
        return self.over(x for f in (first, *others) for x in f.basis) if others else first

    def projection(self, frame: Frame, smaller: Frame) -> Array:
        """For each row, the row that it falls in when only the variables of `smaller` are kept."""
        if smaller.parent is None:
            return frame.positions
        if (frame, smaller) not in self._projections:
            rows = self.projection(frame, smaller.parent)
            self._projections[frame, smaller] = self.find(
                smaller, rows, frame.codes[smaller.basis[-1]]
            )
        return self._projections[frame, smaller]

    @staticmethod
    def find(frame: Frame, parent_rows: Array, codes: Array) -> Array:
        keys = _key(parent_rows, codes)
        rows = np.searchsorted(frame.keys, keys)
        if (frame.keys[rows] != keys).any():
            raise AssertionError("a case is missing from its frame")
        return rows

    def _with_links(self, variables: set[Variable]) -> set[Variable]:
        """Adds those through which one of the variables follows from others. They cost no rows."""
        known, linked = set(variables), set(variables)
        for variable, sources in self._follows_from.items():
            if known.issuperset(sources):
                known.add(variable)
        for variable, sources in reversed(self._follows_from.items()):
            if variable in linked and known.issuperset(sources):
                linked.update(sources)
        return linked

    def _extended(self, parent: Frame, variable: Variable) -> Frame:
        options = next(x for x in self._options[variable] if {*x.given.basis} <= {*parent.basis})
        rows, chosen = matches(self.projection(parent, options.given), options.rows, MAX_ROWS)
        codes = {x: own[rows] for x, own in parent.codes.items()}
        codes[variable] = options.codes[chosen]
        basis = (*parent.basis, variable)
        return Frame(basis, parent.positions[rows], codes, parent, _key(rows, codes[variable]))


def _key(first: Array, second: Array) -> Array:
    keys: Array = (first.astype(np.int64) << 32) + second
    return keys


def distinct_pairs(first: Array, second: Array) -> tuple[Array, Array, Array]:
    """The distinct pairs in ascending order, and for each given pair its place among them."""
    keys, places = np.unique(_key(first, second), return_inverse=True)
    return keys >> 32, keys & 0xFFFFFFFF, places


def matches(left: Array, ascending: Array, most: int) -> tuple[Array, Array]:
    """Every pair of places at which the two arrays hold the same number."""
    starts = np.searchsorted(ascending, left)
    counts = np.searchsorted(ascending, left, side="right") - starts
    if counts.sum() > most:
        raise TooManyCasesError(f"one step has over {most:,} cases")
    places = np.repeat(np.arange(len(left)), counts)
    return places, np.arange(len(places)) + (starts - np.cumsum(counts) + counts)[places]
