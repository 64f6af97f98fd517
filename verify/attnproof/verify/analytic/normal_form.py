"""Terms multiplied out, so that what cancels does so exactly.

A monomial is a product of powers of atoms, one exponential and one cosine. Products of
exponentials and of cosines are added up, roots are squared away, and roots of unity are reduced
by their minimal polynomial. The form equals the term wherever the term is defined. Two equal terms
may still differ in form.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache, reduce
from math import lcm
from typing import NamedTuple, TypeAlias

from flint import fmpq_poly, fmpz, fmpz_poly

from attnproof.models.numbers import Rational, bits, ratio, tidy
from attnproof.models.terms import algebra
from attnproof.models.terms.node import Op, Term, Value, lift, walk
from attnproof.verify.analytic.calculus import negated
from attnproof.verify.analytic.intervals import exact

_MOST_PRODUCTS = 20_000
_MOST_HALVES = 128
_LONGEST_BITS = 1 << 14
_FACTORED_BITS = 64
_FINEST_TURN = 2_000
_PI = algebra.pi()


class Monomial(NamedTuple):
    halves: frozenset[tuple[Term, int]] = frozenset()  # each atom, with twice its exponent
    growth: Value = 0  # the argument of exp
    angle: Value = 0  # the argument of cos


Sum: TypeAlias = dict[Monomial, Rational]
_ONE = Monomial()


class _NoFormError(Exception):
    """The form is too large, or the term divides by zero."""


class Factored(NamedTuple):
    """The term has the sign of the product of `sides` and of the sum `rest`."""

    sides: tuple[Value, ...]
    rest: Sum


@lru_cache(maxsize=1 << 12)
def factored(f: Term) -> Factored | None:
    """With denominators cleared and common powers taken out. `rest` is empty if f is 0."""
    try:
        forms = _Forms()
        return forms.cleared(forms.of(f))
    except _NoFormError:
        return None


def vanishes(f: Value) -> bool:
    if not isinstance(f, Term):
        return f == 0
    form = factored(f)
    return form is not None and not form.rest


def as_term(form: Sum, shift: Value = 0) -> Value:
    """The sum, divided by exp(shift)."""
    products = [
        algebra.product(
            [
                *(x for atom, halves in m.halves for x in _powers(atom, halves)),
                algebra.exp(algebra.subtract(m.growth, shift)),
                _wave(m.angle),
            ]
        )
        for m in form
    ]
    return algebra.linear(0, form.values(), products)


def _powers(atom: Term, halves: int) -> list[Value]:
    whole, half = divmod(abs(halves), 2)
    factors = [atom.value()] * whole + [algebra.sqrt(atom.value())] * half
    return factors if halves > 0 else [*map(algebra.reciprocal, factors)]


def _phase(angle: Value) -> tuple[Value, Rational]:
    """The angle as a part without pi, and a multiple of pi."""
    _, weights, atoms = algebra.parts(angle)
    turns = sum(weight for weight, atom in zip(weights, atoms, strict=True) if atom is _PI)
    return algebra.linear(0, (1, -turns), (angle, _PI)), turns


def _wave(angle: Value) -> Value:
    """cos(angle), as a sine where that is exact at 0."""
    free, turns = _phase(angle)
    return negated(algebra.sin(free)) if 2 * turns == 1 else algebra.cos(angle)


def _leading(x: Value) -> Rational:
    constant, weights, _ = algebra.parts(x)
    return weights[0] if weights else constant


def _cosine(angle: Value) -> tuple[Rational, Value]:
    """A factor and a canonical angle, which together give cos(angle)."""
    free, turns = _phase(angle)
    if _leading(free) < 0:
        free, turns = negated(free), -turns
    factor, turns = -1 if turns % 2 >= 1 else 1, turns % 1
    if not _leading(free) and 2 * turns >= 1:
        factor, turns = 0 if 2 * turns == 1 else -factor, 1 - turns
    return factor, algebra.linear(0, (1, turns), (free, _PI))


def _added(pairs: Iterable[tuple[Monomial, Rational]]) -> Sum:
    result: Sum = defaultdict(int)
    for monomial, weight in pairs:
        result[monomial] += weight
    return {monomial: tidy(weight) for monomial, weight in result.items() if weight}


def _scaled(form: Sum, factor: Rational) -> list[tuple[Monomial, Rational]]:
    return [(monomial, weight * factor) for monomial, weight in form.items()]


def _constant(value: Rational) -> Sum:
    return {_ONE: value} if value else {}


def _atom(x: Value, halves: int = 2) -> Sum:
    return {Monomial(frozenset({(x, halves)})): 1} if isinstance(x, Term) else _constant(x)


def _is_zero(x: Value) -> bool:
    return not isinstance(x, Term) and x == 0


def _primes(value: Rational) -> list[tuple[int, int]]:
    """A positive rational as powers of whole numbers, which are prime unless they are long."""
    found = []
    for number, sign in ((value.numerator, 1), (value.denominator, -1)):
        factors = fmpz(number).factor() if bits(number) <= _FACTORED_BITS else [(number, 1)]
        found += [(int(prime), sign * int(count)) for prime, count in factors]
    return found


class _Forms:
    def __init__(self) -> None:
        self._sums: dict[Term, Sum] = {}  # the atoms that stand under a root or in a denominator
        self._products = 0

    def of(self, f: Term) -> Sum:
        forms: dict[Term, Sum] = {}
        for term in walk([f], lambda term: term.op not in _OPAQUE):
            if term.op in _OPAQUE:
                forms[term] = _atom(term)
            else:
                forms[term] = self._node(term, [forms[arg] for arg in term.args])
        return forms[f]

    def _node(self, term: Term, xs: list[Sum]) -> Sum:
        match term.op:
            case Op.CONST:
                return _constant(term.payload)
            case Op.LINEAR:
                scaled = map(_scaled, xs, term.payload[1])
                return _added([(_ONE, term.payload[0]), *(pair for x in scaled for pair in x)])
            case Op.PRODUCT:
                return reduce(self.times, xs)
            case Op.RECIPROCAL:
                return self._inverse(xs[0])
            case Op.SQRT:
                return self._root(xs[0])
            case Op.EXP:
                return self._exp(xs[0])
            case Op.LOG:
                return self._log(xs[0])
            case Op.ERF:
                x = as_term(xs[0])
                sign = -1 if _leading(x) < 0 else 1
                return _added(_scaled(_atom(algebra.erf(algebra.scale(sign, x))), sign))
        quarter = ratio(-1, 2) if term.op is Op.SIN else 0
        factor, angle = _cosine(algebra.linear(0, (1, quarter), (as_term(xs[0]), _PI)))
        return _added([(Monomial(angle=angle), factor)])

    def times(self, a: Sum, b: Sum) -> Sum:
        self._products += len(a) * len(b)
        if self._products > _MOST_PRODUCTS:
            raise _NoFormError
        return _added(
            pair for m, v in a.items() for n, w in b.items() for pair in self._pair(m, n, v * w)
        )

    def _pair(self, m: Monomial, n: Monomial, weight: Rational) -> list[tuple[Monomial, Rational]]:
        halves = dict(m.halves)
        for atom, count in n.halves:
            halves[atom] = halves.get(atom, 0) + count
        if bits(weight) > _LONGEST_BITS or any(abs(k) > _MOST_HALVES for k in halves.values()):
            raise _NoFormError
        whole: list[Sum] = []
        for atom, count in halves.items():
            if atom.op is Op.CONST:
                times, halves[atom] = divmod(count, 2)
                weight *= atom.payload**times if times >= 0 else ratio(1, atom.payload**-times)
            elif atom in self._sums and count >= 2:
                whole += [self._sums[atom]] * (count // 2)
                halves[atom] = count % 2
        powers = frozenset(pair for pair in halves.items() if pair[1])
        growth = m.growth if _is_zero(n.growth) else algebra.total((m.growth, n.growth))
        if _is_zero(m.angle) or _is_zero(n.angle):
            waves = [(weight, n.angle if _is_zero(m.angle) else m.angle)]
        else:
            both = (_cosine(algebra.linear(0, (1, s), (m.angle, n.angle))) for s in (1, -1))
            waves = [(ratio(factor * weight, 2), angle) for factor, angle in both]
        pairs = [(Monomial(powers, growth, angle), factor) for factor, angle in waves]
        return [*reduce(self.times, whole, _added(pairs)).items()] if whole else pairs

    def _whole(self, form: Sum, halves: int) -> Sum:
        """A power of the form as one atom."""
        x = as_term(form)
        if not isinstance(x, Term):
            raise _NoFormError
        if form.keys() != _atom(x).keys():
            self._sums[x] = form
        return _atom(x, halves)

    def _inverse(self, form: Sum) -> Sum:
        if len(form) == 1:
            ((m, weight),) = form.items()
            if _is_zero(m.angle):
                inverse = Monomial(frozenset((x, -k) for x, k in m.halves), negated(m.growth))
                return self.times({inverse: ratio(1, weight)}, _constant(1))
        return self._whole(form, -2)

    def _root(self, form: Sum) -> Sum:
        """Only constants and exponentials, which are positive, come out from under the root."""
        if len(form) != 1:
            return self._whole(form, 1) if form else {}
        ((m, weight),) = form.items()
        outside = {(x, k // 2) for x, k in m.halves if x is _PI and k % 2 == 0}
        inside = frozenset((x, k) for x, k in m.halves if x is not _PI or k % 2)
        rest: Sum = {Monomial(inside, 0, m.angle): 1 if weight > 0 else -1}
        primes = [_atom(lift(prime), count) for prime, count in _primes(max(weight, -weight))]
        root: Sum = rest if rest == _constant(1) else self._whole(rest, 1)
        pulled: Sum = {Monomial(frozenset(outside), algebra.scale(ratio(1, 2), m.growth)): 1}
        return reduce(self.times, [root, *primes], pulled)

    def _exp(self, form: Sum) -> Sum:
        rest, factors = dict(form), []
        for m, weight in form.items():
            x = as_term({m: 1})
            logarithm = isinstance(x, Term) and x.op is Op.LOG
            if logarithm and isinstance(weight, int) and abs(weight) <= _MOST_HALVES:
                base = self.of(lift(x).args[0])
                factors += [base if weight > 0 else self._inverse(base)] * abs(weight)
                del rest[m]
        return reduce(self.times, factors, {Monomial(growth=as_term(rest)): 1})

    def _log(self, form: Sum) -> Sum:
        if len(form) != 1 or (weight := next(iter(form.values()))) < 0:
            return _atom(algebra.log(as_term(form)))
        (m,) = form
        logs = [_scaled(_atom(algebra.log(prime)), count) for prime, count in _primes(weight)]
        logs.append(_scaled(_atom(algebra.log(as_term({m._replace(growth=0): 1}))), 1))
        logs.append(_scaled(self.of(lift(m.growth)), 1))
        return _added(pair for pairs in logs for pair in pairs)

    def cleared(self, form: Sum) -> Factored:
        sides: list[Value] = []
        while form := _without_cancelling_waves(form):
            powers = [dict(m.halves) for m in form]
            least = {x: min(own.get(x, 0) for own in powers) for own in powers for x in own}
            common = [x for x, count in least.items() if count]
            if not common:
                break
            # Multiplying out an atom brings up only those below it, so the highest goes first.
            atom = max(common, key=lambda x: (x.height, x.rank))
            count = least[atom]
            if count > 0:
                sides.append(algebra.product(_powers(atom, count)))
            elif count % 4 == 2:
                sides.append(atom)
            form = self.times(form, _atom(atom, -count))
        return Factored(tuple(sides), form)


_OPAQUE = frozenset({Op.VAR, Op.PI, Op.RELU, Op.SIGN, Op.INDICATOR, Op.CHOOSE, Op.MOD})


def _without_cancelling_waves(form: Sum) -> Sum:
    """Drops monomials that differ only in a multiple of pi in their angles, and add up to 0."""
    groups: dict[Monomial, list[tuple[Monomial, Rational]]] = defaultdict(list)
    for m in form:
        free, turns = (0, 0) if _is_zero(m.angle) else _phase(m.angle)
        groups[m._replace(angle=free)].append((m, turns))
    kept = dict(form)
    for key, group in groups.items():
        order = 2 * lcm(*(turns.denominator for _, turns in group))
        if len(group) > 1 and order <= _FINEST_TURN:
            weights = [exact(0)] * order
            for m, turns in group:
                # With no free part, only the real part of the sum has to vanish.
                for sign in (1, -1) if _is_zero(key.angle) else (1,):
                    weights[int(sign * turns * (order // 2)) % order] += exact(form[m])
            if fmpq_poly(weights) % fmpq_poly(fmpz_poly.cyclotomic(order)) == 0:
                for m, _ in group:
                    del kept[m]
    return kept
