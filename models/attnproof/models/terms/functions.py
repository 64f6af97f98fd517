"""The functions that constructions and claims are written with.

They take terms, letters and Python numbers, and always return a term, so that a claim means
the same whether its inputs are symbolic or pinned to one example.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from fractions import Fraction
from functools import reduce
from typing import TYPE_CHECKING, Any, overload

from attnproof.models.errors import InputError
from attnproof.models.numbers import Rational, exact, ratio
from attnproof.models.terms import algebra
from attnproof.models.terms.node import (
    INPUT_MARK,
    Op,
    Term,
    Value,
    is_hazard,
    lift,
    names_in,
    node,
    walk,
)
from attnproof.models.terms.operand import Entrywise, Operand

if TYPE_CHECKING:
    from attnproof.models.terms.letters import Letter
    from attnproof.models.terms.vector import Vector

PI = algebra.pi()

_LARGEST_EXACT_FLOAT = 2**53


def as_value(x: object) -> Value:
    if isinstance(x, Operand):
        return x.value()
    if isinstance(x, int):
        return x if isinstance(x, bool) else int(x)
    if getattr(x, "shape", None) == ():  # a numpy scalar
        x = x.item()  # type: ignore[attr-defined]
    if isinstance(x, float) and x.is_integer() and abs(x) > _LARGEST_EXACT_FLOAT:
        raise InputError(f"the float {x!r} is not exact; write a whole number, such as 10**20")
    if isinstance(x, list | tuple | Entrywise):
        raise InputError(f"expected one number, not a sequence of {len(x)}; pick an entry")  # type: ignore[arg-type]
    return x if isinstance(x, bool) else exact(x)


def as_number(x: object) -> Value:
    """A condition counts as 0 or 1, as it does in Python."""
    value = as_value(x)
    return algebra.indicator(value) if algebra.is_condition(value) else value


def as_condition(x: object) -> Value:
    value = as_value(x)
    if not algebra.is_condition(value):
        raise InputError(
            f"expected a condition, not the number {value!r}; compare it, as in `x != 0`. "
            "(On a Python bool, `~` gives a number: write negate(condition).)"
        )
    return value


def as_constant(x: object, role: str) -> Rational:
    value = as_number(x)
    if isinstance(value, Term):
        raise InputError(f"{role} must be a rational constant")
    return value


def is_free_constant(x: object) -> bool:
    """Whether it is a number that reads a claim's symbolic arguments, and nothing else."""
    names = names_in([as_number(x)])
    return bool(names) and all(name.startswith(INPUT_MARK) for name in names)


def keeping(result: Value, operands: Iterable[Value]) -> Term:
    """The result, still undefined wherever an operand is, even if simplifying dropped it."""
    partial = [x for x in operands if isinstance(x, Term) and x.partial]
    if partial:
        kept = set(map(id, walk([result])))
        lost = [term for term in walk(partial) if is_hazard(term) and id(term) not in kept]
        if lost:
            return node(Op.GUARDED, (lift(result), *lost))
    return lift(result)


def _of_numbers(build: Callable[..., Value], *xs: object) -> Term:
    values = [as_number(x) for x in xs]
    return keeping(build(*values), values)


def _of_conditions(build: Callable[..., Value], *xs: object) -> Term:
    values = [as_condition(x) for x in xs]
    return keeping(build(*values), values)


def total(xs: Iterable[object]) -> Term:
    """Like `sum`, in one step."""
    return _of_numbers(lambda *values: algebra.total(values), *xs)


def subtract(a: object, b: object) -> Term:
    return _of_numbers(algebra.subtract, a, b)


def multiply(*xs: object) -> Term:
    return _of_numbers(lambda *values: algebra.product(values), *xs)


def divide(a: object, b: object) -> Term:
    return multiply(a, _of_numbers(algebra.reciprocal, b))


def dot(left: Sequence[object], right: Sequence[object]) -> Term:
    if len(left) != len(right):
        raise InputError(f"cannot take the dot product of lengths {len(left)} and {len(right)}")
    return total(map(multiply, left, right))


def power(x: object, exponent: object) -> Term:
    if isinstance(as_number(exponent), Term):
        raise InputError("an exponent must be a constant; for (-1) ** i write 1 - 2 * (i % 2)")
    count = as_constant(exponent, "an exponent")
    if not isinstance(count, int):
        raise InputError("an exponent must be a whole number; for a root write sqrt(x)")
    base = divide(1, x) if count < 0 else total([x])
    result = keeping(1, [base])
    for bit in bin(abs(count))[2:]:
        result = multiply(result, result, base if bit == "1" else 1)
    return result


def mod(x: object, modulus: object) -> Term:
    constant = as_constant(modulus, "a modulus")
    if constant <= 0:
        raise InputError("a modulus must be positive")
    return _of_numbers(lambda value: algebra.mod(value, constant), x)


def sign(x: object) -> Term:
    """-1, 0 or 1."""
    return _of_numbers(algebra.sign, x)


@overload
def relu(x: Vector) -> Vector: ...  # type: ignore[overload-overlap]
@overload
def relu(x: object) -> Term: ...
def relu(x: Any) -> Any:
    if isinstance(x, Entrywise):
        return x.apply(relu)  # type: ignore[attr-defined]
    return _of_numbers(algebra.relu, x)


def absolute(x: object) -> Term:
    return relu(x) + relu(subtract(0, x))


def _extreme(xs: tuple[object, ...], pick: Callable[[Term, Term], Term]) -> Term:
    items = xs[0] if len(xs) == 1 and isinstance(xs[0], Iterable) else xs
    terms = [total([x]) for x in items]
    if not terms:
        raise InputError("the maximum or minimum of no values is undefined")
    return reduce(pick, terms)


def maximum(*xs: object) -> Term:
    return _extreme(xs, lambda a, b: where(a < b, b, a))


def minimum(*xs: object) -> Term:
    return _extreme(xs, lambda a, b: where(b < a, b, a))


def exp(x: object) -> Term:
    return _of_numbers(algebra.exp, x)


def log(x: object) -> Term:
    """The natural logarithm."""
    return _of_numbers(algebra.log, x)


def sqrt(x: object) -> Term:
    return _of_numbers(algebra.sqrt, x)


def erf(x: object) -> Term:
    return _of_numbers(algebra.erf, x)


def sin(x: object) -> Term:
    return _of_numbers(algebra.sin, x)


def cos(x: object) -> Term:
    return _of_numbers(algebra.cos, x)


def gelu(x: object) -> Term:
    """The exact form, x * Phi(x)."""
    return multiply(x, 1 + erf(multiply(x, sqrt(Fraction(1, 2))))) / 2


def layer_norm(xs: Sequence[object], eps: object = 0) -> list[Term]:
    """Centre the values and divide by sqrt(biased variance + eps)."""
    mean = total(xs) * ratio(1, len(xs) or 1)
    return rms_norm([subtract(x, mean) for x in xs], eps)


def rms_norm(xs: Sequence[object], eps: object = 0) -> list[Term]:
    """Divide the values by sqrt(mean square + eps)."""
    if len(xs) and is_free_constant(eps):
        mean = total(multiply(x, x) for x in xs) / len(xs) + eps
        inverse = keeping(divide(1, sqrt(mean)).value(), [sqrt(eps)])  # undefined for eps < 0
        return [multiply(x, inverse) for x in xs]
    shift = as_constant(eps, "eps")
    if shift < 0 or not len(xs):
        raise InputError("layer norm needs at least one value, and eps >= 0")
    factor = _of_numbers(lambda *values: algebra.inv_rms(values, shift), *xs)
    return [multiply(x, factor) for x in xs]


@overload
def where(condition: object, then: str, otherwise: str) -> Letter: ...  # type: ignore[overload-overlap]
@overload
def where(condition: object, then: object, otherwise: object) -> Term: ...
def where(condition: object, then: object, otherwise: object) -> Any:
    """`then if condition else otherwise`, on numbers, conditions, tokens or sequences of them.

    Both branches must be defined.
    """
    from attnproof.models.terms import letters

    test = as_condition(condition)
    if isinstance(then, list | tuple) or isinstance(otherwise, list | tuple):
        return letters.choose_word(test, then, otherwise)
    if letters.is_text(then) or letters.is_text(otherwise):
        return letters.choose_letter(test, then, otherwise)
    branches = [as_value(then), as_value(otherwise)]
    if not all(map(algebra.is_condition, branches)):
        branches = [as_number(branch) for branch in branches]
    return keeping(algebra.choose(test, *branches), [test, *branches])


def lookup(
    index: object, values: Sequence[object] | Mapping[Any, object], default: object = 0
) -> Term:
    """`values[index]` for a symbolic key, or an index from 0; `default` where there is no entry."""
    if isinstance(values, Set):
        raise InputError("a set has no order to look a value up in; give a list or a dict")
    number = as_number(index)
    result = where(keeping(True, [number]), default, default)
    for place, value in values.items() if isinstance(values, Mapping) else enumerate(values):
        result = where(equal(number, place), value, result)
    return result


def equal(a: object, b: object) -> Term:
    from attnproof.models.terms.letters import Letter, Word

    if isinstance(b, Letter | Word):
        a, b = b, a
    if isinstance(a, Letter | Word):
        return a == b
    if isinstance(a, str) and isinstance(b, str):
        return lift(a == b)
    if is_condition(a) and is_condition(b):
        return _of_conditions(algebra.iff, a, b)
    for condition, number in ((a, b), (b, a)):
        if type(number) is int and number in (-1, -2) and is_condition(condition):
            as_condition(number)  # refuses it, as the mark of `~` on a Python bool
    return _of_numbers(algebra.equal, a, b)


def less(a: object, b: object) -> Term:
    """Text tokens are in Python's order."""
    from attnproof.models.terms import letters

    if letters.is_text(a) and letters.is_text(b):
        return letters.precedes(a, b)
    return _of_numbers(algebra.less, a, b)


def negate(condition: object) -> Term:
    return _of_conditions(algebra.negate, condition)


def all_of(conditions: Iterable[object]) -> Term:
    return _of_conditions(lambda *values: algebra.conjoin(values), *conditions)


def any_of(conditions: Iterable[object]) -> Term:
    return _of_conditions(lambda *values: algebra.disjoin(values), *conditions)


def implies(premise: object, conclusion: object) -> Term:
    return _of_conditions(algebra.implies, premise, conclusion)


def differ(a: object, b: object) -> Term:
    """Exclusive or."""
    return negate(_of_conditions(algebra.iff, a, b))


def is_condition(x: object) -> bool:
    return algebra.is_condition(as_value(x))
