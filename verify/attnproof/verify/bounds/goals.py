"""A problem's goal as obligations on a tape."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from attnproof.models.numbers import Rational
from attnproof.models.run.calls import Call
from attnproof.models.terms import algebra, functions
from attnproof.models.terms.letters import Letter, Token
from attnproof.models.terms.node import Term, Value, walk
from attnproof.models.transformer.model import Readout
from attnproof.verify.bounds.domain import Intervals
from attnproof.verify.bounds.graph import Bound, limits
from attnproof.verify.bounds.kernel import Flags
from attnproof.verify.bounds.tape import Bounds, Slice, Tape
from attnproof.verify.bounds.unroll import Unrolling
from attnproof.verify.claims.conformance import ConformanceProblem
from attnproof.verify.problems.formula import Formula
from attnproof.verify.problems.no_output import NO_OUTPUT

_NO_MARGIN = 2**200
_MAX_CASES = 1024


class Obligation(NamedTuple):
    """Wherever the premise holds, so does the conclusion. The margin is only reported."""

    premise: Bound
    conclusion: Bound
    margin: Bound = _NO_MARGIN


class Judged(NamedTuple):
    """For each lane, whether it certainly holds or certainly fails; and the least margin held."""

    holds: Flags
    fails: Flags
    margin: float
    skipped: bool = False  # some output was left free


@dataclass(frozen=True)
class Goals:
    """The tape has three outputs for each obligation, then three for all of them as one."""

    tape: Tape
    by_cases: bool  # each premise is one case of the specification, and worth splitting on

    def __len__(self) -> int:
        return len(self.tape.outputs) // 3 - 1

    def obligation(self, k: int) -> Slice:
        return self.tape.slice(range(3 * k, 3 * k + 3))

    def premise(self, k: int) -> Slice:
        return self.tape.slice([3 * k])

    def whole(self) -> Slice:
        return self.obligation(len(self))


def judged(bounds: Bounds) -> Judged:
    """From the three outputs of an obligation. Infinite bounds decide nothing."""
    (applies, met, margin), (may_apply, may_be_met, _) = bounds.low, bounds.high
    held = met == 1
    least = float(margin[held & (may_apply == 1)].min(initial=math.inf))
    fails = (applies == 1) & (may_be_met == 0)
    return Judged(held | (may_apply == 0), fails, least if least < _NO_MARGIN / 2 else math.inf)


def goals_of(problem: Formula, tick: Callable[[], None], *, by_token: bool = False) -> Goals:
    """The problem must have a trace."""
    trace, unrolling = problem.trace, Unrolling(problem.variables, tick)
    assert trace is not None
    rows = [unrolling.call(call, by_token=by_token) for call in trace.calls]
    parts = None
    if isinstance(problem, ConformanceProblem):
        parts = _by_cases(problem, rows[0], unrolling)
    by_cases = parts is not None
    if parts is None:
        conjuncts = algebra.conjuncts(trace.goal)
        assumed, *goals = unrolling.terms([trace.assumptions, *conjuncts])
        margins = _output_margins(conjuncts, trace.calls, rows, unrolling.domain)
        parts = [Obligation(assumed, *pair) for pair in zip(goals, margins, strict=True)]
    # With nothing else to show, the model must still be defined.
    parts = [part for part in parts if part.premise != 0] or [Obligation(1, 1)]
    domain = unrolling.domain
    whole = Obligation(
        1,
        domain.conjoin([domain.choose(p.premise, p.conclusion, 1) for p in parts]),
        domain.minimum([domain.choose(p.premise, p.margin, _NO_MARGIN) for p in parts]),
    )
    outputs = [x for part in (*parts, whole) for x in part]
    return Goals(Tape.of(unrolling.graph, outputs), by_cases)


def _output_margins(
    goals: Sequence[Term],
    calls: Sequence[Call],
    results: Sequence[Sequence[Sequence[Bound]]],
    domain: Intervals,
) -> Iterator[Bound]:
    """How far the outputs that each goal reads are from changing, if it reads no raw score."""
    outputs: dict[Value, Sequence[Bound]] = {}
    scores: set[Term] = set()
    for call, rows in zip(calls, results, strict=True):
        outputs.update(zip(call.choices, rows, strict=False))
        for names, row in zip(call.scores, rows, strict=True):
            scores.update(names)
            if call.model.readout.kind == "positive":
                outputs[algebra.positive(names[0])] = [row[0], 0]
    for goal in goals:
        terms = walk([goal])
        raw = any(x in scores for term in terms if term not in outputs for x in term.args)
        rows = [outputs[term] for term in terms if len(outputs.get(term, ())) > 1 and not raw]
        yield domain.minimum([_NO_MARGIN, *(domain.maximum(domain.leads(row)) for row in rows)])


def _by_cases(
    problem: ConformanceProblem, rows: Sequence[Sequence[Bound]], unrolling: Unrolling
) -> list[Obligation] | None:
    """One obligation for each position and each output that may be wanted there, if few."""
    readout, domain, parts = problem.model.readout, unrolling.domain, []
    for row, wanted in zip(rows, problem.wanted or (), strict=True):
        if wanted is None:
            continue
        if wanted is NO_OUTPUT:
            return None
        cases: list[tuple[Bound, Any]]
        if isinstance(wanted, Letter):
            cases = list(zip(unrolling.terms([*wanted.cases.values()]), wanted.cases, strict=True))
        elif isinstance(wanted, str):
            cases = [(1, wanted)]
        else:
            (number,) = unrolling.terms([functions.as_number(wanted)])
            cases = [(1, number)] if readout.kind == "value" else [*_values(domain, number)]
        if not cases:
            return None
        if readout.kind == "argmax":
            leads = domain.leads(row) if len(row) > 1 else [_NO_MARGIN]
            lead = dict(zip(readout.labels, leads, strict=True))
            parts += [
                Obligation(test, domain.positive(lead.get(x, -1)), lead.get(x, -1))
                for test, x in cases
            ]
        else:
            parts += [
                Obligation(test, *_number_is(domain, readout, row[0], x, problem.tolerance))
                for test, x in cases
            ]
    return parts


def _values(domain: Intervals, x: Bound) -> Iterator[tuple[Bound, Token]]:
    """Every value that x can take, with the condition for it; nothing if they are not few."""
    low, high = limits(x)
    if isinstance(x, Rational):
        yield 1, x
    elif x.denominator == 1 and high - low < _MAX_CASES:
        for value in range(math.ceil(low), math.floor(high) + 1):
            yield domain.is_zero(domain.subtract(x, value)), value


def _number_is(
    domain: Intervals, readout: Readout, score: Bound, wanted: Bound | str, tolerance: Rational
) -> tuple[Bound, Bound]:
    """The condition and its margin. The problem has refused all text but "0" and "1"."""
    number = int(wanted) if isinstance(wanted, str | bool) else wanted
    if readout.kind == "value":
        gaps = domain.subtract(score, number), domain.subtract(number, score)
        excess = domain.subtract(domain.maximum(gaps), tolerance)
        return domain.negate(domain.positive(excess)), domain.subtract(0, excess)
    if number not in (0, 1):
        return 0, -1
    answer = score if readout.kind == "accept" else domain.positive(score)
    margin = score if number else domain.subtract(0, score)
    return (
        answer if number else domain.negate(answer),
        _NO_MARGIN if readout.kind == "accept" else margin,
    )


def first_lane(flags: Flags) -> int | None:
    return int(np.argmax(flags)) if flags.any() else None
