"""Each step of a flow on rows of numbers, with a bound on the 2-norm of each row's error.

All of the dense evaluator's rounding is accounted for here and in `matrix_norms.py`. A kernel
takes the computed rows `x` and their bounds `r`. Below, e is the unit of rounding, so that n
roundings make a relative error of n e (1 + 2^-30) at most, and m is a computed row's 2-norm.
A bound that is infinite or NaN says nothing, and so does every bound that is made from it.
"""

from typing import Any

import numpy as np

from attnproof.verify.bounds.dense.arithmetic import (
    accumulate,
    add,
    add_scaled,
    dot,
    erf_of_size,
    exp,
    inlined,
    kernel,
    magnitude,
    reciprocal,
    root,
    times,
)
from attnproof.verify.bounds.dense.reach import HUGE, TINY
from attnproof.verify.bounds.kernel import Floats, Ints

_UP = 1 + 2.0**-20  # covers the terms of second order in e, and the rounding of a bound itself
_STEEPEST_SCORE = 2.0**40

RELU, GELU, GELU_TANH, SILU, SIGMOID, TANH, ERF, RECIPROCAL, SQRT = range(9)
_SLOPES = (1.0, 1.13, 1.13, 1.1, 0.25, 1.0, 1.13)


@inlined
def _bound(r: float) -> float:
    return r * _UP + TINY if r < HUGE else np.inf


@inlined
def _norm(x: Any, row: int, start: int, count: int) -> float:
    total = 0.0
    for k in range(count):
        entry = x[row, np.uint64(start + k)].real
        total = accumulate(total, times(entry, entry))
    return _bound(np.sqrt(total))


@inlined
def _greatest(x: Any, row: int, count: int) -> float:
    """The greatest norm among a row's blocks of `count` entries."""
    most = 0.0
    for start in range(0, x.shape[1], count):
        most = max(most, _norm(x, row, start, count))
    return most


@inlined
def _largest_entry(x: Any, row: int) -> float:
    most = 0.0
    for k in range(x.shape[1]):
        most = max(most, abs(x[row, k].real))
    return most if _norm(x, row, 0, x.shape[1]) < np.inf else np.inf


@kernel
def pair_product(x: Any, weight: Floats) -> Any:
    """x @ weight, for pairs. Doubles go to BLAS."""
    out = np.empty((len(x), weight.shape[1]), x.dtype)
    high, low = np.empty(weight.shape[1]), np.empty(weight.shape[1])
    for row in range(len(x)):
        for j in range(len(high)):
            high[j], low[j] = 0.0, 0.0
        for k in range(len(weight)):
            entry = x[row, k]
            for j in range(len(high)):
                total = add(complex(high[j], low[j]), times(entry, weight[k, j]))
                high[j], low[j] = total.real, total.imag
        for j in range(len(high)):
            out[row, j] = complex(high[j], low[j])
    return out


@kernel
def finish_linear(
    x: Any, r: Floats, out: Any, bias: Floats, sizes: tuple[float, float, float], e: float
) -> Floats:
    """Adds the bias to `out`, which is x @ weight, summed in any order.

    An entry is off by (k + 1) e (|x| . |column| + |bias|), and Cauchy-Schwarz sums those.
    """
    spectral, frobenius, shift = sizes
    bounds, k = np.empty(len(x)), x.shape[1]
    for row in range(len(x)):
        for j in range(len(bias)):
            out[row, j] = add(out[row, j], bias[j])
        rounding = (k + 1) * e * (frobenius * _norm(x, row, 0, k) + shift)
        bounds[row] = _bound(spectral * r[row] + rounding)
    return bounds


@kernel
def added(x: Any, rx: Floats, y: Any, ry: Floats, e: float) -> tuple[Any, Floats]:
    out, bounds = np.empty_like(x), np.empty(len(x))
    for row in range(len(x)):
        for k in range(x.shape[1]):
            out[row, k] = add(x[row, k], y[row, k])
        bounds[row] = _bound(rx[row] + ry[row] + e * _norm(out, row, 0, x.shape[1]))
    return out, bounds


@kernel
def multiplied(x: Any, rx: Floats, y: Any, ry: Floats, e: float) -> tuple[Any, Floats]:
    out, bounds = np.empty_like(x), np.empty(len(x))
    for row in range(len(x)):
        for k in range(x.shape[1]):
            out[row, k] = times(x[row, k], y[row, k])
        carried = _largest_entry(x, row) * ry[row] + (_largest_entry(y, row) + ry[row]) * rx[row]
        bounds[row] = _bound(carried + e * _norm(out, row, 0, x.shape[1]))
    return out, bounds


@inlined
def _sigmoid(x: Any) -> Any:
    return reciprocal(add(exp(-x), 1.0))


@kernel
def applied(
    function: int, rows: Any, r: Floats, table: Any, a: Any, b: Any, e: float, series: float
) -> tuple[Any, Floats]:
    """GELU takes a = sqrt(1/2), and its tanh form a = 2 sqrt(2 / pi) and b = 0.044715.

    A function with a bounded slope is off by 2 series + 16e at most: times |x| for those of the
    form x f(x), and otherwise absolutely. A relative error in f's argument moves it by less.
    """
    result, bounds, width = np.empty_like(rows), np.empty(len(rows)), rows.shape[1]
    x, out = rows.reshape(-1), result.reshape(-1)
    if function == RELU:
        for k in range(len(x)):
            out[k] = x[k] if x[k].real > 0 else 0.0
    elif function == GELU:
        for k in range(len(x)):
            size = magnitude(x[k])
            out[k] = times(add(x[k], times(size, erf_of_size(times(size, a), table))), 0.5)
    elif function == GELU_TANH:
        for k in range(len(x)):
            inner = times(x[k], add(times(times(x[k], x[k]), b), 1.0))
            out[k] = times(x[k], _sigmoid(times(inner, a)))
    elif function == ERF:
        for k in range(len(x)):
            out[k] = times(erf_of_size(magnitude(x[k]), table), 1.0 if x[k].real > 0 else -1.0)
    elif function >= RECIPROCAL:
        for k in range(len(x)):
            out[k] = root(x[k]) if function == SQRT else reciprocal(x[k])
    else:
        stretch, shift = (2.0, -1.0) if function == TANH else (1.0, 0.0)
        for k in range(len(x)):
            share = _sigmoid(times(x[k], stretch))
            out[k] = times(x[k], share) if function == SILU else add(times(share, stretch), shift)
    for row in range(len(rows)):
        norm = _norm(rows, row, 0, width)
        if function < RECIPROCAL:
            scale = norm if function <= SILU else np.sqrt(width)
            rounding = 0.0 if function == RELU else (2 * series + 16 * e) * scale
            bound = _SLOPES[function] * r[row] + rounding
        else:
            least = np.inf
            for k in range(width):
                entry = rows[row, k].real
                least = min(least, entry if function == SQRT else abs(entry))
            # No true entry is below half of the least computed one, which bounds the slope.
            slope = 1 / np.sqrt(least) if function == SQRT else 2 / (least * least)
            bound = slope * r[row] + e * _norm(result, row, 0, width)
            bound = bound if least > 2 * _UP * r[row] and least > 1 / HUGE else np.inf
        bounds[row] = _bound(bound) if norm < np.inf else np.inf
    return result, bounds


@kernel
def normalised(
    x: Any,
    r: Floats,
    centre: bool,
    eps: Any,
    share: Any,
    gain: Floats,
    bias: Floats,
    sizes: tuple[float, float],
    e: float,
) -> tuple[Any, Floats]:
    """`share` is 1/d, and `sizes` bound the largest gain and the norm of the bias.

    Centring stretches no error, and adds (d + 3) e m. For s(c) = sqrt(|c|^2 / d + eps), the map
    c / s(c) stretches by 1/s at most, and s moves by |dc| / sqrt(d) at most. Its result has a
    norm of sqrt(d) at most, and is rounded fewer than d + 12 times.
    """
    out, bounds, d = np.empty_like(x), np.empty(len(x)), x.shape[1]
    steepest, shift = sizes
    for row in range(len(x)):
        mean = squares = times(share, 0.0)
        if centre:
            for k in range(d):
                mean = accumulate(mean, x[row, k])
            mean = times(mean, share)
        for k in range(d):
            centred = add(x[row, k], -mean)
            out[row, k], squares = centred, accumulate(squares, times(centred, centred))
        spread = root(add(times(squares, share), eps))
        factor = reciprocal(spread)
        for k in range(d):
            out[row, k] = add(times(times(out[row, k], factor), gain[k]), bias[k])
        moved = _bound(r[row] + (d + 3) * e * _norm(x, row, 0, d))
        least = spread.real / _UP - moved / np.sqrt(d)
        bound = steepest * (moved / least + (d + 12) * e * np.sqrt(d)) + e * shift
        bounds[row] = _bound(bound) if least > spread.real / 2 and least > 1 / HUGE else np.inf
    return out, bounds


@kernel
def measure_heads(x: Any, r: Floats, heads: int, into: Floats) -> None:
    """For each row, the greatest norm of one head's part, and the bound; neither is NaN."""
    for row in range(len(x)):
        into[row, 0], into[row, 1] = _greatest(x, row, x.shape[1] // heads), _bound(r[row])


@kernel
def attended(
    query: Any,
    rq: Floats,
    keys: Any,
    key_sizes: Floats,
    values: Any,
    value_sizes: Floats,
    words: Ints,
    places: Ints,
    row_of: Ints,
    window: tuple[int, int],
    scale: Any,
    bias: Floats,
    steepest_bias: float,
    e: float,
    series: float,
) -> tuple[Any, Floats]:
    """Query i belongs to `words[i]` at `places[i]`; that word's keys are in the rows `row_of`.

    `bias` is indexed [offset, head].

    Let K and V be the greatest norm of one head's key and value in sight, and Rk and Rv the
    greatest bounds. If a head's scores are off by d at most, its weights are off by a relative
    e^2d - 1 <= 2d / (1 - 2d), and its result by V times that. The heads' d have a 2-norm of at most
    scale (m Rk + r (K + Rk)), plus the rounding of the scores and of `exp`. Errors in the values
    add Rv to each head, and the sums over n keys add (2n + 4) e V.
    """
    heads, size, wide, deep = bias.shape[1], row_of.shape[1], keys.shape[1], values.shape[1]
    dk, dv, root_heads = wide // heads, deep // heads, np.sqrt(heads)
    out, bounds = np.zeros((len(query), deep), query.dtype), np.empty(len(query))
    weights, top = np.empty(size * heads, query.dtype), np.empty(heads)
    totals, zero = np.empty(heads, query.dtype), times(scale, 0.0)
    for i in range(len(query)):
        first = max(places[i] + window[0], 0)
        count, word = min(places[i] + window[1] + 1, size) - first, np.uint64(words[i])
        key_norm = key_bound = value_norm = value_bound = 0.0
        for h in range(heads):
            top[h], totals[h] = -np.inf, zero
        for j in range(count):
            row, offset = row_of[word, np.uint64(first + j)], first + j - places[i]
            key_norm = max(key_norm, key_sizes[np.uint64(row), 0])
            key_bound = max(key_bound, key_sizes[np.uint64(row), 1])
            value_norm = max(value_norm, value_sizes[np.uint64(row), 0])
            value_bound = max(value_bound, value_sizes[np.uint64(row), 1])
            for h in range(heads):
                product = dot(query, i * wide + h * dk, keys, row * wide + h * dk, dk)
                score = add(times(product, scale), bias[offset, h])
                weights[np.uint64(j * heads + h)], top[h] = score, max(top[h], score.real)
        for h in range(heads):
            for j in range(count):
                at = np.uint64(j * heads + h)
                weights[at] = add(weights[at], -top[h])
        for k in range(count * heads):
            weights[k] = exp(weights[k])
        for j in range(count):
            row = row_of[word, np.uint64(first + j)]
            for h in range(heads):
                weight = weights[np.uint64(j * heads + h)]
                totals[h] = add(totals[h], weight)
                add_scaled(out, i * deep + h * dv, values, row * deep + h * dv, weight, dv)
        for h in range(heads):
            factor = reciprocal(totals[h])
            for k in range(dv):
                at = np.uint64(h * dv + k)
                out[i, at] = times(out[i, at], factor)
        m = _norm(query, i, 0, query.shape[1])
        scores = scale.real * m * key_norm + root_heads * steepest_bias
        moved = scale.real * (m * key_bound + rq[i] * (key_norm + key_bound))
        moved = _bound(moved + (dk + 6) * e * scores + root_heads * series)
        rounding = (2 * count + 4) * e * value_norm
        bound = 2 * moved / (1 - 2 * moved) * value_norm + root_heads * (value_bound + rounding)
        bounds[i] = _bound(bound) if moved < 0.25 and scores < _STEEPEST_SCORE else np.inf
    return out, bounds


@kernel
def enclosed(x: Any, r: Floats, rows: Ints) -> tuple[Floats, Floats]:
    """Doubles below and above each entry of these rows, or infinities."""
    low, high = np.empty((len(rows), x.shape[1])), np.empty((len(rows), x.shape[1]))
    for i, row in enumerate(rows):
        known = r[row] + _norm(x, row, 0, x.shape[1]) < np.inf
        for k in range(x.shape[1]):
            centre = x[row, k].real
            radius = r[row] * _UP + abs(centre) * 2.0**-51 + TINY
            low[i, k] = centre - radius if known else -np.inf
            high[i, k] = centre + radius if known else np.inf
    return low, high
