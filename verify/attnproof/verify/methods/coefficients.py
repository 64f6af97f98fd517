"""Proves inequalities between rational functions from the signs of their coefficients.

Shift each variable so that it ranges over x >= 0. A polynomial whose coefficients all have one
sign then keeps that sign. This settles, at once, inequalities of a degree that defeats solvers.
"""

from collections.abc import Sequence
from itertools import islice, product
from typing import Any, TypeAlias

from attnproof.models.terms.node import Op, Term, lift, names_in, ops_in, walk
from attnproof.verify.backends.polynomial import FLINT, MAX_PRODUCT_WORK
from attnproof.verify.engine.method import Candidate, Finding, Holds, Method, Open
from attnproof.verify.methods.smt import traced
from attnproof.verify.problems.formula import Formula, Trace
from attnproof.verify.problems.problem import Variable
from attnproof.verify.runtime.limits import NotApplicableError
from attnproof.verify.runtime.work import Work

_ARITHMETIC = {Op.CONST, Op.VAR, Op.LINEAR, Op.PRODUCT, Op.RECIPROCAL}
_LOGIC = {Op.GUARDED, Op.TRUTH, Op.POSITIVE, Op.IS_ZERO, Op.NOT, Op.AND}
_SMALL = 8  # products, below which the solver goes first
_STEPS = (0, 1, 32, 2**20, 2**60)
_TRIES = 64

# The denominator is above 0 wherever the variables are at least 0.
_Fraction: TypeAlias = tuple[Any, Any]


class UnsignedError(Exception):
    pass


def _at_origin(polynomial: Any) -> Any:
    return polynomial(*[0] * polynomial.context().nvars())


def _signs(polynomial: Any) -> set[int]:
    """The signs that it may take where every variable is at least 0."""
    signs = {1 if c > 0 else -1 for c in polynomial.coeffs()}
    return signs if _at_origin(polynomial) and len(signs) == 1 else signs | {0}


def _reduced(top: Any, bottom: Any) -> _Fraction:
    common = top.gcd(bottom)
    if _at_origin(common) < 0:  # it divides the denominator, so its sign never changes
        common = -common
    return top / common, bottom / common


def _times(a: Any, b: Any) -> Any:
    if len(a) * len(b) > MAX_PRODUCT_WORK:
        raise UnsignedError("the polynomials grow too large")
    return a * b


def truth_by_coefficients(goal: Term, variables: Sequence[Variable]) -> bool | None:
    generators, constant = FLINT.make(len(variables))
    one = constant(1)
    known: dict[Term, Any] = {
        v.term: (x + constant(v.lower or 0), one)
        for v, x in zip(variables, generators, strict=False)
    }
    for term in walk([goal]):
        xs = [known[arg] for arg in term.args]
        if term.op is Op.CONST:
            known[term] = constant(term.payload), one
        elif term.op is Op.LINEAR:
            top, bottom = constant(term.payload[0]), one
            for weight, (p, q) in zip(term.payload[1], xs, strict=True):
                top = _times(top, q) + constant(weight) * _times(p, bottom)
                top, bottom = _reduced(top, _times(bottom, q))
            known[term] = top, bottom
        elif term.op is Op.PRODUCT:
            top, bottom = one, one
            for p, q in xs:
                top, bottom = _reduced(_times(top, p), _times(bottom, q))
            known[term] = top, bottom
        elif term.op is Op.RECIPROCAL:
            (top, bottom), signs = xs[0], _signs(xs[0][0])
            if 0 in signs:
                raise UnsignedError("the coefficients of a divisor do not keep it from 0")
            known[term] = (bottom, top) if 1 in signs else (-bottom, -top)
        elif term.op in (Op.POSITIVE, Op.IS_ZERO):
            answers = {sign == (term.op is Op.POSITIVE) for sign in _signs(xs[0][0])}
            known[term] = answers.pop() if len(answers) == 1 else None
        elif term.op is Op.NOT:
            known[term] = None if xs[0] is None else not xs[0]
        elif term.op is Op.AND:
            known[term] = False if False in xs else None if None in xs else True
        elif term.op is not Op.VAR:
            known[term] = xs[0] if term.op is Op.GUARDED else term.payload
    holds: bool | None = known[goal]
    return holds


def _trace(problem: Formula) -> Trace:
    trace = traced(problem)
    if trace.calls or trace.assumptions is not True:
        raise NotApplicableError("the claim calls a model or has assumptions")
    if any(v.lower is None or v.upper is not None for v in problem.variables):
        raise NotApplicableError("it needs a lower bound, and no other, on every variable")
    inputs = {v.name for v in problem.variables}
    if ops_in([trace.goal]) - _ARITHMETIC - _LOGIC or not inputs >= {*names_in([trace.goal])}:
        raise NotApplicableError("the claim is not about rational functions of its inputs")
    return trace


class Coefficients(Method[Formula]):
    name = "coefficients"
    decides = Formula

    def estimate(self, problem: Formula) -> float:
        products = sum(term.op is Op.PRODUCT for term in walk([_trace(problem).goal]))
        return 1 if products < _SMALL else 1e-3

    def decide(self, problem: Formula, work: Work) -> Finding:
        return work.bounded(lambda: self._decide(problem))

    def _decide(self, problem: Formula) -> Finding:
        reason = "the coefficients do not all have the sign that the claim needs"
        try:
            if truth_by_coefficients(lift(_trace(problem).goal), problem.variables):
                return Holds(("attnproof's coefficient test", "FLINT"))
        except UnsignedError as error:
            reason = str(error)
        for steps in islice(product(_STEPS, repeat=len(problem.variables)), _TRIES):
            point = tuple((v.lower or 0) + x for v, x in zip(problem.variables, steps, strict=True))
            if problem.replay(point).status == "fails":
                return Candidate(point)
        return Open(reason)


METHODS = (Coefficients(),)
