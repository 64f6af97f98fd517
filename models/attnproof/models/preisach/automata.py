"""Two-stack automata, and Turing machines as two-stack automata."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice, product, repeat
from string import ascii_uppercase
from types import EllipsisType
from typing import Any, TypeAlias

from attnproof.models.errors import InputError
from attnproof.models.terms.letters import Token, check_alphabet, outside_alphabet

KEEP, POP = 0, -1  # any other operation pushes that symbol
EMPTY = 0  # the top of an empty stack
END = None  # read for ever once the word is over

Situation: TypeAlias = tuple[
    Any, Token | EllipsisType | None, int | EllipsisType, int | EllipsisType
]
Action: TypeAlias = tuple[Hashable, int, int]

MAX_SITUATIONS = 100_000


@dataclass(frozen=True)
class MachineRun:
    """How a run ended. Each stack is listed from its bottom."""

    state: Hashable
    halted: bool  # otherwise it used up its steps
    accepted: bool
    steps: int
    greatest_depth: int
    stacks: tuple[tuple[int, ...], tuple[int, ...]]
    visits: Mapping[Hashable, int]  # how many steps began in each state


class TwoStackAutomaton:
    """Each step reads one letter and both tops, then keeps, pops or pushes on each stack.

    `rules` maps (state, letter, top 1, top 2) to (state, operation 1, operation 2). `...` matches
    anything, and the first rule that matches applies. Stack symbols are 1 to `symbols`.
    The machine halts on entering `accept` or `reject`.
    """

    def __init__(
        self,
        rules: Mapping[Situation, Action],
        *,
        start: Hashable,
        symbols: int,
        alphabet: Iterable[Token] = (),
        accept: Hashable = "accept",
        reject: Hashable = "reject",
        name: str = "automaton",
    ) -> None:
        letters = tuple(alphabet)
        self.alphabet = letters and check_alphabet(letters)
        self.letters: tuple[Token | None, ...] = (END, *self.alphabet)
        self.start, self.symbols, self.name = start, symbols, name
        self.accept, self.reject = accept, reject
        if not isinstance(symbols, int) or symbols < 1 or accept == reject:
            raise InputError("an automaton needs symbols >= 1, and two different halting states")
        for situation, action in rules.items():
            self._check_rule(situation, action)
        named = [start, *(rule[0] for rule in rules), *(action[0] for action in rules.values())]
        self.states = tuple(q for q in dict.fromkeys(named) if q not in (..., accept, reject))
        tops = range(symbols + 1)
        if len(self.states) * len(self.letters) * len(tops) ** 2 > MAX_SITUATIONS:
            raise InputError(f"the transition table is past the limit of {MAX_SITUATIONS:,} rows")
        ranges: tuple[Sequence[Any], ...] = (self.states, self.letters, tops, tops)
        self.table: dict[tuple[Any, ...], Action] = {}
        for situation, action in rules.items():
            matches = [
                every if x is ... else [x] for x, every in zip(situation, ranges, strict=True)
            ]
            for each in product(*matches):
                self.table.setdefault(each, action)
        for state, letter, first, second in product(*ranges):
            if (state, letter, first, second) not in self.table:
                reading = "the end of the word" if letter is END else repr(letter)
                raise InputError(
                    f"the transition table has no rule for state {state!r} reading {reading} "
                    f"with the tops ({first}, {second})"
                )

    def _check_rule(self, situation: Any, action: Any) -> None:
        def fault(cause: str) -> InputError:
            return InputError(f"the rule for {situation!r} {cause}".replace("Ellipsis", "..."))

        if not all(isinstance(x, tuple) for x in (situation, action)) or (
            len(situation),
            len(action),
        ) != (4, 3):
            raise fault("must map (state, letter, top, top) to (state, operation, operation)")
        if situation[0] in (self.accept, self.reject):
            raise fault("leaves a halting state")
        if situation[1] not in (..., *self.letters):
            raise fault(f"reads a letter outside the alphabet {list(self.alphabet)}")
        if not all(x is ... or x in range(self.symbols + 1) for x in situation[2:]):
            raise fault(f"has a top outside 0 (empty) to {self.symbols}")
        if action[0] is ... or not all(
            type(x) is int and POP <= x <= self.symbols for x in action[1:]
        ):
            raise fault(f"needs a state, then twice KEEP, POP or a symbol from 1 to {self.symbols}")

    def halts_in(self, state: Hashable) -> bool:
        return state in (self.accept, self.reject)

    def reading(self, word: Iterable[Token]) -> Iterator[Token | None]:
        """The letter that each step reads."""
        letters = list(word)
        for letter in letters:
            if letter not in self.alphabet:
                raise outside_alphabet(letter, self.alphabet)
        return chain(letters, repeat(END))

    def step(self, state: Hashable, letter: Token | None, stacks: Sequence[list[int]]) -> Hashable:
        """Changes the stacks in place, and gives the next state."""
        tops = [stack[-1] if stack else EMPTY for stack in stacks]
        following, *operations = self.table[state, letter, *tops]
        for stack, operation in zip(stacks, operations, strict=True):
            if operation == POP:
                del stack[-1:]
            elif operation != KEEP:
                stack.append(operation)
        return following

    def run(self, word: Iterable[Token] = (), max_steps: int = 100_000) -> MachineRun:
        """The machine itself, with lists for stacks."""
        state, deepest, visits = self.start, 0, Counter[Hashable]()
        stacks: tuple[list[int], list[int]] = [], []
        for letter in islice(self.reading(word), max_steps):
            if self.halts_in(state):
                break
            visits[state] += 1
            state = self.step(state, letter, stacks)
            deepest = max(deepest, *map(len, stacks))
        return self.ended(state, deepest, stacks, visits)

    def ended(
        self,
        state: Hashable,
        deepest: int,
        stacks: Sequence[Sequence[int]],
        visits: Counter[Hashable],
    ) -> MachineRun:
        contents = tuple(stacks[0]), tuple(stacks[1])
        halted, accepted = self.halts_in(state), state == self.accept
        return MachineRun(state, halted, accepted, visits.total(), deepest, contents, dict(visits))


class TuringMachine(TwoStackAutomaton):
    """From text such as `1RB1LB_1LA1RH`, started on a blank tape. H or Z halts.

    Stack 1 is the tape to the left, and stack 2 has the scanned cell on top. Tape symbol s is
    stack symbol s + 1. A move to the right takes one step, and a move to the left three.
    """

    def __init__(self, text: str) -> None:
        moves = _parse_moves(text)
        symbols = 1 + max(read for _, read in moves)
        rules: dict[Situation, Action] = {}
        for (state, read), (written, direction, following) in moves.items():
            for left, scanned in product(
                range(symbols + 1), {read + 1, read + 1 if read else EMPTY}
            ):
                if direction == "R":
                    rules[state, ..., left, scanned] = following, written + 1, POP
                    continue
                writing = "write", written + 1, max(left, 1), following
                shifting = "shift", max(left, 1), following
                rules[state, ..., left, scanned] = writing, POP, POP
                rules[writing, ..., ..., ...] = shifting, KEEP, written + 1
                rules[shifting, ..., ..., ...] = following, KEEP, max(left, 1)
        super().__init__(rules, start="A", symbols=symbols, accept="halt", name=text.strip())

    @staticmethod
    def moves(run: MachineRun) -> int:
        """The Turing machine's own count of steps."""
        return sum(count for state, count in run.visits.items() if isinstance(state, str))

    @staticmethod
    def tape(run: MachineRun) -> tuple[int, ...]:
        """The cells that were visited, from the left."""
        # Part way through a move to the left, the state holds cells that are on neither stack.
        held = reversed(run.state[1:-1]) if isinstance(run.state, tuple) else ()
        return tuple(symbol - 1 for symbol in (*run.stacks[0], *held, *reversed(run.stacks[1])))

    @staticmethod
    def marks(run: MachineRun) -> int:
        return sum(map(bool, TuringMachine.tape(run)))


def _parse_moves(text: str) -> dict[tuple[str, int], tuple[int, str, str]]:
    rows = [re.sub(r"\s", "", row) for row in text.strip().upper().split("_")]
    states = list(ascii_uppercase[: len(rows)])
    symbols = max(2, *(-(-len(row) // 3) for row in rows))
    if len(rows) > 25 or symbols > 10:
        raise InputError(
            "a Turing machine has at most 25 states and 10 symbols, with _ between states"
        )
    moves = {}
    for state, row in zip(states, rows, strict=True):
        for read in range(symbols):
            entry, place = row[3 * read : 3 * read + 3], f"state {state} reading {read}"
            if not entry.strip("-"):
                raise InputError(f"{place} has no transition; to halt there, write 1RZ")
            if not re.fullmatch("[0-9][LR][A-Z]", entry):
                raise InputError(
                    f"{place}: {entry!r} is not a digit, L or R, and a state, as in 1RB"
                )
            if int(entry[0]) >= symbols:
                raise InputError(f"{place} writes {entry[0]}, which no state has a transition for")
            if entry[2] not in (*states, "H", "Z"):
                raise InputError(f"{place} goes to state {entry[2]}, which has no transitions")
            moves[state, read] = int(entry[0]), entry[1], entry[2] if entry[2] in states else "halt"
    return moves


def anbncn() -> TwoStackAutomaton:
    """Accepts aⁿbⁿcⁿ, n >= 0."""
    rules: dict[Situation, Action] = {
        ("a", "a", ..., ...): ("a", 1, KEEP),
        ("a", "b", 1, ...): ("b", POP, 1),
        ("b", "b", 1, ...): ("b", POP, 1),
        ("b", "c", EMPTY, 1): ("c", KEEP, POP),
        ("c", "c", EMPTY, 1): ("c", KEEP, POP),
        (..., END, EMPTY, EMPTY): ("accept", KEEP, KEEP),
        (..., ..., ..., ...): ("reject", KEEP, KEEP),
    }
    return TwoStackAutomaton(rules, start="a", symbols=1, alphabet="abc", name="anbncn")


def palindromes() -> TwoStackAutomaton:
    """Accepts w#reverse(w) for w over {1, 2}. It cannot get by with counting."""
    rules: dict[Situation, Action] = {
        ("store", "1", ..., ...): ("store", 1, KEEP),
        ("store", "2", ..., ...): ("store", 2, KEEP),
        ("store", "#", ..., ...): ("match", KEEP, KEEP),
        ("match", "1", 1, ...): ("match", POP, KEEP),
        ("match", "2", 2, ...): ("match", POP, KEEP),
        ("match", END, EMPTY, ...): ("accept", KEEP, KEEP),
        (..., ..., ..., ...): ("reject", KEEP, KEEP),
    }
    return TwoStackAutomaton(rules, start="store", symbols=2, alphabet="12#", name="palindromes")
