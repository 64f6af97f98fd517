"""The simulation theorem in Lean: about the weights that run, and false for others."""

from dataclasses import replace
from fractions import Fraction
from random import Random

import pytest
from support.mutants import assigning, s9_mutants, with_layer

from attnproof.models import CAUSAL, POSITION, as_stage, construction, variable
from attnproof.models.circuits.circuit import Circuit, Gate
from attnproof.models.circuits.layout import Layout
from attnproof.models.circuits.plain import gate_values
from attnproof.models.replay import transformer as plain
from attnproof.models.replay.terms import leave
from attnproof.verify import prove, simulates_every_circuit
from attnproof.verify.lean import simulators
from attnproof.verify.lean.rows import Rows
from attnproof.verify.lean.syntax import NotExportableError, conjunction, listed, numeral
from attnproof.verify.lean.theorem import Theorem

S9, U7 = construction("s9"), construction("u7")
FINDER = S9.round.layers[0].heads[0]
MISCOUNTS = assigning(S9, 1, "m", 2 * variable("G.r") + 2)


def fetching(**changes):
    return with_layer(S9, 0, heads=(replace(FINDER, **changes),))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["s9", "u7", "h8"])
def test_a_simulator_is_certified_for_every_circuit(lean, tmp_path, name):
    claim = simulates_every_circuit(construction(name))
    verdict = prove(claim, lean=tmp_path, jobs=1, timeout=900).require("certified")
    assert (verdict.given, len(verdict.trusted)) == ((), 2)


@pytest.mark.slow
@pytest.mark.parametrize(
    "mutant",
    [
        s9_mutants()["count_capped"][0],  # right up to a thousand operands
        fetching(query=(FINDER.query[0] * Fraction(1001, 1000), *FINDER.query[1:])),  # on small ids
    ],
)
def test_lean_rejects_a_changed_weight(rejection, mutant):
    assert "Proof.lean" in rejection(simulators.simulates_every_circuit(mutant))


def test_a_wrong_simulator_has_a_certified_counterexample(lean, tmp_path):
    verdict = prove(simulates_every_circuit(MISCOUNTS), lean=tmp_path, jobs=1, timeout=900)
    assert verdict.witness.certified


@pytest.mark.parametrize(
    "simulator",
    [
        assigning(U7, 0, "m", variable("G.r") - 3),
        fetching(
            query=(0 * FINDER.query[0], 0 * FINDER.query[1], variable("e")), pooling="rightmost"
        ),
    ],
)
def test_lean_encodes_and_runs_a_circuit_as_the_plain_executor_does(rejection, simulator):
    gates = (
        Gate("input", name="x"),
        Gate("const", value=3),
        Gate("add", (0, 1, 0)),
        Gate("mul", (2, 0)),
    )
    circuit, inputs = Circuit((*gates, Gate("sign", (3,))), (("y", 4),)), [Fraction(-1, 2)]
    layout = Layout.plain(circuit).scattered(Random(1))
    outputs = plain.run(simulator.unrolled(2), layout.tokens(inputs))
    values = {
        "model.run 2 (order.map fun (g, slot) => circuit.token g slot)": [
            leave(x) for (x,) in outputs
        ],
        "(List.finRange 5).map (circuit.value 3)": gate_values(circuit, inputs),
    }
    claim = conjunction(f"{text} = {listed(map(numeral, xs))}" for text, xs in values.items())
    parts = simulators.definitions(Rows(simulator)), simulators.circuit_text(layout, inputs)
    statement = "\n".join([*parts, f"def statement : Prop := {claim}"])
    proof = "theorem verdict : statement := by unfold statement; decide +kernel"
    assert rejection(Theorem(("Simulator",), statement, (), proof)) is None


def test_what_rows_cannot_say_is_refused():
    embedding = replace(S9.round.embedding, stages=(as_stage({"e": POSITION}),))
    refused = {
        "mask": fetching(mask=CAUSAL),
        "softmax": fetching(pooling="softmax"),
        "undefined": assigning(S9, 1, "m", 1 / variable("G.r")),
        "positions": replace(S9, round=replace(S9.round, embedding=embedding)),
        "length": replace(S9, round=replace(S9.round, max_length=100)),
    }
    for cause, simulator in refused.items():
        with pytest.raises(NotExportableError, match=cause):
            Rows(simulator)
