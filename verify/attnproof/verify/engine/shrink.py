"""From a failing input to a simple one.

Simpler means, variable by variable from the first: whole rather than fractional, then nearer
to 0 (for a letter, earlier in the alphabet), then positive.
"""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

from attnproof.models import clock
from attnproof.models.numbers import Rational, tidy
from attnproof.verify.engine.verdict import Witness
from attnproof.verify.problems.problem import Point, Problem, Replay, Variable

_SHRINK_SECONDS = 3.0


def shrunk_witness(problem: Problem, point: Point, replay: Replay, seconds: float) -> Witness:
    """Every step is replayed, so the result fails too. Spends a small part of `seconds`."""
    deadline = clock.now() + min(_SHRINK_SECONDS, seconds / 4)
    improved = True
    while improved:
        improved = False
        for block in _blocks(len(point)):
            for simpler in _simpler_points(problem, point, block):
                if clock.now() > deadline:
                    return _witness(problem, point, replay)
                attempt = problem.replay(simpler)
                if attempt.status == "fails":
                    point, replay, improved = simpler, attempt, True
                    break
    return _witness(problem, point, replay)


def _witness(problem: Problem, point: Point, replay: Replay) -> Witness:
    return Witness(problem.input_at(point), problem.size, problem.explain(point, replay))


def _blocks(count: int) -> Iterator[range]:
    """Halving runs of variables, so that many irrelevant ones go in a few replays."""
    width = count
    while width:
        yield from (range(start, min(start + width, count)) for start in range(0, count, width))
        width //= 2


def _simpler_points(problem: Problem, point: Point, block: range) -> Iterator[Point]:
    options = [_simpler_values(problem.variables[i], point[i]) for i in block]
    if len(block) == 1:
        replacements = [[x] for x in options[0]]
    elif any(options):
        replacements = [
            [own[0] if own else point[i] for i, own in zip(block, options, strict=True)]
        ]
    else:
        replacements = []
    for values in replacements:
        yield (*point[: block.start], *values, *point[block.stop :])


def _simpler_values(variable: Variable, x: Any) -> list[Rational]:
    near = Fraction(x if isinstance(x, Rational) else x.nearby())
    values = {0, 1, -1, 2, 3, int(near), int(near / 2), int(near) - (1 if near > 0 else -1)}
    guesses: set[Rational] = {*values, *(near.limit_denominator(10**k) for k in (1, 3, 6, 12))}
    guesses |= {bound for bound in (variable.lower, variable.upper) if bound is not None}
    simpler = [
        tidy(guess)
        for guess in guesses
        if variable.contains(guess) and (not isinstance(x, Rational) or _key(guess) < _key(x))
    ]
    return sorted(simpler, key=_key)


def _key(x: Rational) -> tuple[int, Rational, bool]:
    return x.denominator, max(x, -x), x < 0
