"""Stored floats as the exact numbers that their bits are.

Once a library has told the processor to flush subnormal numbers, any float operation, a comparison
or a widening included, takes them for 0. So nothing here does one.
"""

from typing import Any

import numpy as np

from attnproof.models.errors import InputError
from attnproof.models.numbers import Rational, ratio


def _bits(array: Any) -> Any:
    return array.view(array.dtype.str.replace("f", "u")).astype(np.uint64)


def nonzero(array: Any) -> Any:
    """`array != 0`"""
    if array.dtype.kind != "f":
        return array != 0
    return _bits(array) << np.uint64(65 - 8 * array.itemsize) != 0


def rationals(array: Any) -> list[Rational]:
    """The entries, in the order of `ravel`."""
    if array.dtype.kind != "f":
        return [int(x) for x in array.ravel().tolist()]
    form, bits = np.finfo(array.dtype), _bits(array).ravel()
    exponents = (bits >> np.uint64(form.nmant)).astype(np.int64) & (2**form.nexp - 1)
    if (exponents == 2**form.nexp - 1).any():
        raise InputError("a weight is not a finite number")
    tops = (bits & np.uint64(2**form.nmant - 1)).astype(np.int64) + (exponents > 0) * 2**form.nmant
    tops = np.where(bits >> np.uint64(form.bits - 1), -tops, tops)
    shifts = np.maximum(exponents, 1) - (form.maxexp - 1) - form.nmant
    return [
        top << shift if shift >= 0 else top and ratio(top, 1 << -shift)
        for top, shift in zip(tops.tolist(), shifts.tolist(), strict=True)
    ]
