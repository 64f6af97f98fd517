"""A child process that can always be killed, and that dies with its parent."""

import ctypes
import gc
import math
import os
import signal
import subprocess
import sys
import time
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, Literal, NamedTuple, NoReturn, TypeAlias

import psutil

from attnproof.models import clock
from attnproof.models.errors import InputError
from attnproof.verify.runtime.limits import (
    CannotSendError,
    ChildDiedError,
    InternalError,
    LimitError,
    NotApplicableError,
    OutOfMemoryError,
    OutOfTimeError,
)

Outcome: TypeAlias = tuple[Literal["result", "error"], Any]

_RELIST_SECONDS = 0.25  # finding descendants reads every process on the machine
START_VARIABLE = "ATTNPROOF_START"
_LONGEST_STOP_SECONDS = 600
_LOOKS_AT_THREADS = 10
_PR_SET_PDEATHSIG = 1
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


class _ClockChange(NamedTuple):
    stopped: bool


class Child:
    """A process, and our end of the pipe to it."""

    def __init__(
        self, pid: int, connection: Connection, process: subprocess.Popen[bytes] | None = None
    ) -> None:
        self.pid, self.connection, self._process = pid, connection, process
        self.baseline = 0  # resident bytes that the child had before its work began
        self.measured_at = clock.now()  # when its memory was last looked at
        self._listed: list[psutil.Process] = []
        self._listed_at = -math.inf

    @classmethod
    def start(cls, serve: Callable[[Connection], None]) -> "Child":
        """By a fork where that is safe, and otherwise in a fresh interpreter."""
        way = os.environ.get(START_VARIABLE) or ("auto" if sys.platform == "linux" else "fresh")
        if way not in ("auto", "fork", "fresh"):
            raise InputError(f"{START_VARIABLE} is auto, fork or fresh, not {way!r}")
        if way != "fresh":
            child = cls.fork(lambda parent: serve(parent) if parent.recv() else None)
            if way == "fork" or _is_only_thread():
                child.send(True)
                return child
            child.kill()
        try:
            return cls.fresh(serve)
        except CannotSendError as error:
            if way == "fresh":
                cause = f"this check cannot be sent to a fresh interpreter: {error}"
                raise InputError(cause) from None
        return cls.fork(serve)  # at worst it waits for a lost thread, and times out

    @classmethod
    def fresh(cls, serve: Callable[[Connection], None]) -> "Child":
        """The clock stands still until the child has loaded its work."""
        from attnproof.verify.runtime import fresh

        with clock.stopped():
            luggage = fresh.luggage(serve)
            process, connection = fresh.launch()
            child = cls(process.pid, connection, process)
            try:
                child.send(luggage)
                if (failure := child._next(_LONGEST_STOP_SECONDS)) is not None:
                    raise CannotSendError(failure)
                child.baseline = psutil.Process(child.pid).memory_info().rss
            except BaseException:
                child.kill()
                raise
        child.send(clock.now())
        return child

    @classmethod
    def fork(cls, serve: Callable[[Connection], None]) -> "Child":
        """Forking gives the child exactly the objects that we hold: nothing is pickled on the
        way in, and no module is imported afresh from a file that may have changed."""
        ours, theirs = Pipe()
        parent = os.getpid()
        sys.stdout.flush()
        sys.stderr.flush()
        with warnings.catch_warnings():
            # A child that deadlocks on another thread's lock only times out.
            warnings.filterwarnings("ignore", message=".*fork")
            pid = os.fork()
        if pid == 0:
            ours.close()
            serve_until_done(serve, theirs, parent)
        theirs.close()
        child = cls(pid, ours)
        child.baseline = psutil.Process().memory_info().rss
        return child

    def send(self, message: Any) -> None:
        with suppress(OSError):  # the next `receive` reports a child that has died
            self.connection.send(message)

    def receive(self) -> Any:
        """The next message; or None after a time in which the child had its clock stopped."""
        message = self._next()
        if not isinstance(message, _ClockChange):
            return message
        if message.stopped:
            with clock.stopped():
                return self._after_the_stop()
        return None

    def _after_the_stop(self) -> Any:
        message = self._next(_LONGEST_STOP_SECONDS)
        return None if isinstance(message, _ClockChange) else message

    def _next(self, seconds: float | None = None) -> Any:
        try:
            if seconds is not None and not self.connection.poll(seconds):
                raise OutOfTimeError
            return self.connection.recv()
        except (EOFError, OSError):
            raise ChildDiedError("the checking process died, perhaps out of memory") from None

    def growth(self) -> int:
        """Resident bytes beyond the baseline, summed over the child and its descendants."""
        if time.monotonic() - self._listed_at >= _RELIST_SECONDS:
            self._listed, self._listed_at = self._family(), time.monotonic()
        used = 0
        for process in self._listed:
            with suppress(psutil.NoSuchProcess):
                used += max(0, process.memory_info().rss - self.baseline)
        return used

    def kill(self) -> None:
        for process in self._family():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        with suppress(ChildProcessError):
            self._process.wait() if self._process else os.waitpid(self.pid, 0)
        self.connection.close()

    def _family(self) -> list[psutil.Process]:
        with suppress(psutil.NoSuchProcess):
            child = psutil.Process(self.pid)
            return [child, *child.children(recursive=True)]
        return []


def _is_only_thread() -> bool:
    """Just after a fork. A library that survives one, such as OpenBLAS, has ended its threads."""
    for _ in range(_LOOKS_AT_THREADS):
        if psutil.Process().num_threads() == 1:
            return True
        time.sleep(0.001)  # the system lists a thread for a moment after it is joined
    return False


def serve_until_done(
    serve: Callable[[Connection], None], connection: Connection, parent: int
) -> NoReturn:
    """The life of a child."""
    try:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent takes Ctrl-C and kills us
        if sys.platform == "linux":
            libc = ctypes.CDLL(None)
            libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
            if hasattr(libc, "mallopt"):
                # Else glibc hands back each z3 context's pages, and faulting them in again
                # costs more than a small query.
                libc.mallopt(_M_TRIM_THRESHOLD, 2**26)
                libc.mallopt(_M_MMAP_THRESHOLD, 2**25)
        if psutil.pid_exists(parent):
            os.dup2(2, 1)  # standard output is the parent's, for the verdicts
            sys.stdout = sys.stderr
            # Terms form no cycles, and scanning millions of them again and again is quadratic.
            gc.freeze()
            sys.set_int_max_str_digits(0)  # the time limit stands behind long conversions here
            gc.set_threshold(200_000, 20, 50)
            clock.on_change = lambda stopped: connection.send(_ClockChange(stopped))
            serve(connection)
    except (EOFError, ConnectionError):
        pass
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


def outcome_of(job: Callable[..., Any], *arguments: Any) -> Outcome:
    """What a job returned or raised, in a form that survives the trip to another process."""
    try:
        return "result", job(*arguments)
    except (InputError, LimitError, InternalError, NotApplicableError) as error:
        return "error", error
    except MemoryError:
        return "error", OutOfMemoryError()
    except Exception:
        return "error", InternalError(traceback.format_exc())


def report(connection: Connection, outcome: Outcome) -> None:
    sent = outcome_of(connection.send, outcome)
    if sent[0] == "error":
        connection.send(sent)


def unwrap(outcome: Outcome) -> Any:
    kind, content = outcome
    if kind == "error":
        raise content
    return content
