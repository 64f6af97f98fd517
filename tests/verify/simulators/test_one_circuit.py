from dataclasses import replace
from fractions import Fraction

import pytest
from support.mutants import EPSILON, assigning, s9_mutants, with_layer

from attnproof.models import (
    Circuit,
    Gate,
    Layer,
    Mask,
    as_stage,
    at_key,
    construction,
    dot_product_head,
    parse_slp,
    scored_head,
    variable,
)
from attnproof.models.constructions.simulators import e, q, r, s, v, w
from attnproof.verify import Simulation, prove
from attnproof.verify.engine.portfolio import decide
from attnproof.verify.runtime.work import Work
from attnproof.verify.simulators.one_circuit import SimulationProblem

CONSTRUCTIONS = ["u7", "s9", "d9", "h8"]
MIXED = parse_slp("input x, y; a := x + y + y; b := a*x*a*3/2; c := b - a; output c, a, x")
ODD_GATES = Circuit(
    (Gate("input", name="x"), Gate("add"), Gate("mul"), Gate("mul", (0,)), Gate("add", (3, 2, 1))),
    (("sum", 4), ("none", 1), ("one", 2)),
)


@pytest.mark.parametrize("name", CONSTRUCTIONS)
@pytest.mark.parametrize("circuit", [MIXED, ODD_GATES, parse_slp("input x; output x")])
def test_each_construction_is_proved(name, circuit):
    assert prove(Simulation(circuit, construction(name))).proved


@pytest.mark.parametrize("method", ["one-round", "polynomial", "sympy", "z3", "dense"])
def test_each_method_proves_the_right_model_and_no_wrong_one(method):
    right = prove(Simulation(MIXED, construction("s9")), method=method)
    assert (right.kind, right.method) == ("proved", method)
    wrong = prove(Simulation(MIXED, s9_mutants()["no_rescale"][0]), method=method)
    assert wrong.kind == ("unknown" if method == "one-round" else "refuted")


@pytest.mark.parametrize("name", CONSTRUCTIONS)
def test_every_head_is_proved_to_be_a_join(name):
    simulator = construction(name)
    (result,) = prove(Simulation(MIXED, simulator)).sizes
    assert result.details["joins"] == sorted({head.name for head in simulator.round.heads()})


@pytest.mark.parametrize("name", s9_mutants())
def test_mutants_are_refuted_at_their_first_wrong_layer(name):
    mutant, circuit = s9_mutants()[name]
    witness = prove(Simulation(circuit, mutant)).witness
    place = witness.replay.divergence
    assert (place.layer, place.channel) == (2, "v")
    assert place.expected != place.actual
    if name == "dead_zone":
        assert 0 < abs(witness.input["x"]) <= EPSILON
    if name == "count_capped":
        assert witness.actual["z"] / witness.expected["z"] == Fraction(1000, 1001)


def test_one_layer_too_few_is_refuted():
    model = construction("s9").unrolled(2)
    problem = SimulationProblem(
        parse_slp("z := (x + y)*x"), replace(model, layers=model.layers[:-1])
    )
    result = decide(problem, Work.start())
    assert result.witness.replay.divergence.layer == 3


def test_a_score_that_only_looks_like_a_join_is_refuted():
    # With the weight 4 in place of 5, a gate without operands ties with its neighbour's edge.
    h8 = construction("h8")
    heads = tuple(
        dot_product_head(
            f"H{c}",
            {f"H{c}.r": r, f"H{c}.w": w},
            [8 * s, 2 * c * e, -e],
            [s, r, q - s * s],
            pooling="rightmost",
        )
        for c in (1, 2)
    )
    gates = (Gate("input", name="x"), Gate("add"), Gate("add", (0, 0)))
    verdict = prove(Simulation(Circuit(gates, (("zero", 1),)), with_layer(h8, 1, heads=heads)))
    assert verdict.refuted


@pytest.mark.parametrize(
    "change",
    [
        lambda m: with_layer(
            m, 0, heads=(replace(m.round.layers[0].heads[0], mask=Mask(hidden_last=99)),)
        ),
        lambda m: with_layer(m, 1, stages=(*m.round.layers[1].stages, {"p": variable("p") + 1})),
        # Right in the first round only, while the scratch channel still holds 0.
        lambda m: assigning(m, 0, "a", m.round.layers[0].stages[0]["a"] + variable("a")),
    ],
)
def test_changes_that_show_only_in_later_rounds_or_through_masks_are_not_proved(change):
    verdict = prove(Simulation(parse_slp("z := x*(x + y)"), change(construction("s9"))))
    assert verdict.refuted


def test_a_model_that_divides_by_an_input_is_not_proved():
    s9 = construction("s9")
    risky = assigning(s9, 1, "m", 2 * variable("G.r") + 1 + 0 * (1 / (v * v + r + s - 1)))
    verdict = prove(Simulation(parse_slp("z := x + y"), risky))
    assert verdict.kind == "unknown"
    assert "division by zero" in verdict.reason


@pytest.mark.parametrize(
    ("readout", "kind"), [(v / variable("z"), "proved"), (v + 0 * (1 / (r - 2)), "unknown")]
)
def test_the_read_out_must_be_defined_at_every_token_but_only_at_the_end(readout, kind):
    s9 = construction("s9")
    model = replace(
        s9.round,
        channels=(*s9.round.channels, "z"),
        layers=(*s9.round.layers, Layer(stages=(as_stage({"z": 1}),))),
        readout=replace(s9.round.readout, terms=(readout,)),
    )
    claim = Simulation(parse_slp("z := x + y"), replace(s9, round=model))
    assert prove(claim, jobs=1).kind == kind


@pytest.mark.parametrize("method", ["one-round", "polynomial", "dense"])
def test_the_score_of_a_lone_token_must_be_defined(method):
    u7 = construction("u7")
    undefined = scored_head("Z", {"Z": s}, 1 / (at_key(s) - s))
    risky = with_layer(u7, 0, heads=(*u7.round.layers[0].heads, undefined))
    lone = Simulation(parse_slp("input x; output x"), risky, rounds=1)
    assert prove(lone, method=method).kind == "unknown"


def test_deep_squaring_needs_no_expansion():
    lines = [f"x{k + 1} := (x{k} + 1)*(x{k} + y)" for k in range(40)]
    assert prove(Simulation(parse_slp("\n".join(lines)), construction("d9"))).method == "one-round"


def test_the_command(cli, root, tmp_path):
    example = root / "examples" / "determinant.slp"
    outcome = cli("simulate", example, "--json", "--emit-smt", "smt")
    assert (outcome.status, outcome.result["verdict"]) == (0, "proved")
    assert outcome.result["scope"]["all_sizes"] is False
    assert list((tmp_path / "smt").glob("*.smt2"))
    short = cli("simulate", example, "--rounds", 3, "--json")
    assert short.status == 1
    assert set(short.result["witness"]["input"]) == set("abcdefghi")
    assert cli("simulate", example, "--rounds", 20).status == 0
    refused = cli("simulate", example, "--construction", "u7")
    assert refused.status == 2
    assert "sign" in refused.err
    assert cli("simulate", example, "--rounds", -1).status == 2
    assert cli("simulate", example, "--method", "magic").status == 2
