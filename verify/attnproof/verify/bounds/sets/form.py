"""Which problems have the form that sets need. This loads no compiler."""

from __future__ import annotations

from typing import TYPE_CHECKING

from attnproof.verify.bounds.dense.reach import dense_flow
from attnproof.verify.claims.alternatives import Sometimes
from attnproof.verify.claims.conformance import ConformanceProblem
from attnproof.verify.problems.no_output import NO_OUTPUT
from attnproof.verify.problems.problem import Problem
from attnproof.verify.runtime.limits import NotApplicableError

if TYPE_CHECKING:
    from collections.abc import Sequence

    from attnproof.models.weights.flow import Flow, Step

_MOST_POSITIONS = 256
_MOST_ENTRIES = 2**24  # in a table
_UNMOVED, _AFFINE, _BENT = range(3)


def one_layer_flow(problem: Problem) -> Flow:
    """The model's flow, if its scores are an affine function of what one attention step pools."""
    if not isinstance(problem, ConformanceProblem) or not problem.variables:
        raise NotApplicableError("this is not a model against a specification")
    model, flow = problem.model, dense_flow(problem.model)
    if flow is None or flow.kind == "value" or model.readout.per_position:
        raise NotApplicableError("the model is not a trained one with one label as its output")
    (wanted,) = problem.wanted or [None]
    if wanted is None or wanted is NO_OUTPUT or isinstance(wanted, Sometimes):
        raise NotApplicableError("the specification is plain Python, or may name no output")
    from attnproof.models.float_bits import nonzero
    from attnproof.models.weights import flow as steps

    def dependence(step: Step, operands: Sequence[int]) -> int:
        most = max(operands, default=_UNMOVED)
        if isinstance(step, steps.Attend):
            return _AFFINE
        if isinstance(step, steps.Linear):
            return most if nonzero(flow.arrays[step.weight]).any() else _UNMOVED
        scales = isinstance(step, steps.Multiply) and not all(flow.varies[k] for k in step.reads)
        return most if scales or isinstance(step, steps.Add | steps.Pick) or not most else _BENT

    heads = [step.heads for step in flow.steps if isinstance(step, steps.Attend)]
    late = (step for step, depth in zip(flow.steps, flow.depths, strict=True) if depth)
    if (
        len(heads) != 1
        or flow.each(dependence)[-1] == _BENT
        or any(map(steps.may_be_undefined, late))
    ):
        raise NotApplicableError("the model is not one layer of attention with a linear read-out")
    size, letters = model.sequence_length(len(problem.variables)), len(model.embedding.table)
    entries = heads[0] * size * letters * max(letters, *flow.widths)
    if size > _MOST_POSITIONS or entries > _MOST_ENTRIES or (problem.count or 0) > 10**300:
        raise NotApplicableError("its tables by position and token would be too large")
    return flow
