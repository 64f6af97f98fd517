"""The outcome of counting, as plain data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from attnproof.models.terms.letters import Token
from attnproof.verify.problems.about import About
from attnproof.verify.problems.exact_json import to_json


@dataclass(frozen=True)
class Count:
    """At one length. `failing` bounds the number of inputs that have some wrong output."""

    length: int
    inputs: int
    failing: tuple[int, int]
    examples: Sequence[Sequence[Token]] = ()
    method: str | None = None
    reason: str | None = None  # why the bounds differ
    unconstrained: int = 0  # inputs that were seen to have no wanted output
    located: int = 0  # the failures that the next two count
    by_token: Sequence[Mapping[Token, int]] = ()  # for each position of the input
    by_output: Mapping[int, int] = field(default_factory=dict)
    seconds: float = 0.0

    @property
    def exact(self) -> bool:
        return self.failing[0] == self.failing[1]

    @property
    def informative(self) -> bool:
        return self.failing != (0, self.inputs)

    @property
    def accuracy(self) -> tuple[Fraction, Fraction]:
        """Bounds on the share of the inputs that have no wrong output."""
        return 1 - Fraction(self.failing[1], self.inputs), 1 - Fraction(
            self.failing[0], self.inputs
        )

    def as_json(self) -> dict[str, Any]:
        own = vars(self) | {
            "by_token": [[*map(list, counts.items())] for counts in self.by_token],
            "by_output": [*map(list, self.by_output.items())],
        }
        return {name: to_json(value) for name, value in own.items() if name != "seconds"} | {
            "inputs": self.inputs,
            "failing": list(self.failing),
            "seconds": round(self.seconds, 3),
        }


@dataclass(frozen=True)
class Accuracy:
    about: About
    results: Sequence[Count]
    notes: Sequence[str] = ()

    def __getitem__(self, length: int) -> Count:
        return {count.length: count for count in self.results}[length]

    def __str__(self) -> str:
        from attnproof.verify.counts.presentation import terminal

        return terminal(self)

    def as_json(self) -> dict[str, Any]:
        return {
            "format": 1,
            "claim": self.about.name,
            "numbers": self.about.numbers,
            "assumptions": list(self.about.assumptions),
            "notes": list(self.notes),
            "results": [count.as_json() for count in self.results],
        }
