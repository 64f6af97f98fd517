"""Runs the models symbolically and builds a decision diagram of the inputs that break the claim.

A diagram is small wherever a reader with a small memory could check the claim in one pass, as
for counts, remainders and the latest occurrence of a token, on which solvers are weak.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from attnproof.models.domains.symbolic import Symbolic
from attnproof.models.recursion import deeper
from attnproof.models.terms import algebra
from attnproof.models.terms.node import Op, Term, Value, lift
from attnproof.verify.backends.diagram_terms import TermDiagrams
from attnproof.verify.engine.method import Candidate, Finding, Holds, Method, Open
from attnproof.verify.methods.smt import (
    SYMBOLIC_SEMANTICS,
    Experience,
    expansion_seconds,
    is_transcendental,
    traced,
)
from attnproof.verify.problems.formula import Expansion, Formula, expand
from attnproof.verify.problems.problem import Variable
from attnproof.verify.runtime.limits import NotApplicableError
from attnproof.verify.runtime.work import Work

if TYPE_CHECKING:
    from attnproof.models.terms.program import Program

MAX_VARIABLES = 4000
MAX_VALUES = 256
_FIRST_BUDGET = 20_000
_STEPS_PER_MB = 600
_CHOICE_LEVEL = 1 << 40  # below every input


class _OverBudgetError(Exception):
    pass


class _Dividing(Symbolic):
    """Diagrams divide as cheaply as they multiply."""

    def __init__(self, work: Work) -> None:
        super().__init__()
        self._work = work

    def share(self, x: Value, count: Value, most: int) -> Value:
        return algebra.product((x, algebra.reciprocal(count)))

    def map(
        self, program: Program, stream: Mapping[str, Sequence[Value]], length: int
    ) -> list[list[Value]]:
        self._work.check_time()
        return super().map(program, stream, length)


class Diagram(Method[Formula]):
    """It reads the input forwards and backwards by turns, since either can be far smaller.

    Both tables are kept from one size to the next, as longer inputs repeat most of the work.
    """

    name = "diagram"
    decides = Formula

    def __init__(self) -> None:
        self._experience = Experience()
        self._tables = {1: TermDiagrams(), -1: TermDiagrams()}
        self._direction = 1

    def estimate(self, problem: Formula) -> float:
        trace = traced(problem)
        if not all(
            v.values and v.values.stop - v.values.start <= MAX_VALUES for v in problem.variables
        ):
            raise NotApplicableError(f"an input has more than {MAX_VALUES} values")
        if len(problem.variables) > MAX_VARIABLES:
            raise NotApplicableError(f"there are more than {MAX_VARIABLES:,} input variables")
        if is_transcendental(trace):
            raise NotApplicableError("softmax or a function such as exp gives irrational values")
        return self._experience.adjusted(problem, 0.002 + expansion_seconds(trace))

    def decide(self, problem: Formula, work: Work) -> Finding:
        settings = work.settings
        if settings.method is None and (settings.emit_smt or settings.cross_check):
            raise NotApplicableError("it makes no solver query to save or cross-check")
        with self._experience.timing(problem), deeper(8 * MAX_VARIABLES):
            full = expand(traced(problem), _Dividing(work))
            inputs = _reading_order(problem.variables, full.goal)
            budget, most = _FIRST_BUDGET, int(settings.memory * _STEPS_PER_MB)
            while budget <= most:
                for direction in (self._direction, -self._direction):
                    try:
                        finding = self._attempt(problem, inputs, full, direction, budget, work)
                    except _OverBudgetError:
                        continue
                    self._direction = direction
                    return finding
                budget *= 2
            self._tables = {1: TermDiagrams(), -1: TermDiagrams()}
            return Open("the decision diagram grew too large; try a larger --memory")

    def _attempt(
        self,
        problem: Formula,
        inputs: Sequence[Variable],
        full: Expansion,
        direction: int,
        budget: int,
        work: Work,
    ) -> Finding:
        layout = _layout(inputs, full.choices, direction)
        terms, most = self._tables[direction], work.settings.memory * _STEPS_PER_MB
        fits = terms.variables.items() <= layout.items()
        if not fits or terms.table.steps > most:
            terms = self._tables[direction] = TermDiagrams()
        terms.variables = layout
        stop = terms.table.steps + budget

        def pause() -> None:
            work.check_time()
            if terms.table.steps > stop:
                raise _OverBudgetError

        terms.table.pause = pause
        found = _failing_input(terms, full)
        if found is not None:
            return Candidate(tuple(found[v.name] for v in problem.variables))
        details = {"nodes": len(terms.table.levels)}
        return Holds((SYMBOLIC_SEMANTICS, "attnproof's decision diagrams"), details=details)


def _reading_order(inputs: Sequence[Variable], goal: Value) -> Sequence[Variable]:
    """Inputs that form no sequence, such as a circuit's, go in the order in which they meet."""
    if any("[" in v.name for v in inputs):
        return inputs
    places: dict[Term, int] = {}
    pending = [lift(goal)]
    while pending:
        if (term := pending.pop()) not in places:
            places[term] = len(places)
            pending += sorted(term.args, key=lambda x: x.height)
    return sorted(inputs, key=lambda v: places.get(v.term, -1))


def _layout(
    inputs: Sequence[Variable], choices: Sequence[Variable], direction: int
) -> dict[str, tuple[int, range]]:
    """Several sequences are read in step. Every variable has a level of its own."""
    arguments = [[*own] for _, own in groupby(inputs, lambda v: v.name.partition("[")[0])]
    placed = [
        (v, direction * (place * len(arguments) + number))
        for number, own in enumerate(arguments)
        for place, v in enumerate(own)
    ]
    placed += [(v, _CHOICE_LEVEL + place) for place, v in enumerate(choices)]
    return {v.name: (level, v.values or range(0)) for v, level in placed}


def _failing_input(terms: TermDiagrams, full: Expansion) -> Mapping[str, int] | None:
    """An outright counterexample if there is one, or else a tie or an undefined value."""
    reads = _ChoicesRead(full.best)

    def example(conditions: list[Value], labels: Mapping[str, Value]) -> Mapping[str, int] | None:
        # Some label is always best, so those that the conditions do not read can be left out.
        return terms.example([*conditions, *(labels[name] for name in reads(conditions))])

    given = [full.assumptions]
    doubtful = example([algebra.negate(full.assumptions_defined)], full.best)
    for guard in algebra.conjuncts(full.defined):
        if doubtful is None:
            doubtful = example([*given, algebra.negate(guard.value())], full.best)
    if doubtful is not None:
        given += [full.assumptions_defined, full.defined]
    for way in _ways_to_fail(full.goal):
        if (found := example([*given, *way], full.best)) is not None:
            if (outright := example([*given, *way], full.alone)) is not None:
                return outright
            doubtful = found
    return doubtful


def _ways_to_fail(goal: Value) -> list[list[Value]]:
    """The goal fails exactly where one of these lists holds. Apart, each has a small diagram."""
    ways: list[list[Value]] = []
    for part in algebra.conjuncts(goal):
        needed = [x.value() for x in algebra.conjuncts(algebra.negate(part.value()))]
        # Under a premise, as in implies(p, model(w) == v), the conclusion is split again.
        options = {x: x.args[0].args for x in map(lift, needed) if _is_disjunction(x)}
        if len(needed) == 1 or not options:
            ways.append(needed)
            continue
        widest = max(options, key=lambda x: len(options[x]))
        others = [x for x in needed if x is not widest]
        ways += [[*others, algebra.negate(each)] for each in options[widest]]
    return ways


def _is_disjunction(x: Term) -> bool:
    return x.op is Op.NOT and x.args[0].op is Op.AND


class _ChoicesRead:
    """The label choices that conditions read, directly or through the scores of other choices."""

    def __init__(self, best: Mapping[str, Value]) -> None:
        self._best = best
        self._direct: dict[Term, frozenset[str]] = {}

    def __call__(self, conditions: Sequence[Value]) -> list[str]:
        names: set[str] = set()
        while self._best and (fresh := {n for x in conditions for n in self._read_by(x)} - names):
            names |= fresh
            conditions = [self._best[name] for name in fresh]
        return sorted(names)

    def _read_by(self, root: Value) -> frozenset[str]:
        pending = [lift(root)]
        while pending:
            term = pending[-1]
            if missing := [arg for arg in term.args if arg not in self._direct]:
                pending += missing
                continue
            own = [term.payload] if term.op is Op.VAR and term.payload in self._best else []
            self._direct[pending.pop()] = frozenset(own).union(*map(self._direct.get, term.args))  # type: ignore[arg-type]
        return self._direct[term]


METHODS = (Diagram(),)
