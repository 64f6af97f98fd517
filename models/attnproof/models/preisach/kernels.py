"""Compiled loops over float signals. Importing this module loads numba."""

from typing import Any

import numpy as np
from numba import njit

from attnproof.models.jit import compiled
from attnproof.models.preisach.rules import Rules

_BLOCK = 512

_reaches = njit(inline="always")(Rules.reaches)
_relay = njit(inline="always")(Rules.relay)


def _find_cells(samples: Any, thresholds: Any, found: Any) -> None:
    """Binary search with no branches, over thresholds padded with infinities to a power of two.

    All samples take each step together, so that their memory reads overlap.
    """
    found[:] = 0
    step = len(thresholds) >> 1
    while step:
        for t in range(len(samples)):
            found[t] += step * (thresholds[np.uint64(found[t] + step - 1)] < samples[t])
        step >>= 1
    for t in range(len(samples)):
        found[t] = 2 * found[t] + (thresholds[np.uint64(found[t])] == samples[t])


_find = njit(inline="always")(_find_cells)


def _follow_stack(
    samples: Any, thresholds: Any, rows: Any, columns: Any, table: Any, state: Any, out: Any
) -> int:
    """Adds each output to `out`, and returns the new depth."""
    cells, sums, depth, denominator = state
    found = np.empty(_BLOCK, np.int64)
    for t in range(len(samples)):
        if t % _BLOCK == 0:
            _find(samples[t : t + _BLOCK], thresholds, found)
        cell = found[t % _BLOCK]
        cut = depth - ((depth >= 1) & _reaches(depth - 1, cells[depth - 1], cell))
        while cut >= 2 and _reaches(cut - 2, cells[cut - 2], cell):
            cut -= 2
        if cut == 0:
            y = table[rows[cell], 0]
        else:
            previous = cells[cut - 1]
            area = table[rows[max(cell, previous)], columns[min(cell, previous)]]
            y = sums[cut - 1] + (1 - 2 * (cut & 1)) * area
        cells[cut], sums[cut], depth = cell, y, cut + 1
        out[t] += y / denominator
    return int(depth)


def _follow_relays(samples: Any, alphas: Any, betas: Any, weights: Any, on: Any, out: Any) -> None:
    for t in range(len(samples)):
        x, y = samples[t], 0.0
        for k in range(len(alphas)):
            state = _relay(on[k], x, alphas[k], betas[k])
            on[k] = state
            y += weights[k] * state
        out[t] = y


follow_stack = compiled(_follow_stack, nogil=True, error_model="numpy")
# Reordering the sum lets it use vector instructions.
follow_relays = compiled(_follow_relays, nogil=True, fastmath={"reassoc", "nsz"})
