"""Splits an inference into cases, each closed by a premise or by a few linear comparisons.

Lean's `grind` is quick on a conjunction of comparisons, but can take minutes to find the cases.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, TypeAlias

import z3

from attnproof.models.terms.node import Op, Term, lift, node
from attnproof.verify.lean.modes import satisfiable
from attnproof.verify.lean.syntax import NotExportableError

# An atom's number, or a constructor of Lean's `Formula` and its operands.
Formula: TypeAlias = Any
Clash: TypeAlias = tuple[tuple[int, bool], ...]

_SIGNS = {"and": "∧", "or": "∨", "imp": "→", "iff": "↔"}
_MOST_SPLITS = 5_000


class Analysis:
    """`cases` refutes the negated `goal`, the `premises` and then the `clashes`, in that order."""

    def __init__(
        self, premises: Sequence[Sequence[Term]], goal: Term, encode: Callable[[Term], Any]
    ) -> None:
        """Each premise is a chain of implications."""
        self.atoms: dict[Term, int] = {}
        self.goal = self._formula(goal)
        self.premises = [_chain("imp", list(map(self._formula, chain))) for chain in premises]
        self.clashes: list[Clash] = []
        self._all = [("not", self.goal), *self.premises]
        self._solver, self._splits = z3.Solver(), 0
        self._marks: dict[tuple[int, bool], Any] = {}
        for term, k in self.atoms.items():
            if term.op is not Op.FLAG:
                mark = z3.Bool(f"case{k}")
                self._marks |= {(k, True): mark, (k, False): z3.Not(mark)}
                self._solver.add(mark == encode(term))
        self.cases, _ = self._closed({}, set())

    def _formula(self, term: Term, negated: bool = False) -> Formula:
        """In the shape that `Printer` gives it."""
        if term.op is Op.NOT:
            (inner,) = term.args
            if negated:
                return self._formula(inner)
            if inner.op is Op.POSITIVE:
                return self.atoms.setdefault(term, len(self.atoms))
            return self._formula(inner, True)
        if negated:
            if term.op is Op.POSITIVE:
                return self._formula(node(Op.NOT, (term,)))
            if term.op is Op.AND and any(x.op is Op.NOT for x in term.args):
                return _chain("or", [self._formula(x, True) for x in term.args])
            return "not", self._formula(term)
        match term.op:
            case Op.AND | Op.IFF:
                parts = [x for x in term.args if term.op is Op.IFF or x is not lift(True)]
                return _chain(term.op.name.lower(), list(map(self._formula, parts)))
            case Op.TRUTH:
                return ("yes" if term.payload else "no",)
            case Op.GUARDED:
                return self._formula(term.args[0])
        return self.atoms.setdefault(term, len(self.atoms))

    def _closed(self, given: dict[int, bool], met: set[int]) -> tuple[str, set[int]]:
        """The cases, and the given atoms that they rest on. The formulas in `met` already hold."""
        open_ones, met = [], {*met}
        for k, formula in enumerate(self._all):
            if k in met:
                continue
            value, atoms = _value(formula, given)
            if value is False:
                return f"fails {k}", atoms
            if value:
                met.add(k)
            else:
                open_ones.append((formula, atoms))
        open_ones.sort(key=lambda pair: len(pair[1]))
        forced = (
            (atom, side)
            for formula, atoms in open_ones
            for atom in atoms
            for side in (True, False)
            if _value(formula, given | {atom: side})[0] is False
        )
        if (choice := next(forced, None)) is None:
            if self._learn(given):
                return self._closed(given, met)
            choice = min(open_ones[0][1]), True
        self._splits += 1
        if self._splits > _MOST_SPLITS:
            raise NotExportableError("its proof has too many cases")
        (atom, first), branches, used = choice, {}, set()
        for side in (first, not first):
            branches[side], own = self._closed(given | {atom: side}, met)
            if atom not in own:
                return branches[side], own
            used |= own
        return f"split {atom} {branches[True]} {branches[False]}", used - {atom}

    def _learn(self, given: dict[int, bool]) -> bool:
        """Adds the fewest comparisons that cannot hold together, if there are any."""

        def core(pairs: list[tuple[int, bool]]) -> list[tuple[int, bool]] | None:
            if satisfiable(self._solver, [self._marks[pair] for pair in pairs]):
                return None
            found = {x.get_id() for x in self._solver.unsat_core()}
            return [pair for pair in pairs if self._marks[pair].get_id() in found]

        if (clash := core([pair for pair in given.items() if pair in self._marks])) is None:
            return False
        for pair in list(clash):
            clash = (pair in clash and core([x for x in clash if x != pair])) or clash
        self.clashes.append(tuple(clash))
        self._all.append(clash_formula(tuple(clash)))
        return True


def clash_formula(clash: Clash) -> Formula:
    return _chain("imp", [*(k if holds else ("not", k) for k, holds in clash), ("no",)])


def _chain(kind: str, parts: list[Formula]) -> Formula:
    return reduce(lambda rest, first: (kind, first, rest), reversed(parts))


def _value(formula: Formula, given: dict[int, bool]) -> tuple[bool | None, set[int]]:
    """Its value and the atoms that fix it; or None and the atoms that it still waits for."""
    if isinstance(formula, int):
        return given.get(formula), {formula}
    kind, *operands = formula
    if not operands:
        return kind == "yes", set()
    a, first = _value(operands[0], given)
    if kind in ("not", "imp") and a is not None:
        a = not a
    deciding = None if kind == "iff" else kind != "and"
    if kind == "not" or (a is not None and a is deciding):
        return a, first
    b, second = _value(operands[1], given)
    if b is not None and b is deciding:
        return b, second
    if a is None or b is None:
        return None, (first if a is None else set()) | (second if b is None else set())
    return a == b if kind == "iff" else a, first | second


def as_data(formula: Formula) -> str:
    """In prefix notation."""
    if isinstance(formula, int):
        return str(formula)
    return " ".join([formula[0], *map(as_data, formula[1:])])


def as_proposition(formula: Formula, atom: Callable[[int], str]) -> str:
    if isinstance(formula, int):
        return atom(formula)
    kind, *parts = formula[0], *(as_proposition(x, atom) for x in formula[1:])
    if kind in _SIGNS:
        return f"({parts[0]} {_SIGNS[kind]} {parts[1]})"
    return f"(¬{parts[0]})" if parts else str(kind == "yes")
