"""Proves equalities by expanding them to polynomial normal form."""

from collections.abc import Sequence
from contextlib import suppress
from random import Random

from attnproof.models.errors import UndecidedError
from attnproof.models.terms import algebra
from attnproof.models.terms.node import Op, Term, Value
from attnproof.verify.backends import solver
from attnproof.verify.backends.polynomial import (
    FLINT,
    SYMPY,
    Ring,
    TooLargeError,
    degree_bound,
    vanishes,
)
from attnproof.verify.engine.method import Candidate, Finding, Holds, Method, Open
from attnproof.verify.methods.smt import SYMBOLIC_SEMANTICS, traced
from attnproof.verify.problems.formula import Formula, expand
from attnproof.verify.problems.problem import Point, Variable
from attnproof.verify.runtime.limits import NotApplicableError
from attnproof.verify.runtime.work import Work

_TRIES = 12
_HIGHEST_SAMPLED_DEGREE = 4096


def settle(
    conditions: Sequence[Value],
    variables: Sequence[Variable],
    work: Work,
    *,
    ring: Ring | None,
    use_solver: bool,
) -> Finding:
    """Do these conditions, which must be defined everywhere, hold at every point?"""
    left = [c for condition in conditions for c in algebra.conjuncts(condition)]
    left = [condition for condition in left if condition.value() is not True]
    trusted = [SYMBOLIC_SEMANTICS]
    if left and ring is not None:
        if (point := _failing_sample(left, variables, work)) is not None:
            return Candidate(point)
        left = work.bounded(lambda: [c for c in left if not _is_identity(c, ring)])
        trusted.append(ring.name)
    if use_solver and (left or ring is None):
        answer = solver.solve([algebra.negate(algebra.conjoin(left))], variables, work)
        if answer.status == "sat":
            return Candidate(tuple(answer.values[v.name] for v in variables))
        return (
            Holds((*trusted, solver.TRUSTED)) if answer.status == "unsat" else Open(answer.reason)
        )
    if left:
        return Open(
            "the normal forms differ or are too large, and no sample fails; try --method z3"
        )
    return Holds(tuple(trusted))


def _is_identity(condition: Term, ring: Ring) -> bool:
    try:
        return condition.op is Op.IS_ZERO and vanishes(condition.args[0], ring)
    except TooLargeError:
        return False


def _failing_sample(
    conditions: Sequence[Term], variables: Sequence[Variable], work: Work
) -> Point | None:
    """A non-zero polynomial is non-zero at almost every point of a wide range."""
    from attnproof.models.replay.terms import enter, evaluator

    if degree_bound(arg for c in conditions for arg in c.args) > _HIGHEST_SAMPLED_DEGREE:
        return None
    evaluate, random = evaluator(conditions), Random(work.settings.seed)
    for attempt in range(_TRIES):
        work.check_time()
        wide = [random.randint(-(4**attempt), 4**attempt) for _ in variables]
        point = tuple(
            x if v.contains(x) else v.sample(random) for v, x in zip(variables, wide, strict=True)
        )
        with suppress(UndecidedError):
            if False in evaluate({v.name: enter(x) for v, x in zip(variables, point, strict=True)}):
                return point
    return None


class Identities(Method[Formula]):
    decides = Formula

    def __init__(self, name: str, ring: Ring, seconds: float) -> None:
        self.name, self.ring, self.seconds = name, ring, seconds

    def estimate(self, problem: Formula) -> float:
        trace = traced(problem)
        if trace.assumptions is not True:
            raise NotApplicableError("the claim has assumptions")
        if any(c.op not in (Op.IS_ZERO, Op.TRUTH) for c in algebra.conjuncts(trace.goal)):
            raise NotApplicableError("the claim is not a list of equalities between numbers")
        # Over finitely many inputs an equality is seldom an identity, so try other ways first.
        delay = 1e4 if problem.count is not None and problem.variables else 0
        return self.seconds + delay + 1e-4 * sum(len(call.tokens) ** 2 for call in trace.calls)

    def decide(self, problem: Formula, work: Work) -> Finding:
        return work.bounded(lambda: self._decide(problem, work.watched()))

    def _decide(self, problem: Formula, work: Work) -> Finding:
        full = expand(traced(problem))
        if full.defined is not True or full.choices:
            raise NotApplicableError("the claim has a division, a root or an argmax")
        conditions = algebra.conjuncts(full.goal)
        flint = self.ring is FLINT and work.settings.method is None
        return settle(conditions, problem.variables, work, ring=self.ring, use_solver=flint)


METHODS = (Identities("polynomial", FLINT, 0.01), Identities("sympy", SYMPY, 1e5))
