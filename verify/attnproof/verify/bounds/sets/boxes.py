"""Bounds on how many words of a box fail. A box allows a set of tokens at each position.

Fix the token that is read, the wanted label and a rival. For one head, the rival's lead times the
sum of the weights is a sum with one term for each position. Its extreme over a box is then the
sum of the terms' extremes, and its distribution is a convolution. Each further head enters by
the extremes of its own average, which the same sum certifies.
"""

import numpy as np

from attnproof.verify.bounds.dense.arithmetic import inlined, kernel
from attnproof.verify.bounds.kernel import Flags, Floats, Ints

OPEN, HOLDS, FAILS = range(3)
_BINS = 256
_NEWTON_STEPS = 5


@inlined
def _term(low: float, high: float, gap: float) -> float:
    """The greatest product of the gap and a weight between these ends."""
    return gap * (high if gap > 0 else low)


@kernel
def _greatest_sums(
    box: Flags, weights: Floats, values: Floats, label: int, side: int, shift: Floats
) -> tuple[Floats, Floats]:
    """For each rival, the greatest sum of weight * (side * lead + shift), and its weights' sum."""
    count, end = len(shift), (side + 1) // 2
    sums, masses = np.zeros(count), np.zeros(count)
    best, mass = np.empty(count), np.empty(count)
    for i in range(len(box)):
        best[:] = -np.inf
        for t in range(box.shape[1]):
            if box[i, t]:
                low, high, own = weights[0, i, t], weights[1, i, t], values[1 - end, i, t, label]
                row = values[end, i, t]
                for c in range(count):
                    term = _term(low, high, side * (row[c] - own) + shift[c])
                    mass[c] = high if term > best[c] else mass[c]
                    best[c] = max(best[c], term)
        sums += best
        masses += mass
    return sums, masses


@kernel
def _greatest_averages(
    box: Flags, weights: Floats, values: Floats, label: int, side: int, slack: float, cap: float
) -> Floats:
    """Upper bounds on one head's part of side * lead. None can pass `cap`."""
    guess, bound = np.zeros(values.shape[3]), np.full(values.shape[3], cap)
    for _ in range(_NEWTON_STEPS):
        sums, masses = _greatest_sums(box, weights, values, label, side, slack - guess)
        for c in range(len(guess)):
            if sums[c] < 0:
                bound[c] = min(bound[c], guess[c])
            guess[c] = max(-cap, min(cap, guess[c] + sums[c] / masses[c] + 1024 * slack))
    return bound


@kernel
def _terms(
    box: Flags, weights: Floats, values: Floats, label: int, rival: int, shift: float, upper: bool
) -> Floats:
    """Upper or lower bounds on each position's term; -inf for tokens outside the box."""
    terms, end, side = np.full(box.shape, -np.inf), int(upper), 2 * int(upper) - 1
    for i in range(len(box)):
        for t in range(box.shape[1]):
            if box[i, t]:
                gap = side * (values[end, i, t, rival] - values[1 - end, i, t, label]) + shift
                terms[i, t] = side * _term(weights[0, i, t], weights[1, i, t], gap)
    return terms


@kernel
def _count(terms: Floats, upper: bool) -> float:
    """No fewer than the words whose sum is 0 or more; or no more than those above 0.

    A word's sum is the greatest sum less its terms' shortfalls, which are rounded to bins.
    """
    tops = np.array([row.max() for row in terms])
    room = tops.sum() + (2.0**-40 if upper else -(2.0**-40)) * np.abs(tops).sum()
    if room < 0 or (room == 0 and not upper):
        return 0.0
    scale = _BINS / max(room, 1e-290) * (1 - 1e-9 if upper else 1 + 1e-9)
    counts, following, bins = np.zeros(_BINS + 1), np.empty(_BINS + 1), np.empty(_BINS + 1)
    counts[0] = 1.0
    for i in range(len(terms)):
        bins[:], following[:] = 0.0, 0.0
        for term in terms[i]:
            place = (tops[i] - term) * scale
            if place <= _BINS + 1:
                bins[min(int(place if upper else np.ceil(place)), _BINS)] += 1
        for k in range(_BINS + 1):
            if bins[k]:
                target, times = following[k:], bins[k]
                for j in range(len(target)):
                    target[j] += times * counts[j]
        counts, following = following, counts
    return float(counts.sum() if upper else counts[:_BINS].sum() * (room > 1e-290))


@kernel
def _halve(box: Flags, terms: Floats, by_size: bool, half: Flags) -> int:
    """Chooses a position with several tokens, and writes some but not all of them to `half`."""
    tops = np.array([row.max() for row in terms])
    room, best, widest, chosen = tops.sum(), -1.0, 0.0, 0
    for i in range(len(box)):
        count, spread = 0, 0.0
        for t in range(box.shape[1]):
            count += box[i, t]
            if box[i, t]:
                spread = max(spread, min(tops[i] - terms[i, t], 2 * abs(room)))
        worth = float(count) if by_size else spread
        if count > 1 and worth > best:
            best, widest, chosen = worth, spread, i
    count, taken = box[chosen].sum(), 0
    for t in range(box.shape[1]):
        half[t] = box[chosen, t] and tops[chosen] - terms[chosen, t] < widest / 2
        taken += half[t]
    if taken == 0 or taken == count:
        half[:] = False
        half[np.flatnonzero(box[chosen])[: count // 2]] = True
    return chosen


@kernel
def bound_boxes(
    weights: Floats,
    values: Floats,
    direct: Floats,
    slack: float,
    boxes: Flags,
    queries: Ints,
    labels: Ints,
    counting: bool,
) -> tuple[Ints, Floats, Ints, Ints, Flags]:
    """For each box: its state and, if it is open, bounds on its failures, the word most likely to
    fail, and a position and tokens to split on. The counts are off by a relative 2^-30 at most."""
    count, last, rivals = len(boxes), values.shape[1] - 1, values.shape[4]
    states, failing = np.full(count, OPEN), np.zeros((count, 2))
    suspects, positions = np.zeros(boxes.shape[:2], np.int64), np.zeros(count, np.int64)
    halves, cap = np.zeros((count, boxes.shape[2]), np.bool_), 2 * np.abs(values).max() + slack
    by_head = [np.ascontiguousarray(values[:, h]) for h in range(last + 1)]
    for b in range(count):
        box, q, label = boxes[b], queries[b], labels[b]
        above = direct[1, q] - direct[0, q, label] + slack
        below = direct[1, q, label] - direct[0, q] + slack
        for h in range(last):
            own = np.ascontiguousarray(weights[:, q, h])
            above += _greatest_averages(box, own, by_head[h], label, 1, slack, cap)
            below += _greatest_averages(box, own, by_head[h], label, -1, slack, cap)
        own, table = np.ascontiguousarray(weights[:, q, last]), by_head[last]
        most, _ = _greatest_sums(box, own, table, label, 1, above)
        most[label] = -np.inf
        if most.max() < 0:
            states[b] = HOLDS
            continue
        least, _ = _greatest_sums(box, own, table, label, -1, below)
        least[label] = np.inf
        if least.min() < 0:
            states[b] = FAILS
            continue
        worst, worst_count = int(most.argmax()), 0.0
        for c in range(rivals if counting else 0):
            if most[c] >= 0:
                upper = _count(_terms(box, own, table, label, c, above[c], True), True)
                failing[b, 1] += upper
                if upper > failing[b, 0]:
                    lower = _count(_terms(box, own, table, label, c, below[c], False), False)
                    failing[b, 0] = max(failing[b, 0], lower)
                if upper > worst_count:
                    worst, worst_count = c, upper
        terms = _terms(box, own, table, label, worst, above[worst], True)
        for i in range(len(box)):
            suspects[b, i] = terms[i].argmax()
        positions[b] = _halve(box, terms, last > 0, halves[b])
    return states, failing, suspects, positions, halves
