"""A random model with a small input space: what the claims about sequences start from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import product
from random import Random
from typing import Any, TypeAlias

from flint import fmpq

from attnproof.models import Readout, Transformer, UndecidedError, where
from attnproof.models.transformer.model import ReadoutKind, ReadoutPositions
from attnproof.verify import Claim, Space, integers, reals, words
from attnproof.verify.problems.problem import Point
from campaign.brute import Runs, answers, oracle, rough, tabulate
from campaign.case import TINY, Case, Status
from campaign.networks import random_network
from campaign.transformers import Style, features_of, mutant, random_model

# A whole number for each input, by the same code on symbolic and on plain tokens.
Key: TypeAlias = Callable[[Sequence[Any]], Any]

_POSITIONS: tuple[ReadoutPositions, ...] = ("last", "last", "first", "tokens", "all_but_prefix")
_ALPHABETS: tuple[Sequence[Any], ...] = ("ab", (0, 1), "ab", "abc")


@dataclass
class Setting:
    """`letters` are the tokens that brute force tries: all of them, except over the reals."""

    random: Random
    model: Transformer
    space: Space
    letters: Sequence[Any]
    length: int
    features: set[str]
    runs: Runs = field(default_factory=Runs)

    @property
    def of_words(self) -> bool:
        return self.model.embedding.alphabet is not None

    @property
    def points(self) -> list[Point]:
        values = range(len(self.letters)) if self.of_words else self.letters
        return list(product(values, repeat=self.length))

    def word(self, point: Point) -> list[Any]:
        return [self.letters[k] for k in point] if self.of_words else list(point)

    def scores(self, model: Transformer, point: Point) -> list[list[Any]]:
        return self.runs.scores(model, self.word(point))

    def key(self, kind: str) -> Key:
        """It tells apart all inputs ("word"), those with other "counts", or "nothing"."""
        letters, length = self.letters, self.length

        def weight(i: int, k: int) -> int:
            return int(k * len(letters) ** i if kind == "word" else (length + 1) ** (k - 1))

        places = [] if kind == "nothing" else list(product(range(length), range(1, len(letters))))
        return lambda w: sum(weight(i, k) * (w[i] == letters[k]) for i, k in places)

    def gap(self, exact: bool) -> Fraction:
        """How far a claim is from failing; below 0 it fails. Balls cannot confirm a gap of 0."""
        side = self.random.choice((1, 1, -1, 0, 0) if exact else (1, 1, 1, -1, -1))
        return side * self.random.choice(TINY)

    def read_as(self, kind: ReadoutKind) -> Transformer:
        """The model with this read-out, often moved so that one input is a tie or a near one."""
        random, (x, y, z) = self.random, self.model.readout.terms
        at = random.choice(_POSITIONS)
        labels = random.choice((("p", "q"), (0, 1, 2))) if kind == "argmax" else ()
        probe = replace(self.model, readout=Readout("value", (x, y, z), at))

        def lead(point: Point) -> tuple[Fraction, bool]:
            first, *rivals = random.choice(self.scores(probe, point))[: len(labels) or 1]
            exact = all(isinstance(score, fmpq) for score in (first, *rivals))
            return rough(first) - max(map(rough, rivals), default=0), exact

        if kind != "value" and random.random() < 0.7:
            for shift, exact in tabulate(lead, [random.choice(self.points)]).values():
                x = x - shift + self.gap(exact)
                self.features.add("near tie")
        if kind == "accept":
            x = random.choice((x > 0, x >= 0, x == 0, (x > 0) != (y > z)))
        return replace(probe, readout=Readout(kind, (x, y, z)[: len(labels) or 1], at, labels))

    def rewriter(self) -> Transformer:
        """Another model, which turns a word into a word of the same length."""
        body = random_model(self.random, self.random.choice(("hard", "smooth")), self.letters)
        # Unequal offsets make ties between the labels rare.
        pairs = zip(body.readout.terms, self.letters, strict=False)
        scores = tuple(x + Fraction(k, 101) for k, (x, _) in enumerate(pairs))
        return replace(body, readout=Readout("argmax", scores, "tokens", tuple(self.letters)))

    def rewritten(self, model: Transformer, word: Sequence[Any]) -> list[Any]:
        outputs = [answers(model.readout, row) for row in self.runs.scores(model, word)]
        if any(len(labels) > 1 for labels in outputs):
            raise UndecidedError("the labels that another model reads tie")
        return [label for (label,) in outputs]

    def perhaps_mutated(self, model: Transformer) -> Transformer:
        if self.random.random() > 0.12:
            return model
        self.features.add("mutant")
        return mutant(self.random, model)

    def case(self, claim: Claim, model: Transformer, judge: Callable[[Point], Status]) -> Case:
        problem = claim.problem({"length": self.length})
        inputs = [(problem, point) for point in self.points]
        return Case(problem, inputs, self.features | features_of(model), oracle(judge))


def looked_up(key: Any, table: Mapping[int, Any], default: Any) -> Any:
    """`table.get(key, default)` for a symbolic key."""
    result = default
    for value, entry in table.items():
        if entry != default:
            result = where(key == value, entry, result)
    return result


def random_setting(random: Random, *, only_words: bool = False) -> Setting:
    kinds = ["hard"] * 3 + ["smooth"] * 3 + ["symmetric"] * 3 + ["imported"]
    kind: Any = random.choice(kinds if only_words else [*kinds, "integer", "integer", "real"])
    partial = kind != "imported" and random.random() < 0.12
    features = {f"{kind} model"} | ({"division, root or logarithm"} if partial else set())
    if kind in ("integer", "real"):
        return _numeric_setting(random, kind == "real", partial, features)
    letters = random.choice(_ALPHABETS)
    lengths = (*[3] * 8, *[4] * 6, 6) if kind == "symmetric" else (1, 2, 3, 3, 3, 3, 4)
    length = random.choice(lengths) if len(letters) == 2 else random.choice((2,) * 7 + (3,))
    if kind == "imported":
        model = random_network(random, letters)
    else:
        model = random_model(random, kind, letters, partial=partial)
    return Setting(random, model, words(letters, length=length), letters, length, features)


def _numeric_setting(random: Random, real: bool, partial: bool, features: set[str]) -> Setting:
    styles: tuple[Style, ...] = ("hard", "linear") if real else ("hard", "smooth", "symmetric")
    model = random_model(random, random.choice(styles), None, partial=partial)
    length, low = random.choice((1, 2, 2)), random.randint(-3, 1)
    letters: list[Any] = list(range(low, low + (7 if length == 1 else 3)))
    if not real:
        space = integers(letters[0], letters[-1], length=length)
    elif random.random() < 0.3:
        space = reals(length=length)
    else:
        space = reals(letters[0], letters[-1], length=length)
    return Setting(random, model, space, letters, length, features)
