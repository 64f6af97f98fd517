"""Runs a job in a child process that is killed at a deadline or a memory cap."""

from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from attnproof.models import clock
from attnproof.verify.runtime.child import Child, outcome_of, report, unwrap
from attnproof.verify.runtime.limits import OutOfMemoryError, OutOfTimeError

R = TypeVar("R")
Send = Callable[[Any], None]

_POLL_SECONDS = 0.05


def run_isolated(
    job: Callable[[Send], R],
    *,
    seconds: float,
    memory_mb: float | None = None,
    on_message: Send = lambda message: None,
) -> R:
    """Return what the job returns. What it sends on the way arrives at `on_message`.

    The cap is on what the child and its descendants use beyond its size at the start.
    """

    def serve(connection: Connection) -> None:
        report(connection, outcome_of(job, lambda message: connection.send(("message", message))))

    deadline, child = clock.now() + seconds, Child.start(serve)
    try:
        while True:
            kind, content = watch(child, deadline, memory_mb)
            if kind != "message":
                result: R = unwrap((kind, content))
                return result
            on_message(content)
    finally:
        child.kill()


def watch(
    child: Child,
    deadline: float,
    memory_mb: float | None,
    check: Callable[[], None] = lambda: None,
) -> Any:
    """The child's next message, unless a limit is reached first or `check` raises."""
    while (now := clock.now()) < deadline:
        if now - child.measured_at >= _POLL_SECONDS:
            child.measured_at = now
            check()
            if memory_mb is not None and child.growth() > memory_mb * 2**20:
                raise OutOfMemoryError
        waiting = child.connection.poll(min(_POLL_SECONDS, deadline - now))
        if waiting and (message := child.receive()) is not None:
            return message
    raise OutOfTimeError
