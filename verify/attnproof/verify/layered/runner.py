"""Runs a model on the cases of a program's variables, instead of on words.

A column is a frame with an interval for each row. What it says is this: on every word, the model's
value at a position lies in the interval of the row that the program is in there. Each step keeps
that true whichever frame it picks, so a poor match of channels to variables only loosens bounds.
"""

from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from attnproof.models.plan.steps import Attend, Map, Scan
from attnproof.models.programs.cases import Cases, MayRaiseError
from attnproof.models.programs.frames import Array, Frame, TooManyCasesError
from attnproof.models.programs.rasp_graph import TOKENS, Pooled
from attnproof.models.run.driver import Runner
from attnproof.models.terms.program import Program, apply_op
from attnproof.models.transformer.heads import Head
from attnproof.models.transformer.model import LENGTH, POSITION, Transformer
from attnproof.verify.layered import spans
from attnproof.verify.layered.softmax import Side, pooled
from attnproof.verify.runtime.limits import NotApplicableError

_TIGHT = 1e-6


class Column(NamedTuple):
    frame: Frame
    bounds: Array


class OnCases(Runner[Column]):
    """`matches` remembers the variable that each head computes, as a first guess for later runs."""

    def __init__(
        self, model: Transformer, cases: Cases, matches: MutableMapping[Head, Pooled]
    ) -> None:
        self._model, self._cases, self._frames = model, cases, cases.frames
        self._channels, self._matches = set(model.channels), matches
        self._spans, self._used = spans.Spans(), set[Pooled]()
        self.loose: list[str] = []  # where the model first strays from the program

    def start(self, needed: Mapping[str, object]) -> dict[str, Column]:
        """What the embedding's steps read."""
        embedding, root = self._model.embedding, self._frames.root
        frame, codes, _ = self._cases.tables[TOKENS]
        tokens = [*embedding.prefix, *(embedding.alphabet or ())]
        rows = np.where(codes > 0, codes - 1 + len(embedding.prefix), frame.positions)
        stream = {
            POSITION.payload: Column(root, np.array([root.positions + 1.0] * 2)),
            LENGTH.payload: Column(root, np.full((2, len(root)), float(len(root)))),
        }
        added = {name: np.zeros((2, len(root))) for name in needed if name in self._channels}
        for i, row in enumerate((embedding.position_table or ())[: len(root)]):
            names = [name for name in row if name in added]
            entries = Program(row[name] for name in names).run(self._spans, {})
            for name, entry in zip(names, entries, strict=True):
                added[name][:, i] = entry[:, 0]
        for name, bounds in added.items():
            stream[name] = Column(root, bounds)
            if name in embedding.token_channels:
                own = spans.enclosing([embedding.table[token].get(name, 0) for token in tokens])
                total = spans.add(own[:, rows], bounds[:, frame.positions])
                stream[name] = self._narrowed(Column(frame, total))
        return stream

    def on(self, column: Column, frame: Frame) -> Array:
        if column.frame is frame:
            return column.bounds
        return column.bounds.take(self._frames.projection(frame, column.frame), axis=1)

    def together(self, columns: Sequence[Column], *others: Frame) -> Side:
        frame = self._frames.joined([*(x.frame for x in columns), *others])
        bounds = [self.on(x, frame) for x in columns]
        return Side(frame, np.stack(bounds, axis=2) if bounds else np.zeros((2, len(frame), 0)))

    def map(self, step: Map, stream: Mapping[str, Column]) -> Sequence[Column]:
        columns = self._evaluate(step.program, stream)
        return [
            self._narrowed(column) if name in self._channels else column
            for name, column in zip(step.names, columns, strict=True)
        ]

    def scan(self, step: Scan, stream: Mapping[str, Column]) -> Sequence[Column]:
        raise NotApplicableError("the model has a recurrent head")

    def attend(self, step: Attend, stream: Mapping[str, Column]) -> Sequence[Column]:
        head = step.head
        query, key, values = (self._evaluate(program, stream) for program in head.programs)
        best: tuple[float, Pooled, Column, Column] | None = None
        for pool in self._candidates(head, query, key + values):
            queries, keys = self._cases.sides(pool)
            try:
                asking, offered = self.together(query, queries), self.together(key + values, keys)
                joint = Column(*pooled(self._cases, pool, head, asking, offered))
            except (TooManyCasesError, MayRaiseError):
                continue
            alone = self._hull(joint, self._frames.over([pool]))
            spread = float((alone.bounds[1] - alone.bounds[0]).sum(axis=1).mean())
            if best is None or spread < best[0]:
                best = spread, pool, joint, alone
            if spread < _TIGHT:
                break
        if best is None:
            raise TooManyCasesError(f"{head.name} matches no count or aggregate of the program")
        _, pool, joint, alone = best
        self._matches[head] = pool
        self._used.add(pool)
        if _width(alone) > 0.25:
            self.loose.append(f"{head.name} does not follow {pool.name}, its nearest variable")
        frame, bounds = alone if _width(alone) <= 2 * _width(joint) + _TIGHT else joint
        return [self._narrowed(Column(frame, bounds[:, :, k])) for k in range(len(values))]

    def _candidates(self, head: Head, query: list[Column], key: list[Column]) -> list[Pooled]:
        """The likeliest first: a head reads the variables that its count or aggregate reads."""
        read = [{x for column in side for x in column.frame.basis} for side in (query, key)]

        def misfit(pool: Pooled) -> tuple[Any, ...]:
            sides = zip(read, self._cases.sides(pool), strict=True)
            apart = sum(len(own ^ {*frame.basis}) for own, frame in sides)
            return pool is not self._matches.get(head), apart, pool in self._used

        return sorted(self._cases.pools, key=misfit)

    def _evaluate(self, program: Program, stream: Mapping[str, Column]) -> list[Column]:
        registers = [stream[name] for name in program.inputs]
        for op, payload, places in program.steps:
            self._cases.check_time()
            operands = [registers[place] for place in places]
            frame = self._frames.joined(x.frame for x in operands)
            bounds = apply_op(self._spans, op, payload, [self.on(x, frame) for x in operands])
            if bounds.shape[1] != len(frame):
                bounds = np.broadcast_to(bounds, (2, len(frame)))
            registers.append(Column(frame, bounds))
        return [registers[place] for place in program.outputs]

    def _narrowed(self, column: Column) -> Column:
        """The column over one variable, or over none, if that loses next to nothing."""
        if column.frame is self._frames.root:
            return column
        allowed = 2 * _width(column) + _TIGHT
        by_position = self._hull(column, self._frames.root)
        if _width(by_position) <= min(allowed, _TIGHT):
            return by_position
        # With two that fit, either choice would forget how the channel goes with the other.
        fitting = [x for x in self._summaries(column) if _width(x) <= allowed]
        return fitting[0] if len(fitting) == 1 else column

    def _summaries(self, column: Column) -> Iterator[Column]:
        for variable, table in self._cases.summaries.items():
            if {*table.frame.basis} <= {*column.frame.basis}:
                own = self._frames.over([variable])
                codes = table.codes[self._frames.projection(column.frame, table.frame)]
                rows = self._frames.find(own, column.frame.positions, codes)
                yield Column(own, spans.hull(column.bounds, rows, len(own)))

    def _hull(self, column: Column, frame: Frame) -> Column:
        rows = self._frames.projection(column.frame, frame)
        return Column(frame, spans.hull(column.bounds, rows, len(frame)))


def _width(column: Column) -> float:
    return float((column.bounds[1] - column.bounds[0]).max(initial=0))
