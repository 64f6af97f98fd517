"""Both ends of starting a child in a fresh interpreter, for where a fork is unsafe or absent."""

import linecache
import os
import pickle
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from multiprocessing.connection import Connection
from typing import Any, NoReturn

import psutil

from attnproof.models import clock
from attnproof.verify.runtime.limits import CannotSendError
from attnproof.verify.runtime.neighbourhood import Neighbourhood
from attnproof.verify.runtime.packing import packed

# The parent's path comes first, so that the child finds the same attnproof.
_START = (
    "import pickle, sys; sys.path[:], *link = pickle.load(sys.stdin.buffer);"
    f"from {__name__} import main; main(*link)"
)


def luggage(serve: Callable[[Connection], None]) -> tuple[Any, ...]:
    here = Neighbourhood.active
    state = None if here is None else here.travelling()
    if state is not None:
        # A late import of a neighbour that cannot travel must fail, not read the file anew.
        state["modules"] = {k: x if _travels(x) else None for k, x in state["modules"].items()}
    # A notebook's cells are in no file, and assumptions are quoted from their source.
    cells = {name: x for name, x in linecache.cache.items() if len(x) > 1 and x[1] is None}
    return cells, packed(state), packed(serve)


def _travels(value: object) -> bool:
    try:
        return bool(packed(value))
    except CannotSendError:
        return False


def launch() -> tuple[subprocess.Popen[bytes], Connection]:
    ours, theirs = socket.socketpair()
    ours.setblocking(True)
    theirs.setblocking(True)
    handed = () if sys.platform == "win32" else (theirs.fileno(),)
    command = [sys.executable, "-P", "-c", _START]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=handed)
    here = Neighbourhood.active
    path = list(sys.path) if here is None else here.outer_path
    assert process.stdin is not None
    with theirs, process.stdin as pipe:
        link = handed[0] if handed else theirs.share(process.pid)  # type: ignore[attr-defined,unused-ignore]
        pickle.dump((path, link, os.getpid()), pipe)
    return process, Connection(ours.detach())


def main(link: Any, parent: int) -> NoReturn:
    from attnproof.verify.runtime.child import serve_until_done

    if sys.platform != "linux":
        threading.Thread(target=_end_with, args=(psutil.Process(parent),), daemon=True).start()
    handle = link if isinstance(link, int) else socket.fromshare(link).detach()  # type: ignore[attr-defined,unused-ignore]
    serve_until_done(_unpack_and_serve, Connection(handle), parent)


def _end_with(parent: psutil.Process) -> None:
    while parent.is_running():
        time.sleep(0.5)
    os._exit(0)


def _unpack_and_serve(connection: Connection) -> None:
    cells, state, work = connection.recv()
    linecache.cache.update(cells)
    tell, clock.on_change = clock.on_change, lambda stopped: None
    with ExitStack() as surroundings:
        try:
            if (arrived := pickle.loads(state)) is not None:
                surroundings.enter_context(Neighbourhood.arrived_with(arrived).entered())
            serve = pickle.loads(work)
        except Exception as error:
            connection.send(f"{type(error).__name__}: {error}")
            return
        connection.send(None)
        clock.set_to(connection.recv())
        clock.on_change = tell
        serve(connection)
