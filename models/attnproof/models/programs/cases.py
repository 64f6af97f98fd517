"""The values that each variable of a RASP program can take, on a set of words of one length.

A map is a table over a few *free* variables: the token, counts, aggregates, and those maps that
boil many cases down to a few. So no table grows with the number of words.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from attnproof.models.programs.frames import (
    Array,
    Frame,
    Frames,
    TooManyCasesError,
    distinct_pairs,
)
from attnproof.models.programs.rasp_graph import (
    TOKENS,
    Fixed,
    Mapped,
    Nand,
    Pooled,
    Selector,
    Variable,
    identity,
    selects_in,
)
from attnproof.models.programs.tallies import Tallies, Trellis

MAX_PAIRS = 2 * 10**7  # of a query's case and a key's
_FEW_CASES = 64  # at one position; a map over more may become a free variable
_MARKER = object()


class MayRaiseError(Exception):
    """The program raises in some case, which no word need reach."""


class Table(NamedTuple):
    frame: Frame
    codes: Array  # for each row, a place in `values`
    values: list[Any]


class Cases:
    """`choices` lists the places in `tokens` that are allowed at each position of the word."""

    def __init__(
        self,
        variables: Sequence[Variable],
        tokens: Sequence[Any],
        choices: Sequence[Iterable[int]],
        markers_before: int = 0,
        check_time: Callable[[], None] = lambda: None,
    ) -> None:
        self.length, self.start, self.check_time = len(choices), markers_before, check_time
        self.frames = Frames(self.start + self.length)
        self.tables: dict[Variable, Table] = {}
        self.pools: dict[Pooled, Tallies] = {}  # without those that repeat an earlier one
        self.summaries: dict[Variable, Table] = {}  # each free map, over what it is made from
        self._pool_with: dict[Hashable, Pooled] = {}
        self._trellises: dict[tuple[Pooled, Frame, Frame], tuple[Array, Trellis]] = {}
        self._ranks: dict[Pooled, Variable] = {}
        self._answers: dict[Selector, Array] = {}
        allowed = [[-1]] * self.start + list(choices)
        rows, codes = np.array([(i, k + 1) for i, own in enumerate(allowed) for k in own]).T
        self._free(TOKENS, self.frames.root, rows, codes, [_MARKER, *tokens])
        for variable in variables:
            check_time()
            if isinstance(variable, Fixed):
                column = _attempt(variable, variable.at_length, self.length)
                codes, values = _numbered([_MARKER] * self.start + list(column))
                self.tables[variable] = Table(self.frames.root, codes, values)
            elif isinstance(variable, Mapped):
                self._map(variable)
            elif isinstance(variable, Pooled):
                self._pool(variable)

    def frame_of(self, variables: Iterable[Variable]) -> Frame:
        return self.frames.joined(self.tables[x].frame for x in variables)

    def codes(self, variable: Variable, frame: Frame) -> Array:
        table = self.tables[variable]
        return table.codes[self.frames.projection(frame, table.frame)]

    def sides(self, pool: Pooled) -> tuple[Frame, Frame]:
        """The frames of what it reads at the query, and at the key."""
        selects = selects_in(pool.selector)
        keys = [x.keys for x in selects] + ([pool.averaged] if pool.averaged else [])
        return self.frame_of(x.queries for x in selects), self.frame_of(keys)

    def selected(self, selector: Selector, queries: Frame, keys: Frame) -> Array:
        """Whether each row of `queries` selects each row of `keys`. Markers take no part."""
        if len(queries) * len(keys) > MAX_PAIRS:
            raise TooManyCasesError(f"a selector compares over {MAX_PAIRS:,} pairs of cases")
        if isinstance(selector, Nand):
            found = ~np.all([self.selected(x, queries, keys) for x in selector.parts], axis=0)
        else:
            rows, columns = self.codes(selector.queries, queries), self.codes(selector.keys, keys)
            found = self.answers(selector)[rows][:, columns]
        letters: Array = found & (queries.positions >= self.start)[:, None]
        return letters & (keys.positions >= self.start)

    def answers(self, select: Any) -> Array:
        """A predicate's answer, by the numbers of the query's value and the key's."""
        if select not in self._answers:
            queries, keys = self.tables[select.queries], self.tables[select.keys]
            found = np.zeros((len(queries.values), len(keys.values)), bool)
            asked, offered = (np.unique(x.codes[x.codes > 0]).tolist() for x in (queries, keys))

            def row(query: Any) -> list[bool]:
                return [bool(select.predicate(keys.values[code], query)) for code in offered]

            for code in asked:
                self.check_time()
                found[code, offered] = _attempt(select.keys, row, queries.values[code])
            self._answers[select] = found
        return self._answers[select]

    def effects(self, pool: Pooled, keys: Frame) -> Array:
        """What each row of `keys` adds if it is selected: its value's number, or 1 to a count."""
        return self.codes(pool.averaged, keys) if pool.averaged else np.ones(len(keys), int)

    def slots(self, pool: Pooled, keys: Frame) -> list[Array]:
        """Groups of rows, such that each word has exactly one position in each group."""
        labels = keys.positions
        if pool in self._ranks:
            ranks = keys.codes[self._ranks[pool]]
            labels = np.where(ranks > 0, self.start + ranks, labels)
        return [np.flatnonzero(labels == label) for label in np.unique(labels)]

    def trellis(self, pool: Pooled, queries: Frame, keys: Frame) -> tuple[Array, Trellis]:
        """The effect of each pair of rows, and every way in which the effects add up."""
        if (pool, queries, keys) not in self._trellises:
            effects = self._pairing(pool, queries, keys)
            try:
                found = self.pools[pool].trellis(effects, queries, self.slots(pool, keys))
            except (ArithmeticError, ValueError) as error:
                raise MayRaiseError(f"{pool.name}: {error}") from None
            self._trellises[pool, queries, keys] = effects, found
        return self._trellises[pool, queries, keys]

    def _pairing(self, pool: Pooled, queries: Frame, keys: Frame) -> Array:
        """0 if not selected; -1 if the two rows say different things of one position."""
        effects = self.selected(pool.selector, queries, keys) * self.effects(pool, keys)
        shared = self.frames.over({*queries.basis} & {*keys.basis})
        differ = self.frames.projection(queries, shared)[:, None] != self.frames.projection(
            keys, shared
        )
        effects[differ & (queries.positions[:, None] == keys.positions)] = -1
        paired: Array = effects.astype(np.int32)
        return paired

    def _free(
        self, variable: Variable, given: Frame, rows: Array, codes: Array, values: list[Any]
    ) -> None:
        frame = self.frames.declare(variable, given, rows, codes)
        self.tables[variable] = Table(frame, frame.codes[variable], values)

    def _map(self, variable: Mapped) -> None:
        frame = self.frame_of(variable.operands)
        first, last = variable.operands[0], variable.operands[-1]
        left, right, places = distinct_pairs(self.codes(first, frame), self.codes(last, frame))
        xs, ys = self.tables[first].values, self.tables[last].values

        def apply(a: int, b: int) -> Any:
            operands = [xs[a], ys[b]][: len(variable.operands)]
            if not a:
                return _MARKER
            return None if any(x is None for x in operands) else variable.function(*operands)

        results = _attempt(variable, list, map(apply, left.tolist(), right.tolist()))
        codes, values = _numbered(results)
        self.tables[variable] = table = Table(frame, codes[places], values)
        most = np.bincount(frame.positions).max()
        by_position = table.codes[np.searchsorted(frame.positions, self.frames.root.positions)]
        if (table.codes == by_position[frame.positions]).all():
            self.tables[variable] = Table(self.frames.root, by_position, values)
        elif len(frame.basis) > 1 and most > _FEW_CASES and 3 * len(values) <= most:
            self.summaries[variable] = table
            self._free(variable, frame, np.arange(len(frame)), table.codes, values)

    def _pool(self, pool: Pooled) -> None:
        queries, keys = self.sides(pool)
        effects = self._pairing(pool, queries, keys)
        averaged = self.tables[pool.averaged].values if pool.averaged else None
        content = None if averaged is None else identity([pool.default, *averaged])
        twin = self._pool_with.setdefault((queries, keys, content, effects.tobytes()), pool)
        if twin is not pool:
            self.tables[pool] = self.tables[twin]
            return
        if (rank := self._rank_picked(effects, keys)) is not None:
            self._ranks[pool] = rank
        tallies = Tallies(averaged, pool.default, self.start, self.length, self.check_time)
        self.pools[pool] = tallies
        trellis = self.trellis(pool, queries, keys)[1]
        self._free(pool, queries, trellis.queries, trellis.codes, tallies.values)

    def _rank_picked(self, effects: Array, keys: Frame) -> Variable | None:
        """A count that takes each of its values at one position, if each query picks one value."""
        for rank in keys.basis:
            if isinstance(rank, Pooled) and not rank.averaged:
                codes = keys.codes[rank]
                picked = [(effects[:, codes == x] > 0).any(axis=1) for x in {*codes.tolist()} - {0}]
                # n different values out of n: each is somewhere.
                one_of_n = len(picked) == self.length > 1 and np.sum(picked, axis=0).max() <= 1
                if one_of_n and self._never_repeats(rank):
                    return rank
        return None

    def _never_repeats(self, count: Pooled) -> bool:
        """Of any two positions, one selects all that the other does, and one of the two besides."""
        frame = self.frames.joined(self.sides(count))
        letters = frame.positions >= self.start
        selected = self.selected(count.selector, frame, frame)[letters][:, letters]
        within = selected.astype(np.float32) @ (~selected).T.astype(np.float32) == 0
        itself = np.diagonal(selected)
        below = within & ((itself & ~selected) | (selected.T & ~itself[:, None]))
        positions = frame.positions[letters]
        return bool((below | below.T | (positions[:, None] == positions)).all())


def _attempt(variable: Variable, function: Callable[[Any], Any], argument: Any) -> Any:
    try:
        return function(argument)
    except MemoryError:
        raise
    except Exception as error:
        raise MayRaiseError(f"{variable.name}: {error}") from None


def _numbered(results: Iterable[Any]) -> tuple[Array, list[Any]]:
    values, numbers, codes = [_MARKER], {identity(_MARKER): 0}, []
    for result in results:
        try:
            codes.append(numbers.setdefault(identity(result), len(values)))
        except TypeError:
            raise TooManyCasesError(f"a {type(result).__name__} cannot go in a table") from None
        if codes[-1] == len(values):
            values.append(result)
    return np.array(codes), values
