"""Numbers as guarded quotients of polynomials, so that a mean times a length is a count again."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import gcd, lcm
from typing import Any, NamedTuple, TypeAlias

from flint import fmpq, fmpq_mpoly_ctx

from attnproof.models.numbers import Rational, ratio, tidy
from attnproof.models.terms import algebra
from attnproof.models.terms.node import Term, Value, flag, variable
from attnproof.verify.lengths.queries import Session
from attnproof.verify.runtime.work import Work
from attnproof.verify.streams.statement import OutOfReachError

_MOST_SYMBOLS = 128
_MOST_CASES = 4000
_PRUNING_SECONDS = 0.2
_RING: Any = fmpq_mpoly_ctx.get(("x", _MOST_SYMBOLS), "lex")
_GENERATORS = _RING.gens()
ONE = _RING.constant(1)

Polynomial: TypeAlias = Any


class Quotient(NamedTuple):
    """In lowest terms, and not constant. Its denominator is not 0 wherever it is used."""

    above: Polynomial
    below: Polynomial


Number: TypeAlias = Rational | Quotient
Cases: TypeAlias = list[tuple[Value, Any]]  # exactly one of the conditions holds


class Sign(NamedTuple):
    positive: Value
    negative: Value

    @property
    def zero(self) -> Value:
        return algebra.negate(algebra.disjoin(self))

    def times(self, other: Sign) -> Sign:
        both, either = algebra.conjoin, algebra.disjoin
        same = [both(pair) for pair in zip(self, other, strict=True)]
        return Sign(either(same), either(both(p) for p in zip(self, other[::-1], strict=True)))


POSITIVE = Sign(True, False)


@dataclass(frozen=True, eq=False)
class Exact:
    """A symbol that the system holds. `held` is the state variable that keeps it, if one does."""

    now: Term
    held: Term | None
    natural: bool = False  # never negative


@dataclass(frozen=True, eq=False)
class Opaque:
    """A symbol of which only the sign is known, or else bounds: low <= it <= high.

    Each end says whether it can be reached.
    """

    sign: Sign | None = None
    ends: tuple[tuple[Rational, bool], ...] = ()


def constant(x: Rational) -> Polynomial:
    return _RING.constant(fmpq(x.numerator, x.denominator))


def _rational(x: Any) -> Rational:
    return ratio(int(x.p), int(x.q))


def parts(x: Number) -> Quotient:
    return x if isinstance(x, Quotient) else Quotient(constant(x), ONE)


def quotient(above: Polynomial, below: Polynomial = ONE) -> Number:
    if above.is_zero():
        return 0
    if not below.is_one():
        common = above.gcd(below)
        common *= (below / common).leading_coefficient()
        above, below = above / common, below / common
    if above.is_constant() and below.is_one():
        return _rational(above.leading_coefficient())
    return Quotient(above, below)


def add(a: Number, b: Number) -> Number:
    if not isinstance(a, Quotient) and not isinstance(b, Quotient):
        return tidy(a + b)
    (p, q), (r, s) = parts(a), parts(b)
    return quotient(p + r, q) if q == s else quotient(p * s + r * q, q * s)


def multiply(a: Number, b: Number) -> Number:
    if not isinstance(a, Quotient) and not isinstance(b, Quotient):
        return tidy(a * b)
    (p, q), (r, s) = parts(a), parts(b)
    return quotient(p * r, q * s)


def inverse(x: Number) -> Number:
    return quotient(*parts(x)[::-1])


def symbols_in(p: Polynomial) -> list[int]:
    return [k for k, degree in enumerate(p.degrees()) if degree > 0]


def with_symbols(x: Number, values: dict[int, Polynomial]) -> Quotient:
    """Above and below, after a substitution that may make the denominator 0."""
    images = [values.get(k, symbol) for k, symbol in enumerate(_GENERATORS)]
    return Quotient(*(p if p.is_constant() else p.compose(*images) for p in parts(x)))


def _key(x: object) -> object:
    if isinstance(x, Quotient):
        return str(x.above), str(x.below)
    if isinstance(x, Term):
        return "term", id(x)
    return tuple(map(_key, x)) if isinstance(x, tuple) else x


class Quotients:
    """Arithmetic on cases. `session` knows what is always so, and rules out impossible cases."""

    def __init__(self, work: Work) -> None:
        self.integers: set[str] = set()
        self.session = Session(self.integers, work)
        self.symbols: list[Exact | Opaque] = []
        self.used: set[int] = set()  # the symbols that some term reads
        self.atoms: dict[str, Polynomial] = {}  # those whose sign was asked for
        self.surely_positive: list[Polynomial] = []
        self.labels: dict[str, str] = {}
        self.lossy = False
        self._signs: dict[str, Sign] = {}
        self._possible: dict[Value, bool] = {}

    def fresh(self, label: str, sort: type = int) -> Term:
        name = f"#{len(self.labels)}"
        self.labels[name] = label
        if sort is int:
            self.integers.add(name)
        return flag(name) if sort is bool else variable(name)

    def symbol(self, meaning: Exact | Opaque) -> Polynomial:
        if len(self.symbols) == _MOST_SYMBOLS:
            raise OutOfReachError(f"it needs more than {_MOST_SYMBOLS} counters")
        self.symbols.append(meaning)
        return _GENERATORS[len(self.symbols) - 1]

    @staticmethod
    def generator(k: int) -> Polynomial:
        return _GENERATORS[k]

    def is_exact(self, p: Polynomial) -> bool:
        return all(isinstance(self.symbols[k], Exact) for k in symbols_in(p))

    def term(self, p: Polynomial, *, held: bool = False) -> Value:
        addends = []
        for powers, coefficient in p.terms():
            factors: list[Value] = [_rational(coefficient)]
            for k, power in enumerate(powers):
                if power:
                    symbol = self.symbols[k]
                    assert isinstance(symbol, Exact)
                    self.used.add(k)
                    read = symbol.held if held and symbol.held is not None else symbol.now
                    factors += [read.value()] * int(power)
            addends.append(algebra.product(factors))
        return algebra.total(addends)

    def possible(self, condition: Value) -> bool:
        if not isinstance(condition, Term):
            return bool(condition)
        if condition not in self._possible:
            answer = self.session.check(condition, seconds=_PRUNING_SECONDS)
            self._possible[condition] = answer is not False
        return self._possible[condition]

    def merged(self, cases: Iterable[tuple[Value, Any]], *, prune: bool = True) -> Cases:
        groups: dict[object, tuple[list[Value], Any]] = {}
        for condition, x in cases:
            if condition is not False:
                groups.setdefault(_key(x), ([], x))[0].append(condition)
        if len(groups) > _MOST_CASES:
            raise OutOfReachError(f"a value splits into more than {_MOST_CASES:,} cases")
        kept = [(algebra.disjoin(conditions), x) for conditions, x in groups.values()]
        if prune and len(kept) > 1:
            kept = [case for case in kept if self.possible(case[0])] or kept[:1]
        return [(True, kept[0][1])] if len(kept) == 1 else kept

    def pinned(self, cases: Cases) -> Cases:
        """With a constant wherever a case allows only one, as in relu(k) - relu(k - 1)."""

        def only_value(condition: Value, x: Number) -> Number:
            if not isinstance(x, Quotient) or not all(
                self.is_exact(p) and p.total_degree() <= 1 for p in x
            ):
                return x
            sides = [self.term(p) for p in x]
            for side in sides:
                self.session.name(side)
            if not self.session.check(condition, seconds=_PRUNING_SECONDS):
                return x
            above, below = self.session.values(sides)
            if above is None or not below:
                return x
            gap = algebra.linear(0, (1, -(value := ratio(above, below))), sides)
            differs = algebra.conjoin((condition, algebra.negate(algebra.is_zero(gap))))
            return x if self.possible(differs) else value

        return self.merged(((g, only_value(g, x)) for g, x in cases), prune=False)

    def cross(self, a: Cases, b: Cases, join: Callable[[Any, Any], Any]) -> Cases:
        self.session.work.check_time()
        pairs = [(algebra.conjoin((g, h)), join(x, y)) for g, x in a for h, y in b]
        return self.merged(pairs, prune=len(a) > 1 and len(b) > 1)

    def split(self, cases: Cases, finer: Callable[[Any], Cases]) -> Cases:
        return self.merged((algebra.conjoin((g, h)), y) for g, x in cases for h, y in finer(x))

    def chosen(self, condition: Value, then: Cases, otherwise: Cases) -> Cases:
        branches = [(condition, then), (algebra.negate(condition), otherwise)]
        return self.split([branch for branch in branches if branch[0] is not False], lambda x: x)

    def reciprocal(self, cases: Cases) -> Cases:
        def by_sign(x: Number) -> Cases:
            zero = self.sign(x).zero
            return [(True, 0)] if zero is True else [(zero, 0), (algebra.negate(zero), inverse(x))]

        return self.split(cases, by_sign)

    def sign_of(self, cases: Cases) -> Sign:
        signs = [(g, self.sign(x)) for g, x in cases]
        sides = (algebra.disjoin(algebra.conjoin((g, s[k])) for g, s in signs) for k in (0, 1))
        return Sign(*sides)

    def sign(self, x: Number) -> Sign:
        if not isinstance(x, Quotient):
            return Sign(x > 0, x < 0)
        sign = self._polynomial_sign(x.above)
        return sign if self._is_natural(x.below) else sign.times(self._polynomial_sign(x.below))

    def _is_natural(self, p: Polynomial) -> bool:
        symbols = [self.symbols[k] for k in symbols_in(p)]
        natural = all(s.natural if isinstance(s, Exact) else s.sign is POSITIVE for s in symbols)
        return natural and all(c > 0 for c in p.coeffs())

    def _polynomial_sign(self, p: Polynomial) -> Sign:
        scale, factors = p.factor()
        sign = Sign(scale > 0, scale < 0)
        for factor, power in factors:
            if (key := str(factor)) not in self._signs:
                self._signs[key] = self._factor_sign(factor)
            for _ in range(2 - int(power) % 2):
                sign = sign.times(self._signs[key])
        return sign

    def _factor_sign(self, p: Polynomial) -> Sign:
        for k in symbols_in(p):
            if isinstance(symbol := self.symbols[k], Opaque):
                return self._bounded_sign(p, k, symbol)
        if any(self._is_natural(p - least) for least in (ONE, *self.surely_positive)):
            return POSITIVE
        self.atoms[str(p)] = p
        value = self.term(p)
        below = not self._is_natural(p) and algebra.less(value, 0)
        return Sign(algebra.positive(value), below)

    def _bounded_sign(self, p: Polynomial, k: int, symbol: Opaque) -> Sign:
        degree, at = int(p.degrees()[k]), f"x{k}"
        if symbol.sign is not None:
            signs, power = [], POSITIVE
            for _ in range(degree + 1):
                signs.append(power.times(self._polynomial_sign(p.subs({at: 0}))))
                p, power = p.derivative(at), power.times(symbol.sign)
            return self.sum_sign(signs)
        if degree > 1:
            return self.sum_sign([POSITIVE, Sign(False, True)])
        ends = [(fmpq(x.numerator, x.denominator), reached) for x, reached in symbol.ends]
        signs = [self._polynomial_sign(p.subs({at: x})) for x, _ in ends]
        sign = self.sum_sign(signs)
        for own, (_, reached) in zip(signs, ends, strict=True):
            if reached:
                self.lossy, there = True, self.fresh("at a bound", bool)
                sign = Sign(*(algebra.choose(there, x, y) for x, y in zip(own, sign, strict=True)))
        return sign

    def sum_sign(self, signs: Sequence[Sign]) -> Sign:
        """That of a sum. Where the addends pull both ways, it may be anything."""
        up, down = (algebra.disjoin(sign[k] for sign in signs) for k in (0, 1))
        if not self.possible(clash := algebra.conjoin((up, down))):
            return Sign(up, down)
        self.lossy, free = True, self.fresh("any sign")
        above, below = algebra.positive(free), algebra.less(free, 0)
        return Sign(algebra.choose(clash, above, up), algebra.choose(clash, below, down))

    def root(self, x: Number, opaque: Callable[[Rational], Number]) -> Cases:
        """The square root, exact if x is a constant times a square, and 0 if x is negative."""
        (top, above), (bottom, below) = (p.factor() for p in parts(x))
        scale = _rational(top / bottom)
        if scale <= 0 and not (above or below):
            return [(True, 0)]
        if scale < 0 or any(power % 2 for _, power in (*above, *below)):
            return [(True, quotient(self.symbol(Opaque(Sign(self.sign(x).positive, False)))))]
        root = opaque(scale)
        for factors in (above, below):
            for factor, power in factors:
                half = quotient(factor ** (int(power) // 2))
                root = multiply(root, half if factors is above else inverse(half))
        negative = self.sign(root).negative
        return [(negative, multiply(-1, root)), (algebra.negate(negative), root)]

    def whole_form(self, p: Polynomial) -> Polynomial | None:
        """The multiple of p's varying part with coprime whole coefficients, if it is whole."""
        terms = [(powers, _rational(c)) for powers, c in p.terms() if any(powers)]
        if p.total_degree() != 1 or not self.is_exact(p):
            return None
        numbers = [Fraction(c) for _, c in terms]
        unit = ratio(lcm(*(c.denominator for c in numbers)), gcd(*(c.numerator for c in numbers)))
        form = sum((constant(c * unit) * _GENERATORS[m.index(1)] for m, c in terms), constant(0))
        form = form if numbers[0] > 0 else -form
        return form if self.session.is_whole(self.term(form)) else None
