"""Signal files, read a chunk at a time: columns of numbers, or NumPy's .npy."""

from collections.abc import Iterator, Sequence
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from attnproof.models.errors import InputError
from attnproof.models.files import about_file
from attnproof.models.numbers import ratio
from attnproof.models.preisach.signal_text import TextSignal, column_called
from attnproof.models.preisach.streaming import as_doubles

CHUNK = 65_536


def read_signal(
    path: str | PathLike[str],
    width: int = 1,
    *,
    columns: Sequence[str | int] = (),
    floats: bool = False,
    chunk: int = CHUNK,
    lines: range | None = None,
    decimal: Literal["point", "comma"] | None = None,
) -> Iterator[Any]:
    """Chunks of rows of `width` samples: lists of exact tuples, or arrays of doubles.

    `columns` picks from a wider file, by header name or by number from 1. Header lines, blank
    lines and comments that start with # are skipped. `lines` are the only ones to read,
    counted from 1. `decimal` settles what a comma is where the text itself does not.
    """
    file, picked, empty = Path(path), [str(column) for column in columns], True
    if picked and len(picked) != width:
        raise InputError(f"the model reads {width} numbers a sample, so pick {width} columns")
    with about_file(file):
        if not is_array_file(file):
            rows = TextSignal(width, picked, floats, decimal).rows(file, lines)
            parts = _text_chunks(rows, floats, chunk)
        elif lines is None and decimal is None:
            parts = _array_chunks(file, width, picked, floats, chunk)
        else:
            raise InputError("--lines and --decimal are for text, and this is an array")
        for part in parts:
            empty = False
            yield part
        if empty:
            raise InputError("the file has no samples")


def is_array_file(path: Path) -> bool:
    return path.suffix.lower() == ".npy"


def open_array(path: Path) -> NDArray[Any]:
    with about_file(path):
        try:
            array: NDArray[Any] = np.lib.format.open_memmap(path, mode="r")
        except (ValueError, EOFError) as error:
            raise InputError(f"not a readable .npy array of numbers: {error}") from None
        if array.dtype.kind not in "biuf" or array.ndim not in (1, 2):
            raise InputError(
                f"a signal is a real array of 1 or 2 axes, not {array.dtype}{list(array.shape)}"
            )
    return array


def _array_chunks(
    path: Path, width: int, picked: list[str], floats: bool, chunk: int
) -> Iterator[Any]:
    for start in range(0, len(open_array(path)), chunk):
        # Mapped afresh each time, so that pages already read do not stay resident.
        part = np.array(open_array(path)[start : start + chunk])
        part = part.reshape(len(part), -1)
        if picked:
            part = part[:, [column_called(name, [], part.shape[1]) for name in picked]]
        elif part.shape[1] != width:
            raise InputError(
                f"the array has {part.shape[1]} columns, and the model reads {width}; "
                "pick with --column"
            )
        doubles = as_doubles(part, width, start)
        yield (
            doubles
            if floats
            else [tuple(ratio(*x.as_integer_ratio()) for x in row) for row in part.tolist()]
        )


def _text_chunks(rows: Iterator[tuple[Any, ...]], floats: bool, chunk: int) -> Iterator[Any]:
    while part := list(islice(rows, chunk)):
        yield np.array(part) if floats else part
