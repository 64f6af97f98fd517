"""Finished parts on disk, so that a long check can resume.

A file holds the results of one piece of work and is named by that work's digest. Each line is
a checksum and one result, so a line cut off by a kill is simply not found.
"""

import dataclasses
import hashlib
import json
import shutil
import sys
from collections.abc import Iterable
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

FORMAT = "attnproof-progress/1"


class Journal:
    """The saved progress of one claim."""

    def __init__(self, out: Path, claim_name: str) -> None:
        self.folder = out.absolute() / "progress" / _checksum(claim_name)
        self._warned = False

    @property
    def exists(self) -> bool:
        return self.folder.is_dir()

    def read(self, digest: str) -> dict[int, Any]:
        found = {}
        with suppress(OSError):
            for line in (self.folder / f"{digest}.jsonl").read_text(errors="replace").splitlines():
                checksum, _, text = line.partition(" ")
                if checksum == _checksum(FORMAT + digest + text):
                    with suppress(TypeError, ValueError, KeyError):
                        entry = json.loads(text)
                        found[entry["part"]] = _decoded(entry["result"])
        return found

    def append(self, digest: str, results: Iterable[tuple[int, Any]]) -> None:
        """A result that is not plain data is left out, and will be worked out again."""
        lines = []
        for index, result in results:
            with suppress(TypeError, ValueError):
                text = json.dumps({"format": FORMAT, "part": index, "result": _encoded(result)})
                lines.append(f"\n{_checksum(FORMAT + digest + text)} {text}")
        if lines:
            try:
                self.folder.mkdir(parents=True, exist_ok=True)
                with (self.folder / f"{digest}.jsonl").open("a") as file:
                    file.write("".join(lines))
            except OSError as error:  # such as a full disk, which must not cost the verdict
                if not self._warned:
                    print(f"attnproof: warning: progress is not saved: {error}", file=sys.stderr)
                self._warned = True

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        with suppress(OSError):
            self.folder.parent.rmdir()


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]


def _encoded(value: Any) -> Any:
    kind = type(value)
    if value is None or kind in (bool, int, float, str):
        return value
    if kind in (list, tuple):
        return [kind.__name__, *map(_encoded, value)]
    if kind is dict:
        return ["dict", *map(_encoded, value.items())]
    if kind is Fraction:
        return ["fraction", value.numerator, value.denominator]
    if kind.__module__ == "numpy" and not value.dtype.hasobject:
        return ["array", value.dtype.str, list(value.shape), value.tobytes().hex()]
    if not _is_record(kind):
        raise TypeError
    names = getattr(kind, "_fields", None) or [field.name for field in dataclasses.fields(value)]
    return ["record", kind.__module__, kind.__name__, *(_encoded(getattr(value, n)) for n in names)]


def _is_record(kind: Any) -> bool:
    plain = dataclasses.is_dataclass(kind) or hasattr(kind, "_fields")
    return isinstance(kind, type) and plain and kind.__module__.startswith("attnproof.verify.")


def _decoded(value: Any) -> Any:
    match value:
        case ["list" | "tuple" | "dict" as kind, *items]:
            return {"list": list, "tuple": tuple, "dict": dict}[kind](map(_decoded, items))
        case ["fraction", numerator, denominator]:
            return Fraction(numerator, denominator)
        case ["array", dtype, shape, data]:
            import numpy as np

            return np.frombuffer(bytearray.fromhex(data), dtype).reshape(shape)[()]
        case ["record", module, name, *fields] if _is_record(vars(sys.modules[module])[name]):
            return vars(sys.modules[module])[name](*map(_decoded, fields))
        case list():
            raise ValueError
    return value
