"""A second evaluator of terms, which shares nothing with the provers but the terms themselves.

Numbers are exact where they can be, and Arb balls at the ambient precision otherwise.
A condition is True, False, or None where the balls cannot tell.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from operator import mul
from typing import Any

from flint import arb, fmpq

from attnproof.models.errors import UndecidedError, UndefinedError
from attnproof.models.numbers import Rational, ratio
from attnproof.models.replay import cyclotomic
from attnproof.models.replay.algebraic import Algebraic
from attnproof.models.terms.node import Op, Term, walk

PRECISIONS = (128, 512, 2048, 8192)
ZERO, ONE = fmpq(0), fmpq(1)


class _Logarithm(arb):  # type: ignore[misc,unused-ignore]
    """A ball that remembers the rational it is the logarithm of, so that exp is exact."""

    of: Any


@dataclass(frozen=True)
class Enclosure:
    """An irrational result: `text` is a certified interval, `approx` only a guide."""

    text: str
    approx: float

    def __repr__(self) -> str:
        return self.text


def enter(x: Any) -> Any:
    if isinstance(x, Rational) and not isinstance(x, bool):
        return fmpq(x.numerator, x.denominator)
    return x


def ball(x: Any) -> Any:
    return x.ball() if isinstance(x, Algebraic) else arb(x)


def leave(x: Any) -> Any:
    """A result as a Python value."""
    if isinstance(x, fmpq):
        return ratio(int(x.p), int(x.q))
    return Enclosure(x.str(12, radius=True), float(x.mid())) if isinstance(x, arb) else x


def evaluator(roots: Iterable[Term]) -> Callable[[Mapping[str, Any]], list[Any]]:
    """A function from the variables' values to the values of the roots."""
    wanted = list(roots)
    order = walk(wanted)
    leaves = [term for term in order if term.op in (Op.VAR, Op.FLAG)]
    inner = [term for term in order if term.op not in (Op.VAR, Op.FLAG)]
    place = {term: k for k, term in enumerate(leaves + inner)}
    steps = [(_RULES[term.op], _payload(term), [place[a] for a in term.args]) for term in inner]

    def evaluate(variables: Mapping[str, Any]) -> list[Any]:
        known = [variables[leaf.payload] for leaf in leaves]
        for rule, payload, args in steps:
            x = rule(payload, [known[k] for k in args])
            known.append(x if type(x) is fmpq else settled(x))
        return [known[place[root]] for root in wanted]

    return evaluate


def _payload(term: Term) -> Any:
    if term.op is Op.LINEAR or term.op is Op.ROW:
        row = term.payload[0].row(term.payload[1]) if term.op is Op.ROW else term.payload
        return enter(row[0]), [enter(weight) for weight in row[1]]
    return enter(term.payload)


def settled(x: Any) -> Any:
    if isinstance(x, arb):
        if not x.is_finite():
            raise UndecidedError("a bound is not finite at this precision")
        if x.is_zero():
            return ZERO
    return x


def positive(x: Any) -> bool | None:
    return True if x > ZERO else False if x <= ZERO else None


def is_zero(x: Any) -> bool | None:
    return True if x == 0 else False if x > 0 or x < 0 else None


def certain(condition: bool | None, what: str) -> bool:
    if condition is None:
        raise UndecidedError(f"{what} is too close to call, and may be an exact tie")
    return condition


def combine(constant: Any, weights: Sequence[Any], xs: Sequence[Any]) -> Any:
    if _Logarithm not in map(type, xs):
        return sum(map(mul, weights, xs), constant)
    pairs = [(weight, x) for weight, x in zip(weights, xs, strict=True) if not x == 0]
    logarithms = all(isinstance(x, _Logarithm) and w.q == 1 and abs(w) <= 1024 for w, x in pairs)
    if pairs and logarithms and constant == 0:
        return _log(prod((x.of ** int(weight.p) for weight, x in pairs), start=ONE))
    return sum((weight * x for weight, x in pairs), constant)


def _product(xs: Sequence[Any]) -> Any:
    if _Logarithm not in map(type, xs):
        return prod(xs, start=ONE)
    rest = [x for x in xs if not isinstance(x, fmpq)]
    factor = prod((x for x in xs if isinstance(x, fmpq)), start=ONE)
    return combine(ZERO, [factor], rest) if len(rest) == 1 else prod(rest, start=factor)


def _choose(condition: bool | None, then: Any, otherwise: Any) -> Any:
    if condition is None:
        return ball(then).union(ball(otherwise))
    return then if condition else otherwise


def _relu(x: Any) -> Any:
    above = positive(x)
    return x.max(arb(0)) if above is None else x if above else ZERO


def _mod(x: Any, modulus: Any) -> Any:
    whole = (x / modulus).floor()
    if isinstance(whole, arb) and not whole.is_exact():
        raise UndecidedError("a remainder is too close to a multiple of the modulus to call")
    return x - whole * modulus


def _reciprocal(x: Any, fault: str = "division by zero") -> Any:
    if certain(is_zero(x), "a divisor"):
        raise UndefinedError(fault)
    return 1 / x


def exp(x: Any) -> Any:
    return x.of if isinstance(x, _Logarithm) else ONE if x == 0 else ball(x).exp()


def _log(x: Any) -> Any:
    if not certain(positive(x), "the argument of a logarithm"):
        raise UndefinedError("logarithm of a number that is not positive")
    if not isinstance(x, fmpq) or x == 1:
        return ball(x).log()
    result = _Logarithm(ball(x).log())
    result.of = x
    return result


def _sqrt(x: Any) -> Any:
    if certain(positive(-x), "the argument of a square root"):
        raise UndefinedError("square root of a negative number")
    if isinstance(x, fmpq) and x.p.is_square() and x.q.is_square():
        return fmpq(x.p.isqrt(), x.q.isqrt())
    return cyclotomic.sqrt(x) if isinstance(x, fmpq) else ball(x).sqrt()


def _inv_rms(xs: Sequence[Any], eps: Any) -> Any:
    mean = sum((x * x for x in xs), ZERO) / len(xs) + eps
    if positive(mean) is None:
        raise UndecidedError("layer norm may divide 0 by 0: its variance cannot be told from 0")
    return _reciprocal(_sqrt(mean), "layer norm divides 0 by 0")


def _sigmoid(x: Any) -> Any:
    return 1 / (1 + exp(combine(ZERO, [-ONE], [x])))


def _tanh(x: Any) -> Any:
    rise = exp(combine(ZERO, [2 * ONE], [x]))
    return (rise - 1) / (rise + 1) if isinstance(rise, fmpq) else ball(x).tanh()


def _gelu_tanh(x: Any) -> Any:
    return x * (1 + ((2 / arb.pi()).sqrt() * ball(x + x * x * x * 44715 / 10**6)).tanh()) / 2


_PRIMITIVES: dict[str, Callable[[Any], Any]] = {
    "sigmoid": _sigmoid,
    "tanh": _tanh,
    "silu": lambda x: x * _sigmoid(x),
    "gelu_tanh": _gelu_tanh,
}

_RULES: dict[Op, Callable[[Any, list[Any]], Any]] = {
    Op.CONST: lambda p, xs: p,
    Op.LINEAR: lambda p, xs: combine(p[0], p[1], xs),
    Op.ROW: lambda p, xs: combine(p[0], p[1], xs),
    Op.PRIMITIVE: lambda p, xs: _PRIMITIVES[p](xs[0]),
    Op.PRODUCT: lambda p, xs: _product(xs),
    Op.SIGN: lambda p, xs: _choose(positive(xs[0]), ONE, _choose(positive(-xs[0]), -ONE, ZERO)),
    Op.RELU: lambda p, xs: _relu(xs[0]),
    Op.INDICATOR: lambda p, xs: _choose(xs[0], ONE, ZERO),
    Op.CHOOSE: lambda p, xs: _choose(*xs),
    Op.MOD: lambda p, xs: _mod(xs[0], p),
    Op.RECIPROCAL: lambda p, xs: _reciprocal(xs[0], p or "division by zero"),
    Op.EXP: lambda p, xs: exp(xs[0]),
    Op.LOG: lambda p, xs: _log(xs[0]),
    Op.SQRT: lambda p, xs: _sqrt(xs[0]),
    Op.ERF: lambda p, xs: ball(xs[0]).erf(),
    Op.SIN: lambda p, xs: cyclotomic.sin(xs[0]),
    Op.COS: lambda p, xs: cyclotomic.cos(xs[0]),
    Op.PI: lambda p, xs: cyclotomic.pi(),
    Op.INV_RMS: lambda p, xs: _inv_rms(xs, p),
    Op.GUARDED: lambda p, xs: xs[0],
    Op.TRUTH: lambda p, xs: p,
    Op.IS_ZERO: lambda p, xs: is_zero(xs[0]),
    Op.POSITIVE: lambda p, xs: positive(xs[0]),
    Op.NOT: lambda p, xs: None if xs[0] is None else not xs[0],
    Op.AND: lambda p, xs: False if False in xs else None if None in xs else True,
    Op.IFF: lambda p, xs: None if None in xs else xs[0] == xs[1],
}
