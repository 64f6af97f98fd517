"""A formula of EFO over finitely many levels, as a minimal automaton with outputs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, TypeAlias

from attnproof.models.errors import InputError
from attnproof.models.numbers import Rational
from attnproof.models.preisach.logic.syntax import Expression, connective
from attnproof.models.preisach.stack import stack_of

MAX_STATES = 20_000

# A level, and the variables that stand at its position.
_Letter: TypeAlias = tuple[Rational, frozenset[str]]


@dataclass(frozen=True)
class Automaton:
    """Minimal and deterministic. It starts in state 0. An output is a truth value or a number."""

    moves: Sequence[Mapping[Any, int]]
    outputs: Sequence[Any]


def _explore(
    letters: Sequence[Any],
    start: Any,
    step: Callable[[Any, Any], Any],
    output: Callable[[Any], Any],
) -> Automaton:
    states, numbers, rows = [start], {start: 0}, []
    for state in states:
        targets = [step(state, letter) for letter in letters]
        for target in targets:
            if numbers.setdefault(target, len(states)) == len(states):
                states.append(target)
        rows.append([numbers[target] for target in targets])
        if len(states) > MAX_STATES:
            raise InputError(f"its automaton is past the limit of {MAX_STATES:,} states")
    final, classes = [output(state) for state in states], [0] * len(states)
    while True:
        seen: dict[Hashable, int] = {}
        refined = [
            seen.setdefault((final[q], classes[q], *(classes[r] for r in row)), len(seen))
            for q, row in enumerate(rows)
        ]
        if refined == classes:
            break
        classes = refined
    members = [classes.index(c) for c in range(len(seen))]
    moves = [{a: classes[r] for a, r in zip(letters, rows[q], strict=True)} for q in members]
    return Automaton(moves, [final[q] for q in members])


def _marked(e: Expression, levels: Sequence[Rational]) -> Automaton:
    """Right on the words in which each free variable marks exactly one position."""
    subsets = [
        frozenset(c) for k in range(len(e.free) + 1) for c in combinations(sorted(e.free), k)
    ]
    letters = [(level, marks) for level in levels for marks in subsets]
    if len(letters) > MAX_STATES:
        raise InputError("it has too many variables in one subformula")
    if e.kind in ("sample", "before", "live"):
        return _explore(letters, *_atom(e))
    inner = [_marked(part, levels) for part in e.parts]

    def step(qs: Sequence[int], letter: _Letter) -> tuple[int, ...]:
        parts = zip(inner, qs, e.parts, strict=True)
        return tuple(m.moves[q][letter[0], letter[1] & part.free] for m, q, part in parts)

    def outputs(qs: Sequence[int]) -> list[Any]:
        return [m.outputs[q] for m, q in zip(inner, qs, strict=True)]

    start = (0,) * len(inner)
    if e.kind not in ("exists", "sum"):
        return _explore(letters, start, step, lambda qs: connective(e, outputs(qs)))
    bound = frozenset(e.names)
    with_bound = [(level, marks | extra) for level, marks in letters for extra in (marks, bound)]

    def share(qs: Sequence[int]) -> Any:
        holds, *term = outputs(qs)
        return holds and term[0] if term else holds

    return _quantified(_explore(with_bound, start, step, share), letters, bound, e.kind == "sum")


def _atom(e: Expression) -> tuple[Any, Callable[[Any, _Letter], Any], Callable[[Any], Any]]:
    """Its first state, its step and its output. The state is None until a mark is read."""
    if e.kind == "sample":
        return None, lambda s, a: a[0] if s is None and a[1] else s, lambda s: s or 0
    if e.kind == "before":
        first, second = e.names
        return None, lambda s, a: s or a[1] or None, lambda s: s == {first} != {second}

    def step(state: Any, letter: _Letter) -> Any:
        stack, place = state
        stack = stack_of([*stack, letter[0]])
        top = len(stack) - 1
        return stack, top if letter[1] else place if place is not None and place < top else None

    return ((), None), step, lambda state: state[1] is not None


def _quantified(
    body: Automaton, letters: Sequence[_Letter], bound: frozenset[str], counts: bool
) -> Automaton:
    """Follows the body without the bound variable, and once for each position that it may take."""
    matters = {q for q, output in enumerate(body.outputs) if output}
    while more := {
        q
        for q, row in enumerate(body.moves)
        if q not in matters and any(row[a] in matters for a in letters)
    }:
        matters |= more

    def step(state: Any, letter: _Letter) -> Any:
        unplaced, placed = state
        later = Counter([body.moves[unplaced][letter[0], letter[1] | bound]])
        for q, count in placed:
            later[body.moves[q][letter]] += count
        kept = frozenset((q, n if counts else 1) for q, n in later.items() if q in matters)
        return body.moves[unplaced][letter], kept

    def output(state: Any) -> Any:
        shares = [count * body.outputs[q] for q, count in state[1]]
        return sum(shares) if counts else any(shares)

    return _explore(letters, (0, frozenset()), step, output)


def on_positions(closed: Expression, levels: Sequence[Rational]) -> Automaton:
    """Its letters are the levels, and variables range over every position."""
    marked = _marked(closed, levels)
    return Automaton(
        [{a: row[a, frozenset()] for a in levels} for row in marked.moves], marked.outputs
    )


def on_extrema(closed: Expression, levels: Sequence[Rational]) -> Automaton:
    """Feeds that one the turning points. The latest sample waits until it is one."""
    words = on_positions(closed, levels)

    def step(state: Any, x: Rational) -> Any:
        q, latest, rising = state
        if latest is None or x == latest:
            return q, x, rising
        return q if rising == (x > latest) else words.moves[q][latest], x, x > latest

    def output(state: Any) -> Any:
        if state[1] is None:
            return 0 if closed.is_term else False
        return words.outputs[words.moves[state[0]][state[1]]]

    return _explore(levels, (0, None, None), step, output)
