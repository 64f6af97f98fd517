"""Asks z3, with each exp, log, erf, sin and cos replaced by an unknown that obeys a few laws.

This settles what boxes cannot: conditions that meet along a slanted edge, as x <= y does with
exp(x) <= exp(y). Only `unsat` means anything.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import combinations

from attnproof.models.terms import algebra
from attnproof.models.terms.algebra import at_most, equal, iff, implies, less, positive
from attnproof.models.terms.node import TRANSCENDENTAL, Op, Term, Value, variable, walk
from attnproof.verify.analytic.calculus import replaced
from attnproof.verify.analytic.intervals import Interval, rational
from attnproof.verify.analytic.regions import Region, variables_of
from attnproof.verify.backends import solver
from attnproof.verify.problems.problem import Variable
from attnproof.verify.runtime.limits import ChildDiedError, OutOfTimeError
from attnproof.verify.runtime.work import Work

ASKED = "relaxations"  # in the tally, once z3 has settled one
_MOST_UNKNOWNS = 16
_SECONDS = 1.5


def is_impossible(condition: Value, region: Region, work: Work) -> bool:
    curves = [term for term in walk([condition]) if term.op in TRANSCENDENTAL]
    if len(curves) > _MOST_UNKNOWNS or not isinstance(condition, Term):
        return False
    unknowns = {term: variable(f"@curve{k}") for k, term in enumerate(curves)}
    args = {x: replaced(x.args[0].value(), unknowns) for x in curves if x.args}
    facts = [replaced(condition, unknowns), *_laws(unknowns, args)]
    facts += [_within(x, region.box[x]) for x in variables_of(condition)]
    # Where a value is undefined the solver may choose it, and can choose one that obeys the laws.
    facts += [_within(y, region.of(x)) for x, y in unknowns.items() if not x.partial]
    whole = [Variable(x.payload, integer=True) for x in region.whole]
    with suppress(OutOfTimeError, ChildDiedError):
        turn = work.within(min(_SECONDS, work.remaining / 2))
        if solver.solve(facts, whole, turn).status == "unsat":
            work.tally[ASKED] += 1
            return True
    return False


def _within(x: Term, values: Interval) -> Value:
    lo, hi, lo_open, hi_open = values
    return algebra.conjoin(
        (
            lo is None or (less if lo_open else at_most)(rational(lo), x),
            hi is None or (less if hi_open else at_most)(x, rational(hi)),
        )
    )


def _laws(unknowns: Mapping[Term, Term], args: Mapping[Term, Value]) -> Iterator[Value]:
    for term, u in args.items():
        y = unknowns[term]
        if term.op is Op.EXP:
            yield positive(y)
            yield at_most(algebra.total((1, u)), y)
            yield iff(positive(u), less(1, y))
        elif term.op is Op.LOG:
            yield implies(positive(u), at_most(y, algebra.subtract(u, 1)))
            yield implies(at_most(1, u), at_most(0, y))
            yield implies(less(1, u), positive(y))
        elif term.op is Op.ERF:
            yield equal(algebra.sign(y), algebra.sign(u))
    for (f, u), (g, v) in combinations(args.items(), 2):
        y, z = unknowns[f], unknowns[g]
        if f.op is g.op and f.op in (Op.EXP, Op.LOG, Op.ERF):
            defined = f.op is not Op.LOG or algebra.conjoin((positive(u), positive(v)))
            same_order = (iff(less(u, v), less(y, z)), iff(less(v, u), less(z, y)))
            yield implies(defined, algebra.conjoin(same_order))
        elif f.op is g.op:
            yield implies(equal(u, v), equal(y, z))
        elif {f.op, g.op} == {Op.SIN, Op.COS}:
            squares = algebra.total([algebra.product((x, x)) for x in (y, z)])
            yield implies(equal(u, v), equal(squares, 1))
