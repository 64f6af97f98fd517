"""The outer variables that a claim reads. It runs long after it is defined, and many times."""

import dis
import gc
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from io import IOBase
from itertools import pairwise
from types import BuiltinFunctionType, CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from attnproof.models.circuits.circuit import Circuit
from attnproof.models.numbers import Rational
from attnproof.models.terms.node import Term
from attnproof.models.transformer.model import Transformer
from attnproof.verify.runtime.neighbourhood import Neighbourhood, is_users, is_users_code
from attnproof.verify.tracing.registry import Made
from attnproof.verify.tracing.source import nested

_HOLD_NO_CODE = (Term, Transformer, Circuit, Neighbourhood, CodeType, FrameType, ModuleType)
_MOST_OBJECTS = 200_000


def is_built_in(function: Callable[..., object]) -> bool:
    return str(getattr(function, "__module__", "")).startswith("attnproof.")


def held_by(roots: Iterable[object]) -> Iterator[object]:
    """The roots and all that they hold: attributes, entries, closures and the user's classes."""
    pending, seen = list(roots), dict[int, object]()
    while pending and len(seen) < _MOST_OBJECTS:
        item = pending.pop()
        if id(item) in seen or isinstance(item, (Made, BuiltinFunctionType, *_HOLD_NO_CODE)):
            continue
        seen[id(item)] = item
        yield item
        inner: list[object]
        if isinstance(item, Bindings):
            continue
        if isinstance(item, FunctionType):
            inner = [*(item.__closure__ or ()), item.__defaults__, item.__kwdefaults__, vars(item)]
        elif isinstance(item, type):
            methods = [x for x in vars(item).values() if isinstance(x, FunctionType)]
            own = any(is_users_code(method.__globals__) for method in methods)
            inner = [*vars(item).values(), *item.__bases__] if own else []
        elif type(item) is dict and "__builtins__" in item:
            continue  # a module's globals, which a wrapper may hold
        else:
            inner = gc.get_referents(item)
        pending += [x for x in inner if not isinstance(x, str | Rational | float | None)]


class Bindings:
    """What the user's functions in an object read from around them, as it is now.

    That includes functions behind partials, methods, decorators and RASP programs, and the
    helpers that they call. A part that was made earlier, such as a `Spec`, brings its own record.
    """

    def __init__(self, owner: object) -> None:
        held = list(held_by([owner]))
        earlier = [pair for x in held if isinstance(x, Bindings) for pair in x._then]
        read: dict[FunctionType, dict[str, object]] = {}
        while new := [function for function in _users_functions(held) if function not in read]:
            read |= {function: _outer_values(function) for function in new}
            held = list(held_by(x for function in new for x in read[function].values()))
        self._then: list[tuple[FunctionType, dict[str, object]]] = [*earlier, *read.items()]

    def __reduce__(self) -> tuple[Any, ...]:
        """They are checked before a claim is digested or sent anywhere."""
        return Bindings, (None,)

    @property
    def held(self) -> list[object]:
        """All that the functions can reach through the variables that they read."""
        return list(held_by(x for _, values in self._then for x in values.values()))

    def complaint(self) -> tuple[str, str, int] | None:
        """Why a function would not say now what it said then, with its file and line."""
        for function, before in self._then:
            # In a notebook it is usual to rebuild a model and prove the same claim again.
            fixed = "__file__" in function.__globals__
            for name, now in _outer_values(function).items():
                if cause := _change(name, before.get(name, now) if fixed else now, now):
                    return cause, function.__code__.co_filename, function.__code__.co_firstlineno
        return None


def _users_functions(items: Iterable[object]) -> list[FunctionType]:
    return [x for x in items if isinstance(x, FunctionType) and is_users_code(x.__globals__)]


def _change(name: str, then: object, now: object) -> str | None:
    if isinstance(now, Iterator) and not isinstance(now, IOBase):
        return f"{name} is an iterator, which the claim's first run would use up; make a list"
    alike = type(then) is type(now) and isinstance(now, str | Rational | range) and then == now
    if then is now or alike:
        return None
    short = name.rpartition(".")[2]
    return (
        f"{name} was given another value after this claim was defined, and the claim "
        f"would read the last one; use two names, or add the argument {short}={name}"
    )


def _outer_values(function: FunctionType) -> dict[str, object]:
    """Those that it assigns itself, such as a counter, are left out."""
    own, known = function.__code__, function.__globals__
    loaded, attributes, stored = _names(own)
    values = {name: known[name] for name in loaded if name in known}
    for name, cell in zip(own.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not assigned yet
            values[name] = cell.cell_contents
    for name, attribute in attributes:
        module = values.get(name)
        if isinstance(module, ModuleType) and is_users(module) and attribute in vars(module):
            values[f"{name}.{attribute}"] = vars(module)[attribute]
    arguments = reversed(own.co_varnames[: own.co_argcount])
    defaults = zip(arguments, reversed(function.__defaults__ or ()), strict=False)
    kept = {name: x for name, x in values.items() if name not in stored}
    return kept | dict(defaults) | (function.__kwdefaults__ or {})


@lru_cache(maxsize=1024)
def _names(own: CodeType) -> tuple[list[str], list[tuple[str, str]], set[str]]:
    """The globals that are read, each `name.attribute` that is read, and what is assigned."""
    steps = [step for code in nested(own) for step in dis.get_instructions(code)]
    dotted = [
        (b.opname, a.argval, b.argval)
        for a, b in pairwise(steps)
        if a.opname in ("LOAD_GLOBAL", "LOAD_DEREF")
    ]
    return (
        [step.argval for step in steps if step.opname == "LOAD_GLOBAL"],
        [(name, key) for how, name, key in dotted if how in ("LOAD_ATTR", "LOAD_METHOD")],
        {step.argval for step in steps if step.opname in ("STORE_GLOBAL", "STORE_DEREF")}
        | {f"{name}.{key}" for how, name, key in dotted if how == "STORE_ATTR"},
    )
