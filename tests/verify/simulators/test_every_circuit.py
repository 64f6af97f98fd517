"""The theorem for all sizes. Each wrong simulator must fail an obligation and then a replay."""

from dataclasses import replace
from fractions import Fraction

import pytest
from support.mutants import MEAN_SLOT, assigning, s9_mutants, with_layer

from attnproof.models import (
    CAUSAL,
    OFFSET,
    POSITION,
    InputError,
    Layer,
    Mask,
    as_stage,
    at_key,
    construction,
    dot_product_head,
    minimum,
    relu,
    scored_head,
    variable,
    where,
)
from attnproof.models.circuits.simulator import EDGE
from attnproof.models.constructions.simulators import a, b, e, equals, p, q, r, s, t, v
from attnproof.verify import prove, simulates_every_circuit
from attnproof.verify.methods.obligations import discharge
from attnproof.verify.problems.exact_json import to_json
from attnproof.verify.runtime.work import Work

S9, U7, H8 = map(construction, ("s9", "u7", "h8"))
FETCHED = variable("F.v")


def with_round(simulator, **changes):
    return replace(simulator, round=replace(simulator.round, **changes))


def with_head(simulator, layer, index=0, **changes):
    heads = list(simulator.round.layers[layer].heads)
    heads[index] = replace(heads[index], **changes)
    return with_layer(simulator, layer, heads=tuple(heads))


def with_wiring(simulator, **wiring):
    (stage,) = simulator.round.embedding.stages
    embedding = replace(simulator.round.embedding, stages=(stage | as_stage(wiring),))
    return with_round(simulator, embedding=embedding)


def then(simulator, *heads, **stage):
    layer = Layer(heads, (as_stage(stage),))
    return with_round(simulator, layers=(*simulator.round.layers, layer))


def reading(simulator, term):
    return with_round(simulator, readout=replace(simulator.round.readout, terms=(term,)))


def fetching(score):
    return with_layer(S9, 0, heads=(scored_head("F", {"F.v": v}, score),))


def lighter_h8():
    """With weight 4 for 5, a gate with no operands ties with its neighbour's second slot."""
    finder, first, second = H8.round.heads()
    light = with_head(H8, 0, query=(8 * p, *finder.query[1:]))
    for index, head in enumerate((first, second)):
        light = with_head(light, 1, index, query=(8 * s, *head.query[1:]))
    return with_wiring(light, q=4 * s * s + r * r)


def first_failure(simulator):
    work = Work.start().watched()
    failing = (o for o in simulates_every_circuit(simulator).obligations())
    return next((o.name for o in failing if discharge(o, work).failure), None)


def test_a_proof_lists_its_obligations_and_what_it_trusts():
    verdict = prove(simulates_every_circuit(S9), jobs=1).require()
    assert verdict.scope.all_sizes
    assert any("induction" in text for text in verdict.trusted)
    assert sum("attends to" in each for each in verdict.sizes[0].details["obligations"]) >= 2


def test_the_capped_count_is_refuted_by_a_sum_of_a_thousand_operands():
    claim = simulates_every_circuit(s9_mutants()["count_capped"][0])
    witness = prove(claim).witness
    assert witness.replay.circuits[0].fan_in("add") == 1000
    assert [*witness.expected.values(), *witness.actual.values()] == [1000, Fraction(10**6, 1001)]
    problem, point = claim.locate(witness.size, to_json(witness.input))
    assert problem.replay(point).status == "fails"
    right, point = simulates_every_circuit(S9).locate(witness.size, to_json(witness.input))
    assert right.replay(point).status == "holds"


WRONG = {name: mutant for name, (mutant, _) in s9_mutants().items() if name != "count_capped"} | {
    "causal_fetch": with_head(S9, 0, mask=CAUSAL),
    "hidden_last_token": with_head(S9, 1, mask=Mask(hidden_last=1)),
    "leftmost_group": with_head(S9, 1, pooling="leftmost"),
    "product_group": with_head(S9, 1, pooling="product"),
    "softmax_fetch": with_head(S9, 0, pooling="softmax"),
    "score_reads_offset": fetching(-((at_key(s) - p) ** 2) - at_key(r) + OFFSET),
    "score_reads_value": fetching(-((at_key(s) - p) ** 2) - at_key(r) + relu(at_key(v) - 99)),
    "ids_capped": fetching(-((at_key(s) - minimum(p, 500)) ** 2) - at_key(r)),
    "extra_layer": then(S9, v=v + relu(v - 10**6)),
    "extra_head": then(S9, dot_product_head("X", {"X": t}), v=v + variable("X")),
    "head_overwrites_value": then(S9, dot_product_head("X", {"v": v})),
    "slot_changed": then(S9, r=2 * r),
    "wrong_embedding": with_wiring(S9, q=s * s + s),
    "embedding_reads_position": with_wiring(S9, v=v * POSITION),
    "stale_scratch": assigning(S9, 0, "a", a + equals(r, 1) * equals(t, EDGE) * FETCHED),
    "wrong_readout": reading(S9, v + a + b + e),
    "one_layer": with_round(S9, layers=S9.round.layers[:1]),
    "no_layers": with_round(S9, layers=()),
    "overclaims_products": replace(S9, product_fan_ins=frozenset({2, 3})),
    "overclaims_sign": replace(U7, has_sign=True),
    "u7_averages": with_head(U7, 1, 1, pooling="average"),
    "u7_capped": assigning(U7, 0, "m", minimum(2 * MEAN_SLOT + 1, 40)),
    "h8_any_sum": replace(H8, sum_fan_ins=None),
    "h8_light": lighter_h8(),
}


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_simulator_is_refuted(name, monkeypatch):
    # Without random trials, only a failed obligation can lead to a refutation.
    monkeypatch.setattr("attnproof.verify.methods.obligations._TRIALS", 0)
    verdict = prove(simulates_every_circuit(WRONG[name]), jobs=1)
    assert verdict.refuted, verdict
    assert verdict.witness.replay.divergence is not None


@pytest.mark.parametrize(
    "simulator",
    [
        with_head(S9, 0, mask=Mask(max_offset=10**6)),
        with_round(S9, max_length=10**6),
        then(S9, junk=1 / (v - 10**6)),
        then(S9, junk=1 / (r - 10**6)),
        then(S9, dot_product_head("X", {"X": v}, [1 / (s - 10**6)], [1])),
        then(S9, scored_head("X", {"X": v}, 1 / (s - at_key(s) - 10**6))),
        reading(S9, v + 0 * (1 / (r - 10**6))),
    ],
)
def test_a_fault_past_any_small_circuit_fails_an_obligation(simulator):
    assert first_failure(simulator) is not None


def test_the_read_out_must_be_defined_on_edges_before_any_round():
    later = then(with_round(S9, channels=(*S9.round.channels, "z")), z=1)
    simulator = reading(later, v + 0 * (1 / where(r == 0, 1, variable("z"))))
    claim = simulates_every_circuit(simulator)
    claim.bounded.sizes = {"tokens": range(1, 4)}
    verdict = prove(claim, jobs=1)
    assert verdict.kind == "unknown"
    assert "every value is defined" in verdict.reason


def test_a_failed_proof_without_a_counterexample_is_unknown():
    claim = simulates_every_circuit(with_round(S9, max_length=10**6))
    claim.bounded.sizes = {"tokens": range(1, 4)}
    verdict = prove(claim, jobs=1)
    assert verdict.kind == "unknown"
    assert "any length" in verdict.reason
    assert "holds at tokens 1 to 3" in verdict.reason


def dividing():
    """Counts its group by dividing by the share of gate tokens."""
    values = {"G.r": where(r == 0, 1, 0), "G.a": a, "G.b": b}
    head = dot_product_head("G", values, [2 * s, -e], [s, q])
    return assigning(with_layer(S9, 1, heads=(head,)), 1, "m", 1 / MEAN_SLOT)


@pytest.mark.parametrize(
    "simulator",
    [
        dividing(),
        assigning(S9, 0, "a", relu(1 - abs(r - 1)) * FETCHED),
        then(S9, dot_product_head("unused", {"X": v}, [v], [v], pooling="softmax"), junk=v),
        replace(with_head(H8, 1, pooling="average"), sum_fan_ins=frozenset({2})),
        replace(U7, sum_fan_ins=frozenset({1, 7}), product_fan_ins=frozenset()),
    ],
)
def test_other_right_simulators_are_proved(simulator):
    assert first_failure(simulator) is None


@pytest.mark.parametrize(
    "tokens",
    [
        "g1",
        [],
        [[1, 1, 0, 1]],
        [[1, 1, 0, 1, 0], [1, 1, 0, 1, 0]],
        [[1, 1, 0, 2, 0], [1, 1, 1, 0, 0]],
        [[1, 1, 0, 2, 0], [1, 2, 1, 0, 0]],
        [[1, 1, 0, 1, 0], [2, 2, 0, 2, 0], [2, 1, 2, 0, 0]],
        [[1, 1, 0, 1, 0], [2, 2, 0, 3, 0], [2, 1, 1, 0, 0]],
        [[1, 1, 0, 2, 5]],
        [["1/2", "1/2", 0, 1, 0]],
    ],
)
def test_tokens_that_are_no_circuit_of_the_claim_cannot_be_a_witness(tokens):
    with pytest.raises(InputError):
        simulates_every_circuit(S9).locate({}, tokens)


def test_fan_ins_are_a_set_of_counts():
    s9 = construction("s9")
    assert replace(s9, product_fan_ins=iter([2, 3, 3])).product_fan_ins == {2, 3}
    for wrong in (2, {-1}, {1.5}):
        with pytest.raises(InputError, match="numbers of operands"):
            replace(s9, sum_fan_ins=wrong)
