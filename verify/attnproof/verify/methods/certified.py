"""Certified enumeration, and branch and bound, on interval bounds in double precision."""

import sys
from weakref import WeakKeyDictionary

from attnproof.models.terms.node import TRANSCENDENTAL, walk
from attnproof.models.transformer.heads import Head
from attnproof.models.transformer.model import Transformer
from attnproof.verify.bounds.dense.reach import (
    dense_flow,
    is_dense,
    require_rounding_to_nearest,
    seconds_an_input,
)
from attnproof.verify.claims.conformance import ConformanceProblem
from attnproof.verify.claims.generation import GenerationProblem
from attnproof.verify.engine.method import Finding, Method
from attnproof.verify.methods.smt import traced
from attnproof.verify.problems.formula import Formula
from attnproof.verify.runtime.limits import NotApplicableError
from attnproof.verify.runtime.work import Work

MAX_INPUTS = 10**12
MAX_VALUES = 4096  # over all variables
MAX_PAIRS = 250_000  # of a query and a key, over all heads

_LOADING_SECONDS = 0.8  # numpy, numba and the cached kernel
_FIRST_BOXES_SECONDS = 0.1
_DENSE_SECONDS = 0.01
_SOLVER_FIRST_SECONDS = 30.0

_profiles: WeakKeyDictionary[Transformer, tuple[int, bool]] = WeakKeyDictionary()


def _profile(model: Transformer) -> tuple[int, bool]:
    """The operations at one position, and whether a solver is shut out by exp and the like."""
    if model not in _profiles:
        terms = walk(model.terms())
        repeats = len(model.layers) / max(len(set(model.layers)), 1)
        heads = [head for head in model.heads() if isinstance(head, Head)]
        _profiles[model] = (
            int(sum(1 + len(term.args) for term in terms) * max(repeats, 1)),
            any(head.pooling == "softmax" and head.key for head in heads)
            or any(term.op in TRANSCENDENTAL for term in terms),
        )
    return _profiles[model]


def _is_smooth(problem: Formula) -> bool:
    return any(_profile(call.model)[1] for call in problem.calls)


def _costs(problem: Formula, *, dense: bool = False) -> tuple[float, float]:
    """Seconds to get ready, and for each input."""
    if not problem.calls or not problem.variables or not problem.points_are_everything:
        raise NotApplicableError("this claim is not about a model's inputs")
    if not problem.count:
        raise NotApplicableError("the inputs are not a finite set")
    if (
        not dense
        and sum(v.values.stop - v.values.start for v in problem.variables if v.values) > MAX_VALUES
    ):
        raise NotApplicableError(f"the tokens and numbers take over {MAX_VALUES:,} values in all")
    require_rounding_to_nearest()
    if dense:
        flows = [
            (dense_flow(x.model), x.model.sequence_length(len(x.tokens))) for x in problem.calls
        ]
        # It would go first anyway, so the wait for the compiler is left out.
        return _DENSE_SECONDS, sum(seconds_an_input(flow, size) for flow, size in flows if flow)
    operations = pairs = 0
    for call in problem.calls:
        length = call.model.sequence_length(len(call.tokens))
        operations += length * _profile(call.model)[0]
        pairs += length**2 * len(call.model.heads())
    if pairs > MAX_PAIRS:
        raise NotApplicableError(f"attention compares more than {MAX_PAIRS:,} pairs of positions")
    # Where a solver may apply, the choice between the two should not hang on what ran before.
    loaded = "attnproof.verify.bounds.kernel" in sys.modules and _is_smooth(problem)
    loading = 0 if loaded else _LOADING_SECONDS
    each = 1e-7 + 3e-10 * operations + 4e-9 * pairs + (3e-6 if problem.trace is None else 0)
    return loading + 0.005 + 4e-6 * operations + 1e-4 * pairs, each


class _OnIntervals(Method[Formula]):
    decides = Formula

    def prepare(self) -> None:
        from attnproof.verify.bounds.tape import load_kernel

        load_kernel()


class CertifiedEnumeration(_OnIntervals):
    name = "enumerate"

    def estimate(self, problem: Formula) -> float:
        if not isinstance(problem, ConformanceProblem | GenerationProblem):
            traced(problem)
        ready, each = _costs(problem, dense=is_dense(problem))
        count = problem.count or 0
        if count > MAX_INPUTS:
            raise NotApplicableError(f"there are more than {MAX_INPUTS:,} inputs")
        return ready + count * each

    def decide(self, problem: Formula, work: Work) -> Finding:
        from attnproof.verify.bounds.listing import enumerate_inputs

        return enumerate_inputs(problem, work)


class BranchAndBound(_OnIntervals):
    name = "branch-and-bound"

    def estimate(self, problem: Formula) -> float:
        """Whether boxes close shows only by trying, so this is the price of a first try."""
        traced(problem)
        ready, _ = _costs(problem)
        if is_dense(problem) and (count := problem.count or 0) <= MAX_INPUTS:
            # Hulls widen so fast through dense matrices that boxes seldom close.
            return ready + 2 * count * _costs(problem, dense=True)[1]
        return ready + (_FIRST_BOXES_SECONDS if _is_smooth(problem) else _SOLVER_FIRST_SECONDS)

    def decide(self, problem: Formula, work: Work) -> Finding:
        from attnproof.verify.bounds.search import branch_and_bound

        listable = work.settings.method is None and (problem.count or 0) <= MAX_INPUTS
        return branch_and_bound(problem, work, may_give_up=listable)


METHODS = (CertifiedEnumeration(), BranchAndBound())
