"""Bounds a softmax head's result, for each value that a count or an aggregate can take.

The head's two sums follow the variable's trellis, and each node keeps the hull of what reaches it.
If the head selects what the variable does, all paths to a node have nearly the same sums.
"""

from typing import NamedTuple

import numpy as np

from attnproof.models.programs.cases import Cases
from attnproof.models.programs.frames import Array, Frame, TooManyCasesError
from attnproof.models.programs.rasp_graph import Pooled
from attnproof.models.terms.functions import dot
from attnproof.models.terms.node import Op, Term, lift, names_in
from attnproof.models.terms.program import Program
from attnproof.models.terms.substitution import substitute
from attnproof.models.transformer.heads import OFFSET, Head, key_slot, query_slot
from attnproof.verify.layered import spans

_MAX_ENTRIES = 2 * 10**7


class Side(NamedTuple):
    frame: Frame
    bounds: Array  # by end, row and entry


def pooled(cases: Cases, pool: Pooled, head: Head, asking: Side, offered: Side) -> Side:
    """`offered` has the head's key and then its values. The result's frame includes `pool`."""
    queries, keys, width = asking.frame, offered.frame, len(head.key)
    effects, trellis = cases.trellis(pool, queries, keys)
    weights = _weights(head, asking, Side(keys, offered.bounds[:, :, :width]), effects >= 0)
    values = offered.bounds[:, :, width:]
    if max(len(x.sources) for x in trellis.steps) * values.shape[2] > _MAX_ENTRIES:
        raise TooManyCasesError(f"{head.name} has too many cases")
    own_effects = cases.effects(pool, keys)
    kinds = int(own_effects.max()) + 1
    ones = np.ones((2, len(keys), 1))
    values = np.concatenate([ones, values], axis=2)  # so that the first sum is of the weights
    sums = np.zeros((2, len(queries), values.shape[2]))
    for here, moves in zip(cases.slots(pool, keys), trellis.steps, strict=True):
        cases.check_time()
        rows, columns = np.nonzero(effects[:, here] >= 0)
        groups = rows * kinds + effects[:, here][rows, columns]
        weight = spans.hull(weights[:, rows, here[columns]], groups, len(queries) * kinds)
        value = spans.hull(values[:, here], own_effects[here], kinds)
        value[:, 0] = values[0, here].min(axis=0), values[1, here].max(axis=0)
        used, places = np.unique(moves.queries * kinds + moves.effects, return_inverse=True)
        shares = spans.multiply(weight[:, used, None], value[:, used % kinds])
        reached = spans.add(sums.take(moves.sources, axis=1), shares.take(places, axis=1))
        sums = spans.hull(reached, moves.targets.astype(int), moves.targets.max() + 1)
    means = _means(sums, values[:, :, 1:])
    return _by_result(cases, pool, queries, trellis.queries, trellis.codes, means)


def _means(sums: Array, values: Array) -> Array:
    """A mean lies among its values, or is 0 where the head sees nothing."""
    least, most = values[0].min(axis=0, initial=0), values[1].max(axis=0, initial=0)
    known = sums[0, :, :1] > 1e-80
    total = np.where(known, sums[:, :, :1], 1)
    means = spans.multiply(sums[:, :, 1:], spans.rounded(1 / total[::-1]))
    return np.array(
        [
            np.where(known, np.maximum(means[0], least), least),
            np.where(known, np.minimum(means[1], most), most),
        ]
    )


def _by_result(
    cases: Cases, pool: Pooled, queries: Frame, rows: Array, codes: Array, means: Array
) -> Side:
    frames = cases.frames
    frame = frames.over([*queries.basis, pool])
    radix = len(cases.tables[pool].values)
    wanted = frames.projection(frame, queries) * radix + frame.codes[pool]
    # A row of `frame` that no path ends in is reached by no word, so any bounds hold for it.
    keys, groups = np.unique(np.concatenate([rows * radix + codes, wanted]), return_inverse=True)
    return Side(frame, spans.hull(means, groups[: len(rows)], len(keys))[:, groups[len(rows) :]])


def _weights(head: Head, asking: Side, offered: Side, possible: Array) -> Array:
    """exp(score), over a factor for each query that makes the greatest about 1; 0 if masked."""
    length = int(asking.frame.positions[-1]) + 1
    visible = np.zeros((length, length), bool)
    for i in range(length):
        visible[i, list(head.mask.visible(i, length))] = True
    seen = visible[asking.frame.positions][:, offered.frame.positions] & possible
    scores = np.broadcast_to(_scores(head, asking, offered), (2, *seen.shape))
    top = np.where(seen, scores[1], scores[1].min()).max(axis=1, keepdims=True)
    # Compiled heads have few different scores, and rounding outwards keeps it so.
    gaps = spans.rounded(np.where(seen, scores - top, 0))
    distinct, places = np.unique(gaps, return_inverse=True)
    lower, upper = spans.exp(np.array([distinct] * 2))
    places = places.reshape(gaps.shape)
    weights: Array = np.array([lower[places[0]], upper[places[1]]]) * seen
    return weights


def _scores(head: Head, asking: Side, offered: Side) -> Array:
    width = range(len(head.query))
    factor = _factor(head.score, dot([*map(query_slot, width)], [*map(key_slot, width)]))
    if factor is not None:
        (scale,) = Program([factor]).run(spans.Spans(2), {})
        return spans.inner_products(spans.multiply(asking.bounds, scale), offered.bounds)
    if len(asking.frame) * len(offered.frame) * len(head.score_program.steps) > _MAX_ENTRIES:
        raise TooManyCasesError(f"the score of {head.name} has too many cases")
    offsets = offered.frame.positions - asking.frame.positions[:, None]
    slots = {OFFSET.payload: np.array([offsets, offsets], float)}
    slots |= {query_slot(k).payload: asking.bounds[:, :, None, k] for k in width}
    slots |= {key_slot(k).payload: offered.bounds[:, None, :, k] for k in range(len(head.key))}
    return head.score_program.run(spans.Spans(2), slots)[0]


def _factor(score: Term, plain: Term) -> Term | None:
    """The constant by which the score differs from the plain dot product, if it does only so."""
    if plain.op is Op.CONST or score.partial:
        return None
    first = {query_slot(0).payload, key_slot(0).payload}
    unit = {name: int(name in first) for name in names_in([score])}
    factor = lift(substitute([score], unit)[0])
    return factor if plain * factor is score else None
