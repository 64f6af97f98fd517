"""The proof that a compiled machine simulates its automaton, for any number of steps.

The invariant: between steps the token holds the automaton's state and the two depths, and the
relays hold the stacks. One step keeps it if the relays follow the signals' multipliers
(`stack_heads`), and if the network applies those multipliers, whatever the depths are.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import product
from math import log
from typing import Any

from attnproof.models.domains.symbolic import Symbolic
from attnproof.models.errors import InputError
from attnproof.models.numbers import Rational
from attnproof.models.plan.lowering import plan_of
from attnproof.models.plan.steps import Attend, Map, Scan
from attnproof.models.preisach.automata import POP
from attnproof.models.preisach.machines import (
    REST,
    Control,
    PalMachine,
    multipliers,
    resting_signal,
)
from attnproof.models.preisach.ramps import Ramps, split_ramps
from attnproof.models.run.driver import Pointwise, run_embedding, run_layers, run_readout
from attnproof.models.terms import algebra
from attnproof.models.terms.letters import Word
from attnproof.models.terms.node import Term, Value, lift, names_in, variable
from attnproof.models.terms.program import Program
from attnproof.models.transformer.heads import Relay, RelayHead, ScanHead
from attnproof.models.transformer.model import LENGTH, POSITION, Transformer
from attnproof.verify.claims.argument import Argument, Obligation
from attnproof.verify.claims.claim import Claim
from attnproof.verify.claims.function import claim
from attnproof.verify.preisach.generated import Generated
from attnproof.verify.preisach.stack_heads import Case, StackHead, as_obligations
from attnproof.verify.problems.about import About
from attnproof.verify.problems.spaces import words
from attnproof.verify.runtime.limits import NotApplicableError

INDUCTION = "attnproof's induction on the steps of a machine"
_SIGNALS = variable("signal 1"), variable("signal 2")
_MOST_STEPS, _MOST_WORDS = 8, 1100  # in the search for a counterexample
_MOST_REPLAYED = 1500  # tokens times addresses; past it, only a failure gets the plain executor


def simulates_machine(machine: PalMachine) -> Argument:
    """Claim that each step of the compiled model is a step of its automaton."""
    if not isinstance(machine, PalMachine):
        raise InputError("give a compiled machine, as in simulates_machine(compile_machine(m, 16))")
    name = machine.automaton.name
    about = About(
        f"{machine.model.name} simulates {name}",
        "Fed its own output, after every two tokens the model gives the automaton's next state "
        "and the depths of its stacks. It signals no overflow between steps.",
        inputs=f"all words, and any number of steps while no stack is deeper than {machine.depth}",
        trusted=(INDUCTION,),
    )
    return Generated(about, partial(_obligations, machine), bounded=_on_short_runs(machine))


def _obligations(machine: PalMachine) -> Iterator[Obligation]:
    _require_loop(machine.model)
    wiring = _Wiring()
    _outputs(machine.model, (variable("control"), variable("letter"), *_SIGNALS), wiring)

    # A head is the sum of its relays, so those on each stack's signal can be followed apart.
    readings: dict[Scan, list[Sequence[Value]]] = {}
    for step, by_stack in wiring.relays.items():
        parts = [_stack_head(relays, machine) for relays in by_stack]
        readings[step] = [part.readings for part in parts]
        for k, part in enumerate(parts):
            if by_stack[k]:
                yield from as_obligations(
                    f"head {step.head.name!r} holds stack {k + 1}", part.cases
                )
    network = _Network(machine, readings)
    yield from as_obligations("the network makes each step", network.cases(), network.bounds)


def _stack_head(relays: tuple[Relay, ...], machine: PalMachine) -> StackHead:
    head = RelayHead("stack", (lift(0),), relays, "top")
    scan = Scan(head, head.writes).recurrence
    symbols = machine.automaton.symbols
    return _followed(scan.start, scan.step, scan.outputs["top"], symbols, machine.depth)


@lru_cache(4)
def _followed(
    start: tuple[Term, ...], step: tuple[Term, ...], top: Term, symbols: int, depth: int
) -> StackHead:
    """Both stacks, and machines with as many symbols, have the same relays."""
    return StackHead(ScanHead("stack", (lift(0),), start, step, {"top": top}), symbols, depth)


def _require_loop(model: Transformer) -> None:
    embedding, readout = model.embedding, model.readout
    shape = len(embedding.inputs), readout.kind, len(readout.terms), readout.positions
    limited = embedding.position_table is not None or model.max_length is not None
    if shape != (4, "value", 4, "tokens") or model.min_length > 1 or limited:
        raise NotApplicableError("a machine maps four numbers to four, at any number of tokens")
    if embedding.prefix or embedding.suffix or len({*model.layers}) < len(model.layers):
        raise NotApplicableError("a machine has no markers, and no layer twice")
    encodings = (term for stage in embedding.stages for term in stage.values())
    if {POSITION.payload, LENGTH.payload} & {*names_in(encodings)}:
        # One step stands for all, and its two tokens are at different positions.
        raise NotApplicableError("a machine reads neither the position nor the length")


def _outputs(model: Transformer, token: Sequence[Value], runner: Pointwise[Value]) -> list[Value]:
    row: dict[str, Value] = dict.fromkeys(model.channels, 0)
    row |= zip(model.embedding.inputs, token, strict=True)
    plan = plan_of(model)
    return run_readout(plan, run_layers(plan, run_embedding(plan, row, runner), runner), runner)


class _RelaysOnly(Pointwise[Value]):
    domain: Symbolic

    def __init__(self) -> None:
        super().__init__(Symbolic())

    def attend(self, step: Attend | Scan, stream: Mapping[str, Value]) -> Sequence[Value]:
        raise NotApplicableError(f"head {step.head.name!r} is not made of relays")


class _Wiring(_RelaysOnly):
    """Finds the relays of each head that follow each stack's signal."""

    def __init__(self) -> None:
        super().__init__()
        self.relays: dict[Scan, list[tuple[Relay, ...]]] = {}

    def scan(self, step: Scan, stream: Mapping[str, Value]) -> Sequence[Value]:
        head = step.head
        if not isinstance(head, RelayHead):
            return self.attend(step, stream)
        signals = head.program.run(self.domain, stream)
        self.relays[step] = [
            tuple(replace(r, signal=0) for r in head.relays if signals[r.signal] is u)
            for u in _SIGNALS
        ]
        if sum(map(len, self.relays[step])) != len(head.relays):
            raise NotApplicableError(f"a relay of head {head.name!r} follows no stack's signal")
        return [variable(f"head {len(self.relays)}")]


class _Network(_RelaysOnly):
    """Runs the model on signals of any depth, with its heads showing the tops in `_tops`."""

    def __init__(self, machine: PalMachine, readings: Mapping[Scan, Sequence[Sequence[Value]]]):
        super().__init__()
        self._machine, self._readings, self._tops = machine, readings, (0, 0)
        self._range = resting_signal(machine.depth), REST
        self.bounds = [(u >= self._range[0]) & (u <= self._range[1]) for u in _SIGNALS]
        self._split: dict[Map, tuple[Program, list[tuple[int, str, Ramps]]]] = {}
        self._finished: set[object] = set()

    def cases(self) -> Iterator[Case]:
        """For each state that the table can reach, each letter and each pair of tops."""
        automaton = self._machine.automaton
        numbers = {control: g for g, control in enumerate(self._machine.controls)}
        pairs = list(product(range(automaton.symbols + 1), repeat=2))
        yield "the first control is the start", numbers.get(Control(automaton.start)) == 0
        states = [automaton.start]
        for state in (state for state in states if not automaton.halts_in(state)):
            for (a, letter), tops in product(enumerate(automaton.letters), pairs):
                target, *operations = automaton.table[state, letter, *tops]
                if not all(POP <= x <= automaton.symbols for x in operations):
                    raise NotApplicableError("the table has an operation on no stack symbol")
                states += [target] * (target not in states)
                factors = map(partial(multipliers, symbols=automaton.symbols), operations, tops)
                first, second = zip(*factors, strict=True)
                middle = [u * x for u, x in zip(_SIGNALS, first, strict=True)]
                ends = [u * x for u, x in zip(middle, second, strict=True)]
                what = f"state {state!r} reading {letter!r} with the tops {tops}"
                if Control(state) not in numbers or Control(target) not in numbers:
                    raise NotApplicableError(f"the machine has no control for {what}")
                pending, *signals, overflow = self._at(tops, numbers[Control(state)], a, *_SIGNALS)
                yield f"the first token of {what}", _equal(signals, middle)
                yield "no overflow", algebra.is_zero(overflow)
                wanted = [numbers[Control(target)], *ends]
                task = pending, a, first, second, target
                if task not in self._finished:
                    self._finished.add(task)
                    # Within a step a head shows the old top or the new, so all are covered.
                    for shown in pairs:
                        found = self._at(shown, pending, a, *middle)[:3]
                        yield f"the second token of {what}", _equal(found, wanted)
        yield "every value is defined", self.domain.defined

    def _at(self, tops: Sequence[int], *token: Value) -> list[Value]:
        self._tops = tops[0], tops[1]
        return _outputs(self._machine.model, token, self)

    def scan(self, step: Scan, stream: Mapping[str, Value]) -> Sequence[Value]:
        step.head.program.run(self.domain, stream)  # its signals must be defined
        parts = zip(self._readings[step], self._tops, strict=True)
        return [algebra.total([readings[top] for readings, top in parts])]

    def map(self, step: Map, stream: Mapping[str, Value]) -> Sequence[Value]:
        if step not in self._split:
            rests, folded = split_ramps(step.reads)
            self._split[step] = Program(rests), folded
        program, folded = self._split[step]
        values = program.run(self.domain, stream)
        for place, name, ramps in folded:
            part = ramps.within(stream[name], self._span(stream[name]))
            values[place] = algebra.total([values[place], part])
        return values

    def _span(self, x: Value) -> tuple[Rational, Rational] | None:
        """The least and the greatest value of x, if it is affine in the signals."""
        constant, weights, atoms = algebra.parts(x)
        if not all(any(atom is u for u in _SIGNALS) for atom in atoms):
            return None
        ends = [sorted(weight * end for end in self._range) for weight in weights]
        return constant + sum(low for low, _ in ends), constant + sum(high for _, high in ends)


def _equal(found: Sequence[Value], wanted: Sequence[Value]) -> Value:
    return algebra.conjoin(algebra.equal(x, y) for x, y in zip(found, wanted, strict=True))


def _on_short_runs(machine: PalMachine) -> Claim:
    """The same statement, where a word lists the letter that each step reads."""
    automaton, end = machine.automaton, "end"
    while end in automaton.alphabet:
        end += "'"
    letters = end, *automaton.alphabet
    longest = min(_MOST_STEPS, int(log(_MOST_WORDS, len(letters)))) if letters[1:] else _MOST_STEPS

    @claim(w=words(letters, length=range(1, max(longest, 1) + 1)), plain=True)
    def follows(w: list[Any]) -> Any:
        decoder, state = machine.decoder(streaming=False), automaton.start
        stacks: tuple[list[int], list[int]] = [], []
        tokens, outputs, wanted = [], [[0, REST, REST, 0]], []
        for a in map(letters.index, w):
            if automaton.halts_in(state):
                break
            state = automaton.step(state, automaton.letters[a], stacks)
            if max(map(len, stacks)) > machine.depth:
                break
            for _ in range(2):
                tokens.append((outputs[-1][0], a, *outputs[-1][1:3]))
                outputs.append(decoder.step(tokens[-1]))
            wanted += _between_steps(machine, state, stacks)
        costly = len(tokens) * len(machine.table) > _MOST_REPLAYED
        if not tokens or (costly and _shown(outputs[1:]) == wanted):
            return True
        return Word(_shown(machine.model(tokens))) == wanted

    return follows


def _shown(outputs: Sequence[Sequence[Any]]) -> list[Any]:
    pairs = zip(outputs[::2], outputs[1::2], strict=True)
    return [x for first, second in pairs for x in (*second[:3], first[3])]


def _between_steps(
    machine: PalMachine, state: Hashable, stacks: Sequence[Sequence[int]]
) -> list[Rational]:
    """The control, the two signals, and the overflow that a step should give."""
    signals = [resting_signal(len(stack)) for stack in stacks]
    return [machine.controls.index(Control(state)), *signals, 0]
