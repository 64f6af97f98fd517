"""Stored arrays as doubles, and upper bounds on their norms."""

import math

import numpy as np

from attnproof.models.float_bits import nonzero, rationals
from attnproof.models.weights.archives import Array
from attnproof.verify.bounds.dense.reach import HUGE, TINY
from attnproof.verify.bounds.kernel import Floats

_UP = 1 + 2.0**-20
_SQUARINGS = 5


def doubles(array: Array) -> Floats:
    """Exactly, even where the processor has been told to read subnormal numbers as 0."""
    result = np.array(array, np.float64, order="C")
    lost = nonzero(array) & ~nonzero(result)
    result[lost] = [float(x) for x in rationals(array[lost])]
    return result


def frobenius(array: Floats) -> float:
    return math.sqrt(float(np.square(array).sum())) * _UP + TINY


def spectral(matrix: Floats, squarings: int = _SQUARINGS) -> float:
    """|M|^2 = |M'M|, and the computed M'M is off by k u |M|_F^2 at most, for sums of k terms."""
    size = frobenius(matrix)
    if not squarings or size < 1 / HUGE:
        return size
    matrix = matrix if len(matrix) >= matrix.shape[1] else matrix.T
    scale = 2.0 ** math.frexp(size)[1]
    unit = matrix / scale  # exact, with a Frobenius norm below 1
    squared = spectral(unit.T @ unit, squarings - 1) + len(matrix) * 2.0**-52
    return scale * math.sqrt(squared) * _UP
