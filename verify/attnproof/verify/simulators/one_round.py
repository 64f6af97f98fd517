"""The one-round lemma: from any state, a round recomputes each gate from its operands.

By induction on depth, K rounds then get every gate of depth K right, and no term is ever
deeper than one gate.
"""

from attnproof.models.circuits.circuit import apply_gate
from attnproof.models.circuits.simulator import encode
from attnproof.models.plan.lowering import plan_of
from attnproof.models.run.driver import each_layer
from attnproof.models.run.semantics import Lists
from attnproof.models.terms import algebra
from attnproof.models.terms.node import Op, Value, variable
from attnproof.models.transformer.heads import Head
from attnproof.verify.backends import solver
from attnproof.verify.backends.polynomial import FLINT, TooLargeError, vanishes
from attnproof.verify.engine.method import Finding, Holds, Method, Open
from attnproof.verify.methods.smt import SYMBOLIC_SEMANTICS
from attnproof.verify.runtime.limits import NotApplicableError
from attnproof.verify.runtime.work import Work
from attnproof.verify.simulators.one_circuit import SimulationProblem, token_count
from attnproof.verify.simulators.wired import Wired, written_channels


class OneRound(Method[SimulationProblem]):
    name = "one-round"
    decides = SimulationProblem

    def estimate(self, problem: SimulationProblem) -> float:
        model, period = problem.model, problem.period
        rounds = len(model.layers) // period
        if model.layers != model.layers[:period] * rounds:
            raise NotApplicableError("the layers are not one round repeated")
        if rounds < max(problem.circuit.depth, 1):
            raise NotApplicableError("there are fewer rounds than the circuit has levels")
        if model.readout.terms[0].op is not Op.VAR:
            raise NotApplicableError("the output is not a channel")
        return 1e-4 * token_count(problem.circuit)

    def decide(self, problem: SimulationProblem, work: Work) -> Finding:
        circuit, model = problem.circuit, problem.model
        inputs = [v.term for v in problem.variables]
        domain = Wired(model, encode(circuit, inputs), work)
        layers = model.layers[: problem.period]
        if not all(isinstance(h, Head) and domain.is_wiring(h) for x in layers for h in x.heads):
            raise NotApplicableError("a head's choice depends on more than the wiring")
        channel = model.readout.terms[0].payload
        sources: dict[int, Value] = {g: x.value for g, x in enumerate(circuit.gates) if x.is_source}
        sources |= dict(zip(circuit.inputs, inputs, strict=True))

        # Whatever a layer writes may hold anything by now, except the values of the sources.
        length, stream = len(domain.start[channel]), dict(domain.start)
        for name in written_channels(model):
            stream[name] = [variable(f"{name} {i}") for i in range(length)]
        before = stream[channel] = [sources.get(i, x) for i, x in enumerate(stream[channel])]
        work.progress("one round")
        # Rebinding `stream` frees the variables that the first layer has replaced.
        layers_run = each_layer(
            plan_of(model), stream, Lists(domain, length), slice(problem.period)
        )
        for stream in layers_run:  # noqa: B007
            pass
        if domain.defined is not True:
            raise NotApplicableError("a layer divides by a value that depends on the inputs")

        for g, gate in enumerate(circuit.gates):
            if gate.is_source:
                right = _same(domain.start[channel][g], before[g]) and _same(
                    stream[channel][g], before[g]
                )
            else:
                wanted = apply_gate(gate, [before[operand] for operand in gate.operands], domain)
                right = _same(stream[channel][g], wanted)
            if not right:
                return Open(f"one round does not compute {circuit.label(g)} from its operands")
        trusted = (SYMBOLIC_SEMANTICS, "induction on depth", FLINT.name, solver.TRUSTED)
        return Holds(trusted, details={"tokens": length, "joins": sorted(domain.joined)})


def _same(a: Value, b: Value) -> bool:
    try:
        return a is b or vanishes(algebra.subtract(a, b))
    except TooLargeError:
        return False
