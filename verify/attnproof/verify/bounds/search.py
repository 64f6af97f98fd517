"""Branch and bound: each obligation on boxes, which allow a set of values for each variable.

An open box is first split until no set mixes values that the premise tells apart. After that,
each value of each variable is tried alone. Those that settle the obligation leave the box; if
none does, the variable that narrows the bounds most is split into sets of like values.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import partial
from itertools import islice, product
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from attnproof.verify.bounds.by_token import steps_by_token
from attnproof.verify.bounds.close_calls import Leftovers
from attnproof.verify.bounds.dense.reach import is_dense
from attnproof.verify.bounds.goals import Goals, first_lane, goals_of, judged
from attnproof.verify.bounds.kernel import Flags, Floats, Ints
from attnproof.verify.bounds.listing import sampled_failure
from attnproof.verify.engine.method import Finding, Open
from attnproof.verify.problems.formula import Formula
from attnproof.verify.runtime.limits import NotApplicableError
from attnproof.verify.runtime.work import Work

_EFFORT_A_PART = 10**9  # effort is counted in kernel operations
_EFFORT_A_COLUMN = 40  # handling a box outside the kernel
_EFFORT_ALWAYS_ALLOWED = 10**8
_BATCH = 2048
_ENOUGH_PARTS, _PIECES = 64, 4
_SAMPLES = 512
_MOST_STEPS_BY_TOKEN = 2_000_000
_MOST_LISTED = 256  # inputs of one box that bounds cannot decide

Part: TypeAlias = tuple[int, Flags]  # an obligation, and boxes to show it on


@dataclass
class _Explored:
    left: Flags
    failing: list[int] | None = None
    unsure: list[tuple[int, ...]] = field(default_factory=list)
    unlisted: bool = False  # there are more unsure inputs than those
    boxes: int = 0
    effort: int = 0
    margin: float = math.inf


def branch_and_bound(problem: Formula, work: Work, *, may_give_up: bool) -> Finding:
    """With `may_give_up`, it stops once listing every input would have been about as quick."""
    if is_dense(problem) and (found := sampled_failure(problem, work)):
        return found
    goals = goals_of(problem, work.check_time)
    sizes, whole = goals.tape.sizes, goals.whole()
    samples = np.random.default_rng(work.settings.seed).integers(sizes, size=(_SAMPLES, len(sizes)))
    if (lane := first_lane(judged(whole.at(samples)).fails)) is not None:
        return Leftovers(problem, work).failure(samples[lane])
    listing = math.prod(sizes.tolist()) * whole.operations
    allowance = _EFFORT_ALWAYS_ALLOWED + listing // 2 if may_give_up else None
    return search(problem, goals, work, allowance, may_refine=True)


def search(
    problem: Formula,
    goals: Goals,
    work: Work,
    allowance: int | None = None,
    *,
    may_refine: bool = False,
) -> Finding:
    """In rounds: each part gets a fixed effort, and what it leaves goes to the next round."""
    sizes, leftovers = goals.tape.sizes.tolist(), Leftovers(problem, work)
    everything = np.ones((1, sum(sizes)), np.bool_)
    parts: list[Part] = [(k, everything) for k in range(len(goals))]
    boxes, effort, unlisted, seen = 0, 0, False, set[tuple[int, ...]]()
    closed = 0.0  # each obligation's inputs count as 1
    work.decided(0.0)
    while parts:
        results = work.map(
            f"bounding, after {boxes:,} boxes", partial(_explore, goals), parts, more=True
        )
        pieces, following, unsure = _PIECES if len(parts) < _ENOUGH_PARTS else 1, [], set()
        for (k, before), result in zip(parts, results, strict=True):
            if result.failing is not None:
                return leftovers.failure(result.failing)
            boxes, effort = boxes + result.boxes, effort + result.effort
            if allowance is not None and effort > allowance:
                return Open(f"gave way to enumeration after {boxes:,} boxes")
            left = result.left
            closed += _volume(before, goals) - _volume(left, goals)
            work.decided(closed / len(goals))
            if may_refine and len(left):
                may_refine = False
                if (finer := _refined(problem, goals, k, left, work)) is not None:
                    results.close()
                    return search(problem, finer, work, allowance)
            leftovers.note_margin(result.margin)
            unsure.update(result.unsure)
            unlisted = unlisted or result.unlisted
            following += [(k, left[i::pieces].copy()) for i in range(min(pieces, len(left)))]
        if found := leftovers.replay(sorted(unsure - seen)):
            return found
        parts, seen = following, seen | unsure
    if unlisted and not leftovers.tied:
        return Open("on many inputs an output is too close to call in double precision")
    details = {"inputs": math.prod(sizes), "obligations": len(goals), "boxes": boxes}
    return leftovers.finding(details)


def _volume(boxes: Flags, goals: Goals) -> float:
    """As a share of all inputs."""
    counts = np.add.reduceat(boxes, goals.tape.starts[:-2], axis=1, dtype=np.int64)
    return float((counts / goals.tape.sizes).prod(axis=1).sum())


def _refined(problem: Formula, goals: Goals, k: int, boxes: Flags, work: Work) -> Goals | None:
    """The same goals unrolled token by token, if that closes most of these stubborn boxes."""
    steps = sum(steps_by_token(call.model, len(call.tokens)) for call in problem.calls)
    if steps > _MOST_STEPS_BY_TOKEN or len(goals.tape.hazards):
        return None
    try:
        finer = goals_of(problem, work.check_time, by_token=True)
    except NotApplicableError:
        return None
    if len(finer) != len(goals):
        return None
    sample = boxes[:: 1 + len(boxes) // _SAMPLES]
    before, after = ((~judged(g.obligation(k).over(sample)).holds).sum() for g in (goals, finer))
    return finer if 2 * after < before else None


def _explore(goals: Goals, part: Part) -> _Explored:
    return _Search(goals, *part).run()


class _Search:
    """Depth first, a batch of boxes at a time, for a fixed effort."""

    def __init__(self, goals: Goals, k: int, boxes: Flags) -> None:
        self._slice, self._result = goals.obligation(k), _Explored(boxes)
        sizes, self._starts = goals.tape.sizes, goals.tape.starts[:-1]
        self._owner = np.repeat(np.arange(len(sizes)), sizes)
        tables = self._slice.tables()
        self._read = np.isin(np.arange(len(sizes)), [v for *pair, _ in tables for v in pair])
        self._effort = self._slice.operations + _EFFORT_A_COLUMN * len(self._owner)
        self._effort += sum(entries[0].size for *_, entries in tables)
        self._kinds = np.zeros(len(self._owner), np.int64)
        for v, w, entries in goals.premise(k).tables() if goals.by_cases else ():
            if v < len(sizes) == w:
                own = self._kinds[self._starts[v] : self._starts[v + 1]]
                own[:] = _numbered(own, *entries[:, :, 0])

    def run(self) -> _Explored:
        result, stack, columns = self._result, self._result.left, len(self._owner)
        room = _EFFORT_A_PART // 8 // self._effort
        while len(stack) and result.failing is None and result.effort < _EFFORT_A_PART:
            count = max(1, min(_BATCH, room))
            stack, batch = stack[:-count], stack[-count:]
            batch = batch[~self._bound(batch)[0]]
            mixed = self._mixed(batch)
            by_premise = mixed.any(axis=1)
            children = self._split(batch[by_premise], mixed[by_premise].argmax(axis=1), self._kinds)
            rest, count = batch[~by_premise], max(1, min(4 * _BATCH, room) // columns)
            stack = np.concatenate((stack, rest[:-count], children, self._probe(rest[-count:])))
        result.left = stack
        return result

    def _bound(self, boxes: Flags) -> tuple[Flags, Floats]:
        """Which boxes hold, and the doubt in each."""
        bounds, result = self._slice.over(boxes), self._result
        holds, fails, margin, _ = judged(bounds)
        if (lane := first_lane(fails)) is not None:
            result.failing = [values[0] for values in self._sets(boxes[lane])]
        result.margin = min(result.margin, margin)
        result.boxes += len(boxes)
        result.effort += len(boxes) * self._effort
        return holds, bounds.doubt

    def _sets(self, box: Flags) -> list[list[int]]:
        return [np.flatnonzero(own).tolist() for own in np.split(box, self._starts[1:-1])]

    def _counts(self, boxes: Flags) -> Ints:
        return np.add.reduceat(boxes, self._starts[:-1], axis=1, dtype=np.int64)

    def _mixed(self, boxes: Flags) -> Flags:
        """By box and variable: whether the premise tells some of the values apart."""
        mixed = np.zeros((len(boxes), len(self._read)), np.bool_)
        for v in np.unique(self._owner[self._kinds > 0]):
            own = slice(self._starts[v], self._starts[v + 1])
            first = self._kinds[own][boxes[:, own].argmax(axis=1)]
            mixed[:, v] = (boxes[:, own] & (self._kinds[own] != first[:, None])).any(axis=1)
        return mixed

    def _split(self, boxes: Flags, variables: Ints, kinds: NDArray[Any]) -> Flags:
        """Each box on its variable, into one box for each kind of value. Nothing is lost."""
        own = self._owner == variables[:, None]
        box, column = np.nonzero(boxes & own)
        child = _numbered(box, np.broadcast_to(kinds, boxes.shape)[box, column])
        children = np.empty((child.max(initial=-1) + 1, boxes.shape[1]), np.bool_)
        children[child] = (boxes & ~own)[box]
        children[child, column] = True
        return children

    def _probe(self, boxes: Flags) -> Flags:
        """Smaller boxes that cover whatever is still open in these."""
        counts = self._counts(boxes)
        free = (counts > 1) & self._read
        divisible = free.any(axis=1)
        for sets in map(self._sets, boxes[~divisible]):
            few = math.prod(map(len, sets)) <= _MOST_LISTED
            self._result.unsure += islice(product(*sets), _MOST_LISTED if few else 1)
            self._result.unlisted |= not few
            self._result.effort += _EFFORT_A_PART // _MOST_LISTED
        boxes, counts, free = boxes[divisible], counts[divisible], free[divisible]
        if not len(boxes):
            return boxes
        box, column = np.nonzero(boxes & free[:, self._owner])
        probes = boxes[box] & (self._owner != self._owner[column, None])
        probes[np.arange(len(box)), column] = True
        holds, probed = self._bound(probes)
        smaller = boxes.copy()
        smaller[box[holds], column[holds]] = False
        shaved = (smaller != boxes).any(axis=1)
        smaller = smaller[shaved & self._counts(smaller).all(axis=1)]

        doubt = np.zeros(boxes.shape)
        doubt[box, column] = np.fmin(probed, 1e9).round(6)
        mean = np.add.reduceat(doubt, self._starts[:-1], axis=1) / counts
        best = np.where(free, mean, np.inf).argmin(axis=1)
        own = boxes & (self._owner == best[:, None])
        alike = np.where(own, doubt, np.inf).min(axis=1) == np.where(own, doubt, -1).max(axis=1)
        doubt[alike] = np.arange(boxes.shape[1])
        return np.concatenate((self._split(boxes[~shaved], best[~shaved], doubt[~shaved]), smaller))


def _numbered(*keys: NDArray[Any]) -> Ints:
    """A number from 0 for each place, the same where all the keys are."""
    order = np.lexsort(keys[::-1])
    differs = np.zeros(len(order), np.bool_)
    for key in keys:
        differs[1:] |= key[order[1:]] != key[order[:-1]]
    numbers = np.empty(len(order), np.int64)
    numbers[order] = np.cumsum(differs)
    return numbers
