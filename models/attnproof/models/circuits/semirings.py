"""Circuits over other semirings than the reals, and why attention does not follow them there."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from attnproof.models.circuits.circuit import Circuit
from attnproof.models.errors import InputError
from attnproof.models.numbers import Rational, exact, format_number, parse_number, tidy
from attnproof.models.terms.node import Op, Term, walk
from attnproof.models.transformer.heads import Head, RelayHead
from attnproof.models.transformer.model import Transformer

MAX_MODULUS_BITS = 521
NAMES = "rationals, integers, mod-P for a prime P, boolean or min-plus"


@dataclass(frozen=True)
class Semiring:
    """`element` gives the member that a number stands for, or None if there is none."""

    name: str
    total: Callable[[Sequence[Any]], Any]
    product: Callable[[Sequence[Any]], Any]
    element: Callable[[Rational], Any]
    members: str
    no_attention: str | None = None  # why; otherwise it is an ordered ring, and has sign too
    infinity: bool = False

    def member(self, number: object) -> Any:
        """From a number or its text. Min-plus also has "inf", which is its zero."""
        if self.infinity and (number == math.inf or str(number).strip().lower() in ("inf", "∞")):
            return math.inf
        value = parse_number(number) if isinstance(number, str) else exact(number)
        if (found := self.element(value)) is None:
            raise InputError(f"{format_number(value)} is not in {self.name}: {self.members}")
        return found

    def check(self, circuit: Circuit) -> None:
        """Refuse a circuit with a gate that has no meaning here."""
        for place, gate in enumerate(circuit.gates):
            if gate.kind == "sign" and self.no_attention:
                raise InputError(
                    f"{circuit.label(place)} of {circuit.name} is a sign gate, "
                    f"and {self.name} is not an ordered ring"
                )
            if gate.kind == "const" and self.element(gate.value) is None:
                raise InputError(
                    f"{circuit.name} has the constant {format_number(gate.value)}, "
                    f"which is not in {self.name}: {self.members}"
                )

    def evaluate(self, circuit: Circuit, inputs: Sequence[object]) -> list[Any]:
        """The value of every gate."""
        self.check(circuit)
        if len(inputs) != len(circuit.inputs):
            raise InputError(f"the circuit has {len(circuit.inputs)} inputs, not {len(inputs)}")
        given = dict(zip(circuit.inputs, inputs, strict=True))
        values: list[Any] = []
        for place, gate in enumerate(circuit.gates):
            operands = [values[operand] for operand in gate.operands]
            if gate.is_source:
                values.append(self.member(given.get(place, gate.value)))
            elif gate.kind == "sign":
                values.append((operands[0] > 0) - (operands[0] < 0))
            else:
                values.append((self.total if gate.kind == "add" else self.product)(operands))
        return values

    def check_attention(self, model: Transformer) -> None:
        """Refuse a model whose heads or constants have no meaning here."""
        reason = self.no_attention or (_leaves_integers(model) if self is INTEGERS else None)
        if reason:
            raise InputError(f"{model.name} has no meaning over {self.name}: {reason}")


def _leaves_integers(model: Transformer) -> str | None:
    for head in model.heads():
        if isinstance(head, Head) and head.pooling not in ("leftmost", "rightmost"):
            return f"head {head.name} averages, and an average of integers need not be one"
    numbers = [x for row in model.embedding.table.values() for x in row.values()]
    numbers += [
        r.weight for head in model.heads() if isinstance(head, RelayHead) for r in head.relays
    ]
    for term in walk(model.terms()):
        if Op.RECIPROCAL <= term.op <= Op.INV_RMS or term.op is Op.PRIMITIVE:
            name = term.payload if term.op is Op.PRIMITIVE else term.op.name.lower()
            return f"it uses {name}, which leaves the integers"
        numbers += _numbers_in(term)
    fraction = next((x for x in numbers if x.denominator != 1), None)
    return None if fraction is None else f"it uses the constant {format_number(fraction)}"


def _numbers_in(term: Term) -> list[Rational]:
    if term.op is Op.ROW:
        constant, weights = term.payload[0].row(term.payload[1])
        return [constant, *weights]
    if term.op is Op.LINEAR:
        return [term.payload[0], *term.payload[1]]
    return [term.payload] if term.op in (Op.CONST, Op.MOD) else []


def _total(xs: Sequence[Any]) -> Any:
    return tidy(sum(xs))


def _product(xs: Sequence[Any]) -> Any:
    return tidy(math.prod(xs))


RATIONALS = Semiring("the rationals", _total, _product, lambda x: x, "any fraction")
INTEGERS = Semiring(
    "the integers", _total, _product, lambda x: x if x.denominator == 1 else None, "it is not whole"
)
BOOLEAN = Semiring(
    "the Boolean semiring",
    lambda xs: int(any(xs)),
    lambda xs: int(all(xs)),
    lambda x: x if x in (0, 1) else None,
    "that has only 0 and 1, and no subtraction",
    "averaging divides a sum by a count, and here 1 + 1 = 1, so a sum keeps no count to divide by",
)
MIN_PLUS = Semiring(
    "the min-plus semiring",
    lambda xs: min(xs, default=math.inf),
    lambda xs: math.inf if math.inf in xs else _total(xs),
    lambda x: x,
    "any fraction, or inf",
    "averaging divides a sum by a count, and here a sum is a minimum, which keeps no count",
    infinity=True,
)


def modulo(prime: int) -> Semiring:
    from flint import fmpz

    if type(prime) is not int or prime.bit_length() > MAX_MODULUS_BITS:
        raise InputError(f"a modulus is a prime of at most {MAX_MODULUS_BITS} bits")
    if prime < 2 or not fmpz(prime).is_prime():
        raise InputError(f"the modulus {prime} is not a prime")

    def element(x: Rational) -> int | None:
        return (
            x.numerator * pow(x.denominator, -1, prime) % prime if x.denominator % prime else None
        )

    def product(xs: Sequence[int]) -> int:
        result = 1
        for x in xs:
            result = result * x % prime
        return result

    return Semiring(
        f"the integers modulo {prime}",
        lambda xs: sum(xs) % prime,
        product,
        element,
        f"it divides by a multiple of {prime}",
        f"averaging over {prime} tokens divides by zero, and no order says which score is greatest",
    )


def semiring(name: str) -> Semiring:
    """rationals, integers, mod-7 (any prime), boolean or min-plus."""
    key = re.sub(r"[-_:= ]", "", name.lower())
    if match := re.fullmatch(r"mod(?:ulo)?([0-9]{1,200})", key):
        return modulo(int(match[1]))
    known = {"rationals": RATIONALS, "integers": INTEGERS, "boolean": BOOLEAN, "minplus": MIN_PLUS}
    if key not in known:
        raise InputError(f"there is no semiring called {name!r}; write {NAMES}")
    return known[key]
