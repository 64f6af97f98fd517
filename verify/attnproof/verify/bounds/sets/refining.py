"""Branch and bound on boxes of words: the most doubtful are split, and small ones listed."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from attnproof.verify.bounds.by_specification import BySpecification
from attnproof.verify.bounds.close_calls import Leftovers
from attnproof.verify.bounds.kernel import Flags, Floats, Ints
from attnproof.verify.bounds.sets.boxes import FAILS, HOLDS, OPEN, bound_boxes
from attnproof.verify.bounds.sets.cases import wanted_boxes
from attnproof.verify.bounds.sets.tables import Tables, tables_of
from attnproof.verify.bounds.tally import Tally, tally_of
from attnproof.verify.bounds.tape import points_from
from attnproof.verify.claims.conformance import ConformanceProblem
from attnproof.verify.engine.method import Candidate, Finding, Open
from attnproof.verify.runtime.limits import InternalError, NotApplicableError
from attnproof.verify.runtime.work import Work

_LISTED = 512  # a box with no more words is listed
_PART = 1024  # boxes
_SPLIT_A_ROUND = 4096
_MOST_BYTES = 2**27  # of open boxes; past this the smallest go first, which frees memory


class _Open(NamedTuple):
    boxes: Flags
    labels: Ints
    failing: Floats  # lower and upper
    positions: Ints
    halves: Flags

    def at(self, chosen: Any) -> _Open:
        return _Open(*(x[chosen] for x in self))

    def children(self) -> tuple[Flags, Ints]:
        first, second, each = self.boxes.copy(), self.boxes.copy(), np.arange(len(self.boxes))
        first[each, self.positions] &= self.halves
        second[each, self.positions] &= ~self.halves
        return np.concatenate([first, second]), np.tile(self.labels, 2)


@dataclass(frozen=True)
class _Bounder:
    problem: ConformanceProblem
    judge: BySpecification
    tables: Tables
    read: int | None
    kept: int
    counting: bool

    def __call__(self, part: tuple[Flags, Ints]) -> tuple[Tally, _Open]:
        boxes, labels = part
        markers = np.zeros(
            (len(boxes), self.tables.values.shape[2] - boxes.shape[1], boxes.shape[2]), bool
        )
        markers[:, :, 0] = True
        queries = np.zeros_like(labels) if self.read is None else boxes[:, self.read].argmax(axis=1)
        whole = np.concatenate([boxes, markers], axis=1)
        states, failing, suspects, positions, halves = bound_boxes(
            *self.tables, whole, queries, np.maximum(labels, 0), self.counting
        )
        states[labels < 0] = FAILS
        sizes = _sizes(boxes)
        tally = Tally(self.kept, right=sizes[states == HOLDS].sum())
        tally.add(_all_failing(boxes[states == FAILS], self.kept))
        small = (states == OPEN) & (sizes <= _LISTED)
        if small.any():
            words = np.concatenate([_words(box, _LISTED) for box in boxes[small]])
            for start in range(0, len(words), 4096):
                tally.add(
                    tally_of(self.problem, self.judge, words[start : start + 4096], self.kept)
                )
        left = (states == OPEN) & ~small
        if left.any():
            suspects = suspects[left, : boxes.shape[1]]
            found = suspects[self.judge.outcomes(suspects).fails]
            tally.add(Tally(self.kept, examples=[*map(tuple, found.tolist())]))
        failing[:, 1] = np.minimum(failing[:, 1], sizes.astype(float)) if self.counting else sizes
        return tally, _Open(boxes, labels, failing, positions, halves).at(left)


def _sizes(boxes: Flags) -> Any:
    """As Python's whole numbers."""
    return boxes.sum(axis=2).astype(object).prod(axis=1)


def _words(box: Flags, most: int) -> Ints:
    sets = [np.flatnonzero(row) for row in box]
    sizes = [len(own) for own in sets]
    digits = points_from(sizes, np.arange(min(most, math.prod(sizes))))
    return np.column_stack([own[column] for own, column in zip(sets, digits.T, strict=True)])


def _all_failing(boxes: Flags, kept: int) -> Tally:
    sizes = _sizes(boxes)
    tally = Tally(kept, wrong=sizes.sum(), located=sizes.sum())
    if len(boxes):
        shares = sizes[:, None] // boxes.sum(axis=2).astype(object)
        for i, t in np.argwhere(boxes.any(axis=0)).tolist():
            tally.by_token[i, t] = shares[boxes[:, i, t], i].sum()
        tally.by_output[0] = tally.wrong
        first = boxes[np.lexsort(boxes.argmax(axis=2).T[::-1])[:kept]]
        words = np.concatenate([_words(box, kept) for box in first])
        tally.examples = sorted(map(tuple, words.tolist()))[:kept]
    return tally


def refine(
    problem: ConformanceProblem, work: Work, kept: int, *, counting: bool
) -> Iterator[Tally]:
    """A tally after each round. It ends when every word has been decided or tried."""
    tables, read = tables_of(problem.model, len(problem.variables))
    boxes, labels = wanted_boxes(problem, work.check_time)
    if read is not None:
        if boxes[:, read].sum() * boxes[0].size > _MOST_BYTES:
            raise NotApplicableError("the specification needs too many boxes")
        box, token = np.nonzero(boxes[:, read])
        boxes, labels = boxes[box], labels[box]
        boxes[:, read] = token[:, None] == np.arange(boxes.shape[2])
    if _sizes(boxes).sum() != problem.count:
        raise InternalError("the specification's boxes do not add up to its inputs")
    judge = BySpecification(problem, work.check_time)
    task = _Bounder(problem, judge, tables, read, kept, counting)
    settled, waiting, done = Tally(kept), list[_Open](), 0
    while len(boxes):
        parts = [(boxes[k : k + _PART], labels[k : k + _PART]) for k in range(0, len(boxes), _PART)]
        for tally, left in work.map(f"bounding, after {done:,} sets", task, parts, more=True):
            settled.add(tally)
            waiting.append(left)
            if settled.examples and not counting:
                yield settled
        done += len(boxes)
        open_ = _Open(*map(np.concatenate, zip(*waiting, strict=True)))
        sizes = _sizes(open_.boxes)
        lower = int(math.fsum(open_.failing[:, 0]) * (1 - 2.0**-29))
        upper = min(math.ceil(math.fsum(open_.failing[:, 1]) * (1 + 2.0**-29)), sizes.sum())
        work.decided((settled.right + settled.wrong) / (problem.count or 1))
        yield replace(
            settled, wrong=settled.wrong + lower, right=settled.right + sizes.sum() - upper
        )
        crowded = open_.boxes.size > _MOST_BYTES
        doubt = open_.failing[:, 1] - open_.failing[:, 0]
        order = np.argsort(sizes.astype(float) if crowded else -doubt, kind="stable")
        boxes, labels = open_.at(order[:_SPLIT_A_ROUND]).children()
        waiting = [open_.at(order[_SPLIT_A_ROUND:])]


def prove_on_sets(problem: ConformanceProblem, work: Work) -> Finding:
    for tally in refine(problem, work, 1, counting=False):
        if tally.examples:
            return Candidate(tally.examples[0])
        if tally.tied:
            return Open("on some inputs the top labels are too close to call")
    if tally.right != problem.count:
        raise InternalError("the boxes that hold do not add up to the inputs")
    return Leftovers(problem, work).finding({"inputs": problem.count})
