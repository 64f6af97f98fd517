"""Terms from terms: replacements, derivatives and limits."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

from attnproof.models.numbers import Rational, ratio
from attnproof.models.terms import algebra
from attnproof.models.terms.node import Op, Term, Value, walk
from attnproof.models.terms.program import apply_op
from attnproof.models.terms.substitution import Terms


class _Unguarded(Terms):
    """For terms whose conditions for being defined are asked about apart."""

    def require(self, condition: Value, fault: str) -> None:
        pass

    def reciprocal(self, x: Value) -> Value:
        return algebra.reciprocal(x)


_TERMS = _Unguarded()


def with_args(term: Term, args: list[Value]) -> Value:
    """The same operation on other operands."""
    if all(new is old or new is old.value() for new, old in zip(args, term.args, strict=True)):
        return term.value()
    return apply_op(_TERMS, term.op, term.payload, args)


def rewritten(root: Value, rule: Callable[[Term], Value]) -> Value:
    """Each node is built on its new operands, and then goes through the rule."""
    new: dict[Term, Value] = {}
    for term in walk([root]):
        x = with_args(term, [new[arg] for arg in term.args])
        new[term] = rule(x) if isinstance(x, Term) else x
    return new[root] if isinstance(root, Term) else root


def replaced(root: Value, values: Mapping[Term, Value]) -> Value:
    """Any nodes may be replaced, not only variables."""
    new = dict(values)
    for term in walk([root], lambda term: term not in values):
        if term not in new:
            new[term] = with_args(term, [new[arg] for arg in term.args])
    return new[root] if isinstance(root, Term) else root


@lru_cache(maxsize=1 << 14)
def pinned(f: Term, x: Term, value: Rational) -> Value:
    return replaced(f, {x: value})


def negated(f: Value) -> Value:
    return algebra.scale(-1, f)


def _times(*xs: Value) -> Value:
    return algebra.product(xs)


_SLOPES: dict[Op, Callable[[Term, Value], Value]] = {
    Op.RELU: lambda f, u: algebra.indicator(algebra.positive(u)),
    Op.RECIPROCAL: lambda f, u: _times(-1, f, f),
    Op.EXP: lambda f, u: f,
    Op.LOG: lambda f, u: algebra.reciprocal(u),
    Op.SQRT: lambda f, u: _times(ratio(1, 2), algebra.reciprocal(f)),
    Op.ERF: lambda f, u: _times(
        2, algebra.reciprocal(algebra.sqrt(algebra.pi())), algebra.exp(_times(-1, u, u))
    ),
    Op.SIN: lambda f, u: algebra.cos(u),
    Op.COS: lambda f, u: negated(algebra.sin(u)),
}


@lru_cache(maxsize=1 << 12)
def derivative(f: Value, x: Term) -> Value:
    """For a term without jumps. Along a line it is right almost everywhere, if f has ReLUs."""
    slopes: dict[Term, Value] = {}
    for term in walk([f]):
        inner = [slopes[arg] for arg in term.args]
        if not any(isinstance(slope, Term) or slope for slope in inner):
            slopes[term] = int(term is x)
        elif term.op is Op.LINEAR:
            slopes[term] = algebra.linear(0, term.payload[1], inner)
        elif term.op is Op.PRODUCT:
            slopes[term] = algebra.total(
                [_times(*term.args[:k], *term.args[k + 1 :], y) for k, y in enumerate(inner)]
            )
        else:
            slopes[term] = _times(_SLOPES[term.op](term, term.args[0]), inner[0])
    return slopes[f] if isinstance(f, Term) else 0


def limit(f: Term, x: Term, direction: int, sign_of: Callable[[Value], int]) -> Value | None:
    """The finite limit as x grows in this direction, if that of each node shows it.

    `sign_of` gives 1 or -1 for a term that certainly has that sign, else 0.
    """
    finite: dict[Term, Value] = {}
    endless: dict[Term, int] = {x: direction}
    for term in walk([f]):
        if term is x:
            continue
        if not all(arg in finite or arg in endless for arg in term.args):
            return None
        signs = [endless.get(arg, 0) for arg in term.args]
        if not any(signs):
            args = [finite[arg] for arg in term.args]
            if term.op in (Op.RECIPROCAL, Op.LOG) and not sign_of(args[0]):
                return None
            finite[term] = with_args(term, args)
        elif term.op in (Op.RECIPROCAL, Op.ERF):
            finite[term] = signs[0] if term.op is Op.ERF else 0
        elif term.op in (Op.EXP, Op.RELU) and signs[0] < 0:
            finite[term] = 0
        elif sign := _endless(term, signs, lambda arg: sign_of(finite[arg])):
            endless[term] = sign
    return finite.get(f)


def _endless(term: Term, signs: Sequence[int], sign_of: Callable[[Term], int]) -> int:
    """The infinity that a node tends to, given those of its operands; 0 if it is not clear."""
    if term.op is Op.LINEAR:
        pulls = {s if w > 0 else -s for s, w in zip(signs, term.payload[1], strict=True) if s}
        return pulls.pop() if len(pulls) == 1 else 0
    if term.op is Op.PRODUCT:
        result = 1
        for arg, sign in zip(term.args, signs, strict=True):
            result *= sign or sign_of(arg)
        return result
    return int(term.op in (Op.EXP, Op.RELU, Op.LOG, Op.SQRT) and signs[0] > 0)
