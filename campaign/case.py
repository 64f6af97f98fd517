"""One random claim, with what brute force needs in order to judge findings about it."""

from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from fractions import Fraction
from itertools import product
from random import Random
from typing import Literal, TypeAlias

from attnproof.verify.problems.problem import Point, Problem

# At a "tie" the claim fails for some of the top labels. "unsure" is a limit of ball arithmetic.
Status: TypeAlias = Literal["holds", "excluded", "fails", "undefined", "tie", "unsure"]
Input: TypeAlias = tuple[Problem, Point]

# On both sides of what a double can resolve.
TINY = tuple(Fraction(1, 10**digits) for digits in (2, 8, 14, 17, 20, 30))


@dataclass(frozen=True)
class Case:
    """Brute force tries `inputs`. Those of a claim about all sizes belong to other problems."""

    problem: Problem
    inputs: Sequence[Input]
    features: Collection[str]
    oracle: Callable[[Point], Status] | None = None  # the claim again, in plain Python
    surroundings: Callable[[], AbstractContextManager[object]] = nullcontext  # of the claim's file
    # Runs the whole engine instead of one method, and says what is wrong with its verdict.
    audit: Callable[[], str | None] | None = None
    methods: Collection[str] = ()  # if any, the others would only use up their time

    @property
    def exhaustive(self) -> bool:
        return self.problem.points_are_everything and len(self.inputs) == self.problem.count

    def status(self, problem: Problem, point: Point) -> Status:
        if self.oracle is not None and problem is self.problem:
            return self.oracle(point)
        replay = problem.replay(point)
        if replay.status != "undecided":
            return replay.status
        return "undefined" if (replay.reason or "").startswith("undefined") else "unsure"


def inputs_of(
    problem: Problem, random: Random, samples: int, planted: Sequence[Point] = ()
) -> list[Input]:
    """All of them if they are finitely many; otherwise `planted` and some random ones."""
    if problem.count is not None:
        points = list(product(*(v.values or () for v in problem.variables)))
    else:
        points = [*planted, *(problem.sample(random) for _ in range(samples))]
    return [(problem, point) for point in dict.fromkeys(points)]
