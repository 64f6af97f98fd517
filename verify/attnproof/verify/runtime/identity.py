"""Digests that change whenever a piece of work could give another result.

Saved progress is filed under them. A needless change only repeats work, so in doubt an object
has no digest at all.
"""

import dis
import hashlib
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from fractions import Fraction
from functools import cache, cached_property, partial
from pathlib import Path
from time import sleep
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import attnproof
from attnproof.models.terms.node import Term, walk
from attnproof.verify.runtime.neighbourhood import is_users, is_users_code

# What code could use to reach state that its own text and its globals do not show.
_OUTSIDE_STATE = re.compile(
    r"(open|read|load)(_\w+)?|loadtxt|genfromtxt|fromfile|eval|exec|input|globals|__import__"
    r"|import_module|environ|getenv|argv"
)
_OUTSIDE_MODULES = frozenset(
    {"os", "posix", "sys", "io", "pathlib", "subprocess", "socket", "sqlite3", "time"}
)
_CACHED_FUNCTION = type(cache(len))


class _OpaqueError(Exception):
    pass


@cache
def code_digest() -> str:
    """Of attnproof's own source, which is stricter than its version number."""
    files = {
        str(file.relative_to(folder)): file
        for folder in map(Path, reversed(list(attnproof.__path__)))
        for file in folder.rglob("*.py")
    }
    digest = hashlib.sha256()
    for name in sorted(files):
        digest.update(f"{name}:{hashlib.sha256(files[name].read_bytes()).hexdigest()}".encode())
    return digest.hexdigest()


def digest_of(*values: Any) -> str | None:
    digest = _Digest()
    try:
        digest.add((code_digest(), sys.version, values))
    except (_OpaqueError, RecursionError):
        return None
    return digest.sha.hexdigest()


class _Digest:
    def __init__(self) -> None:
        self.sha = hashlib.sha256()
        self._number: dict[int, int] = {}
        self._kept: list[Any] = []  # an id is unique only while its object lives

    def _write(self, *words: object) -> None:
        self.sha.update(repr(words).encode(errors="backslashreplace"))

    def _is_new(self, value: Any) -> bool:
        if id(value) in self._number:
            return False
        self._number[id(value)] = len(self._kept)
        self._kept.append(value)
        return True

    def add(self, value: Any) -> None:
        kind = type(value)
        if kind is int:
            self._write(hex(value))
        elif value is None or kind in (bool, str, bytes, float, range):
            self._write(value)
        elif isinstance(value, Enum):
            self.add((kind, value._name_, value._value_))
        elif kind is Fraction:
            self._write("fraction", hex(value.numerator), hex(value.denominator))
        elif kind in (tuple, list):
            self._write(kind.__name__, len(value))
            for item in value:
                self.add(item)
        elif kind in (set, frozenset):
            members = [digest_of(item) for item in value]
            if None in members:
                raise _OpaqueError
            self._write("set", sorted(map(str, members)))
        elif kind is Term:
            for term in walk([value], into=lambda term: id(term) not in self._number):
                if self._is_new(term):
                    self.add(
                        (term.op.value, term.payload, [self._number[id(a)] for a in term.args])
                    )
            self._write("term", self._number[id(value)])
        elif self._is_new(value):
            self._write(kind.__module__, kind.__qualname__)
            self.add(self._contents(value))
        else:
            self._write("again", self._number[id(value)])

    def _contents(self, value: Any) -> Any:
        kind = type(value)
        if kind is dict:
            return list(value.items())
        if kind is partial:
            return value.func, value.args, value.keywords
        if kind is MethodType:
            return value.__func__, value.__self__
        if kind is CodeType:
            names = value.co_names, value.co_varnames, value.co_freevars, value.co_cellvars
            arity = value.co_argcount, value.co_kwonlyargcount, value.co_flags
            return value.co_code, value.co_consts, value.co_exceptiontable, names, arity
        if kind is FunctionType:
            return _function_contents(value)
        if isinstance(value, ModuleType):
            return _namespace(vars(value)) if is_users(value) else _library(value.__name__)
        if isinstance(value, type):
            if is_users(sys.modules.get(value.__module__)):
                return value.__bases__, _namespace(vars(value))
            return _library(value.__module__), value.__qualname__
        if kind in (property, staticmethod, classmethod):
            return value.fget if kind is property else value.__func__
        if kind is _CACHED_FUNCTION:
            return value.__wrapped__
        try:
            maker, *state = reduced = value.__reduce_ex__(4)
        except Exception:
            raise _OpaqueError from None
        if isinstance(reduced, str):
            return _library(getattr(value, "__module__", None) or kind.__module__), reduced
        return maker, [_settled(kind, item) for item in state]


def _settled(kind: type, state: Any) -> Any:
    """Pickle's view of an object, without the caches that fill as it is used."""
    if isinstance(state, dict):
        cached = [k for k in state if isinstance(getattr(kind, str(k), None), cached_property)]
        return [(key, item) for key, item in state.items() if key not in cached]
    return list(state) if isinstance(state, Iterator) else state


def _library(name: str) -> list[object]:
    """A package can be installed again under the same version, which gives its files new dates."""
    package = sys.modules.get(name.partition(".")[0])
    marks: list[object] = [name, str(getattr(package, "__version__", ""))]
    for module in (package, sys.modules.get(name)):
        with suppress(OSError):
            marks.append(os.stat(getattr(module, "__file__", None) or "").st_mtime_ns)
    return marks


def _namespace(names: Any) -> list[tuple[str, Any]]:
    return [
        (name, item)
        for name, item in names.items()
        if not name.startswith("__") or callable(item) or isinstance(item, classmethod)
    ]


def _function_contents(function: FunctionType) -> Any:
    try:
        cells = [cell.cell_contents for cell in function.__closure__ or ()]
    except ValueError:
        raise _OpaqueError from None
    own = function.__code__, function.__defaults__, function.__kwdefaults__, cells, vars(function)
    module = function.__globals__.get("__name__", "")
    if not is_users_code(function.__globals__):
        if _OUTSIDE_STATE.fullmatch(function.__qualname__):  # whatever the user calls it
            raise _OpaqueError
        return _library(module), function.__qualname__, own
    codes = [function.__code__]
    for code in codes:
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    names = dict.fromkeys(name for code in codes for name in code.co_names)
    read = [(name, function.__globals__[name]) for name in names if name in function.__globals__]
    modules = {
        item.__name__ if isinstance(item, ModuleType) else getattr(item, "__module__", None)
        for _, item in read
        if item is not sleep  # which returns nothing
    }
    imports = any(step.opname == "IMPORT_NAME" for c in codes for step in dis.get_instructions(c))
    if imports or any(map(_OUTSIDE_STATE.fullmatch, names)) or modules & _OUTSIDE_MODULES:
        raise _OpaqueError
    return own, read
