"""One call of a function stands for every position, so it must keep nothing between calls."""

import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

from attnproof.models.errors import SymbolicUseError
from attnproof.verify.runtime.neighbourhood import is_users

_OWN_PACKAGES = ("attnproof.models.", "attnproof.verify.")
_IMPURE = (
    "at an unknown length this function is called once for all positions, so it must not change "
    "a variable, list or object outside it, or use up an iterator; keep that state in w.fold"
)


def call_once(function: Callable[..., Any], *arguments: object) -> Any:
    before = _reachable(function)
    try:
        result = function(*arguments)
    except SymbolicUseError:  # it may be called again, and must then start from the same state
        _require_unchanged(before, _reachable(function))
        raise
    _require_unchanged(before, _reachable(function))
    return result


def _require_unchanged(before: list[object], after: list[object]) -> None:
    changed = len(before) != len(after) or any(
        a is not b for a, b in zip(before, after, strict=False)
    )
    if changed or any(isinstance(x, Iterator) for x in before):
        raise SymbolicUseError(_IMPURE)


def _reachable(function: object) -> list[object]:
    """What the function can read or change, in a fixed order."""
    found, opened = [function], set()
    for item in found:
        if id(item) not in opened:
            opened.add(id(item))
            found += _parts(item)
    return found


def _parts(item: Any) -> list[object]:
    owner = item.__module__ if isinstance(item, FunctionType | type) else type(item).__module__
    if isinstance(item, ModuleType):
        return []
    if isinstance(item, FunctionType):
        cells = []
        for cell in item.__closure__ or ():
            with suppress(ValueError):  # not assigned yet
                cells.append(cell.cell_contents)
        names = [] if str(owner).startswith(_OWN_PACKAGES) else _names(item.__code__)
        read = [item.__globals__[name] for name in names if name in item.__globals__]
        read += _through_modules([*cells, *read, *map(sys.modules.get, names)], names)
        return [*cells, *read, item.__defaults__, item.__kwdefaults__, *vars(item).values()]
    if isinstance(item, MethodType):
        return [item.__self__, item.__func__]
    if isinstance(item, partial):
        return [item.func, item.args, item.keywords]
    if str(owner).startswith(_OWN_PACKAGES):
        return []
    if isinstance(item, dict):
        return [*item, *item.values()]
    if isinstance(item, list | tuple | set | deque | bytearray):
        return [*item]
    if hasattr(type(item), "tobytes") and not isinstance(item, type):
        return [sys.intern(item.tobytes().hex())]
    fields: Mapping[str, object] = getattr(item, "__dict__", {})
    slots = (x for kind in type(item).__mro__ for x in vars(kind).values())
    held = [getattr(item, x.__name__, None) for x in slots if isinstance(x, MemberDescriptorType)]
    if owner == "builtins":
        return []
    return [type(item), *fields.values(), *([] if isinstance(item, type) else held)]


def _through_modules(values: list[object], names: list[str]) -> list[object]:
    """What `helpers.name` may be, for the user's own modules among the values."""
    found, opened = list(values), set()
    for item in found:
        if isinstance(item, ModuleType) and item not in opened and is_users(item):
            opened.add(item)
            found += [vars(item)[name] for name in names if name in vars(item)]
    return found[len(values) :]


def _names(code: CodeType) -> list[str]:
    inner = (name for x in code.co_consts if isinstance(x, CodeType) for name in _names(x))
    return [*code.co_names, *inner]
