"""Proves f >= 0 by the mean value theorem: f starts at 0 or above, and never falls.

Differentiating often leaves a rational function times an exponential, whose sign the coefficient
test can read. This suits bounds that touch at one end, such as those of Taylor and Padé.
"""

from collections.abc import Sequence

from attnproof.models.terms import algebra
from attnproof.models.terms.node import Op, Term, Value, lift, names_in, ops_in, walk
from attnproof.models.terms.program import apply_op
from attnproof.models.terms.substitution import Terms, substitute
from attnproof.verify.engine.method import Finding, Holds, Method, Open
from attnproof.verify.methods.coefficients import UnsignedError, truth_by_coefficients
from attnproof.verify.methods.smt import traced
from attnproof.verify.problems.formula import Formula
from attnproof.verify.problems.problem import Variable
from attnproof.verify.runtime.limits import NotApplicableError
from attnproof.verify.runtime.work import Work

_CURVES = {Op.EXP, Op.LOG}
_SMOOTH = {Op.CONST, Op.VAR, Op.LINEAR, Op.PRODUCT, Op.RECIPROCAL, Op.GUARDED, *_CURVES}
_MOST_DERIVATIVES = 5
_MOST_VARIABLES = 3


def derivative(root: Value, x: Term) -> Value:
    """Of a term made of sums, products, quotients, exp and log, wherever it is defined."""
    slopes: dict[Term, Value] = {}
    for term in walk([root]):
        ds, args = [slopes[arg] for arg in term.args], [arg.value() for arg in term.args]
        match term.op:
            case Op.CONST | Op.VAR:
                slope: Value = int(term is x)
            case Op.GUARDED:
                slope = ds[0]
            case Op.LINEAR:
                slope = algebra.linear(0, term.payload[1], ds)
            case Op.PRODUCT:
                slope = algebra.total(
                    [algebra.product([*args[:k], d, *args[k + 1 :]]) for k, d in enumerate(ds)]
                )
            case Op.RECIPROCAL:
                slope = algebra.product([-1, ds[0], term, term])
            case Op.EXP:
                slope = algebra.product([ds[0], term])
            case Op.LOG:
                slope = algebra.product([ds[0], algebra.reciprocal(args[0])])
            case op:
                raise NotApplicableError(f"it does not differentiate {op.name.lower()}")
        slopes[term] = slope
    return slopes[root] if isinstance(root, Term) else 0


def _evident(condition: Value, variables: Sequence[Variable]) -> bool:
    """By the coefficients, with an unknown >= 0 for each exp and log.

    True also shows that every divisor is non-zero, and that every logarithm is of at least 1.
    """
    known, unknowns, domain = dict[Term, Value](), list(variables), Terms()
    for term in walk([condition]):
        args = [known[arg] for arg in term.args]
        if term.op in _CURVES:
            unknowns.append(Variable(f"@curve{len(unknowns)}", lower=0))
            known[term] = unknowns[-1].term
            domain.require(term.op is Op.EXP or algebra.at_most(1, args[0]), "")
        else:
            known[term] = (
                term if term.op is Op.VAR else apply_op(domain, term.op, term.payload, args)
            )
    result = known[condition] if isinstance(condition, Term) else condition
    try:
        return all(truth_by_coefficients(lift(x), unknowns) for x in (*domain.guards, result))
    except UnsignedError:
        return False


def _never_negative(f: Value, variables: Sequence[Variable], turns: int, work: Work) -> bool:
    work.check_time()
    if _evident(algebra.at_most(0, f), variables):
        return True
    curved = names_in(term for term in walk([f]) if term.op in _CURVES)
    return turns > 0 and any(
        _never_negative(substitute([f], {v.name: v.lower or 0})[0], variables, turns - 1, work)
        and _never_negative(derivative(f, v.term), variables, turns - 1, work)
        for v in variables
        if v.name in curved
    )


def _stated(problem: Formula) -> tuple[Term, list[Term]]:
    """The goal, and the functions that it says are never negative."""
    trace, variables = traced(problem), problem.variables
    if trace.calls or trace.assumptions is not True:
        raise NotApplicableError("the claim calls a model or has assumptions")
    if len(variables) > _MOST_VARIABLES:
        raise NotApplicableError(f"it takes at most {_MOST_VARIABLES} variables")
    if any(v.lower is None or v.upper is not None for v in variables):
        raise NotApplicableError("it needs a lower bound, and no other, on every variable")
    goal = lift(trace.goal)
    parts = algebra.conjuncts(goal.args[0] if goal.op is Op.GUARDED else goal)
    if not all(x.op is Op.NOT and x.args[0].op is Op.POSITIVE for x in parts):
        raise NotApplicableError("the claim is not made of >= and <=")
    functions = [lift(algebra.scale(-1, x.args[0].args[0])) for x in parts]
    ops = ops_in([*functions, *(goal.args[1:] if goal.op is Op.GUARDED else ())])
    if ops - _SMOOTH or not ops & _CURVES or {*names_in([goal])} - {v.name for v in variables}:
        raise NotApplicableError("the claim is not about rational functions, exp and log")
    return goal, functions


class Derivative(Method[Formula]):
    name = "derivative"
    decides = Formula

    def estimate(self, problem: Formula) -> float:
        _stated(problem)
        return 1e-3

    def decide(self, problem: Formula, work: Work) -> Finding:
        return work.bounded(lambda: self._decide(problem, work.watched()))

    def _decide(self, problem: Formula, work: Work) -> Finding:
        goal, functions = _stated(problem)
        variables = problem.variables
        # Where these hold, the functions and all their derivatives are defined.
        needs = [
            algebra.positive(term.args[0].value())
            if term.op is Op.LOG
            else algebra.negate(algebra.is_zero(term.args[0].value()))
            for term in walk([goal])
            if term.op in (Op.LOG, Op.RECIPROCAL)
        ]
        if not all(_evident(need, variables) for need in needs):
            return Open("the coefficients do not show that every value is defined")
        if all(_never_negative(f, variables, _MOST_DERIVATIVES, work) for f in functions):
            return Holds(("attnproof's derivative test", "attnproof's coefficient test", "FLINT"))
        return Open("the coefficients of no derivative have the sign that the claim needs")


METHODS = (Derivative(),)
