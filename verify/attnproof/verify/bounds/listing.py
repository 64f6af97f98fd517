"""Certified enumeration: every input in turn, a batch at a time."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from attnproof.verify.bounds.by_labels import ByLabels
from attnproof.verify.bounds.by_specification import BySpecification
from attnproof.verify.bounds.close_calls import Leftovers
from attnproof.verify.bounds.dense.reach import is_dense
from attnproof.verify.bounds.goals import Goals, Judged, first_lane, goals_of, judged
from attnproof.verify.bounds.kernel import Ints
from attnproof.verify.bounds.tape import points_from
from attnproof.verify.claims.conformance import ConformanceProblem
from attnproof.verify.claims.generation import GenerationProblem
from attnproof.verify.engine.method import Finding
from attnproof.verify.problems.formula import Formula
from attnproof.verify.runtime.work import Work

_BATCH = 4096
_OPERATIONS_A_PART = 10**9
_OPERATIONS_A_POINT = 200  # outside the kernel
_MOST_PENDING = 2048
_WORTH_SAMPLING = 64  # parts

Judge = Callable[[Ints], Judged]


def batch_judge(
    problem: Formula, tick: Callable[[], None]
) -> tuple[Callable[[], Judge], list[int], int]:
    """What makes the judge in any process, each variable's size, and the operations an input."""
    sizes, dense = [len(v.values or ()) for v in problem.variables], is_dense(problem)
    if not dense and problem.trace is not None:
        goals = goals_of(problem, tick)
        return partial(_by_goals, goals), sizes, goals.whole().operations + _OPERATIONS_A_POINT
    judge: BySpecification | ByLabels
    if isinstance(problem, ConformanceProblem | GenerationProblem):
        judge = BySpecification(problem, tick)
    else:
        judge = ByLabels(problem, tick)
    return partial(_itself, judge), sizes, judge.operations + _OPERATIONS_A_POINT


def sampled_failure(problem: Formula, work: Work) -> Finding | None:
    """A trained model that is wrong is often wrong on many inputs, but not on the first ones."""
    judge, sizes, cost = batch_judge(problem, work.check_time)
    count = max(16, min(_BATCH, _OPERATIONS_A_PART // cost // len(sizes)))
    points = np.random.default_rng(work.settings.seed).integers(sizes, size=(count, len(sizes)))
    lane = first_lane(judge()(points).fails)
    return None if lane is None else Leftovers(problem, work).failure(points[lane])


def enumerate_inputs(problem: Formula, work: Work) -> Finding:
    judge, sizes, cost = batch_judge(problem, work.check_time)
    count, step = math.prod(sizes), max(_OPERATIONS_A_PART // cost, 64)
    if (
        count > _WORTH_SAMPLING * step
        and is_dense(problem)
        and (found := sampled_failure(problem, work))
    ):
        return found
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


def _itself(judge: Judge) -> Judge:
    return judge
