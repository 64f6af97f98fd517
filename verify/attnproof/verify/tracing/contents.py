"""What the user's lists, dicts, arrays and objects hold, to notice a change made in place."""

from __future__ import annotations

import argparse
import sys
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache, partial
from hashlib import sha256
from itertools import count
from types import MemberDescriptorType, MethodType, SimpleNamespace
from typing import Any, ClassVar, NamedTuple
from weakref import WeakValueDictionary

from attnproof.models.numbers import Rational
from attnproof.verify.runtime.neighbourhood import is_users

_MOST_OBJECTS = 20_000
_SCALARS = (str, bytes, Rational, float, range)
_HARMLESS_BASES = frozenset({"builtins", "abc", "typing"})
_GONE = object()
_CLASS = "its class"


class Uses(NamedTuple):
    """The names of variables and attributes, by what a run of the claim does with them."""

    read: Collection[str]
    read_whole: Collection[str]  # other than as name[k]
    listed: Collection[str]  # by a loop, or by keys(), values() or items()
    written: Collection[str]  # as a log is


class _Seen(NamedTuple):
    variable: str  # that leads to it
    item: object
    contents: Any
    may_grow: bool


class Contents:
    """What one claim reads, when it is made. `parts` are the records of what it is made from.

    A change is a mistake only if a later claim was made for the new contents, as in a loop.
    Changing a setting and proving the same claim again is none.
    """

    _alive: ClassVar[WeakValueDictionary[int, Contents]] = WeakValueDictionary()
    _numbers: ClassVar[Iterator[int]] = count()

    def __init__(
        self, roots: Iterable[tuple[str, object]], uses: Uses, parts: Collection[Contents]
    ) -> None:
        self._uses, self._parts, self._seen = uses, parts, dict[int, _Seen]()
        named = ((variable, variable.rpartition(".")[2], x) for variable, x in roots)
        pending = deque[tuple[str, Any, object]](x for x in named if x[1] not in uses.written)
        while pending and len(self._seen) < _MOST_OBJECTS:
            variable, own, item = pending.popleft()
            if id(item) in self._seen or (contents := self._of(item)) is None:
                continue
            may_grow = isinstance(item, list) and own is not None and own not in uses.read_whole
            may_grow = may_grow or (isinstance(contents, dict) and own not in uses.listed)
            self._seen[id(item)] = _Seen(variable, item, contents, may_grow)
            has_fields = isinstance(contents, dict) and not isinstance(item, dict)
            pending += [
                (variable, key if has_fields else None, x)
                for key, x in (contents.items() if type(contents) is dict else enumerate(contents))
                if not isinstance(x, _SCALARS)
            ]
        self._number = next(self._numbers)
        self._alive[self._number] = self

    def changed(self) -> str | None:
        """The first variable whose contents were changed for a later claim."""
        for key, seen in self._seen.items():
            if not _still(seen, self._of(seen.item)):
                for other in list(self._alive.values()):
                    later = other._number > self._number and self not in other._parts
                    if later and key in other._seen and other._differs(seen):
                        return seen.variable
        return None

    def _differs(self, earlier: _Seen) -> bool:
        own = self._seen[id(earlier.item)].contents
        if isinstance(own, dict) and not isinstance(earlier.item, dict):
            own = earlier.contents | own  # this claim may read other attributes
        return not _still(earlier, own)

    def _of(self, item: Any) -> Any:
        if isinstance(item, dict):
            return dict(item)
        if isinstance(item, list | tuple | set | deque | bytearray):
            return [*item]
        if isinstance(item, partial):
            return [item.func, item.args, item.keywords]
        if isinstance(item, MethodType):
            return [item.__self__]
        if "numpy" in sys.modules and isinstance(item, sys.modules["numpy"].ndarray):
            return [sha256(item.tobytes()).digest()]
        if isinstance(item, SimpleNamespace | argparse.Namespace) or is_plain(item):
            fields = _fields(item).items()
            read, written = self._uses.read, self._uses.written
            return {k: x for k, x in fields if k == _CLASS or (k in read and k not in written)}
        return None


def _still(seen: _Seen, now: Any) -> bool:
    """It may grow where single entries are read, since that is how a table of models fills."""
    then = seen.contents
    fits = len(now) >= len(then) if seen.may_grow else len(now) == len(then)
    if isinstance(then, dict):
        return fits and all(alike(x, now.get(key, _GONE)) for key, x in then.items())
    return fits and all(map(alike, then, now))


def alike(a: object, b: object) -> bool:
    return a is b or (type(a) is type(b) and isinstance(a, _SCALARS) and a == b)


def is_plain(item: object) -> bool:
    """A class of the user's, or one of its objects. A library's base class has state of its own."""
    return _is_plain_class(item if isinstance(item, type) else type(item))


@lru_cache(maxsize=1024)
def _is_plain_class(plain: type) -> bool:
    kinds = plain.__mro__
    own = [is_users(sys.modules.get(kind.__module__)) for kind in kinds]
    rest = (kind.__module__ for kind, users in zip(kinds, own, strict=True) if not users)
    return own[0] and _HARMLESS_BASES.issuperset(rest)


def _fields(item: object) -> Mapping[str, object]:
    if isinstance(item, type):
        return vars(item)
    members = (x for kind in type(item).__mro__ for x in vars(kind).values())
    slots = [x.__name__ for x in members if isinstance(x, MemberDescriptorType)]
    held = {name: getattr(item, name) for name in slots if hasattr(item, name)}
    return {_CLASS: type(item), **getattr(item, "__dict__", {}), **held}
