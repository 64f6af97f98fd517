"""The clock that time limits are on. It stands still during one-off work such as compiling."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_lost = 0.0
_stopped_at: float | None = None

# Hears when the clock stops and starts. A child process passes that on to whoever times it.
on_change: Callable[[bool], None] = lambda stopped: None  # noqa: E731


def now() -> float:
    return (time.monotonic() if _stopped_at is None else _stopped_at) - _lost


def set_to(reading: float) -> None:
    """Make the clock run on from this reading, which is that of another process."""
    global _lost, _stopped_at
    _lost, _stopped_at = time.monotonic() - reading, None


@contextmanager
def stopped() -> Iterator[None]:
    global _stopped_at
    if _stopped_at is not None:
        yield
        return
    _stopped_at = time.monotonic()
    on_change(True)
    try:
        yield
    finally:
        set_to(now())
        on_change(False)
