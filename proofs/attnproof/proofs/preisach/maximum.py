"""The maximum of n numbers, by a Boolean circuit of constant depth."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from attnproof.models import Term, all_of, any_of, maximum, total
from attnproof.proofs.preisach.entries import OPPOSES, entry
from attnproof.verify import claim, integers

BITS, DEPTH = 4, 4


class Literal(NamedTuple):
    """An input bit, or its negation."""

    number: int
    bit: int
    negated: bool = False


class Junction(NamedTuple):
    """An AND or an OR gate, of any fan-in."""

    is_and: bool
    operands: tuple["Literal | Junction", ...]


def junction(is_and: bool, operands: Iterable[Literal | Junction]) -> Junction:
    """An operand of the same kind is merged into it."""
    merged: list[Literal | Junction] = []
    for x in operands:
        merged += x.operands if isinstance(x, Junction) and x.is_and == is_and else [x]
    return Junction(is_and, tuple(merged))


def depth(gate: Literal | Junction) -> int:
    return 0 if isinstance(gate, Literal) else 1 + max(map(depth, gate.operands), default=0)


def max_circuit(count: int, bits: int) -> list[Junction]:
    """A gate for each bit of the maximum, the least significant first."""

    def at_least(x: int, y: int) -> Junction:
        wins = [junction(True, [Literal(x, k), Literal(y, k, True)]) for k in range(bits)]
        keeps_up = [junction(False, [Literal(x, k), Literal(y, k, True)]) for k in range(bits)]
        return junction(True, (junction(False, [keeps_up[k], *wins[k + 1 :]]) for k in range(bits)))

    numbers = range(count)
    greatest = [junction(True, (at_least(x, y) for y in numbers)) for x in numbers]
    return [
        junction(False, (junction(True, [Literal(x, k), greatest[x]]) for x in numbers))
        for k in range(bits)
    ]


def _number(bits: Iterable[Term]) -> Term:
    return total(bit * 2**k for k, bit in enumerate(bits))


@entry(
    "max-in-constant-depth",
    OPPOSES,
    'Argued: the circuit has this depth and polynomial size for any number of bits, so "MAX is '
    'not in AC⁰", as written here, is false.',
)
@claim(bits=integers(0, 1, length=range(1, 5), width=BITS))
def max_in_constant_depth(bits: Sequence[Sequence[Term]]) -> Term:
    """A circuit of unbounded AND and OR gates, over the input bits and their negations, has
    depth 4 and outputs the maximum of `length` numbers of 4 bits."""

    @cache
    def value(gate: Literal | Junction) -> Term:
        if isinstance(gate, Literal):
            return bits[gate.number][gate.bit] == int(not gate.negated)
        return (all_of if gate.is_and else any_of)(map(value, gate.operands))

    outputs = max_circuit(len(bits), BITS)
    shallow = max(map(depth, outputs)) == DEPTH
    return all_of([shallow, _number(map(value, outputs)) == maximum(map(_number, bits))])


CLAIMS = [max_in_constant_depth]
