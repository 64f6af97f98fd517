"""Looks for a point at which some conditions all hold, by cutting the box that is left.

On each box the conditions are simplified by all that is known there. Letters are tried one by one,
last first; real ranges are halved breadth first, so that one hard spot starves no other.
"""

from collections import Counter, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from flint import arb, ctx

from attnproof.models.domains.symbolic import Symbolic
from attnproof.models.numbers import Rational
from attnproof.models.terms import algebra
from attnproof.models.terms.node import INPUT_MARK, Op, Term, Value, lift, variable, walk
from attnproof.models.terms.scalars import Scalars
from attnproof.models.terms.substitution import substitute
from attnproof.verify.analytic import intervals, relaxation
from attnproof.verify.analytic.calculus import negated, rewritten
from attnproof.verify.analytic.intervals import Interval, exact, point, rational
from attnproof.verify.analytic.normal_form import vanishes
from attnproof.verify.analytic.regions import Region, variables_of
from attnproof.verify.analytic.signs import Signs
from attnproof.verify.backends import solver
from attnproof.verify.problems.problem import Variable
from attnproof.verify.runtime.limits import OutOfTimeError
from attnproof.verify.runtime.work import Work

TRUSTED = ("attnproof's interval calculus", "FLINT and Arb")

_BITS = 128
_MOST_HALVINGS = 56  # of one variable
_FARTHEST = 2**128
_MOST_OPEN = 32
_MOST_WAITING = 50_000
_HALVINGS_BEFORE_SOLVER = 100
_LAST_SECONDS = 0.5  # kept back, to say which box is open
_LAG = 4  # after this many halvings, a monotone variable gets only one turn in as many
_TESTS = (Op.POSITIVE, Op.IS_ZERO, Op.RELU, Op.SIGN)


class _Core(Symbolic):
    """Layer norm as a root and a quotient."""

    def inv_rms(self, xs: Sequence[Value], eps: Rational) -> Value:
        return Scalars.inv_rms(self, xs, eps)


@dataclass(frozen=True)
class _Task:
    condition: Value
    region: Region
    halvings: Counter[Term] = field(default_factory=Counter)


def solve(conditions: Iterable[Value], variables: Sequence[Variable], work: Work) -> solver.Answer:
    """As `solver.solve`. With `unsat`, no point makes them true in Kleene's logic.

    There, an undefined comparison is neither true nor false, so ask about definedness apart.
    """
    whole = algebra.conjoin(conditions)
    flags = [term.payload for term in walk([whole]) if term.op is Op.FLAG]
    tests = {name: algebra.equal(variable(name), 1) for name in flags}
    (condition,) = substitute([whole], tests, _Core())
    listed = [*variables, *(Variable(name, 0, 1, integer=True) for name in flags)]
    if any(v.values is not None and not v.values for v in listed):
        return solver.Answer("unsat")
    box = {v.term: _range(v) for v in listed}
    box |= {x: intervals.REALS for x in variables_of(lift(condition)) if x not in box}
    with ctx.workprec(_BITS):
        region = Region(box, {v.term for v in listed if v.integer})
        answer = _Search(work).run(_Task(condition, region))
    truths = {name: bool(answer.values[name]) for name in flags if name in answer.values}
    return solver.Answer(answer.status, {**answer.values, **truths}, answer.reason)


def _range(v: Variable) -> Interval:
    lo, hi = (None if end is None else exact(end) for end in (v.lower, v.upper))
    if v.integer:
        lo, hi = lo and exact(int(lo.ceil())), hi and exact(int(hi.floor()))
    return Interval(lo, hi)


class _Search:
    def __init__(self, work: Work) -> None:
        self._work, self._signs = work, Signs(self._check_time)
        self._seen: set[object] = set()
        self._open: list[_Task] = []
        self._halvings = 0

    def _check_time(self) -> None:
        if self._work.remaining <= (0 if self._work.sliced else _LAST_SECONDS):
            raise OutOfTimeError

    def run(self, root: _Task) -> solver.Answer:
        waiting, asked = deque([root]), False
        while waiting and len(self._open) < _MOST_OPEN and len(waiting) < _MOST_WAITING:
            if not asked and self._halvings >= _HALVINGS_BEFORE_SOLVER:
                asked = True
                if relaxation.is_impossible(root.condition, root.region, self._work):
                    return solver.Answer("unsat")
            try:
                self._check_time()
                found = self._visit(waiting.popleft(), waiting)
            except OutOfTimeError:
                if self._work.sliced:
                    raise
                return self._undecided("time ran out", waiting or [root])
            if found is not None:
                values = {x.payload: rational(at.lo) for x, at in found.box.items()}
                return solver.Answer("sat", values)
        if not waiting and not self._open:
            return solver.Answer("unsat")
        if not asked and relaxation.is_impossible(root.condition, root.region, self._work):
            return solver.Answer("unsat")
        return self._undecided("the two sides may meet there, or be out of reach", waiting)

    def _undecided(self, cause: str, waiting: Iterable[_Task]) -> solver.Answer:
        task = max([*self._open, *waiting], key=lambda task: task.halvings.total())
        box = ", ".join(_described(x, values) for x, values in task.region.box.items())
        where = f"the smallest box left open is {box}" if box else "a comparison is left open"
        return solver.Answer("unknown", reason=f"{where}: {cause}")

    def _visit(self, task: _Task, waiting: deque[_Task]) -> Region | None:
        """A point at which the condition holds; else what is left of the box joins the queue."""
        region = task.region
        self._work.tally["boxes"] += 1
        condition = _narrowed(task.condition, region)
        if isinstance(condition, Term):
            key = (condition, *(region.box[x] for x in variables_of(condition)))
            if key in self._seen:
                return None
            self._seen.add(key)
            if parts := _at_a_threshold(condition, region):
                waiting.extendleft(_Task(condition, x, task.halvings) for x in reversed(parts))
                return None
            self._signs.monotone.clear()
            condition = self._sharpened(condition, region)
        if not isinstance(condition, Term):
            return region.centre if condition else None
        xs = variables_of(condition)
        if letters := [x for x in region.box if x in {*xs} and region.is_letter(x)]:
            for value in reversed(region.values(letters[-1])):
                part = region.with_range(letters[-1], point(exact(value)))
                waiting.appendleft(_Task(condition, part, task.halvings))
            return None
        for sample in (region.centre, *region.corners(xs)):
            if region.contains(sample) and self._holds_at(condition, sample):
                return sample
        self._halve(_Task(condition, region, task.halvings), waiting)
        return None

    def _holds_at(self, condition: Term, sample: Region) -> bool:
        known = sample.of(condition)
        if known is None:
            known = self._sharpened(_narrowed(condition, sample), sample)
        return known is True

    def _halve(self, task: _Task, waiting: deque[_Task]) -> None:
        def turn(x: Term) -> int:
            count = task.halvings[x]
            return max(count, _LAG * (count - _LAG)) if x in self._signs.monotone else count

        x = min(variables_of(lift(task.condition)), key=turn, default=None)
        if x is None or task.halvings[x] >= _MOST_HALVINGS or _is_far(task.region.box[x]):
            self._open.append(task)
            return
        self._halvings += 1
        halvings = task.halvings + Counter([x])
        waiting.extend(_Task(task.condition, half, halvings) for half in task.region.halves(x))

    def _sharpened(self, condition: Value, region: Region) -> Value:
        shows = self._signs.shows

        def rule(term: Term) -> Value:
            if term.op not in (Op.POSITIVE, Op.IS_ZERO) or _threshold(term):
                return term
            f = term.args[0].value()
            if shows(f, region, strict=True):
                return term.op is Op.POSITIVE
            if shows(negated(f), region, strict=term.op is Op.IS_ZERO):
                return False
            if term.op is Op.IS_ZERO and not region.centre.of(f).avoids_zero and vanishes(f):
                return True
            return term

        return rewritten(condition, rule)


def _narrowed(condition: Value, region: Region) -> Value:
    """The condition, without the cases that intervals rule out."""

    def rule(term: Term) -> Value:
        if term.op is Op.VAR:
            values = region.box[term]
            return rational(values.lo) if values.is_point else term
        if term.op in (Op.POSITIVE, Op.IS_ZERO):
            known: bool | None = region.of(term)
            return term if known is None else known
        if term.op is Op.SIGN and region.of(term).is_point:
            return rational(region.of(term).lo)
        if term.op in (Op.RELU, Op.MOD):
            x, values = term.args[0].value(), region.of(term.args[0])
            if term.op is Op.RELU:
                return x if values.above_zero(False) else 0 if values.below_zero(False) else term
            if (whole := intervals.whole_part(values, exact(term.payload))) is not None:
                return algebra.subtract(x, rational(whole) * term.payload)
        return term

    return rewritten(condition, rule)


def _threshold(test: Term) -> tuple[Term, Any] | None:
    """The variable and the number that the test compares, if it does no more."""
    constant, weights, atoms = algebra.parts(test.args[0].value())
    if len(atoms) == 1 and atoms[0].op is Op.VAR:
        return atoms[0], -exact(constant) / exact(weights[0])
    return None


def _at_a_threshold(condition: Term, region: Region) -> list[Region]:
    for term in walk([condition]):
        if term.op in _TESTS and (found := _threshold(term)):
            x, cut = found
            if not region.is_letter(x) and region.box[x].holds(cut):
                return region.around(x, cut)
    return []


def _is_far(values: Interval) -> bool:
    return not values.is_bounded and abs(values.lo or values.hi or 0) > _FARTHEST


def _described(x: Term, values: Interval) -> str:
    def text(end: Any) -> str:
        return str(end) if end.height_bits() < 24 else str(arb(end).str(20, radius=False))

    name = x.payload.removeprefix(INPUT_MARK)
    if values.is_point:
        return f"{name} = {text(values.lo)}"
    lo = "(-inf" if values.lo is None else "[("[values.lo_open] + text(values.lo)
    hi = "inf)" if values.hi is None else text(values.hi) + "])"[values.hi_open]
    return f"{name} in {lo}, {hi}"
