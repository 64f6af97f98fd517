"""Terms laid out once as a straight-line program, to be run in any number domain."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar

from attnproof.models.terms.matrix import written_out
from attnproof.models.terms.node import Op, Value, lift, walk
from attnproof.models.terms.primitives import DEFINITIONS
from attnproof.models.terms.scalars import Scalars

V = TypeVar("V")


class Step(NamedTuple):
    op: Op
    payload: Any
    args: tuple[int, ...]  # registers; the inputs come first, then one for each step


class Program:
    """Computes `roots` from the variables in `inputs`."""

    def __init__(self, roots: Iterable[Value]) -> None:
        self.roots = tuple(map(lift, roots))
        order = walk(self.roots)
        leaves = [term for term in order if term.op in (Op.VAR, Op.FLAG)]
        inner = [term for term in order if term.op not in (Op.VAR, Op.FLAG)]
        register = {id(term): place for place, term in enumerate(leaves + inner)}
        self.inputs: tuple[str, ...] = tuple(term.payload for term in leaves)
        self.steps = tuple(
            Step(op, payload, tuple([register[id(arg)] for arg in args]))
            for op, payload, args in map(written_out, inner)
        )
        self.outputs = tuple(register[id(root)] for root in self.roots)

    def run(self, domain: Scalars[V], values: Mapping[str, V]) -> list[V]:
        return self.call(domain, [values[name] for name in self.inputs])

    def call(self, domain: Scalars[V], arguments: Sequence[V]) -> list[V]:
        """Run on one argument for each of `inputs`."""
        registers = list(arguments)
        for op, payload, args in self.steps:
            registers.append(_APPLY[op](domain, payload, [registers[place] for place in args]))
        return [registers[place] for place in self.outputs]


def apply_op(domain: Scalars[V], op: Op, payload: Any, args: list[V]) -> V:
    """One node that is not a variable, on the values of its operands."""
    result: V = _APPLY[op](domain, payload, args)
    return result


@cache
def _definition(name: str) -> Program:
    return Program([DEFINITIONS[name]])


_APPLY: dict[Op, Callable[[Scalars[Any], Any, list[Any]], Any]] = {
    Op.CONST: lambda d, p, xs: d.constant(p),
    Op.LINEAR: lambda d, p, xs: d.linear(p[0], p[1], xs),
    Op.PRODUCT: lambda d, p, xs: d.product(xs),
    Op.SIGN: lambda d, p, xs: d.sign(xs[0]),
    Op.RELU: lambda d, p, xs: d.relu(xs[0]),
    Op.INDICATOR: lambda d, p, xs: d.indicator(xs[0]),
    Op.CHOOSE: lambda d, p, xs: d.choose(*xs),
    Op.MOD: lambda d, p, xs: d.mod(xs[0], p),
    Op.RECIPROCAL: lambda d, p, xs: d.reciprocal(xs[0]),
    Op.EXP: lambda d, p, xs: d.function(Op.EXP, xs[0]),
    Op.LOG: lambda d, p, xs: d.function(Op.LOG, xs[0]),
    Op.SQRT: lambda d, p, xs: d.function(Op.SQRT, xs[0]),
    Op.ERF: lambda d, p, xs: d.function(Op.ERF, xs[0]),
    Op.SIN: lambda d, p, xs: d.function(Op.SIN, xs[0]),
    Op.COS: lambda d, p, xs: d.function(Op.COS, xs[0]),
    Op.PI: lambda d, p, xs: d.pi(),
    Op.INV_RMS: lambda d, p, xs: d.inv_rms(xs, p),
    Op.GUARDED: lambda d, p, xs: xs[0],
    Op.TRUTH: lambda d, p, xs: d.truth(p),
    Op.IS_ZERO: lambda d, p, xs: d.is_zero(xs[0]),
    Op.POSITIVE: lambda d, p, xs: d.positive(xs[0]),
    Op.NOT: lambda d, p, xs: d.negate(xs[0]),
    Op.AND: lambda d, p, xs: d.conjoin(xs),
    Op.IFF: lambda d, p, xs: d.iff(*xs),
    Op.PRIMITIVE: lambda d, p, xs: d.primitive(p, xs[0], _definition(p)),
}
