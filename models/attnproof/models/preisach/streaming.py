"""One head, fed a signal a piece at a time. Memory does not grow with the signal."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from copy import copy
from functools import partial
from typing import Any

import numpy as np
from flint import arb
from numpy.typing import ArrayLike, NDArray

from attnproof.models.errors import InputError, UndecidedError
from attnproof.models.numbers import Rational, exact, ratio
from attnproof.models.preisach.everett import EverettTable
from attnproof.models.preisach.rules import RULES
from attnproof.models.preisach.stack import ExtremumStack
from attnproof.models.replay.terms import enter
from attnproof.models.transformer.heads import Relay, RelayHead

Doubles = NDArray[np.float64]


def _tables(head: RelayHead | Iterable[Relay]) -> list[EverettTable]:
    """One table for each signal."""
    relays = head.relays if isinstance(head, RelayHead) else tuple(head)
    last = max((relay.signal for relay in relays), default=0)
    width = len(head.signals) if isinstance(head, RelayHead) else last + 1
    return [EverettTable([r for r in relays if r.signal == k]) for k in range(width)]


class _Track:
    """The stack of one signal's cells, with the head's scaled output beside each entry."""

    def __init__(self, table: EverettTable) -> None:
        self.table, self.stack, self.sums = table, ExtremumStack(), list[int]()
        self.thresholds = [enter(x) for x in table.thresholds]

    def fork(self) -> _Track:
        other = copy(self)
        other.stack, other.sums = ExtremumStack(self.stack.entries), list(self.sums)
        return other

    def cell(self, x: Any) -> int:
        below = bisect_left(self.thresholds, x)
        if below == len(self.thresholds) or x < self.thresholds[below]:
            return 2 * below
        if x == self.thresholds[below]:
            return 2 * below + 1
        raise UndecidedError("a relay's threshold is too close to call, and may be an exact tie")

    def push(self, cell: int) -> int:
        RULES.update(self.stack, cell)
        top, entry = self.stack.depth - 1, self.table.entry
        if top:
            y = RULES.everett_sum(self.sums[top - 1], top % 2, self.stack.at(top - 1), cell, entry)
        else:
            y = entry(cell, None)
        self.sums[top:] = [y]
        return int(y)


class ExactStream:
    """A head in exact arithmetic. A sample is a number, or one number for each signal."""

    def __init__(self, head: RelayHead | Iterable[Relay]) -> None:
        self._tracks, self._count = [_Track(table) for table in _tables(head)], 0

    def push(self, sample: Any) -> Rational:
        return self.feed([sample])[0]

    def feed(self, chunk: Iterable[Any]) -> list[Rational]:
        """The output after each sample. A chunk with a bad sample changes nothing."""
        rows = [self._cells(sample, self._count + k) for k, sample in enumerate(chunk, 1)]
        self._count += len(rows)
        return [self._advance(row) for row in rows]

    def step(self, signals: Sequence[Any]) -> Rational:
        """`push`, for values of the plain executor: exact numbers or balls."""
        self._count += 1
        return self._advance([t.cell(x) for t, x in zip(self._tracks, signals, strict=True)])

    def fork(self) -> ExactStream:
        """A stream in the same state, which goes its own way from here."""
        other = ExactStream.__new__(ExactStream)
        other._tracks, other._count = [track.fork() for track in self._tracks], self._count
        return other

    __copy__ = fork

    def _cells(self, sample: Any, number: int) -> list[int]:
        row = sample if isinstance(sample, tuple | list | np.ndarray) else (sample,)
        try:
            if len(row) != len(self._tracks):
                raise InputError(f"the head follows {len(self._tracks)} signals, not {len(row)}")
            values = [x if isinstance(x, arb) else enter(exact(x)) for x in row]
        except InputError as error:
            raise InputError(f"sample {number}: {error.cause}") from None
        return [track.cell(x) for track, x in zip(self._tracks, values, strict=True)]

    def _advance(self, cells: Sequence[int]) -> Rational:
        y: Rational = 0
        for track, cell in zip(self._tracks, cells, strict=True):
            scaled, denominator = track.push(cell), track.table.denominator
            y += scaled if denominator == 1 else ratio(scaled, denominator)
        return exact(y)


def as_doubles(chunk: ArrayLike, width: int, before: int = 0) -> Doubles:
    """Finite samples, one row each. `before` samples came in earlier chunks."""
    try:
        given = np.asarray(chunk)
        if given.dtype.kind not in "biufO":
            raise TypeError(f"these are {given.dtype}")
        samples = given.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"samples must be real numbers that fit a double: {error}") from None
    if samples.ndim == 1 and (width == 1 or not len(samples)):
        samples = samples.reshape(-1, width)
    if samples.ndim != 2 or samples.shape[1] != width:
        raise InputError(f"expected rows of {width} numbers, not an array of shape {given.shape}")
    finite = np.isfinite(samples)
    if not finite.all():
        row, column = np.argwhere(~finite)[0]
        raise InputError(
            f"sample {before + row + 1} is {samples[row, column]}, which is not a finite number"
        )
    return samples


class _CompiledTrack:
    def __init__(self, table: EverettTable) -> None:
        from attnproof.models.preisach.kernels import follow_stack

        count = len(table.thresholds)
        thresholds = np.full(1 << count.bit_length(), np.inf)
        thresholds[:count] = as_doubles(np.array(table.thresholds, object), 1)[:, 0]
        if (np.diff(thresholds[:count]) == 0).any():
            raise InputError("two thresholds round to the same double; use exact arithmetic")
        # Whole numbers add up exactly, so each output is rounded only once.
        whole = max(table.mass, table.denominator) < 2**53
        self.denominator = float(table.denominator) if whole else 1.0
        entries = table.dense if whole else table.dense.astype(object) / table.denominator
        rows, columns = np.array(table.row_of), np.array(table.column_of)
        self.lookup = thresholds, rows, columns, entries.astype(np.float64)
        self.cells, self.sums = np.zeros(2 * count + 2, np.int64), np.zeros(2 * count + 2)
        self.depth, self.follow = 0, follow_stack

    def add(self, samples: Doubles, out: Doubles) -> None:
        state = self.cells, self.sums, self.depth, self.denominator
        self.depth = self.follow(samples, *self.lookup, state, out)


def _column(samples: Doubles, k: int) -> Doubles:
    """Always the same array type, so that a kernel is compiled once."""
    return np.require(samples[:, k], requirements=["C", "W", "A"])


class FloatStream:
    """A head on doubles, compiled. Each threshold is rounded to the nearest double."""

    def __init__(self, head: RelayHead | Iterable[Relay]) -> None:
        self._tracks, self._count = [_CompiledTrack(table) for table in _tables(head)], 0

    def feed(self, chunk: ArrayLike) -> Doubles:
        """The output after each sample. A chunk with a bad sample changes nothing."""
        samples = as_doubles(chunk, len(self._tracks), self._count)
        out = np.zeros(len(samples))
        for k, track in enumerate(self._tracks):
            track.add(_column(samples, k), out)
        self._count += len(samples)
        return out


class RelayArray:
    """The direct way, compiled: every relay looks at every sample of one signal."""

    def __init__(self, relays: Iterable[Relay]) -> None:
        from attnproof.models.preisach.kernels import follow_relays

        listed = list(relays)
        if any(relay.signal for relay in listed):
            raise InputError("a relay array follows one signal")
        self._follow = partial(
            follow_relays,
            alphas=np.array([float(r.alpha) for r in listed]),
            betas=np.array([-np.inf if r.beta is None else float(r.beta) for r in listed]),
            weights=np.array([float(r.weight) for r in listed]),
            on=np.zeros(len(listed), np.bool_),
        )
        self._count = 0

    def feed(self, chunk: ArrayLike) -> Doubles:
        samples = as_doubles(chunk, 1, self._count)
        out = np.empty(len(samples))
        self._follow(_column(samples, 0), out=out)
        self._count += len(samples)
        return out
