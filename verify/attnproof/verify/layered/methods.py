"""The method `layers`."""

from attnproof.models.transformer.heads import Head
from attnproof.verify.claims.conformance import ConformanceProblem
from attnproof.verify.claims.rasp import RaspSpec
from attnproof.verify.engine.method import Finding, Method, Open
from attnproof.verify.runtime.limits import NotApplicableError, OutOfTimeError
from attnproof.verify.runtime.work import Work

_SHARE_OF_TIME = 0.6


class LayerByLayer(Method[ConformanceProblem]):
    name = "layers"
    decides = ConformanceProblem
    goes_first = True

    def estimate(self, problem: ConformanceProblem) -> float:
        model = problem.model
        if not isinstance(problem.spec, RaspSpec):
            raise NotApplicableError("the specification is not a RASP program")
        if not all(isinstance(x, Head) and x.pooling == "softmax" for x in model.heads()):
            raise NotApplicableError("the model has a head that is not softmax")
        if not problem.variables or not model.readout.per_position or model.embedding.suffix:
            raise NotApplicableError("the model is not read at each token, or has a suffix")
        if [call.model for call in problem.calls] != [model]:
            raise NotApplicableError("the model is run more than once")
        return 0.1

    def decide(self, problem: ConformanceProblem, work: Work) -> Finding:
        from attnproof.verify.layered.search import layer_by_layer

        if work.settings.method:
            return layer_by_layer(problem, work)
        try:
            return layer_by_layer(problem, work.within(work.remaining * _SHARE_OF_TIME))
        except OutOfTimeError:
            work.check_time()
            return Open("it used up its share of the time")


METHODS = (LayerByLayer(),)
