"""Runs a model on a batch of words as a floating-point format would. It decides nothing.

The embedding is rounded once, as a stored table is. After that, the result of every operation is
rounded. Operations follow the model's expressions, so zero weights take no part.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Literal, TypeAlias

import numpy as np
from flint import arb, ctx

from attnproof.models.domains.arrays import FUNCTIONS, Arrays
from attnproof.models.domains.balls import Balls
from attnproof.models.domains.floats import Floats
from attnproof.models.numbers import Rational
from attnproof.models.plan.schedule import schedule
from attnproof.models.run.semantics import embed
from attnproof.models.terms.node import Op, Term
from attnproof.models.terms.program import Program
from attnproof.models.transformer.heads import OFFSET, Head, Pooling, key_slot, query_slot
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


class Emulator:
    """For words of one length, each given as the indices of its letters."""

    def __init__(self, model: Transformer, length: int) -> None:
        self._model, self._size = model, model.sequence_length(length)
        self._read = np.array(model.read_positions(length), dtype=int)
        self._steps = schedule(model)[1][len(model.embedding.stages) :]
        with ctx.workprec(128):
            streams = [
                embed(model, [x] * length, _Lenient()) for x in model.embedding.alphabet or ()
            ]
            self._tables = {
                name: np.array([[float(arb(x)) for x in stream[name]] for stream in streams])
                for name in model.channels
            }
        everywhere = any(
            not need.everywhere.isdisjoint(head.writes) and (head.query or _is_local(head))
            for step, need in self._steps
            if isinstance(step, tuple)
            for head in step
        )
        queries = self._size if everywhere else len(self._read)
        self.batch = max(1, _BATCH_ENTRIES // max(1, queries * self._size))

    def scores(self, words: Array, form: Format, summation: Summation) -> Array:
        """By word, read position and term of the read-out."""
        if not self._size:
            return np.zeros((len(words), 0, len(self._model.readout.terms)))
        embedding, domain = self._model.embedding, Rounding(form, summation)
        letters = np.pad(words, ((0, 0), (len(embedding.prefix), len(embedding.suffix))))
        places = np.arange(self._size)
        with np.errstate(all="ignore"):
            stream = {
                name: form.round(table[:1] if (table == table[0]).all() else table[letters, places])
                for name, table in self._tables.items()
            }
            # What only the read-out needs is kept for the read positions alone.
            read = {name: x[:, self._read] for name, x in stream.items()}
            for step, need in self._steps:
                wide: dict[str, Array] = {}
                narrow: dict[str, Array] = {}
                if isinstance(step, tuple):
                    for head in step:
                        if not need.everywhere.isdisjoint(head.writes):
                            wide |= self._attend(domain, head, stream, stream, places)
                        elif not need.read.isdisjoint(head.writes):
                            narrow |= self._attend(domain, head, stream, read, self._read)
                else:
                    for names, source, target in (
                        (need.everywhere, stream, wide),
                        (need.read - need.everywhere, read, narrow),
                    ):
                        terms = {name: term for name, term in step.items() if name in names}
                        target.update(zip(terms, _run(terms.values(), domain, source), strict=True))
                stream |= wide
                read |= narrow | {name: self._at_read(x) for name, x in wide.items()}
            shape = len(words), len(self._read)
            results = _run(self._model.readout.terms, domain, read)
            return np.stack([np.broadcast_to(x, shape) for x in results], axis=-1)

    def _at_read(self, x: Array) -> Array:
        return x if x.shape[1] == 1 else x[:, self._read]

    def _attend(
        self, domain: Rounding, head: Head, stream: Any, asking: Any, places: Array
    ) -> dict[str, Array]:
        queries = _run(head.query, domain, asking)
        slots = {query_slot(k).payload: x[:, :, None] for k, x in enumerate(queries)}
        keys = _run(head.key, domain, stream)
        slots |= {key_slot(k).payload: x[:, None, :] for k, x in enumerate(keys)}
        rows = places if _is_local(head) else places[:1]
        slots[OFFSET.payload] = 1.0 * (np.arange(self._size) - rows[:, None])[None]
        visible = np.zeros((1, len(rows), self._size), dtype=bool)
        for row, i in zip(visible[0], rows, strict=True):
            row[head.mask.visible(int(i), self._size)] = True
        scores = np.where(visible, head.score_program.run(domain, slots)[0], -np.inf)
        columns = [x[:, None, :] for x in _run(head.values.values(), domain, stream)]
        results = domain.pool(head.pooling, scores, columns)
        seeing = visible.any(axis=-1)
        return {n: np.where(seeing, x, 0.0) for n, x in zip(head.writes, results, strict=True)}


def _is_local(head: Head) -> bool:
    """Whether what it gives a position depends on more than that position's query."""
    masked = head.mask.max_offset is not None or head.mask.offsets is not None
    return masked or OFFSET.payload in head.score_program.inputs


def _run(terms: Iterable[Term], domain: Rounding, stream: Mapping[str, Array]) -> list[Array]:
    return [np.atleast_2d(x) for x in Program(terms).run(domain, stream)]
