"""What floating point makes of a model from stored weights. It is reported, and decides nothing."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from itertools import product
from random import Random
from typing import Any

import numpy as np

from attnproof.models.numbers import Rational
from attnproof.models.terms.letters import Token
from attnproof.models.transformer.model import Transformer
from attnproof.models.weights import Weights
from attnproof.models.weights.float_pass import rounded_scores, token_ids
from attnproof.models.weights.flow import Flow
from attnproof.verify.problems.no_output import NO_OUTPUT

_WORDS = 64
_LENGTHS = 4
_MAX_ENTRIES = 2**22  # in the attention matrices of one batch


class RoundedRun:
    """The forward pass in the precision that the model was built for, against `expected`."""

    def __init__(
        self,
        model: Transformer,
        weights: Weights,
        expected: Callable[[Sequence[Token]], list[Any]],
        tolerance: Rational,
    ) -> None:
        self._model, self._network = model, weights.network
        self._expected, self._tolerance = expected, tolerance
        self._dtype = weights.dtype
        self._heading = f"Cross-check in {self._dtype}, apart from the verdict:"

    def on_witness(self, word: Sequence[Token]) -> list[str]:
        if not self._batch_size(len(word)):
            return []
        if self._wrong([word]):
            return [f"{self._heading} this input fails there too."]
        return [f"{self._heading} this input passes there, so rounding hides the fault."]

    def on_proved(self, lengths: Sequence[int]) -> list[str]:
        """Samples the longest lengths, where margins are as a rule the thinnest."""
        alphabet, random, tried = self._network.tokens.alphabet, Random(0), 0
        wrong: list[Sequence[Token]] = []
        for length in sorted(filter(self._batch_size, lengths))[-_LENGTHS:]:
            count = self._batch_size(length)
            words: list[Sequence[Token]] = (
                list(product(alphabet, repeat=length))
                if len(alphabet) ** length <= count
                else [random.choices(alphabet, k=length) for _ in range(count)]
            )
            tried, wrong = tried + len(words), wrong + self._wrong(words)
        if wrong:
            example = ", ".join(map(str, wrong[0][:32])) + (", ..." if len(wrong[0]) > 32 else "")
            return [
                f"{self._heading} {len(wrong)} of {tried} sampled inputs FAIL there, such as "
                f"[{example}]. The proof is about real arithmetic only."
            ]
        return [f"{self._heading} all {tried} sampled inputs pass."] if tried else []

    def _batch_size(self, length: int) -> int:
        positions = max(self._model.sequence_length(length), 1)
        if isinstance(self._network, Flow):
            widths = self._network.widths
        else:
            widths = [len(part.bias) for block in self._network.blocks for part in block.mlp]
        return min(_WORDS, _MAX_ENTRIES // (positions * max([positions, *widths]))) * bool(length)

    def _wrong(self, words: Sequence[Sequence[Token]]) -> list[Sequence[Token]]:
        read = list(self._model.read_positions(len(words[0])))
        scores = rounded_scores(self._network, token_ids(self._network, words), self._dtype)
        return [
            word
            for word, rows in zip(words, scores[:, read], strict=True)
            if not all(map(self._right, rows, self._expected(word)))
        ]

    def _right(self, scores: Any, wanted: Any) -> bool:
        readout = self._model.readout
        if wanted in (None, NO_OUTPUT) or not np.isfinite(scores).all():
            return wanted is None
        if readout.kind == "argmax":
            return bool(readout.labels[scores.argmax()] == wanted)
        if readout.kind == "positive":
            return bool(int(scores[0] > 0) == wanted)
        return bool(abs(Fraction(float(scores[0])) - wanted) <= self._tolerance)
