"""Decides one goal over every combination of counts, raising the precision as needed."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeAlias

from flint import arb, ctx, fmpq

from attnproof.models.domains.balls import ZERO, Packed, hull, pack, precisions, unpack
from attnproof.verify.methods.counting.classes import Block, Counts, Split
from attnproof.verify.methods.counting.tape import Answers, Run
from attnproof.verify.runtime.limits import NotApplicableError
from attnproof.verify.runtime.work import Work

_PART_SECONDS = 0.5
_DOUBTS = 8
# Sums are merged when they agree to this many binary places; None merges equal ones only.
# The first attempt allows few additions for each block, and so settles quickly for a coarse grid.
_ATTEMPTS = ((8_000, (40, 10, 2)), (600_000, (None, 40, 10, 2)))

Picks: TypeAlias = tuple[Counts, ...]  # one for each block
Box: TypeAlias = tuple[Sequence[Any], Picks]  # bounds on the slots, and one input within them


@dataclass
class Outcome:
    """With neither a failure nor doubts, the goal holds."""

    failure: Picks | None = None
    doubts: list[Picks] = field(default_factory=list)
    margin: float = math.inf
    boxes: int = 0
    bits: int = 0

    def add(self, other: "Outcome") -> None:
        self.failure = other.failure
        self.doubts = [*self.doubts, *other.doubts][:_DOUBTS]
        self.margin, self.boxes = min(self.margin, other.margin), self.boxes + other.boxes


def settle(goal: Split, start: int, cap: int, work: Work) -> Outcome:
    """The first root is the goal and the others are its gaps. Doubts remain only at the cap."""
    bits = min(start, cap)
    while True:
        with ctx.workprec(bits):
            outcome = _scan_block(goal.blocks[0], work) if goal.last is None else _join(goal, work)
        outcome.bits = bits
        if outcome.failure is not None or not outcome.doubts or bits == cap:
            return outcome
        # One input is cheap, so it finds the precision at which to go through all of them again.
        ties = []
        for picks in outcome.doubts:
            for needed in precisions(2 * outcome.bits, cap):
                work.check_time()
                with ctx.workprec(needed):
                    holds = _holds_at(goal, picks)
                if holds is not None:
                    break
            if holds is False:
                return Outcome(picks, bits=needed)
            if holds is None:
                ties.append(picks)
            else:
                bits = max(bits, needed)
        if len(ties) == len(outcome.doubts):
            return Outcome(doubts=ties, bits=cap)


def _values(
    block: Block, rows: Iterable[Counts], answers: Answers | None = None
) -> Iterator[list[Any]]:
    run, steps = block.tape.prepare(answers), block.steps()
    for counts in rows:
        tallies = [sum(counts[place] * weight for place, weight in own) for own in steps]
        yield run([fmpq(x.numerator, x.denominator) for x in tallies])


def _holds_at(goal: Split, picks: Picks) -> Any:
    parts = [next(_values(b, [counts])) for b, counts in zip(goal.blocks, picks, strict=True)]
    if goal.last is None:
        return parts[0][0]
    return goal.last.prepare()([sum(slot, ZERO) for slot in zip(*parts, strict=True)])[0]


def _judge(results: Iterable[tuple[Sequence[Any], Picks]]) -> Outcome:
    outcome = Outcome()
    for (holds, *gaps), picks in results:
        outcome.boxes += 1
        if holds is False:
            outcome.failure = picks
            break
        if holds is None and len(outcome.doubts) < _DOUBTS:
            outcome.doubts.append(picks)
        outcome.margin = min([outcome.margin, *map(_distance, gaps)])
    return outcome


def _distance(gap: Any) -> float:
    """From 0, rounded down."""
    ball = arb(gap)
    return math.nextafter(float(ball.abs_lower()), 0) if ball.is_finite() else 0.0


def _parts(block: Block) -> list[list[Counts]]:
    rows, size = block.counts(), max(8, int(_PART_SECONDS / block.tape.seconds))
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def _scan_part(block: Block, bits: int, rows: Sequence[Counts]) -> Outcome:
    with ctx.workprec(bits):
        return _judge(zip(_values(block, rows), ((counts,) for counts in rows), strict=True))


def _scan_block(block: Block, work: Work) -> Outcome:
    outcome = Outcome()
    for part in work.map("counting", partial(_scan_part, block, ctx.prec), _parts(block)):
        outcome.add(part)
        if outcome.failure is not None:
            break
    return outcome


def _tabulate_part(
    blocks: Sequence[Block], bits: int, part: Sequence[Sequence[Counts]]
) -> list[list[list[Packed]]]:
    """Blocks go side by side, since their heads often put the same queries to the same keys."""
    answers: Answers = {}
    with ctx.workprec(bits):
        return [
            [[*map(pack, values)] for values in _values(block, rows, answers)] if rows else []
            for block, rows in zip(blocks, part, strict=True)
        ]


def _tables(goal: Split, work: Work) -> list[list[Box]]:
    rows = [block.counts() for block in goal.blocks]
    size = max(8, int(4 * _PART_SECONDS / sum(block.tape.seconds for block in goal.blocks)))
    parts = [[own[k : k + size] for own in rows] for k in range(0, max(map(len, rows)), size)]
    results = work.map("counting", partial(_tabulate_part, goal.blocks, ctx.prec), parts)
    tables: list[list[Box]] = [[] for _ in goal.blocks]
    for part, result in zip(parts, results, strict=True):
        for table, counts, packed in zip(tables, part, result, strict=True):
            table += [([*map(unpack, x)], (c,)) for x, c in zip(packed, counts, strict=True)]
    return tables


def _join(goal: Split, work: Work) -> Outcome:
    """Add the blocks' tables up one by one. Merging close sums keeps their number small."""
    assert goal.last is not None
    tables, run = _tables(goal, work), goal.last.prepare()
    numbers = [x for table in tables for values, _ in table for x in values]
    whole = all(type(x) is fmpq and x.q == 1 for x in numbers)
    moduli = [m and fmpq(m.numerator, m.denominator) for m in goal.moduli]
    for limit, grids in [(_ATTEMPTS[-1][0], (None,))] if whole else _ATTEMPTS:
        for grid in grids:
            boxes = _sums(tables, moduli, grid, limit, work)
            if boxes is None:
                continue
            outcome = _judge(_timed(run, boxes, work))
            if outcome.failure is not None or not outcome.doubts or grid is None:
                return outcome
            answers = [(_holds_at(goal, picks), picks) for picks in outcome.doubts]
            if failures := [picks for holds, picks in answers if holds is False]:
                return Outcome(failures[0])
            if doubts := [picks for holds, picks in answers if holds is None]:
                return Outcome(doubts=doubts)
            break
    if any(type(x) is not fmpq and not x.rad() < 2**-40 for x in numbers):
        return Outcome(doubts=[tuple(table[-1][1][0] for table in tables)])
    raise NotApplicableError(
        f"the counts in {len(tables)} classes of positions combine in too many ways"
    )


def _timed(run: Run, boxes: Sequence[Box], work: Work) -> Iterator[Box]:
    for values, picks in boxes:
        work.check_time()
        yield run(values), picks


def _sums(
    tables: Sequence[Sequence[Box]], moduli: Sequence[Any], grid: int | None, limit: int, work: Work
) -> list[Box] | None:
    """Boxes that cover every sum of one row from each table; None if that takes too many."""
    sums: list[Box] = [([ZERO] * len(moduli), ())]
    for table in tables:
        work.check_time()
        rows = _merged(table, moduli, grid)
        if len(sums) * len(rows) * len(moduli) > limit:
            return None
        pairs = (
            ([a + b for a, b in zip(before, values, strict=True)], picks + pick)
            for before, picks in sums
            for values, pick in rows
        )
        sums = _merged(pairs, moduli, grid)
    return sums


def _merged(boxes: Iterable[Box], moduli: Sequence[Any], grid: int | None) -> list[Box]:
    """Any grouping is sound, since a group is replaced by its hull."""
    groups: dict[tuple[object, ...], Box] = {}
    for values, picks in boxes:
        values = [
            x - (x / m).floor() * m if m and type(x) is fmpq else x
            for x, m in zip(values, moduli, strict=True)
        ]
        key = tuple([pack(x) if grid is None else _cell(x, grid) for x in values])
        if key in groups:
            others, picks = groups[key]
            values = [*map(hull, others, values)]
        groups[key] = values, picks
    return list(groups.values())


def _cell(x: Any, grid: int) -> object:
    scaled = float(arb(x)) * 2.0**grid
    return round(scaled) if math.isfinite(scaled) else str(scaled)
