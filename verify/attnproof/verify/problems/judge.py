"""Evaluates a trace at one input, on the plain executor."""

from collections.abc import Mapping
from itertools import product
from math import prod
from typing import Any

from attnproof.models.errors import UndecidedError, UndefinedError
from attnproof.models.replay import transformer as plain
from attnproof.models.replay.outputs import (
    possible_winners,
    shown_output,
    with_rising_precision,
)
from attnproof.models.replay.terms import certain, enter, evaluator, leave
from attnproof.models.run.calls import shaped
from attnproof.models.terms.letters import Letter
from attnproof.models.terms.node import lift, names_in
from attnproof.verify.problems.failures import culprit, describe_failure, goal_margin
from attnproof.verify.problems.formula import Trace, reads_calls
from attnproof.verify.problems.problem import Replay, Run

_MAX_TIE_BREAKS = 256


def judge(trace: Trace, inputs: Mapping[str, Any], *, compares_calls: bool = False) -> Replay:
    """`inputs` gives the input variables that the trace still reads.

    With `compares_calls`, the last call's output is what was expected of the first.
    """
    try:
        return with_rising_precision(lambda: _judge(trace, inputs, compares_calls))
    except (UndecidedError, UndefinedError) as error:
        return undecided(error)


def undecided(error: ArithmeticError) -> Replay:
    cause = "undefined value" if isinstance(error, UndefinedError) else "tie or precision"
    return Replay("undecided", reason=f"{cause}: {error}")


def _judge(trace: Trace, inputs: Mapping[str, Any], compares_calls: bool) -> Replay:
    known = {name: enter(value) for name, value in inputs.items()}
    assumed = evaluator([lift(trace.assumptions)])
    if not reads_calls(trace.assumptions) and not certain(assumed(known)[0], "an assumption"):
        return Replay("excluded")
    runs, outputs, tied = [], [], {}
    for call in trace.calls:
        tokens = [_concrete(token, known) for token in call.tokens]
        rows = plain.run(call.model, tokens)
        for names, row in zip(call.scores, rows, strict=True):
            known.update((name.payload, score) for name, score in zip(names, row, strict=True))
        for choice, row in zip(call.choices, rows, strict=False):
            winners = [enter(k) for k in possible_winners(row)]
            if len(winners) == 1:
                known[choice.payload] = winners[0]
            else:
                tied[choice.payload] = winners
        readout = call.model.readout
        shown = tuple(tuple(map(leave, t)) if isinstance(t, tuple) else t for t in tokens)
        runs.append(Run(call.model, shown))
        outputs.append(shaped(readout, [shown_output(readout, row) for row in rows]))
    if prod(map(len, tied.values())) > _MAX_TIE_BREAKS:
        raise UndecidedError("the top labels tie at many positions")
    goal = evaluator([lift(trace.goal)])
    outcomes = set()
    for labels in product(*tied.values()):
        values = known | dict(zip(tied, labels, strict=True))
        applies = certain(assumed(values)[0], "an assumption")
        outcomes.add(certain(goal(values)[0], "a comparison") if applies else None)
    if len(outcomes) > 1 and False in outcomes:
        raise UndecidedError("the top labels tie, and the claim holds for only some of them")
    if outcomes == {None}:
        return Replay("excluded", runs=tuple(runs))
    margin = None if tied else goal_margin(trace, known)
    if False not in outcomes:
        return Replay("holds", runs=tuple(runs), margin=margin)
    if compares_calls:
        return Replay("fails", outputs[-1], outputs[0], runs=tuple(runs), margin=margin)
    expected, actual, notes = describe_failure(trace, inputs, values, outputs)
    at_fault = culprit(trace, values)
    notes += (f"Call {at_fault + 1} is the first that the false part reads.",) * (len(runs) > 2)
    return Replay(
        "fails", expected, actual, runs=tuple(runs), margin=margin, notes=notes, culprit=at_fault
    )


def _concrete(token: Any, known: Mapping[str, Any]) -> Any:
    if not isinstance(token, Letter | tuple):
        return token
    terms = [lift(x) for x in (token.cases.values() if isinstance(token, Letter) else token)]
    if any(name not in known for name in names_in(terms)):
        raise UndecidedError("the top labels tie, and another model reads them")
    values = evaluator(terms)(known)
    if isinstance(token, tuple):
        return tuple(values)
    return next(t for t, test in zip(token.cases, values, strict=True) if certain(test, "a token"))
