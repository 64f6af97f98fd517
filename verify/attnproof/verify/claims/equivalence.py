"""The claim that two models compute the same function."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from attnproof.models.errors import InputError
from attnproof.models.numbers import exact, parse_number
from attnproof.models.terms import functions
from attnproof.models.terms.letters import Letter, Word
from attnproof.models.terms.node import Term
from attnproof.models.transformer.model import Transformer
from attnproof.verify.claims.function import FunctionClaim
from attnproof.verify.problems.problem import Size
from attnproof.verify.problems.provenance import with_provenance
from attnproof.verify.problems.sizes import SizeRequest
from attnproof.verify.problems.spaces import Space, reals, words

_LONGEST_WORD = 8
_LONGEST_REAL_SEQUENCE = 4


class ModelEquivalence(FunctionClaim):
    """On every input the outputs agree: to within `tolerance` if either model outputs values.

    The inputs are all words over the common alphabet, or all real sequences, unless `inputs`
    narrows them. In a counterexample `first` gives the actual output and `second` the expected.
    """

    compares_calls = True

    def __init__(
        self,
        first: Transformer,
        second: Transformer,
        *,
        tolerance: object = 0,
        length: int | Iterable[int] | None = None,
        inputs: Space | None = None,
    ) -> None:
        if not isinstance(first, Transformer) or not isinstance(second, Transformer):
            raise InputError("ModelEquivalence takes two transformers")
        if inputs is not None and length is not None:
            raise InputError("give the length as part of `inputs`")
        self.first, self.second = first, second
        self.tolerance = parse_number(tolerance) if isinstance(tolerance, str) else exact(tolerance)
        if self.tolerance < 0:
            raise InputError("a tolerance cannot be negative")
        if "value" not in (first.readout.kind, second.readout.kind):
            self.tolerance = 0
        if _shape(first) != _shape(second):
            raise InputError(
                f"{first.name} outputs {_shape(first)}, but {second.name} outputs {_shape(second)}"
            )
        super().__init__(self._agree, {"w": inputs or _common_inputs(first, second, length)})
        within = f" to within {self.tolerance}" if self.tolerance else ""
        self.about = replace(
            self.about,
            name=f"{first.name} equals {second.name}",
            statement=f"{first.name} and {second.name} give the same output{within}.",
            inputs=self.spaces["w"].describe(),
        )
        self.about = with_provenance(self.about, [first, second])

    def instances(self, request: SizeRequest = None) -> list[Size]:
        sizes = super().instances(request)
        for size in sizes if "length" in self.sizes else ():
            counts = [len(m.read_positions(size["length"])) for m in (self.first, self.second)]
            if counts[0] != counts[1]:
                raise InputError(
                    f"at length {size['length']}, {self.first.name} is read at {counts[0]} "
                    f"positions and {self.second.name} at {counts[1]}"
                )
        return sizes

    def _agree(self, w: Word) -> Term:
        return self.close(self.first(w), self.second(w))

    def close(self, a: Any, b: Any) -> Term:
        if isinstance(a, Word):
            return functions.all_of(self.close(x, y) for x, y in zip(a, b, strict=True))
        if self.tolerance:
            gap = functions.subtract(a, b)
            return (gap <= self.tolerance) & (gap >= -self.tolerance)
        if isinstance(a, Letter):
            return a.matches(b)
        if isinstance(b, Letter):
            return b.matches(a)
        return functions.equal(a, b)


def _shape(model: Transformer) -> str:
    readout = model.readout
    if readout.kind == "value" and len(readout.terms) > 1:
        item = f"a vector of {len(readout.terms)} numbers"
    else:
        item = "a text label" if any(isinstance(x, str) for x in readout.labels) else "a number"
    return f"{item} at each position" if readout.per_position else item


def _common_inputs(
    first: Transformer, second: Transformer, length: int | Iterable[int] | None
) -> Space:
    if _reads(first) != _reads(second):
        raise InputError(
            f"{first.name} reads {_reads(first)}, but {second.name} reads {_reads(second)}"
        )
    alphabet, width = first.embedding.alphabet, len(first.embedding.inputs)
    if length is None:
        shortest = max(1, first.min_length, second.min_length)
        default = max(shortest, _LONGEST_REAL_SEQUENCE if alphabet is None else _LONGEST_WORD)
        limits = [limit for m in (first, second) if (limit := _longest(m)) is not None]
        length = range(shortest, min(limits, default=default) + 1)
        if not length:
            raise InputError(f"{first.name} and {second.name} accept no common length")
    if alphabet is None:
        return reals(length=length, width=width if width > 1 else None)
    return words(alphabet, length=length)


def _longest(model: Transformer) -> int | None:
    embedding = model.embedding
    if embedding.position_table is None:
        return model.max_length
    rows = len(embedding.position_table) - len(embedding.prefix) - len(embedding.suffix)
    return rows if model.max_length is None else min(rows, model.max_length)


def _reads(model: Transformer) -> str:
    alphabet = model.embedding.alphabet
    if alphabet is None:
        return f"real tokens of width {len(model.embedding.inputs)}"
    tokens = (token if isinstance(token, str) else token + 0 for token in alphabet)
    return f"the tokens {{{', '.join(sorted(map(repr, tokens)))}}}"
