"""What a number domain provides."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import TypeVar

from attnproof.models.plan.steps import Scan
from attnproof.models.terms.program import Program
from attnproof.models.terms.scalars import Scalars
from attnproof.models.transformer.heads import Head, Pooling, ScanHead

V = TypeVar("V")


class Domain(Scalars[V]):
    """Scalars, and the steps of a plan on lists of them.

    `map`, `attend`, `pool` and `scan` see a whole sequence, so a domain can override them to use
    structure that scalars have lost.
    """

    @abstractmethod
    def pool(
        self, pooling: Pooling, scores: Sequence[V], columns: Sequence[Sequence[V]]
    ) -> list[V]:
        """One pooled value for each column, from at least one score."""

    def map(
        self, program: Program, stream: Mapping[str, Sequence[V]], length: int
    ) -> list[list[V]]:
        """Run a program at every position. Returns one column for each root."""
        columns = [stream[name] for name in program.inputs]
        rows = [program.call(self, [column[i] for column in columns]) for i in range(length)]
        return [[row[k] for row in rows] for k in range(len(program.roots))]

    def attend(self, head: Head, stream: Mapping[str, Sequence[V]], length: int) -> list[list[V]]:
        """Run a head at every position. Returns one column for each of its values."""
        queries, keys, values = (self.map(program, stream, length) for program in head.programs)
        rows = [self.attend_at(head, i, queries, keys, values, length) for i in range(length)]
        return [[row[k] for row in rows] for k in range(len(values))]

    def attend_at(
        self,
        head: Head,
        i: int,
        queries: Sequence[Sequence[V]],
        keys: Sequence[Sequence[V]],
        values: Sequence[Sequence[V]],
        length: int,
    ) -> list[V]:
        """What the head gives position i (from 0), with every visible key scored."""
        visible = head.mask.visible(i, length)
        if not visible:
            return [self.constant(0)] * len(values)
        scores = self.scores(head, i, visible, queries, keys)
        return self.pool(head.pooling, scores, [[column[j] for j in visible] for column in values])

    def scores(
        self,
        head: Head,
        i: int,
        visible: Sequence[int],
        queries: Sequence[Sequence[V]],
        keys: Sequence[Sequence[V]],
    ) -> list[V]:
        """The score that position i gives each visible key, from columns of queries and keys."""
        columns: dict[str, list[V]] = {}
        for name in head.score_program.inputs:
            side, k = head.slots[name]
            if side == "query":
                columns[name] = [queries[k][i]] * len(visible)
            elif side == "key":
                columns[name] = [keys[k][j] for j in visible]
            else:
                columns[name] = [self.constant(j - i) for j in visible]
        return self.map(head.score_program, columns, len(visible))[0]

    def scan(self, step: Scan, signals: Sequence[Sequence[V]]) -> list[list[V]]:
        """One column for each output, given a column for each signal."""
        head, rows = step.recurrence, []
        order, state = -1 if head.backward else 1, self.first_state(head)
        for samples in [*zip(*signals, strict=True)][::order]:
            state, outputs = self.advance(head, state, samples)
            rows.append(outputs)
        return [[row[k] for row in rows[::order]] for k in range(len(head.outputs))]

    def first_state(self, head: ScanHead) -> list[V]:
        return Program(head.start).call(self, ())

    def advance(
        self, head: ScanHead, state: Sequence[V], samples: Sequence[V]
    ) -> tuple[list[V], list[V]]:
        """The state after one position, and the outputs there."""
        results = head.update.run(self, dict(zip(head.slots, (*state, *samples), strict=True)))
        return results[: len(state)], results[len(state) :]
