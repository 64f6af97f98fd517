"""Arrays of doubles with a rigorous bound on their error, for deciding most signs quickly.

numpy's exp, log, sin and cos, and Python's erf, are taken to be right to 44 bits.
"""

import math
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from attnproof.models.domains.base import Domain
from attnproof.models.domains.floats import Floats
from attnproof.models.numbers import Rational
from attnproof.models.terms.node import Op
from attnproof.models.terms.program import Program
from attnproof.models.transformer.heads import Pooling

ROUNDING = 2.0**-52
_LIBRARY = 2.0**-44
_SLACK = 1 + 2.0**-24  # for the roundings in the bound itself
_UNDERFLOW = 2.0**-900
_WIDE = 6  # from this many operands on, a sum is a matrix product

_double = Floats().constant


class Ball(NamedTuple):
    """Nothing is known where `mid` is NaN. `error` and `size` are arrays, or one for all."""

    mid: Any
    error: Any
    size: Any  # at least |mid|
    whole: bool = False  # exact integers, which stay exact so that ties can be decided


class Truth(NamedTuple):
    """Where a condition certainly holds, and where it certainly fails."""

    yes: Any
    no: Any


class Rounded(Domain[Any]):
    """`shared` keeps one error bound for a whole array, which costs next to nothing.

    Otherwise each entry has its own, and a ReLU that is certainly off gives an exact 0.
    Dense layers in `programs` become matrix products.
    Run it under `np.errstate(all="ignore")`.
    """

    def __init__(self, programs: Iterable[Program], *, shared: bool) -> None:
        self._shared = shared
        # By the identity of a sum's coefficients, which is why a row keeps hold of them.
        self._rows: dict[int, tuple[Sequence[Rational], Any, int]] = {}
        self._latest: tuple[Any, Sequence[Ball], list[Any]] = (None, (), [])
        for program in programs:
            layers: dict[tuple[int, ...], list[Sequence[Rational]]] = {}
            for op, payload, args in program.steps:
                if op is Op.LINEAR and len(args) >= _WIDE:
                    layers.setdefault(args, []).append(payload[1])
            for rows in layers.values():
                matrix = _as_doubles(rows)
                self._rows.update((id(row), (row, matrix, k)) for k, row in enumerate(rows))

    def _ball(self, mid: Any, error: Any) -> Ball:
        known = np.isfinite(mid) & np.isfinite(error)
        mid, error = np.where(known, mid, np.nan), error * _SLACK
        if not self._shared:
            return Ball(mid, error, abs(mid))
        return Ball(mid, *(np.where(known, x, 0).max() for x in (error, abs(mid))))

    def _bounded(self, mid: Any, error: Any, size: Any, whole: bool) -> Ball:
        if whole and np.max(size) < 2**53:
            return Ball(mid, 0.0, abs(mid) if not self._shared else size, True)
        # Where mid may have overflowed, this makes the error NaN, which decides nothing.
        error = (error + 0 * (size * 4)) * _SLACK
        return Ball(mid, error, size * _SLACK + _UNDERFLOW if self._shared else abs(mid))

    def constant(self, value: Rational) -> Ball:
        mid = np.float64(_double(value))
        if float(mid) == value:
            return Ball(mid, 0.0, abs(mid), value.denominator == 1)
        return Ball(mid, abs(mid) * ROUNDING + _UNDERFLOW, abs(mid))

    def pi(self) -> Ball:
        return Ball(np.float64(math.pi), 4 * ROUNDING, math.pi)

    def truth(self, value: bool) -> Truth:
        return Truth(np.bool_(value), np.bool_(not value))

    def linear(
        self, constant: Rational, coefficients: Sequence[Rational], xs: Sequence[Ball]
    ) -> Ball:
        shift = _double(constant)
        if len(xs) < _WIDE:
            factors = [_double(c) for c in coefficients]
            mid = _combination(factors, [x.mid for x in xs])
            error, size = (
                sum(abs(c) * x[k] for c, x in zip(factors, xs, strict=True)) for k in (1, 2)
            )
            reach = sum(x.error + x.size for x in xs)
        else:
            mid, error, size, reach = self._wide_sum(coefficients, xs)
        size = size + abs(shift)
        underflow = _UNDERFLOW * (reach + ((reach > 0) | (constant != 0)))
        error = error + (len(xs) + 2) * ROUNDING * size + underflow
        whole = all(x.whole for x in xs)
        whole = whole and all(c.denominator == 1 for c in (constant, *coefficients))
        return self._bounded(mid + shift if shift else mid, error, size, whole)

    def _wide_sum(self, coefficients: Sequence[Rational], xs: Sequence[Ball]) -> list[Any]:
        """The rows of a dense layer come one after another, and share one matrix product."""
        _, matrix, k = self._rows.get(id(coefficients)) or ((), _as_doubles([coefficients]), 0)
        if matrix is not self._latest[0] or [*map(id, xs)] != [*map(id, self._latest[1])]:
            mids, errors, sizes = (
                np.array(np.broadcast_arrays(*(x[j] for x in xs))) for j in range(3)
            )
            products = [
                _weighted(matrix, mids),
                *(_weighted(abs(matrix), x) for x in (errors, sizes)),
            ]
            self._latest = matrix, xs, [*products, errors.sum(axis=0) + sizes.sum(axis=0)]
        *products, reach = self._latest[2]
        return [*(product[k] for product in products), reach]

    def product(self, xs: Sequence[Ball]) -> Ball:
        return reduce(self._multiply, xs)

    def _multiply(self, a: Ball, b: Ball) -> Ball:
        size = a.size * b.size
        error = a.size * b.error + b.size * a.error + a.error * b.error + ROUNDING * size
        live = (a.size + a.error > 0) & (b.size + b.error > 0)
        return self._bounded(a.mid * b.mid, error + _UNDERFLOW * live, size, a.whole and b.whole)

    def relu(self, x: Ball) -> Ball:
        mid = np.maximum(x.mid, 0.0)
        if self._shared or x.whole:
            return x._replace(mid=mid)
        return Ball(mid, x.error * ~(x.mid <= -x.error), mid)

    def mod(self, x: Ball, modulus: Rational) -> Ball:
        turns = self._ball(np.floor(x.mid / _double(modulus)), 0.0)._replace(whole=True)
        rest = self.linear(0, (1, -modulus), (x, turns))
        inside = (rest.mid >= rest.error) & self.positive(self.linear(modulus, (-1,), (rest,))).yes
        return self._ball(np.where(inside, rest.mid, np.nan), rest.error)._replace(whole=rest.whole)

    def reciprocal(self, x: Ball) -> Ball:
        mid, least = 1 / x.mid, abs(x.mid) - x.error
        error = abs(mid) * (x.error / least + ROUNDING) + _UNDERFLOW
        return self._ball(np.where(least > 0, mid, np.nan), error)

    def function(self, op: Op, x: Ball) -> Ball:
        if op is Op.EXP:
            mid = np.exp(x.mid)
            error = (mid + _UNDERFLOW) * np.expm1(x.error)
        elif op is Op.LOG or op is Op.SQRT:
            least = np.where(x.mid > x.error, x.mid - x.error, np.nan)
            mid = np.log(x.mid) if op is Op.LOG else np.sqrt(x.mid)
            error = x.error / (least if op is Op.LOG else np.sqrt(least))
        else:
            mid = _BOUNDED[op](x.mid)
            error = 1.13 * x.error + _LIBRARY  # erf is the steepest, with 2 / sqrt(pi)
        return self._ball(mid, error + _LIBRARY * abs(mid) + _UNDERFLOW)

    def choose(self, condition: Truth, then: Ball, otherwise: Ball) -> Ball:
        mid = np.where(condition.yes, then.mid, np.where(condition.no, otherwise.mid, np.nan))
        # Both branches must be defined, so an unknown one leaves the choice unknown.
        mid = mid + 0 * (then.mid + otherwise.mid)
        chosen = self._ball(mid, np.where(condition.yes, then.error, otherwise.error))
        return chosen._replace(whole=then.whole and otherwise.whole)

    def is_zero(self, x: Ball) -> Truth:
        return Truth((x.mid == 0) & (x.error == 0), abs(x.mid) > x.error)

    def positive(self, x: Ball) -> Truth:
        return Truth(x.mid > x.error, x.mid <= -x.error)

    def negate(self, condition: Truth) -> Truth:
        return Truth(condition.no, condition.yes)

    def conjoin(self, conditions: Sequence[Truth]) -> Truth:
        yes = reduce(np.logical_and, [c.yes for c in conditions])
        return Truth(yes, ~yes & reduce(np.logical_and, [c.yes | c.no for c in conditions]))

    def pool(
        self, pooling: Pooling, scores: Sequence[Any], columns: Sequence[Sequence[Any]]
    ) -> list[Any]:
        raise TypeError("keys lie along an array's last axis here: call `attended`")

    def attended(
        self, pooling: Pooling, score: Ball, visible: Any, values: Sequence[Ball]
    ) -> list[Ball]:
        """Pools along the last axis. Every query must see at least one key."""
        mid = np.where(visible, score.mid, -np.inf)
        gap = mid - mid.max(axis=-1, keepdims=True)
        doubt = np.where(visible, score.error * _SLACK + 4 * ROUNDING * abs(gap), 0)
        lead = gap + doubt - (gap - doubt).max(axis=-1, keepdims=True)  # at most, over the best
        if pooling == "softmax":
            doubt = doubt + 4 * _LIBRARY
            weight, least, most = (np.exp(gap + side * doubt) for side in (0, -1, 1))
            most, share = most + _UNDERFLOW, np.exp(np.minimum(lead, 0)) + _UNDERFLOW
        else:
            weight, share = gap == 0, ~(lead < 0)
            if pooling != "average":
                order = slice(None, None, -1 if pooling == "rightmost" else 1)
                weight = weight & (weight[..., order].cumsum(axis=-1)[..., order] == 1)
            sure = ~(share & (doubt != 0)).any(axis=-1, keepdims=True)
            least = most = weight = weight.astype(float)
            least = np.where(sure, least, np.nan)
        results = []
        for value in values:
            centre = (weight * value.mid).sum(axis=-1) / weight.sum(axis=-1)
            away = abs(value.mid - centre[..., None])
            rounding = (gap.shape[-1] + 4) * 2 * ROUNDING * weight * value.size + _UNDERFLOW
            # One bound is tight when the weights are nearly known, the other when one key leads.
            moved = ((most - least) * away + most * value.error + rounding).sum(axis=-1)
            led = (share * (away + value.error)).sum(axis=-1)
            error = np.fmin(moved / least.sum(axis=-1), led) + _UNDERFLOW
            if pooling in ("leftmost", "rightmost") and value.whole and sure.all():
                results.append(self._ball(centre, 0.0)._replace(whole=True))
            else:
                results.append(self._ball(centre, error))
        return results


def _as_doubles(rows: Sequence[Sequence[Rational]]) -> Any:
    return np.array([[*map(_double, row)] for row in rows])


def _weighted(matrix: Any, stack: Any) -> Any:
    return (matrix @ stack.reshape(len(stack), -1)).reshape(-1, *stack.shape[1:])


def _combination(factors: Sequence[float], arrays: Sequence[Any]) -> Any:
    result = arrays[0] if factors[0] == 1 else factors[0] * arrays[0]
    for factor, x in zip(factors[1:], arrays[1:], strict=True):
        result = result - x if factor == -1 else result + (x if factor == 1 else factor * x)
    return result


_BOUNDED: dict[Op, Any] = {
    Op.SIN: np.sin,
    Op.COS: np.cos,
    Op.ERF: np.vectorize(math.erf, otypes=[float]),
}
