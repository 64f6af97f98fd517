"""What runs on a dask worker. dask cannot stop a task, so each part runs in a child that we can.

The child stays for the next part, which saves importing libraries and loading compiled kernels.
"""

import pickle
import sys
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection

from attnproof.models import clock
from attnproof.models.errors import InputError
from attnproof.verify.runtime.child import Child, Outcome, outcome_of, report
from attnproof.verify.runtime.identity import code_digest
from attnproof.verify.runtime.isolation import watch
from attnproof.verify.runtime.limits import ChildDiedError, LimitError

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_own = threading.local()  # one child for each of the worker's threads


def run_part(
    versions: tuple[str, str], name: str, task: bytes, part: bytes, seconds: float, memory_mb: float
) -> Outcome:
    from distributed import get_worker

    python, code = versions
    if python != PYTHON:  # functions travel as bytecode, which another version misreads
        cause = f"a worker runs Python {PYTHON}, and this check {python}; use the same on both"
        return "error", InputError(cause)
    if code != code_digest():
        return "error", InputError("a worker has another version of attnproof; install the same")
    worker = get_worker()
    state = worker.state.tasks.get(worker.get_current_task())

    def stop_if_cancelled() -> None:
        if state is None or state.state == "cancelled":
            raise ChildDiedError("cancelled")

    if getattr(_own, "child", None) is None:
        _own.child, _own.name = Child.fresh(_serve), None
    child = _own.child
    try:
        child.send((None if _own.name == name else task, part))
        _own.name = name
        outcome: Outcome = watch(child, clock.now() + seconds, memory_mb, stop_if_cancelled)
    except LimitError as error:
        child.kill()
        _own.child = None
        if isinstance(error, ChildDiedError):
            raise  # dask runs the part again
        return "error", error
    if outcome[0] == "error":
        _own.name = None
    return outcome


def _serve(connection: Connection) -> None:
    tasks: list[Callable[[object], object]] = []

    def run(task: bytes | None, part: bytes) -> object:
        if task is not None:
            tasks[:] = [pickle.loads(task)]
        return tasks[0](pickle.loads(part))

    while True:
        report(connection, outcome_of(run, *connection.recv()))
