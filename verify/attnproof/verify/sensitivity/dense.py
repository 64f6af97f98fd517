"""The answers of a trained model, from the dense evaluator."""

from typing import Any

import numpy as np

from attnproof.verify.bounds.dense.reach import require_rounding_to_nearest
from attnproof.verify.bounds.graph import enclose
from attnproof.verify.bounds.scores import Scores
from attnproof.verify.onelayer.question import UNDECIDED, Question
from attnproof.verify.sensitivity.oracle import Oracle, three_valued

_SECONDS_AN_OPERATION = 5e-10
_BATCH = 4096


class DenseOracle(Oracle):
    method = "intervals"
    every_flip = False

    def __init__(self, question: Question, length: int) -> None:
        assert question.original is not None
        require_rounding_to_nearest()
        self._question, self.positions = question, range(length)
        self._scores = Scores(question.original, length)
        self._letters = np.array(
            [*map((question.model.embedding.alphabet or ()).index, question.letters)]
        )
        self.seconds = _SECONDS_AN_OPERATION * self._scores.operations

    @property
    def sample_seconds(self) -> float:
        """Random words share no prefixes."""
        return self.seconds * self.width

    def answers(self, bits: Any) -> Any:
        answers = np.full(len(bits), UNDECIDED, np.uint8)
        order = np.lexsort(bits.T[::-1])  # so that neighbours share prefixes
        for rung in self._scores.rungs:
            left = order[answers[order] == UNDECIDED]
            for start in range(0, len(left), _BATCH):
                lanes = left[start : start + _BATCH]
                answers[lanes] = self._at(self._letters[bits[lanes]], rung)
        for k in np.flatnonzero(answers == UNDECIDED):
            answers[k] = self._question.answer(bits[k].tolist())
        return answers

    def _at(self, words: Any, rung: int) -> Any:
        low, high = (end[:, -1] for end in self._scores.at(words, rung))
        own = self._question.term
        if self._question.ties:
            least, most = (np.delete(end, own, axis=1).max(axis=1) for end in (low, high))
        else:
            least, most = enclose(self._question.threshold)
        return three_valued(low[:, own] > most, high[:, own] < least, len(words))
