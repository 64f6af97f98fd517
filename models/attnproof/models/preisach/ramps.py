"""Piecewise-linear functions as one hidden layer of ReLUs, and a quick exact way to run them."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any

from attnproof.models.errors import InputError
from attnproof.models.numbers import Rational, ratio
from attnproof.models.replay.terms import ZERO, enter, evaluator, leave
from attnproof.models.terms import algebra
from attnproof.models.terms.node import Op, Term, Value, lift

_FEWEST_FOLDED = 8


def interpolate(x: Term, points: Iterable[tuple[Rational, Rational]]) -> Term:
    """The function of x that joins the points by straight lines, and is flat outside them."""
    ordered = sorted(set(points))
    if not ordered or any(a[0] == b[0] for a, b in pairwise(ordered)):
        raise InputError("interpolation needs at least one point, and one value for each x")
    slopes = [0, *(ratio(y1 - y0, x1 - x0) for (x0, y0), (x1, y1) in pairwise(ordered)), 0]
    bends = [
        (at, b - a) for (at, _), (a, b) in zip(ordered, pairwise(slopes), strict=True) if a != b
    ]
    units = [algebra.relu(algebra.subtract(x.value(), at)) for at, _ in bends]
    return lift(algebra.linear(ordered[0][1], [change for _, change in bends], units))


class Ramps:
    """The sum of weight * relu(x - knot). The units that are active are a prefix of them."""

    def __init__(self, units: Sequence[tuple[Rational, Rational]]) -> None:
        self._units = sorted(units)
        ordered = [(enter(knot), enter(weight)) for knot, weight in self._units]
        self.knots = [knot for knot, _ in ordered]
        self.slopes = [ZERO, *accumulate(weight for _, weight in ordered)]
        self.offsets = [ZERO, *accumulate(knot * weight for knot, weight in ordered)]

    def __call__(self, x: Any) -> Any:
        active = bisect_left(self.knots, x)
        return self.slopes[active] * x - self.offsets[active]

    def within(self, x: Value, bounds: tuple[Rational, Rational] | None) -> Value:
        """The sum as a term that is right while x keeps these bounds. Few units bend there."""
        on, off = 0, len(self.knots)
        if bounds is not None:
            on = bisect_right(self.knots, enter(bounds[0]))
            off = bisect_left(self.knots, enter(bounds[1]))
        bending = self._units[on:off]
        return algebra.linear(
            -leave(self.offsets[on]),
            [leave(self.slopes[on]), *(weight for _, weight in bending)],
            [x, *(algebra.relu(algebra.subtract(x, knot)) for knot, _ in bending)],
        )


def split_ramps(roots: Sequence[Term]) -> tuple[list[Term], list[tuple[int, str, Ramps]]]:
    """Each root is its rest, plus the ramps listed for its place, each of the variable named."""
    rests: list[Term] = []
    folded: list[tuple[int, str, Ramps]] = []
    for place, root in enumerate(roots):
        constant, weights, atoms = algebra.parts(root.value())
        groups: dict[str, dict[Term, tuple[Rational, Rational]]] = {}
        for weight, atom in zip(weights, atoms, strict=True):
            shift, slopes, inner = algebra.parts(atom.args[0] if atom.op is Op.RELU else 0)
            if slopes == (1,) and inner[0].op is Op.VAR:
                groups.setdefault(inner[0].payload, {})[atom] = -shift, weight
        groups = {name: units for name, units in groups.items() if len(units) >= _FEWEST_FOLDED}
        folded += [(place, name, Ramps([*units.values()])) for name, units in groups.items()]
        kept = [
            0 if any(atom in units for units in groups.values()) else weight
            for weight, atom in zip(weights, atoms, strict=True)
        ]
        rests.append(lift(algebra.linear(constant, kept, atoms)) if groups else root)
    return rests, folded


def folded_evaluator(roots: Iterable[Term]) -> Callable[[Mapping[str, Any]], list[Any]]:
    """The plain evaluator, except that many ReLUs of one variable cost one binary search."""
    wanted = list(roots)
    rests, folded = split_ramps(wanted)
    rest, unit_by_unit = evaluator(rests), evaluator(wanted)

    def evaluate(variables: Mapping[str, Any]) -> list[Any]:
        if any(type(variables[name]) is not type(ZERO) for _, name, _ in folded):
            return unit_by_unit(variables)  # a ball may straddle a knot
        values = rest(variables)
        for place, name, ramps in folded:
            values[place] += ramps(variables[name])
        return values

    return evaluate if folded else unit_by_unit
