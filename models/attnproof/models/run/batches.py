"""Runs a pruned plan on arrays that are indexed by input and position.

An axis of length 1 stands for all. What only the read-out needs is kept at the read positions.
"""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from attnproof.models.domains.base import Domain
from attnproof.models.plan.steps import Attend, Map, Scan
from attnproof.models.run.driver import Runner
from attnproof.models.terms.program import Program
from attnproof.models.transformer.heads import OFFSET, Head, key_slot, query_slot


class Batches(Runner[Any]):
    """A value of the domain is an array, or is made of arrays."""

    def __init__(self, domain: Domain[Any], size: int, read: Sequence[int]) -> None:
        self.domain, self.size, self._read = domain, size, np.array(read, dtype=int)
        self._geometries: dict[object, tuple[Any, Any]] = {}

    @abstractmethod
    def reshaped(self, change: Callable[..., Any], *values: Any) -> Any:
        """The value that comes of moving entries about, in the same way in each of its arrays."""

    @abstractmethod
    def whole_numbers(self, array: Any) -> Any: ...

    @abstractmethod
    def pooled(self, head: Head, score: Any, visible: Any, values: Sequence[Any]) -> list[Any]:
        """Along the last axis. A query that sees no key gets 0."""

    def run(self, program: Program, stream: Mapping[str, Any], everywhere: bool) -> list[Any]:
        inputs = [stream[name] for name in program.inputs]
        return program.call(self.domain, inputs if everywhere else self._at(self._read, inputs))

    def map(self, step: Map, stream: Mapping[str, Any]) -> Sequence[Any]:
        results: dict[str, Any] = {}
        for names, program, everywhere in step.parts:
            results.update(zip(names, self.run(program, stream, everywhere), strict=True))
        return [results[name] for name in step.names]

    def attend(self, step: Attend, stream: Mapping[str, Any]) -> Sequence[Any]:
        def along(axis: int, program: Program, everywhere: bool) -> list[Any]:
            values = self.run(program, stream, everywhere)
            return [
                self.reshaped(lambda a: np.expand_dims(np.atleast_2d(a), axis), x) for x in values
            ]

        head, (query, key, value) = step.head, step.head.programs
        offset, visible = self._geometry(head, step.everywhere)
        slots = {query_slot(k).payload: x for k, x in enumerate(along(-1, query, step.everywhere))}
        slots |= {key_slot(k).payload: x for k, x in enumerate(along(-2, key, True))}
        (score,) = head.score_program.run(self.domain, slots | {OFFSET.payload: offset})
        return self.pooled(head, score, visible, along(-2, value, True))

    def scan(self, step: Scan, stream: Mapping[str, Any]) -> Sequence[Any]:
        def joined(*arrays: Any) -> Any:
            return np.concatenate(np.broadcast_arrays(np.zeros((1, 1)), *arrays)[1:], axis=-1)

        signals = self.run(step.head.program, stream, True)
        rows = [self._at(np.array([i]), signals) for i in range(self.size)]
        columns = self.domain.scan(step, [*zip(*rows, strict=True)])
        return [self.reshaped(joined, *column) for column in columns]

    def _at(self, places: Any, values: Sequence[Any]) -> list[Any]:
        def pick(array: Any) -> Any:
            return array[..., places] if np.shape(array)[-1:] == (self.size,) else array

        return [self.reshaped(pick, x) for x in values]

    def _geometry(self, head: Head, everywhere: bool) -> tuple[Any, Any]:
        """Each pair's offset, and whether the query sees the key."""
        key = head.mask, head.is_local, everywhere
        if key not in self._geometries:
            places = np.arange(self.size) if everywhere else self._read
            places = places if head.is_local else places[:1]
            visible = np.zeros((1, len(places), self.size), bool)
            for row, i in zip(visible[0], places.tolist(), strict=True):
                row[head.mask.visible(i, self.size)] = True
            offset = np.arange(self.size, dtype=float) - places[None, :, None]
            self._geometries[key] = self.whole_numbers(offset), visible
        return self._geometries[key]
