"""Runs a program's Python function on unknown numbers, once for each way through its branches."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from fractions import Fraction
from numbers import Integral
from typing import Any, NoReturn

from attnproof.models.numbers import Rational, tidy
from attnproof.models.terms import functions
from attnproof.models.terms.node import Term

RAISES = object()  # in place of a result

_MAX_PATHS = 256
_SIMPLE_DENOMINATOR = 10**6


class UntraceableError(BaseException):
    """No `except Exception` in the traced function may swallow this."""


class _Path:
    def __init__(self, given: Term, decisions: list[bool]) -> None:
        self.taken, self.decisions, self.asked = given, decisions, 0

    def decide(self, test: Term) -> bool:
        known = functions.all_of([self.taken, test]).value()
        if isinstance(test.value(), bool) or known is False:
            return known is not False
        if self.asked == len(self.decisions):
            if self.asked == _MAX_PATHS:
                raise UntraceableError("it branches too often")
            self.decisions.append(True)
        answer, self.asked = self.decisions[self.asked], self.asked + 1
        self.taken &= test if answer else ~test
        return answer


_path: ContextVar[_Path] = ContextVar("path")


def exactly(x: Any) -> Rational:
    """A float is the simple fraction that rounds to it, or else the decimal that it prints as."""
    if isinstance(x, Integral):
        return int(x)
    simple = Fraction(float(x)).limit_denominator(_SIMPLE_DENOMINATOR)
    return tidy(simple if float(simple) == x else Fraction(repr(float(x))))


def is_number(x: Any) -> bool:
    return type(x) is Unknown or isinstance(x, Integral) or (isinstance(x, float) and x - x == 0)


def term_of(x: Any) -> Term:
    return x.term if isinstance(x, Unknown) else functions.total([exactly(x)])


def _quotient(a: Term, b: Term) -> Term:
    """Dividing by 0 is a path of its own, which raises. On other paths the term stays defined."""
    path = _path.get()
    if path.decide(b == 0):
        raise ZeroDivisionError
    return a / (functions.where(b == 0, 1, b) if isinstance(b.value(), Term) else b)


def _arithmetic(apply: Callable[[Term, Term], Term]) -> tuple[Any, Any]:
    def forwards(self: Unknown, other: Any) -> Any:
        return Unknown(apply(self.term, term_of(other))) if is_number(other) else _refuse()

    def backwards(self: Unknown, other: Any) -> Any:
        return Unknown(apply(term_of(other), self.term)) if is_number(other) else _refuse()

    return forwards, backwards


def _comparison(apply: Callable[[Term, Term], Term], with_text: bool | None = None) -> Any:
    def compare(self: Unknown, other: Any) -> bool:
        if is_number(other):
            return _path.get().decide(apply(self.term, term_of(other)))
        if with_text is not None and isinstance(other, str | tuple | None):
            return with_text
        return _refuse()

    return compare


def _refuse(*_: object) -> NoReturn:
    raise UntraceableError("it needs the number itself")


class Unknown:
    """A position, a count or a mean. Its arithmetic is exact, and a comparison takes both ways."""

    def __init__(self, term: Term) -> None:
        self.term = term

    __add__, __radd__ = _arithmetic(lambda a, b: a + b)
    __sub__, __rsub__ = _arithmetic(lambda a, b: a - b)
    __mul__, __rmul__ = _arithmetic(lambda a, b: a * b)
    __truediv__, __rtruediv__ = _arithmetic(_quotient)
    __mod__, __rmod__ = _arithmetic(lambda a, b: a % b)
    __floordiv__, __rfloordiv__ = _arithmetic(lambda a, b: a // b)
    __pow__ = _arithmetic(lambda a, b: _refuse() if b < 0 else functions.power(a, b))[0]
    __eq__ = _comparison(lambda a, b: a == b, False)
    __ne__ = _comparison(lambda a, b: a != b, True)
    __lt__, __le__ = _comparison(lambda a, b: a < b), _comparison(lambda a, b: a <= b)
    __gt__, __ge__ = _comparison(lambda a, b: a > b), _comparison(lambda a, b: a >= b)
    __hash__ = __repr__ = __str__ = __format__ = __index__ = __float__ = __int__ = _refuse

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """`isinstance` asks this, and whether the number is an int or a float is not known."""
        return _refuse() if _path.get(None) else Unknown

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __neg__(self) -> Unknown:
        return Unknown(-self.term)

    def __abs__(self) -> Unknown:
        return Unknown(abs(self.term))

    def __floor__(self) -> Unknown:
        return Unknown(self.term // 1)


def paths(
    function: Callable[..., Any], arguments: Sequence[Any], given: Term
) -> Iterator[tuple[Any, Term]]:
    """Each result, with the condition under which it is returned. Raises `UntraceableError`."""
    decisions: list[bool] = []
    for _ in range(_MAX_PATHS):
        path = _Path(given, decisions)
        token = _path.set(path)
        try:
            result = function(*arguments)
        except ZeroDivisionError:
            result = RAISES
        except Exception as error:
            raise UntraceableError(f"{type(error).__name__}: {error}") from None
        finally:
            _path.reset(token)
        yield result, path.taken
        while decisions and not decisions[-1]:
            decisions.pop()
        if not decisions:
            return
        decisions[-1] = False
    raise UntraceableError("it branches too often")


def holds_unknown(value: Any) -> bool:
    if type(value) in (tuple, list):
        return any(map(holds_unknown, value))
    return isinstance(value, Unknown)


def moved(value: Any, move: Callable[[Term], Term]) -> Any:
    """The value, with each unknown number's term replaced."""
    if type(value) in (tuple, list):
        return type(value)(moved(x, move) for x in value)
    return Unknown(move(value.term)) if isinstance(value, Unknown) else value
