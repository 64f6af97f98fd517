"""Roughly how many operations Lean's kernel needs for the tallies of one length."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cache
from operator import add

from attnproof.models.terms.letters import Token
from attnproof.models.terms.node import Term, Value, names_in, variable, walk
from attnproof.models.terms.substitution import substitute
from attnproof.models.transformer.model import LENGTH, POSITION
from attnproof.verify.lean.channels import AT_KEY, Attended, Embedded, at_key
from attnproof.verify.lean.twins import Bag, Twins

Weight = Callable[[int, Token], int]  # what a letter at a position adds to a tally

_FOR_EACH_KEY, _FOR_EACH_LIST = 8, 20


class Costs:
    def __init__(self, twins: Twins, length: int) -> None:
        self._twins, self._length = twins, length
        self._size = twins.channels.model.sequence_length(length)
        self._value = cache(self._evaluated)
        self._kinds: dict[Bag, dict[Hashable, int]] = {}

    def _evaluated(self, name: str, place: int, token: Token) -> Value:
        """Of a local channel. A position table is taken to tell all positions apart."""
        channels = self._twins.channels
        if name in (POSITION.payload, LENGTH.payload):
            return place + 1 if name == POSITION.payload else self._size
        meaning = channels.meanings[name]
        if isinstance(meaning, Embedded):
            embedding = channels.model.embedding
            tokens = [*embedding.prefix, *[token] * self._length, *embedding.suffix]
            return meaning.table.get(tokens[place], 0)
        term = (
            meaning if isinstance(meaning, Term) else channels.tabled[name] + variable(f"@{place}")
        )
        names = (x for x in names_in([term]) if x in self._twins.local)
        return substitute([term], {x: self._value(x, place, token) for x in names})[0]

    def weight(self, bag: Bag) -> Weight:
        kinds = self._kinds.setdefault(bag, {})

        def weight(place: int, token: Token) -> int:
            values = (self._value(name, place, token) for name in bag.features)
            kind = tuple(id(x) if isinstance(x, Term) else x for x in values)
            return int((self._size + 1) ** kinds.setdefault(kind, len(kinds)))

        return weight

    def operations(
        self, tallies: Mapping[Bag | str, Weight], read: Iterable[str], most: int
    ) -> int:
        """To find every list of tallies, and these channels for each. It gives up past `most`."""
        reached: set[Sequence[int]] = {(0,) * len(tallies)}
        total = 0
        for place in range(self._size):
            steps = {tuple(f(place, c) for f in tallies.values()) for c in self._twins.letters}
            total += len(reached) * len(steps) * (1 + len(tallies)) // 2
            if total > most:
                return total
            reached = {tuple(map(add, old, step)) for old in reached for step in steps}
        total += _FOR_EACH_LIST * len(reached)
        pending = [(name, False) for name in read]
        done = set[tuple[str, bool]]()
        while pending:
            name, everywhere = pending.pop()
            if (
                name not in self._twins.needs
                or name in self._twins.local
                or (name, everywhere) in done
            ):
                continue
            done.add((name, everywhere))
            needs, meaning = self._twins.needs[name], self._twins.channels.meanings[name]
            terms = [meaning] if isinstance(meaning, Term) else []
            terms += [meaning.score, at_key(meaning.value)] if isinstance(meaning, Attended) else []
            each = sum(len(term.args) for term in walk(terms))
            if isinstance(meaning, Attended):
                bag = self._twins.bag_of.get(name)
                by_kind = bag is not None and meaning.pooling == "softmax"
                keys = len(self._kinds[bag]) if bag is not None and by_kind else self._size
                each = keys * (each + _FOR_EACH_KEY)
            columns = [k for k, key in enumerate(tallies) if key in needs.bags]
            cases = len({tuple(row[k] for k in columns) for row in reached})
            moves = everywhere and bool(needs.channels or needs.place)
            total += each * cases * (self._size if moves else 1)
            pending += [
                (x.removeprefix(AT_KEY), everywhere or x.startswith(AT_KEY))
                for x in names_in(terms)
            ]
        return total
