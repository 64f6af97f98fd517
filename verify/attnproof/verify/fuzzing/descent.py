"""Follows the margin downhill from the closest input that Hypothesis drew."""

import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from random import Random
from typing import TypeAlias

from attnproof.models.numbers import Rational, tidy
from attnproof.verify.problems.problem import Point, Variable

# The margin at a point; infinite where there is none, and None once the search is to stop.
Probe: TypeAlias = Callable[[Point], float | None]

_TINY = Fraction(1, 10**9)
_MOST_LETTERS = 6


def descend(variables: Sequence[Variable], point: Point, probe: Probe, random: Random) -> None:
    """One variable at a time, for as long as some change brings the claim closer to failing."""
    least, improved = probe(point), True
    while improved and least is not None:
        improved = False
        for place in random.sample(range(len(point)), len(point)):
            variable = variables[place]
            moves = list(_neighbours(variable, point[place], random))
            while moves:
                x = moves.pop(0)
                moved = (*point[:place], x, *point[place + 1 :])
                if (margin := probe(moved)) is None:
                    return
                if margin < least:
                    moves = list(_onwards(variable, (point[place], least), (x, margin)))
                    point, least, improved = moved, margin, True


def _neighbours(variable: Variable, x: Rational, random: Random) -> Iterator[Rational]:
    values = variable.values
    if values is not None and not values[_MOST_LETTERS:]:
        return (value for value in values if value != x)
    steps = (1,) if variable.integer else (1, Fraction(1, 1000), _TINY)
    side = random.choice((1, -1))
    return filter(variable.contains, (tidy(x + s * step) for step in steps for s in (side, -side)))


def _onwards(
    variable: Variable, before: tuple[Rational, float], after: tuple[Rational, float]
) -> Iterator[Rational]:
    """Just past where the line through the last two points reaches 0, and then less far."""
    step, fall = after[0] - before[0], before[1] - after[1]
    if not math.isfinite(fall) or not math.isfinite(after[1] / fall):
        return
    reach = step * Fraction(after[1] / fall).limit_denominator(1000)
    beyond = (1 if variable.integer else _TINY) * (1 if step > 0 else -1)
    for jump in (reach + beyond, reach / 2, 2 * step):
        x: Rational = after[0] + (round(jump) if variable.integer else jump)
        x = x if variable.lower is None else max(x, variable.lower)
        x = x if variable.upper is None else min(x, variable.upper)
        if x != after[0] and variable.contains(x):
            yield tidy(x)
