"""Which models the dense evaluator takes, and what they cost. This loads no compiler."""

from __future__ import annotations

from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from attnproof.models.terms import algebra
from attnproof.models.terms.letters import Letter
from attnproof.models.terms.node import Term, Value, walk
from attnproof.models.transformer.model import Transformer
from attnproof.verify.claims.conformance import ConformanceProblem
from attnproof.verify.claims.generation import GenerationProblem
from attnproof.verify.problems.formula import Formula
from attnproof.verify.problems.provenance import stored_weights
from attnproof.verify.runtime.limits import NotApplicableError

if TYPE_CHECKING:
    from attnproof.models.weights.flow import Flow

# Operands and weights stay below HUGE, so nothing overflows, and TINY covers every underflow.
HUGE, TINY = 2.0**200, 2.0**-300
_LEAST_WEIGHTS = 256  # a smaller encoder goes to the interval kernel, which folds exact values

_flows: WeakKeyDictionary[Transformer, Flow | None] = WeakKeyDictionary()


def dense_flow(model: Transformer) -> Flow | None:
    if model not in _flows:
        weights = stored_weights(model)
        flow = weights.flow if weights else None
        suits = flow is not None and _fits(flow)
        if weights and flow and flow is not weights.network:
            matrices = (x for x in flow.arrays.values() if x.ndim == 2)
            suits = suits and sum(int((x != 0).sum()) for x in matrices) >= _LEAST_WEIGHTS
        _flows[model] = flow if suits else None
    return _flows[model]


def _fits(flow: Flow) -> bool:
    """Whether each number is a double, and far from overflowing."""
    return all(getattr(step, "eps", 0) < 10**30 for step in flow.steps) and all(
        abs(array.astype(float)).max(initial=0) < (HUGE if array.dtype.kind == "f" else 2.0**53)
        for array in flow.arrays.values()
    )


def seconds_an_input(flow: Flow, size: int) -> float:
    """Roughly, when the inputs come in order."""
    weights = sum(x.size for x in flow.arrays.values() if x.ndim == 2)
    row = 3e-7 + 6e-11 * weights + 1e-9 * sum(flow.widths) + 2e-8 * size * flow.depths[-1]
    return row * (2 if flow.causal else size)


def require_rounding_to_nearest(one: float = 1.0) -> None:
    """All the kernels assume it. The argument keeps Python from working this out beforehand."""
    if not (one + 2.0**-54 == one == one - 2.0**-55 and -one + 2.0**-55 == -one):
        raise NotApplicableError("a library has changed how this process rounds")


def is_dense(problem: Formula) -> bool:
    """Whether enumeration hands this problem's models to the dense evaluator."""
    if not any(dense_flow(call.model) for call in problem.calls):
        return False
    return isinstance(problem, ConformanceProblem | GenerationProblem) or reads_only_labels(problem)


def reads_only_labels(problem: Formula) -> bool:
    """Whether all its models read letters, and a score is at most asked whether it is above 0."""
    trace = problem.trace
    if trace is None or not all(call.scores for call in trace.calls):
        return False
    roots, scores, signs = [trace.goal, trace.assumptions], set[Term](), set[Value]()
    for call in trace.calls:
        kind = call.model.readout.kind
        if call.model.embedding.alphabet is None or kind not in ("argmax", "positive"):
            return False
        roots += [test for x in call.tokens if isinstance(x, Letter) for test in x.cases.values()]
        scores.update(x for row in call.scores for x in row)
        signs.update(algebra.positive(row[0]) for row in call.scores if kind == "positive")
    return not any(x in scores for term in walk(roots) if term not in signs for x in term.args)
