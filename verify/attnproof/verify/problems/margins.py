"""Whether one output is the wanted one, and by how much."""

import math
from collections.abc import Sequence
from typing import Any

from flint import arb

from attnproof.models.numbers import Rational
from attnproof.models.replay.terms import enter, is_zero, positive
from attnproof.models.transformer.model import Readout
from attnproof.verify.problems.no_output import NO_OUTPUT


def judge_output(
    readout: Readout, scores: Sequence[Any], wanted: Any, tolerance: Rational
) -> tuple[bool | None, float]:
    """Right, wrong or None for a tie, from the plain executor's scores; and the margin."""
    if wanted is NO_OUTPUT:
        return False, -math.inf
    if readout.kind == "argmax":
        if wanted not in readout.labels:
            return False, -math.inf
        own = readout.labels.index(wanted)
        leads = [scores[own] - score for k, score in enumerate(scores) if k != own]
        right = False if any(x < 0 for x in leads) else all(x > 0 for x in leads) or None
        return right, min(map(_rounded_down, leads), default=math.inf)
    if readout.kind == "value":
        gap, slack = scores[0] - enter(wanted + 0), enter(tolerance)
        beyond = positive(abs(gap) - slack)
        right = is_zero(gap) if not tolerance else None if beyond is None else not beyond
        return right, _rounded_down(slack - abs(gap))
    if wanted not in (0, 1):
        return False, -math.inf
    answer = scores[0] if readout.kind == "accept" else positive(scores[0])
    right = None if answer is None else answer == wanted
    if readout.kind == "accept":
        return right, math.inf if right else -math.inf  # a condition has no score to measure
    return right, _rounded_down(scores[0] if wanted else -scores[0])


def _rounded_down(x: Any) -> float:
    """Never above x, so that the least margin of an enumeration is a bound."""
    guess = float(arb(x).lower())
    return guess if arb(guess) <= arb(x) else math.nextafter(guess, -math.inf)
