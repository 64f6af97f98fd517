"""Hands the inputs that bounds leave open to the plain executor, and draws the conclusion."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from attnproof.verify.bounds.dense.reach import is_dense
from attnproof.verify.claims.conformance import ConformanceProblem
from attnproof.verify.claims.generation import GenerationProblem
from attnproof.verify.engine.method import Candidate, Finding, Holds
from attnproof.verify.problems.formula import Formula
from attnproof.verify.problems.problem import Point, Problem
from attnproof.verify.runtime.work import Work

_PART = 8
_MOST_TIES = 32  # after one, a proof is out of reach; after these, only bounds look for a failure


class Leftovers:
    """Inputs come as places, which count each variable's values from 0."""

    def __init__(self, problem: Problem, work: Work) -> None:
        self._problem, self._work = problem, work
        self._margin, self._replayed = math.inf, 0
        self._ties: list[Point] = []

    @property
    def worth_replaying(self) -> bool:
        return len(self._ties) < _MOST_TIES

    @property
    def tied(self) -> bool:
        return bool(self._ties)

    def note_margin(self, margin: float) -> None:
        self._margin = min(self._margin, margin)

    def failure(self, places: Iterable[Any]) -> Candidate:
        pairs = zip(self._problem.variables, places, strict=True)
        return Candidate(tuple((v.values or ())[int(place)] for v, place in pairs))

    def replay(self, inputs: Sequence[Sequence[int]]) -> Candidate | None:
        """The first of these that fails, if any does."""
        if not inputs or not self.worth_replaying:
            return None
        points = [self.failure(places).point for places in inputs]
        parts = [points[k : k + _PART] for k in range(0, len(points), _PART)]
        results = self._work.map("replaying close calls", partial(_replay, self._problem), parts)
        for part, outcomes in zip(parts, results, strict=True):
            for point, (status, margin) in zip(part, outcomes, strict=True):
                if status == "fails":
                    return Candidate(point)
                self._ties += [point] if status == "undecided" else []
                if isinstance(self._problem, ConformanceProblem | GenerationProblem):
                    self.note_margin(math.inf if margin is None else margin)
                elif status == "holds":
                    self.note_margin(-math.inf)  # this replay's margin is only rough, so no bound
                self._replayed += 1
            if not self.worth_replaying:
                break
        return None

    def finding(self, details: Mapping[str, Any], skipped: bool = False) -> Finding:
        """Once every input has been bounded or passed to `replay`."""
        if self._ties:
            return Candidate(self._ties[0])
        trusted = ["attnproof's interval bounds", "numba", "IEEE 754 doubles", "FLINT and Arb"]
        if isinstance(self._problem, Formula) and is_dense(self._problem):
            trusted.append("numpy's BLAS, to sum each entry's products in some order")
        trusted += ["attnproof's plain executor"] if self._replayed else []
        margin = self._margin if math.isfinite(self._margin) else None
        return Holds(
            tuple(trusted), margin, {**details, "replayed": self._replayed}, skipped=skipped
        )


def _replay(problem: Problem, points: Sequence[Point]) -> list[tuple[str, float | None]]:
    return [(replay.status, replay.margin) for replay in map(problem.replay, points)]
