"""The meaning of a formula on a signal of numbers or of terms."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Any, Literal

from attnproof.models.errors import InputError
from attnproof.models.preisach.extrema import live_points, turning_points
from attnproof.models.preisach.logic.folding import fold_first_order, fold_temporal
from attnproof.models.preisach.logic.parser import as_expression
from attnproof.models.preisach.logic.syntax import NOW, Expression, connective, walk
from attnproof.models.terms import algebra
from attnproof.models.terms.functions import as_number, keeping
from attnproof.models.terms.node import Value
from attnproof.models.terms.operand import Operand


def is_temporal(formula: Expression) -> bool:
    """Whether it belongs to Since logic, and not to EFO."""
    return NOW in formula.free or any(part.kind == "since" for part in walk(formula))


def evaluate(
    formula: Expression | str,
    samples: Iterable[object],
    *,
    over: Literal["extrema", "positions"] = "extrema",
) -> Any:
    """A truth value or a number; inside a claim, a term.

    Variables range over the turning points. With `over="positions"` they range over every
    position, which is first-order logic with aggregation. Since logic is read at the last one.
    """
    expression = as_expression(formula)
    if over not in ("extrema", "positions"):
        raise InputError(f'over is "extrema" or "positions", not {over!r}')
    if hasattr(samples, "fold") and not isinstance(samples, Sequence):  # its length is unknown
        if is_temporal(expression):
            return fold_temporal(expression, samples)
        return fold_first_order(expression, samples, extrema=over == "extrema")
    if not (given := list(samples)):
        raise InputError("a formula needs at least one sample")
    u = []
    for number, x in enumerate(given, 1):
        try:
            u.append(as_number(x))
        except InputError as error:
            raise InputError(f"sample {number}: {error.cause}") from None
    if is_temporal(expression):
        result = _temporal(expression, u)
    else:
        result = Structure(u, over).value(expression, {})
    return keeping(result, u) if any(isinstance(x, Operand) for x in given) else result


def _temporal(formula: Expression, u: list[Value]) -> Any:
    def step(state: Any, now: tuple[Any, ...]) -> Any:
        return algebra.disjoin((now[1], algebra.conjoin((now[0], state))))

    columns: dict[Expression, list[Any]] = {}
    for e in walk(formula):
        parts = [columns[part] for part in e.parts]
        if e.kind == "sample":
            columns[e] = u
        elif e.kind == "since":
            columns[e] = [*accumulate(zip(*parts, strict=True), step, initial=False)][1:]
        else:
            columns[e] = [connective(e, [part[t] for part in parts]) for t in range(len(u))]
    return columns[formula][-1]


class Structure:
    """One signal, and the value of each subformula at each choice of its free variables."""

    def __init__(self, u: Sequence[Value], over: str) -> None:
        self.u, self.live = u, live_points(u)
        marks = turning_points(u) if over == "extrema" else [True] * len(u)
        self.domain = [(i, mark) for i, mark in enumerate(marks) if mark is not False]
        self._known: dict[object, Value] = {}

    def value(self, e: Expression, places: Mapping[str, int]) -> Value:
        key = e, *(places[name] for name in e.free)
        if key not in self._known:
            self._known[key] = self._compute(e, places)
        return self._known[key]

    def _compute(self, e: Expression, places: Mapping[str, int]) -> Value:
        match e.kind:
            case "sample":
                return self.u[places[e.names[0]]]
            case "live":
                return self.live[places[e.names[0]]]
            case "before":
                return places[e.names[0]] < places[e.names[1]]
            case "exists" | "sum":
                found: list[Value] = []
                for i, mark in self.domain:
                    inner = {**places, e.names[0]: i}
                    holds = algebra.conjoin((mark, self.value(e.parts[0], inner)))
                    if e.kind == "exists" and holds is True:
                        return True
                    if e.kind == "exists":
                        found.append(holds)
                    elif holds is not False:
                        found.append(algebra.choose(holds, self.value(e.parts[1], inner), 0))
                return algebra.disjoin(found) if e.kind == "exists" else algebra.total(found)
            case "and":
                return algebra.conjoin(self.value(part, places) for part in e.parts)
        return connective(e, [self.value(part, places) for part in e.parts])
