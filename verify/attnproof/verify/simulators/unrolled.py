"""Runs every layer symbolically, and compares the outputs with the circuit's."""

from dataclasses import dataclass, replace

from attnproof.models.circuits.simulator import encode
from attnproof.models.plan.lowering import plan_of
from attnproof.models.run.driver import each_layer
from attnproof.models.run.semantics import Lists
from attnproof.models.terms import algebra
from attnproof.verify.backends import solver
from attnproof.verify.backends.polynomial import Ring
from attnproof.verify.engine.method import Candidate, Finding, Holds, Method, Open
from attnproof.verify.methods.identities import settle
from attnproof.verify.runtime.work import Work
from attnproof.verify.simulators.one_circuit import SimulationProblem, token_count
from attnproof.verify.simulators.wired import Wired


@dataclass(eq=False)
class Unrolled(Method[SimulationProblem]):
    name: str
    ring: Ring | None
    use_solver: bool
    delay: float = 0  # puts the variants that are mainly for cross-checking last
    use_joins: bool = True
    decides = SimulationProblem

    def estimate(self, problem: SimulationProblem) -> float:
        return self.delay + 1e-4 * token_count(problem.circuit) * (2 + len(problem.model.layers))

    def decide(self, problem: SimulationProblem, work: Work) -> Finding:
        circuit, model, inputs = problem.circuit, problem.model, problem.symbolic_inputs()
        domain = Wired(model, encode(circuit, inputs), work, use_joins=self.use_joins)
        stream, runner = domain.start, Lists(domain, token_count(circuit))
        for done, after in enumerate(each_layer(plan_of(model), stream, runner), 1):
            work.progress("layers", done, len(model.layers))
            stream = after
        (outputs,) = domain.map(model.readout.program, stream, token_count(circuit))
        if domain.defined is not True:
            answer = solver.solve([algebra.negate(domain.defined)], problem.variables, work)
            if answer.status == "sat":
                return Candidate(tuple(answer.values[v.name] for v in problem.variables))
            if answer.status != "unsat":
                return Open(answer.reason)
        wanted = circuit.evaluate(inputs, domain)
        equalities = [algebra.equal(outputs[gate], wanted[gate]) for _, gate in circuit.outputs]
        found = settle(
            equalities, problem.variables, work, ring=self.ring, use_solver=self.use_solver
        )
        if isinstance(found, Holds) and domain.joined:
            trusted = (*found.trusted, solver.TRUSTED)
            return replace(found, trusted=trusted, details={"joins": sorted(domain.joined)})
        return found
