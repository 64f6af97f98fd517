"""Sums and products of terms, arranged so that a solver meets as few true products as it can."""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import zip_longest

from attnproof.models.numbers import Rational
from attnproof.models.terms import algebra
from attnproof.models.terms.node import Op, Term, Value, walk
from attnproof.models.terms.substitution import Terms


class Linearising(Terms):
    """A factor with a few constant values becomes a choice, and x * (1 / x) cancels."""

    def __init__(self, remainder: Callable[[Value, Rational], Value]) -> None:
        super().__init__()
        self._remainder = remainder

    def mod(self, x: Value, modulus: Rational) -> Value:
        return self._remainder(x, modulus)

    def require(self, condition: Value, fault: str) -> None:
        pass

    def product(self, xs: Sequence[Value]) -> Value:  # type: ignore[override]
        factors = [y for x in xs for y in _factors(x)]
        for k, x in enumerate(factors):
            constant, weights, atoms = algebra.parts(x)
            if len(atoms) + bool(constant) > 1 and any(map(divisors, atoms)):
                others = factors[:k] + factors[k + 1 :]
                if any(y is d for d in divisors(x) for y in others):
                    pieces = [self.product(others), *(self.product([*others, y]) for y in atoms)]
                    return algebra.linear(0, (constant, *weights), pieces)
        for x in [x for x in factors if isinstance(x, Term) and x.op is Op.RECIPROCAL]:
            twin = next((k for k, y in enumerate(factors) if y is x.args[0]), None)
            if twin is not None:
                factors[twin] = algebra.indicator(algebra.negate(algebra.is_zero(x.args[0])))
                del factors[next(k for k, y in enumerate(factors) if y is x)]
        tables = [x for x in factors if _is_table(x)]
        rest = algebra.product(x for x in factors if not _is_table(x))
        return reduce(lambda y, table: _times(table, y), tables, rest)


def divisors(x: Value) -> list[Term]:
    """What the addends of a sum are divided by."""
    factors = (y for atom in algebra.parts(x)[2] for y in _factors(atom) if isinstance(y, Term))
    found = (y.args[0] for y in factors if y.op is Op.RECIPROCAL)
    return list(dict.fromkeys(y for y in found if y.op is not Op.CONST))


def _factors(x: Value) -> list[Value]:
    constant, weights, atoms = algebra.parts(x)
    if constant or len(atoms) != 1 or atoms[0].op is not Op.PRODUCT:
        return [x]
    return [weights[0], *atoms[0].args]


def _is_table(x: Value) -> bool:
    numbers = (term for term in walk([x], lambda term: not term.is_bool) if not term.is_bool)
    return all(term.op in (Op.CONST, Op.LINEAR, Op.CHOOSE, Op.INDICATOR) for term in numbers)


def _times(table: Value, y: Value) -> Value:
    table = table.value() if isinstance(table, Term) else table
    if not isinstance(table, Term):
        return algebra.scale(table, y)
    if table.op is Op.LINEAR:
        constant, weights = table.payload
        return algebra.linear(0, [constant, *weights], [y, *(_times(x, y) for x in table.args)])
    if table.op is Op.INDICATOR:
        return algebra.choose(table.args[0], y, 0)
    return algebra.choose(table.args[0], *(_times(x.value(), y) for x in table.args[1:]))


def coefficients(root: Value, unknown: Term) -> list[Value] | None:
    """Those of the powers of `unknown`, from the 0th, if the term is a polynomial in it."""
    if not isinstance(root, Term):
        return [root]
    found: dict[Term, list[Value] | None] = {}
    for term in walk([root]):
        args = [found[x] for x in term.args]
        known = [x for x in args if x is not None]
        if term is unknown:
            found[term] = [0, 1]
        elif len(known) == len(args) and all(len(x) == 1 for x in known):
            found[term] = [term.value()]
        elif len(known) < len(args) or term.op not in (Op.LINEAR, Op.PRODUCT):
            found[term] = None
        elif term.op is Op.LINEAR:
            columns = zip_longest([term.payload[0]], *known, fillvalue=0)
            found[term] = [algebra.linear(0, (1, *term.payload[1]), column) for column in columns]
        else:
            found[term] = reduce(_convolved, known) if sum(map(len, known)) < 12 else None
    result = found[root]
    while result and len(result) > 1 and not isinstance(result[-1], Term) and not result[-1]:
        result.pop()
    return result


def _convolved(a: list[Value], b: list[Value]) -> list[Value]:
    return [
        algebra.total(
            [algebra.product((x, b[k - i])) for i, x in enumerate(a) if 0 <= k - i < len(b)]
        )
        for k in range(len(a) + len(b) - 1)
    ]
