"""A claim at one size: its inputs, and how to try one of them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import prod
from random import Random
from typing import Any, Literal, TypeAlias

from attnproof.models.circuits.circuit import Circuit
from attnproof.models.errors import InputError
from attnproof.models.numbers import Rational, ratio
from attnproof.models.terms import algebra
from attnproof.models.terms.node import Term, Value, variable
from attnproof.models.transformer.model import Transformer

Size: TypeAlias = Mapping[str, int]

# One exact number for each of a problem's variables: a rational, or an algebraic number.
Point: TypeAlias = tuple[Any, ...]


@dataclass(frozen=True)
class Variable:
    """A real or a whole number between inclusive bounds. A letter is its index in the alphabet."""

    name: str
    lower: Rational | None = None
    upper: Rational | None = None
    integer: bool = False

    @property
    def term(self) -> Term:
        return variable(self.name)

    @property
    def values(self) -> range | None:
        """All its values, if they are finitely many whole numbers."""
        if not self.integer or self.lower is None or self.upper is None:
            return None
        return range(-(-self.lower // 1), self.upper // 1 + 1)

    @property
    def bounds(self) -> Value:
        return algebra.conjoin(
            (
                self.lower is None or algebra.at_most(self.lower, self.term),
                self.upper is None or algebra.at_most(self.term, self.upper),
            )
        )

    def contains(self, x: Any) -> bool:
        if self.integer and not (isinstance(x, Rational) and x.denominator == 1):
            return False
        return bool(
            (self.lower is None or x >= self.lower) and (self.upper is None or x <= self.upper)
        )

    def sample(self, random: Random) -> Rational:
        """Small values, so that ties and zeros come up."""
        if (values := self.values) is not None:
            return random.randrange(values.start, values.stop)
        x = ratio(random.randint(-6, 6), 1 if self.integer else random.choice((1, 1, 2, 3, 7)))
        if self.contains(x):
            return x
        if self.lower is not None and self.upper is not None:
            return self.lower + (self.upper - self.lower) * ratio(random.randint(0, 12), 12)
        step = max(x, -x)
        return self.lower + step if self.lower is not None else (self.upper or 0) - step


@dataclass(frozen=True)
class Run:
    """A model and the concrete tokens that it was given, as the plain executor takes them."""

    model: Transformer
    tokens: tuple[Any, ...]


@dataclass(frozen=True)
class Divergence:
    """The first place where a run leaves the intended values."""

    layer: int  # from 1; 0 is the embedding
    token: int  # the position, from 0, markers included
    channel: str
    expected: Any
    actual: Any
    description: str = ""
    gate: int | None = None  # in the replay's first circuit


@dataclass(frozen=True)
class Replay:
    """What the plain executor made of one input. `excluded` means the assumptions fail there."""

    status: Literal["holds", "fails", "excluded", "undecided"]
    expected: Any = None
    actual: Any = None
    reason: str | None = None
    runs: tuple[Run, ...] = ()
    circuits: tuple[Circuit, ...] = ()
    divergence: Divergence | None = None
    margin: float | None = None  # how far from failing, roughly; it only steers searches
    notes: tuple[str, ...] = ()
    culprit: int = 0  # the run whose output breaks the claim
    skipped: bool = False  # some output was left free


class Problem(ABC):
    """Methods dispatch on the subclass. Whatever they find is checked through `replay`."""

    size: Size
    variables: tuple[Variable, ...]

    # Set this only if the claim says no more than "replay holds at every point". Enumeration
    # then counts as a proof, which would be false for, say, a claim about all sizes.
    points_are_everything = False
    skips_outputs = False  # known from its statement to ask nothing of some output

    @abstractmethod
    def replay(self, point: Point) -> Replay:
        """Try one input, using nothing that a method computed."""

    @abstractmethod
    def input_at(self, point: Point) -> Any:
        """The input as the user knows it: tokens, numbers, or a dict of them by name."""

    @abstractmethod
    def point_of(self, shown: Any) -> Point:
        """The inverse of `input_at`, from the input's JSON form."""

    def explain(self, point: Point, replay: Replay) -> Replay:
        """Add what is too costly to work out for every input, such as the divergence."""
        return replay

    def contradiction(self) -> Problem | None:
        """The problem "no input meets the assumptions", if there are assumptions."""
        return None

    def spot_checks(self, random: Random) -> Iterator[Replay]:
        """Independent numeric checks of a proof. The engine takes the first few."""
        while True:
            yield self.replay(self.sample(random))

    @property
    def replay_seconds(self) -> float:
        """Roughly what one replay costs."""
        return 1e-3

    def sample(self, random: Random) -> Point:
        return tuple(v.sample(random) for v in self.variables)

    def contains(self, point: Point) -> bool:
        return len(point) == len(self.variables) and all(
            v.contains(x) for v, x in zip(self.variables, point, strict=True)
        )

    @property
    def count(self) -> int | None:
        """The number of inputs, if finite."""
        ranges = [v.values for v in self.variables]
        if any(values is None for values in ranges):
            return None
        return prod(values.stop - values.start for values in ranges if values is not None)


class ProblemWithoutInputs(Problem):
    """No input refutes it, and only a method made for it can prove it. `why` is for the user."""

    def __init__(self, why: str) -> None:
        self.size, self.variables, self._why = {}, (), why

    def replay(self, point: Point) -> Replay:
        raise InputError(self._why)

    def input_at(self, point: Point) -> Any:
        raise InputError(self._why)

    def point_of(self, shown: Any) -> Point:
        raise InputError(self._why)

    def spot_checks(self, random: Random) -> Iterator[Replay]:
        return iter(())
