"""The checks of `misuse` for a helper, which may serve both plain values and stand-ins.

Such a helper tests a type, and gives a stand-in a symbolic result. So a test of a type is refused
only if its function then returns nothing symbolic, or if the answer depends on the input.
"""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType
from typing import Any

from attnproof.models.errors import SymbolicUseError
from attnproof.models.numbers import Rational
from attnproof.models.terms.letters import Letter, Word
from attnproof.models.terms.node import Term
from attnproof.models.terms.operand import Operand
from attnproof.verify.tracing import misuse
from attnproof.verify.tracing.misuse import contains, get, invert, same

__all__ = ["contains", "get", "handling", "invert", "is_instance", "returned", "same", "typed"]

_STAND_INS = (Operand, Word, list)
_doubts: ContextVar[dict[FrameType, SymbolicUseError] | None] = ContextVar("doubts", default=None)


@contextmanager
def collecting() -> Iterator[None]:
    doubts: dict[FrameType, SymbolicUseError] = {}
    outer = _doubts.set(doubts)
    try:
        yield
    finally:
        _doubts.reset(outer)
    for error in doubts.values():
        raise SymbolicUseError(error.cause, error.file, error.line)


def _checked(check: Callable[..., Any], *operands: Any, otherwise: object) -> Any:
    try:
        return check(*operands)
    except SymbolicUseError as error:
        doubts, helper = _doubts.get(), sys._getframe(2)
        if doubts is None or any(map(_has_several_types, operands)):
            raise
        # On known values, as in a replay, a right result is no more symbolic than a wrong one.
        tested = operands[:1] or [x for x in helper.f_locals.values() if isinstance(x, _STAND_INS)]
        if not _is_fixed(tested):
            error.file, error.line = helper.f_code.co_filename, helper.f_lineno
            doubts.setdefault(helper, error)
        return otherwise


def _has_several_types(x: object) -> bool:
    return isinstance(x, Letter) and len({*map(type, x.cases)}) > 1


def _is_fixed(x: object) -> bool:
    """Whether it is plain data, or a stand-in for one known value."""
    if isinstance(x, Term):
        return x.value() is not x
    if isinstance(x, Letter | Mapping):
        x = [*(x.cases if isinstance(x, Letter) else x).values()]
    if isinstance(x, list | tuple | set):
        return all(map(_is_fixed, x))
    return isinstance(x, str | Rational | float | None)


def is_instance(x: object, kinds: Any) -> Any:
    return _checked(misuse.is_instance, x, kinds, otherwise=False)


def typed(x: object) -> Any:
    return _checked(misuse.typed, x, otherwise=x)


def handling() -> None:
    _checked(misuse.handling, otherwise=None)


def returned(x: object) -> object:
    """`return x`"""
    if (doubts := _doubts.get()) and not _is_fixed(x):
        doubts.pop(sys._getframe(1), None)
    return x
