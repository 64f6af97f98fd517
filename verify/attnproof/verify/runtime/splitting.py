"""Runs the parts of a task, here or in a pool, and hands back every result in order."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from attnproof.models import clock
from attnproof.verify.runtime.child import Outcome, unwrap
from attnproof.verify.runtime.identity import digest_of
from attnproof.verify.runtime.limits import WouldSplitError
from attnproof.verify.runtime.pool import LocalPool, Pool

if TYPE_CHECKING:
    from attnproof.verify.runtime.work import Work

# Short work is done before a pool could start, and forks made later inherit compiled kernels.
WARM_UP_SECONDS = 0.25
_QUEUED_PER_WORKER = 3
_LOOKAHEAD_PER_WORKER = 16  # bounds the work wasted past a part that refutes


def local_jobs(work: Work) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return work.settings.jobs or cores or 1


class Split:
    """One call of `Work.map`."""

    def __init__(
        self,
        work: Work,
        activity: str,
        task: Callable[[Any], Any],
        parts: Sequence[Any],
        more: bool,
    ) -> None:
        self.work, self.activity, self.task, self.parts = work, activity, task, parts
        self._more = more
        self._started = clock.now()
        self._ready: dict[int, Outcome] = {}
        self._unsaved: list[tuple[int, Any]] = []
        self._running: set[int] = set()
        self._submitted = 0
        self._pool: Pool | None = None

    @cached_property
    def _digest(self) -> str | None:
        return digest_of(self.task, self.parts)

    def results(self, warm_up: float) -> Generator[Any, None, None]:
        work, journal, total = self.work, self.work.journal, len(self.parts)
        # Taken before any part runs, since running may fill caches inside the task.
        if journal is not None and total > 1 and self._digest and journal.exists:
            self._ready = {k: ("result", x) for k, x in journal.read(self._digest).items()}
        resumed = set(self._ready)
        try:
            for index in range(total):
                while index not in self._ready:
                    work.check_time()
                    self._advance(index, warm_up)
                work.tally["resumed parts" if index in resumed else "parts"] += 1
                yield unwrap(self._ready.pop(index))
        finally:
            if self._pool is not None:
                self._pool.close()

    def _advance(self, index: int, warm_up: float) -> None:
        work, total = self.work, len(self.parts)
        is_long = clock.now() - self._started >= warm_up
        if self._pool is None and total - index > 1 and (is_long or work.settings.scheduler):
            self._pool = self._open_pool()
        if self._pool is None:
            work.progress(self.activity, index + len(self._ready), total, self._more)
            self._record(index, ("result", self.task(self.parts[index])))
            return
        workers = self._pool.workers
        activity = self.activity if workers else "waiting for a worker to join the cluster"
        work.progress(activity, index + len(self._ready), total, self._more)
        self._submitted = max(self._submitted, index)
        end = min(total, index + _LOOKAHEAD_PER_WORKER * max(workers, 1))
        while self._submitted < end and len(self._running) < _QUEUED_PER_WORKER * max(workers, 1):
            if self._submitted not in self._ready:
                self._running.add(self._submitted)
                self._pool.submit(self._submitted)
            self._submitted += 1
        for finished, outcome in self._pool.finished(min(0.25, max(work.remaining, 0))):
            self._running.remove(finished)
            self._record(finished, outcome)

    def _open_pool(self) -> Pool | None:
        work, settings = self.work, self.work.settings
        if work.in_pool:
            raise WouldSplitError
        if settings.scheduler is not None:
            from attnproof.verify.runtime.cluster import ClusterPool

            work.tally["pools"] += 1
            return ClusterPool(
                self.task, self.parts, settings.scheduler, work.deadline, settings.memory
            )
        if local_jobs(work) == 1:
            return None
        work.tally["pools"] += 1
        return LocalPool(self.task, self.parts, local_jobs(work))

    def _record(self, index: int, outcome: Outcome) -> None:
        self._ready[index] = outcome
        if self.work.journal is not None and outcome[0] == "result" and len(self.parts) > 1:
            self._unsaved.append((index, outcome[1]))
            if self.work.is_long and self._digest:
                self.work.journal.append(self._digest, self._unsaved)
                self._unsaved = []
