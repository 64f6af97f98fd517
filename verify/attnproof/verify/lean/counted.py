"""Theorems about softmax at fixed lengths, which Lean decides once for each list of tallies."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial

from attnproof.models.terms.node import names_in
from attnproof.verify.engine.verdict import describe_sizes
from attnproof.verify.lean.sized import ALPHABET, Statement
from attnproof.verify.lean.syntax import NotExportableError, conjunction, letter, listed
from attnproof.verify.lean.tally_costs import Costs, Weight
from attnproof.verify.lean.theorem import Theorem
from attnproof.verify.lean.twins import FIELD, Bag, Twins
from attnproof.verify.problems.problem import Problem

# The kernel does a few thousand operations in a second, and keeps those of one length in memory.
_MOST_OPERATIONS, _MOST_AT_ONE_LENGTH = 200_000, 50_000


def by_counts(problems: Sequence[Problem]) -> Theorem | None:
    """None if it is not about one model with softmax."""
    statement = Statement(problems, counts=True)
    if not statement.is_formal or len(statement.models) != 1:
        return None
    (channels,) = statement.models.values()
    twins, parts, proofs = Twins(channels, statement.letters), [], []
    left = _MOST_OPERATIONS
    for number, problem in enumerate(problems):
        arguments = statement.arguments[id(problem)]
        if [x.alphabet for x in arguments] != [statement.letters]:
            raise NotExportableError("its argument is not one word over the model's letters")
        word, length = arguments[0].name, len(arguments[0].variables)
        name = statement.claim(problem, refuted=False)
        twin = _Twin(twins, length, statement.bodies[name], word)
        operations = twin.operations(most := min(left, _MOST_AT_ONE_LENGTH))
        if operations > most:
            size = describe_sizes([problem.size])
            raise NotExportableError(f"Lean would have to try too many counts, from {size} on")
        left -= operations
        parts.append(f"(∀ {word} : List Letter, {word}.length = {length} → ({name} {word}).Holds)")
        proofs.append(twin.proof(number, name))
    whole = ", ".join(f"length{number}" for number in range(len(problems)))
    verdict = f"theorem verdict : statement := {f'⟨{whole}⟩' if len(problems) > 1 else whole}"
    alphabet = ALPHABET.format(listed(map(letter, statement.letters)))
    proof = "\n\n".join([alphabet, FIELD, *twins.sources, *proofs, verdict])
    return statement.theorem(conjunction(parts, " ∧\n  "), ("Counting",), proof)


class _Twin:
    """The claim at one length, as a function of tallies. Lean checks that the two agree."""

    def __init__(self, twins: Twins, length: int, body: str, word: str) -> None:
        self._twins, self._length, self._costs = twins, length, Costs(twins, length)
        self._tallies: list[str] = []
        self._weights: dict[Bag | str, Weight] = {}
        self._read: list[str] = []  # channels
        self._text = self._without_letters(self._without_channels(body, word), word)
        if word in re.split(r"[\s()\[]+", re.sub("«[^»]*»", "x", self._text)):
            raise NotExportableError("it depends on more of the word than counts")

    def operations(self, most: int) -> int:
        return self._costs.operations(self._weights, self._read, most)

    def _tally(self, text: str, weight: Weight, bag: Bag | None = None) -> str:
        if text not in self._tallies:
            self._tallies.append(text)
            self._weights[bag or text] = weight
        return f"k{self._tallies.index(text)}"

    def _bag(self, place: int, bag: Bag) -> str:
        text = self._twins.bag_text(bag, str(self._length), str(place))
        return self._tally(f"{text}.weight", self._costs.weight(bag), bag)

    def _letter(self, place: int) -> str:
        index = self._twins.letters.index
        tally = self._tally(f"pinned {place}", lambda j, c: index(c) if j == place else 0)
        return f"(letterOf {tally} : Letter)"

    def _without_channels(self, body: str, word: str) -> str:
        twins, length, channels = self._twins, str(self._length), self._twins.channels
        for place in channels.model.read_positions(self._length):
            for name in channels.meanings:
                if (text := f"({name} {word} {place})") in body:
                    own = self._letter(place) if twins.reads_letter(twins.of([name])) else ""
                    setting = twins.at(length, str(place), own, partial(self._bag, place))
                    body = body.replace(text, twins.text(name, setting))
                    self._read.append(name)
        if channels.defined:
            defined = twins.definedness(length, partial(self._bag, 0))
            body = body.replace(f"{channels.defined} {word}", defined)
            self._read += names_in(channels.conditions)
        return body

    def _without_letters(self, body: str, word: str) -> str:
        before, length = self._twins.before, self._length
        inside = range(before, before + length)

        def occurs(token: object) -> Weight:
            return lambda j, c: j in inside and c == token

        for token in self._twins.letters:
            if (text := f"(count {word} {letter(token)})") in body:
                tally = self._tally(f"occurs {before} {length} {letter(token)}", occurs(token))
                body = body.replace(text, f"(({tally} : Nat) : Rat)")
        for index in range(length):
            if (text := f"{word}[{index}]! =") in body:
                body = body.replace(text, f"{self._letter(before + index)} =")
        return body

    def proof(self, number: int, name: str) -> str:
        twins, length = self._twins, self._length
        rules = [name, f"claim{number}", "length", "count_tally length", "letterOf_pinned"]
        rules += [*filter(None, [twins.channels.defined]), *twins.rules(self._read)]
        tallies = listed(f"k{k}" for k in range(len(self._tallies)))
        return (
            f"noncomputable def claim{number} : List Nat → Formal\n"
            f"  | {tallies} => {self._text}\n  | _ => .rat 0\n\n"
            f"theorem length{number} (w : List Letter) (length : w.length = {length}) :"
            f" ({name} w).Holds :=\n"
            f"  holds_by_tallies {twins.channels.model.sequence_length(length)}"
            f" {listed(self._tallies)} (letterAt {twins.before} w) claim{number}\n"
            "    (by decide +kernel) fun K _ _ _ _ _ _ E hE => by\n"
            f"      same_shape {listed(dict.fromkeys(rules))}"
        )
