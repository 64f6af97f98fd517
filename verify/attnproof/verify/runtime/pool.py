"""Pools run the parts of one task side by side. This one uses local processes."""

from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Callable, Sequence
from functools import partial
from multiprocessing.connection import Connection, wait
from typing import Any

from attnproof.verify.runtime.child import Child, Outcome, outcome_of, report
from attnproof.verify.runtime.limits import ChildDiedError

TRIES = 3  # a part that kills this many workers is given up


class Pool(ABC):
    """Each submitted index comes back from `finished` exactly once, whatever workers are lost."""

    @property
    @abstractmethod
    def workers(self) -> int: ...

    @abstractmethod
    def submit(self, index: int) -> None: ...

    @abstractmethod
    def finished(self, seconds: float) -> list[tuple[int, Outcome]]:
        """Waits at most this long."""

    @abstractmethod
    def close(self) -> None:
        """Stops whatever is still running."""


def _serve(task: Callable[[Any], Any], parts: Sequence[Any], connection: Connection) -> None:
    while True:
        report(connection, outcome_of(task, parts[connection.recv()]))


class LocalPool(Pool):
    def __init__(self, task: Callable[[Any], Any], parts: Sequence[Any], jobs: int) -> None:
        self._serve, self._jobs = partial(_serve, task, parts), jobs
        self._waiting: deque[int] = deque()
        self._idle: list[Child] = []
        self._busy: dict[Child, int] = {}
        self._losses: Counter[int] = Counter()

    @property
    def workers(self) -> int:
        return self._jobs

    def submit(self, index: int) -> None:
        self._waiting.append(index)
        self._dispatch()

    def _dispatch(self) -> None:
        while self._waiting and len(self._busy) < self._jobs:
            child = self._idle.pop() if self._idle else Child.start(self._serve)
            self._busy[child] = self._waiting.popleft()
            child.send(self._busy[child])

    def finished(self, seconds: float) -> list[tuple[int, Outcome]]:
        ready = wait([child.connection for child in self._busy], seconds)
        done: list[tuple[int, Outcome]] = []
        for child in [child for child in self._busy if child.connection in ready]:
            index = self._busy.pop(child)
            try:
                if (outcome := child.receive()) is None:
                    self._busy[child] = index
                    continue
                done.append((index, outcome))
                self._idle.append(child)
            except ChildDiedError as error:
                child.kill()
                self._losses[index] += 1
                if self._losses[index] < TRIES:
                    self._waiting.appendleft(index)
                else:
                    done.append((index, ("error", error)))
        self._dispatch()
        return done

    def close(self) -> None:
        for child in (*self._idle, *self._busy):
            child.kill()
