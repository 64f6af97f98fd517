"""Runs a model on a batch of words as a floating-point format would. It decides nothing.

The embedding is rounded once, as a stored table is. After that, the result of every operation is
rounded. Operations follow the model's expressions, so zero weights take no part.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Literal, TypeAlias

import numpy as np
from flint import arb, ctx

from attnproof.models.domains.arrays import FUNCTIONS, Arrays
from attnproof.models.domains.balls import Balls
from attnproof.models.domains.floats import Floats
from attnproof.models.numbers import Rational
from attnproof.models.plan.liveness import pruned
from attnproof.models.plan.lowering import plan_of
from attnproof.models.plan.steps import Attend
from attnproof.models.run.batches import Batches
from attnproof.models.run.driver import run_steps
from attnproof.models.run.semantics import embed
from attnproof.models.terms.node import Op
from attnproof.models.terms.program import Program
from attnproof.models.transformer.heads import Head, Pooling
from attnproof.models.transformer.model import Transformer

Array: TypeAlias = Any
Summation: TypeAlias = Literal["sequential", "pairwise", "exact"]

_BATCH_ENTRIES = 2**18


@dataclass(frozen=True)
class Format:
    """Numbers are held as doubles. Without `max_exponent`, they have the range of doubles."""

    bits: int  # of the mantissa, with the leading one
    max_exponent: int | None = None
    native: str | None = None  # numpy's name for it

    def round(self, x: Array) -> Array:
        if self.native is not None:
            return np.asarray(x).astype(self.native, copy=False).astype(float, copy=False)
        _, exponent = np.frexp(x)
        if self.max_exponent is not None:
            exponent = np.maximum(exponent, 2 - self.max_exponent)
        nearest = np.ldexp(np.rint(np.ldexp(x, self.bits - exponent)), exponent - self.bits)
        if self.max_exponent is None:
            return nearest
        too_large = abs(nearest) >= 2.0 ** (self.max_exponent + 1)
        return np.where(too_large, np.copysign(np.inf, nearest), nearest)


FORMATS = {
    "float16": Format(11, 15, "float16"),
    "bfloat16": Format(8, 127),
    "float32": Format(24, 127, "float32"),
    "float64": Format(53, 1023, "float64"),
}


class Rounding(Arrays):
    """A value is an array that broadcasts over words and positions."""

    def __init__(self, form: Format, summation: Summation) -> None:
        self._form, self._round, self._summation = form, form.round, summation

    def constant(self, value: Rational) -> Array:
        return self._round(np.float64(Floats().constant(value)))

    def linear(
        self, constant: Rational, coefficients: Sequence[Rational], xs: Sequence[Array]
    ) -> Array:
        addends = [
            c * x if c in (1, -1) else self._round(self.constant(c) * x)
            for c, x in zip(coefficients, xs, strict=True)
        ]
        addends += [self.constant(constant)] if constant or not addends else []
        return reduce(lambda a, b: self._round(a + b), addends)

    def product(self, xs: Sequence[Array]) -> Array:
        return reduce(lambda a, b: self._round(a * b), xs)

    def mod(self, x: Array, modulus: Rational) -> Array:
        return self._round(np.mod(x, self.constant(modulus)))

    def reciprocal(self, x: Array) -> Array:
        return self._round(np.divide(1.0, x))

    def function(self, op: Op, x: Array) -> Array:
        return self._round(FUNCTIONS[op](x))

    def primitive(self, name: str, x: Array, definition: Program) -> Array:
        """One operation, as a framework has it."""
        return self._round(definition.call(Rounding(FORMATS["float64"], "exact"), [x])[0])

    def pi(self) -> Array:
        return self._round(np.float64(np.pi))

    def pool(self, pooling: Pooling, scores: Array, columns: Sequence[Array]) -> list[Array]:
        """Along the last axis, in which a key that is not seen has the score minus infinity."""
        gaps = self._round(scores - scores.max(axis=-1, keepdims=True))
        weights = self._round(np.exp(gaps)) if pooling == "softmax" else 1.0 * (gaps == 0)
        if pooling in ("leftmost", "rightmost"):
            side = slice(None, None, 1 if pooling == "leftmost" else -1)
            weights = weights * (np.cumsum(weights[..., side], axis=-1)[..., side] == 1)
        shares = self._round(weights / self._sum(weights)[..., None])
        addends = [self._round(shares * column) for column in columns]
        if pooling == "product":
            return [self._round(np.where(weights, x, 1.0).prod(axis=-1)) for x in addends]
        return [self._sum(x) for x in addends]

    def _sum(self, xs: Array) -> Array:
        if self._summation == "exact":
            return self._round(xs.sum(axis=-1))
        if self._summation == "sequential":
            if self._form.native is not None:
                return np.cumsum(xs, axis=-1, dtype=self._form.native)[..., -1].astype(float)
            return reduce(lambda a, b: self._round(a + b), np.moveaxis(xs, -1, 0))
        while (size := xs.shape[-1]) > 1:
            pairs = self._round(xs[..., : size - 1 : 2] + xs[..., 1::2])
            xs = np.concatenate([pairs, xs[..., size - size % 2 :]], axis=-1)
        return xs[..., 0]


class _Lenient(Balls):
    def fault(self, error: ArithmeticError) -> Any:
        return arb.nan()


class _Emulation(Batches):
    domain: Rounding

    def reshaped(self, change: Callable[..., Any], *values: Array) -> Array:
        return change(*values)

    def whole_numbers(self, array: Array) -> Array:
        return array

    def pooled(
        self, head: Head, score: Array, visible: Array, values: Sequence[Array]
    ) -> list[Array]:
        results = self.domain.pool(head.pooling, np.where(visible, score, -np.inf), values)
        return [np.where(visible.any(axis=-1), x, 0.0) for x in results]


class Emulator:
    """For words of one length, each given as the indices of its letters."""

    def __init__(self, model: Transformer, length: int) -> None:
        self._model, self._size = model, model.sequence_length(length)
        self._read = np.array(model.read_positions(length), dtype=int)
        self._steps, needs = pruned(plan_of(model).body, model.readout.terms, for_proof=False)
        with ctx.workprec(128):
            streams = [
                embed(model, [x] * length, _Lenient()) for x in model.embedding.alphabet or ()
            ]
            self._tables = {
                name: np.array([[float(arb(x)) for x in stream[name]] for stream in streams])
                for name in needs
            }
        everywhere = any(
            step.everywhere and (step.head.query or step.head.is_local)
            for step in self._steps
            if isinstance(step, Attend)
        )
        queries = self._size if everywhere else len(self._read)
        self.batch = max(1, _BATCH_ENTRIES // max(1, queries * self._size))

    def scores(self, words: Array, form: Format, summation: Summation) -> Array:
        """By word, read position and term of the read-out."""
        if not self._size:
            return np.zeros((len(words), 0, len(self._model.readout.terms)))
        embedding = self._model.embedding
        runner = _Emulation(Rounding(form, summation), self._size, self._read.tolist())
        letters = np.pad(words, ((0, 0), (len(embedding.prefix), len(embedding.suffix))))
        places = np.arange(self._size)
        with np.errstate(all="ignore"):
            stream = {
                name: form.round(table[:1] if (table == table[0]).all() else table[letters, places])
                for name, table in self._tables.items()
            }
            stream = run_steps(self._steps, stream, runner)
            results = runner.run(self._model.readout.program, stream, everywhere=False)
        shape = len(words), len(self._read)
        return np.stack([np.broadcast_to(x, shape) for x in results], axis=-1)
