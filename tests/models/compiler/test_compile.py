import json
from fractions import Fraction
from pathlib import Path

import pytest

from attnproof.models import (
    OFFSET,
    PI,
    Builder,
    InputError,
    Mask,
    Relay,
    at_key,
    construction,
    cos,
    exp,
    layer_norm,
    load,
    relu,
    save,
    where,
)
from attnproof.models.circuits.plain import gate_values
from attnproof.models.compiler import compile_model, depth_bound, gate_count
from attnproof.models.compiler.gates import Gates
from attnproof.verify import Compilation, prove


def lookup(pooling="average", mask=None):
    net = Builder(prefix=["^"])
    x, y = net.input("x"), net.input("y")
    found = net.attend("found", value=y, query=[x], key=[x], pooling=pooling, mask=mask)
    even = net.attend("even", value=x, pooling=pooling, mask=mask)
    return net.output(where(found > even, relu(found), x * y * even), at="tokens")


def letters():
    net = Builder(alphabet="abc", suffix=["$"])
    code, i = net.embed("code", {"a": 1, "b": 2, "c": 4, "$": 3}), net.position("i")
    wave = net.map("wave", cos(PI * i) / code)
    near = net.attend("near", value=wave, score=at_key(code) - abs(OFFSET + 1))
    return net.classify({"low": -near, "high": near / i, "zero": 0}, at="tokens")


def dyck():
    net = Builder(alphabet="()", name="dyck")
    depth = net.attend("depth", value=net.embed("step", {"(": 1, ")": -1}), mask="causal")
    owed = net.attend("owed", value=relu(-depth), mask="causal")
    return net.accept((depth == 0) & (owed == 0))


def outputs(circuit, inputs):
    values = gate_values(circuit, inputs)
    return [values[gate] for _, gate in circuit.outputs]


@pytest.mark.parametrize(
    ("pooling", "mask"),
    [
        ("average", None),
        ("leftmost", "causal"),
        ("rightmost", "strict"),
        ("product", Mask(offsets=frozenset({-1, 0, 2}))),
    ],
)
def test_each_pooling_is_proved_small_and_checked_larger_at_one_depth(pooling, mask):
    model = lookup(pooling, mask)
    claim = Compilation(model, length=range(1, 4))
    assert prove(claim, method="by-operation", jobs=1).proved
    assert claim.problem({"length": 9}).cross_check(4) is None
    (depth,) = {compile_model(model, n).depth for n in (1, 2, 7)}
    assert depth <= depth_bound(model)


@pytest.mark.parametrize("model", [letters(), dyck()])
def test_a_model_of_letters_equals_its_circuit(model):
    assert prove(Compilation(model, length=range(1, 4)), jobs=1).proved
    (depth,) = {compile_model(model, n).depth for n in (2, 3, 7)}
    assert depth <= depth_bound(model)


def test_the_solver_agrees_on_a_whole_circuit():
    assert prove(Compilation(dyck(), length=4), method="z3").proved


def test_a_number_that_is_no_index_stands_for_the_first_letter():
    circuit = compile_model(dyck(), 2)
    assert [outputs(circuit, x) for x in ([0, 1], [1, 0], [Fraction(1, 2), 1])] == [[1], [0], [1]]


def test_the_size_formula():
    net = Builder()
    x = net.input("x")
    one_head = net.output(net.attend("h", value=x, query=[x], key=[x]), at="tokens")
    assert gate_count(one_head, 9) == 4 * 9**3 + (1 + 8 + 1) * 9**2 + (2 + 2) * 9
    for model in (one_head, construction("s9").unrolled(2)):
        for n in (1, 2, 5):
            built = compile_model(model, n)
            assert sum(not gate.is_source for gate in built.gates) == gate_count(model, n)
            assert built.fan_in("mul") == 2


@pytest.mark.parametrize(
    ("operation", "wrong"),
    [
        ("_reciprocal_of_count", lambda self, conditions: self.constant(1)),
        ("_first", lambda self, conditions, backward: conditions),
        ("positive", Gates._not_negative),
    ],
)
def test_a_compiler_that_mishandles_ties_is_refuted(operation, wrong, monkeypatch):
    monkeypatch.setattr(Gates, operation, wrong)
    claim = Compilation(lookup("leftmost" if operation == "_first" else "average"), length=2)
    assert prove(claim, method="by-operation").kind == "unknown"
    assert prove(claim).refuted


def test_a_head_that_is_wrongly_taken_for_uniform_is_not_proved(monkeypatch):
    for module in ("models.compiler.gates", "verify.methods.compilation"):
        monkeypatch.setattr(f"attnproof.{module}.is_uniform", lambda head: True)
    claim = Compilation(lookup("average"), length=2)
    assert prove(claim, method="by-operation").kind == "unknown"


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (lambda n, x: n.attend("h", value=x, query=[x], key=[x], pooling="softmax"), "softmax"),
        (lambda n, x: 1 / x, "a division whose argument depends on the input"),
        (lambda n, x: x % 2, "a remainder"),
        (lambda n, x: exp(n.position("i")), "irrational"),
        (lambda n, x: 1 / (n.position("i") - 2), "undefined at this length"),
        (lambda n, x: layer_norm([x, 0])[0], "layer norm"),
        (lambda n, x: n.preisach("h", signal=x, relays=[Relay(1, 0)]), "recurrent"),
    ],
)
def test_what_no_circuit_can_do_is_refused(step, cause):
    net = Builder()
    with pytest.raises(InputError, match=cause):
        compile_model(net.output(step(net, net.input("x")), at="tokens"), 2)


def test_the_command_writes_a_circuit_that_keeps_its_depth(cli):
    depths = set()
    for n in (1, 3):
        result = cli("compile", "s9", "--rounds", 2, "--size", n, "-o", "s9.slp", "--json").result
        depths |= {result["depth"], load("s9.slp").depth}
    assert len(depths) == 1
    tokens = [1, 1, 0, 1, 5, 2, 2, 0, 2, 0, 2, 1, 1, 0, 0]
    assert outputs(load("s9.slp"), tokens) == [5, 5, 0]


def test_the_command_proves_on_request(cli):
    save(dyck(), "dyck.json")
    flags = ["--prove", "--json", "--report", "dyck.md"]
    outcome = cli("compile", "dyck.json", "--size", 4, "-o", "dyck.slp", *flags)
    assert (outcome.status, outcome.result["verdict"]) == (0, "proved")
    assert "dyck equals its circuit" in Path("dyck.md").read_text()
    assert json.dumps(["(", ")"]) in Path("dyck.slp").read_text()
    assert outputs(load("dyck.slp"), [0, 0, 1, 1]) == [1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["s9", "--size", 5000, "-o", "out.slp"], "smaller size"),
        (["s9", "--size", 0, "-o", "out.slp"], "no output"),
        (["s9", "--size", 2, "-o", "out.txt"], "saved as"),
        (["s9", "--size", 2, "-o", "out.slp", "--report", "r.md"], "needs --prove"),
        (["dyck.json", "--size", 2, "-o", "dyck.json"], "the model itself"),
        (
            ["dyck.json", "--size", 2, "--rounds", 2, "-o", "out.slp"],
            "only for a circuit simulator",
        ),
        (["out.slp", "--size", 2, "-o", "other.slp"], "a circuit already"),
    ],
)
def test_bad_requests_lose_nothing(cli, arguments, cause):
    save(dyck(), "dyck.json")
    Path("out.slp").write_text("z := x + y")
    outcome = cli("compile", *arguments)
    assert (outcome.status, cause in outcome.err) == (2, True), outcome.err
    assert Path("out.slp").read_text() == "z := x + y"
    assert load("dyck.json").name == "dyck"
