"""Kernels that numba compiles at their first call, with the clock stopped meanwhile."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from attnproof.models import clock

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F, **options: Any) -> F:
    """Kept on disk if numba finds a folder that it may write in, and otherwise for this run."""
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:
        return cast(F, numba.njit(**options)(function))


class _StopsTheClock(event.Listener):  # type: ignore[misc,unused-ignore]
    """numba holds its compiler lock both while it compiles and while it reads its cache."""

    def __init__(self) -> None:
        self._open: list[AbstractContextManager[None]] = []

    def on_start(self, _: object) -> None:
        self._open.append(clock.stopped())
        self._open[-1].__enter__()

    def on_end(self, _: object) -> None:
        if self._open:
            self._open.pop().__exit__(None, None, None)


event.register("numba:compiler_lock", _StopsTheClock())
