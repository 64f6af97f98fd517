"""An invariant made of short clauses over given tests, by listing the tests' reachable values."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from operator import and_
from typing import Any, TypeAlias

import z3

# The values of some tests, by their numbers.
Cube: TypeAlias = dict[int, bool]

_MOST_MODES = 3000


def satisfiable(solver: Any, assumptions: Sequence[Any]) -> bool:
    """z3's own `check` spends most of a search on the sorts of its arguments."""
    array = (z3.Ast * len(assumptions))(*(x.as_ast() for x in assumptions))
    found = z3.Z3_solver_check_assumptions(solver.ctx.ref(), solver.solver, len(array), array)
    return bool(found != z3.Z3_L_FALSE)


class _Tests:
    """The tests at one place, each under a name of its own in the solver."""

    def __init__(self, solver: Any, label: str, tests: Sequence[Any]) -> None:
        self._solver = solver
        self._marks = [z3.Bool(f"{label}{k}") for k in range(len(tests))]
        self._sides = [(z3.Not(mark), mark) for mark in self._marks]
        solver.add(*(mark == test for mark, test in zip(self._marks, tests, strict=True)))

    def values(self) -> Cube:
        model = self._solver.model()
        return {k: z3.is_true(model.eval(mark, True)) for k, mark in enumerate(self._marks)}

    def literals(self, cube: Cube) -> list[Any]:
        return [self._sides[k][value] for k, value in cube.items()]

    def exclude(self, cube: Cube) -> None:
        own = [self._sides[k][not value] for k, value in cube.items()]
        array, context = (z3.Ast * len(own))(*(x.as_ast() for x in own)), self._solver.ctx
        self._solver.add(z3.BoolRef(z3.Z3_mk_or(context.ref(), len(own), array), context))


def unreachable_cubes(
    base: Any, step: Any, failure: Any, tests: Sequence[Sequence[Any]]
) -> list[Cube] | None:
    """Cubes whose absence is inductive and rules out the failure, if the tests can show that.

    `base` and `step` are solvers that hold the facts. `tests` are given at the start, before a
    step and after it.
    """
    first = _Tests(base, "first", tests[0])
    now, then = _Tests(step, "now", tests[1]), _Tests(step, "then", tests[2])
    modes: list[Cube] = []
    step.push()
    while satisfiable(base, []) and len(modes) <= _MOST_MODES:
        modes.append(first.values())
        first.exclude(modes[-1])
        then.exclude(modes[-1])
    for mode in modes:
        while len(modes) <= _MOST_MODES and satisfiable(step, now.literals(mode)):
            modes.append(then.values())
            then.exclude(modes[-1])
    step.pop()
    if len(modes) > _MOST_MODES:
        return None
    # For each test and value, the modes that agree, as the bits of a number.
    agreeing = {
        (k, value): sum(1 << place for place, mode in enumerate(modes) if mode[k] == value)
        for k in range(len(tests[0]))
        for value in (False, True)
    }
    step.add((fails := z3.Bool("fails")) == failure)
    cubes: list[Cube] = []
    targets = [[fails]]
    for target in targets:
        while satisfiable(step, target):
            if (cube := _shortened(now.values(), agreeing, len(modes))) is None:
                return None
            cubes.append(cube)
            now.exclude(cube)
            targets.append(then.literals(cube))
    return cubes


def _shortened(full: Cube, agreeing: dict[tuple[int, bool], int], count: int) -> Cube | None:
    """A few of its values that no mode has together."""
    if reduce(and_, (agreeing[pair] for pair in full.items()), (1 << count) - 1):
        return None
    found = []
    for seed in full.items():
        chosen, modes = [seed], agreeing[seed]
        while modes:
            chosen.append(min(((modes & agreeing[x]).bit_count(), x) for x in full.items())[1])
            modes &= agreeing[chosen[-1]]
        found.append(chosen)
    shortest = min(found, key=len)
    return dict(shortest)
