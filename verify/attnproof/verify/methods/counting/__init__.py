"""Covers every word without listing them, where only counts within classes of positions matter.

`goals` and `streams` restate the claim over tallies, `classes` finds the classes, and `search`
goes through the counts in ball arithmetic.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from attnproof.models.transformer.heads import Head
from attnproof.verify.engine.method import Finding, Method
from attnproof.verify.methods.counting import cost
from attnproof.verify.methods.smt import traced
from attnproof.verify.problems.formula import Formula
from attnproof.verify.runtime.limits import NotApplicableError
from attnproof.verify.runtime.work import Work

if TYPE_CHECKING:
    from attnproof.verify.methods.counting.method import Counter

MAX_LETTERS = 1024
_SOLVER_FIRST_SECONDS = 2


def _ranges(problem: Formula) -> dict[str, range]:
    ranges = {}
    for variable in problem.variables:
        if not variable.values or variable.values[MAX_LETTERS:]:
            raise NotApplicableError(f"{variable.name} has more than {MAX_LETTERS:,} values")
        ranges[variable.name] = variable.values
    return ranges


class Counting(Method[Formula]):
    """`max_bits` caps the precision, past which the answer is unknown."""

    name = "counting"
    decides = Formula

    def __init__(self, max_bits: int | None = None) -> None:
        self._max_bits = max_bits
        self._counter: Counter | None = None

    def estimate(self, problem: Formula) -> float:
        calls = traced(problem).calls
        _ranges(problem)
        heads = [head for call in calls for head in call.model.heads()]
        if not all(isinstance(head, Head) for head in heads):
            raise NotApplicableError("a recurrent head depends on the order of the tokens")
        seconds = sum(map(cost.seconds, calls))
        if not any(isinstance(head, Head) and head.pooling == "softmax" for head in heads):
            return seconds + _SOLVER_FIRST_SECONDS
        count = problem.count or 0
        if count < 100 and all(cost.combinations(call) <= len(call.tokens) + 1 for call in calls):
            # Either way takes no time, and this one certifies the margin.
            return min(seconds, count * problem.replay_seconds / 2)
        return seconds

    def decide(self, problem: Formula, work: Work) -> Finding:
        from attnproof.verify.methods.counting.method import Counter

        self._counter = self._counter or Counter(self._max_bits)
        return self._counter.decide(problem, traced(problem), _ranges(problem), work)


METHODS = (Counting(),)
