"""Tensors that depend on the input, and the steps that arithmetic on them makes.

Each entry of such a tensor is a cell: one coordinate of one step's vector at one position. Cells
are kept as whole numbers in a real tensor, so PyTorch itself works out every change of shape.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import torch

from attnproof.models.weights import flow as steps
from attnproof.models.weights.archives import Array
from attnproof.models.weights.array_roles import MAX_WIDTH

_COLUMN_BITS, _STEP_BITS = 20, 24
_POSITION_SHIFT = _COLUMN_BITS + _STEP_BITS
_WITHIN_POSITION = (1 << _POSITION_SHIFT) - 1


class UnsupportedError(Exception):
    """The text says what about an operator is out of reach."""


@dataclass(frozen=True)
class Tokens:
    """The input's ids. Each entry is the position that it stands at."""

    codes: Any


@dataclass(frozen=True)
class Cells:
    codes: Any

    @property
    def positions(self) -> Array:
        return np.asarray(self.codes.numpy() >> _POSITION_SHIFT)


def numbers(x: Any) -> Array:
    """A constant as an array of floats, with nothing rounded."""
    array = x.detach().numpy() if isinstance(x, torch.Tensor) else np.array(x)
    if array.dtype.kind not in "fiub" or (array.dtype.kind in "iu" and (abs(array) > 2**53).any()):
        raise UnsupportedError("a constant is not a real number that a double holds")
    return np.array(array, None if array.dtype.kind == "f" else np.float64)


def by_position(positions: Array, *keys: Array) -> Array:
    """The entries' flat indices, with one row for each position that occurs, sorted by the keys."""
    flat = positions.ravel()
    counts = np.unique(flat, return_counts=True)[1]
    if not len(counts) or (counts != counts[0]).any():
        raise UnsupportedError("it treats some positions differently from others")
    return np.lexsort([*(key.ravel() for key in keys[::-1]), flat]).reshape(len(counts), -1)


def own_positions(x: Cells) -> Array:
    """The position of each vector along the last axis."""
    positions = x.positions
    if (positions != positions[..., :1]).any():
        raise UnsupportedError("it mixes positions, which only attention and a mean may do")
    return positions[..., 0]


class Trace:
    """The steps of a module on `size` positions. A constant has a row for each position."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.steps: list[steps.Step] = []
        self.widths: list[int] = []
        self.arrays: dict[str, Array] = {}

    def store(self, array: Array) -> str:
        self.arrays[name := str(len(self.arrays))] = array
        return name

    def add(self, step: steps.Step) -> int:
        self.widths.append(steps.width_of(step, [self.widths[k] for k in step.reads], self.arrays))
        if not 0 < self.widths[-1] <= MAX_WIDTH:
            raise UnsupportedError(f"its width is not from 1 to {MAX_WIDTH:,}")
        self.steps.append(step)
        return len(self.steps) - 1

    def cells(self, step: int, positions: Array, rows: Array) -> Cells:
        """Puts a step's coordinates at the flat indices `rows`, of a tensor like `positions`."""
        codes = np.empty(positions.size, np.int64)
        codes[rows] = (step << _COLUMN_BITS) + np.arange(rows.shape[1])
        codes += positions.ravel().astype(np.int64) << _POSITION_SHIFT
        return Cells(torch.from_numpy(codes.reshape(positions.shape)))

    def vector(self, x: Cells, rows: Array) -> int:
        """The step that gives these entries, which must be the same ones at each position."""
        return self._picked(_alike(x.codes.numpy().ravel()[rows] & _WITHIN_POSITION))

    def _picked(self, codes: Array) -> int:
        sources, source = np.unique(codes >> _COLUMN_BITS, return_inverse=True)
        starts = np.cumsum([0, *(self.widths[k] for k in sources)])
        columns = starts[source] + (codes & (1 << _COLUMN_BITS) - 1)
        if len(sources) == 1 and np.array_equal(columns, np.arange(starts[-1])):
            return int(sources[0])
        return self.add(steps.Pick(tuple(sources.tolist()), tuple(columns.tolist())))

    def constant(self, values: Any, positions: Array, rows: Array) -> int:
        """Positions that the tensor does not hold are never read, and get its first row."""
        own = np.broadcast_to(numbers(values), positions.shape).ravel()[rows]
        if not np.isfinite(own).all():
            raise UnsupportedError("a constant is NaN or infinite")
        table = own[:1].repeat(self.size, axis=0)
        table[positions.ravel()[rows[:, 0]]] = own
        return self.add(steps.Constant((), self.store(table)))

    def lookup(self, table: Any, tokens: Tokens) -> Cells:
        rows = numbers(table).reshape(len(table), -1)
        step = self.add(steps.Lookup((), self.store(rows)))
        codes = (tokens.codes[..., None] << _POSITION_SHIFT) + torch.arange(rows.shape[1])
        return Cells(
            (codes + (step << _COLUMN_BITS)).reshape(*tokens.codes.shape, *table.shape[1:])
        )

    def entrywise(self, make: Any, *operands: Any) -> Cells:
        """`make` gives the step from the steps that it reads. Operands are cells or constants."""
        shape = torch.broadcast_shapes(*(np.shape(getattr(x, "codes", x)) for x in operands))
        operands = tuple(
            Cells(x.codes.expand(shape)) if isinstance(x, Cells) else x for x in operands
        )
        varying = [x for x in operands if isinstance(x, Cells)]
        positions = varying[0].positions
        if any((x.positions != positions).any() for x in varying[1:]):
            raise UnsupportedError("it mixes positions, which only attention and a mean may do")
        rows = by_position(positions, *(x.codes.numpy() for x in varying))
        reads = tuple(
            self.vector(x, rows) if isinstance(x, Cells) else self.constant(x, positions, rows)
            for x in operands
        )
        return self.cells(self.add(make(reads)), positions, rows)

    def function(self, name: steps.FunctionName, x: Cells) -> Cells:
        return self.entrywise(lambda reads: steps.Function(reads, name), x)

    def placed(self, values: Any, beside: Cells) -> Cells:
        """A constant as cells, at the positions of cells of the same shape."""
        rows = by_position(positions := beside.positions)
        return self.cells(self.constant(values, positions, rows), positions, rows)

    def divided(self, x: Any, divisor: Any) -> Cells:
        """Dividing by a constant is exact too: it does not multiply by a rounded reciprocal."""
        if not isinstance(divisor, Cells):
            if not numbers(divisor).all():
                raise UnsupportedError("it divides by 0")

            def quotient(reads: Sequence[int]) -> steps.Step:
                inverse = self.add(steps.Function((reads[1],), "reciprocal"))
                return steps.Multiply((reads[0], inverse))

            return self.entrywise(quotient, x, divisor)
        return self.entrywise(steps.Multiply, x, self.function("reciprocal", divisor))

    def product(self, x: Cells, weight: Any) -> Cells:
        """x[batch, n, k] @ weight[batch, k, m]. One position may have several of the vectors."""
        weights, positions = numbers(weight), own_positions(x)
        (_, count, k), m = x.codes.shape, weights.shape[2]
        rows = by_position(positions)
        codes = _alike(x.codes.numpy().reshape(-1, k)[rows] & _WITHIN_POSITION)
        inputs, places = np.unique(codes, return_inverse=True)
        if any(len(set(own)) < k for own in codes.tolist()):
            inputs, places = codes.ravel(), np.arange(codes.size)
        if max(len(inputs), len(codes) * m) > MAX_WIDTH:
            raise UnsupportedError(f"its width is past {MAX_WIDTH:,}")
        matrix = np.zeros((len(inputs), len(codes), m), weights.dtype)
        for group, own in enumerate(places.reshape(codes.shape)):
            matrix[own, group] = _alike(weights[np.unique(rows[:, group] // count)])
        matrix = matrix.reshape(len(inputs), -1)
        bias = np.zeros(matrix.shape[1], matrix.dtype)
        step = self.add(steps.Linear((self._picked(inputs),), self.store(matrix), self.store(bias)))
        spread = (rows[..., None] * m + np.arange(m)).reshape(len(rows), -1)
        return self.cells(step, positions[..., None].repeat(m, axis=-1), spread)

    def normalised(self, x: Cells, eps: float) -> Cells:
        """Layer norm along the last axis, without gain or bias."""
        width, positions = x.codes.shape[-1], own_positions(x)
        gain, bias = (self.store(np.full(width, k, np.float32)) for k in (1, 0))
        codes = np.empty((positions.size, width), np.int64)
        for vectors in by_position(positions).T:
            rows = vectors[:, None] * width + np.arange(width)
            step = self.add(
                steps.Normalise((self.vector(x, rows),), Decimal(repr(eps)), True, gain, bias)
            )
            own = positions.ravel()[vectors, None] << _POSITION_SHIFT
            codes[vectors] = own + (step << _COLUMN_BITS) + np.arange(width)
        return Cells(torch.from_numpy(codes).reshape(x.codes.shape))


def _alike(rows: Array) -> Array:
    if (rows != rows[0]).any():
        raise UnsupportedError("it treats some positions differently from others")
    return np.asarray(rows[0])
