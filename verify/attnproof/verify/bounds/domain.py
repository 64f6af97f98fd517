"""The number domain that unrolls a model into a graph of interval operations."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from fractions import Fraction
from functools import cache, reduce
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from flint import arb, ctx

from attnproof.models.domains.base import Domain
from attnproof.models.numbers import Rational, ratio, tidy
from attnproof.models.replay.terms import enter
from attnproof.models.terms.node import Op
from attnproof.verify.bounds import kernel
from attnproof.verify.bounds.graph import Bound, Graph, Node, enclose, limits
from attnproof.verify.runtime.limits import NotApplicableError

if TYPE_CHECKING:
    from attnproof.models.transformer.heads import Pooling

_MAX_WEIGHT_BITS = 390
_MAX_FIXED_SHIFT = 100  # further below a fixed shift, an exponential would be lost under TINY
_ARB_BITS = 96


class Intervals(Domain[Bound]):
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        # What a node is, as (a name for its varying part, a constant); and the same for the
        # operand of each ReLU.
        self._sums: dict[Node, tuple[Hashable, Rational]] = {}
        self._hinges: dict[Node, tuple[Hashable, Rational]] = {}

    def constant(self, value: Rational) -> Bound:
        return value

    def truth(self, value: bool) -> Bound:
        return int(value)

    def linear(
        self, constant: Rational, coefficients: Sequence[Rational], xs: Sequence[Bound]
    ) -> Bound:
        weights: dict[Node, Rational] = {}
        for weight, x in zip(coefficients, xs, strict=True):
            if isinstance(x, Node):
                weights[x] = weights[x] + weight if x in weights else weight
            elif x:
                constant += weight * x
        if len(weights) > 1 and self.graph.joint_variables(list(weights)) is None:
            groups: dict[Hashable, list[tuple[Rational, Bound]]] = {}
            for x, weight in weights.items():
                kind = x.variables if x.is_table else self._hinges.get(x, (x,))[0]
                groups.setdefault(kind, []).append((weight, x))
            pairs = [pair for group in groups.values() for pair in self._regrouped(group)]
            return self._sum(constant, pairs)
        return self._sum(constant, [(weight, x) for x, weight in weights.items()])

    def _regrouped(self, group: list[tuple[Rational, Any]]) -> list[tuple[Rational, Bound]]:
        """The same sum, in a form whose terms cancel less, since intervals cannot see that."""
        if len(group) == 1:
            return group
        if group[0][1].is_table:
            return [(1, self._sum(0, group))]
        # ReLUs of one quantity at different shifts, summed by parts into monotone ramps:
        # relu(x + s) - relu(x + t) = min(relu(x + s), s - t) for s >= t.
        ordered = sorted(group, key=lambda pair: -self._hinges[pair[1]][1])
        *slopes, last = accumulate(weight for weight, _ in ordered)
        ramps = [
            (slope, self.minimum([x, self._hinges[x][1] - self._hinges[y][1]]))
            for slope, ((_, x), (_, y)) in zip(slopes, pairwise(ordered), strict=True)
            if slope
        ]
        return [*ramps, (last, ordered[-1][1])]

    def _sum(self, constant: Rational, pairs: Sequence[tuple[Rational, Bound]]) -> Bound:
        args, weights = [], []
        for weight, x in pairs:
            top, bottom = weight.numerator, weight.denominator
            if not isinstance(x, Node):
                constant += weight * x
            elif top and abs(top.bit_length() - bottom.bit_length()) > _MAX_WEIGHT_BITS:
                args.append(self.graph.node(self.graph.apply(kernel.DOT, (weight, x))))
                weights.append((1, 1))
            elif top:
                args.append(x)
                weights.append((top, bottom))
        if not args:
            return tidy(constant)
        if not constant and weights == [(1, 1)]:
            return args[0]
        steps = [bottom * x.denominator for (_, bottom), x in zip(weights, args, strict=True)]
        result = self.graph.apply(
            kernel.LINEAR,
            args,
            math.lcm(constant.denominator, *steps),
            [*enclose(constant), *[top / bottom for top, bottom in weights]],
            (constant.numerator, constant.denominator, *weights),
        )
        if isinstance(result, Node) and not result.is_table:
            self._sums[result] = (*args, *weights), constant
        return result

    def product(self, xs: Sequence[Bound]) -> Bound:
        factor = math.prod([x for x in xs if not isinstance(x, Node)])
        nodes: list[Bound] = [x for x in xs if isinstance(x, Node)]
        if not factor or not nodes:
            return tidy(factor)
        result = reduce(self._times, nodes)
        return result if factor == 1 else self._sum(0, [(factor, result)])

    def _times(self, a: Bound, b: Bound) -> Bound:
        if a is b:
            return self.graph.apply(kernel.SQUARE, (a,), a.denominator**2)
        return self.graph.apply(kernel.DOT, (a, b), a.denominator * b.denominator)

    def dot(self, left: Sequence[Bound], right: Sequence[Bound]) -> Bound:
        terms, operands, denominator = [], list[Bound](), 1
        for a, b in zip(left, right, strict=True):
            both = isinstance(a, Node) and isinstance(b, Node)
            if both and self.graph.joint_variables((a, b)) is None:
                operands += a, b
                denominator = math.lcm(denominator, a.denominator * b.denominator)
            else:
                terms.append(self.product((a, b)))
        if operands:
            terms.append(self.graph.apply(kernel.DOT, operands, denominator))
        return self.total(terms)

    def maximum(self, xs: Sequence[Bound]) -> Bound:
        return self._extreme(kernel.MAX, xs, [limits(x) for x in xs])

    def minimum(self, xs: Sequence[Bound]) -> Bound:
        return self._extreme(kernel.MIN, xs, [(-high, -low) for low, high in map(limits, xs)])

    def _extreme(self, op: int, xs: Sequence[Bound], spans: list[tuple[float, float]]) -> Bound:
        best = max(range(len(xs)), key=spans.__getitem__)
        rivals = [x for x, (_, high) in zip(xs, spans, strict=True) if high > spans[best][0]]
        kept = list(dict.fromkeys([*rivals, xs[best]]))
        if len(kept) == 1:
            return kept[0]
        return self.graph.apply(op, kept, math.lcm(*[x.denominator for x in kept]))

    def relu(self, x: Bound) -> Bound:
        if not isinstance(x, Node):
            return max(x, 0)
        if x.high <= 0 or (x.is_table and x.low >= 0):
            return 0 if x.high <= 0 else x
        result = self.graph.apply(kernel.MAX, (x, 0), x.denominator)
        if isinstance(result, Node) and not result.is_table:
            self._hinges[result] = self._sums.get(x, ((x, (1, 1)), 0))
        return result

    def mod(self, x: Bound, modulus: Rational) -> Bound:
        if not isinstance(x, Node):
            return tidy(x % modulus)
        turns = self.linear(0, (ratio(1, modulus),), (x,))
        nudged = self.total((turns, Fraction(_half_step(turns))))
        rest = self.linear(0, (1, -modulus), (x, self.graph.apply(kernel.FLOOR, (nudged,), 1)))
        return self.minimum([self.maximum([rest, 0]), modulus])

    def reciprocal(self, x: Bound) -> Bound:
        if not isinstance(x, Node) and x:
            return ratio(1, x)
        return self.graph.apply(kernel.RECIPROCAL, (x,))

    def function(self, op: Op, x: Bound) -> Bound:
        if op is Op.EXP:
            return 1 if x == 0 else self.graph.apply(kernel.EXP, (x,))
        if op is Op.SQRT:
            return self.graph.apply(kernel.SQRT, (x,))
        if op is Op.ERF:
            return self.graph.apply(kernel.ERF, (x,), 0, _erf_series())
        node, name = self.graph.node(x), op.name.lower()
        if not node.is_table:
            raise NotApplicableError(f"the model takes {name} of a value that many tokens affect")
        with ctx.workprec(_ARB_BITS):
            balls = [arb(a).union(arb(b)) for a, b in node.parameters.reshape(2, -1).T.tolist()]
            balls = balls if isinstance(x, Node) else [arb(enter(x))]
            entries = [_ends(getattr(ball, name)()) for ball in balls]
        return self.graph.table(node.variables, np.array(entries).T)

    def pi(self) -> Bound:
        return self.graph.table((), np.array([math.pi, math.nextafter(math.pi, 4)]))

    def choose(self, condition: Bound, then: Bound, otherwise: Bound) -> Bound:
        return self.select((condition, self.negate(condition)), (then, otherwise))

    def select(self, conditions: Sequence[Bound], xs: Sequence[Bound]) -> Bound:
        """The value that goes with the one condition that holds."""
        pairs = [pair for pair in zip(conditions, xs, strict=True) if pair[0] != 0]
        if len({x for _, x in pairs}) == 1:
            return pairs[0][1]
        denominator = math.lcm(*[x.denominator for _, x in pairs])
        return self.graph.apply(kernel.SELECT, [x for pair in pairs for x in pair], denominator)

    def indicator(self, condition: Bound) -> Bound:
        return condition

    def is_zero(self, x: Bound) -> Bound:
        if not isinstance(x, Node):
            return int(x == 0)
        return self.graph.apply(kernel.WITHIN, (x,), 1, (_half_step(x),))

    def positive(self, x: Bound) -> Bound:
        if not isinstance(x, Node):
            return int(x > 0)
        return self.graph.apply(kernel.ABOVE, (x,), 1, (_half_step(x),))

    def negate(self, condition: Bound) -> Bound:
        if not isinstance(condition, Node):
            return 1 - condition
        if condition.op == kernel.NOT:
            return condition.args[0]
        return self.graph.apply(kernel.NOT, (condition,), 1)

    def conjoin(self, conditions: Sequence[Bound]) -> Bound:
        return self.minimum(conditions) if conditions else 1

    def disjoin(self, conditions: Sequence[Bound]) -> Bound:
        return self.maximum(conditions) if conditions else 0

    def argmax(self, xs: Sequence[Bound]) -> Bound:
        """Its bounds cover every way to break a tie. Two calls may break one differently."""
        return self.graph.apply(kernel.ARGMAX, xs, 1, exactly=object())

    def leads(self, xs: Sequence[Bound]) -> list[Bound]:
        """By how much each of two or more values exceeds the best of the others."""
        return list(map(self.subtract, xs, _of_the_others(self.maximum, xs)))

    def pool(
        self, pooling: Pooling, scores: Sequence[Bound], columns: Sequence[Sequence[Bound]]
    ) -> list[Bound]:
        distinct = list(dict.fromkeys(scores))
        if len(distinct) == 1:
            masses: list[Bound] = [1] * len(scores)
        else:
            own = self._exponentials(distinct) if pooling == "softmax" else self._unbeaten(distinct)
            masses = [*map(dict(zip(distinct, own, strict=True)).__getitem__, scores)]
        if pooling in ("leftmost", "rightmost"):
            order = range(len(scores))[:: -1 if pooling == "leftmost" else 1]
            return [
                reduce(lambda x, j: self.choose(masses[j], column[j], x), order, column[order[0]])
                for column in columns
            ]
        if pooling == "product":
            share = self.reciprocal(self.maximum([self.total(masses), 1]))
            return [
                self.product(
                    [
                        self.choose(mass, self.product((share, x)), 1)
                        for mass, x in zip(masses, column, strict=True)
                    ]
                )
                for column in columns
            ]
        weights = self._shares(masses, counted=pooling == "average")
        return [self._mean(weights, column) for column in columns]

    def _exponentials(self, scores: Sequence[Bound]) -> list[Bound]:
        """Of the scores less a shift, which keeps them in range and cancels in the softmax."""
        lows, highs = zip(*map(limits, scores), strict=True)
        if max(highs) - max(lows) <= _MAX_FIXED_SHIFT:
            gaps = [self.subtract(score, math.ceil(max(highs))) for score in scores]
        else:
            top = self.maximum(scores)
            gaps = [self.minimum([self.subtract(score, top), 0]) for score in scores]
        return [self.function(Op.EXP, gap) for gap in gaps]

    def _unbeaten(self, scores: Sequence[Bound]) -> list[Bound]:
        gaps = map(self.subtract, _of_the_others(self.maximum, scores), scores)
        return [self.negate(self.positive(gap)) for gap in gaps]

    def _shares(self, masses: Sequence[Bound], *, counted: bool) -> list[Bound]:
        """Each mass over their sum. With `counted`, every mass is 0 or 1."""
        exact = [mass for mass in masses if not isinstance(mass, Node)]
        if len(exact) == len(masses):
            total = sum(exact)
            return [ratio(mass, total) for mass in exact]
        denominator = math.lcm(*range(1, len(masses) + 1)) if counted else 0
        return [
            0 if mass == 0 else self.graph.apply(kernel.SHARE, (mass, rest), denominator)
            for mass, rest in zip(masses, _of_the_others(self.total, masses), strict=True)
        ]

    def _mean(self, weights: Sequence[Bound], column: Sequence[Bound]) -> Bound:
        """The weights add up to 1, so the result lies between the least and the greatest value."""
        if len(set(column)) == 1:
            return column[0]
        mean = self.dot(weights, column)
        if isinstance(mean, Node) and not mean.is_table:
            lows, highs = zip(*map(limits, column), strict=True)
            low, high = min(lows), max(highs)
            slack = (high - low) / 64  # less than this is not worth an operation
            if mean.low < low - slack:
                mean = self.graph.apply(kernel.MAX, (mean, Fraction(low)), mean.denominator)
            if limits(mean)[1] > high + slack:
                mean = self.graph.apply(kernel.MIN, (mean, Fraction(high)), mean.denominator)
        return mean


def _of_the_others(combine: Callable[[Sequence[Bound]], Bound], xs: Sequence[Bound]) -> list[Bound]:
    """For each of two or more values, all the others combined, in linear time."""
    before = list(accumulate(xs[:-1], lambda a, b: combine((a, b))))
    after = list(accumulate(xs[:0:-1], lambda a, b: combine((a, b))))[::-1]
    return [after[0], *map(combine, zip(before, after[1:], strict=False)), before[-1]]


def _half_step(x: Bound) -> float:
    """Less than the gap between two values that x can take, so comparisons survive rounding."""
    return 0.5 / x.denominator if isinstance(x, Node) and x.denominator else 0.0


def _ends(ball: Any) -> tuple[float, float]:
    if not ball.is_finite():
        return -math.inf, math.inf
    low, high = float(ball.lower()), float(ball.upper())
    return math.nextafter(low - kernel.TINY, -math.inf), math.nextafter(
        high + kernel.TINY, math.inf
    )


@cache
def _erf_series() -> kernel.Floats:
    """Taylor coefficients of erf at each grid point, from the highest power down."""
    rows = []
    with ctx.workprec(4 * _ARB_BITS):
        for place in range(kernel.ERF_END * kernel.ERF_GRID + 1):
            x = arb(place) / kernel.ERF_GRID
            # From erf'' = -2x erf'.
            row = [x.erf(), 2 * (-x * x).exp() / arb.pi().sqrt()]
            for k in range(kernel.ERF_TERMS - 2):
                row.append(-2 * (x * (k + 1) * row[k + 1] + k * row[k]) / ((k + 1) * (k + 2)))
            rows += [float(coefficient.mid()) for coefficient in reversed(row)]
    return np.array(rows)
