from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from attnproof.models import Head, InputError, UndecidedError, audit
from attnproof.verify import strategies
from attnproof.verify.strategies.random_transformers import HEADS, READOUTS


def drawn(strategy, count):
    examples = []
    settings(max_examples=count)(given(strategy)(lambda x: examples.append(x)))()
    return examples


def test_transformers_have_every_kind_of_part_and_run_on_their_inputs():
    pairs = strategies.transformers().flatmap(
        lambda model: st.tuples(st.just(model), strategies.inputs_for(model, length=range(1, 4)))
    )
    examples = drawn(pairs, 70)
    for model, tokens in examples:
        with suppress(UndecidedError):  # ties are wanted; an undefined value is not
            model(tokens)
    models = [model for model, _ in examples]
    heads = [head for model in models for head in model.heads()]
    assert {getattr(head, "pooling", "relay") for head in heads} == set(HEADS)
    assert {model.readout.kind for model in models} == set(READOUTS)
    assert len({model.readout.positions for model in models}) == 4
    assert {model.embedding.alphabet is None for model in models} == {True, False}
    assert any(audit(model).layer_norm for model in models)
    masks = [head.mask for head in heads if isinstance(head, Head)]
    assert {None, 0, -1} <= {mask.max_offset for mask in masks}
    assert any(mask.offsets for mask in masks)
    assert any(mask.hidden_last for mask in masks)


def test_transformers_can_be_restricted():
    narrow = strategies.transformers(
        "xy", heads=["leftmost"], activations=["relu"], positions=False
    )
    for model in drawn(narrow, 10):
        facts = audit(model)
        assert (model.embedding.alphabet, facts.pooling) == (("x", "y"), {"leftmost"})
        assert not facts.uses_positions
    with pytest.raises(InputError, match="choose one or more"):
        drawn(strategies.transformers(heads=["max"]), 1)


def test_circuits_repeat_operands_and_hold_zeros():
    circuits = drawn(strategies.circuits(sign=False, max_fan_in=2), 40)
    gates = [gate for circuit in circuits for gate in circuit.gates]
    assert any(
        gate.kind == "mul" and len(set(gate.operands)) < len(gate.operands) for gate in gates
    )
    assert any(gate.kind == "const" and gate.value == 0 for gate in gates)
    assert all(gate.kind != "sign" and len(gate.operands) <= 2 for gate in gates)


def test_words_have_long_runs_and_signals_hit_their_thresholds():
    words = ["".join(word) for word in drawn(strategies.words("ab", length=5000), 20)]
    assert {len(word) for word in words} == {5000}
    assert any("a" * 50 in word and "b" * 50 in word for word in words)
    assert any("abab" in word for word in words)
    signals = drawn(strategies.signals(-9, 90, length=6, near=[37]), 40)
    assert all(-9 <= x <= 90 for signal in signals for x in signal)
    assert any(37 in signal for signal in signals)


@pytest.mark.parametrize(("lower", "upper"), [(None, -7), (10**30, None), (5, 5), (-50, 10**30)])
@pytest.mark.parametrize("whole", [False, True])
def test_numbers_keep_their_bounds(lower, upper, whole):
    for x in drawn(strategies.rationals(lower, upper, whole=whole, near=[0]), 15):
        assert (lower is None or x >= lower) and (upper is None or x <= upper)  # noqa: PT018
        assert isinstance(x, int) or not whole
