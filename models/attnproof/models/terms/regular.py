"""Regular expressions in Python's syntax, as minimal automata over an alphabet of tokens."""

import re
from collections.abc import Iterable
from functools import lru_cache
from importlib import import_module
from typing import Any, NamedTuple

from attnproof.models.errors import InputError

# Python's own parser, so that a pattern means what it does in `re.fullmatch`.
_PARSER, _COMPILER = import_module("re._parser"), import_module("re._compiler")
_ONE_CHARACTER = ("LITERAL", "NOT_LITERAL", "ANY", "IN")
_MOST_STATES = 20_000


class Dfa(NamedTuple):
    """State 0 is the start, and `moves[state][k]` follows the alphabet's k-th token."""

    moves: tuple[tuple[int, ...], ...]
    accepting: frozenset[int]
    strangers: tuple[str, ...] = ()  # the characters that the pattern names, and that are no token


def dfa_of(pattern: str, alphabet: Iterable[object], *, complete: bool = True) -> Dfa:
    """If the alphabet is `complete`, a pattern that names another character is misspelt."""
    characters = tuple(str(int(x) if isinstance(x, bool) else x) for x in alphabet)
    if not isinstance(pattern, str):
        raise InputError(f"matches() takes a pattern as text, such as '(ab)*', not {pattern!r}")
    if long := [x for x in characters if len(x) != 1]:
        raise InputError(
            f"matches() needs one character for each token, unlike {long[0]!r}; "
            "use w.fold(start, step)"
        )
    dfa = _dfa(pattern, characters)
    if complete and dfa.strangers:
        raise InputError(
            f"the pattern {pattern!r} names {dfa.strangers[0]!r}, which is not in the alphabet; "
            f"use one of {list(characters)}"
        )
    return dfa


@lru_cache(maxsize=64)
def _dfa(pattern: str, characters: tuple[str, ...]) -> Dfa:
    try:
        parsed = _PARSER.parse(pattern)
    except (re.error, OverflowError) as error:
        raise InputError(f"cannot read the pattern {pattern!r}: {error}") from None
    items = list(parsed)
    for end, anchor in ((0, "AT_BEGINNING"), (-1, "AT_END")):
        if items and str(items[end][0]) == "AT" and str(items[end][1]) == anchor:
            del items[end]
    nfa = _Nfa(parsed.state, characters)
    final = nfa.sequence(items, nfa.state())
    subsets, moves = [nfa.closed([0])], []
    number = {subsets[0]: 0}
    for subset in subsets:
        row = []
        for k in range(len(characters)):
            after = nfa.closed(to for s in subset for read, to in nfa.edges[s] if k in read)
            if number.setdefault(after, len(subsets)) == len(subsets):
                subsets.append(after)
            row.append(number[after])
        moves.append(row)
        _require_small(len(subsets))
    dfa = _minimal(moves, [final in subset for subset in subsets])
    return dfa._replace(strangers=tuple(nfa.strangers))


def _require_small(states: int) -> None:
    if states > _MOST_STATES:
        raise InputError(f"the pattern needs more than {_MOST_STATES:,} states")


def _minimal(moves: list[list[int]], accepts: list[bool]) -> Dfa:
    block, count = [int(x) for x in accepts], 0
    while True:
        seen: dict[tuple[int, ...], int] = {}
        keys = [(block[s], *(block[to] for to in row)) for s, row in enumerate(moves)]
        block = [seen.setdefault(key, len(seen)) for key in keys]
        if len(seen) == count:
            break
        count = len(seen)
    rows = {block[s]: tuple(block[to] for to in row) for s, row in enumerate(moves)}
    accepting = frozenset(b for b, yes in zip(block, accepts, strict=True) if yes)
    return Dfa(tuple(rows[b] for b in range(count)), accepting)


class _Nfa:
    """Each piece begins at a given state, adds no edge into it, and returns where it ends."""

    def __init__(self, settings: Any, characters: tuple[str, ...]) -> None:
        self._settings, self._characters = settings, characters
        self.edges: list[list[tuple[set[int], int]]] = []
        self._free: list[list[int]] = []
        self.strangers: list[str] = []

    def state(self, *sources: int) -> int:
        _require_small(len(self.edges))
        for source in sources:
            self._free[source].append(len(self.edges))
        self.edges.append([])
        self._free.append([])
        return len(self.edges) - 1

    def closed(self, states: Iterable[int]) -> frozenset[int]:
        found = set(states)
        todo = list(found)
        while todo:
            new = set(self._free[todo.pop()]) - found
            found |= new
            todo += new
        return frozenset(found)

    def sequence(self, items: Iterable[Any], at: int) -> int:
        for item in items:
            at = self._piece(item, at)
        return at

    def _piece(self, item: Any, at: int) -> int:
        kind, detail = str(item[0]), item[1]
        if kind in _ONE_CHARACTER:
            test, end = _COMPILER.compile(_PARSER.SubPattern(self._settings, [item])), self.state()
            read = {k for k, character in enumerate(self._characters) if test.fullmatch(character)}
            self.edges[at].append((read, end))
            if kind == "LITERAL" and not read:
                self.strangers.append(chr(detail))
            return end
        if kind == "BRANCH":
            return self.state(*[self.sequence(branch, at) for branch in detail[1]])
        if kind == "SUBPATTERN" and not (detail[1] or detail[2]):
            if "(" in self._characters and not len(detail[3]):
                raise InputError(r"in a pattern, () is an empty group; write the tokens as \(\)")
            return self.sequence(detail[3], at)
        if kind not in ("MAX_REPEAT", "MIN_REPEAT"):
            raise InputError(
                "matches() takes regular operators only: characters, classes, groups, |, *, +, ? "
                "and {m,n}"
            )
        least, most, body = detail
        for _ in range(least):
            at = self.sequence(body, self.state(at))
        if most == _PARSER.MAXREPEAT:
            loop = self.state(at)
            self._free[self.sequence(body, loop)].append(loop)
            return self.state(loop)
        ends = [at]
        for _ in range(most - least):
            ends.append(self.sequence(body, self.state(ends[-1])))
        return self.state(*ends)
