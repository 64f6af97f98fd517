"""Bounds on a flow's scores for many words at once.

A row stands for one position of one word. Under a causal mask, neighbouring words share the rows
of their common prefix. Values that read one token are looked up, and those that only the
read-out needs are worked out where it reads.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from attnproof.models.weights import flow as steps
from attnproof.models.weights.flow import Flow, may_be_undefined
from attnproof.verify.bounds.dense import kernels
from attnproof.verify.bounds.dense.arithmetic import Precision
from attnproof.verify.bounds.dense.steps import Heads, Memory, Rows, exactly, pointwise
from attnproof.verify.bounds.kernel import Flags, Floats, Ints

_BATCH_ENTRIES = 2**16  # in the widest value


class _Batch(NamedTuple):
    """New rows, sorted by position. `row_of[word, position]` counts earlier rows too."""

    entries: Ints  # of each row in the tables by position and token
    words: Ints
    places: Ints
    row_of: Ints
    read: slice  # the rows at the positions that are read


class DenseBounds:
    """For texts of up to `size` positions; of exactly that many, if the flow reads the length.

    Words are arrays of indices into the alphabet. Results are (lower, upper), each indexed
    [word, read position, term], and infinite where the model may be undefined.
    """

    def __init__(self, flow: Flow, size: int, precision: Precision) -> None:
        # glibc maps large blocks afresh each time, until it has seen a larger one freed.
        np.empty(1 << 24, np.uint8)
        self.flow, self.size, self.precision = flow, size, precision
        self.batch_rows = max(64, min(_BATCH_ENTRIES // max(flow.widths), 4096))
        tokens = flow.tokens
        self._letters = list(dict.fromkeys((*tokens.alphabet, *tokens.prefix, *tokens.suffix)))
        self._markers = [[*map(self._letters.index, x)] for x in (tokens.prefix, tokens.suffix)]
        self.ready: dict[int, Any] = {
            place: Heads(flow, step, size, precision)
            if isinstance(step, steps.Attend)
            else pointwise(flow, step, precision)
            for place, step in enumerate(flow.steps)
            if step.reads
        }
        self._everywhere = _needed_everywhere(flow)
        self.tables: dict[int, Rows] = {}
        self.spoilt_entries = np.zeros(size * len(self._letters), np.bool_)
        with np.errstate(all="ignore"):
            flow.run(self._tabulate)

    def _tabulate(self, place: int, step: steps.Step, operands: Sequence[Any]) -> Rows | None:
        flow = self.flow
        if flow.depths[place]:
            return None
        if isinstance(step, steps.Lookup):
            row = {token: k for k, token in enumerate(flow.tokens.rows)}
            table = flow.arrays[step.table][[row[token] for token in self._letters]]
            rows = exactly(np.tile(table, (self.size, 1)), self.precision)
        elif isinstance(step, steps.Constant):
            table = flow.constant(step, self.size).repeat(len(self._letters), axis=0)
            rows = exactly(table, self.precision)
        else:
            rows = self.ready[place](*operands)
        if may_be_undefined(step):
            self.spoilt_entries |= ~np.isfinite(rows.errors)
        if any(flow.depths[k] for k in flow.readers[place]) or not flow.readers[place]:
            self.tables[place] = rows
        return rows

    def entries(self, words: Ints) -> Ints:
        """Each position's row in `tables`, markers included."""
        before, after = (np.tile(np.array(x, np.int64), (len(words), 1)) for x in self._markers)
        letters = np.concatenate([before, words, after], axis=1)
        return letters + len(self._letters) * np.arange(letters.shape[1])

    def at(self, words: Ints, read: Sequence[int]) -> tuple[Floats, Floats]:
        """In batches that stay in the processor's cache."""
        rows = np.full(len(words), self.size)
        if self.flow.causal and words.shape[1]:
            shared = (words[1:] != words[:-1]).argmax(axis=1)
            rows[1:] -= shared + len(self._markers[0])
        cuts = 1 + np.flatnonzero(np.diff((rows.cumsum() - rows[0]) // self.batch_rows))
        batches = (self._batch(part, read) for part in np.split(words, cuts))
        low, high = zip(
            *(self._run(x, self._memories(len(x.words)), read) for x in batches), strict=True
        )
        return np.concatenate(low), np.concatenate(high)

    def continuation(
        self, words: Ints, most: int
    ) -> Callable[[Ints | None], tuple[Floats, Floats]]:
        """Gives the bounds at the last position: first for None, then for each next token.

        Keys and values are kept, so the flow must be causal, with no suffix, and ignore the length.
        """
        place = words.shape[1] + len(self._markers[0]) - 1
        batch, count = self._batch(words, [place]), len(words)
        memories, each = self._memories(len(batch.words) + most * count), np.arange(count)
        used = 0

        def advance(letters: Ints | None) -> tuple[Floats, Floats]:
            nonlocal batch, place, used
            if letters is not None:
                place, used = place + 1, used + len(batch.words)
                row_of = np.column_stack([batch.row_of, used + each])
                entries = letters + place * len(self._letters)
                batch = _Batch(entries, each, np.full(count, place), row_of, slice(0, count))
            return self._run(batch, memories, [place], used)

        return advance

    def _memories(self, capacity: int) -> dict[int, Memory]:
        return {
            place: Memory(step.heads, capacity)
            for place, step in enumerate(self.flow.steps)
            if isinstance(step, steps.Attend)
        }

    def _batch(self, words: Ints, read: Sequence[int]) -> _Batch:
        entries = self.entries(words).T
        new = np.ones(entries.shape, np.bool_)
        if self.flow.causal:
            new[:, 1:] = np.logical_or.accumulate(entries[:, 1:] != entries[:, :-1], axis=0)
        row_of = new.cumsum().reshape(new.shape) - 1
        places, owners = np.divmod(np.flatnonzero(new), len(words))
        rows = slice(row_of[read[0], 0], row_of[read[-1], -1] + 1) if read else slice(0, 0)
        return _Batch(entries[new], owners, places, np.ascontiguousarray(row_of.T), rows)

    def _run(
        self, batch: _Batch, memories: dict[int, Memory], read: Sequence[int], earlier: int = 0
    ) -> tuple[Floats, Floats]:
        flow, everywhere = self.flow, self._everywhere
        spoilt: Flags = self.spoilt_entries[batch.entries]

        def do(place: int, step: steps.Step, operands: Sequence[Any]) -> Rows | None:
            rows = slice(None) if everywhere[place] else batch.read
            if not flow.depths[place]:
                table = self.tables.get(place)
                return None if table is None else table.at(batch.entries[rows])
            own = [
                x.at(rows) if everywhere[k] else x
                for k, x in zip(step.reads, operands, strict=True)
            ]
            if isinstance(step, steps.Attend):
                memories[place].extend(*operands[1:])
                own[1:] = memories[place], batch.words[rows], batch.places[rows], batch.row_of
            result: Rows = self.ready[place](*own)
            if may_be_undefined(step):
                spoilt[~np.isfinite(result.errors)] = True
            return result

        with np.errstate(all="ignore"):
            scores = flow.run(do)
        assert scores is not None
        first = earlier + (0 if everywhere[-1] else batch.read.start)
        low, high = kernels.enclosed(
            scores.values, scores.errors, (batch.row_of[:, list(read)] - first).ravel()
        )
        low, high = (x.reshape(len(batch.row_of), len(read), x.shape[1]) for x in (low, high))
        if spoilt.any():
            lanes = np.concatenate([np.zeros(earlier, np.bool_), spoilt])[batch.row_of].any(axis=1)
            low[lanes], high[lanes] = -np.inf, np.inf
        return low, high


def _needed_everywhere(flow: Flow) -> list[bool]:
    """An undefined value bars a proof wherever it is, so steps that may have one count too."""
    needed = [may_be_undefined(step) for step in flow.steps]
    for place, step in reversed([*enumerate(flow.steps)]):
        for side, k in enumerate(step.reads):
            needed[k] |= needed[place] or (isinstance(step, steps.Attend) and side > 0)
    return needed
