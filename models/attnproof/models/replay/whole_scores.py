"""For the plain executor: whole scores of one query against every key at once.

This is the same brute force as scoring pair by pair, and it makes long inputs replayable.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from math import prod
from typing import Any

from attnproof.models.terms.node import Op, Term, walk


def is_whole_polynomial(score: Term) -> bool:
    return all(
        all(isinstance(w, int) for w in (term.payload[0], *term.payload[1]))
        if term.op is Op.LINEAR
        else term.op is Op.PRODUCT or (term.op is Op.VAR and term.payload != "@offset")
        for term in walk([score])
    )


@lru_cache(maxsize=8)  # the same keys return in every round and every replay
def best_keys(score: Term, keys: tuple[tuple[int, ...], ...]) -> Callable[..., Sequence[int]]:
    """A function from a query's entries to the positions with the top score."""
    import numpy as np

    order = walk([score])
    exact = {f"@k{k}": np.array(column, object) for k, column in enumerate(zip(*keys, strict=True))}
    largest = {name: max(abs(column)) for name, column in exact.items()}
    quick = {name: x.astype(np.int64) for name, x in exact.items() if largest[name] < 2**62}

    @cache
    def best(*query: int) -> Sequence[int]:
        asking = {f"@q{k}": x for k, x in enumerate(query)}
        sizes = {name: abs(x) + 1 for name, x in (asking | largest).items()}
        fits = _evaluate(order, sizes, abs) < 2**62 and len(quick) == len(exact)
        scores = _evaluate(order, asking | (quick if fits else exact), int)
        scores = np.broadcast_to(scores, len(keys))
        return tuple(np.flatnonzero(scores == scores.max()).tolist())

    return best


def _evaluate(order: Sequence[Term], values: Mapping[str, Any], weigh: Callable[[int], int]) -> Any:
    """With `abs` and magnitudes of at least 1, the result bounds every intermediate value."""
    known: dict[Term, Any] = {}
    for term in order:
        operands = [known[arg] for arg in term.args]
        if term.op is Op.LINEAR:
            pairs = zip(term.payload[1], operands, strict=True)
            known[term] = sum((weigh(w) * x for w, x in pairs), weigh(term.payload[0]))
        else:
            known[term] = values[term.payload] if term.op is Op.VAR else prod(operands)
    return known[order[-1]]
