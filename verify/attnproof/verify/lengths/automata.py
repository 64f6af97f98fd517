"""The finite-state route: a minimal automaton over the values that are still needed.

Each stage adds one stream, forgets what no later one reads, and minimises. A memory of the future
is guessed, and checked at the end of the word. `covers` then checks each stage by another walk.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache
from itertools import product
from math import prod
from typing import Any, NamedTuple

from attnproof.models.terms.node import Term, names_in
from attnproof.verify.engine.method import Holds
from attnproof.verify.lengths.sequential import sequential
from attnproof.verify.lengths.transducers import Pick, Row, Transducer, function_of, transducer_of
from attnproof.verify.runtime.limits import InternalError
from attnproof.verify.runtime.work import Work
from attnproof.verify.streams.statement import INDEX, SLOT, OutOfReachError, Statement

_MOST_LETTERS = 4096
_MOST_STATES = 400_000
_MOST_MEMORIES = 20_000
_MOST_DRAWN = 12
_DEAD = -1


class Automaton(NamedTuple):
    """It starts in state 0. A letter is a place in `rows`, which give each column a value."""

    columns: list[str]
    rows: list[Row]
    moves: list[dict[int, int]]
    accepting: set[int]


class Chain:
    """When a run is out of time, the next one keeps the stages that are done."""

    def __init__(self, statement: Statement) -> None:
        statement, everywhere = sequential(statement, finite_positions=True)
        machines = _in_order(
            statement, [transducer_of(s, statement, everywhere) for s in statement.streams]
        )
        if INDEX.payload in names_in([statement.goal, *(x for m in machines for x in m.reads)]):
            raise OutOfReachError("the position or the length is used as a number")
        self._statement, self._groups = statement, list(_groups(machines))
        self._words, self._checked = _words(statement), 0
        self._done: list[tuple[Stage, Automaton]] = []

    def run(self, work: Work) -> Holds | list[dict[str, Any]]:
        """A proof, or the inputs at each token of a shortest failing word."""
        statement, chain = self._statement, self._done
        automaton = chain[-1][1] if chain else self._words
        kept = {*self._words.columns, *names_in([statement.goal])}
        for group, later in self._groups[len(chain) :]:
            stage = Stage(automaton, group, kept | {*names_in(x for m in later for x in m.reads)})
            automaton = _minimal(_determinised(stage, work), work)
            chain.append((stage, automaton))
        if (word := _shortest_failure(automaton, statement.goal)) is not None:
            rows = (dict(zip(automaton.columns, row, strict=True)) for row in word)
            return [row for row in rows if not row[SLOT.payload]]
        for stage, after in chain[self._checked :]:
            if not covers(after, stage, work):
                raise InternalError(f"an automaton for {work.label} misses a word")
            self._checked += 1
        sizes = [len(after.moves) for _, after in chain]
        drawn = _drawn(statement, chain)
        return Holds(details={"certificate": {"route": "automaton", "states": sizes, **drawn}})


def _words(statement: Statement) -> Automaton:
    """The markers, around one token or more."""
    ranges = [v.values or range(0) for v in statement.inputs]
    if (
        statement.parameters
        or not all(ranges)
        or prod(r[-1] - r[0] + 1 for r in ranges) > _MOST_LETTERS
    ):
        raise OutOfReachError("its inputs are numbers")
    letters = list(product(*ranges))
    slots = [*range(-statement.before, 0), 0, *range(1, statement.after + 1)]
    rows, moves = list[Row](), list[dict[int, int]]()
    for k, slot in enumerate(slots):
        own = [(slot, *letter) for letter in (letters[:1] if slot else letters)]
        moves.append(dict.fromkeys(range(len(rows), len(rows) + len(own)), k + 1))
        rows += own
    moves.append({})
    moves[statement.before + 1] |= moves[statement.before]
    return Automaton([SLOT.payload, *(v.name for v in statement.inputs)], rows, moves, {len(slots)})


def _in_order(statement: Statement, machines: Sequence[Transducer]) -> list[Transducer]:
    """Depth first from the goal, so that few values are needed at once."""
    source = {x.payload: k for k, machine in enumerate(machines) for x in machine.names}

    def sources(terms: Sequence[Term]) -> Iterator[int]:
        return iter(sorted({source[x] for x in names_in(terms) if x in source}, reverse=True))

    order, seen, stack = [], set(), [(-1, sources([statement.goal]))]
    while stack:
        k = next((k for k in stack[-1][1] if k not in seen), None)
        if k is None:
            order.append(stack.pop()[0])
        else:
            seen.add(k)
            stack.append((k, sources(machines[k].reads)))
    return [machines[k] for k in order[:-1]]


def _groups(machines: list[Transducer]) -> Iterator[tuple[list[Transducer], list[Transducer]]]:
    """Each machine with the plain terms that follow it, and the machines that are left."""
    starts = [k for k, m in enumerate(machines) if not k or type(m) is not Transducer]
    for start, end in zip(starts, [*starts[1:], len(machines)], strict=False):
        yield machines[start:end], machines[end:]


class Stage:
    """The words of `source` with a group's values added, as an automaton that guesses.

    Its state is that of the source, with the numbers of a memory of the past and of the future.
    """

    def __init__(self, source: Automaton, group: Sequence[Transducer], needed: set[str]) -> None:
        self.source, self._machine = source, group[0]
        view = function_of(group[0].reads, source.columns)
        self._seen = [view(row) for row in source.rows]
        if isinstance(self._machine, Pick):
            self._machine.expect(self._seen)
        names = [*source.columns, *(x.payload for x in group[0].names)]
        self._terms: list[Callable[[Row], Row]] = []
        for plain in group[1:]:
            self._terms.append(function_of(plain.reads, names))
            names += [x.payload for x in plain.names]
        self._kept = [k for k, name in enumerate(names) if name in needed]
        self.columns = [names[k] for k in self._kept]
        self.letters: dict[Row, int] = {}
        self._pasts, self._futures = (
            _Numbering(self._machine.past),
            _Numbering(self._machine.future),
        )
        self._later: dict[tuple[int, Row], list[int]] = {}
        for k, future in enumerate(self._futures.items):
            for x in dict.fromkeys(self._seen):
                earlier = self._futures.number(self._machine.backward(future, x))
                self._later.setdefault((earlier, x), []).append(k)
        self.starts = [(0, 0, k) for k in range(len(self._futures.items))]
        self.moves, self._letter = cache(self._moves), cache(self._written)

    def accepts(self, state: tuple[int, int, int]) -> bool:
        return not state[2] and state[0] in self.source.accepting

    def _moves(self, past: int, future: int, letter: int) -> list[tuple[int, int, int]]:
        """Each (letter written, past, future) that can follow."""
        x, machine, memory = self._seen[letter], self._machine, self._pasts.items[past]
        if (guesses := self._later.get((future, x))) is None:
            return []
        after = self._pasts.number(machine.forward(memory, x))
        return [
            (self._letter(letter, values), after, guess)
            for guess in guesses
            for values in machine.results(memory, self._futures.items[guess], x)
        ]

    def _written(self, letter: int, values: Row) -> int:
        row = self.source.rows[letter] + values
        for terms in self._terms:
            row += terms(row)
        return self.letters.setdefault(tuple(row[k] for k in self._kept), len(self.letters))


class _Numbering:
    def __init__(self, first: Hashable) -> None:
        self.items, self._numbers = [first], {first: 0}

    def number(self, item: Hashable) -> int:
        if self._numbers.setdefault(item, len(self.items)) == len(self.items):
            self.items.append(item)
            if len(self.items) > _MOST_MEMORIES:
                raise OutOfReachError(f"a head or fold has more than {_MOST_MEMORIES:,} states")
        return self._numbers[item]


def _determinised(stage: Stage, work: Work) -> Automaton:
    subsets, moves = [frozenset(stage.starts)], []
    number, old, follow = {subsets[0]: 0}, stage.source.moves, stage.moves
    for subset in subsets:
        targets: dict[int, set[tuple[int, int, int]]] = {}
        for state, past, future in subset:
            for letter, to in old[state].items():
                for written, after, guess in follow(past, future, letter):
                    targets.setdefault(written, set()).add((to, after, guess))
        row = {}
        for written, target in targets.items():
            row[written] = number.setdefault(frozen := frozenset(target), len(subsets))
            if row[written] == len(subsets):
                subsets.append(frozen)
        moves.append(row)
        work.check_time()
        if len(subsets) > _MOST_STATES:
            raise OutOfReachError(f"the automaton has more than {_MOST_STATES:,} states")
    accepting = {k for k, subset in enumerate(subsets) if any(map(stage.accepts, subset))}
    return Automaton(stage.columns, list(stage.letters), moves, accepting)


def _minimal(automaton: Automaton, work: Work) -> Automaton:
    """Hopcroft's refinement, over the states from which a word can still end."""
    moves, accepting = automaton.moves, automaton.accepting
    sources: list[list[tuple[int, int]]] = [[] for _ in moves]
    for state, row in enumerate(moves):
        for letter, to in row.items():
            sources[to].append((letter, state))
    live, todo = set(accepting), list(accepting)
    for state in todo:
        new = {source for _, source in sources[state]} - live
        live |= new
        todo += new
    blocks = [block for block in (set(accepting), live - accepting) if block]
    block_of = {state: k for k, block in enumerate(blocks) for state in block}
    waiting = list(range(len(blocks)))
    while waiting:
        work.check_time()
        entering: dict[int, list[int]] = {}
        for state in blocks[waiting.pop()]:
            for letter, source in sources[state]:
                entering.setdefault(letter, []).append(source)
        for states in entering.values():
            hit: dict[int, set[int]] = {}
            for state in states:
                hit.setdefault(block_of[state], set()).add(state)
            for k, part in hit.items():
                if len(part) < len(blocks[k]):
                    blocks[k] -= part
                    small, blocks[k] = sorted((part, blocks[k]), key=len)
                    block_of.update(dict.fromkeys(small, len(blocks)))
                    waiting.append(len(blocks))
                    blocks.append(small)
    order = sorted(range(len(blocks)), key=lambda k: k != block_of[0])
    place = {k: new for new, k in enumerate(order)}
    rows = (moves[next(iter(blocks[k]))] for k in order)
    merged = [{x: place[block_of[to]] for x, to in row.items() if to in live} for row in rows]
    used = {x: k for k, x in enumerate(sorted({x for row in merged for x in row}))}
    return Automaton(
        automaton.columns,
        [automaton.rows[x] for x in used],
        [{used[x]: to for x, to in row.items()} for row in merged],
        {place[block_of[state]] for state in accepting},
    )


def covers(automaton: Automaton, stage: Stage, work: Work) -> bool:
    """Whether it accepts every word of the stage. This trusts nothing of how it was made."""
    letters = {row: k for k, row in enumerate(automaton.rows)}
    own = [letters.get(row) for row in stage.letters]
    todo = [(start, 0) for start in stage.starts]
    seen = set(todo)
    for (state, past, future), mirror in todo:
        work.check_time()
        if stage.accepts((state, past, future)) and mirror not in automaton.accepting:
            return False
        row: dict[Any, int] = {} if mirror == _DEAD else automaton.moves[mirror]
        for letter, to in stage.source.moves[state].items():
            for written, after, guess in stage.moves(past, future, letter):
                if (pair := ((to, after, guess), row.get(own[written], _DEAD))) not in seen:
                    seen.add(pair)
                    todo.append(pair)
    return True


def _shortest_failure(automaton: Automaton, goal: Term) -> list[Row] | None:
    holds = function_of([goal], automaton.columns)
    reached: dict[int, tuple[int, int] | None] = {0: None}
    todo = [0]
    for state in todo:
        for letter, to in automaton.moves[state].items():
            if to in automaton.accepting and not holds(automaton.rows[letter])[0]:
                word = [letter]
                while (link := reached[state]) is not None:
                    state, letter = link
                    word.append(letter)
                return [automaton.rows[letter] for letter in reversed(word)]
            if to not in reached:
                reached[to] = state, letter
                todo.append(to)
    return None


def _drawn(statement: Statement, chain: Sequence[tuple[Stage, Automaton]]) -> dict[str, Any]:
    """The last automaton as plain data, if it is small enough to look at."""
    if not chain or len((last := chain[-1][1]).moves) > _MOST_DRAWN:
        return {}

    def text(row: Row) -> str:
        slot, *inputs = row[: 1 + len(statement.inputs)]
        token = statement.tokens[inputs[0]] if statement.tokens else ",".join(map(str, inputs))
        values = ",".join(str(x + 0) for x in row[1 + len(inputs) :])
        return f"{'marker' if slot else token} / {values}"

    shown = last.columns[1 + len(statement.inputs) :]
    edges = [
        [s, text(last.rows[x]), to] for s, row in enumerate(last.moves) for x, to in row.items()
    ]
    return {"values": [statement.labels[name] for name in shown], "edges": edges}
