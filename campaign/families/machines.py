"""Random two-stack automata, compiled and then often damaged."""

from dataclasses import replace
from fractions import Fraction
from itertools import product
from random import Random
from typing import Any

from attnproof.models import RelayHead, relu, variable
from attnproof.models.preisach import KEEP, POP, PalMachine, TwoStackAutomaton, compile_machine
from attnproof.verify.preisach import simulates_machine
from campaign.case import TINY, Case, Input

_RUNS, _STEPS = 6, 10  # longer than the method's own search


def machine_simulation(random: Random) -> Case:
    symbols = random.choice((1, 1, 2))
    tops, operations = range(symbols + 1), [KEEP, POP, *range(1, symbols + 1), symbols]
    rules: dict[Any, Any] = {
        key: ("q", random.choice(operations), random.choice(operations))
        for key in product("q", [None, "x"], tops, tops)
    }
    automaton = TwoStackAutomaton(rules, start="q", symbols=symbols, alphabet="x")
    machine = compile_machine(automaton, random.randint(1, 4), vector=random.random() < 0.5)
    argument = simulates_machine(_damaged(random, machine) if random.random() < 0.6 else machine)
    assert argument.bounded is not None
    long = argument.bounded.problem({"length": _STEPS})
    inputs: list[Input] = [(long, long.sample(random)) for _ in range(_RUNS)]
    return Case(argument.problem({}), inputs, {"compiled machine"})


def _damaged(random: Random, machine: PalMachine) -> PalMachine:
    (layer,) = machine.model.layers
    head, *others = layer.heads
    assert isinstance(head, RelayHead)
    relays, k = list(head.relays), random.randrange(len(head.relays))
    affine, network = map(dict, layer.stages)
    match random.randrange(4):
        case 0:
            del relays[k]
        case 1:
            relays[k] = replace(relays[k], alpha=relays[k].alpha + random.choice(TINY))
        case 2:
            relays[k] = replace(relays[k], beta=random.choice((None, 0, -relays[k].alpha)))
        case _:
            name, deep = random.choice([*network]), Fraction(1, 2 ** random.randint(1, 5))
            network[name] += random.choice(TINY) * relu(deep - abs(variable("u1")))
    layer = replace(
        layer, heads=(replace(head, relays=tuple(relays)), *others), stages=(affine, network)
    )
    return replace(machine, model=replace(machine.model, layers=(layer,)))
