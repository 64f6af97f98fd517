"""Attention scores on their way from a product of queries and keys to a product with values."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from attnproof.models.weights import flow as steps
from attnproof.models.weights.archives import Array
from attnproof.models.weights.modules.cells import (
    Cells,
    Trace,
    UnsupportedError,
    numbers,
    own_positions,
)

MASKED = -1e9  # a score that is set this low, or has this added, is taken as masked


@dataclass(frozen=True)
class Scores:
    """query[head, i] . key[head, j] + bias[head, i, j], or its softmax along j.

    Each entry of `codes` is a flat index into `bias`.
    """

    codes: Any
    query: Cells
    key: Cells
    bias: Array
    normalised: bool = False

    @classmethod
    def of(cls, query: Cells, key: Cells) -> Scores:
        shape = (*query.codes.shape[:2], key.codes.shape[1])
        return cls(torch.arange(np.prod(shape)).reshape(shape), query, key, np.zeros(shape))

    def _own(self, constant: Any) -> Array:
        """A constant that is laid out like `codes`, laid out like `bias`."""
        codes, values = self.codes.numpy(), numbers(constant)
        if self.normalised:
            raise UnsupportedError("it changes attention weights after the softmax")
        fits = np.prod(np.broadcast_shapes(codes.shape, values.shape)) == self.bias.size
        if not fits or len(np.unique(codes)) != self.bias.size:
            raise UnsupportedError("it works on a part of the attention scores")
        own = np.empty(self.bias.size)
        own[codes] = np.broadcast_to(
            values, np.broadcast_shapes(codes.shape, values.shape)
        ).reshape(codes.shape)
        return own.reshape(self.bias.shape)

    def _beside(self, constant: Any) -> Any:
        return self.codes.expand(torch.broadcast_shapes(self.codes.shape, np.shape(constant)))

    def plus(self, constant: Any) -> Scores:
        added = self._own(constant)
        if ((added > MASKED) & (self.bias > MASKED) & (added != 0) & (self.bias != 0)).any():
            raise UnsupportedError("two biases are added to one attention score; sum them first")
        if not (np.isfinite(added) | (added < 0)).all() or (added >= -MASKED).any():
            raise UnsupportedError("it adds NaN or a huge number to attention scores")
        masks = np.minimum(added, self.bias)
        bias = np.where(masks <= MASKED, masks, np.maximum(added, MASKED) + self.bias)
        return replace(self, codes=self._beside(constant), bias=bias)

    def scaled(self, constant: Any, scale: Callable[[Cells, Any], Cells]) -> Scores:
        """The factor goes into the query."""
        factor = self._own(constant)
        if (factor != factor[..., :1]).any():
            raise UnsupportedError(
                "it scales attention scores by a number that varies with the key"
            )
        if ((self.bias != 0) & ((self.bias > -np.inf) | ~(factor > 0))).any():
            raise UnsupportedError("it scales attention scores after a bias or a mask was added")
        query = scale(self.query, torch.from_numpy(factor[..., :1].copy()))
        return replace(self, codes=self._beside(constant), query=query)

    def filled(self, where: Any, constant: Any) -> Scores:
        chosen, fill = self._own(where) != 0, self._own(constant)
        if not (fill[chosen] <= MASKED).all():
            raise UnsupportedError("it masks scores with a number above -1e9; use -inf")
        return replace(self, codes=self._beside(where), bias=np.where(chosen, fill, self.bias))

    def is_minus_infinity(self) -> Any:
        flags = (self.bias == -np.inf) & (not self.normalised)
        return torch.from_numpy(flags.ravel())[self.codes]

    def softmax(self, axis: int) -> Scores:
        count = self.bias.shape[2]
        rows = self.codes.movedim(axis, -1).numpy()
        whole = (
            rows.shape[-1] == count
            and (rows == rows[..., :1] // count * count + np.arange(count)).all()
        )
        if self.normalised or not whole:
            raise UnsupportedError("its softmax is not along the keys of attention scores")
        return replace(self, normalised=True)

    def pooled(self, trace: Trace, value: Cells) -> Cells:
        if not self.normalised:
            raise UnsupportedError("attention scores are used without a softmax")
        if not np.array_equal(
            self.codes.numpy(), np.arange(self.bias.size).reshape(self.bias.shape)
        ):
            raise UnsupportedError("attention weights are rearranged before they are used")
        heads, asking = len(self.bias), own_positions(self.query)
        if (asking != asking[0]).any() or len(set(asking[0])) < asking.shape[1]:
            raise UnsupportedError("its heads do not each have one query at each position")
        everywhere = np.tile(np.arange(trace.size), (heads, 1))
        if not all(np.array_equal(own_positions(x), everywhere) for x in (self.key, value)):
            raise UnsupportedError("its heads do not each have one key and value at each position")
        reads = tuple(trace.vector(x, _rows(x.codes.shape)) for x in (self.query, self.key, value))
        bias = np.full((heads, trace.size, trace.size), np.nan)  # NaN where no query stands
        bias[:, asking[0]] = self.bias
        step = trace.add(steps.Attend(reads, heads, bias=trace.store(bias)))
        positions = asking[..., None].repeat(value.codes.shape[2], axis=-1)
        return trace.cells(step, positions, _rows(positions.shape))


def _rows(shape: tuple[int, ...]) -> Array:
    """From [head, position, coordinate] to one row of flat indices for each position."""
    return np.arange(np.prod(shape)).reshape(shape).swapaxes(0, 1).reshape(shape[1], -1)


def mean_over_positions(trace: Trace, x: Cells, place: int) -> Cells:
    """For x[position, coordinate]: a head whose scores are equal, read at this place."""
    if not np.array_equal(own_positions(x), np.arange(trace.size)):
        raise UnsupportedError("it sums over some of the positions only")
    zero = trace.add(steps.Constant((), trace.store(np.zeros((trace.size, 1)))))
    rows = np.arange(x.codes.numel()).reshape(x.codes.shape)
    bias = trace.store(np.zeros((1, trace.size, trace.size)))
    step = trace.add(steps.Attend((zero, zero, trace.vector(x, rows)), 1, bias=bias))
    return trace.cells(step, np.full(rows.shape[1], place), rows[:1])
