"""A stack of unknown depth, as quantified SMT-LIB. Running `Rules` on it writes the proof."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from itertools import count
from typing import Any, Literal, NoReturn, TypeAlias

from attnproof.models.errors import InputError, SymbolicUseError
from attnproof.models.numbers import Rational
from attnproof.verify.backends.smtlib import numeral

Sort: TypeAlias = Literal["Int", "Real", "Bool"]


@dataclass(frozen=True, eq=False)
class Smt:
    """An expression as text. Its operators mean what Python's do on ints, Fractions and bools."""

    text: str
    sort: Sort

    def _number(self, sort: Sort) -> str:
        if self.sort == "Bool":
            return f"(ite {self.text} 1 0)" if sort == "Int" else f"(ite {self.text} 1.0 0.0)"
        return self.text if self.sort == sort else f"(to_real {self.text})"

    def _arithmetic(self, operator: str, other: object, *, compares: bool = False) -> Smt:
        right = smt(other)
        sort: Sort = "Real" if "Real" in (self.sort, right.sort) else "Int"
        text = f"({operator} {self._number(sort)} {right._number(sort)})"
        return Smt(text, "Bool" if compares else sort)

    def _logic(self, operator: str, other: object) -> Smt:
        return Smt(f"({operator} {condition(self).text} {condition(other).text})", "Bool")

    def __add__(self, other: object) -> Smt:
        return self._arithmetic("+", other)

    def __sub__(self, other: object) -> Smt:
        return self._arithmetic("-", other)

    def __rsub__(self, other: object) -> Smt:
        return smt(other) - self

    def __mod__(self, modulus: int) -> Smt:
        if self.sort != "Int" or type(modulus) is not int or modulus <= 0:
            raise InputError("only an index can be taken modulo a number, which must be positive")
        return Smt(f"(mod {self.text} {modulus})", "Int")

    def __eq__(self, other: object) -> Smt:  # type: ignore[override]
        if self.sort == smt(other).sort == "Bool":
            return self._logic("=", other)
        return self._arithmetic("=", other, compares=True)

    def __ne__(self, other: object) -> Smt:  # type: ignore[override]
        return negated(self == other)

    def __lt__(self, other: object) -> Smt:
        return self._arithmetic("<", other, compares=True)

    def __le__(self, other: object) -> Smt:
        return self._arithmetic("<=", other, compares=True)

    def __gt__(self, other: object) -> Smt:
        return self._arithmetic(">", other, compares=True)

    def __ge__(self, other: object) -> Smt:
        return self._arithmetic(">=", other, compares=True)

    def __and__(self, other: object) -> Smt:
        return self._logic("and", other)

    def __or__(self, other: object) -> Smt:
        return self._logic("or", other)

    __radd__, __rand__, __ror__ = __add__, __and__, __or__

    def choose(self, then: Smt, otherwise: int) -> Smt:
        other = smt(otherwise)._number(then.sort)
        return Smt(f"(ite {condition(self).text} {then.text} {other})", then.sort)

    def __bool__(self) -> NoReturn:
        raise SymbolicUseError("stack rules cannot branch on a value: write & and | instead")


def smt(x: object) -> Smt:
    if isinstance(x, Smt):
        return x
    if isinstance(x, bool):
        return Smt("true" if x else "false", "Bool")
    if isinstance(x, int):
        return Smt(str(x) if x >= 0 else f"(- {-x})", "Int")
    if isinstance(x, Rational):
        return Smt(numeral(x), "Real")
    raise InputError(f"stack rules compute with ints and Fractions, not {x!r}")


def condition(x: object) -> Smt:
    if smt(x).sort != "Bool":
        raise InputError("stack rules use & and | on conditions only")
    return smt(x)


def negated(x: object) -> Smt:
    return Smt(f"(not {condition(x).text})", "Bool")


class Query:
    """Declarations, and the facts that define auxiliary constants."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._names = (f"v{k}" for k in count())
        self._open_quantifiers = 0

    def constant(self, sort: Sort) -> Smt:
        if self._open_quantifiers:
            # One constant could not depend on the bound index, so its facts might be contradictory.
            raise InputError("stack rules cannot call descend() inside some() or every()")
        name = next(self._names)
        self._lines.append(f"(declare-const {name} {sort})")
        return Smt(name, sort)

    def function(self, indices: int, sort: Sort) -> Callable[..., Smt]:
        name = next(self._names)
        self._lines.append(f"(declare-fun {name} ({' '.join(['Int'] * indices)}) {sort})")
        return lambda *at: Smt(f"({name} {' '.join(smt(k).text for k in at)})", sort)

    def sequence(self) -> Callable[[Smt], Smt]:
        return self.function(1, "Real")

    def assume(self, fact: object) -> None:
        self._lines.append(f"(assert {condition(fact).text})")

    def quantified(self, quantifier: str, body: Callable[[Smt], object]) -> Smt:
        index = Smt(next(self._names), "Int")
        self._open_quantifiers += 1
        text = condition(body(index)).text
        self._open_quantifiers -= 1
        return Smt(f"({quantifier} (({index.text} Int)) {text})", "Bool")

    def text(self, *facts: object) -> str:
        asserted = [f"(assert {condition(fact).text})" for fact in facts]
        return "\n".join([*self._lines, *asserted, ""])


class UnboundedStack:
    """Any stack: an uninterpreted function from indices to reals, and a depth."""

    def __init__(self, query: Query, depth: object) -> None:
        self.query, self.depth, self._entry = query, smt(depth), query.sequence()
        self.gapless = smt(True)  # must be proved, or `place` would differ from a list's

    def prefix(self, depth: object) -> UnboundedStack:
        other = copy(self)
        other.depth = smt(depth)
        return other

    def at(self, index: object) -> Smt:
        return self._entry(smt(index))

    def some(self, test: Callable[[Smt], Any]) -> Smt:
        return self.query.quantified("exists", lambda k: (k >= 0) & (k < self.depth) & test(k))

    def every(self, test: Callable[[Smt], Any]) -> Smt:
        return self.query.quantified("forall", lambda k: (k < 0) | (k >= self.depth) | test(k))

    def descend(self, start: object, test: Callable[[Smt], Any]) -> Smt:
        """The loop always ends, so exactly one value meets these facts, whatever the test."""
        first, stop = smt(start), self.query.constant("Int")
        self.query.assume(
            (stop <= first) & (stop % 2 == first % 2) & ((stop >= 0) | (stop == first))
        )
        self.query.assume((stop < 2) | negated(test(stop)))
        # Indexed by where each step lands, so that the entries it reads serve as triggers.
        self.query.assume(
            self.query.quantified(
                "forall", lambda k: (k < stop) | (k >= first) | (k % 2 != first % 2) | test(k + 2)
            )
        )
        return stop

    def place(self, index: object, x: object) -> None:
        cut, old, value = smt(index), self._entry, (smt(x) + Smt("0.0", "Real")).text
        self.gapless &= (cut >= 0) & (cut <= self.depth)
        beyond = self.query.sequence()  # a list keeps nothing of the entries that it drops

        def entry(k: Smt) -> Smt:
            other = f"(ite {(k < cut).text} {old(k).text} {beyond(k).text})"
            return Smt(f"(ite {(k == cut).text} {value} {other})", "Real")

        self._entry = entry
        self.depth = cut + 1
