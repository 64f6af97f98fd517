"""Compares an import with the live model that it came from, one length at a time."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import product
from random import Random
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from attnproof.models.domains.floats import Floats
from attnproof.models.errors import InputError
from attnproof.models.run.semantics import execute
from attnproof.models.terms.letters import Token
from attnproof.models.transformer.model import Transformer
from attnproof.models.weights.archives import Array
from attnproof.models.weights.float_pass import rounded_scores, token_ids
from attnproof.models.weights.flow import Flow
from attnproof.models.weights.network import Network

LONGEST_COMPARED = 2048
_RANDOM_WORDS = 16
_ALL_WORDS = 64
_MOST_PAIRS = 2**22  # of positions, over one batch of words
# Two float32 passes round differently, but by about as much as either is off from float64.
_NOISE_ALLOWANCE = 16
_RELATIVE_ALLOWANCE = 1e-5
_ABSOLUTE_ALLOWANCE = 1e-6

_at_hand: WeakValueDictionary[str, Comparison] = WeakValueDictionary()


class Original(NamedTuple):
    scores: Callable[[Array], Array]  # from token ids to the read-out's scores
    name: str
    hint: str


@dataclass(eq=False)
class Comparison:
    """The lengths at which an import was found to match. Only these travel, and are saved."""

    lengths: set[int]
    key: str = ""
    live: Any = field(default=None, repr=False)  # the model, its network and the originals

    def __reduce__(self) -> tuple[Any, ...]:
        return Comparison, (set(self.lengths), self.key)

    @classmethod
    def of(
        cls,
        model: Transformer,
        network: Network | Flow,
        originals: Sequence[Original],
        lengths: Iterable[int],
    ) -> Comparison:
        """Refuses a model that differs at one of these lengths. Others are compared on demand."""
        record = cls(set(), uuid.uuid4().hex, (model, network, originals))
        _at_hand[record.key] = record
        for length in sorted(lengths):
            record.extend(length)
        return record

    def extend(self, length: int) -> None:
        """The arrays are run on many words. The model's terms are far slower, and take one."""
        model, network, originals = self.live
        words = _words(network.tokens.alphabet, length)
        ids, read = token_ids(network, words), list(model.read_positions(length))
        ours = rounded_scores(network, ids, "float64")[:, read]
        allowed = _allowances(ours, rounded_scores(network, ids, "float32")[:, read])
        results = [ours]
        if length >= min(3, model.max_length or 3) and all(n < 3 for n in self.lengths):
            results.append(np.array([execute(model, words[0], Floats())]))
        for scores, name, hint in originals:
            theirs = _at_read_positions(scores(ids), ids, read, ours.shape[2], name)
            for result in results:
                count = len(result)
                if fault := _difference(words, read, result, theirs[:count], allowed[:count]):
                    raise InputError(f"the import does not match {name}: {fault}. {hint}")
        self.lengths.add(length)


def compare_if_at_hand(key: str, length: int) -> bool:
    """Whether it could be compared. A difference is an `InputError`."""
    record = _at_hand.get(key)
    if record is None or length > LONGEST_COMPARED:
        return False
    if length not in record.lengths:
        record.extend(length)
    return True


def _words(alphabet: Sequence[Token], length: int) -> list[list[Token]]:
    """Random ones; ones that use every letter; and runs with another letter at one end."""
    random = Random(length)
    words = [random.choices(alphabet, k=length) for _ in range(_RANDOM_WORDS)]
    if len(alphabet) ** min(length, _ALL_WORDS) <= _ALL_WORDS:
        return [words[0], *map(list, product(alphabet, repeat=length))]
    for k in range(0, len(alphabet), length):
        words.append([alphabet[(k + i) % len(alphabet)] for i in range(length)])
    for run, other in product(alphabet[:3], repeat=2):
        words += [[other, *[run] * (length - 1)], [*[run] * (length - 1), other]]
    return words[: max(2, _MOST_PAIRS // length**2)]


def _allowances(exact: Array, rounded: Array) -> Array:
    """For each entry, from entries of its own column and size: a huge score excuses no other."""
    sizes = np.abs(exact).reshape(-1, exact.shape[2])
    noise = np.nan_to_num(np.abs(rounded - exact), posinf=0).reshape(sizes.shape)
    allowed = np.empty_like(sizes)
    for k, column in enumerate(sizes.T):
        order = np.argsort(column)
        reach = np.maximum(1000 * column, 16 * np.quantile(column, 0.1))
        peers = np.searchsorted(column[order], reach, side="right") - 1
        allowed[:, k] = _NOISE_ALLOWANCE * np.maximum.accumulate(noise[order, k])[peers]
    floor = _ABSOLUTE_ALLOWANCE * min(1.0, float(np.median(np.abs(exact.max(axis=2)))))
    return (allowed + _RELATIVE_ALLOWANCE * sizes + floor).reshape(exact.shape)


def _at_read_positions(scores: Array, ids: Array, read: list[int], width: int, name: str) -> Array:
    """The original may give every position or the read ones, and leave out axes of size 1."""
    for places in (len(read), ids.shape[1]):
        shape = (len(ids), places, width)
        if [n for n in scores.shape if n != 1] == [n for n in shape if n != 1]:
            return scores.reshape(shape)[:, slice(None) if places == len(read) else read]
    raise InputError(
        f"{name} gave scores of the shape {scores.shape} for token ids of the shape {ids.shape}; "
        f"{(len(ids), len(read), width)} or {(*ids.shape, width)} was expected"
    )


def _difference(
    words: list[list[Token]], read: list[int], ours: Array, theirs: Array, allowed: Array
) -> str | None:
    for word, place, column in np.argwhere(~(np.abs(ours - theirs) <= allowed))[:1].tolist():
        return (
            f"on the input {words[word]}, score {column} at position {read[place]} is "
            f"{theirs[word, place, column]:.6g} there and {ours[word, place, column]:.6g} here"
        )
    return None
