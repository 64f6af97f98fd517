"""Tries every input, or a few at random, on the plain executor."""

from functools import partial
from random import Random

from attnproof.models import clock
from attnproof.verify.engine.method import Candidate, Finding, Holds, Method, Open
from attnproof.verify.problems.problem import Point, Problem
from attnproof.verify.runtime.limits import NotApplicableError
from attnproof.verify.runtime.work import Work

MAX_INPUTS = 10**8
_PART = 128
_SAMPLES = 24
_SAMPLING_SECONDS = 0.2


def point_at(problem: Problem, index: int) -> Point:
    """The inputs in lexicographic order, counted from 0."""
    digits = []
    for variable in reversed(problem.variables):
        values = variable.values or range(1)
        index, digit = divmod(index, len(values))
        digits.append(values[digit])
    return tuple(reversed(digits))


def _require_points(problem: Problem) -> None:
    if not problem.points_are_everything:
        raise NotApplicableError("this claim is not about a list of inputs")


def _try_part(problem: Problem, count: int, start: int) -> tuple[dict[str, int], float | None]:
    """The first index with each status, and the least margin."""
    first: dict[str, int] = {}
    margins = []
    for index in range(start, min(start + _PART, count)):
        replay = problem.replay(point_at(problem, index))
        first.setdefault(replay.status, index)
        first |= {"skipped": index} if replay.skipped else {}
        margins += [] if replay.margin is None else [replay.margin]
        if replay.status == "fails":
            break
    return first, min(margins, default=None)


class Enumeration(Method[Problem]):
    name = "enumerate"
    decides = Problem

    def estimate(self, problem: Problem) -> float:
        _require_points(problem)
        count = problem.count
        if count is None:
            raise NotApplicableError("there are infinitely many inputs")
        if count > MAX_INPUTS:
            raise NotApplicableError(f"there are more than {MAX_INPUTS:,} inputs")
        return count * problem.replay_seconds

    def decide(self, problem: Problem, work: Work) -> Finding:
        count = problem.count or 0
        undecided, margins, skipped = None, [], False
        task = partial(_try_part, problem, count)
        for first, margin in work.map("enumerating", task, range(0, count, _PART)):
            if "fails" in first:
                return Candidate(point_at(problem, first["fails"]))
            undecided = first.get("undecided") if undecided is None else undecided
            margins += [] if margin is None else [margin]
            skipped = skipped or "skipped" in first
        if undecided is not None:
            return Candidate(point_at(problem, undecided))
        trusted = ("attnproof's plain executor", "FLINT and Arb")
        return Holds(trusted, min(margins, default=None), {"inputs": count}, skipped=skipped)


class Sampling(Method[Problem]):
    """Spares a costly method the claims that almost any input breaks."""

    name = "sampling"
    decides = Problem
    can_prove = False

    def estimate(self, problem: Problem) -> float:
        _require_points(problem)
        return 1 + _SAMPLES * problem.replay_seconds

    def decide(self, problem: Problem, work: Work) -> Finding:
        random, stop = Random(work.settings.seed), clock.now() + _SAMPLING_SECONDS
        tried = 0
        while tried < _SAMPLES and (not tried or clock.now() < stop):
            point, tried = problem.sample(random), tried + 1
            if problem.replay(point).status == "fails":
                return Candidate(point)
        return Open(f"none found in {tried} random tries, which proves nothing")


METHODS = (Enumeration(), Sampling())
