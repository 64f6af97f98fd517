"""Proofs over whole sets of words, for a trained model with one layer of attention."""

from attnproof.verify.bounds.dense.reach import require_rounding_to_nearest
from attnproof.verify.bounds.sets.form import one_layer_flow
from attnproof.verify.claims.conformance import ConformanceProblem
from attnproof.verify.engine.method import Finding, Method
from attnproof.verify.runtime.work import Work

_SETS_SECONDS = 0.5


class OnSets(Method[ConformanceProblem]):
    name = "sets"
    decides = ConformanceProblem

    def estimate(self, problem: ConformanceProblem) -> float:
        require_rounding_to_nearest()
        one_layer_flow(problem)
        return _SETS_SECONDS

    def decide(self, problem: ConformanceProblem, work: Work) -> Finding:
        from attnproof.verify.bounds.sets.refining import prove_on_sets

        return prove_on_sets(problem, work)


METHODS = (OnSets(),)
