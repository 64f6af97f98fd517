"""Reading and writing users' files, with errors that name the file."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any, BinaryIO, NoReturn

from attnproof.models.errors import InputError
from attnproof.models.numbers import parse_number

MAX_FILE_BYTES = 256 * 2**20


@contextmanager
def about_file(path: Path) -> Iterator[None]:
    """Attach the file's name to whatever goes wrong with it."""
    try:
        yield
    except InputError as error:
        raise InputError(error.cause, error.file or path, error.line) from None
    except OSError as error:
        raise InputError(error.strerror or str(error), path) from None


def read_bytes(path: Path) -> bytes:
    with about_file(path), path.open("rb") as file:
        if (
            path.stat().st_size > MAX_FILE_BYTES
            or len(data := file.read(MAX_FILE_BYTES + 1)) > MAX_FILE_BYTES
        ):
            raise InputError(f"the file is larger than the limit of {MAX_FILE_BYTES >> 20} MB")
    return data


def read_text(path: Path) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError("this is not UTF-8 text; save the file as UTF-8", path, line) from None


def read_json(path: Path) -> Any:
    """Strict JSON: no NaN, no repeated keys. Decimals stay exact, as `Decimal`."""

    def no_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found = dict(pairs)
        if len(found) != len(pairs):
            keys = [key for key, _ in pairs]
            repeated = next(
                key for key, first in zip(keys, [*found, None], strict=False) if key != first
            )
            raise InputError(f"the key {repeated!r} appears twice in one object")
        return found

    def not_finite(text: str) -> NoReturn:
        raise InputError(f"{text} is not a finite number")

    with about_file(path):
        try:
            return json.loads(
                read_text(path),
                object_pairs_hook=no_repeats,
                parse_constant=not_finite,
                parse_float=Decimal,
                parse_int=parse_number,
            )
        except json.JSONDecodeError as error:
            raise InputError(f"not valid JSON: {error.msg}", path, error.lineno) from None
        except RecursionError:
            raise InputError("the JSON is nested too deeply") from None


def _is_stream(path: Path) -> bool:
    """A pipe or a device, which a rename would replace with a plain file."""
    return path.exists() and not path.is_file()


def check_writable(path: Path) -> None:
    """Fail now, not after the work, if this file cannot be written. Creates its folder."""
    with about_file(path):
        if path.is_dir():
            raise InputError("is a folder; give the name of a file")
        if not _is_stream(path):
            folder = Path(os.path.realpath(path)).parent
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file to write. A reader sees the old one or the whole new one, and a link stays a link."""
    with about_file(path):
        if _is_stream(path):
            with path.open("wb") as stream:
                yield stream
            return
        target = Path(os.path.realpath(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{os.urandom(8).hex()}.tmp")
        try:
            with draft.open("wb") as file:
                yield file
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def write_atomically(path: Path, content: str | bytes) -> None:
    with replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)
