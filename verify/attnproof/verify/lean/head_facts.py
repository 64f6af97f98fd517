"""Which lemma of the library describes a head at one position."""

from __future__ import annotations

from contextlib import suppress
from fractions import Fraction
from itertools import product

from attnproof.models.errors import UndefinedError
from attnproof.models.numbers import Rational
from attnproof.models.replay.terms import enter, evaluator, leave
from attnproof.models.terms.node import Term, lift, names_in, variable
from attnproof.models.transformer.heads import CAUSAL, FULL, OFFSET
from attnproof.models.transformer.model import LENGTH, POSITION
from attnproof.verify.lean.atoms import CAST, END, HOLE, ChannelOf, Place, Recurrent, Source
from attnproof.verify.lean.channels import AT_KEY, STRICT, Attended, Channels, Embedded, at_key
from attnproof.verify.lean.facts import NOW, Facts, choice, equal, less, linear
from attnproof.verify.lean.open_words import both, either, negation
from attnproof.verify.lean.syntax import NotExportableError, numeral, replaced

_MOST_QUERIES = 64
_TRIED_LENGTH = 50
_KEY = Place("j")


def head_facts(facts: Facts, atom: Term, channel: ChannelOf, head: Attended, place: Place) -> None:
    _Head(facts, atom, channel, head, place).describe()


class _Head:
    def __init__(
        self, facts: Facts, atom: Term, channel: ChannelOf, head: Attended, place: Place
    ) -> None:
        self.facts, self.atom, self.head, self.place = facts, atom, head, place
        self.atoms, self.channels, self.name = facts.atoms, channel.channels, channel.name
        self.reads = names_in([head.score])

    def describe(self) -> None:
        head = self.head
        if (steps := self._steps_back()) is not None:
            self._back(steps)
        elif (peak := self._peak()) is not None:
            self._parabola(*peak)
        elif head.mask not in (FULL, CAUSAL, STRICT) or OFFSET.payload in self.reads:
            raise self._out_of_reach("has a mask or a use of offsets")
        elif head.pooling == "product":
            raise self._out_of_reach("has a pooling")
        elif head.pooling == "average" and not any(x.startswith(AT_KEY) for x in self.reads):
            self._uniform()
        else:
            self._ranked()

    def _out_of_reach(self, what: str) -> NotExportableError:
        return NotExportableError(f"the head {self.name} {what} that the Lean library lacks")

    def _value(self, place: Place) -> Term:
        value = self.atoms.of_model(self.channels, self.head.value, place)
        self.facts.study(value)
        return value

    def _steps_back(self) -> int | None:
        """If it always takes the position this far back."""
        head, mask = self.head, self.head.mask
        if mask.hidden_last or mask.min_offset is not None:
            return None
        if mask.offsets is not None:
            single = len(mask.offsets) == 1 and mask.max_offset is None and min(mask.offsets) <= 0
            return -min(mask.offsets) if single else None
        if mask.max_offset is not None and mask.max_offset <= 0 and self.reads == [OFFSET.payload]:
            slope = (head.score - OFFSET * self._score(0, 1)).value()
            return -mask.max_offset if slope == 0 and self._score(0, 1) > 0 else None
        return None

    def _back(self, steps: int) -> None:
        here, far = (self.atoms.at(CAST, x) for x in (self.place, Place("", steps)))
        rises = "by masks"
        if self.head.mask.offsets is None:
            rises = "fun _ _ _ h _ => by have := Rat.natCast_lt_natCast.2 h; grind"
        value = choice(less(here, far), 0, self._value(self.place.moved(-steps)))
        self.facts.define(self.atom, value, self._using(f"attend_back _ {steps}", rises, 2))

    def _using(self, lemma: str, last: str, masks: int) -> str:
        return f"by unfold {self.name}; exact {lemma}{' (by masks)' * masks} ({last})"

    def _score(self, i: int, j: int) -> Rational:
        """For a score that depends on positions alone. Lean checks what is guessed from this."""
        values: dict[str, Rational] = {OFFSET.payload: j - i}
        for name in self.reads:
            own = name.removeprefix(AT_KEY)
            if name != OFFSET.payload:
                values[name] = _positional(
                    self.channels, own, i if own == name else j, _TRIED_LENGTH
                )
        return _value_of(self.head.score, values)

    def _peak(self) -> tuple[int, int, Rational] | None:
        """If its score is a parabola with the peak at `slope * i + shift`: these, and the bend."""
        with suppress(LookupError, UndefinedError):
            bend = Fraction(2 * self._score(9, 1) - self._score(9, 0) - self._score(9, 2), 2)
            if bend <= 0:
                return None
            shift = ((self._score(0, 1) - self._score(0, 0)) / bend + 1) / 2
            for slope, masks in ((1, (FULL, CAUSAL) * (shift <= 0)), (-1, (FULL,))):
                fits = (
                    self._score(i, j)
                    == self._score(i, 0) - bend * j * (j - 2 * (slope * i + shift))
                    for i, j in product(range(5), repeat=2)
                )
                if shift.denominator == 1 and self.head.mask in masks and all(fits):
                    return slope, int(shift), bend
        return None

    def _parabola(self, slope: int, shift: int, bend: Rational) -> None:
        names = [x for x, meaning in self.channels.meanings.items() if isinstance(meaning, Term)]
        unfold = f"(try simp only [{', '.join(names)}]); " * bool(names)
        if slope == 1:
            target, lemma, casts = self.place.moved(shift), f"attend_peak _ {-shift}", ""
        else:
            embedding = self.channels.model.embedding
            markers = len(embedding.prefix) + len(embedding.suffix)
            target = self.place.mirrored().moved(markers + shift + 1 - _TRIED_LENGTH)
            if target.variable != NOW.base or not 0 <= target.shift <= markers:
                return  # the peak may lie outside the word
            lemma, casts = f"attend_vertex _ {target}", " [cast_opposite ht]"
        lemma += f" ({numeral(bend)}) (by decide +kernel)"
        proof = self._using(lemma, f"fun _ => by {unfold}(try simp{casts}); grind", 1)
        self.facts.define(self.atom, self._value(target), proof)

    def _seen(self) -> tuple[Place, str]:
        """It sees the positions below this place, and why."""
        embedding = self.channels.model.embedding
        size = END.moved(len(embedding.prefix) + len(embedding.suffix))
        if self.head.mask == FULL:
            return size, f"(visible_full {size} {self.place})"
        name, end = (
            ("causal", self.place.moved(1)) if self.head.mask == CAUSAL else ("strict", self.place)
        )
        return end, f"(visible_{name} (n := {size}) (i := {self.place}) (by omega))"

    def _running(self, text: str) -> tuple[Source, Term]:
        """A running value whose step is still to be given, and its atom before the key."""
        markers = len(self.channels.model.embedding.prefix)
        source = Source(f"({text} {HOLE})", None, running=True, markers=markers)
        return source, self.atoms.at(source, _KEY)

    def _stepping(self, source: Source, step: Term) -> Source:
        meaning = Recurrent(lift(0), _KEY.base, step)
        source = Source(source.text, meaning, running=True, markers=source.markers)
        self.atoms.origins[self.atoms.at(source, _KEY)] = source, _KEY
        return source

    def _mean(self, total: Term, size: Term, proof: str) -> None:
        self.facts.means[self.atom] = size
        scaled = equal(self.facts.same_sign(self.atom, size), total)
        none = either(negation(equal(size, 0)), equal(self.atom, 0))
        one = either(negation(equal(size, 1)), equal(self.atom, total))
        self.facts.add(both([scaled, none, one]), proof)

    def _uniform(self) -> None:
        end, seen = self._seen()
        source, before = self._running(f"total {self.channels.function(at_key(self.head.value))}")
        value = self.atoms.of_model(self.channels, self.head.value, _KEY)
        total = self.atoms.at(self._stepping(source, linear(0, (1, before), (1, value))), end)
        self._mean(total, self.atoms.at(CAST, end), f"attend_uniform {seen} _ _")

    def _ranked(self) -> None:
        """It is followed once for each of the queries that it can have."""
        head, atoms, channels = self.head, self.atoms, self.channels
        end, seen = self._seen()
        values = [head.value, lift(1)] if head.pooling == "average" else [head.value]
        names = [x for x in self.reads if not x.startswith(AT_KEY)]
        score = channels.function(head.score, str(self.place))
        actual = [self._pooled(score, x, None, end) for x in values] if names else []
        for query in _queries(channels, names):
            fixed = replaced([head.score], dict(zip(names, map(lift, query), strict=True)))[0]
            followed = [self._pooled(channels.function(fixed), x, fixed, end) for x in values]
            actual = actual or followed
            asked = [atoms.of_model(channels, x, self.place) for x in atoms.inside([head.score])]
            asked = [x for x in asked if not x.payload.startswith(AT_KEY)]
            premises = [equal(x, y) for x, y in zip(asked, query, strict=True)]
            given = [f"h{k}" for k in range(len(names))]
            proof = f"fun {' '.join(given)} => by simp only [{', '.join(given)}]"
            for x, y in zip(actual, followed, strict=True) if names else ():
                self.facts.add(equal(x, y), proof, *premises)
        if head.pooling == "average":
            self._mean(actual[0], actual[1], f"attend_average {seen} _ _")
        else:
            self.facts.define(self.atom, actual[0], f"attend_{head.pooling} {seen} _ _")

    def _pooled(self, score: str, value: Term, fixed: Term | None, end: Place) -> Term:
        atoms, channels, pooling = self.atoms, self.channels, self.head.pooling
        text = f"pooled .{pooling} {score} {channels.function(at_key(value))}"
        if fixed is None:
            return self.facts.opaque(f"({text} {end})", self.atom)
        keys = {x.payload: atoms.of_model(channels, _own(x), _KEY) for x in atoms.inside([fixed])}
        here, y = replaced([fixed], keys)[0], atoms.of_model(channels, value, _KEY)
        top_source, top = self._running(f"top {score}")
        wins = either(equal(atoms.at(CAST, _KEY), 0), less(top, here))
        self._stepping(top_source, choice(wins, here, top))
        source, held = self._running(text)
        tied = {"leftmost": held, "rightmost": y}.get(pooling, linear(0, (1, held), (1, y)))
        step = choice(wins, y, choice(equal(here, top), tied, held))
        return atoms.at(self._stepping(source, step), end)


def _own(key: Term) -> Term:
    return variable(key.payload.removeprefix(AT_KEY))


def _value_of(term: Term, values: dict[str, Rational]) -> Rational:
    result: Rational = leave(evaluator([term])({name: enter(x) for name, x in values.items()})[0])
    return result


def _positional(channels: Channels, name: str, i: int, length: int) -> Rational:
    if name in (POSITION.payload, LENGTH.payload):
        return i + 1 if name == POSITION.payload else length
    if not isinstance(term := channels.meanings[name], Term):
        raise LookupError(name)
    return _value_of(term, {x: _positional(channels, x, i, length) for x in names_in([term])})


def _queries(channels: Channels, names: list[str]) -> list[tuple[Rational, ...]]:
    """A guess at the values that these channels take together, which the proof must bear out."""
    rows: list[dict[str, Rational]] = [{} for _ in channels.model.embedding.table]
    tables = {x: m for x in names if isinstance(m := channels.meanings.get(x), Embedded)}
    for row, token in zip(rows, channels.model.embedding.table, strict=True):
        row.update((name, meaning.table[token]) for name, meaning in tables.items())
    for name in (x for x in names if x not in tables):
        rows = [row | {name: x} for row in rows for x in _values(channels, name)]
        if len(rows) > _MOST_QUERIES * len(channels.model.embedding.table):
            raise NotExportableError(f"the query {name} takes too many values")
    return list(dict.fromkeys(tuple(row[name] for name in names) for row in rows))


def _values(channels: Channels, name: str) -> list[Rational]:
    meaning = channels.meanings.get(name)
    if isinstance(meaning, Embedded):
        return list(meaning.table.values())
    if not isinstance(meaning, Term | Attended):
        raise NotExportableError(
            "a query reads a position or a state, in a way that the library lacks"
        )
    term = meaning if isinstance(meaning, Term) else meaning.value
    names, found = names_in([term]), [] if isinstance(meaning, Term) else [0]
    for row in _queries(channels, names):
        with suppress(UndefinedError):
            found.append(_value_of(term, dict(zip(names, row, strict=True))))  # type: ignore[arg-type]
    return list(dict.fromkeys(found))
