"""The meaning of a formula on a signal of unknown length, as a fold along it."""

from collections.abc import Callable, Sequence
from itertools import pairwise, product
from typing import Any

from attnproof.models.errors import InputError, SymbolicUseError
from attnproof.models.numbers import Rational, ratio
from attnproof.models.preisach.logic.automaton import Automaton, on_extrema, on_positions
from attnproof.models.preisach.logic.syntax import Expression, connective, threshold, walk
from attnproof.models.terms import algebra
from attnproof.models.terms.functions import any_of, as_number, keeping, lookup, total, where
from attnproof.models.terms.letters import Letter
from attnproof.models.terms.node import Term, Value, lift


def fold_temporal(formula: Expression, signal: Any) -> Term:
    """The state has the truth of each `since`."""
    parts = list(walk(formula))
    memories = [e for e in parts if e.kind == "since"]

    def values(
        x: object, since: Callable[[Expression, list[Value]], Value]
    ) -> dict[Expression, Value]:
        found: dict[Expression, Value] = {}
        for e in parts:
            below = [found[part] for part in e.parts]
            meaning = since if e.kind == "since" else connective
            found[e] = as_number(x) if e.kind == "sample" else meaning(e, below)
        return found

    def step(state: Sequence[Term], x: object) -> list[Value]:
        def since(e: Expression, now: list[Value]) -> Value:
            held = lift(state[memories.index(e)]).value()
            return algebra.disjoin((now[1], algebra.conjoin((now[0], held))))

        return [*map(values(x, since).get, memories)]  # type: ignore[list-item]

    final, last = signal.fold([False] * len(memories), step), signal[-1]
    result = values(last, lambda e, _: lift(final[memories.index(e)]).value())[formula]
    return keeping(result, [as_number(last)])


def fold_first_order(formula: Expression, signal: Any, *, extrema: bool) -> Term:
    """The state is that of the formula's automaton."""
    last = signal[-1]
    try:
        if isinstance(last, Letter):
            levels = sorted(map(_level, last.cases))
            automaton = (on_extrema if extrema else on_positions)(formula, levels)
            place: Callable[[Any], Any] = lambda x: x.map(levels.index)  # noqa: E731
        else:
            levels, place = _cells(formula)
            automaton = on_positions(formula, levels)
            if extrema and not _ignores_rate(automaton, levels):
                raise InputError("it depends on turning points between two of its thresholds")
    except InputError as error:
        raise SymbolicUseError(
            f"{formula!r} cannot be evaluated at an unknown length: {error.cause}"
        ) from None

    def step(q: Term, x: object) -> Term:
        return lookup(q, [lookup(place(x), [row[a] for a in levels]) for row in automaton.moves])

    final = signal.fold(0, step)
    if formula.is_term:
        return total([lookup(final, automaton.outputs)])
    return any_of(final == q for q, accepts in enumerate(automaton.outputs) if accepts)


def _level(token: object) -> Rational:
    if not isinstance(token, Rational):
        raise InputError(f"a sample is a number, not {token!r}")
    return token


def _cells(formula: Expression) -> tuple[list[Rational], Callable[[Any], Any]]:
    """A number for each threshold and for each gap around them, and a real sample's place there."""
    parts = list(walk(formula))
    tests = {e: test for e in parts if (test := threshold(e)) is not None}
    reading = {e for e in parts if any(part.kind == "sample" for part in e.parts)}
    elsewhere = (e for e in parts if e not in tests and reading.intersection(e.parts))
    bare = formula in reading or any(e.kind != "linear" for e in reading)
    if bare or any(elsewhere) or any(e.kind == "live" for e in parts):
        raise InputError("on real samples it may only compare one sample with a constant")
    cuts = sorted({side * level for _, side, level in tests.values()}) or [0]
    gaps = [cuts[0] - 1, *(ratio(a + b, 2) for a, b in pairwise(cuts)), cuts[-1] + 1]

    def place(x: Any) -> Term:
        return total(where(x >= c, 1, 0) + where(x > c, 1, 0) for c in cuts)

    return sorted([*cuts, *gaps]), place


def _ignores_rate(automaton: Automaton, levels: Sequence[Rational]) -> bool:
    """Whether it may as well read the samples that are no turning points."""
    moves = automaton.moves
    for row, a in product(moves, levels):
        after = moves[row[a]]
        between = ((b, c) for b, c in product(levels, repeat=2) if a <= b <= c or a >= b >= c)
        if after[a] != row[a] or any(moves[after[b]][c] != after[c] for b, c in between):
            return False
    return True
