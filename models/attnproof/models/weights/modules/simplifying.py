"""Puts together again what `torch.export` or the module's author spelt out.

A norm or an activation as one step is quicker, has a far tighter error bound, and keeps its name.
"""

import math
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import numpy as np
from msgspec.structs import replace

from attnproof.models.float_bits import nonzero
from attnproof.models.weights import flow as steps
from attnproof.models.weights.archives import Array
from attnproof.models.weights.flow import Add, Multiply
from attnproof.models.weights.flow_editing import Draft, array_fields, pruned


def _mean_of(x: Any) -> Any:
    return Multiply, ("sum", x), ("reciprocal", "N")


# A number matches that constant, and a capital letter any step, the same each time.
_CENTRED = (Add, "X", ("spread", (Multiply, _mean_of("X"), -1.0)))
_RMS = (
    Multiply,
    "X",
    ("spread", ("reciprocal", ("sqrt", (Add, _mean_of((Multiply, "X", "X")), "E")))),
)
_CUBIC = (Add, "X", (Multiply, (Multiply, (Multiply, "X", "X"), "X"), 0.044715))
_ACTIVATIONS: dict[steps.FunctionName, Any] = {
    "silu": (Multiply, "X", ("sigmoid", "X")),
    "gelu_tanh": (
        Multiply,
        (Multiply, "X", 0.5),
        (Add, ("tanh", (Multiply, _CUBIC, math.sqrt(2 / math.pi))), 1.0),
    ),
}


def simplified(draft: Draft) -> Draft:
    writer, places = _Writer(), list[int]()
    for step in draft.steps:
        named = {field: writer.store(draft.arrays[x]) for field, x in array_fields(step).items()}
        reads = tuple(places[k] for k in step.reads)
        places.append(writer.simplest(writer.add(replace(step, reads=reads, **named))))
    return pruned(writer.steps, writer.arrays, places[-1])


class _Writer:
    """Equal arrays get one name, and equal steps one place."""

    def __init__(self) -> None:
        self.steps: list[steps.Step] = []
        self.arrays: dict[str, Array] = {}
        self._widths: list[int] = []
        self._names: dict[object, str] = {}
        self._places: dict[steps.Step, int] = {}

    def store(self, array: Array) -> str:
        key = array.dtype, array.shape, array.tobytes()
        name = self._names.setdefault(key, str(len(self._names)))
        self.arrays[name] = array
        return name

    def add(self, step: steps.Step) -> int:
        if step not in self._places:
            self._places[step] = len(self.steps)
            self.steps.append(step)
            widths = [self._widths[k] for k in step.reads]
            self._widths.append(steps.width_of(step, widths, self.arrays))
        return self._places[step]

    def simplest(self, place: int) -> int:
        for name, pattern in _ACTIVATIONS.items():
            for found in self._matches(pattern, place, {}):
                return self.add(steps.Function((found["X"],), name))
        return self._as_norm(place) or self._folded(place) or self._narrowed(place) or place

    def _as_norm(self, place: int) -> int | None:
        width = self._widths[place]
        for found in self._matches(_RMS, place, {}):
            eps = self._number(found["E"])
            if self._number(found["N"]) == width and eps is not None and eps >= 0:
                before = next(self._matches(_CENTRED, found["X"], {"N": found["N"]}), None)
                gain, bias = (self.store(np.full(width, k, np.float32)) for k in (1, 0))
                reads = ((before or found)["X"],)
                return self.add(
                    steps.Normalise(reads, Decimal(repr(eps)), bool(before), gain, bias)
                )
        return None

    def _folded(self, place: int) -> int | None:
        """A vector goes into the step before, where that has no bias or gain of its own yet."""
        step = self.steps[place]
        for x, y in (step.reads, step.reads[::-1]) if isinstance(step, Add | Multiply) else ():
            before, vector = self.steps[x], self._vector(y)
            if vector is None or not isinstance(before, steps.Linear | steps.Normalise):
                continue
            if nonzero(self.arrays[before.bias]).any():
                continue
            if isinstance(step, Add):
                return self.add(replace(before, bias=self.store(vector)))
            if isinstance(before, steps.Normalise) and (self.arrays[before.gain] == 1).all():
                return self.add(replace(before, gain=self.store(vector)))
        return None

    def _narrowed(self, place: int) -> int | None:
        """Some of a matrix's outputs, such as the queries of a joint projection."""
        step = self.steps[place]
        if not isinstance(step, steps.Pick) or len(step.reads) > 1:
            return None
        before, columns = self.steps[step.reads[0]], list(step.columns)
        few = len(set(columns)) == len(columns) < self._widths[step.reads[0]]
        if not few or not isinstance(before, steps.Linear):
            return None
        weight, bias = (
            self.store(self.arrays[x][..., columns]) for x in (before.weight, before.bias)
        )
        return self.add(steps.Linear(before.reads, weight, bias))

    def _vector(self, place: int) -> Array | None:
        step = self.steps[place]
        values = self.arrays[step.values] if isinstance(step, steps.Constant) else None
        return values if values is not None and values.ndim == 1 else None

    def _number(self, place: int) -> float | None:
        vector = self._vector(place)
        return float(vector[0]) if vector is not None and (vector == vector[0]).all() else None

    def _matches(self, pattern: Any, place: int, found: dict[str, int]) -> Iterator[dict[str, int]]:
        step = self.steps[place]
        if isinstance(pattern, str):
            if found.get(pattern, place) == place:
                yield found | {pattern: place}
        elif isinstance(pattern, float):
            if self._number(place) == pattern:
                yield found
        elif type(step) is pattern[0]:
            for x, y in (step.reads, step.reads[::-1]):
                for more in self._matches(pattern[1], x, found):
                    yield from self._matches(pattern[2], y, more)
        elif self._kind(step) == pattern[0]:
            yield from self._matches(pattern[1], step.reads[0], found)

    def _kind(self, step: steps.Step) -> str | None:
        if isinstance(step, steps.Linear):
            weight, bias = self.arrays[step.weight], self.arrays[step.bias]
            return (
                "sum"
                if len(bias) == 1 and (weight == 1).all() and not nonzero(bias).any()
                else None
            )
        if isinstance(step, steps.Pick):
            return "spread" if [self._widths[k] for k in step.reads] == [1] else None
        return step.name if isinstance(step, steps.Function) else None
