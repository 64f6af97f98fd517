"""Dense matrices that stay arrays. A `ROW` term is one entry of such a matrix times a vector."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence
from typing import Any

from attnproof.models.numbers import Rational
from attnproof.models.terms.node import Op, Term, Value, lift, node


class Matrix:
    """`xs @ weight + bias`. Each float stands for the rational that its bits are."""

    def __init__(self, weight: Any, bias: Any) -> None:
        self.weight, self.bias = weight.copy(order="C"), bias.copy()
        self.weight.flags.writeable = self.bias.flags.writeable = False
        digest = hashlib.sha256(f"{weight.dtype.str}{weight.shape}{bias.dtype.str}".encode())
        digest.update(self.weight.tobytes() + self.bias.tobytes())
        self._digest = digest.digest()
        self._hash = int.from_bytes(self._digest[:7])  # the same in every process
        self._rows: dict[int, tuple[Rational, tuple[Rational, ...]]] = {}

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Matrix) and self._digest == other._digest

    def __reduce__(self) -> tuple[Any, ...]:
        return Matrix, (self.weight, self.bias)

    def row(self, k: int) -> tuple[Rational, tuple[Rational, ...]]:
        """The constant and the coefficients of output k, which are made only when asked for."""
        from attnproof.models.float_bits import rationals

        if k not in self._rows:
            self._rows[k] = rationals(self.bias[k : k + 1])[0], tuple(rationals(self.weight[:, k]))
        return self._rows[k]

    def times(self, xs: Sequence[Value], outputs: Iterable[int]) -> list[Term]:
        operands = tuple(map(lift, xs))
        return [node(Op.ROW, operands, (self, k)) for k in outputs]


def written_out(term: Term) -> tuple[Op, Any, tuple[Term, ...]]:
    """A node's operation, payload and operands, with a row as the sum that it stands for."""
    if term.op is not Op.ROW:
        return term.op, term.payload, term.args
    constant, weights = term.payload[0].row(term.payload[1])
    if all(weights):
        return Op.LINEAR, (constant, weights), term.args
    used = [k for k, weight in enumerate(weights) if weight]
    if not used:
        return Op.CONST, constant, ()
    return Op.LINEAR, (constant, tuple(weights[k] for k in used)), tuple(term.args[k] for k in used)
