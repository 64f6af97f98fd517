"""A text of unknown length: a prompt, some fixed tokens, and what a model has written since.

Its tokens and counts are variables. `facts` are true of every such text, for some values of the
variables that they bring in, so a proof may assume them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from attnproof.models.terms import algebra
from attnproof.models.terms.algebra import at_most, conjoin, disjoin, equal, implies, less
from attnproof.models.terms.letters import Letter, Token
from attnproof.models.terms.node import Term, Value, lift, variable
from attnproof.models.transformer.model import Transformer


@dataclass(frozen=True, eq=False)
class Place:
    """`index` is 1 at the prompt's first token, so start markers have 0, -1 and so on."""

    index: Value
    token: Any


def between(low: Value, x: Value, high: Value) -> Value:
    return conjoin((at_most(low, x), at_most(x, high)))


class Text:
    def __init__(
        self, model: Transformer, letters: Sequence[Token], then: Sequence[Token], least: int
    ) -> None:
        self.markers, self.then, self.letters = model.embedding.prefix, then, letters
        self.labels = model.readout.labels
        self.tokens = tuple(dict.fromkeys([*letters, *then, *self.labels, *self.markers]))
        self.integers: list[Term] = []
        self.meanings: dict[str, Sequence[object]] = {}
        self.facts: list[Value] = []
        self._places: dict[Term, tuple[Term, Place]] = {}
        self.prompt_length, self.steps = self.whole("prompt length"), self.whole("steps")
        self.first = 1 - len(self.markers)
        self.size = algebra.total((self.prompt_length, len(then), self.steps))
        self.facts += [at_most(least, self.prompt_length), at_most(0, self.steps)]
        self.in_prompt = self.counts("in the prompt", letters, self.prompt_length)
        self.written = self.counts("written", self.labels, self.steps)

    def whole(self, name: str) -> Term:
        """A new whole variable."""
        while any(x.payload == name for x in self.integers):
            name += "'"
        self.integers.append(variable(name))
        return self.integers[-1]

    def letter(self, name: str, tokens: Sequence[Token]) -> Term:
        """A new variable for a place in `tokens`."""
        code = self.whole(name)
        self.meanings[code.payload] = tokens
        self.facts.append(between(0, code, len(tokens) - 1))
        return code

    def counts(self, role: str, tokens: Sequence[Token], total: Value) -> dict[Token, Value]:
        """Any numbers of each token that add up to `total`, which must not be negative."""
        counts: list[Value] = [self.whole(f"{token!r} {role}") for token in tokens[1:]]
        counts.insert(0, algebra.subtract(total, algebra.total(counts)))
        self.facts += [at_most(0, count) for count in counts]
        return dict(zip(tokens, counts, strict=True))

    def count(self, token: Token) -> Value:
        """In the text so far, without markers."""
        parts = self.in_prompt.get(token, 0), self.then.count(token), self.written.get(token, 0)
        return algebra.total(parts)

    def at(self, index: Value) -> Place:
        """For a whole index. After the text come further labels, and before it any tokens."""
        if (key := lift(index)) not in self._places:
            code = self.letter(f"token {len(self._places) + 1}", self.tokens)
            place = Place(index, Letter.at(code, self.tokens))

            def among(tokens: Sequence[Token]) -> Value:
                return disjoin(equal(code, self.tokens.index(token)) for token in tokens)

            beyond = algebra.subtract(index, self.prompt_length)
            self.facts += [
                implies(between(1, index, self.prompt_length), among(self.letters)),
                implies(less(len(self.then), beyond), among(self.labels)),
                *(implies(equal(beyond, k), among([x])) for k, x in enumerate(self.then, 1)),
                *(
                    implies(equal(index, k), among([x]))
                    for k, x in enumerate(self.markers, self.first)
                ),
                *(
                    implies(equal(index, other.index), equal(code, known))
                    for known, other in self._places.values()
                ),
            ]
            self._places[key] = code, place
        return self._places[key][1]
