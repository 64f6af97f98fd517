"""The maximum of n numbers, by a Boolean circuit of constant depth."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, reduce
from operator import and_, or_
from typing import Any, NamedTuple

from attnproof.models import Term, all_of, any_of, maximum, total
from attnproof.proofs.preisach import maximum_circuit as circuit
from attnproof.proofs.preisach.entries import OPPOSES, entry
from attnproof.verify import About, Argument, Obligation, claim, integers
from attnproof.verify.claims.quantified import QuantifiedLemma
from attnproof.verify.preisach.unbounded import Query, Smt, negated, smt

BITS, DEPTH = 4, 4


def _number(bits: Iterable[Term]) -> Term:
    return total(bit * 2**k for k, bit in enumerate(bits))


@entry("max-in-constant-depth", OPPOSES)
@claim(bits=integers(0, 1, length=range(1, 5), width=BITS))
def max_in_constant_depth(bits: Sequence[Sequence[Term]]) -> Term:
    """A circuit of unbounded AND and OR gates, over the input bits and their negations, has
    depth 4 and outputs the maximum of `length` numbers of 4 bits."""

    @cache
    def value(gate: circuit.Literal | circuit.Junction) -> Term:
        if isinstance(gate, circuit.Literal):
            return bits[gate.number][gate.bit] == int(not gate.negated)
        return (all_of if gate.is_and else any_of)(map(value, gate.operands))

    outputs = circuit.max_circuit(len(bits), BITS)
    shallow = max(map(circuit.depth, outputs)) == DEPTH
    return all_of([shallow, _number(map(value, outputs)) == maximum(map(_number, bits))])


class _Wire(NamedTuple):
    value: Smt
    is_and: bool | None = None
    depth: int = 0


class _Quantified:
    """Gates over any input bits. One whose fan-in is unknown is a quantifier."""

    def __init__(self) -> None:
        self.query = Query()
        self.is_set = self.query.function(2, "Bool")

    def bit(self, number: Any, place: Any, negated: bool = False) -> _Wire:
        return _Wire(self.is_set(number, place) != negated)

    def join(self, is_and: bool, *operands: _Wire) -> _Wire:
        value = reduce(and_ if is_and else or_, (x.value for x in operands))
        return _Wire(value, is_and, max(x.depth + (x.is_and != is_and) for x in operands))

    def over(self, is_and: bool, start: Any, stop: Any, operand: Callable[[Smt], _Wire]) -> _Wire:
        made: list[_Wire] = []

        def body(k: Smt) -> Smt:
            made.append(operand(k))
            inside = (k >= start) & (k < stop)
            return negated(inside) | made[0].value if is_and else inside & made[0].value

        value = self.query.quantified("forall" if is_and else "exists", body)
        return self.join(is_and, *made)._replace(value=value)

    def lemma(self, name: str, given: Smt, goal: Smt) -> QuantifiedLemma:
        return QuantifiedLemma(name, self.query.text(given, negated(goal)), self.query.text(given))


def _comparing() -> Iterator[QuantifiedLemma]:
    """By induction on the bits. `u` and `v` are what they spell so far, and `power` is 2^bits."""
    gates = _Quantified()
    x, y, bits, u, v, power = (gates.query.constant("Int") for _ in range(6))

    def right(bits: Smt, u: Smt, v: Smt, power: Smt) -> Smt:
        alike = gates.over(True, 0, bits, lambda k: _Wire(gates.is_set(x, k) == gates.is_set(y, k)))
        in_range = (u >= 0) & (u < power) & (v >= 0) & (v < power)
        compared = circuit.at_least(gates, bits, x, y).value == (u >= v)
        return (bits >= 0) & in_range & compared & ((u != v) | alike.value)

    yield gates.lemma("comparing no bits", smt(True), right(smt(0), smt(0), smt(0), smt(1)))
    longer = (so_far + gates.is_set(z, bits).choose(power, 0) for z, so_far in ((x, u), (y, v)))
    later = right(bits + 1, next(longer), next(longer), power + power)
    yield gates.lemma("comparing one more bit", right(bits, u, v, power), later)


def _selecting() -> QuantifiedLemma:
    """With comparisons that are right, and with equal numbers alike in each bit."""
    gates = _Quantified()
    count, best, place = (gates.query.constant("Int") for _ in range(3))
    number = gates.query.function(1, "Int")
    wanted = gates.is_set(best, place)

    def no_better(x: Smt) -> _Wire:
        tied = (number(x) == number(best)) & (gates.is_set(x, place) == wanted)
        return _Wire((number(x) < number(best)) | tied)

    given = (best >= 0) & (best < count) & gates.over(True, 0, count, no_better).value
    output = circuit.greatest_bit(gates, count, lambda x, y: _Wire(number(x) >= number(y)), place)
    return gates.lemma("selecting a bit of the greatest", given, output.value == wanted)


def _all_sizes() -> Iterator[Obligation | QuantifiedLemma]:
    yield from _comparing()
    yield _selecting()
    gates = _Quantified()
    output = circuit.output_bit(gates, *(gates.query.constant("Int") for _ in range(3)))
    yield Obligation(f"the depth is {DEPTH}", output.depth == DEPTH)


max_at_all_sizes = entry(
    "max-in-constant-depth-all-sizes",
    OPPOSES,
    "Argued: its gates range over two numbers and three places, so its size is polynomial, and "
    '"MAX is not in AC⁰", as written here, is false.',
)(
    Argument(
        About(
            "max_at_all_sizes",
            "For every n and b, a circuit of unbounded AND and OR gates, over the input bits and "
            "their negations, has depth at most 4 and outputs the maximum of n numbers of b bits.",
            inputs="all bits",
        ),
        _all_sizes,
        bounded=max_in_constant_depth,
    )
)

CLAIMS = [max_in_constant_depth, max_at_all_sizes]
