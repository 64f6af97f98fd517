"""The counting method, from a claim's trace to a finding."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from attnproof.models.domains.balls import MAX_BITS
from attnproof.verify.engine.method import Candidate, Finding, Holds, Open
from attnproof.verify.methods.counting.classes import Split, split
from attnproof.verify.methods.counting.goals import goals_of
from attnproof.verify.methods.counting.search import Outcome, Picks, settle
from attnproof.verify.methods.counting.tallied_run import Memory
from attnproof.verify.problems.exact_json import to_json
from attnproof.verify.problems.formula import Formula, Trace
from attnproof.verify.problems.problem import Point
from attnproof.verify.runtime.work import Work

TRUSTED = ("attnproof's counting method and ball arithmetic", "FLINT and Arb")
_MAX_MEMORY = 2_000_000
_LISTABLE = 10**6
_FAULTS = {"defined": "a value may be undefined", "no tie": "the top labels tie"}


@dataclass(frozen=True)
class _Proof:
    margin: float
    classes: int
    evaluations: int
    boxes: int
    bits: int


class Counter:
    """Keeps proved goals, since under a causal mask each length repeats those of the last."""

    def __init__(self, max_bits: int | None = None) -> None:
        self._max_bits = max_bits or MAX_BITS
        self._memory = Memory()
        self._proved: dict[object, _Proof] = {}

    def decide(
        self, problem: Formula, trace: Trace, ranges: Mapping[str, range], work: Work
    ) -> Finding:
        # A resumed run skips the earlier sizes, so they must not shape the digests of parts.
        # Outputs at every position make parts too short to save, and gain most from the memory.
        resumable = work.journal is not None and all(len(c.scores) == 1 for c in trace.calls)
        if resumable or self._memory.weight > _MAX_MEMORY:
            self._memory, self._proved = Memory(), {}
        start = 64 + 12 * len(ranges).bit_length()
        proofs: list[_Proof] = []
        doubt: Point | None = None
        goals = goals_of(trace, ranges, self._memory, work)
        for goal in goals:
            roots = (goal.condition, *(goal.gaps or ()))
            if roots not in self._proved:
                parts = split(roots, self._memory.summaries)
                outcome = settle(parts, start, self._max_bits, work)
                if outcome.failure is not None:
                    point = _point(parts, outcome.failure, ranges)
                    if goal.kind == "claim":
                        return Candidate(point)
                    return _undecided(problem, point, _FAULTS[goal.kind])
                if outcome.doubts:
                    doubt = doubt or _point(parts, outcome.doubts[0], ranges)
                    continue
                self._proved[roots] = _proof(parts, outcome)
            proofs.append(self._proved[roots])
        if doubt is not None:
            return _undecided(problem, doubt, f"precision: {self._max_bits:,} bits do not decide")
        margin = min((proof.margin for proof in proofs), default=math.inf)
        measured = math.isfinite(margin) and all(goal.gaps is not None for goal in goals)
        details = {
            "classes": max((proof.classes for proof in proofs), default=0),
            "evaluations": sum(proof.evaluations for proof in proofs),
            "boxes": sum(proof.boxes for proof in proofs),
            "bits": max((proof.bits for proof in proofs), default=start),
        }
        return Holds(TRUSTED, margin if measured else None, details)


def _undecided(problem: Formula, point: Point, reason: str) -> Finding:
    replay = problem.replay(point)
    if replay.status == "fails":
        return Candidate(point)
    tied = replay.status == "undecided"
    shown = to_json(problem.input_at(point))
    # Where the plain executor is stuck too, only a solver could do better, and only on few inputs.
    final = tied and (problem.count or 0) > _LISTABLE
    return Open(f"{replay.reason if tied else reason} (on the input {shown})", final)


def _proof(parts: Split, outcome: Outcome) -> _Proof:
    return _Proof(
        outcome.margin,
        sum(len(block.classes) for block in parts.blocks),
        sum(math.prod(own.size for own in block.classes) for block in parts.blocks),
        outcome.boxes,
        outcome.bits,
    )


def _point(parts: Split, picks: Picks, ranges: Mapping[str, range]) -> Point:
    pairs = zip(parts.blocks, picks, strict=True)
    chosen = dict(pair for block, counts in pairs for pair in block.example(counts))
    return tuple(values[chosen.get(name, 0)] for name, values in ranges.items())
