"""Attention over a long prefix in linear time, for the plain executor.

A head with few distinct queries keeps, for each, a summary of the keys so far. A score may add a
multiple of the offset: that ranks keys as the same multiple of their position does.
"""

from collections.abc import Sequence
from typing import Any

from flint import arb, fmpq

from attnproof.models.replay.terms import ONE, ZERO, combine, evaluator, exp, settled
from attnproof.models.terms import algebra
from attnproof.models.terms.node import names_in
from attnproof.models.transformer.heads import OFFSET, Head

_SHORTEST = 24


def running_results(
    head: Head, queries: dict[int, list[Any]], keys: Sequence[dict[str, Any]], values: Sequence[Any]
) -> dict[int, list[Any]] | None:
    """The result for each query that sees a key, or None if this way does not suit the head."""
    mask = head.mask
    atoms = [x for x in algebra.parts(head.score.value())[2] if x is not OFFSET]
    if len(queries) < _SHORTEST or head.pooling == "product" or OFFSET.payload in names_in(atoms):
        return None
    exact = all(isinstance(x, fmpq) for query in queries.values() for x in query)
    if mask.min_offset is not None or mask.offsets is not None or not exact or head.score.partial:
        return None
    askers: dict[tuple[Any, ...], list[int]] = {}
    for i, query in queries.items():
        askers.setdefault(tuple((x.p, x.q) for x in query), []).append(i)
    if 3 * len(askers) > len(queries):
        return None
    score, results = evaluator([head.score]), {}
    end = len(keys) - mask.hidden_last
    for places in askers.values():
        asking = {f"@q{k}": x for k, x in enumerate(queries[places[0]])}
        summary, taken = _Summary(head.pooling), 0
        for i in places:
            stop = end if mask.max_offset is None else min(end, i + mask.max_offset + 1)
            for j in range(taken, stop):
                (own,) = score(asking | keys[j] | {OFFSET.payload: fmpq(j)})
                if head.pooling != "softmax" and not isinstance(own, fmpq):
                    return None
                summary.take(own, values[j])
            taken = max(taken, stop)
            if taken:
                results[i] = summary.result()
    return results


class _Summary:
    """Sums of weights and of weighted values, with weight 1 for the greatest score so far."""

    def __init__(self, pooling: str) -> None:
        self._pooling, self._top = pooling, None
        self._sums: list[Any] = []

    def take(self, score: Any, value: Sequence[Any]) -> None:
        own = [ONE, *value]
        if self._top is None:
            self._top, self._sums = score, own
            return
        gap = (
            ZERO if score is self._top else settled(combine(ZERO, [ONE, -ONE], [score, self._top]))
        )
        rises = (gap.mid() if isinstance(gap, arb) else gap) > 0
        if self._pooling == "softmax":
            old, new = (exp(-gap), ONE) if rises else (ONE, exp(gap))
            self._sums = [old * x + new * y for x, y in zip(self._sums, own, strict=True)]
        elif rises or (gap == 0 and self._pooling == "rightmost"):
            self._sums = own
        elif gap == 0 and self._pooling == "average":
            self._sums = [x + y for x, y in zip(self._sums, own, strict=True)]
        self._top = score if rises else self._top

    def result(self) -> list[Any]:
        weight, *totals = self._sums
        return [settled(x / weight) for x in totals]
