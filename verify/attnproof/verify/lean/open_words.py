"""What a claim's function is given, so that it spells itself out in Lean for every length.

This is a second reading of the claim. It shares nothing with the streams that the routes for all
lengths decide, so a fault in those cannot reach a certified statement.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, count
from typing import Any, NoReturn

from attnproof.models.terms import algebra, functions
from attnproof.models.terms.letters import Letter, Token, Word, is_text
from attnproof.models.terms.node import Op, Term, Value, lift, node
from attnproof.models.terms.operand import Operand
from attnproof.models.terms.regular import dfa_of
from attnproof.models.terms.word_forms import StateShape
from attnproof.models.transformer.model import Transformer
from attnproof.verify.claims.function import _assumed
from attnproof.verify.lean.atoms import (
    CAST,
    END,
    HOLE,
    START,
    Atoms,
    Count,
    Every,
    LabelIs,
    Matching,
    OfWholeWord,
    Place,
    Recurrent,
    Source,
    letter_is,
)
from attnproof.verify.lean.channels import Channels
from attnproof.verify.lean.patterns import regex_text
from attnproof.verify.lean.syntax import (
    Names,
    NotExportableError,
    Printer,
    comment,
    letter,
    listed,
    nonzero_divisors,
)
from attnproof.verify.streams.purity import call_once

_MOST_TESTS = 4  # in one index


def both(conditions: Iterable[Value]) -> Term:
    """Their conjunction, with nothing simplified away."""
    parts = [x for x in dict.fromkeys(map(lift, conditions)) if x is not lift(True)]
    return node(Op.AND, tuple(parts)) if len(parts) > 1 else parts[0] if parts else lift(True)


def negation(condition: Term) -> Term:
    return node(Op.NOT, (condition,))


def either(*conditions: Term) -> Term:
    return negation(both(map(negation, conditions)))


def _once(function: Callable[..., Any], *arguments: object) -> Any:
    """One call of a user's function stands for any number, even none, so it must leave no trace."""
    made, result = len(_assumed.get() or ()), call_once(function, *arguments)
    if len(_assumed.get() or ()) != made:
        raise NotExportableError("it calls assume() for each position")
    return result


class Reading:
    """All that one run of the claim defines and needs."""

    def __init__(self, alphabet: Sequence[Token], least: int) -> None:
        self.alphabet, self.least = alphabet, least
        self.atoms, self.names = Atoms(), Names()
        self.definitions: list[str] = []
        self.lemmas: list[str] = []  # for the proof file
        self.defined: list[Term] = []  # what the models and the folds need
        self.labels: dict[str, str] = {}  # each argmax, and what is known of it
        self.ranges: dict[str, tuple[int, Place]] = {}  # of each bound variable
        self._outputs: dict[Transformer, tuple[Channels, list[Source]]] = {}
        self._bound = count(1)

    def word(self) -> OpenWord:
        return OpenWord(self, self.letter, 0, END)

    def letter(self, place: Place) -> Letter:
        return Letter({c: self.atoms.at(letter_is(c), place) for c in self.alphabet})

    def bound(self, start: int, end: Place) -> Place:
        name = f"k{next(self._bound)}"
        self.ranges[name] = start, end
        return Place(name)

    def number(self, place: Place) -> Term:
        return lift(place.shift) + (self.atoms.at(CAST, Place(place.base)) if place.base else 0)

    def closed(self, terms: Iterable[Value], bound: str) -> None:
        for atom in self.atoms.inside(terms):
            if atom not in self.atoms.origins:
                raise NotExportableError(f"it reads {atom.payload!r}, which is no input of it")
            if self.atoms.origins[atom][1].variable not in (bound, START.base, END.base):
                raise NotExportableError("one of its values depends on two positions")

    def every(self, k: Place, body: Term, end: Place, markers: int = 0) -> Term:
        if body is lift(True):
            return body
        self.closed([body], k.base)
        text = f"(∀ {k} : Nat, {k} < {HOLE} → {self.atoms.text(body)})"
        return self.atoms.at(Source(text, Every(k.base, body), True, True, markers), end)

    def require(self, k: Place, conditions: Iterable[Term], markers: int = 0) -> None:
        """The claim is defined only if these hold wherever `k` ranges."""
        start, end = self.ranges[k.base]
        while end.base in self.ranges:  # the end of a prefix, which goes as far as the whole does
            end = self.ranges[end.base][1].moved(end.shift - 1)
        if (body := both(conditions)) is not lift(True):
            body = either(self.number(k) < start, body) if start else body
            self.defined.append(self.every(k, body, end, markers))

    def require_wherever(self, condition: Term) -> None:
        """As `require`, for the position that the condition reads, if it reads one."""
        places = (
            self.atoms.origins.get(x, (None, START))[1] for x in self.atoms.inside([condition])
        )
        if bound := [x.variable for x in places if x.variable in self.ranges]:
            self.require(Place(bound[0]), [condition])
        else:
            self.defined.append(condition)

    def of_word(self, source: Source, end: Place) -> Term:
        if end != END:
            return self.atoms.at(source, end)
        text = source.text.replace(f"(w.take {HOLE})", "w")
        return self.atoms.at(Source(text, OfWholeWord(source), source.is_bool), START)

    def outputs(self, model: Transformer) -> tuple[Channels, list[Source]]:
        """Its channels, and for an argmax the choice of each label."""
        if model in self._outputs:
            return self._outputs[model]
        embedding = model.embedding
        if not {*self.alphabet} <= {*(embedding.alphabet or ())}:
            raise NotExportableError(f"{model.name} does not read the claim's tokens")
        channels = Channels(model, self.alphabet, self.names)
        if channels.formal:
            raise NotExportableError(f"{model.name} uses softmax, which Lean follows word by word")
        if channels.pair_conditions:
            raise NotExportableError(f"{model.name} divides in a score")
        self.definitions.append(channels.source)
        before, after = len(embedding.prefix), len(embedding.suffix)
        size = END.moved(before + after)
        spans = {"tokens": (before, END.moved(before)), "all_but_prefix": (before, size)}
        needs = [((0, size), channels.conditions)]
        if model.readout.per_position:
            needs.append((spans[model.readout.positions], channels.output_conditions))
        else:
            place = START if model.readout.positions == "first" else size.moved(-1)
            self.defined += [
                self.atoms.of_model(channels, x, place) for x in channels.output_conditions
            ]
        for span, conditions in needs:
            k = self.bound(*span)
            self.require(k, [self.atoms.of_model(channels, x, k) for x in conditions], before)
        self._outputs[model] = channels, self._choices(channels, before)
        return self._outputs[model]

    def _choices(self, channels: Channels, markers: int) -> list[Source]:
        choices: list[Source] = []
        if channels.model.readout.kind == "argmax":
            name = self.names.fresh("label")
            scores = [self.atoms.of_model(channels, x, Place("i")) for x in channels.outputs]
            meaning = LabelIs(name, choices, scores)
            choices += [
                Source(f"({name} {HOLE} = {k})", meaning, True, markers=markers)
                for k in range(len(scores))
            ]
            self.labels[name] = (
                f"∀ i : Nat, {name} i < {len(scores)} ∧ "
                f"IsTop {listed(map(self.atoms.text, scores))} ({name} i)"
            )
            labels = ", ".join(map(repr, channels.model.readout.labels))
            self.definitions.append(comment(f"{name} picks one of the labels {labels}."))
        return choices


class OpenWord(Operand):
    """The entries `item(place)`, for the places from `start` up to `end`."""

    def __init__(
        self, reading: Reading, item: Callable[[Place], Any], start: int, end: Place
    ) -> None:
        self.reading, self._item, self._start, self._end = reading, item, start, end

    def _refuse(self, *_: object) -> NoReturn:
        raise NotExportableError("it needs the word's length in Python")

    __len__ = __iter__ = __reversed__ = __bool__ = __contains__ = __str__ = value = _refuse
    __add__ = __radd__ = __mul__ = __rmul__ = __hash__ = __format__ = _refuse

    def __getattr__(self, name: str) -> NoReturn:
        """A claim that caught the missing attribute would go on to say something else."""
        if not name.startswith("_") and hasattr(Word, name):
            self._refuse()
        raise AttributeError(f"'OpenWord' object has no attribute {name!r}")

    @property
    def _is_input(self) -> bool:
        return self._item == self.reading.letter and self._start == 0

    @property
    def item(self) -> Any:
        """An entry, to tell its kind by."""
        return self._item(Place("?"))

    @property
    def length(self) -> Term:
        return self.reading.number(self._end) - self._start

    def _lowest(self, place: Place) -> int:
        bases = {START.base: 0, END.base: self.reading.least}
        return place.shift + (
            bases[place.base] if place.base in bases else self.reading.ranges[place.base][0]
        )

    def _below(self, place: Place, end: Place) -> bool:
        """Whether place < end is certain."""
        if place.base == end.base:
            return place.shift < end.shift
        if place.base in self.reading.ranges:
            return self._below(self.reading.ranges[place.base][1].moved(place.shift - 1), end)
        return not place.base and place.shift < self._lowest(end)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return self._sliced(index)
        number = functions.total([index])
        if not isinstance(index, Operand) and number.op is Op.CONST and number.payload < 0:
            number += self.length
        return self._entry(number, ())

    def _entry(self, index: Term, tests: tuple[Term, ...]) -> Any:
        """The entry at an index that is taken only where the tests hold."""
        shift, weights, atoms = algebra.parts(index.value())
        for weight, atom in zip(weights, atoms, strict=True):
            if atom.op in (Op.CHOOSE, Op.INDICATOR, Op.RELU) and len(tests) < _MOST_TESTS:
                x = atom.args[0]
                choice: tuple[Any, ...] = (
                    (x > 0, x, 0) if atom.op is Op.RELU else (*atom.args, 1, 0)
                )
                test, *options = choice[:3]
                entries = (
                    self._entry(index + weight * (option - atom), (*tests, lift(side)))
                    for option, side in zip(options, (test, ~lift(test)), strict=True)
                )
                return functions.where(test, *entries)
        if sorted(weights) == [-1, 1] and self._end.base == END.base:
            from_the_end = self.length - 1 - index
            if len(algebra.parts(from_the_end.value())[1]) == 1:
                return self._reversed()._entry(from_the_end, tests)
        origins = [self.reading.atoms.origins.get(atom, (None, START)) for atom in atoms]
        simple = [*weights] in ([], [1]) and all(source is CAST for source, _ in origins)
        if not simple or not isinstance(shift, int):
            raise NotExportableError("it has an index other than a position plus a constant")
        place = Place(origins[0][1].base if origins else "", shift + self._start)
        if self._lowest(place) < self._start or not self._below(place, self._end):
            if not tests:
                raise NotExportableError("it has an index that may lie outside the word")
            inside = both([index >= 0, index < self.length])
            self.reading.require_wherever(either(*map(negation, tests), inside))
        return self._item(place.moved(0))

    def _reversed(self) -> OpenWord:
        if self._end.base != END.base or self._end.shift > 0:
            raise NotExportableError("it reverses a prefix, or an output with markers")

        def item(place: Place) -> Any:
            own = Place(place.variable)
            if own.base in self.reading.ranges and not self._below(own, END):
                raise NotExportableError("it reads a reversed word beside markers")
            return self._item(place.mirrored().moved(self._end.shift))

        return OpenWord(self.reading, item, 0, self._end.moved(-self._start))

    def _sliced(self, cut: slice) -> OpenWord:
        if cut.start is None and cut.stop is None and isinstance(cut.step, int) and cut.step == -1:
            return self._reversed()
        start, stop = cut.start or 0, cut.stop
        plain = isinstance(start, int) and isinstance(stop, int | None)
        if plain and cut.step is None and start >= 0 and (stop is None or stop < 0):
            end = Place(self._end.base, self._end.shift + (stop or 0))
            if self._lowest(end) >= self._start + start:
                return OpenWord(self.reading, self._item, self._start + start, end)
        raise NotExportableError(
            "it has a slice other than w[::-1], or w[a:-b] within the least length"
        )

    def _all(self, holds: Callable[[Place], object]) -> Term:
        reading = self.reading
        k = reading.bound(self._start, self._end)
        body = lift(functions.as_condition(holds(k)))
        reading.require(k, nonzero_divisors([body]))
        body = either(reading.number(k) < self._start, body) if self._start else body
        return reading.every(k, body, self._end)

    def every_position(self, holds: Callable[[Term], object]) -> Term:
        return self._all(lambda k: _once(holds, self.reading.number(k) - self._start))

    def every_prefix(self, holds: Callable[[OpenWord], object]) -> Term:
        return self._all(
            lambda k: _once(holds, OpenWord(self.reading, self._item, self._start, k.moved(1)))
        )

    def each(self, function: Callable[[Any], object]) -> OpenWord:
        return OpenWord(self.reading, lambda k: function(self._item(k)), self._start, self._end)

    def count(self, token: object) -> Term:
        if isinstance(token, Operand) and isinstance(self.item, Letter):
            return functions.total(
                functions.where(Letter({c: True}).matches(token), self.count(c), 0)
                for c in self.item.cases
            )
        if not self._is_input or token not in self.reading.alphabet:
            return lift(self.fold(0, lambda seen, x: seen + functions.equal(x, token)))
        (own,) = (c for c in self.reading.alphabet if c == token)
        source = Source(f"(count (w.take {HOLE}) {letter(own)})", Count(own), running=True)
        return self.reading.of_word(source, self._end)

    def fold(self, start: object, step: Callable[[Any, Any], object]) -> Any:
        """The state is a list of numbers, in which a condition is 1 or 0."""
        reading, atoms = self.reading, self.reading.atoms
        if self._start:
            raise NotExportableError("it folds over a slice")
        shape = StateShape(start, self.item.cases if is_text(self.item) else ())
        name, k, first = reading.names.fresh("fold"), reading.bound(0, self._end), shape.flat(start)
        texts = [f"(({name} w {HOLE}).getD {part} 0)" for part in range(len(first))]

        def shaped(parts: Iterable[Term]) -> Any:
            return shape.shaped(
                x == 1 if y.is_bool else x for x, y in zip(parts, first, strict=True)
            )

        before = [atoms.at(Source(text, None, running=True), k) for text in texts]
        after = shape.flat(_once(step, shaped(before), self._item(k)))
        starts, steps = ([functions.total([x]) for x in terms] for terms in (first, after))
        reading.closed(starts, START.base)
        reading.closed(steps, k.base)
        sources = [
            Source(text, Recurrent(x, k.base, y), running=True)
            for text, x, y in zip(texts, starts, steps, strict=True)
        ]
        atoms.origins.update((x, (source, k)) for x, source in zip(before, sources, strict=True))
        reading.defined += nonzero_divisors(starts)
        reading.require(k, nonzero_divisors(steps))
        state = {x: f"(s.getD {part} 0)" for part, x in enumerate(before)}
        show = Printer(atoms.texts | state, naming=False)
        if any(isinstance(atoms.origins[x][0].meaning, LabelIs) for x in atoms.inside(steps)):
            raise NotExportableError("it folds over the labels of an argmax")
        reading.definitions.append(
            f"def {name} (w : List Letter) : Nat → List Rat :=\n"
            f"  scan {listed(map(show, starts))} fun s {k} =>\n    {listed(map(show, steps))}"
        )
        return shaped(atoms.at(source, self._end) for source in sources)

    def matches(self, pattern: str) -> Term:
        reading, atoms = self.reading, self.reading.atoms
        if not self._is_input:
            raise NotExportableError("it matches a pattern against a slice or an output")
        dfa, name = dfa_of(pattern, reading.alphabet), reading.names.fresh("pattern")
        reading.definitions.append(
            f"{comment(repr(pattern))}\ndef {name} : Regex Letter :=\n"
            f"  {regex_text(pattern, reading.alphabet)}"
        )
        # Only the proof reads the automaton, and Lean checks it against the pattern.
        k, move = reading.bound(0, END), reading.names.fresh("move")
        text = f"(scan 0 (fun s j => {move} s w[j]!) {HOLE})"
        state, tests = atoms.at(Source(text, None, running=True), k), reading.letter(k).cases
        step: Value = 0
        for origin, row in enumerate(dfa.moves):
            target = Letter(tests).apply(dict(zip(tests, row, strict=True)).__getitem__)
            step = algebra.choose(algebra.equal(state, origin), target, step)
        atoms.origins[state] = Source(text, Recurrent(lift(0), k.base, lift(step)), running=True), k
        accepts = functions.any_of(state == final for final in sorted(dfa.accepting))
        show = Printer({state: "s"} | {lift(x): f"(c = {letter(c)})" for c, x in tests.items()})
        lemma = reading.names.fresh("follows")
        reading.lemmas.append(
            f"def {move} (s : Rat) (c : Letter) : Rat := {show(step)}\n"
            f"theorem {lemma} : Follows {name} 0 {move} fun s => {show(accepts)} := by\n"
            "  decide +kernel"
        )
        meaning = Matching(lemma, k.base, accepts)
        source = Source(f"(Matches {name} (w.take {HOLE}))", meaning, True)
        return reading.of_word(source, self._end)

    def sorted(self) -> OpenWord:
        if not isinstance(self.item, Letter) or self._start:
            raise NotExportableError("it sorts numbers, or a slice")
        tokens: list[Any] = sorted(self.item.cases)
        ends = list(accumulate(self.count(token) for token in tokens[:-1]))

        def item(place: Place) -> Letter:
            within: list[Any] = [False, *(self.reading.number(place) < end for end in ends), True]
            return Letter(
                {
                    c: functions.all_of([~lift(within[k]), within[k + 1]]).value()
                    for k, c in enumerate(tokens)
                }
            )

        return OpenWord(self.reading, item, 0, self._end)

    def paired(self, other: OpenWord, agree: Callable[[Any, Any], object]) -> Term:
        """Whether the entries agree. The later start leads, so that nothing looks ahead."""
        if (self.length - other.length).value() != 0 or self._end.base != other._end.base:
            raise NotExportableError("it compares sequences whose lengths may differ")
        lead = max(self, other, key=lambda word: word._start)
        return lead._all(
            lambda k: agree(*(x._item(k.moved(x._start - lead._start)) for x in (self, other)))
        )

    def __eq__(self, other: object) -> Term:  # type: ignore[override]
        if not isinstance(other, OpenWord):
            raise NotExportableError("it compares the word with a list")
        return self.paired(other, functions.equal)

    def __ne__(self, other: object) -> Term:  # type: ignore[override]
        return ~(self == other)

    def through(self, model: Transformer, *, scores: bool) -> Any:
        """What the model returns on this word."""
        if not self._is_input or self._end != END:
            raise NotExportableError(f"{model.name} is run on a prefix, a slice or an output")
        atoms, readout = self.reading.atoms, model.readout
        channels, choices = self.reading.outputs(model)
        before, after = len(model.embedding.prefix), len(model.embedding.suffix)

        def output(place: Place) -> Any:
            row = [atoms.of_model(channels, x, place) for x in channels.outputs]
            if choices and not scores:
                picks = (atoms.at(choice, place) for choice in choices)
                return Letter(dict(zip(readout.labels, picks, strict=True)))
            if readout.kind == "positive" and not scores:
                return functions.total([row[0] > 0])
            return row[0] if len(row) == 1 else Word(row)

        if readout.per_position:
            end = END.moved(after if readout.positions == "all_but_prefix" else 0)
            return OpenWord(self.reading, lambda k: output(k.moved(before)), 0, end)
        return output(START if readout.positions == "first" else END.moved(before + after - 1))
