"""A Boolean circuit for the maximum, written once for known sizes and for unknown ones."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Protocol, TypeVar

Gate = TypeVar("Gate")
AND, OR = True, False


class Gates(Protocol[Gate]):
    """AND and OR gates of any fan-in. An operand of a gate's own kind is merged into it."""

    def bit(self, number: Any, place: Any, negated: bool = False) -> Gate: ...

    def join(self, is_and: bool, *operands: Gate) -> Gate: ...

    def over(self, is_and: bool, start: Any, stop: Any, operand: Callable[[Any], Gate]) -> Gate: ...


def at_least(gates: Gates[Gate], bits: Any, x: Any, y: Any) -> Gate:
    """Wherever number x has a 0 against a 1 of number y, it has a 1 against a 0 further up."""

    def against(is_and: bool, k: Any) -> Gate:
        return gates.join(is_and, gates.bit(x, k), gates.bit(y, k, negated=True))

    def made_up_for(k: Any) -> Gate:
        return gates.join(
            OR, against(OR, k), gates.over(OR, k + 1, bits, lambda j: against(AND, j))
        )

    return gates.over(AND, 0, bits, made_up_for)


def greatest_bit(
    gates: Gates[Gate], count: Any, compare: Callable[[Any, Any], Gate], place: Any
) -> Gate:
    """Some number that is at least every other has a 1 there."""

    def supplies(x: Any) -> Gate:
        return gates.join(
            AND, gates.bit(x, place), gates.over(AND, 0, count, lambda y: compare(x, y))
        )

    return gates.over(OR, 0, count, supplies)


def output_bit(gates: Gates[Gate], count: Any, bits: Any, place: Any) -> Gate:
    return greatest_bit(gates, count, lambda x, y: at_least(gates, bits, x, y), place)


class Literal(NamedTuple):
    """An input bit, or its negation."""

    number: int
    bit: int
    negated: bool = False


class Junction(NamedTuple):
    is_and: bool
    operands: tuple["Literal | Junction", ...]


def junction(is_and: bool, operands: Iterable[Literal | Junction]) -> Junction:
    merged: list[Literal | Junction] = []
    for x in operands:
        merged += x.operands if isinstance(x, Junction) and x.is_and == is_and else [x]
    return Junction(is_and, tuple(merged))


def depth(gate: Literal | Junction) -> int:
    return 0 if isinstance(gate, Literal) else 1 + max(map(depth, gate.operands), default=0)


class _Listed:
    def bit(self, number: int, place: int, negated: bool = False) -> Literal | Junction:
        return Literal(number, place, negated)

    def join(self, is_and: bool, *operands: Literal | Junction) -> Junction:
        return junction(is_and, operands)

    def over(
        self, is_and: bool, start: int, stop: int, operand: Callable[[int], Literal | Junction]
    ) -> Junction:
        return junction(is_and, map(operand, range(start, stop)))


def max_circuit(count: int, bits: int) -> list[Literal | Junction]:
    """A gate for each bit of the maximum, the least significant first."""
    return [output_bit(_Listed(), count, bits, place) for place in range(bits)]
