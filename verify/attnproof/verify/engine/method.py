"""What a method is, and what it can find. The engine checks a finding before it is a verdict."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, TypeAlias, TypeVar

from attnproof.verify.problems.problem import Point, Problem
from attnproof.verify.runtime.work import Work

P = TypeVar("P", bound=Problem)


@dataclass(frozen=True)
class Holds:
    """Every input that meets the assumptions is defined and meets the goal."""

    trusted: tuple[str, ...] = ()
    margin: float | None = None  # a lower bound on the distance from failing, for reports
    details: Mapping[str, Any] = field(default_factory=dict)  # plain data
    notes: tuple[str, ...] = ()
    given: tuple[str, ...] = ()  # lemmas that are argued by hand, or cited
    assumptions: tuple[str, ...] = ()  # those of the claims that the proof is made of
    skipped: bool = False  # a plain specification was seen to leave some output free


@dataclass(frozen=True)
class Candidate:
    """An input that may fail. `problem` replaces the one being decided, for the replay."""

    point: Point
    problem: Problem | None = None
    certain: bool = True  # found with no abstraction, so a replay that passes is an internal error
    shortest: bool = False  # for a problem about all sizes: no smaller size fails
    shrink: bool = True  # off for a long word with a pattern, which shrinking would only slow


@dataclass(frozen=True)
class Open:
    """Neither. The reason says why, and what to try."""

    reason: str
    final: bool = False  # no other method can do better


Finding: TypeAlias = Holds | Candidate | Open


class Method(ABC, Generic[P]):
    """Methods may share a name; `--method NAME` then allows each of them."""

    name: str
    decides: type[P]
    can_prove = True
    goes_first = False  # tried before the others are estimated, so it must limit its own time

    @abstractmethod
    def estimate(self, problem: P) -> float:
        """Rough seconds, worked out quickly. The cheapest method goes first."""

    def prepare(self) -> None:
        """One-off work, such as compiling, that must not count against the method's turn."""

    @abstractmethod
    def decide(self, problem: P, work: Work) -> Finding:
        """This and `estimate` may raise `NotApplicableError`."""
