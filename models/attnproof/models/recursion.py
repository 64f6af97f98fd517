"""Room for recursion whose depth has a known limit."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def deeper(frames: int) -> Iterator[None]:
    """Calls from Python to Python take none of the C stack, so only the count stands in the way."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + frames)
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
