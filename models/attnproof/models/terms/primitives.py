"""The table of primitives: the functions of one number that a model may apply.

A domain implements the `CORE` ones. Each of the others is defined by them, so it works in every
domain and back end as soon as it has a row here. It keeps its name in audits, reports and files.
"""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from attnproof.models.terms import algebra, functions
from attnproof.models.terms.node import Op, Term, Value, node, variable
from attnproof.models.terms.operand import Entrywise

ARGUMENT = variable("@argument")


@dataclass(frozen=True)
class Core:
    """Its name in `math` is that of its `Op`. Outside `defined_where`, `fault` happens."""

    build: Callable[[Value], Value]
    defined_where: Callable[[Value], Value] = lambda x: True
    fault: str = ""


CORE = {
    Op.EXP: Core(algebra.exp),
    Op.LOG: Core(algebra.log, algebra.positive, "logarithm of a number that is not positive"),
    Op.SQRT: Core(
        algebra.sqrt, lambda x: algebra.at_most(0, x), "square root of a negative number"
    ),
    Op.ERF: Core(algebra.erf),
    Op.SIN: Core(algebra.sin),
    Op.COS: Core(algebra.cos),
}

# By name, as terms over `ARGUMENT`. Each must be defined on every real number.
DEFINITIONS: dict[str, Term] = {}


def primitive(definition: Callable[[Term], Term]) -> Callable[[Any], Any]:
    """Adds the row, and returns the function that users call on a number or a vector."""
    name = definition.__name__
    DEFINITIONS[name] = definition(ARGUMENT)

    def apply(x: Any) -> Any:
        if isinstance(x, Entrywise):
            return x.apply(apply)  # type: ignore[attr-defined]
        operand = functions.total([x])
        if operand.op is Op.CONST and (exact := definition(operand)).op is Op.CONST:
            return exact
        return node(Op.PRIMITIVE, (operand,), name)

    apply.__name__ = apply.__qualname__ = name
    apply.__doc__ = definition.__doc__
    return apply


@primitive
def sigmoid(x: Term) -> Term:
    """1 / (1 + exp(-x))"""
    return 1 / (1 + functions.exp(-x))


@primitive
def tanh(x: Term) -> Term:
    """The hyperbolic tangent."""
    return 2 / (1 + functions.exp(-2 * x)) - 1


@primitive
def silu(x: Term) -> Term:
    """x * sigmoid(x)"""
    return x / (1 + functions.exp(-x))


@primitive
def gelu_tanh(x: Term) -> Term:
    """x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 x^3))) / 2, as GPT-2 has it."""
    inner = functions.sqrt(2 / functions.PI) * (x + Fraction(44715, 10**6) * x**3)
    return x / (1 + functions.exp(-2 * inner))
