"""Input spaces. One list of variables serves solvers, enumeration and shrinking alike."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from attnproof.models.errors import InputError
from attnproof.models.numbers import Rational, number_text
from attnproof.models.terms.functions import as_constant
from attnproof.models.terms.letters import Letter, Token, Word, check_alphabet, outside_alphabet
from attnproof.models.terms.node import Value, lift
from attnproof.verify.problems.exact_json import number_from_json, to_json
from attnproof.verify.problems.problem import Point, Size, Variable
from attnproof.verify.problems.sizes import AllLengths, asks_for_all, size_values


class LengthOf(tuple[int, ...]):
    """In place of a space's own lengths: always that of another argument."""

    argument: str


def length_of(argument: str) -> LengthOf:
    """As in `@claim(u=words("ab", length=range(9)), v=words("ab", length=length_of("u")))`."""
    link = LengthOf()
    link.argument = argument
    return link


def _lengths(length: int | str | Iterable[int]) -> Sequence[int]:
    if isinstance(length, AllLengths) or asks_for_all(length):
        return AllLengths(range(1, 9))
    return length if isinstance(length, LengthOf) else size_values(length)


def _same_length(lengths: Sequence[int] | None) -> str:
    return f", as long as {lengths.argument}" if isinstance(lengths, LengthOf) else ""


class Space(ABC):
    """The values that one argument of a claim ranges over. `size` has the keys of `sizes`."""

    @property
    @abstractmethod
    def sizes(self) -> Mapping[str, Sequence[int]]: ...

    @abstractmethod
    def describe(self) -> str: ...

    @abstractmethod
    def variables(self, name: str, size: Size) -> list[Variable]: ...

    @abstractmethod
    def stand_in(self, values: Sequence[Value]) -> Any:
        """What the claim's function is given, from the variables' terms or from one point."""

    @abstractmethod
    def plain(self, point: Point) -> Any:
        """One input as ordinary Python values."""

    @abstractmethod
    def point(self, shown: Any) -> Point:
        """The inverse of `plain`, from the JSON form."""

    def claim_type(self) -> Callable[..., Any] | None:
        """The kind of claim that this space needs, if its members differ in structure."""
        return None


@dataclass(frozen=True)
class Words(Space):
    alphabet: tuple[Token, ...]
    lengths: Sequence[int]

    @property
    def sizes(self) -> Mapping[str, Sequence[int]]:
        return {"length": self.lengths}

    def describe(self) -> str:
        return (
            f"all words over {{{', '.join(map(repr, self.alphabet))}}}{_same_length(self.lengths)}"
        )

    def variables(self, name: str, size: Size) -> list[Variable]:
        last = len(self.alphabet) - 1
        return [Variable(f"{name}[{i}]", 0, last, integer=True) for i in range(size["length"])]

    def stand_in(self, values: Sequence[Value]) -> Word:
        return Word(Letter.at(value, self.alphabet) for value in values)

    def plain(self, point: Point) -> list[Token]:
        return [self.alphabet[index] for index in point]

    def point(self, shown: Any) -> Point:
        written = [to_json(token) for token in self.alphabet]
        for token in _as_list(shown):
            if token not in written:
                raise outside_alphabet(token, self.alphabet)
        return tuple(written.index(token) for token in shown)


@dataclass(frozen=True)
class Numbers(Space):
    """One number, or with `lengths` a sequence of numbers, or of vectors of `width` numbers."""

    lower: Rational | None
    upper: Rational | None
    integer: bool
    lengths: Sequence[int] | None = None
    width: int | None = None

    def __post_init__(self) -> None:
        if self.lower is not None and self.upper is not None and self.lower > self.upper:
            raise InputError(
                f"no number lies between {number_text(self.lower)} and {number_text(self.upper)}"
            )
        if self.integer and not all(isinstance(b, int | None) for b in (self.lower, self.upper)):
            raise InputError("the bounds of integers() are whole numbers")
        if self.width is not None and (self.lengths is None or self.width < 1):
            raise InputError("width is at least 1, and needs a length")

    @property
    def sizes(self) -> Mapping[str, Sequence[int]]:
        return {} if self.lengths is None else {"length": self.lengths}

    def describe(self) -> str:
        text = "integers" if self.integer else "reals"
        text += "" if self.lower is None else f" from {number_text(self.lower)}"
        text += "" if self.upper is None else f" up to {number_text(self.upper)}"
        text = text if self.width is None else f"vectors of {self.width} {text}"
        return (
            f"all {text}"
            if self.lengths is None
            else f"all sequences of {text}{_same_length(self.lengths)}"
        )

    def variables(self, name: str, size: Size) -> list[Variable]:
        names = [name] if self.lengths is None else [f"{name}[{i}]" for i in range(size["length"])]
        if self.width is not None:
            names = [f"{each}[{k}]" for each in names for k in range(self.width)]
        return [Variable(each, self.lower, self.upper, self.integer) for each in names]

    def stand_in(self, values: Sequence[Value]) -> Any:
        return self._shaped([lift(value) for value in values], Word)

    def plain(self, point: Point) -> Any:
        exact = [Fraction(x) if isinstance(x, int) and not self.integer else x for x in point]
        return self._shaped(exact, list)

    def point(self, shown: Any) -> Point:
        items = [shown] if self.lengths is None else _as_list(shown)
        if self.width is not None:
            items = [x for row in items for x in _as_list(row)]
        return tuple(map(number_from_json, items))

    def _shaped(self, items: list[Any], sequence: type) -> Any:
        if self.lengths is None:
            return items[0]
        if self.width is None:
            return sequence(items)
        return sequence(
            sequence(items[i : i + self.width]) for i in range(0, len(items), self.width)
        )


def _as_list(shown: Any) -> list[Any]:
    if not isinstance(shown, list):
        raise InputError(f"expected a list of tokens, not {shown!r}")
    return shown


def words(alphabet: Iterable[Token], *, length: int | str | Iterable[int]) -> Words:
    """All words over an alphabet, at these lengths."""
    return Words(check_alphabet(alphabet), _lengths(length))


def reals(
    lower: object = None,
    upper: object = None,
    *,
    length: int | str | Iterable[int] | None = None,
    width: int | None = None,
) -> Numbers:
    """A real number between inclusive bounds; with `length`, a sequence of them."""
    return _numbers(lower, upper, False, length, width)


def integers(
    lower: object = None,
    upper: object = None,
    *,
    length: int | str | Iterable[int] | None = None,
    width: int | None = None,
) -> Numbers:
    """A whole number between inclusive bounds; with `length`, a sequence of them."""
    return _numbers(lower, upper, True, length, width)


def _numbers(
    lower: object,
    upper: object,
    integer: bool,
    length: int | str | Iterable[int] | None,
    width: int | None,
) -> Numbers:
    low, high = (None if b is None else as_constant(b, "a bound") for b in (lower, upper))
    return Numbers(low, high, integer, None if length is None else _lengths(length), width)
