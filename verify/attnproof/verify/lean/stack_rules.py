"""The rules of an extremum stack as Lean source, written by running them on text."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import Any, Literal, NoReturn, TypeAlias

from attnproof.models.numbers import Rational
from attnproof.verify.lean.syntax import NotExportableError, numeral

Sort: TypeAlias = Literal["Int", "K", "Prop"]

# How tightly each operator binds in Lean.
_ATOM, _APPLICATION, _COMPARISON, _OPEN = 100, 90, 50, 0
_LEVELS = {"%": 70, "+": 65, "-": 65, "∧": 35, "∨": 30, "↔": 20}


@dataclass(frozen=True, eq=False)
class Text:
    """Its operators mean what Python's do on ints, Fractions and bools."""

    text: str
    sort: Sort
    level: int = _ATOM
    is_numeral: bool = False  # so Lean would guess its type

    def above(self, level: int) -> str:
        """As an operand of something that binds this tightly."""
        return self.text if self.level > level else f"({self.text})"

    def number(self, sort: Sort) -> Text:
        if self.sort == "Prop":
            return Text(f"(if {self.text} then 1 else 0 : {sort})", sort)
        if self.sort == sort or self.is_numeral:
            return self
        return Text(f"(({self.text} : Int) : K)", sort)

    def _arithmetic(self, operator: str, other: object, *, compares: bool = False) -> Text:
        right = as_text(other)
        sort: Sort = "K" if "K" in (self.sort, right.sort) else "Int"
        level = _COMPARISON if compares else _LEVELS[operator]
        left = f"({self.text} : {sort})" if self.is_numeral else self.number(sort).above(level)
        text = f"{left} {operator} {right.number(sort).above(level)}"
        return Text(text, "Prop" if compares else sort, level)

    def _logic(self, operator: str, other: object) -> Text:
        left, right = (condition(x).above(_LEVELS["∧"]) for x in (self, other))
        return Text(f"{left} {operator} {right}", "Prop", _LEVELS[operator])

    def __add__(self, other: object) -> Text:
        return self._arithmetic("+", other)

    def __sub__(self, other: object) -> Text:
        return self._arithmetic("-", other)

    def __rsub__(self, other: object) -> Text:
        return as_text(other) - self

    def __mod__(self, modulus: int) -> Text:
        if self.sort != "Int" or type(modulus) is not int or modulus <= 0:
            raise NotExportableError("its rules take a remainder of something that is no index")
        return self._arithmetic("%", modulus)

    def __eq__(self, other: object) -> Text:  # type: ignore[override]
        if self.sort == as_text(other).sort == "Prop":
            return self._logic("↔", other)
        return self._arithmetic("=", other, compares=True)

    def __ne__(self, other: object) -> Text:  # type: ignore[override]
        return Text(f"(¬({(self == other).text}))", "Prop")

    def __lt__(self, other: object) -> Text:
        return self._arithmetic("<", other, compares=True)

    def __le__(self, other: object) -> Text:
        return self._arithmetic("≤", other, compares=True)

    def __gt__(self, other: object) -> Text:
        return self._arithmetic(">", other, compares=True)

    def __ge__(self, other: object) -> Text:
        return self._arithmetic("≥", other, compares=True)

    def __and__(self, other: object) -> Text:
        return self._logic("∧", other)

    def __or__(self, other: object) -> Text:
        return self._logic("∨", other)

    __radd__, __rand__, __ror__ = __add__, __and__, __or__

    def __bool__(self) -> NoReturn:
        raise NotExportableError("its rules branch on a value")


def as_text(x: object) -> Text:
    if isinstance(x, Text):
        return x
    if isinstance(x, bool):
        return Text(str(x), "Prop")
    if isinstance(x, int):
        return Text(numeral(x) if x >= 0 else f"({numeral(x)})", "Int", is_numeral=True)
    if isinstance(x, Rational):
        return Text(f"({numeral(x)} : K)", "K")
    raise NotExportableError(f"its rules compute with a {type(x).__name__}")


def condition(x: object) -> Text:
    if as_text(x).sort != "Prop":
        raise NotExportableError("its rules use a number as a condition")
    return as_text(x)


def argument(x: object) -> str:
    """A number of the field, as a function's argument."""
    return as_text(x).number("K").above(_APPLICATION)


def _index(x: object) -> str:
    if as_text(x).sort == "K":
        raise NotExportableError("its rules use a sample as an index")
    return as_text(x).number("Int").above(_APPLICATION)


class TextStack:
    """The `Entries` of the list that Lean's expression `text` gives."""

    def __init__(self, text: str) -> None:
        self.text, self._names = text, (f"k{number}" for number in count())

    @property
    def depth(self) -> Text:
        return Text(f"depth {self.text}", "Int", _APPLICATION)

    def at(self, index: object) -> Text:
        return Text(f"entry {self.text} {_index(index)}", "K", _APPLICATION)

    def some(self, test: Callable[[Text], Any]) -> Text:
        return Text(f"AtSome {self.text} {self._function(test)}", "Prop", _OPEN)

    def every(self, test: Callable[[Text], Any]) -> Text:
        return Text(f"AtEvery {self.text} {self._function(test)}", "Prop", _OPEN)

    def descend(self, start: object, test: Callable[[Text], Any]) -> Text:
        return Text(f"descend\n    {_index(start)} {self._function(test)}", "Int", _OPEN)

    def place(self, index: object, x: object) -> None:
        self.text = f"(place {self.text} {_index(index)} {argument(x)})"

    def _function(self, test: Callable[[Text], Any]) -> str:
        name = next(self._names)
        return f"fun ({name} : Int) =>\n    {condition(test(Text(name, 'Int'))).text}"
