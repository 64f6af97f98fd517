"""Values along a word of unknown length, each named by its own Lean text."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from attnproof.models.terms.letters import Token
from attnproof.models.terms.node import Op, Term, Value, flag, node, variable, walk
from attnproof.models.transformer.model import LENGTH, POSITION
from attnproof.verify.lean.channels import Carried, Channels
from attnproof.verify.lean.syntax import Printer, letter, replaced

HOLE = "\0"  # where a source's text takes its place; users' text never holds it
_MIRROR = "(w.length - 1 - "


class Place(NamedTuple):
    """A natural number: a variable, or nothing, plus a constant."""

    base: str
    shift: int = 0

    def moved(self, by: int) -> Place:
        return Place(self.base, self.shift + by if self.base else max(self.shift + by, 0))

    def mirrored(self) -> Place:
        """As far from the word's end as this is from its start. Its variable lies in the word."""
        if self.base in (START.base, END.base):
            return Place(START.base if self.base else END.base, -1 - self.shift)
        own = self.variable
        return Place(own if own != self.base else f"{_MIRROR}{own})", -self.shift)

    @property
    def variable(self) -> str:
        return self.base[len(_MIRROR) : -1] if self.base.startswith(_MIRROR) else self.base

    def __str__(self) -> str:
        if not self.base or not self.shift:
            return self.base or str(self.shift)
        return f"({self.base} {'+-'[self.shift < 0]} {abs(self.shift)})"


START, END = Place(""), Place("w.length")


@dataclass(frozen=True)
class Source:
    """A value at each place. Two with the same text are the same.

    A `running` value at k sums up the positions below k. The word begins at position `markers`.
    """

    text: str
    meaning: object = field(compare=False)
    is_bool: bool = False
    running: bool = False
    markers: int = 0


class LetterIs(NamedTuple):
    token: Token


class Count(NamedTuple):
    token: Token


class Every(NamedTuple):
    bound: str
    body: Term


class Recurrent(NamedTuple):
    """`step` is its value after the position `bound`."""

    start: Term
    bound: str
    step: Term


class Matching(NamedTuple):
    """`lemma` says that the prefix matches just if `accepts` holds at the place `bound`."""

    lemma: str
    bound: str
    accepts: Term


class OfWholeWord(NamedTuple):
    """The source's value at the end, written without `take`."""

    source: Source


class LabelIs(NamedTuple):
    """One of the `choices`, each of which says that the score beside it was picked."""

    name: str
    choices: list[Source]
    scores: list[Term]  # at the place `i`


class ChannelOf(NamedTuple):
    channels: Channels
    name: str


CAST = Source(f"(({HOLE} : Nat) : Rat)", None, running=True)  # the place itself


def letter_is(token: Token) -> Source:
    return Source(f"(w[{HOLE}]! = {letter(token)})", LetterIs(token), is_bool=True)


class Atoms:
    def __init__(self) -> None:
        self.origins: dict[Term, tuple[Source, Place]] = {}
        self.texts: dict[Term, str] = {}

    def named(self, text: str, is_bool: bool = False) -> Term:
        atom = (flag if is_bool else variable)(text)
        self.texts[atom] = text
        return atom

    def at(self, source: Source, place: Place) -> Term:
        text = source.text.replace(HOLE, str(place))
        if source is CAST and place.base and place == Place(place.variable):
            text = f"({place} : Rat)"
        atom = self.named(text, source.is_bool)
        self.origins.setdefault(atom, (source, place))
        return atom

    def text(self, value: Value) -> str:
        return Printer(self.texts, naming=False)(value)

    def inside(self, roots: Iterable[Value]) -> list[Term]:
        return [x for x in walk(roots) if x.op in (Op.VAR, Op.FLAG)]

    def placed(self, term: Value, bound: str, place: Place) -> Term:
        """With this place for the variable `bound`."""
        mirror = place.mirrored()
        moved = {
            atom.payload: self.at(source, (place if old.base == bound else mirror).moved(old.shift))
            for atom in self.inside([term])
            for source, old in [self.origins.get(atom, (CAST, START))]
            if old.variable == bound
        }
        return replaced([term], moved)[0]

    def of_model(self, channels: Channels, term: Term, place: Place) -> Term:
        """A term over the model's channels, at this position."""
        markers = len(channels.model.embedding.prefix)
        size = END.moved(markers + len(channels.model.embedding.suffix))
        values = {
            POSITION.payload: node(Op.LINEAR, (self.at(CAST, place),), (1, (1,))),
            LENGTH.payload: self.at(CAST, size),
        }
        for x in self.inside([term]):
            if x.payload in channels.meanings:
                meaning = ChannelOf(channels, x.payload)
                running = isinstance(channels.meanings[x.payload], Carried)
                source = Source(f"({x.payload} w {HOLE})", meaning, x.is_bool, running, markers)
                values[x.payload] = self.at(source, place)
        return replaced([term], values)[0]
