"""Terms over variables with finitely many values, as decision diagrams.

Where a term is undefined its diagram holds 0, so ask about definedness separately.
"""

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from math import gcd, lcm
from typing import NamedTuple

from attnproof.models.numbers import Rational, bits, ratio
from attnproof.models.terms import algebra
from attnproof.models.terms.node import Op, Term, Value, lift
from attnproof.verify.backends.diagrams import Diagrams, Finish, Node, itself, remainder
from attnproof.verify.runtime.limits import NotApplicableError

_MOST_BITS = 1 << 16


class Scaled(NamedTuple):
    """A leaf stands for its number times `unit`, which is positive."""

    node: Node
    unit: Rational = 1


def _is_zero(low: int, high: int) -> int | None:
    return 0 if low > 0 or high < 0 else 1 if low == high else None


def _positive(low: int, high: int) -> int | None:
    return 1 if low > 0 else 0 if high <= 0 else None


def _sign(low: int, high: int) -> int | None:
    return 1 if low > 0 else -1 if high < 0 else 0 if low == high else None


def _relu(low: int, high: int) -> int | None:
    return 0 if high <= 0 else itself(low, high)


_OF_A_SUM: dict[Op, Finish] = {
    Op.IS_ZERO: _is_zero,
    Op.POSITIVE: _positive,
    Op.SIGN: _sign,
    Op.RELU: _relu,
}


class TermDiagrams:
    """`variables` gives each name its level and its values. Names may be added, never changed."""

    def __init__(self) -> None:
        self.table = Diagrams()
        self.variables: dict[str, tuple[int, range]] = {}
        self._built: dict[Term, Scaled] = {}

    def example(self, conditions: Sequence[Value]) -> Mapping[str, int] | None:
        """Values at which the conditions all hold, if there are any."""
        holds = self.table.conjoin([self.build(lift(x)).node for x in conditions])
        if holds == self.table.false:
            return None
        path = self.table.path_to_true(holds)
        return {
            name: values[path.get(level, 0)] for name, (level, values) in self.variables.items()
        }

    def build(self, root: Term) -> Scaled:
        pending = [root]
        while pending:
            term = pending[-1]
            if missing := [x for x in _operands(term) if x not in self._built]:
                pending += missing
                continue
            if pending.pop() not in self._built:
                self._built[term] = self._diagram(term)
        return self._built[root]

    def _diagram(self, term: Term) -> Scaled:
        table = self.table
        operands = [self._built[x] for x in _operands(term)]
        nodes = [x.node for x in operands]
        match term.op:
            case Op.TRUTH:
                return Scaled(table.leaf(int(term.payload)))
            case Op.CONST:
                return Scaled(
                    table.leaf(term.payload.numerator), ratio(1, term.payload.denominator)
                )
            case Op.VAR:
                level, values = self.variables[term.payload]
                return Scaled(table.branch(level, tuple(map(table.leaf, values))))
            case Op.INDICATOR | Op.GUARDED:
                return operands[0]
            case Op.NOT:
                return Scaled(table.negate(nodes[0]))
            case Op.AND:
                return Scaled(table.conjoin(nodes))
            case Op.IFF:
                return Scaled(table.choose(nodes[0], nodes[1], table.negate(nodes[1])))
            case Op.CHOOSE:
                unit, factors = _common_unit([x.unit for x in operands[1:]])
                return Scaled(table.choose(nodes[0], *map(self._times, factors, nodes[1:])), unit)
            case Op.PRODUCT:
                return self._product(operands)
            case Op.LINEAR:
                unit, constant, addends = self._sum(term)
                return Scaled(table.of_sum(constant, addends), unit)
            case Op.MOD:
                unit, constant, addends = self._sum(term.args[0], term.payload)
                modulus = int(ratio(term.payload, unit))
                return Scaled(table.of_sum(constant, addends, remainder(modulus), modulus), unit)
            case op if op in _OF_A_SUM:
                return self._of_sum(op, term.args[0])
            case Op.RECIPROCAL:
                return self._mapped(operands[0], lambda x: x and ratio(1, x))
            case Op.SQRT:
                return self._mapped(operands[0], _root)
            case Op.INV_RMS:
                return self._mapped(operands[0], lambda x: x and ratio(1, _root(x)))
        raise NotApplicableError(f"{term.op.name.lower()} has irrational values")

    def _times(self, factor: int, node: Node) -> Node:
        return self.table.multiply(self.table.leaf(factor), node)

    def _product(self, factors: Sequence[Scaled]) -> Scaled:
        node, unit = factors[0]
        for factor in factors[1:]:
            node, unit = self.table.multiply(node, factor.node), unit * factor.unit
            if (
                max(map(bits, (unit, self.table.least[node], self.table.greatest[node])))
                > _MOST_BITS
            ):
                raise NotApplicableError(f"its numbers grow past {_MOST_BITS:,} bits")
        return Scaled(node, unit)

    def _sum(
        self, term: Term, modulus: Rational = 0
    ) -> tuple[Rational, int, list[tuple[int, Node]]]:
        """The term as unit * (constant + sum of weight * leaf), in whole numbers."""
        constant, weights, atoms = algebra.parts(term.value())
        built = [self._built[atom] for atom in atoms]
        units = [weight * x.unit for weight, x in zip(weights, built, strict=True)]
        unit, (_, shift, *whole) = _common_unit([modulus, constant, *units])
        return unit, shift, [(weight, x.node) for weight, x in zip(whole, built, strict=True)]

    def _of_sum(self, op: Op, operand: Term) -> Scaled:
        table = self.table
        unit, constant, addends = self._sum(operand)
        low, high = table.bounds(constant, addends)
        if op is not Op.RELU and len(addends) > 1 and (low == 0) != (high == 0):
            # The sum is 0 only with every addend at one end of its range. Testing that directly
            # avoids the sum's values, of which uneven weights make exponentially many.
            tests = [
                table.of_sum(-table.bounds(0, [addend])[high == 0], [addend], _is_zero)
                for addend in addends
            ]
            outcomes = [table.leaf(_OF_A_SUM[op](x, x) or 0) for x in (0, low + high)]
            return Scaled(table.choose(table.conjoin(tests), *outcomes))
        return Scaled(table.of_sum(constant, addends, _OF_A_SUM[op]), unit if op is Op.RELU else 1)

    def _mapped(self, x: Scaled, function: Callable[[Rational], Rational]) -> Scaled:
        leaves = list(self.table.leaves(x.node))
        unit, whole = _common_unit([function(leaf * x.unit) for leaf in leaves])
        results = dict(zip(leaves, whole, strict=True))
        node = self.table.of_sum(0, [(1, x.node)], lambda a, b: results[a] if a == b else None)
        return Scaled(node, unit)


def _operands(term: Term) -> Sequence[Term]:
    """What must be built first. A sum under a comparison is left unbuilt."""
    if term.op in _OF_A_SUM or term.op is Op.MOD:
        return algebra.parts(term.args[0].value())[2]
    if term.op is Op.INV_RMS:
        return [lift(algebra.mean_square([x.value() for x in term.args], term.payload))]
    return term.args[:1] if term.op is Op.GUARDED else term.args


def _common_unit(numbers: Sequence[Rational]) -> tuple[Rational, list[int]]:
    """The greatest unit of which all are whole multiples, and those multiples."""
    denominator = lcm(*[x.denominator for x in numbers])
    if denominator.bit_length() > _MOST_BITS:
        raise NotApplicableError(f"its numbers grow past {_MOST_BITS:,} bits")
    whole = [x.numerator * (denominator // x.denominator) for x in numbers]
    divisor = gcd(*whole) or 1
    unit = divisor if denominator == 1 else Fraction(divisor, denominator)
    return unit, [x // divisor for x in whole]


def _root(x: Rational) -> Rational:
    root = algebra.sqrt(max(x, 0))
    if isinstance(root, Term):
        raise NotApplicableError("a square root is irrational")
    return root
