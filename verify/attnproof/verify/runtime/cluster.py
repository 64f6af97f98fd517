"""A pool on a dask.distributed cluster. The task travels whole, so no disk is shared."""

import os
import queue
import uuid
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from attnproof.models import clock
from attnproof.models.errors import InputError
from attnproof.verify.runtime.child import Outcome
from attnproof.verify.runtime.cluster_worker import PYTHON, run_part
from attnproof.verify.runtime.identity import code_digest
from attnproof.verify.runtime.limits import CannotSendError, ChildDiedError
from attnproof.verify.runtime.packing import packed
from attnproof.verify.runtime.pool import TRIES, Pool

_CONNECT_SECONDS = 10
_RECOUNT_SECONDS = 1.0


def connect(address: str) -> Any:
    return _client(address, os.getpid())  # a forked child cannot use its parent's connection


@cache
def _client(address: str, pid: int) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs dask; install the extra attnproof[cluster]") from None
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a dask scheduler at {address}: {error}") from None


def _packed(value: Any) -> bytes:
    try:
        return packed(value)
    except CannotSendError as error:
        raise InputError(f"this claim cannot be sent to a cluster: {error}") from None


class ClusterPool(Pool):
    def __init__(
        self,
        task: Callable[[Any], Any],
        parts: Sequence[Any],
        address: str,
        deadline: float,
        memory_mb: float,
    ) -> None:
        self._client, self._parts = connect(address), parts
        self._deadline, self._memory_mb = deadline, memory_mb
        self._name = uuid.uuid4().hex
        # A future, not scattered data, so that it can be made again if its worker is lost.
        self._task = self._client.submit(bytes, _packed(task), key=f"task-{self._name}")
        self._futures: dict[Any, int] = {}
        self._done: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._threads, self._counted_at = 0, -_RECOUNT_SECONDS

    @property
    def workers(self) -> int:
        if clock.now() - self._counted_at >= _RECOUNT_SECONDS:
            try:
                self._threads = sum(self._client.nthreads().values())
            except Exception as error:
                raise ChildDiedError(f"lost the scheduler: {error}") from None
            self._counted_at = clock.now()
        return self._threads

    def submit(self, index: int) -> None:
        limits = self._deadline - clock.now(), self._memory_mb
        arguments = (
            (PYTHON, code_digest()),
            self._name,
            self._task,
            _packed(self._parts[index]),
            *limits,
        )
        future = self._client.submit(
            run_part,
            *arguments,
            key=f"part-{self._name}-{index}",
            priority=-index,
            retries=TRIES - 1,
        )
        self._futures[future] = index
        future.add_done_callback(self._done.put)

    def finished(self, seconds: float) -> list[tuple[int, Outcome]]:
        try:
            future = self._done.get(timeout=seconds)
        except queue.Empty:
            return []
        try:
            outcome = future.result(timeout=max(self._deadline - clock.now(), 0.1))
        except Exception as error:
            outcome = "error", ChildDiedError(f"the cluster lost a part for good: {error!r}")
        index = self._futures.pop(future)
        future.release()
        return [(index, outcome)]

    def close(self) -> None:
        if self._client.status == "running":
            self._client.cancel([*self._futures, self._task])
