"""Cuts the words of one length into boxes, on each of which a specification wants one label.

The tokens of a position fall into classes, by what is left of a condition once they are put in.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from attnproof.models.domains.symbolic import Exact, Symbolic
from attnproof.models.terms import algebra, functions
from attnproof.models.terms.letters import Letter, Token
from attnproof.models.terms.node import Op, Term, Value, flag, lift, node, variable, walk
from attnproof.models.terms.program import Program
from attnproof.models.terms.substitution import substitute
from attnproof.verify.bounds.kernel import Flags, Ints
from attnproof.verify.claims.conformance import ConformanceProblem
from attnproof.verify.runtime.limits import NotApplicableError

_MOST_BOXES = 8192
_Box = tuple[Flags, ...]


def wanted_boxes(problem: ConformanceProblem, tick: Callable[[], None]) -> tuple[Flags, Ints]:
    """`boxes[box, position, token]`, and the number of each one's label, or -1 if it is none."""
    readout, (wanted,) = problem.model.readout, problem.wanted or [None]
    labels: Sequence[Token] = readout.labels if readout.kind == "argmax" else (0, 1)
    if isinstance(wanted, str | Letter):
        cases: dict[Token, Value] = wanted.cases if isinstance(wanted, Letter) else {wanted: True}
        if readout.kind != "argmax" and any(isinstance(x, str) for x in cases):
            raise NotApplicableError("the specification wants text")
        tests = [cases.get(label, False) for label in labels]
        others = algebra.disjoin(test for token, test in cases.items() if token not in labels)
    else:
        number = functions.as_number(wanted)
        tests = [not isinstance(x, str) and algebra.equal(number, x + 0) for x in labels]
        others = algebra.negate(algebra.disjoin(tests))
        if isinstance(number, Term) and number.partial:
            raise NotApplicableError("the specification may be undefined")
    cutter = _Cutter(problem, [*map(lift, (others, *tests))], tick)
    found = [(box, k) for k, test in enumerate(cutter.tests, -1) for box in cutter.boxes(test, 0)]
    if len(found) > _MOST_BOXES:
        raise _too_many()
    return np.array([box for box, _ in found]), np.array([k for _, k in found])


def _too_many() -> NotApplicableError:
    return NotApplicableError(f"the specification needs more than {_MOST_BOXES:,} boxes")


class _Cutter:
    """Each largest part that reads one position becomes a name, with a table of its values."""

    def __init__(
        self, problem: ConformanceProblem, tests: Sequence[Term], tick: Callable[[], None]
    ) -> None:
        if any(test.partial for test in tests):
            raise NotApplicableError("the specification may be undefined")
        self._tick, self._letters = tick, len(problem.space.alphabet)
        place = {v.name: i for i, v in enumerate(problem.variables)}
        parts: list[dict[Term, Term]] = [{} for _ in place]
        reads: dict[Term, frozenset[int]] = {}
        joined: dict[Term, Term] = {}

        def outer(term: Term) -> Term:
            if len(reads[term]) != 1:
                return joined.get(term, term)
            name = f"@part{min(reads[term])}.{len(own := parts[min(reads[term])])}"
            return own.setdefault(term, (flag if term.is_bool else variable)(name))

        for term in walk(tests):
            own = [place[term.payload]] if term.op is Op.VAR else []
            reads[term] = frozenset(own).union(*(reads[x] for x in term.args))
            if len(reads[term]) > 1:
                joined[term] = node(term.op, tuple(map(outer, term.args)), term.payload)
        self.tests: list[Value] = [outer(test).value() for test in tests]
        self._tables: list[dict[str, list[Any]]] = []
        for name, named in zip(place, parts, strict=True):
            tick()
            program = Program([*named])
            rows = [program.run(Exact(), {name: t}) for t in range(self._letters)]
            names = (x.payload for x in named.values())
            self._tables.append(dict(zip(names, map(list, zip(*rows, strict=True)), strict=True)))
        self._found: dict[tuple[Term, int], list[_Box]] = {}

    def boxes(self, test: Value, position: int) -> list[_Box]:
        """Over the positions from this one on."""
        if not isinstance(test, Term):
            return [(np.ones(self._letters, bool),) * (len(self._tables) - position)] * bool(test)
        if position == len(self._tables):
            raise NotApplicableError("the specification is irrational")
        if (test, position) not in self._found:
            self._tick()
            boxes = [
                (tokens, *rest)
                for left, tokens in self._classes(test, self._tables[position]).items()
                for rest in self.boxes(left, position + 1)
            ]
            if len(boxes) > _MOST_BOXES or len(self._found) > 8 * _MOST_BOXES:
                raise _too_many()
            self._found[test, position] = boxes
        return self._found[test, position]

    def _classes(self, test: Term, table: dict[str, list[Any]]) -> dict[Value, Flags]:
        names = [x.payload for x in walk([test]) if not x.args and x.payload in table]
        left: dict[tuple[Any, ...], Value] = {}
        classes: dict[Value, Flags] = {}
        for t in range(self._letters):
            key = tuple(table[name][t] for name in names)
            if key not in left:
                (left[key],) = substitute([test], dict(zip(names, key, strict=True)), Symbolic())
            classes.setdefault(left[key], np.zeros(self._letters, bool))[t] = True
        return classes
