"""Polynomial lemmas about whole numbers, proved over the reals.

Solvers decide polynomials over the reals and stall on the integers. So the variables become real,
and the solver is told only that each factor with whole values is 0 or at least 1 away from it.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from math import lcm, prod
from typing import Any

from attnproof.models.terms import algebra
from attnproof.models.terms.node import Op, Term, Value, ops_in, walk
from attnproof.verify.backends import solver
from attnproof.verify.engine.method import Finding, Holds, Method
from attnproof.verify.methods.smt import traced
from attnproof.verify.problems.formula import Formula
from attnproof.verify.runtime.limits import NotApplicableError, OutOfTimeError
from attnproof.verify.runtime.work import Work

_MOST_VARIABLES = 8
_HIGHEST_DEGREE = 8
_MOST_GAPS = 24
_SECONDS = 2
_POLYNOMIAL = {Op.CONST, Op.VAR, Op.LINEAR, Op.PRODUCT}
_PIECEWISE = {Op.RELU, Op.SIGN, Op.INDICATOR, Op.CHOOSE}
_LOGIC = {Op.TRUTH, Op.POSITIVE, Op.IS_ZERO, Op.NOT, Op.AND, Op.IFF}


def gaps(conditions: Sequence[Value], integers: Sequence[Term]) -> list[Value]:
    """Facts that hold whenever these variables are whole numbers."""
    found: dict[Value, None] = {}
    for polynomial in _compared(conditions, integers):
        top = polynomial.context().from_dict(
            {m: c for m, c in polynomial.terms() if sum(m) == polynomial.total_degree()}
        )
        factors = [x for own in (polynomial, top) for x, _ in own.factor()[1]]
        found.update((_whole_term(x, integers), None) for x in factors)
    found.update(dict.fromkeys(integers))
    return [
        algebra.disjoin((algebra.at_most(x, -1), algebra.is_zero(x), algebra.at_most(1, x)))
        for x in list(found)[:_MOST_GAPS]
    ]


def _compared(conditions: Sequence[Value], integers: Sequence[Term]) -> Iterator[Any]:
    """The polynomials in these variables alone whose signs the conditions read."""
    from flint import fmpq, fmpq_mpoly_ctx

    ring = fmpq_mpoly_ctx.get(("x", len(integers)))
    known: dict[Term, Any] = dict(zip(integers, ring.gens(), strict=True))
    for term in walk(conditions):
        if term.op is Op.VAR or not all(arg in known for arg in term.args):
            continue
        xs = [known[arg] for arg in term.args]
        if term.op is Op.LINEAR:
            constant, *weights = (
                fmpq(x.numerator, x.denominator) for x in (term.payload[0], *term.payload[1])
            )
            known[term] = sum((w * x for w, x in zip(weights, xs, strict=True)), constant)
        elif term.op is Op.PRODUCT and sum(x.total_degree() for x in xs) <= _HIGHEST_DEGREE:
            known[term] = prod(xs)
        elif term.op in (Op.POSITIVE, Op.IS_ZERO, Op.RELU, Op.SIGN) and not xs[0].is_constant():
            yield xs[0]


def _whole_term(polynomial: Any, integers: Sequence[Term]) -> Value:
    """A multiple of the polynomial with whole coefficients."""
    scale = lcm(*(int(c.q) for c in polynomial.coeffs()))
    monomials = [
        algebra.product(x for x, count in zip(integers, m, strict=True) for _ in range(count))
        for m in polynomial.monoms()
    ]
    return algebra.linear(0, [int((c * scale).p) for c in polynomial.coeffs()], monomials)


class WholeNumbers(Method[Formula]):
    name = "whole-numbers"
    decides = Formula

    def estimate(self, problem: Formula) -> float:
        trace = traced(problem)
        ops = ops_in([trace.goal, trace.assumptions])
        if (
            trace.calls
            or problem.count is not None
            or not any(v.integer for v in problem.variables)
            or len(problem.variables) > _MOST_VARIABLES
            or Op.PRODUCT not in ops
            or ops - _POLYNOMIAL - _PIECEWISE - _LOGIC
        ):
            raise NotApplicableError("the claim is no polynomial lemma about whole numbers")
        return 0.01

    def decide(self, problem: Formula, work: Work) -> Finding:
        trace = traced(problem)
        wrong = [trace.assumptions, algebra.negate(trace.goal)]
        facts = gaps(wrong, [v.term for v in problem.variables if v.integer])
        facts += [v.bounds for v in problem.variables]
        with suppress(OutOfTimeError):
            if solver.solve([*wrong, *facts], (), work.within(_SECONDS)).status == "unsat":
                return Holds(("attnproof's facts about whole numbers", solver.TRUSTED))
        raise NotApplicableError("the lemma does not follow over the reals")


METHODS = (WholeNumbers(),)
