"""Certified enumeration: every input in turn, a batch at a time."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from itertools import chain, product
from typing import Any

import numpy as np

from attnproof.models.numbers import Rational
from attnproof.verify.bounds.close_calls import Leftovers
from attnproof.verify.bounds.goals import Goals, Judged, first_lane, goals_of, judged
from attnproof.verify.bounds.graph import enclose
from attnproof.verify.bounds.kernel import Floats, Ints
from attnproof.verify.bounds.tape import points_from
from attnproof.verify.bounds.unroll import ScoreBounds
from attnproof.verify.claims.conformance import ConformanceProblem
from attnproof.verify.engine.method import Finding
from attnproof.verify.problems.formula import Formula
from attnproof.verify.problems.no_output import NO_OUTPUT
from attnproof.verify.runtime.work import Work

_BATCH = 4096
_OPERATIONS_A_PART = 10**9
_OPERATIONS_A_POINT = 200  # outside the kernel
_OPERATIONS_A_SPECIFICATION = 20_000  # what one call of plain Python is worth
_MOST_PENDING = 2048

Judge = Callable[[Ints], Judged]


def batch_judge(
    problem: Formula, tick: Callable[[], None]
) -> tuple[Callable[[], Judge], list[int], int]:
    """What makes the judge in any process, each variable's size, and the operations an input."""
    if problem.trace is not None:
        goals = goals_of(problem, tick)
        cost = goals.whole().operations + _OPERATIONS_A_POINT
        return partial(_by_goals, goals), goals.tape.sizes.tolist(), cost
    assert isinstance(problem, ConformanceProblem)
    scores = ScoreBounds(problem.model, len(problem.variables), tick)
    cost = scores.tape.slice().operations + _OPERATIONS_A_SPECIFICATION
    return partial(_BySpecification, problem, scores), scores.tape.sizes.tolist(), cost


def enumerate_inputs(problem: Formula, work: Work) -> Finding:
    judge, sizes, cost = batch_judge(problem, work.check_time)
    count, step = math.prod(sizes), max(_OPERATIONS_A_PART // cost, 64)
    task, leftovers = partial(_try_part, judge, sizes, step), Leftovers(problem, work)
    done, skipped = 0, False
    while done < count:
        pending: list[int] = []
        for failing, unsure, margin, free in work.map(
            "enumerating", task, range(done, count, step)
        ):
            if failing is not None:
                return leftovers.failure(points_from(sizes, np.array([failing]))[0])
            leftovers.note_margin(margin)
            pending += unsure if leftovers.worth_replaying else ()
            done, skipped = done + step, skipped or free
            if len(pending) >= _MOST_PENDING:
                break
        for k in range(0, len(pending), _MOST_PENDING):
            points = points_from(sizes, np.array(pending[k : k + _MOST_PENDING]))
            if found := leftovers.replay(points.tolist()):
                return found
    return leftovers.finding({"inputs": count}, skipped)


def _try_part(
    make_judge: Callable[[], Judge], sizes: list[int], step: int, start: int
) -> tuple[int | None, list[int], float, bool]:
    """The first input that fails, those left open, the least margin, and if an output was free."""
    judge, stop = make_judge(), min(start + step, math.prod(sizes))
    unsure, least, skipped = [], math.inf, False
    for first in range(start, stop, _BATCH):
        holds, fails, margin, free = judge(
            points_from(sizes, np.arange(first, min(first + _BATCH, stop)))
        )
        if (lane := first_lane(fails)) is not None:
            return first + lane, [], least, skipped
        unsure += (first + np.flatnonzero(~holds)).tolist()
        least, skipped = min(least, margin), skipped or free
    return None, unsure, least, skipped


def _by_goals(goals: Goals) -> Judge:
    whole = goals.whole()
    return lambda points: judged(whole.at(points))


class _BySpecification:
    """Compares bounds on the scores with what a plain Python function returns."""

    def __init__(self, problem: ConformanceProblem, scores: ScoreBounds) -> None:
        self._problem, self._scores = problem, scores.tape.slice()
        self._readout = problem.model.readout
        self._letters = np.array(problem.space.alphabet, object)
        self._labels = {label: k for k, label in enumerate(self._readout.labels)}

    def __call__(self, points: Ints) -> Judged:
        count, kind = len(points), self._readout.kind
        low, high, _ = self._scores.at(points)
        defined = np.isfinite(high).all(axis=0)
        shape = -1, len(self._readout.terms), count
        low, high = (np.where(defined, x, 0).reshape(shape) for x in (low, high))
        words = self._letters[points].tolist()
        wanted = list(chain.from_iterable(map(self._problem.expected, words)))
        numbering = {x: k for k, x in enumerate(dict.fromkeys(wanted))}
        codes = np.fromiter(map(numbering.__getitem__, wanted), np.int64, len(wanted))
        codes = codes.reshape(count, -1).T

        def each(entry: Callable[[Any], Any]) -> Any:
            return np.array([entry(x) for x in numbering])[codes]

        if kind == "argmax":
            right, wrong, margin = _label_is(each(lambda x: self._labels.get(x, -1)), low, high)
        elif kind == "value":
            ends = each(self._allowed_range)
            right = (low[:, 0] >= ends[..., 1]) & (high[:, 0] <= ends[..., 2])
            wrong = (high[:, 0] < ends[..., 0]) | (low[:, 0] > ends[..., 3])
            margin = np.minimum(low[:, 0] - ends[..., 1], ends[..., 2] - high[:, 0])
        else:
            one, zero = each(lambda x: x == 1), each(lambda x: x == 0)
            above, below = low[:, 0] > 0, high[:, 0] <= 0
            right = one & above | zero & below
            wrong = ~(one & ~below | zero & ~above)
            margin = np.where(one, low[:, 0], -high[:, 0]) + (np.inf if kind == "accept" else 0)
        free, barred = each(lambda x: x is None), each(lambda x: x is NO_OUTPUT)
        right, wrong = right & ~barred, wrong | barred
        holds = defined & (right | free).all(axis=0)
        least = float(margin[~free & holds].min(initial=math.inf))
        return Judged(holds, defined & (wrong & ~free).any(axis=0), least, None in numbering)

    def _allowed_range(self, wanted: object) -> tuple[float, ...]:
        """Bounds on the least output allowed, then on the greatest."""
        centre, tolerance = wanted if isinstance(wanted, Rational) else 0, self._problem.tolerance
        return *enclose(centre - tolerance), *enclose(centre + tolerance)


def _label_is(label: Ints, low: Floats, high: Floats) -> tuple[Any, Any, Floats]:
    """Right, wrong and the margin, by position and lane. A label of -1 is none at all."""
    own = np.arange(low.shape[1])[:, None] == label[:, None, :]
    own_low, own_high, rival_low, rival_high = (
        np.where(chosen, x, -np.inf).max(axis=1) for chosen, x in product((own, ~own), (low, high))
    )
    return own_low > rival_high, own_high < rival_low, own_low - rival_high
