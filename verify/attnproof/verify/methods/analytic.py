"""Runs the models symbolically, and decides what is left by intervals and calculus."""

from collections.abc import Sequence

from attnproof.models.domains.symbolic import Symbolic
from attnproof.models.terms import algebra
from attnproof.models.terms.node import TRANSCENDENTAL, Op, Term, Value, ops_in
from attnproof.models.transformer.heads import Pooling
from attnproof.verify.backends import solver
from attnproof.verify.engine.method import Candidate, Finding, Holds, Method, Open
from attnproof.verify.methods.smt import (
    SYMBOLIC_SEMANTICS,
    expansion_seconds,
    is_transcendental,
    traced,
)
from attnproof.verify.problems.formula import Formula, Trace, expand
from attnproof.verify.runtime.limits import NotApplicableError
from attnproof.verify.runtime.work import Work

NAME = "analytic"
_LAST_RESORT = 1e7  # seconds: it takes no time from another method
_MOST_SECONDS_TO_EXPAND = 5
_FEW_VARIABLES = 4


class _Unshifted(Symbolic):
    """Each softmax weight reads its own score alone, so a sum of weights parts by position."""

    def pool(
        self, pooling: Pooling, scores: Sequence[Value], columns: Sequence[Sequence[Value]]
    ) -> list[Value]:
        gaps = [algebra.subtract(score, scores[0]) for score in scores]
        if pooling != "softmax" or not any(isinstance(gap, Term) for gap in gaps):
            return super().pool(pooling, scores, columns)
        weights = [algebra.exp(score) for score in scores]
        share = algebra.reciprocal(algebra.total(weights))
        sums = [
            algebra.total([*map(algebra.product, zip(weights, column, strict=True))])
            for column in columns
        ]
        return [algebra.product((share, x)) for x in sums]


def _own_ops(trace: Trace) -> set[Op]:
    """Those outside the models."""
    rows = [token for call in trace.calls for token in call.tokens if isinstance(token, tuple)]
    return ops_in([trace.goal, trace.assumptions, *(x for row in rows for x in row)])


class Analytic(Method[Formula]):
    name = NAME
    decides = Formula

    def estimate(self, problem: Formula) -> float:
        trace = traced(problem)
        seconds, ops = expansion_seconds(trace), _own_ops(trace)
        if seconds > _MOST_SECONDS_TO_EXPAND:
            raise NotApplicableError("the models are too large to run symbolically")
        if problem.count is None and (ops & TRANSCENDENTAL or is_transcendental(trace)):
            return 0.2 + 20 * seconds
        if problem.count is None and Op.SQRT in ops and len(problem.variables) <= _FEW_VARIABLES:
            return 2
        return _LAST_RESORT

    def decide(self, problem: Formula, work: Work) -> Finding:
        from attnproof.verify.analytic import relaxation, search

        trace = traced(problem)
        curved = _own_ops(trace) & {*TRANSCENDENTAL, Op.SQRT} or is_transcendental(trace)
        if not curved and work.settings.method != NAME:
            raise NotApplicableError("the claim has no exp, log, root, erf, sin or cos")
        full = expand(trace, _Unshifted())
        meaningful = [full.assumptions_defined, full.assumptions]
        wrong = [*meaningful, full.defined, full.choices_are_best, algebra.negate(full.goal)]
        # Which label is best has no meaning at an undefined point, so the last two allow any.
        queries = [
            [*wrong, full.choices_are_alone],
            [*wrong, algebra.negate(full.choices_are_alone)],
            [*meaningful, algebra.negate(full.defined)],
            [algebra.negate(full.assumptions_defined)],
        ]
        for number, query in enumerate(queries):
            answer = search.solve(query, (*full.choices, *problem.variables), work)
            if answer.status == "sat":
                point = tuple(answer.values[v.name] for v in problem.variables)
                return Candidate(point, certain=number < 2 or not full.choices)
            if answer.status != "unsat":
                return Open(answer.reason)
        asked = (solver.TRUSTED,) if work.tally[relaxation.ASKED] else ()
        return Holds((SYMBOLIC_SEMANTICS, *search.TRUSTED, *asked))


METHODS = (Analytic(),)
