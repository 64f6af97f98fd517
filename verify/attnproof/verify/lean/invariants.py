"""Finds an invariant from the facts, and for each part of it the few facts that prove it.

Equalities come from an affine hull, signs from discarding those that fail, clauses from the
reachable modes, and failing that from Spacer. Lean checks the result, so none of this is trusted.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from itertools import compress
from operator import mul
from typing import Any

import z3
from flint import fmpq, fmpq_mat

from attnproof.models.numbers import Rational, ratio
from attnproof.models.terms import algebra, functions
from attnproof.models.terms.node import Op, Term, Value, lift, walk
from attnproof.verify.lean.atoms import CAST, END, START, LetterIs, Place, Source
from attnproof.verify.lean.case_analysis import Analysis
from attnproof.verify.lean.facts import NOW, Fact, Facts, equal
from attnproof.verify.lean.modes import satisfiable, unreachable_cubes
from attnproof.verify.lean.open_words import negation
from attnproof.verify.lean.syntax import NotExportableError, summands

_SPACER_WORK = 20_000_000  # in z3's own units, so that the outcome does not depend on the load
NEXT = NOW.moved(1)


@dataclass(frozen=True, eq=False)
class Part:
    """One condition of an invariant, in the first or the second `round` of induction."""

    condition: Term
    round: int


@dataclass(frozen=True, eq=False)
class Use:
    """A part, as a premise, at this place."""

    part: Part
    place: Place
    condition: Term


@dataclass(frozen=True)
class Inference:
    premises: tuple[Fact | Use, ...]
    analysis: Analysis


@dataclass(frozen=True)
class Induction:
    """The base and the step of each part that is needed, and the goal in the last step."""

    parts: dict[Part, tuple[Inference, Inference]]
    last: Inference
    ending: Fact  # that the step is the last


class Search:
    def __init__(self, facts: Facts, goal: Term) -> None:
        self._facts, self._atoms = facts, facts.atoms
        self._encoded: dict[Term, Any] = {}
        self._goal = facts.study(goal)
        now, end = (self._atoms.at(CAST, place) for place in (NEXT, END))
        self._last = Fact((), facts.read(equal(now, end)), "congrArg Nat.cast last", True)
        self._state = [
            self._atoms.at(source, NOW.moved(shift))
            for source, shifts in facts.shifts.items()
            for shift in ((0,) if source is CAST else range(min(shifts), max(shifts)))
        ]
        facts.linking = False
        for place in (START, NOW, NEXT, END):
            for atom in self._state:
                facts.read(self._at(atom, place))
        self._uses: dict[tuple[Part, Place], Use] = {}
        self._parts: list[Part] = []
        self._needed: dict[Part, None] = {}
        self._marked, self._marks = z3.Solver(), dict[Fact | Use, Any]()

    def induction(self) -> Induction:
        """The first round's parts also hold at the end, where heads without a mask read them."""
        for number in (1, 2):
            self._parts += [Part(x, number) for x in self._simple_parts(number)]
            if self._follows():
                return self._pruned()
        self._parts += [Part(x, 2) for x in self._clauses() or self._spacer()]
        return self._pruned()

    def _at(self, condition: Value, place: Place) -> Term:
        return self._atoms.placed(condition, NOW.base, place)

    def _use(self, part: Part, place: Place) -> Use:
        if (part, place) not in self._uses:
            self._uses[part, place] = Use(part, place, self._at(part.condition, place))
        return self._uses[part, place]

    def _known(self, number: int, *, stepwise: bool) -> list[Fact | Use]:
        """What a base or a step of this round may rest on."""
        known: list[Fact | Use] = [x for x in self._facts.found if stepwise or not x.stepwise]
        for part in self._parts:
            places = [NOW] * (stepwise and part.round <= number)
            if part.round < number:
                places += [NEXT, END] if stepwise else [END]
            known += [self._use(part, place) for place in places]
        return known

    def _solver(self, premises: Iterable[Fact | Use]) -> Any:
        solver = z3.Solver()
        solver.add(*map(self._premise, premises))
        return solver

    def _follows(self) -> bool:
        solver = self._solver([*self._known(3, stepwise=True), self._last])
        return bool(solver.check(z3.Not(self._z3(self._goal))) == z3.unsat)

    def _signs(self) -> list[Term]:
        """And those conditions of the goal that can be asked of the state at any time."""
        signs = [y for x in self._state for y in ([x] if x.is_bool else [x > 0, x < 0])]
        asked = (self._atoms.placed(x, END.base, NOW) for x in walk([self._goal]) if x.is_bool)
        own = [x for x in asked if x.args and {*self._atoms.inside([x])} <= {*self._state}]
        return signs + own

    def _simple_parts(self, number: int) -> list[Term]:
        """The strongest invariant made of equalities and signs."""
        numbers = [x for x in self._state if not x.is_bool]
        tests = [y for x in self._signs() for y in (x, ~x)]
        points: list[list[Fraction]] = []

        def invariant() -> list[Term]:
            rows = _hull(points, len(numbers))
            return [
                *(lift(algebra.is_zero(algebra.linear(k, ks, numbers))) for k, *ks in rows),
                *tests,
            ]

        for place in (START, NEXT):
            solver = self._solver(self._known(number, stepwise=place is NEXT))
            while True:
                now, later = (z3.And(*self._each(invariant(), x)) for x in (NOW, place))
                if not satisfiable(solver, [z3.Not(later), *[now] * (place is NEXT)]):
                    break
                model = solver.model()
                kept = (z3.is_true(model.eval(x, True)) for x in self._each(tests, place))
                tests = list(compress(tests, kept))
                points.append(
                    [model.eval(x, True).as_fraction() for x in self._each(numbers, place)]
                )
        old = {lift(True), *(part.condition for part in self._parts)}
        return [x for x in dict.fromkeys(invariant()) if x not in old]

    def _each(self, terms: Iterable[Term], place: Place) -> list[Any]:
        return [self._z3(self._at(x, place)) for x in terms]

    def _fact_terms(self) -> list[Term]:
        return [x for fact in self._facts.found for x in (*fact.premises, fact.conclusion)]

    def _clauses(self) -> list[Term]:
        """Over signs, the letters at fixed places, and the values of what is no counter."""
        origins, terms = self._atoms.origins, [*self._fact_terms(), self._goal]
        constants: dict[Source, dict[Rational, None]] = {
            origins[x][0]: {1: None} for x in self._state if not x.is_bool
        }
        for test in (x for x in walk(terms) if x.op is Op.IS_ZERO):
            constant, parts = summands(test.args[0])
            weight, atom = parts[0] if len(parts) == 1 else (1, test)
            if atom in origins and origins[atom][0] in constants:
                constants[origins[atom][0]][-Fraction(constant) / weight] = None
        tests = self._signs()
        tests += [
            x == k
            for x in self._state
            if not x.is_bool and not self._facts.is_counter(x)
            for k in constants[origins[x][0]]
            if k
        ]
        tests += [
            x
            for x in self._atoms.inside(terms)
            if x in origins and isinstance(origins[x][0].meaning, LetterIs)
            if not self._facts.is_stepwise(x)
        ]
        cubes = unreachable_cubes(
            self._solver(self._known(2, stepwise=False)),
            self._solver(self._known(2, stepwise=True)),
            failure=z3.And(self._premise(self._last), z3.Not(self._z3(self._goal))),
            tests=[self._each(tests, place) for place in (START, NOW, NEXT)],
        )
        return [
            functions.any_of(~tests[k] if value else tests[k] for k, value in cube.items())
            for cube in cubes or ()
        ]

    def _spacer(self) -> Iterator[Term]:
        terms = self._fact_terms()
        fixed = [x for x in self._atoms.inside(terms) if not self._facts.is_stepwise(x)]
        arguments = [*self._state, *fixed]
        relation = z3.Function("inv", *(self._z3(x).sort() for x in arguments), z3.BoolSort())

        def holds(place: Place) -> Any:
            return relation(*(self._z3(self._at(x, place)) for x in arguments))

        base, step = (
            z3.And(*map(self._premise, self._known(2, stepwise=x))) for x in (False, True)
        )
        failure = z3.And(self._premise(self._last), z3.Not(self._z3(self._goal)))
        rules = [
            z3.Implies(base, holds(START)),
            z3.Implies(z3.And(holds(NOW), step), holds(NEXT)),
            z3.Implies(z3.And(holds(NOW), step, failure), False),
        ]
        variables = [x for term, x in self._encoded.items() if term.op in (Op.VAR, Op.FLAG)]
        solver = z3.SolverFor("HORN")
        solver.set("rlimit", _SPACER_WORK)
        for name in ("inline_linear", "inline_eager", "slice"):
            solver.set(f"xform.{name}", False)
        solver.add(*(z3.ForAll(variables, rule) for rule in rules))
        if solver.check() != z3.sat:
            raise NotExportableError("no invariant in linear arithmetic was found for Lean")
        atoms = {self._z3(x).get_id(): x for x in arguments}
        found = solver.model().eval(holds(NOW))
        return (lift(_term(x, atoms)) for x in (found.children() if z3.is_and(found) else [found]))

    def _pruned(self) -> Induction:
        last = self._inference([*self._known(3, stepwise=True), self._last], self._goal)
        parts: dict[Part, tuple[Inference, Inference]] = {}
        while waiting := [part for part in self._needed if part not in parts]:
            base, step = (
                self._inference(
                    self._known(waiting[0].round, stepwise=place is NEXT),
                    self._at(waiting[0].condition, place),
                )
                for place in (START, NEXT)
            )
            parts[waiting[0]] = base, step
        return Induction(parts, last, self._last)

    def _mark(self, premise: Fact | Use) -> Any:
        if premise not in self._marks:
            self._marks[premise] = z3.Bool(f"use{len(self._marks)}")
            self._marked.add(z3.Implies(self._marks[premise], self._premise(premise)))
        return self._marks[premise]

    def _inference(self, known: Sequence[Fact | Use], conclusion: Term) -> Inference:
        """With no premise to spare, and if possible with no further part of the invariant."""
        failure = self._mark(Fact((), negation(conclusion), "", True))

        def core(premises: Iterable[Fact | Use]) -> list[Fact | Use] | None:
            marks = {x: self._mark(x) for x in premises}
            if satisfiable(self._marked, [failure, *marks.values()]):
                return None
            found = {x.get_id() for x in self._marked.unsat_core()}
            return [x for x, mark in marks.items() if mark.get_id() in found]

        def is_new(x: Fact | Use) -> bool:
            return isinstance(x, Use) and x.part not in self._needed

        old = [x for x in known if not is_new(x)]
        if (needed := core(old)) is None and (needed := core(known)) is None:
            raise NotExportableError("no invariant in linear arithmetic was found for Lean")
        for spare in sorted(needed, key=is_new)[::-1]:
            others = [x for x in needed if x is not spare]
            if len(others) < len(needed):
                fewer = core([*others, *old] if is_new(spare) else others)
                needed = needed if fewer is None else fewer
        self._needed |= dict.fromkeys(x.part for x in needed if isinstance(x, Use))
        premises = tuple(needed)
        chains = [
            [x.condition] if isinstance(x, Use) else [*x.premises, x.conclusion] for x in premises
        ]
        return Inference(premises, Analysis(chains, conclusion, self._z3))

    def _premise(self, premise: Fact | Use) -> Any:
        if isinstance(premise, Use):
            return self._z3(premise.condition)
        conclusion = self._z3(premise.conclusion)
        if not premise.premises:
            return conclusion
        return z3.Implies(z3.And(*map(self._z3, premise.premises)), conclusion)

    def _z3(self, root: Term) -> Any:
        for term in walk([root], lambda x: x not in self._encoded):
            if term not in self._encoded:
                args = [self._encoded[x] for x in term.args]
                self._encoded[term] = _encoded(term, args, self._encoded)
        return self._encoded[root]


def _hull(points: list[list[Fraction]], size: int) -> list[list[Any]]:
    """The equalities that all points meet, each as a constant and then weights."""
    entries = [fmpq(*x.as_integer_ratio()) for point in points for x in (Fraction(1), *point)]
    reduced, rank = fmpq_mat(len(points), size + 1, entries).rref()
    rows = [[ratio(int(x.p), int(x.q)) for x in row] for row in reduced.tolist()[:rank]]
    pivots = {next(k for k, x in enumerate(row) if x): row for row in rows}
    return [
        [-pivots[k][free] if k in pivots else int(k == free) for k in range(size + 1)]
        for free in range(size + 1)
        if free not in pivots
    ]


def _encoded(term: Term, args: list[Any], known: dict[Term, Any]) -> Any:
    match term.op:
        case Op.VAR | Op.FLAG:
            return (z3.Bool if term.is_bool else z3.Real)(f"x{len(known)}")
        case Op.CONST | Op.TRUTH:
            return (z3.BoolVal if term.is_bool else z3.RealVal)(term.payload)
        case Op.LINEAR | Op.ROW:
            constant, parts = summands(term)
            return z3.Sum(z3.RealVal(constant), *(z3.RealVal(k) * known[x] for k, x in parts))
        case Op.PRODUCT:
            return z3.simplify(reduce(mul, args))
        case Op.IS_ZERO:
            return args[0] == 0
        case Op.POSITIVE:
            return args[0] > 0
        case Op.NOT:
            return z3.Not(args[0])
        case Op.AND:
            return z3.And(*args)
        case Op.IFF:
            return args[0] == args[1]
    return args[0]  # guarded


_READINGS: dict[str, Any] = {
    "and": lambda *xs: algebra.conjoin(xs),
    "or": lambda *xs: algebra.disjoin(xs),
    "true": lambda: True,
    "false": lambda: False,
    "not": algebra.negate,
    "=": lambda a, b: functions.equal(a, b).value(),
    "<=": algebra.at_most,
    "<": algebra.less,
    ">=": lambda a, b: algebra.at_most(b, a),
    ">": lambda a, b: algebra.less(b, a),
    "+": lambda *xs: algebra.total(xs),
    "*": lambda *xs: algebra.product(xs),
    "-": lambda *xs: algebra.subtract(*[0, *xs][-2:]),
}


def _term(found: Any, atoms: dict[int, Term]) -> Value:
    if found.get_id() in atoms:
        return atoms[found.get_id()]
    if z3.is_rational_value(found):
        return ratio(found.numerator_as_long(), found.denominator_as_long())
    if not z3.is_app(found) or found.decl().name() not in _READINGS:
        raise NotExportableError("the invariant that was found has a quantifier")
    result: Value = _READINGS[found.decl().name()](*(_term(x, atoms) for x in found.children()))
    return result
