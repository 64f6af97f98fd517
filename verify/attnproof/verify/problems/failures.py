"""What to tell the user about a goal at one input. Nothing here decides whether it holds."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from attnproof.models.numbers import number_text
from attnproof.models.replay.terms import ball, enter, evaluator, leave
from attnproof.models.run.calls import Call, shaped
from attnproof.models.terms import algebra
from attnproof.models.terms.functions import as_value
from attnproof.models.terms.letters import Letter
from attnproof.models.terms.node import Op, Term, lift, names_in, walk
from attnproof.models.terms.vector import is_sequence
from attnproof.verify.problems.formula import Trace


def describe_failure(
    trace: Trace, inputs: Mapping[str, Any], values: Mapping[str, Any], outputs: Sequence[Any]
) -> tuple[Any, Any, tuple[str, ...]]:
    """Expected, actual and notes. `values` gives every variable, and `outputs` each call's."""
    sides = None
    if trace.comparison is not None:
        _, left, relation, right = trace.comparison
        sides = _shown(left, values), relation, _shown(right, values)
    if len(outputs) == 1:
        wanted = _wanted(trace, trace.calls[0], inputs)
        if _says_something(wanted):
            return wanted, outputs[0], ()
        return None, outputs[0], ("{} {} {} is false".format(*map(_text, sides)),) if sides else ()
    notes = tuple(
        f"call {number}, of {call.model.name}, returned {_text(output)}"
        for number, (call, output) in enumerate(zip(trace.calls, outputs, strict=True), 1)
    )
    if sides is None:
        return True, False, notes
    return sides[2] if sides[1] == "==" else f"{sides[1]} {_text(sides[2])}", sides[0], notes


def culprit(trace: Trace, values: Mapping[str, Any]) -> int:
    """The first call that a false part of the goal reads."""
    parts = algebra.conjuncts(trace.goal)
    results = evaluator(parts)(values)
    read = {*names_in(part for part, x in zip(parts, results, strict=True) if x is False)}
    for number, call in enumerate(trace.calls):
        if any(x.payload in read for row in (*call.scores, call.choices) for x in row):
            return number
    return 0


def _text(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(repr(x) if isinstance(x, str) else _text(x) for x in value)}]"
    return number_text(value)


def _says_something(wanted: Any) -> bool:
    return any(map(_says_something, wanted)) if isinstance(wanted, list) else wanted is not None


def _shown(side: Any, values: Mapping[str, Any]) -> Any:
    if isinstance(side, str):
        return side
    if is_sequence(side):
        return [_shown(x, values) for x in side]
    if isinstance(side, Letter):
        tests = evaluator(map(lift, side.cases.values()))(values)
        return next((token for token, test in zip(side.cases, tests, strict=True) if test), None)
    return leave(evaluator([lift(as_value(side))])(values)[0])


def goal_margin(trace: Trace, values: Mapping[str, Any]) -> float | None:
    """Roughly how far the compared numbers are from flipping the goal; negative if it fails."""
    conditions = [term for term in walk([trace.goal]) if term.is_bool]
    leads = _label_leads(trace.calls, values)
    tests = [term for term in conditions if term.op in (Op.IS_ZERO, Op.POSITIVE)]
    numbers = evaluator(term.args[0] for term in tests)(values)
    compared = {id(term): float(ball(x).mid()) for term, x in zip(tests, numbers, strict=True)}
    margins: dict[int, float] = {}
    for term in conditions:
        below = [margins[id(arg)] for arg in term.args if arg.is_bool]
        match term.op:
            case Op.POSITIVE:
                margin = compared[id(term)]
            case Op.IS_ZERO:
                margin = leads.get(term, -abs(compared[id(term)]) or math.inf)
            case Op.NOT:
                margin = -below[0]
            case Op.AND | Op.GUARDED:
                margin = min(below)
            case Op.IFF:
                agree = math.copysign(1, below[0]) * math.copysign(1, below[1])
                margin = agree * min(map(abs, below))
            case _:
                holds = values[term.payload] if term.op is Op.FLAG else term.payload
                margin = math.inf if holds else -math.inf
        margins[id(term)] = margin
    result = margins.get(id(trace.goal), math.inf)
    return result if math.isfinite(result) else None


def _label_leads(calls: Sequence[Call], values: Mapping[str, Any]) -> dict[Any, float]:
    """For each test "this label is chosen", its score's lead over the best other."""
    leads = {}
    for call in calls:
        for choice, row in zip(call.choices, call.scores, strict=False):
            scores = [float(ball(values[name.payload]).mid()) for name in row]
            for k, score in enumerate(scores):
                rival = max(scores[:k] + scores[k + 1 :], default=-math.inf)
                leads[algebra.equal(choice, k)] = score - rival
    return leads


def _wanted(trace: Trace, call: Call, inputs: Mapping[str, Any]) -> Any:
    """The output that the goal asks of a call, with None wherever it does not name just one."""
    demands: dict[tuple[str, ...], list[Term]] = {}
    for conjunct in algebra.conjuncts(trace.goal):
        names = tuple(name for name in names_in([conjunct]) if name not in inputs)
        demands.setdefault(names, []).append(conjunct)
    known = {name: enter(value) for name, value in inputs.items()}
    readout = call.model.readout

    def only(unknown: Term, options: Mapping[Any, Any]) -> Any:
        conditions = demands.get((unknown.payload,), [])
        meets = evaluator(conditions)
        good = [
            output
            for output, x in options.items()
            if all(meets(known | {unknown.payload: enter(x)}))
        ]
        return good[0] if conditions and len(good) == 1 else None

    def solved(unknown: Term) -> Any:
        for condition in demands.get((unknown.payload,), []):
            if condition.op is Op.IS_ZERO:
                constant, weights, atoms = algebra.parts(condition.args[0])
                if len(atoms) == 1 and atoms[0] is unknown:
                    return algebra.scale(-constant, algebra.reciprocal(weights[0]))
        return None

    if readout.kind == "argmax":
        labels = {label: k for k, label in enumerate(readout.labels)}
        wanted = [only(choice, labels) for choice in call.choices]
    elif readout.kind == "value":
        wanted = [solved(r[0]) if len(r) == 1 else [solved(x) for x in r] for r in call.scores]
    else:
        options = {True: True, False: False} if readout.kind == "accept" else {1: 1, 0: -1}
        wanted = [only(row[0], options) for row in call.scores]
    return shaped(readout, wanted)
