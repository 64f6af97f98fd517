"""Bounds on a model's scores for batches of words, at one precision after another."""

from collections.abc import Callable, Iterator
from typing import TypeAlias
from weakref import WeakKeyDictionary

import numpy as np

from attnproof.models.transformer.model import Transformer
from attnproof.verify.bounds.dense.arithmetic import DOUBLES, PAIRS, Precision
from attnproof.verify.bounds.dense.evaluator import DenseBounds
from attnproof.verify.bounds.dense.reach import dense_flow, seconds_an_input
from attnproof.verify.bounds.kernel import Floats, Ints
from attnproof.verify.bounds.unroll import ScoreBounds

PRECISIONS = (DOUBLES, PAIRS)
_MOST_KEPT = 32
_GENERATED_AT_ONCE = 512

Enclosures: TypeAlias = tuple[Floats, Floats]  # lower and upper, by [word, read position, term]
Continuation: TypeAlias = Callable[[Ints | None], Enclosures]

_dense: WeakKeyDictionary[Transformer, dict[object, DenseBounds]] = WeakKeyDictionary()


def dense_bounds(model: Transformer, length: int, precision: Precision) -> DenseBounds:
    flow, made = dense_flow(model), _dense.setdefault(model, {})
    assert flow is not None
    if (length, precision) not in made:
        if len(made) >= _MOST_KEPT:
            del made[next(iter(made))]
        made[length, precision] = DenseBounds(flow, model.sequence_length(length), precision)
    return made[length, precision]


class Scores:
    """For words of one length, and for the `steps - 1` longer ones that generating makes of them.

    Rung 0 is the quickest, and each further one is more precise. It can be pickled.
    """

    def __init__(
        self,
        model: Transformer,
        length: int,
        steps: int = 1,
        tick: Callable[[], None] = lambda: None,
    ) -> None:
        self.model, self._length, self._steps = model, length, steps
        self.dense = dense_flow(model) is not None
        lengths = () if self.dense else range(length, length + steps)
        self._unrolled = {n: ScoreBounds(model, n, tick) for n in lengths}

    @property
    def rungs(self) -> range:
        return range(len(PRECISIONS) if self.dense else 1)

    @property
    def operations(self) -> int:
        """Roughly the work for one input, in operations of the interval kernel."""
        if (flow := dense_flow(self.model)) is not None:
            size = self.model.sequence_length(self._length)
            return int(2e9 * self._steps * seconds_an_input(flow, size))
        return sum(bounds.tape.slice().operations for bounds in self._unrolled.values())

    def at(self, words: Ints, rung: int = 0) -> Enclosures:
        length = words.shape[1]
        if not self.dense:
            return self._unrolled[length].at(words)
        bounds = dense_bounds(self.model, length, PRECISIONS[rung])
        return bounds.at(words, self.model.read_positions(length))

    def continuation(self, words: Ints, rung: int = 0) -> Continuation:
        """Gives the bounds at the last read position: first for None, then for each next token."""
        flow = dense_flow(self.model)
        settled = flow and flow.causal and not flow.reads_length and not flow.tokens.suffix
        if settled and self.model.readout.positions != "first":
            bounds = dense_bounds(self.model, self._length + self._steps - 1, PRECISIONS[rung])
            return bounds.continuation(words, self._steps - 1)

        def afresh(letters: Ints | None) -> Enclosures:
            nonlocal words
            words = words if letters is None else np.column_stack([words, letters])
            low, high = self.at(words, rung)
            return low[:, -1:], high[:, -1:]

        return afresh

    def generating(self, words: Ints, rung: int) -> Iterator[Enclosures]:
        """The bounds at each step. After a step with no certain leader, they are infinite."""
        readout, alphabet = self.model.readout, self.model.embedding.alphabet or ()
        letters = np.array([alphabet.index(x) if x in alphabet else 0 for x in readout.labels])
        advance, lost, following = self.continuation(words, rung), np.zeros(len(words), bool), None
        for _ in range(self._steps):
            low, high = advance(following)
            low[lost], high[lost] = -np.inf, np.inf
            yield low, high
            leader, lead = leaders(low, high)
            following, lost = letters[leader[:, 0]], lost | ~(lead[:, 0] > 0)

    def labels(self, words: Ints, *, generating: bool = False) -> tuple[Ints, Floats]:
        """By word and position, the output's number or -1 if it is open; and its lead.

        The number is that of the label, or 1 for a positive score and 0 for another.
        """
        lanes, labels, leads = np.arange(len(words)), np.zeros((0, 0), int), np.zeros((0, 0))
        for rung in self.rungs:
            own = words[lanes]
            low, high = self.generated(own, rung) if generating else self.at(own, rung)
            if self.model.readout.kind == "argmax":
                label, lead = leaders(low, high)
                known = lead > 0
            else:
                label, lead = (low[..., 0] > 0).astype(int), np.maximum(low, -high)[..., 0]
                known = (low[..., 0] > 0) | (high[..., 0] <= 0)
            label = np.where(known & np.isfinite(high[..., 0]), label, -1)
            if rung:
                labels[lanes], leads[lanes] = label, lead
            else:
                labels, leads = label, lead
            if not len(lanes := lanes[(label < 0).any(axis=1)]):
                break
        return labels, leads

    def generated(self, words: Ints, rung: int = 0) -> Enclosures:
        parts = []
        for start in range(0, len(words), _GENERATED_AT_ONCE):
            steps = self.generating(words[start : start + _GENERATED_AT_ONCE], rung)
            parts.append([np.concatenate(ends, axis=1) for ends in zip(*steps, strict=True)])
        low, high = map(np.concatenate, zip(*parts, strict=True))
        return low, high


def leaders(low: Floats, high: Floats) -> tuple[Ints, Floats]:
    """The label with the best lower bound, and its lead over every upper bound of the others."""
    leader = low.argmax(axis=-1)[..., None]
    rivals = high.copy()
    np.put_along_axis(rivals, leader, -np.inf, axis=-1)
    own = np.take_along_axis(low, leader, axis=-1)[..., 0]
    with np.errstate(invalid="ignore"):
        return leader[..., 0], np.where(own > -np.inf, own - rivals.max(axis=-1), -np.inf)
