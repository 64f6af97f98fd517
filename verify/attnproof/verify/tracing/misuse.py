"""Refuses Python that would quietly mean something else on a stand-in than on a real value."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping, Set
from contextlib import contextmanager
from contextvars import ContextVar
from fractions import Fraction
from types import FrameType
from typing import Any

from attnproof.models.errors import InputError, SymbolicUseError
from attnproof.models.numbers import Rational
from attnproof.models.terms.letters import Letter, Word
from attnproof.models.terms.node import Term
from attnproof.models.terms.operand import Entrywise, Operand
from attnproof.verify.tracing.source import is_printing

_OWN_PACKAGES = ("attnproof.models.", "attnproof.verify.")
_NO_KEY = (
    "a symbolic value cannot be a dict key or a set member: write "
    "any_of(x == v for v in values), or lookup(index, values)"
)
_NO_TYPE = (
    "a symbolic value is only a stand-in, so its type says nothing about the input: "
    "compare it with ==, or write c.map(lambda token: isinstance(token, str))"
)

# The errors made so far in the run that is being watched.
_errors: ContextVar[list[InputError] | None] = ContextVar("errors", default=None)


@contextmanager
def watching(*, traced: bool = True) -> Iterator[None]:
    """Watch a run of the user's function. One that is not `traced` may catch its own errors."""
    errors: list[InputError] = []
    outer = _errors.set(errors)
    previous = [(kind, name, vars(kind).get(name)) for kind, name, _ in _REPLACEMENTS]
    for kind, name, method in _REPLACEMENTS:
        setattr(kind, name, method)
    try:
        yield
    finally:
        _errors.reset(outer)
        for kind, name, original in previous:
            if original is None:
                delattr(kind, name)
            else:
                setattr(kind, name, original)
    for error in errors:
        # A traceback starts at the frame that caught the error.
        caught = error.__traceback__ and not _is_own(error.__traceback__.tb_frame)
        if caught and (traced or isinstance(error, SymbolicUseError)):
            error.cause += ". The claim caught this error, which a real input would not raise"
            raise error


def _is_own(frame: FrameType) -> bool:
    return bool(frame.f_globals.get("__name__", "").startswith(_OWN_PACKAGES))


_make_error = InputError.__init__


def _noted(error: InputError, *given: Any, **named: Any) -> None:
    _make_error(error, *given, **named)
    if (errors := _errors.get()) is not None:
        errors.append(error)


def _hash(term: Term) -> int:
    """Terms hash by identity, so `x in {0, 1}` would be False whatever x is."""
    if not _is_own(sys._getframe(1)):
        raise SymbolicUseError(_NO_KEY)
    return object.__hash__(term)


def _text(x: Term | Word) -> str:
    """The text of a variable is its name, which holds none of its digits."""
    caller = sys._getframe(1)
    constant = isinstance(x, Term) and x.value() is not x
    if not (constant or _is_own(caller) or is_printing(caller)):
        raise SymbolicUseError(
            "a symbolic value cannot be text: compare its entries, or print() it to look at it"
        )
    return repr(x)


def _joining(join: Callable[[Word, Any], Word]) -> Callable[[Word, Any], Word]:
    """A list plus an array is added entry by entry, and a `Word` would be joined to it."""

    def checked(word: Word, other: Any) -> Word:
        if isinstance(other, Entrywise) or hasattr(other, "shape"):
            raise SymbolicUseError(
                "+ joins symbolic sequences; to add an array entry by entry, write Vector(x) + b"
            )
        return join(word, other)

    return checked


_REPLACEMENTS: list[tuple[type, str, object]] = [
    (InputError, "__init__", _noted),
    (Term, "__hash__", _hash),
    (Term, "__str__", _text),
    (Word, "__str__", _text),
    (Word, "__add__", _joining(Word.__add__)),
    (Word, "__radd__", _joining(Word.__radd__)),
]


# `rewriting` compiles the user's code to call the functions below.


def invert(x: Any) -> Any:
    """`~x`"""
    if isinstance(x, bool):
        raise InputError(f"on a Python bool, ~{x} is the number {-1 - x}; write negate(condition)")
    return ~x


def same(a: object, b: object) -> bool:
    """`a is b`"""
    if a is b or _errors.get() is None:
        return a is b
    for x, y in ((a, b), (b, a)):
        if isinstance(x, Operand) and isinstance(y, Operand | str | Rational):
            raise SymbolicUseError("`is` does not look at a symbolic value: write == or !=")
    return False


def contains(x: object, container: Any) -> bool:
    """`x in container`"""
    _refuse_as_key(x, container)
    return x in container


def get(method: Callable[..., object], *arguments: object) -> object:
    """`table.get(x, ...)`"""
    for x in arguments[:1]:
        _refuse_as_key(x, getattr(method, "__self__", None))
    return method(*arguments)


def _refuse_as_key(x: object, container: object) -> None:
    """Outside a claim a table may be keyed by terms, but no term is found among plain values."""
    if isinstance(x, Term) and isinstance(container, Set | Mapping):
        plain = container and not any(isinstance(key, Term) for key in container)
        if plain or _errors.get() is not None:
            raise SymbolicUseError(_NO_KEY)


def is_instance(x: object, kinds: Any) -> bool:
    """`isinstance(x, kinds)`"""
    if isinstance(x, kinds):
        return True
    watched = isinstance(x, Operand | Word) and _errors.get() is not None
    if watched and any(isinstance(value, kinds) for value in _examples(x)):
        raise SymbolicUseError(_NO_TYPE)
    return False


def _examples(x: object) -> list[object]:
    """A real value of each type that x may stand for."""
    if isinstance(x, Letter):
        return [*x.cases]
    if isinstance(x, Term):
        return [True] if x.is_bool else [0, Fraction(1, 2)]
    return [[], ()]


def typed(x: object) -> object:
    """The operand of `type(x) == ...`, or the subject of a `match` that tests types."""
    entries = x if isinstance(x, list | tuple) else [x]
    if _errors.get() is not None and any(isinstance(y, Operand | Word) for y in entries):
        raise SymbolicUseError(_NO_TYPE)
    return x


def handling() -> None:
    """The start of an `except` block, which must not be there because of a stand-in."""
    error = sys.exception()
    if _errors.get() is None or not isinstance(error, TypeError | AttributeError):
        return
    words = str(error).replace("'", " ").split()
    stand_ins = {Word.__name__, *(kind.__name__ for kind in Operand.__subclasses__())}
    if not isinstance(error, InputError) and stand_ins.intersection(words):
        raise SymbolicUseError(f"the claim caught an error that a stand-in caused: {error}")
