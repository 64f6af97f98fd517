"""A problem that is a finite list of problems, which differ in more than numbers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from attnproof.models.errors import InputError
from attnproof.verify.problems.formula import Formula
from attnproof.verify.problems.problem import Point, Problem, Replay, Size, Variable


class Cases(Problem):
    """The first variable picks the case, which reads some of `shared`, by name."""

    points_are_everything = True

    def __init__(
        self, size: Size, cases: int, case: Callable[[int], Formula], shared: Sequence[Variable]
    ) -> None:
        self.size, self.cases, self.case = size, cases, case
        self.variables = (Variable("@case", 0, cases - 1, integer=True), *shared)

    def _chosen(self, point: Point) -> tuple[Formula, Point]:
        values = dict(zip((v.name for v in self.variables), point, strict=True))
        case = self.case(point[0])
        return case, tuple(values[v.name] for v in case.variables)

    def replay(self, point: Point) -> Replay:
        case, own = self._chosen(point)
        return case.replay(own)

    def explain(self, point: Point, replay: Replay) -> Replay:
        case, own = self._chosen(point)
        return case.explain(own, replay)

    def input_at(self, point: Point) -> Any:
        case, own = self._chosen(point)
        return case.input_at(own)

    def point_of(self, shown: Any) -> Point:
        raise InputError("an input of this claim is found through the claim's locate()")

    def contradiction(self) -> Cases | None:
        if any(self.case(index).contradiction() is None for index in range(self.cases)):
            return None

        def case(index: int) -> Formula:
            opposite = self.case(index).contradiction()
            assert isinstance(opposite, Formula)
            return opposite

        return Cases(self.size, self.cases, case, self.variables[1:])
