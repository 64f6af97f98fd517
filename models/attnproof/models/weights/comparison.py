"""What the imports of live models share: tokens as data, and the comparison with the original."""

import math
from collections.abc import Callable, Iterable, Mapping, Set
from decimal import Decimal
from random import Random

import numpy as np

from attnproof.models.domains.floats import Floats
from attnproof.models.errors import InputError
from attnproof.models.terms.letters import Token
from attnproof.models.transformer.model import Transformer
from attnproof.models.transformer.semantics import execute
from attnproof.models.weights.archives import Array
from attnproof.models.weights.folder import Weights
from attnproof.models.weights.rounded import rounded_scores, token_ids

_WORDS_A_LENGTH = 16
_LONGEST_SAMPLE = 64
# Two float32 passes round differently, but by about as much as either is off from float64.
_NOISE_ALLOWANCE = 16
_RELATIVE_ALLOWANCE = 1e-5


def stored_tokens(values: Iterable[object], role: str) -> list[str | int | Decimal]:
    """As `model.json` holds them. A float is the decimal that Python prints for it."""
    if isinstance(values, Mapping | Set):
        raise InputError(
            f"give the {role}s as a list, in the order of their rows, not a {type(values).__name__}"
        )
    stored: list[str | int | Decimal] = []
    for value in values:
        value = value.item() if isinstance(value, np.generic) else value
        if isinstance(value, float) and math.isfinite(value):
            value = Decimal(repr(value))
        if not isinstance(value, str | int | Decimal):
            raise InputError(f"the {role} {value!r} is not supported; use text, numbers or bools")
        stored.append(value)
    return stored


def compare(
    weights: Weights, model: Transformer, original: Callable[[Array], Array], name: str, hint: str
) -> None:
    """Refuse a model that differs from `original`, which maps token ids to read-out scores.

    The arrays are run on many words. The model's own terms are far slower to run, and take one.
    """
    network, random = weights.network, Random(0)
    shortest = max(model.min_length, 1)
    longest = 8 if model.max_length is None else min(model.max_length, _LONGEST_SAMPLE)
    lengths = sorted({max(length, shortest) for length in (min(3, longest), longest)})
    for length in lengths:
        words = [random.choices(network.tokens.alphabet, k=length) for _ in range(_WORDS_A_LENGTH)]
        ids, read = token_ids(network, words), list(model.read_positions(length))
        ours = rounded_scores(network, ids, "float64")[:, read]
        noise = np.abs(rounded_scores(network, ids, "float32")[:, read] - ours).max()
        allowed = _NOISE_ALLOWANCE * noise + _RELATIVE_ALLOWANCE * np.abs(ours).max()
        theirs = _at_read_positions(original(ids), ids, read, ours.shape[2], name)
        results = [ours]
        if length == lengths[0]:
            results.append(np.array([execute(model, words[0], Floats())]))
        for result in results:
            if fault := _difference(words, read, result, theirs[: len(result)], allowed):
                raise InputError(f"the import does not match {name}: {fault}. {hint}")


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
    words: list[list[Token]], read: list[int], ours: Array, theirs: Array, allowed: float
) -> str | None:
    for word, place, column in np.argwhere(~(np.abs(ours - theirs) <= allowed))[:1].tolist():
        return (
            f"on the input {words[word]}, score {column} at position {read[place]} is "
            f"{theirs[word, place, column]:.6g} there and {ours[word, place, column]:.6g} here"
        )
    return None
