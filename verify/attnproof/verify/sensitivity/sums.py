"""One head's sums of weights and of weighted values, over many inputs at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from math import lcm
from typing import Any, NamedTuple

import numpy as np
from flint import arb

from attnproof.models.errors import UndecidedError
from attnproof.models.replay.outputs import with_rising_precision
from attnproof.verify.onelayer.form import HeadTable, enclose
from attnproof.verify.sensitivity.ball_arrays import ROUNDING, Ball
from attnproof.verify.sensitivity.integer_arrays import Scaled, integer_type

_NOWHERE = -(2**40)  # the level of an empty sum
_VANISHING = 1100  # a weight this many binary places below another is 0 as a double
_ONE_SCALE = 500  # weights within this many binary places need no levels
_LOST = 2.0**-400  # at least what underflow can take from an average
_HALVINGS = np.ldexp(1.0, -np.arange(_VANISHING + 1))


class State(NamedTuple):
    level: Any  # the highest level on offer for each input; None where the head has but one
    sums: Any  # its first axis is the weights, then each value


@dataclass(frozen=True, eq=False)
class Sums:
    """`rows[k, i, bit]` is what row i adds to sum k. Rows past the free bits are read at bit 0."""

    levels: Any
    rows: Any

    def _faded(self, sums: Any, gap: Any) -> Any:
        raise NotImplementedError

    def merged(self, a: State, b: State) -> State:
        if self.levels is None:
            return State(None, a.sums + b.sums)
        top = np.maximum(a.level, b.level)
        return State(top, self._faded(a.sums, top - a.level) + self._faded(b.sums, top - b.level))

    def cube(self, free: range, fixed: range = range(0)) -> State:
        """Over every setting of the `free` rows, the first of which is the lowest bit."""
        state = State(np.array([_NOWHERE]), np.zeros((len(self.rows), 1), self.rows.dtype))
        for i in (*fixed, *free):
            bits = slice(2 if i in free else 1)
            level = None if self.levels is None else self.levels[i, bits, None]
            top, sums = self.merged(
                State(level, self.rows[:, i, bits, None]), State(state.level, state.sums[:, None])
            )
            state = State(None if top is None else top.ravel(), sums.reshape(len(sums), -1))
        return state

    def _picked(self, bits: Any) -> State:
        chosen = np.pad(bits, ((0, 0), (0, self.rows.shape[1] - bits.shape[1]))).astype(bool)
        level = None if self.levels is None else np.where(chosen, *self.levels.T[::-1])
        return State(level, np.where(chosen, self.rows[:, None, :, 1], self.rows[:, None, :, 0]))

    def _total(self, picked: State) -> State:
        if picked.level is None:
            return State(None, picked.sums.sum(axis=-1))
        top = picked.level.max(axis=-1)
        return State(top, self._faded(picked.sums, top[:, None] - picked.level).sum(axis=-1))

    def at(self, bits: Any) -> State:
        """For each row of free bits."""
        return self._total(self._picked(bits))

    def around(self, bits: Any) -> State:
        """For each input with each one free bit flipped, in O(n) an input.

        Sums from both ends leave a row out, since subtracting a heavy one would cancel.
        """
        count, width = bits.shape
        picked = self._picked(bits)
        sums, top = picked.sums, None
        if picked.level is not None:
            top = np.repeat(picked.level.max(axis=1, keepdims=True), sums.shape[-1], axis=1)
            sums = self._faded(sums, top - picked.level)
        rest = np.zeros_like(sums)
        np.cumsum(sums[..., :-1], axis=-1, out=rest[..., 1:])
        rest[..., :-1] += np.cumsum(sums[..., :0:-1], axis=-1)[..., ::-1]
        if top is not None:
            # Only leaving out the highest row can lower the level.
            each, highest = np.arange(count), picked.level.argmax(axis=1)
            picked.level[each, highest], picked.sums[:, each, highest] = _NOWHERE, 0
            top[each, highest], rest[:, each, highest] = self._total(picked)
        top, sums = self.merged(State(top, rest), self._picked(1 - bits))
        return State(None, sums[..., :width].reshape(len(sums), -1))


@dataclass(frozen=True, eq=False)
class WholeSums(Sums):
    """Exact, for rational entries."""

    bounds: Sequence[int]

    @classmethod
    def of(cls, table: HeadTable) -> "WholeSums":
        parts: Any = [[e.weight, *(e.weight * v for v in e.values)] for e in table.entries]
        scale = lcm(*(x.denominator for part in parts for x in part))
        whole = np.array([[int(x * scale) for x in part] for part in parts], dtype=object)
        chosen = np.array(table.rows)
        rows = whole.T[:, chosen]
        bounds = [max(1, bound) for bound in abs(rows).max(axis=2).sum(axis=1)]
        levels = np.array([e.level for e in table.entries])[chosen] if table.levels > 1 else None
        return cls(levels, rows.astype(integer_type(max(bounds))), bounds)

    def _faded(self, sums: Any, gap: Any) -> Any:
        return sums * (gap == 0)

    def numbers(self, state: State) -> list[Scaled]:
        return [Scaled(*pair) for pair in zip(state.sums, self.bounds, strict=True)]


@dataclass(frozen=True, eq=False)
class RoundedSums(Sums):
    """Doubles. A level is a binary exponent, so no range of scores overflows or vanishes."""

    sizes: Any  # for each value, a bound on its magnitude
    errors: Any  # and on the error of its average

    @classmethod
    def of(cls, table: HeadTable) -> "RoundedSums":
        mantissas, exponents, values, radii = with_rising_precision(lambda: _as_doubles(table))
        if table.levels > 1:
            exponents = [_VANISHING * entry.level for entry in table.entries[1:]]
        distinct = sorted({*exponents})
        gaps = (min(b - a, _VANISHING) for a, b in pairwise(distinct))
        closer = dict(zip(distinct, accumulate(gaps, initial=0), strict=True))
        chosen = np.array(table.rows)
        levels = np.array([_NOWHERE, *map(closer.get, exponents)])[chosen]
        rows = (np.array([0, *mantissas]) * np.vstack([np.ones(len(values)), values.T]))[:, chosen]
        sizes = abs(values).max(axis=0) + radii
        errors = (2 * len(chosen) + 16) * ROUNDING * sizes + radii + _LOST
        errors = np.where(sizes < 2.0**400, errors, np.nan)
        sizes = sizes + errors
        if levels.max() - levels.min(axis=1).max() > _ONE_SCALE:
            return cls(levels, rows, sizes, errors)
        return cls(None, rows * _HALVINGS.take(levels.max() - levels, mode="clip"), sizes, errors)

    def _faded(self, sums: Any, gap: Any) -> Any:
        return sums * _HALVINGS.take(gap, mode="clip")

    def at_once(self, bits: Any, ones: Any, zeros: Any) -> State:
        """`at`, as matrix products with the bits and their complements as doubles."""
        if self.levels is not None:
            return self.at(bits)
        when_zero, when_one, fixed = self._matrices(bits.shape[1])
        return State(None, (zeros @ when_zero + ones @ when_one + fixed).T)

    def _matrices(self, width: int) -> tuple[Any, Any, Any]:
        zero, one = self._by_bit
        return zero[:width], one[:width], zero[width:].sum(axis=0)

    @cached_property
    def _by_bit(self) -> Any:
        return np.ascontiguousarray(self.rows.T)

    def averages(self, state: State) -> list[Ball]:
        mids = state.sums[1:] / state.sums[0]
        return [Ball(*each) for each in zip(mids, self.errors, self.sizes, strict=True)]

    @cached_property
    def _steps(self) -> Any:
        """The most that one flip can change each sum by."""
        change = abs(self.rows[..., 1] - self.rows[..., 0]).max(axis=1)
        return change + 2.0**-40 * abs(self.rows).max(axis=(1, 2)) + 2.0**-1000

    def nearby_averages(self, state: State) -> list[Ball]:
        """Balls that hold the averages at an input and at all of its neighbours."""
        balls, (step, *steps), weights = [], self._steps, state.sums[0]
        for ball, value_step in zip(self.averages(state), steps, strict=True):
            reach = 2 * ball.size
            if self.levels is None:
                moved = (value_step + (abs(ball.mid) + ball.error) * step) / (weights - step)
                reach = np.where(weights > 2 * step, np.minimum(1.001 * moved, reach), reach)
            balls.append(Ball(ball.mid, reach + 2 * ball.error, ball.size))
        return balls


def _as_doubles(table: HeadTable) -> tuple[list[float], list[int], Any, Any]:
    """Each real entry's weight as mantissa and exponent; every entry's values; their errors."""
    width = 1 + len(table.outputs)
    balls = [arb(x) for x in enclose(x for e in table.entries for x in (e.weight, *e.values))]
    mantissas, exponents = [], []
    for weight in balls[width::width]:
        if not weight > 0 or weight.rel_accuracy_bits() < 64:
            raise UndecidedError("an attention weight cannot be enclosed")
        whole, exponent = map(int, weight.mid().man_exp())
        mantissas.append(whole / (1 << whole.bit_length()))
        exponents.append(exponent + whole.bit_length())
    values, radii = (
        np.array([float(part(x)) for x in balls]).reshape(-1, width)[:, 1:]
        for part in (arb.mid, arb.rad)
    )
    return mantissas, exponents, values, 2 * radii.max(axis=0)
