"""From a sentence about thresholds and order to Since logic, on a finite grid.

The sentence becomes a minimal automaton, which has no cycle that counts. Its holonomy
decomposition is then a cascade of set-reset memories, and each of those is one `since`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import TypeAlias

from attnproof.models.errors import InputError
from attnproof.models.numbers import Rational
from attnproof.models.preisach.logic.automaton import Automaton, on_extrema
from attnproof.models.preisach.logic.syntax import (
    TRUE,
    Expression,
    at_most,
    conjunction,
    disjunction,
    linear,
    negation,
    sample,
    since,
    walk,
)

MAX_SETS = 400

_States: TypeAlias = frozenset[int]


class _Holonomy:
    """The sets of states that words can leave open, and how each splits into smaller ones."""

    def __init__(self, automaton: Automaton, levels: Sequence[Rational]) -> None:
        import networkx as nx

        self.moves, self.everything = automaton.moves, frozenset(range(len(automaton.moves)))
        sets = list(dict.fromkeys([self.everything, *(frozenset({q}) for q in self.everything)]))
        for states in sets:
            sets += {self.image(states, a) for a in levels}.difference(sets)
            if len(sets) > MAX_SETS:
                raise InputError(f"its cascade is past the limit of {MAX_SETS} sets of states")
        within = {s: [t for t in sets if t < s] for s in sets}
        self.tiles = {s: [t for t in ts if not any(t < o for o in ts)] for s, ts in within.items()}
        below = {s: [*self.tiles[s], *(self.image(s, a) for a in levels)] for s in sets}
        classes = nx.condensation(nx.DiGraph([(s, t) for s in sets for t in below[s]]))
        self.height: dict[_States, int] = {}
        for c in reversed(list(nx.topological_sort(classes))):
            members = classes.nodes[c]["members"]
            lower = [self.height[t] for s in members for t in below[s] if t not in members]
            single = len(next(iter(members))) == 1
            self.height.update(dict.fromkeys(members, 0 if single else 1 + max(lower)))
            # Words move these sets onto each other. As no cycle counts, they all move the tiles
            # alike, so one order of the tiles serves the whole class.
            ordered = [next(s for s in sets if s in members)]
            for states in ordered:
                for a in levels:
                    if (target := self.image(states, a)) in members and target not in ordered:
                        self.tiles[target] = [self.image(tile, a) for tile in self.tiles[states]]
                        ordered.append(target)

    def image(self, states: _States, level: Rational) -> _States:
        return frozenset(self.moves[q][level] for q in states)

    def tile_around(self, part: _States, whole: _States) -> int:
        return next(k for k, tile in enumerate(self.tiles[whole]) if part <= tile)


def is_level(level: Rational) -> Expression:
    return conjunction([at_most(linear(level), sample()), at_most(sample(), linear(level))])


def is_ordinal(sentence: Expression) -> bool:
    """Whether it only compares samples and positions."""
    return not any(e.kind in ("sum", "when", "live", "since") for e in walk(sentence))


def since_form(sentence: Expression, levels: Sequence[Rational]) -> Expression:
    automaton = on_extrema(sentence, levels)
    holonomy, letter = _Holonomy(automaton, levels), {a: is_level(a) for a in levels}

    @cache
    def previously(formula: Expression) -> Expression:
        """It held just before the current run of equal samples began."""
        return disjunction(
            conjunction([now, since(now, conjunction([negation(now), formula]))])
            for now in letter.values()
        )

    # `known[s]`: the state is known to lie in s. Each round narrows down the highest sets.
    known, initial = {holonomy.everything: TRUE}, holonomy.everything
    while height := max(holonomy.height[s] for s in known):
        highest = [s for s in known if holonomy.height[s] == height]
        resets: dict[int, list[Expression]] = defaultdict(list)
        for earlier, held in known.items():
            was = previously(held)
            if earlier == initial:
                was = disjunction([was, negation(previously(TRUE))])
            for a in levels:
                image = holonomy.image(earlier, a)
                for s in (s for s in highest if image < s):
                    resets[holonomy.tile_around(image, s)].append(
                        conjunction([was, letter[a], known[s]])
                    )
        triggers = {k: disjunction(cases) for k, cases in resets.items()}
        any_reset = disjunction(triggers.values())
        chosen = {k: since(negation(any_reset), trigger) for k, trigger in triggers.items()}
        if initial in highest:
            k = holonomy.tile_around(frozenset({0}), initial)
            never = negation(since(TRUE, any_reset))
            chosen[k] = disjunction([never, chosen[k]]) if k in chosen else never
            initial = holonomy.tiles[initial][k]
        cases = defaultdict(list, {s: [held] for s, held in known.items() if s not in highest})
        for s in highest:
            for k, tile in enumerate(holonomy.tiles[s]):
                if k in chosen:
                    cases[tile].append(conjunction([known[s], chosen[k]]))
        known = {s: disjunction(ways) for s, ways in cases.items()}
    return disjunction(held for s, held in known.items() if automaton.outputs[min(s)])
