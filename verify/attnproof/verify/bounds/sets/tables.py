"""One layer of attention as tables, with bounds from the dense evaluator.

With q the token at the read position, and t_i the token at position i, the scores are

    direct[q] + the sum over heads h of  sum_i w[q, h, i, t_i] v[h, i, t_i] / sum_i w[q, h, i, t_i].

The tables are over the positions of the word. Markers are further positions, with one token each.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from attnproof.models.transformer.model import Transformer
from attnproof.models.weights import flow as steps
from attnproof.verify.bounds.dense.arithmetic import DOUBLES, exp, kernel
from attnproof.verify.bounds.dense.evaluator import DenseBounds
from attnproof.verify.bounds.dense.kernels import enclosed
from attnproof.verify.bounds.dense.reach import HUGE, TINY
from attnproof.verify.bounds.dense.steps import Rows
from attnproof.verify.bounds.kernel import Floats, Ints
from attnproof.verify.bounds.scores import dense_bounds
from attnproof.verify.runtime.limits import NotApplicableError


class Tables(NamedTuple):
    """The first axis of each array is 0 for lower bounds and 1 for upper ones.

    `slack` is far above the rounding of any sum or difference of the entries of `values` and
    `direct`. Adding it once also covers a product by a weight, and a sum over the positions.
    """

    weights: Floats  # [end, q, head, position, token]; 0 where the key is masked
    values: Floats  # [end, head, position, token, label]
    direct: Floats  # [end, q, label]
    slack: float


def tables_of(model: Transformer, length: int) -> tuple[Tables, int | None]:
    """Also the position of the word that is read, unless a marker is."""
    bounds = dense_bounds(model, length, DOUBLES)
    flow, count = bounds.flow, len(model.embedding.alphabet or ())
    ((place, attend),) = [(k, x) for k, x in enumerate(flow.steps) if isinstance(x, steps.Attend)]
    entries = bounds.entries(np.arange(count)[:, None].repeat(length, axis=1)).T
    (read,), start = model.read_positions(length), len(flow.tokens.prefix)
    order = np.array(
        [*range(start, start + length), *range(start), *range(start + length, len(entries))]
    )
    query, key, value = (bounds.tables[k] for k in attend.reads)
    with np.errstate(all="ignore"):
        weights = _weights(
            query.at(entries[read]),
            key.at(entries[order].ravel()),
            bounds.ready[place],
            order - read,
        )
        values, direct = _values(
            bounds, value.at(entries[order].ravel()), attend.heads, entries[read]
        )
    if flow.kind == "positive":  # the label 0 has the score 0
        values, direct = (np.concatenate([np.zeros_like(x), x], axis=-1) for x in (values, direct))
    values = values.reshape(2, attend.heads, len(order), count, -1)
    scale = attend.heads * np.abs(values).max() + np.abs(direct).max()
    if bounds.spoilt_entries[entries].any() or not scale + weights.max() < HUGE:
        raise NotApplicableError("a value may be undefined or is too large")
    tables = Tables(weights, values, direct, float(scale) * 2.0**-38 + TINY)
    return tables, read - start if 0 <= read - start < length else None


def _weights(query: Rows, key: Rows, heads: Any, offsets: Ints) -> Floats:
    """Each score's error is bounded as in the kernel `attended`."""
    count, number = len(query.errors), heads.bias.shape[1]
    q = query.values.reshape(count, number, -1)
    k = key.values.reshape(len(offsets), count, number, -1)
    bias = heads.bias[offsets].T[:, :, None]
    scores = heads.scale * np.einsum("qhd,ithd->qhit", q, k) + bias
    mq, mk = (np.sqrt(np.square(x).sum(axis=-1)) + TINY for x in (q, k))
    mq, mk = mq[:, :, None, None], mk.transpose(2, 0, 1)
    rq, rk = query.errors[:, None, None, None], key.errors.reshape(len(offsets), count)
    visible = ((offsets >= heads.window[0]) & (offsets <= heads.window[1]))[:, None]
    top = np.where(visible, scores, -np.inf).max(axis=(2, 3), keepdims=True)
    sizes = heads.scale * mq * mk + np.abs(bias) + np.abs(top)
    error = heads.scale * (mq * rk + rq * (mk + rk)) + (q.shape[2] + 16) * DOUBLES.unit * sizes
    error = np.where(visible, 2 * error, 0) + TINY
    if not error.max() < 1:
        raise NotApplicableError("the attention scores are too large")
    low, high = (_exps((scores - top + side * error).ravel()) for side in (-1, 1))
    ends = np.maximum(low * (1 - DOUBLES.series) - TINY, 0), high * (1 + DOUBLES.series)
    return np.ascontiguousarray(np.where(visible, np.reshape(ends, (2, *scores.shape)), 0))


@kernel
def _exps(xs: Floats) -> Floats:
    out = np.empty_like(xs)
    for k in range(len(xs)):
        out[k] = exp(xs[k])
    return out


def _values(bounds: DenseBounds, value: Rows, heads: int, queries: Ints) -> tuple[Floats, Floats]:
    """What each head's value adds to the scores, and the scores when nothing is pooled."""
    flow, width = bounds.flow, value.values.shape[1]

    def scores(pooled: Rows, entries: Ints) -> Floats:
        def do(place: int, step: steps.Step, operands: Sequence[Any]) -> Any:
            if not flow.depths[place]:
                return bounds.tables[place].at(entries) if place in bounds.tables else None
            return pooled if isinstance(step, steps.Attend) else bounds.ready[place](*operands)

        rows, errors = flow.run(do)
        return np.array(enclosed(rows, errors, np.arange(len(entries))))

    direct = scores(Rows(np.zeros((len(queries), width)), np.zeros(len(queries))), queries)
    owner, first = np.arange(width) // (width // heads), np.full(len(value.errors), queries[0])
    alone = [scores(Rows(value.values * (owner == h), value.errors), first) for h in range(heads)]
    # `enclosed` leaves a margin of 2u times each entry, which covers this subtraction.
    return np.stack(alone, axis=1) - direct[::-1, None, :1], direct
