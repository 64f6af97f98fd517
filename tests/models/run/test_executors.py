"""The symbolic, exact, float and plain executors give the same values."""

import pickle
from fractions import Fraction

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from attnproof.models import Builder, Letter, UndefinedError, construction, encode, load, save
from attnproof.models.circuits.plain import gate_values
from attnproof.models.domains.floats import Floats
from attnproof.models.domains.symbolic import Exact, Symbolic
from attnproof.models.formats.model_json import fingerprint
from attnproof.models.replay import transformer as plain
from attnproof.models.replay.terms import leave
from attnproof.models.run.semantics import check_tokens, execute
from attnproof.models.terms.node import variable
from attnproof.models.terms.substitution import substitute
from attnproof.models.transformer.graph import model_graph
from attnproof.verify.runtime.work import Work
from attnproof.verify.simulators.wired import Wired
from attnproof.verify.strategies import circuits, inputs_for, transformers
from attnproof.verify.strategies.random_transformers import ACTIVATIONS, HEADS

RATIONAL_MODELS = transformers(
    heads=[kind for kind in HEADS if kind != "softmax"],
    activations=[kind for kind in ACTIVATIONS if "norm" not in kind and kind != "gelu"],
    undefined=True,
)


def plainly(model, tokens):
    return [list(map(leave, row)) for row in plain.run(model, tokens)]


def symbolically(model, tokens):
    """Run on unknown tokens, and only then fill in the real ones."""
    alphabet, values, unknown = model.embedding.alphabet, {}, []
    for i, token in enumerate(tokens):
        entries = [alphabet.index(token)] if alphabet else token
        names = [f"{i}.{k}" for k in range(len(entries))]
        values |= dict(zip(names, entries, strict=True))
        terms = tuple(map(variable, names))
        unknown.append(Letter.at(terms[0], alphabet) if alphabet else terms)
    domain = Symbolic()
    rows = execute(model, unknown, domain)
    if substitute([domain.defined], values) != [True]:
        raise UndefinedError
    return [substitute(row, values) for row in rows]


def outcome(run, *arguments):
    try:
        return run(*arguments)
    except UndefinedError:
        return "undefined"


@given(RATIONAL_MODELS, st.data())
def test_symbolic_exact_and_plain_agree(model, data):
    tokens = check_tokens(model, data.draw(inputs_for(model, length=range(1, 5))))
    expected = outcome(plainly, model, tokens)
    assert outcome(execute, model, tokens, Exact()) == expected
    assert outcome(symbolically, model, tokens) == expected


@given(
    transformers(heads=["softmax"], activations=["relu"], readouts=["value"], max_layers=1),
    st.data(),
)
def test_floats_follow_the_certified_values(model, data):
    tokens = check_tokens(model, data.draw(inputs_for(model, length=range(1, 5))))
    certified = [getattr(x, "approx", x) for row in plainly(model, tokens) for x in row]
    floats = [x for row in execute(model, tokens, Floats()) for x in row]
    assert floats == pytest.approx([float(x) for x in certified], rel=1e-6, abs=1e-6)


@settings(max_examples=15)
@given(circuits(sign=False), st.sampled_from(["u7", "s9", "d9", "h8"]), st.data())
def test_simulators_agree_with_the_circuit_in_any_token_order(circuit, name, data):
    simulator = construction(name)
    circuit = simulator.fit(circuit)
    inputs = data.draw(inputs_for(circuit))
    tokens = data.draw(st.permutations(encode(circuit, inputs)))
    model, wanted = simulator.unrolled(circuit.depth), gate_values(circuit, inputs)
    rows = plainly(model, tokens)
    assert execute(model, tokens, Wired(model, tokens, Work.start().watched())) == rows
    value_of = {
        token[0] - 1: row[0] for token, row in zip(tokens, rows, strict=True) if not token[2]
    }
    assert all(value_of[gate] == wanted[gate] for _, gate in circuit.outputs)
    assert circuit.evaluate(inputs, Exact()) == wanted


@pytest.mark.parametrize("scale", [1, 2**40, 2**70])
def test_long_inputs_are_scored_without_overflow(scale):
    net = Builder()
    x = net.input("x")
    model = net.output(
        net.attend("nearest", value=x, query=[2 * x + 2, -1], key=[x, x * x]), at="tokens"
    )
    tokens = [((7 * i % 50) * scale,) for i in range(80)]
    assert plainly(model, tokens) == execute(model, tokens, Exact())


def test_the_worked_example():
    tokens = [(1, 1, 0, 1, 3), (2, 2, 0, 1, Fraction(1, 2)), (3, 3, 0, 2, 0), (4, 4, 0, 3, 0)]
    tokens += [(3, 1, 1, 0, 0), (3, 2, 2, 0, 0), (3, 2, 3, 0, 0), (4, 3, 1, 0, 0), (4, 1, 2, 0, 0)]
    after = [construction("s9").unrolled(rounds)(tokens)[:4] for rounds in (1, 2)]
    assert after == [[3, Fraction(1, 2), 4, 0], [3, Fraction(1, 2), 4, 12]]


@given(transformers(undefined=True))
def test_saving_and_pickling_keep_every_term(tmp_path_factory, model):
    save(model, path := tmp_path_factory.getbasetemp() / "model.json")
    for again in (load(path), pickle.loads(pickle.dumps(model))):
        assert all(a is b for a, b in zip(again.terms(), model.terms(), strict=True))
        assert fingerprint(again) == fingerprint(model)
        assert [getattr(h, "mask", None) for h in again.heads()] == [
            getattr(h, "mask", None) for h in model.heads()
        ]
        assert again.embedding.table == model.embedding.table
    assert nx.is_directed_acyclic_graph(model_graph(model))
