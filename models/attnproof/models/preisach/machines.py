"""Compiles a two-stack automaton to one PAL layer, whose relays hold the stacks.

At depth d a stack's signal rests at 2^-(d+1). A push makes it dip to a level that encodes the
symbol and come back half as high, which nests a pair of extrema. A pop doubles it, which wipes
that pair. The code is the new symbol minus the old top, so the head's sum telescopes to the top.

A step takes two tokens, and each multiplies the signal by a factor. With K symbols, pushing s onto
the top y has the factors -c and -1/(2c), where c = (3K + s - y)/(4K). A pop has 2 and 1, and a keep
1 and 1. Each level has at most 4K relays. Between steps a token carries only the state and the two
depths. The ReLU layer interpolates the transition table, with at most 6 units for each combination
of control, letter and tops.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product
from typing import Any, NamedTuple, TypeAlias

from attnproof.models.errors import InputError
from attnproof.models.numbers import Rational, ratio
from attnproof.models.preisach.automata import EMPTY, KEEP, POP, MachineRun, TwoStackAutomaton
from attnproof.models.preisach.decoding import Decoder, FoldedStepper
from attnproof.models.preisach.ramps import interpolate
from attnproof.models.replay.terms import leave
from attnproof.models.terms.letters import Token
from attnproof.models.terms.node import Op, variable, walk
from attnproof.models.transformer.heads import Relay, RelayHead
from attnproof.models.transformer.model import Embedding, Layer, Readout, Transformer

DEFAULT_DEPTH = 64
MAX_DEPTH = 4096
MAX_ADDRESSES = 200_000
REST = ratio(1, 2)  # the signal of an empty stack

# From (control, letter, top, top) to the next control and the two signals' multipliers.
Table: TypeAlias = dict[tuple[int, ...], tuple[int, Rational, Rational]]


class DepthExceededError(InputError):
    """A stack grew past the depth that the relays support."""


class Control(NamedTuple):
    """What the fed-back whole number stands for. A step takes two ticks."""

    state: Hashable
    pending: tuple[Rational, Rational] | None = None  # on a second tick, the signals' multipliers


def stack_relays(symbols: int, depth: int, *, signal: int = 0, scale: int = 1) -> list[Relay]:
    """Relays whose sum is `scale` times the top symbol, for stacks of at most `depth` symbols."""
    relays = []
    for level, code in product(range(1, depth + 1), range(1, 2 * symbols + 1)):
        height, weight = ratio(1, 2**level), scale * (1 - symbols if code == 1 else 1)
        beta = -_dip(code, symbols) * height
        if weight:
            relays.append(Relay(ratio(height, 2), beta, weight, signal))
            relays.append(Relay(height, beta, -weight, signal))
    return relays


def _dip(code: int, symbols: int) -> Rational:
    return ratio(2 * symbols + code, 4 * symbols)


def multipliers(operation: int, top: int, symbols: int) -> tuple[Rational, Rational]:
    """What a stack's signal is multiplied by on the two ticks of an operation."""
    if operation == KEEP or (operation == POP and top == EMPTY):
        return 1, 1
    if operation == POP:
        return 2, 1
    dip = _dip(operation - top + symbols, symbols)
    return -dip, ratio(-1, 2 * dip)


@dataclass(frozen=True, eq=False)
class PalMachine:
    """`model` takes (control, letter, u1, u2) and gives the next (control, u1, u2), and `overflow`.

    `overflow` is positive if the token's signals are deeper than `depth`. `table` is what the
    network interpolates.
    """

    automaton: TwoStackAutomaton
    model: Transformer
    depth: int
    controls: Sequence[Control]
    table: Table

    @property
    def relay_count(self) -> int:
        return sum(len(head.relays) for head in self.model.heads() if isinstance(head, RelayHead))

    @property
    def relu_count(self) -> int:
        return sum(term.op is Op.RELU for term in walk(self.model.terms()))

    @cached_property
    def _fresh(self) -> Decoder:
        return Decoder(self.model)

    @cached_property
    def _fresh_relays(self) -> FoldedStepper:
        return FoldedStepper(self.model)

    def decoder(self, *, streaming: bool = True) -> FoldedStepper:
        """Before any token. Without `streaming` it follows each relay, and keeps no stack."""
        return (self._fresh if streaming else self._fresh_relays).fork()

    def tokens(self, word: Iterable[Token] = ()) -> Iterator[tuple[Rational, ...]]:
        """The tokens of the autoregressive loop, the last with a halting control."""
        return self._loop(word, self.decoder(), check_depth=True)

    def run(
        self,
        word: Iterable[Token] = (),
        max_steps: int = 100_000,
        *,
        check_depth: bool = True,
        streaming: bool = True,
    ) -> MachineRun:
        """Feed the model its own output until it halts, in exact arithmetic.

        `check_depth=False` ignores `overflow`, to show what finitely many relays get wrong.
        """
        if max_steps < 0:
            raise InputError("the number of steps cannot be negative")
        decoder, visits, lowest = self.decoder(streaming=streaming), Counter[Hashable](), REST
        for token in islice(self._loop(word, decoder, check_depth), 0, 2 * max_steps + 1, 2):
            state, lowest = self.controls[int(token[0])].state, min(lowest, *token[2:])
            visits[state] += 1
        visits -= Counter([state])  # no step began at the last token
        stacks = [self._contents(decoder, token[2:], k) for k in range(2)]
        return self.automaton.ended(state, _depth_at(lowest), stacks, visits)

    def _loop(
        self, word: Iterable[Token], decoder: FoldedStepper, check_depth: bool
    ) -> Iterator[tuple[Rational, ...]]:
        automaton, (control, u1, u2) = self.automaton, (0, REST, REST)
        for step, letter in enumerate(automaton.reading(word)):
            for _ in range(2):
                token = control, automaton.letters.index(letter), u1, u2
                control, u1, u2, overflow = decoder.step(token)
                if overflow and check_depth and token[0] in self._between_steps:
                    raise DepthExceededError(
                        f"step {step} of {automaton.name} takes stack {1 + (token[3] < token[2])} "
                        f"past the depth of {self.depth} that the relays support; raise the depth"
                    )
                yield token
                if token[0] in self._halting:
                    return

    @cached_property
    def _between_steps(self) -> set[int]:
        return {g for g, control in enumerate(self.controls) if control.pending is None}

    @cached_property
    def _halting(self) -> set[int]:
        return {g for g in self._between_steps if self.automaton.halts_in(self.controls[g].state)}

    def _contents(self, decoder: FoldedStepper, resting: Sequence[Rational], k: int) -> list[int]:
        """Read a stack out of the relays, by popping a copy of them."""
        decoder, signals, symbols = decoder.fork(), list(resting), []
        while signals[k] < REST:
            decoder.take((0, 0, *signals))
            tops = [leave(decoder.row[head.writes[0]]) for head in self.model.heads()]
            symbols.append((tops if tops[1:] else divmod(tops[0], self.automaton.symbols + 1))[k])
            signals[k] *= 2
        return symbols[::-1]


def resting_signal(depth: int) -> Rational:
    """That of a stack of this depth, between steps."""
    return ratio(REST, 2**depth)


def _depth_at(signal: Rational) -> int:
    return signal.denominator.bit_length() - 2


def compile_machine(
    automaton: TwoStackAutomaton, depth: int = DEFAULT_DEPTH, *, vector: bool = False
) -> PalMachine:
    """One PAL layer and one hidden ReLU layer: a head for each stack, or one vector head."""
    if not isinstance(depth, int) or not 1 <= depth <= MAX_DEPTH:
        raise InputError(f"the depth is a whole number from 1 to {MAX_DEPTH:,}, not {depth!r}")
    controls, table = _tabulate(automaton)
    symbols, letters = automaton.symbols, len(automaton.letters)
    inputs = "control", "letter", "u1", "u2"
    control, letter, *signals = map(variable, inputs)
    if vector:
        relays = stack_relays(symbols, depth, scale=symbols + 1)
        relays += stack_relays(symbols, depth, signal=1)
        heads = [RelayHead("stacks", tuple(signals), tuple(relays), "tops")]
        tops = variable("tops")
    else:
        relays = stack_relays(symbols, depth)
        heads = [
            RelayHead(f"stack {k}", (u,), tuple(relays), f"top{k}")
            for k, u in enumerate(signals, 1)
        ]
        tops = (symbols + 1) * variable("top1") + variable("top2")

    def address(g: Any, a: Any, both_tops: Any) -> Any:
        """Four apart, so that a signal in [-1, 1] can ride on it."""
        return 4 * ((g * letters + a) * (symbols + 1) ** 2 + both_tops)

    rows = [(address(g, a, (symbols + 1) * y1 + y2), row) for (g, a, y1, y2), row in table.items()]
    here = address(control, letter, tops)
    affine = {"address": here, "v1": here + signals[0], "v2": here + signals[1]}
    network = {"control": interpolate(variable("address"), [(z, row[0]) for z, row in rows])}
    for k in (1, 2):
        ends = [(z + side, side * row[k]) for z, row in rows for side in (-1, 1)]
        network[f"u{k}"] = interpolate(variable(f"v{k}"), ends)
    floor = resting_signal(depth)
    first, second = (interpolate(u, [(-floor, 0), (0, 2), (floor, 0)]) for u in signals)
    network["overflow"] = first + second
    model = Transformer(
        (*inputs, "overflow", *(head.output for head in heads)),
        Embedding(inputs=inputs),
        (Layer(tuple(heads), (affine, network)),),
        Readout("value", tuple(map(variable, network)), "tokens"),
        f"pal-{automaton.name}",
    )
    return PalMachine(automaton, model, depth, controls, table)


def _tabulate(
    automaton: TwoStackAutomaton,
) -> tuple[list[Control], Table]:
    """The reachable controls, the start first, and what each does on one tick."""
    controls, tops = [Control(automaton.start)], range(automaton.symbols + 1)
    numbers = {controls[0]: 0}
    table: Table = {}
    for g, (state, pending) in enumerate(controls):
        for (a, letter), y1, y2 in product(enumerate(automaton.letters), tops, tops):
            if pending is not None or automaton.halts_in(state):
                following, now = Control(state), pending or (1, 1)
            else:
                target, op1, op2 = automaton.table[state, letter, y1, y2]
                first = multipliers(op1, y1, automaton.symbols)
                second = multipliers(op2, y2, automaton.symbols)
                following, now = Control(target, (first[1], second[1])), (first[0], second[0])
            if following not in numbers:
                numbers[following] = len(controls)
                controls.append(following)
            table[g, a, y1, y2] = numbers[following], *now
        if len(table) > MAX_ADDRESSES:
            raise InputError(f"the network is past the limit of {MAX_ADDRESSES:,} addresses")
    return controls, table
