"""Looks for words of one length on which a number format gives a wrong output."""

import math
from collections.abc import Hashable, Iterator, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from attnproof.models.errors import InputError
from attnproof.verify.claims.conformance import ConformanceProblem
from attnproof.verify.precision.emulation import Array, Emulator, Format, Summation
from attnproof.verify.precision.sampling import Indices, can_list, trial_words

MOST_BITS = 53
_STEADY = 3


class Trials:
    """Unless `proved`, a word counts only once it has passed a replay in exact arithmetic."""

    def __init__(
        self, problem: ConformanceProblem, proved: bool, seed: int, own: Sequence[Indices]
    ) -> None:
        self._problem, self._proved = problem, proved
        length = problem.size["length"]
        self._emulator = Emulator(problem.model, length)
        letters = len(problem.space.alphabet)
        self.exhaustive = can_list(letters, length)
        words = [*own, *trial_words(letters, length, seed, self._outcome)]
        self.words = np.array([*dict.fromkeys(words)], dtype=int)
        self._wanted = [problem.expected(self.tokens(k)) for k in range(len(self.words))]
        self._suspects: list[int] = []
        self._replays: dict[int, bool] = {}

    def _outcome(self, word: Indices) -> Hashable:
        """The last output wanted. None where the word is too short for the model."""
        try:
            return tuple(self._problem.expected(self._problem.space.plain(word))[-1:])
        except InputError:
            if len(word) == self._problem.size["length"]:
                raise
            return None

    def tokens(self, k: int) -> list[Any]:
        return self._problem.space.plain(tuple(self.words[k].tolist()))

    def wrong(self, form: Format, summation: Summation) -> tuple[int, bool] | None:
        """A word that goes wrong, and whether its scores are not even finite."""
        for k, scores in self._failures(form, summation):
            if self._proved or self._holds_exactly(k):
                return k, not np.isfinite(scores).all()
        return None

    def _holds_exactly(self, k: int) -> bool:
        if k not in self._replays:
            self._replays[k] = self._problem.replay(tuple(self.words[k].tolist())).status == "holds"
        return self._replays[k]

    def bits_needed(self) -> int | None:
        """The fewest at which, and at the next two numbers of bits, every word comes out right."""
        right = 0
        for bits in range(1, MOST_BITS + 1):
            found = self.wrong(Format(bits), "exact")
            right = right + 1 if found is None else 0
            if found is not None:
                self._suspects = [found[0]]
            if right == _STEADY:
                break
        self._suspects = []
        return bits - right + 1 if right else None

    def _failures(self, form: Format, summation: Summation) -> Iterator[tuple[int, Array]]:
        every, size = range(len(self.words)), self._emulator.batch
        batches: list[Sequence[int]] = [every[k : k + size] for k in every[::size]]
        if len(batches) > 1 and self._suspects:
            # The longest runs are the hardest as a rule, so a width that is too small fails early.
            batches = [self._suspects, *reversed(batches)]
        for batch in batches:
            scores = self._emulator.scores(self.words[list(batch)], form, summation)
            for k, rows in zip(batch, scores, strict=True):
                if not all(map(self._right, rows, self._wanted[k])):
                    yield k, rows

    def _right(self, scores: Array, wanted: Any) -> bool:
        readout = self._problem.model.readout
        if wanted is None or np.isnan(scores).any():
            return wanted is None
        if readout.kind == "argmax":
            return bool(readout.labels[scores.argmax()] == wanted)
        if readout.kind != "value":
            return bool(int(scores[0] > 0) == wanted)
        score = float(scores[0])
        return math.isfinite(score) and abs(Fraction(score) - wanted) <= self._problem.tolerance
