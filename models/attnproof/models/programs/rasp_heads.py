"""Hard-attention heads that count or average what a condition selects.

The condition reads the query's channels, and the key's through `at_key`. Masks and direct look-ups
are used where they fit, since methods for all lengths know those best.
"""

from collections.abc import Sequence
from typing import Any

from attnproof.models.terms import algebra, functions
from attnproof.models.terms.node import Op, Term, lift, names_in, variable
from attnproof.models.terms.substitution import rebuilt
from attnproof.models.transformer.builder import Builder
from attnproof.models.transformer.heads import Mask, at_key

_INDEX = "indices"
_KEY = at_key(variable(_INDEX)).payload.removesuffix(_INDEX)


def as_key(term: Term) -> Term:
    return rebuilt([term], {name: variable(_KEY + name) for name in names_in([term])})[0]


def _key_names(term: Term) -> list[str]:
    return [name for name in names_in([term]) if name.startswith(_KEY)]


class Heads:
    def __init__(self, net: Builder) -> None:
        self._net, self._made = net, 0
        position = net.position("position")
        self.index: Term = net.map(_INDEX, position - 1)
        self._length: Term | None = None

    @property
    def length(self) -> Term:
        if self._length is None:
            self._length = self._net.length("length")
        return self._length

    def fresh(self, name: str) -> str:
        self._made += 1
        return f"{name.lstrip('@')} {self._made}"

    def picks_one(self, selects: Term) -> bool:
        return self._gap(selects) is not None

    def reads_query(self, selects: Term) -> bool:
        """Beyond what a mask can say."""
        rest = self._masked(selects)[2]
        return len(_key_names(rest)) < len(names_in([rest]))

    def average(self, name: str, selects: Term, values: Sequence[Term]) -> tuple[Term, list[Term]]:
        """Whether anything is selected; and if so, the mean of each value."""
        if (gap := self._gap(selects)) is not None:
            step = (as_key(self.index) - self.index - gap).value()
            if isinstance(step, int):
                return self._at_best(name, selects, values, mask=Mask(offsets=frozenset({step})))
            return self._at_best(name, selects, values, score=-gap * gap)
        mask, visible, rest = self._masked(selects)
        options: dict[str, Any] = {"mask": mask}
        found = visible > 0 if 0 not in (mask.max_offset, mask.min_offset) and mask.moves else True
        if rest.value() is not True:
            options["score"] = functions.total([rest])
            found, _ = self._at_best(f"{name} found", rest, [], **options)
        return functions.all_of([found]), self._attend(name, values, **options)

    def count(self, name: str, selects: Term) -> Term:
        if self.picks_one(selects):
            return functions.total([self.average(name, selects, [])[0]])
        mask, visible, rest = self._masked(selects)
        if isinstance(rest.value(), bool):
            return visible * rest
        if not self.reads_query(selects):
            own = {key: variable(key.removeprefix(_KEY)) for key in _key_names(rest)}
            return self._attend(name, rebuilt([rest], own), mask=mask)[0] * visible
        # The first position always takes part, so its share is 1 over the number that do.
        first = self.index == 0
        (share,) = self._attend(name, [first], score=functions.total([selects | as_key(first)]))
        return 1 / share - 1 + self._at_best(f"{name} first", selects, [])[0]

    def _attend(self, name: str, values: Sequence[Term], **options: Any) -> list[Term]:
        return [*self._net.attend(self.fresh(name), value=values, **options)] if values else []

    def _at_best(
        self, name: str, selects: Term, values: Sequence[Term], **options: Any
    ) -> tuple[Term, list[Term]]:
        """Whether the leftmost key with the best score is selected, and the values there."""
        keys = _key_names(selects)
        wanted = [*(variable(key.removeprefix(_KEY)) for key in keys), *values]
        blind = options.get("mask", Mask()).moves
        fetched = self._attend(name, wanted + [lift(1)] * blind, pooling="leftmost", **options)
        known = dict(zip(keys, fetched, strict=False))
        for offset in options.get("mask", Mask()).offsets or ():
            known[_KEY + _INDEX] = self.index + offset  # so that the test on it folds away
        there = rebuilt([selects], known)[0]
        return functions.all_of([there, not blind or fetched[-1] > 0]), fetched[
            len(keys) : len(wanted)
        ]

    def _gap(self, selects: Term) -> Term | None:
        """The key's index less the one that the query wants, if those must be equal."""
        key = as_key(self.index)
        for part in () if selects.partial else _conjuncts(selects):
            _, weights, atoms = algebra.parts(part.args[0] if part.op is Op.IS_ZERO else 0)
            keyed = [(w, x) for w, x in zip(weights, atoms, strict=True) if _key_names(x)]
            if len(keyed) == 1 and keyed[0][1] is key:
                return part.args[0] / keyed[0][0]
        return None

    def _masked(self, selects: Term) -> tuple[Mask, Term, Term]:
        """A mask, how many keys it shows, and what remains of the condition."""
        index, key, parts = self.index, as_key(self.index), _conjuncts(selects)
        for test, mask, visible in (
            (key <= index, Mask(max_offset=0), index + 1),
            (key < index, Mask(max_offset=-1), index),
            (key >= index, Mask(min_offset=0), self.length - index),
            (key > index, Mask(min_offset=1), self.length - index - 1),
        ):
            if any(part is lift(test.value()) for part in parts):
                rest = [part for part in parts if part is not lift(test.value())]
                return mask, visible, functions.all_of(rest)
        return Mask(), self.length, selects


def _conjuncts(condition: Term) -> list[Term]:
    return [*algebra.conjuncts(condition.value())]
