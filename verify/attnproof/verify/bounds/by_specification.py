"""Judges batches of words: bounds on the scores, against what a specification wants."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from attnproof.models.numbers import Rational
from attnproof.verify.bounds.expectations import Expectations, Expected, Specified
from attnproof.verify.bounds.goals import Judged
from attnproof.verify.bounds.graph import enclose
from attnproof.verify.bounds.kernel import Flags, Floats, Ints
from attnproof.verify.bounds.scores import Scores, leaders
from attnproof.verify.claims.generation import GenerationProblem
from attnproof.verify.problems.no_output import NO_OUTPUT


class Outcomes(NamedTuple):
    """Each word certainly holds, certainly fails, or neither."""

    holds: Flags
    fails: Flags
    wrong: Flags  # by word and output: certainly wrong
    free: Flags  # by word and output: anything will do
    margins: Floats  # by word


class BySpecification:
    """It can be pickled."""

    def __init__(self, problem: Specified, tick: Callable[[], None] = lambda: None) -> None:
        self._readout, self._tolerance = problem.model.readout, problem.tolerance
        self._generates = isinstance(problem, GenerationProblem)
        steps = problem.steps if isinstance(problem, GenerationProblem) else 1
        # Shows a specification of the wrong shape or kind, whichever way it is run below.
        problem.expected([problem.space.alphabet[0]] * len(problem.variables))
        self._scores = Scores(problem.model, len(problem.variables), steps, tick)
        self._expected = Expectations(problem, tick)
        self.operations = self._scores.operations + self._expected.operations

    def __call__(self, points: Ints) -> Judged:
        holds, fails, _, free, margins = self.outcomes(points)
        return Judged(holds, fails, float(margins[holds].min(initial=math.inf)), bool(free.any()))

    def outcomes(self, points: Ints) -> Outcomes:
        """Words that one precision leaves open go on to the next, together."""
        values, codes = expected = self._expected(points)
        found = self._at(points, expected, 0)
        for rung in self._scores.rungs[1:]:
            if len(lanes := np.flatnonzero(~found.holds & ~found.fails)):
                finer = self._at(points[lanes], Expected(values, codes[lanes]), rung)
                for old, new in zip(found, finer, strict=True):
                    old[lanes] = new
        return found

    def _at(self, points: Ints, expected: Expected, rung: int) -> Outcomes:
        def each(entry: Callable[[Any], Any], dtype: type = bool) -> Any:
            return np.array([entry(x) for x in expected.values], dtype)[expected.codes]

        kind = self._readout.kind
        low, high = (self._scores.generated if self._generates else self._scores.at)(points, rung)
        known = np.isfinite(high[..., 0])
        if kind == "argmax":
            numbers = {label: k for k, label in enumerate(self._readout.labels)}
            label, (leader, margin) = each(lambda x: numbers.get(x, -1), int), leaders(low, high)
            own = np.take_along_axis(high, label[..., None], axis=-1)[..., 0]
            best = np.take_along_axis(low, leader[..., None], axis=-1)[..., 0]
            right, wrong = (leader == label) & (margin > 0), (label < 0) | (own < best)
        elif kind == "value":
            low, high = low[..., 0], high[..., 0]
            ends = each(self._allowed_range, float).reshape(*low.shape, 4)
            right = (low >= ends[..., 1]) & (high <= ends[..., 2])
            wrong = (high < ends[..., 0]) | (low > ends[..., 3])
            with np.errstate(invalid="ignore"):
                margin = np.minimum(low - ends[..., 1], ends[..., 2] - high)
        else:
            one, zero = each(lambda x: x == 1), each(lambda x: x == 0)
            above, below = low[..., 0] > 0, high[..., 0] <= 0
            right, wrong = one & above | zero & below, ~(one & ~below | zero & ~above)
            margin = np.where(one, low[..., 0], -high[..., 0])
            margin = np.full_like(margin, np.inf) if kind == "accept" else margin
        free, barred = each(lambda x: x is None), each(lambda x: x is NO_OUTPUT)
        wrong = (wrong | barred) & ~free & known
        fine = (right & ~barred | free) & known
        if self._generates:  # the plain executor stops at a tie, and at the first wrong token
            fine &= margin > 0
            wrong[:, 1:] &= np.logical_and.accumulate(fine, axis=1)[:, :-1]
        else:
            wrong &= known.all(axis=1, keepdims=True)
        margins = np.where(free, np.inf, margin).min(axis=1, initial=np.inf)
        return Outcomes(fine.all(axis=1), wrong.any(axis=1), wrong, free, margins)

    def _allowed_range(self, wanted: object) -> tuple[float, ...]:
        """Bounds on the least output allowed, then on the greatest."""
        centre = wanted if isinstance(wanted, Rational) else 0
        return *enclose(centre - self._tolerance), *enclose(centre + self._tolerance)
