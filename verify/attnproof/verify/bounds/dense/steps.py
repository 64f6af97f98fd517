"""A flow's steps, made ready for the kernels at one precision."""

from collections import Counter
from collections.abc import Callable, Sequence
from fractions import Fraction
from itertools import accumulate
from typing import Any, NamedTuple, TypeAlias, get_args

import numpy as np

from attnproof.models.weights import flow as steps
from attnproof.models.weights.flow import Flow
from attnproof.verify.bounds.dense import kernels
from attnproof.verify.bounds.dense.arithmetic import DOUBLES, Precision
from attnproof.verify.bounds.dense.matrix_norms import doubles, frobenius, spectral
from attnproof.verify.bounds.dense.reach import TINY
from attnproof.verify.bounds.kernel import Floats, Ints


class Rows(NamedTuple):
    """Computed vectors, and for each a bound on the 2-norm of its error."""

    values: Any
    errors: Floats

    def at(self, rows: Ints | slice) -> "Rows":
        if isinstance(rows, slice):
            return Rows(self.values[rows], self.errors[rows])
        return Rows(self.values.take(rows, axis=0), self.errors.take(rows))


Pointwise: TypeAlias = Callable[..., Rows]


def exactly(array: Any, precision: Precision) -> Rows:
    return Rows(doubles(array).astype(precision.dtype), np.zeros(len(array)))


def pointwise(flow: Flow, step: steps.Step, precision: Precision) -> Pointwise:
    """From the rows of the step's operands to its own."""
    e = precision.unit
    match step:
        case steps.Linear():
            return _linear(flow, step, precision)
        case steps.Add():
            return lambda x, y: Rows(*kernels.added(x.values, x.errors, y.values, y.errors, e))
        case steps.Multiply():
            return lambda x, y: Rows(*kernels.multiplied(x.values, x.errors, y.values, y.errors, e))
        case steps.Pick():
            return _pick(step.columns, [flow.widths[k] for k in step.reads])
        case steps.Function():
            code = get_args(steps.FunctionName).index(step.name)
            erf = step.name in ("gelu", "erf")
            table = precision.erf_table if erf else np.zeros(1, precision.dtype)
            a = precision.tanh_scale if step.name == "gelu_tanh" else precision.root(Fraction(1, 2))
            b = precision.number(Fraction(44715, 10**6))
            return lambda x: Rows(
                *kernels.applied(code, x.values, x.errors, table, a, b, e, precision.series)
            )
    assert isinstance(step, steps.Normalise)
    gain, bias = doubles(flow.arrays[step.gain]), doubles(flow.arrays[step.bias])
    eps, share = precision.number(Fraction(step.eps)), precision.number(Fraction(1, len(gain)))
    sizes = float(np.abs(gain).max()) + TINY, frobenius(bias)
    return lambda x: Rows(
        *kernels.normalised(x.values, x.errors, step.centre, eps, share, gain, bias, sizes, e)
    )


def _linear(flow: Flow, step: steps.Linear, precision: Precision) -> Pointwise:
    weight, bias = doubles(flow.arrays[step.weight]), doubles(flow.arrays[step.bias])
    sizes = spectral(weight), frobenius(weight), frobenius(bias)
    product: Any = np.matmul if precision.dtype is DOUBLES.dtype else kernels.pair_product

    def apply(x: Rows) -> Rows:
        out = product(x.values, weight)
        return Rows(out, kernels.finish_linear(*x, out, bias, sizes, precision.unit))

    return apply


def _pick(columns: Sequence[int], widths: Sequence[int]) -> Pointwise:
    """An entry that is taken n times counts n times in the square of the error."""
    uses, ends = Counter(columns), list(accumulate(widths))
    repeats = [
        max(1, *(uses[k] for k in range(end - width, end)))
        for end, width in zip(ends, widths, strict=True)
    ]
    chosen = np.array(columns)

    def apply(*parts: Rows) -> Rows:
        squares = sum(n * np.square(x.errors) for n, x in zip(repeats, parts, strict=True))
        values = np.concatenate([x.values for x in parts], axis=1).take(chosen, axis=1)
        return Rows(values, np.sqrt(squares) * (1 + 2.0**-20) + TINY)

    return apply


class Memory:
    """The keys and values of one attention step, for all rows so far."""

    def __init__(self, heads: int, capacity: int) -> None:
        self._heads, self._capacity, self._count = heads, capacity, 0
        self.arrays: list[Any] = []

    def extend(self, keys: Rows, values: Rows) -> None:
        new = slice(self._count, self._count + len(keys.errors))
        fills = not self._count and new.stop == self._capacity
        for k, (x, errors) in enumerate((keys, values)):
            if not self._count:
                own = x if fills else np.empty((self._capacity, x.shape[1]), x.dtype)
                self.arrays += [own, np.empty((self._capacity, 2))]
            if not fills:
                self.arrays[2 * k][new] = x
            kernels.measure_heads(x, errors, self._heads, self.arrays[2 * k + 1][new])
        self._count = new.stop


class Heads:
    def __init__(self, flow: Flow, step: steps.Attend, size: int, precision: Precision) -> None:
        self._precision = precision
        self.scale = precision.root(Fraction(1, step.divisor))
        self.window = (
            -size if step.min_offset is None else max(step.min_offset, -size),
            size if step.max_offset is None else min(step.max_offset, size),
        )
        self.bias = (
            np.zeros((2 * size, step.heads))
            if step.bias is None
            else doubles(flow.arrays[step.bias].T)
        )
        self._steepest = float(np.abs(self.bias).max())

    def __call__(
        self, query: Rows, memory: Memory, words: Ints, places: Ints, row_of: Ints
    ) -> Rows:
        keys, key_sizes, values, value_sizes = memory.arrays
        return Rows(
            *kernels.attended(
                *query,
                keys,
                key_sizes,
                values,
                value_sizes,
                words,
                places,
                row_of,
                self.window,
                self.scale,
                self.bias,
                self._steepest,
                self._precision.unit,
                self._precision.series,
            )
        )
