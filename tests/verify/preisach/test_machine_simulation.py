from dataclasses import replace
from fractions import Fraction

import pytest

from attnproof.models import POSITION, InputError, relu, variable, where
from attnproof.models.preisach import TuringMachine, anbncn, compile_machine, palindromes
from attnproof.verify import prove
from attnproof.verify.preisach import simulates_machine


def decided(machine):
    return prove(simulates_machine(machine), jobs=1)


def with_layer(machine, **changes):
    (layer,) = machine.model.layers
    return replace(machine, model=replace(machine.model, layers=(replace(layer, **changes),)))


def with_relays(machine, change):
    first, *others = machine.model.layers[0].heads
    return with_layer(machine, heads=(replace(first, relays=change(first.relays)), *others))


def with_output(machine, name, added):
    affine, network = machine.model.layers[0].stages
    return with_layer(machine, stages=(affine, {**network, name: network[name] + added}))


@pytest.mark.parametrize("vector", [False, True])
def test_a_compiled_machine_is_proved_with_no_hand_step(vector):
    verdict = decided(compile_machine(TuringMachine("1RB1LB_1LA1RH"), 3, vector=vector))
    assert (verdict.basis, verdict.scope.all_sizes) == ("decided", True)
    assert "no stack is deeper than 3" in verdict.scope.inputs


def test_a_wrong_relay_is_refuted_by_the_shortest_word():
    broken = with_relays(compile_machine(anbncn(), 4), lambda relays: relays[2:])
    assert decided(broken).witness.input == ["a", "end"]


def test_the_model_of_another_automaton_is_refuted():
    other = anbncn()
    other.table["b", "c", 0, 1] = "reject", 0, 0
    assert decided(replace(compile_machine(anbncn(), 3), automaton=other)).witness.input == [*"abc"]


DEEP = Fraction(1, 2**12)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda m: with_relays(m, lambda relays: relays[:-4]), "at depth 11"),
        (lambda m: with_output(m, "u1", relu(DEEP - abs(variable("u1"))) / 10**9), "first token"),
        (lambda m: with_output(m, "overflow", relu(DEEP - variable("u2"))), "no overflow"),
        (lambda m: with_output(m, "control", 0 / (variable("u1") - DEEP)), "defined"),
        (lambda m: replace(m, depth=13), "at depth 12"),
        (lambda m: replace(m, model=replace(m.model, max_length=10**6)), "any number of tokens"),
    ],
)
def test_a_fault_beyond_the_search_is_not_proved(change, cause):
    verdict = decided(change(compile_machine(TuringMachine("1RA1RA"), 12)))
    assert verdict.kind == "unknown"
    assert cause in verdict.reason


def test_a_position_does_not_cancel_between_the_two_tokens_of_a_step():
    machine = compile_machine(TuringMachine("1RA1RA"), 20)
    control, late = variable("control"), relu(POSITION - 30)
    # The first token adds this to the control, and the second takes its own value off again.
    decoded = {
        "late": where(control == 0, late, 0),
        "control": where(control == 0, 0, control - late),
    }
    model = machine.model
    embedding = replace(model.embedding, stages=(decoded,))
    model = replace(model, channels=(*model.channels, "late"), embedding=embedding)
    verdict = decided(with_output(replace(machine, model=model), "control", variable("late")))
    assert verdict.kind == "unknown"
    assert "neither the position nor the length" in verdict.reason


def test_a_run_on_the_models_own_relays_equals_the_streamed_one():
    machine = compile_machine(palindromes(), 3, vector=True)
    assert machine.run("12#2", 4, streaming=False) == palindromes().run("12#2", 4)
    with pytest.raises(InputError, match="compiled machine"):
        simulates_machine(palindromes())


def test_the_command_proves_a_users_machine(cli, files):
    files(
        {
            "mine.py": """
            from attnproof.models.preisach import KEEP, POP, TwoStackAutomaton
            rules = {("q", "end", ..., ...): ("q", 1, POP), (...,) * 4: ("accept", KEEP, KEEP)}
            mine = TwoStackAutomaton(rules, start="q", symbols=1, alphabet=["end"])
            """
        }
    )
    outcome = cli("machine", "mine.py::mine", "--prove", "--depth", 5, "-o", "m.json", "--json")
    assert (outcome.status, outcome.result["basis"]) == (0, "decided")
    assert cli("show", "m.json").status == 0
    assert "takes no WORD" in cli("machine", "anbncn", "abc", "--prove").err
    assert "needs --prove" in cli("machine", "anbncn", "--report", "r.md").err
