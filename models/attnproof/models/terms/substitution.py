"""Terms as values: what is constant is computed, and the rest is built anew."""

from collections.abc import Iterable, Mapping, Sequence

from attnproof.models.numbers import Rational
from attnproof.models.terms import algebra
from attnproof.models.terms.functions import keeping
from attnproof.models.terms.node import Op, Term, Value, flag, lift, node, variable, walk
from attnproof.models.terms.primitives import CORE
from attnproof.models.terms.program import Program
from attnproof.models.terms.scalars import Scalars


class Terms(Scalars[Value]):
    """Results mean something only where `defined` holds: a proof must establish it."""

    def __init__(self) -> None:
        self.guards: list[Value] = []

    @property
    def defined(self) -> Value:
        return algebra.conjoin(self.guards)

    def require(self, condition: Value, fault: str) -> None:
        if condition is not True:
            self.guards.append(condition)

    linear = staticmethod(algebra.linear)
    product = staticmethod(algebra.product)
    sign = staticmethod(algebra.sign)
    relu = staticmethod(algebra.relu)
    mod = staticmethod(algebra.mod)
    pi = staticmethod(algebra.pi)
    indicator = staticmethod(algebra.indicator)
    choose = staticmethod(algebra.choose)
    is_zero = staticmethod(algebra.is_zero)
    positive = staticmethod(algebra.positive)
    negate = staticmethod(algebra.negate)
    conjoin = staticmethod(algebra.conjoin)
    iff = staticmethod(algebra.iff)

    def constant(self, value: Rational) -> Value:
        return value

    def truth(self, value: bool) -> Value:
        return value

    def reciprocal(self, x: Value) -> Value:
        self.require(algebra.negate(algebra.is_zero(x)), "division by zero")
        return algebra.reciprocal(x)

    def function(self, op: Op, x: Value) -> Value:
        self.require(CORE[op].defined_where(x), CORE[op].fault)
        return CORE[op].build(x)

    def primitive(self, name: str, x: Value, definition: Program) -> Value:
        """It keeps its name, unless its value is rational."""
        if not isinstance(x, Term) and not isinstance(y := definition.call(Terms(), [x])[0], Term):
            return y
        return node(Op.PRIMITIVE, (lift(x),), name)

    def inv_rms(self, xs: Sequence[Value], eps: Rational) -> Value:
        if eps <= 0:
            self.require(
                algebra.positive(algebra.mean_square(xs, eps)), "layer norm divides 0 by 0"
            )
        return algebra.inv_rms(xs, eps)


def substitute(
    roots: Iterable[Value], values: Mapping[str, Value], domain: Terms | None = None
) -> list[Value]:
    """Replace variables all at once. Pass a domain to collect the conditions for definedness."""
    program = Program(roots)
    flags = {term.payload for term in walk(program.roots) if term.op is Op.FLAG}
    arguments = [
        values[name] if name in values else (flag if name in flags else variable)(name)
        for name in program.inputs
    ]
    return program.call(domain or Terms(), arguments)


def rebuilt(roots: Sequence[Term], values: Mapping[str, Value]) -> list[Term]:
    """Substitution that keeps each root undefined wherever it was."""
    hazards = [[term for term in walk([root]) if term.partial] for root in roots]
    results = [substitute([x, *below], values) for x, below in zip(roots, hazards, strict=True)]
    return [keeping(root, below) for root, *below in results]
