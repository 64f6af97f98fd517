from fractions import Fraction as F
from itertools import product
from random import Random

import pytest

from attnproof.models import InputError, audit, load
from attnproof.models.preisach import (
    KEEP,
    POP,
    DepthExceededError,
    ExactStream,
    TuringMachine,
    TwoStackAutomaton,
    anbncn,
    compile_machine,
    multipliers,
    palindromes,
    stack_relays,
)

BEAVERS = [
    ("1RB1LB_1LA1RH", 6, 4, 12, 4),
    ("1RB1RH_0RC1RB_1LC1LA", 14, 6, 26, 5),
    ("1RB1RH_1LB0RC_1LC1LA", 21, 5, 41, 4),
    ("1RB1LB_1LA0LC_1RH1LD_1RD0RA", 107, 13, 223, 14),
]


@pytest.mark.parametrize("vector", [False, True])
@pytest.mark.parametrize(("text", "moves", "marks", "steps", "depth"), BEAVERS)
def test_busy_beavers(text, moves, marks, steps, depth, vector):
    machine = TuringMachine(text)
    run = compile_machine(machine, depth, vector=vector).run()
    assert (machine.moves(run), machine.marks(run), run.steps, run.greatest_depth) == (
        moves,
        marks,
        steps,
        depth,
    )
    assert run == machine.run()


def test_the_three_symbol_busy_beaver():
    machine = TuringMachine("1RB2LB1RZ_2LA2RB1LB")
    run = compile_machine(machine, 10).run()
    assert (machine.moves(run), machine.marks(run)) == (38, 9)


def test_the_signal_and_the_head_through_six_operations():
    stream, u, y, seen = ExactStream(stack_relays(2, 4)), F(1, 2), 0, []
    stream.push(u)
    for operation in (2, 1, POP, 2, POP, POP):
        for factor in multipliers(operation, y, 2):
            if factor != 1:
                u *= factor
                seen.append((u, y := stream.push(u)))
    signal = [F(-1, 2), F(1, 4), F(-5, 32), F(1, 8), F(1, 4), F(-3, 16), F(1, 8), F(1, 4), F(1, 2)]
    assert seen == list(zip(signal, [0, 2, 2, 1, 2, 2, 2, 2, 0], strict=True))


def accepted_words(machine, longest):
    """Every word is tried, except that the machine's halting settles all longer words at once."""
    found, words = [], [""]
    for word in words:
        run = machine.run(word)
        found += [word] * run.accepted
        if run.steps <= len(word):
            assert not run.accepted
        elif len(word) < longest:
            words += [word + letter for letter in machine.automaton.alphabet]
    return found


def test_the_languages_on_all_words_up_to_length_seven():
    assert accepted_words(compile_machine(anbncn(), 7), 7) == ["", "abc", "aabbcc"]
    halves = ["".join(w) for n in range(4) for w in product("12", repeat=n)]
    assert accepted_words(compile_machine(palindromes(), 7, vector=True), 7) == [
        f"{w}#{w[::-1]}" for w in halves
    ]


def test_a_thousand_symbols_deep():
    run = compile_machine(anbncn(), 1000).run("a" * 1000 + "b" * 1000 + "c" * 1000)
    assert (run.accepted, run.steps, run.greatest_depth) == (True, 3001, 1000)


def test_running_past_the_relays_is_reported():
    machine = compile_machine(palindromes(), 2)
    assert machine.run("12#21").accepted
    assert [machine.run(w, check_depth=False).accepted for w in ("112#211", "112#111")] == [
        False,
        True,
    ]
    for word, steps in (("112#211", 100), ("112#111", 100), ("112", 3)):
        with pytest.raises(DepthExceededError, match=r"step 3 .* stack 1 past the depth of 2"):
            machine.run(word, steps)


@pytest.mark.parametrize("seed", range(6))
def test_random_automata_run_as_they_do_with_lists(seed):
    random = Random(seed)
    symbols = 1 + seed % 3
    tops, operations = range(symbols + 1), [KEEP, POP, POP, *range(1, symbols + 1)]
    rules = {
        key: (random.choice("pq"), random.choice(operations), random.choice(operations))
        for key in product("pq", [None, "x"], tops, tops)
    }
    automaton = TwoStackAutomaton(rules, start="p", symbols=symbols, alphabet="x")
    run = compile_machine(automaton, 25, vector=seed % 2 == 1).run("xxxxxxx", 25)
    assert run == automaton.run("xxxxxxx", 25)
    assert (run.halted, run.steps) == (False, 25)


def test_the_saved_model_is_one_relu_layer_and_replays_on_the_plain_executor(cli):
    facts = cli(
        "machine", "1RB1LB_1LA1RH", "--vector", "--depth", 4, "-o", "m.json", "--json"
    ).result
    assert (facts["machine_steps"], facts["marks"], facts["tape"]) == (6, 4, "1111")
    model, found = load("m.json"), audit(load("m.json"))
    assert (found.layers, found.relay_heads, found.activations, found.activation_depth) == (
        1,
        1,
        {"relu"},
        1,
    )
    tokens = list(compile_machine(TuringMachine("1RB1LB_1LA1RH"), 4, vector=True).tokens())
    assert model(tokens)[:-1] == [[g, u1, u2, 0] for g, _, u1, u2 in tokens[1:]]


def test_the_stacks_live_in_the_relays():
    """Two words leave the same token, so only the heads can tell them apart."""
    machine = compile_machine(palindromes(), 4)
    left, right = (list(machine.tokens(w))[:7] for w in ("11#1", "21#1"))
    assert left[-1] == right[-1]
    assert [machine.run(w, 3).stacks[0] for w in ("11#1", "21#1")] == [(1, 1), (2, 1)]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["1RB1LB_1LA"], 2, "state B reading 1 has no transition"),
        (["1RB---_1LA1RH"], 2, "state A reading 1 has no transition"),
        (["1RB1LC_1LA1RH"], 2, "state A reading 1 goes to state C"),
        (["1RB1XB_1LA1RH"], 2, "state A reading 1: '1XB'"),
        (["1RB2LB_1LA1RH"], 2, "state A reading 1 writes 2"),
        (["1RB1LB_1LA1RH", "--depth", 3], 2, "past the depth of 3"),
        (["anbncn", "abd"], 2, "'d' is not in the alphabet"),
        (["anbncn", "--depth", 0], 2, "the depth is"),
        (["0RB1RH_0LA1RH", "--steps", 9], 3, ""),
    ],
)
def test_the_command_names_the_fault(cli, arguments, status, message):
    outcome = cli("machine", *arguments)
    assert outcome.status == status
    assert message in outcome.err


def test_an_incomplete_table_names_the_missing_row():
    rules = {("q", "a", ..., ...): ("q", 1, KEEP), ("q", None, 0, ...): ("accept", KEEP, KEEP)}
    with pytest.raises(InputError, match=r"state 'q' reading the end of the word .* \(1, 0\)"):
        TwoStackAutomaton(rules, start="q", symbols=1, alphabet="a")
    with pytest.raises(InputError, match="a symbol from 1 to 1"):
        TwoStackAutomaton({(..., ..., ..., ...): ("q", 2, KEEP)}, start="q", symbols=1)


@pytest.mark.parametrize("steps", [2, 3, 4])
def test_a_run_that_stops_within_a_move_to_the_left_keeps_its_tape(steps):
    machine = TuringMachine("2RB1LA1RB_1LZ0LB1LA")
    run = compile_machine(machine, 4).run(max_steps=steps)
    assert (machine.moves(run), machine.tape(run), machine.marks(run)) == (2, (2, 1), 2)
