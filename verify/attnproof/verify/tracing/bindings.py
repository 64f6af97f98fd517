"""The outer variables that a claim reads. It runs long after it is defined, and many times."""

import dis
import gc
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from io import IOBase
from types import BuiltinFunctionType, CodeType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from attnproof.models.circuits.circuit import Circuit
from attnproof.models.numbers import Rational
from attnproof.models.terms.node import Term
from attnproof.models.transformer.model import Transformer
from attnproof.verify.runtime.neighbourhood import Neighbourhood, is_users, is_users_code
from attnproof.verify.tracing.contents import Contents, Uses, alike, is_plain
from attnproof.verify.tracing.registry import Made
from attnproof.verify.tracing.source import nested

_HOLD_NO_CODE = (Term, Transformer, Circuit, Neighbourhood, CodeType, FrameType, ModuleType)
_MOST_OBJECTS = 200_000
_OUTER_LOADS, _ATTRIBUTE_LOADS = ("LOAD_GLOBAL", "LOAD_DEREF"), ("LOAD_ATTR", "LOAD_METHOD")
_LOADS = (*_OUTER_LOADS, *_ATTRIBUTE_LOADS, "LOAD_FAST")
_WRITES = ("STORE_SUBSCR", "STORE_SLICE", "STORE_ATTR", "DELETE_SUBSCR", "DELETE_ATTR")
_WRITING_METHODS = frozenset(
    {"append", "appendleft", "extend", "insert", "add", "update", "setdefault", "sort", "reverse"}
    | {"pop", "popleft", "popitem", "remove", "discard", "clear"}
)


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
        parts, read = [x for x in held if isinstance(x, Bindings)], _reached(held)
        earlier = [pair for part in parts for pair in part._then]
        self._then: list[tuple[FunctionType, dict[str, object]]] = [*earlier, *read.values.items()]
        self._contents: list[tuple[FunctionType, Contents]] = [
            pair for part in parts for pair in part._contents
        ]
        if fixed := [function for function in read.values if _is_in_a_file(function)]:
            named = [pair for function in fixed for pair in read.values[function].items()]
            given = (x for x in held if isinstance(x, partial) or is_plain(x))
            named += [(f"a {type(x).__name__} that this function is given", x) for x in given]
            contents = Contents(named, _uses(read), [x for _, x in self._contents])
            self._contents.append((fixed[0], contents))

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
            fixed = _is_in_a_file(function)
            for name, now in _outer_values(function).items():
                if cause := _change(name, before.get(name, now) if fixed else now, now):
                    return cause, *_place(function)
        for function, contents in self._contents:
            if (changed := contents.changed()) is not None:
                cause = (
                    f"{changed} was changed in place for a later claim, and this one would read "
                    "it as it is now; give each claim a copy of its own"
                )
                return cause, *_place(function)
        return None


class _Reached(NamedTuple):
    values: dict[FunctionType, dict[str, object]]  # that each function reads from around it
    methods: set[object]  # the functions behind bound methods


def _reached(held: list[object]) -> _Reached:
    found = _Reached({}, set())
    while new := [function for function in _users_functions(held) if function not in found.values]:
        found.methods.update(x.__func__ for x in held if isinstance(x, MethodType))
        found.values.update((function, _outer_values(function)) for function in new)
        held = list(held_by(x for function in new for x in found.values[function].values()))
    return found


def functions_behind(owner: object) -> list[FunctionType]:
    """The user's functions that it holds, and those that they may call."""
    return [*_reached(list(held_by([owner]))).values]


def _uses(reached: _Reached) -> Uses:
    """Without the methods that nothing calls."""
    codes = [code for function in reached.values for code in nested(function.__code__)]
    called = {name for code in codes for name in code.co_names}
    running = [
        _names(f.__code__)
        for f in reached.values
        if f.__name__ not in ("__init__", "__post_init__")
        if f.__name__ in called
        or f.__name__.startswith("__")
        or f in reached.methods
        or f.__code__.co_varnames[:1] != ("self",)
    ]
    return Uses(
        {name for names in running for name in names.uses.read},
        {name for names in running for name in names.uses.read_whole},
        {name for names in running for name in names.uses.listed},
        {name for names in running for name in names.uses.written},
    )


def _is_in_a_file(function: FunctionType) -> bool:
    """In a notebook it is usual to rebuild a model and prove the same claim again."""
    return "__file__" in function.__globals__


def _place(function: FunctionType) -> tuple[str, int]:
    return function.__code__.co_filename, function.__code__.co_firstlineno


def _users_functions(items: Iterable[object]) -> list[FunctionType]:
    return [x for x in items if isinstance(x, FunctionType) and is_users_code(x.__globals__)]


def _change(name: str, then: object, now: object) -> str | None:
    if isinstance(now, Iterator) and not isinstance(now, IOBase):
        return f"{name} is an iterator, which the claim's first run would use up; make a list"
    if alike(then, now):
        return None
    short = name.rpartition(".")[2]
    return (
        f"{name} was given another value after this claim was defined, and the claim "
        f"would read the last one; use two names, or add the argument {short}={name}"
    )


def _outer_values(function: FunctionType) -> dict[str, object]:
    """Those that it assigns itself, such as a counter, are left out."""
    own, known = function.__code__, function.__globals__
    loaded, attributes, stored, _ = _names(own)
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


class _Names(NamedTuple):
    loaded: list[str]  # globals
    attributes: list[tuple[str, str]]  # ("a", "b") and then ("a.b", "c"), where a.b.c is read
    stored: set[str]
    uses: Uses


@lru_cache(maxsize=1024)
def _names(own: CodeType) -> _Names:
    steps = [step for code in nested(own) for step in dis.get_instructions(code)]
    steps = [step for step in steps if step.opname != "EXTENDED_ARG"]
    names, path = _Names([], [], set(), _uses_in(steps)), None
    for step in steps:
        if step.opname == "LOAD_GLOBAL":
            names.loaded.append(step.argval)
        elif step.opname in ("STORE_GLOBAL", "STORE_DEREF"):
            names.stored.add(step.argval)
        elif step.opname == "STORE_ATTR" and path:
            names.stored.add(f"{path}.{step.argval}")
        if step.opname in _ATTRIBUTE_LOADS and path:
            names.attributes.append((path, step.argval))
            path += f".{step.argval}"
        else:
            path = step.argval if step.opname in _OUTER_LOADS else None
    return names


def _uses_in(steps: list[dis.Instruction]) -> Uses:
    loads = [(k, step) for k, step in enumerate(steps) if step.opname in _LOADS]
    # The parts of a target, as in a.b[k] = x or a.b.append(x), start at one place in the source.
    targets = {_start(step) for step in steps if _writes(step)}
    named = (x for x in steps if x.opname in (*_LOADS, "STORE_ATTR") and x.opname != "LOAD_FAST")
    return Uses(
        {step.argval for _, step in loads},
        {step.argval for k, step in loads if not _is_index(steps[k + 1 : k + 3])},
        {step.argval for k, step in loads if _lists(steps[k + 1])},
        {step.argval for step in named if _start(step) in targets},
    )


def _is_index(steps: list[dis.Instruction]) -> bool:
    """Whether they take one entry, by a variable or by a constant that counts from the start."""
    if len(steps) < 2 or steps[1].opname != "BINARY_SUBSCR":
        return False
    index = steps[0].argval
    return steps[0].opname in _LOADS or (isinstance(index, int) and index >= 0)


def _lists(step: dis.Instruction) -> bool:
    by_method = step.opname in _ATTRIBUTE_LOADS and step.argval in ("keys", "values", "items")
    return by_method or step.opname == "GET_ITER"


def _writes(step: dis.Instruction) -> bool:
    by_method = step.opname in _ATTRIBUTE_LOADS and step.argval in _WRITING_METHODS
    return by_method or step.opname in _WRITES


def _start(step: dis.Instruction) -> object:
    return step.positions and (step.positions.lineno, step.positions.col_offset)
