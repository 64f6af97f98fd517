"""Judges a claim that reads only its models' outputs, and not their scores.

The dense evaluator finds each output, and the goal's tape then takes it as one more variable.
"""

import math
from collections.abc import Callable

import numpy as np

from attnproof.models.terms import algebra
from attnproof.models.terms.letters import Letter
from attnproof.verify.bounds.goals import Judged
from attnproof.verify.bounds.kernel import Ints
from attnproof.verify.bounds.scores import Scores
from attnproof.verify.bounds.tape import Tape
from attnproof.verify.bounds.unroll import Unrolling
from attnproof.verify.problems.formula import Formula
from attnproof.verify.problems.problem import Variable


class ByLabels:
    """For a problem that `reads_only_labels`. It can be pickled."""

    def __init__(self, problem: Formula, tick: Callable[[], None]) -> None:
        trace, variables = problem.trace, [*problem.variables]
        assert trace is not None
        for call in trace.calls:
            # A positive score is stood in for by 1, and any other by 0.
            top = len(call.model.readout.labels) - 1 if call.choices else 1
            names = call.choices or [row[0] for row in call.scores]
            variables += [Variable(name.payload, 0, top, integer=True) for name in names]
        self._width, self._calls = len(variables), []
        for call in trace.calls:
            unrolling, place = (
                Unrolling(variables, tick),
                (call.model.embedding.alphabet or ()).index,
            )
            letters = [x.apply(place) if isinstance(x, Letter) else place(x) for x in call.tokens]
            tape = Tape.of(unrolling.graph, unrolling.terms(letters))
            self._calls.append((tape, Scores(call.model, len(letters), tick=tick)))
        unrolling = Unrolling(variables, tick)
        whole = algebra.implies(trace.assumptions, trace.goal)
        # Each part is unrolled for itself too, since simplifying could hide an undefined value.
        *_, met = unrolling.terms([trace.assumptions, trace.goal, whole])
        self._goal = Tape.of(unrolling.graph, [met])
        self.operations = self._goal.slice().operations + sum(
            tape.slice().operations + scores.operations for tape, scores in self._calls
        )

    def __call__(self, inputs: Ints) -> Judged:
        points, used = np.zeros((len(inputs), self._width), np.int64), inputs.shape[1]
        points[:, :used] = inputs
        known, margins = np.ones(len(inputs), np.bool_), np.full(len(inputs), np.inf)
        for tape, scores in self._calls:
            low, high, _ = tape.slice().at(points)
            known &= (np.ceil(low) == np.floor(high)).all(axis=0)
            labels, leads = scores.labels(np.where(known, np.ceil(low), 0).T.astype(np.int64))
            known &= (labels >= 0).all(axis=1)
            margins = np.minimum(margins, leads.min(axis=1, initial=np.inf))
            points[:, used : used + labels.shape[1]] = np.maximum(labels, 0)
            used += labels.shape[1]
        (met,), (may_be_met,), _ = self._goal.slice().at(points)
        holds = known & (met == 1)
        return Judged(holds, known & (may_be_met == 0), float(margins[holds].min(initial=math.inf)))
