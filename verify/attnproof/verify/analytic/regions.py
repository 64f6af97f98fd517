"""A box of inputs, the range of each term over it, and where to cut it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from functools import cached_property, lru_cache, reduce
from itertools import groupby, product
from typing import Any

from flint import fmpq

from attnproof.models.terms.node import Op, Term, Value, walk
from attnproof.verify.analytic import intervals
from attnproof.verify.analytic.intervals import ONE, ZERO, Interval, exact, point

_MOST_CORNERS_OF = 3  # variables; with more, only the lowest and highest corner are sampled
_FAR = 2**12
_FEW = 40  # a whole number with at most this many values is a letter
_JUMPS = frozenset({Op.SIGN, Op.INDICATOR, Op.CHOOSE, Op.MOD})


@lru_cache(maxsize=1 << 14)
def variables_of(f: Term) -> tuple[Term, ...]:
    return tuple(term for term in walk([f]) if term.op is Op.VAR)


@lru_cache(maxsize=1 << 14)
def size_of(f: Term) -> int:
    return len(walk([f]))


@lru_cache(maxsize=1 << 14)
def _rough_spots(f: Term) -> tuple[Term, ...]:
    ops = _JUMPS | {Op.RELU, Op.RECIPROCAL, Op.LOG, Op.SQRT}
    return tuple(term for term in walk([f]) if term.op in ops)


def kinks_of(f: Term) -> list[Term]:
    """The nodes that choose between formulas, inner ones first."""
    return [term for term in _rough_spots(f) if term.op in _JUMPS or term.op is Op.RELU]


class Region:
    """`of` encloses a term's values at the points of the box where the term is defined.

    The variables in `whole` are whole numbers, and their ends are whole and closed.
    """

    def __init__(self, box: Mapping[Term, Interval], whole: Collection[Term] = ()) -> None:
        self.box, self.whole = box, whole
        self._known: dict[Term, Any] = dict(box)
        self._samples: dict[tuple[int, ...], list[Region]] = {}

    def of(self, x: Value) -> Any:
        """An `Interval` for a number. For a condition: True, False, or None if it may be either."""
        if not isinstance(x, Term):
            return x if isinstance(x, bool) else point(exact(x))
        known = self._known
        if x not in known:
            for term in walk([x], lambda term: term not in known):
                if term not in known:
                    known[term] = _RULES[term.op](term, [known[arg] for arg in term.args])
        return known[x]

    def with_range(self, x: Term, values: Interval) -> Region:
        return Region({**self.box, x: values}, self.whole)

    def is_letter(self, x: Term) -> bool:
        values = self.box[x]
        return x in self.whole and values.is_bounded and values.hi - values.lo < _FEW

    def values(self, x: Term) -> range:
        return range(int(self.box[x].lo.p), int(self.box[x].hi.p) + 1)

    def is_regular(self, f: Term, *, closure: bool = False) -> bool:
        """Whether f is smooth throughout, but for the kinks of ReLUs.

        With `closure`, a root may be taken of anything: the caller knows that it is defined.
        """
        for term in _rough_spots(f):
            if term.op in _JUMPS:
                return False
            if term.op is Op.RECIPROCAL and not self.of(term.args[0]).avoids_zero:
                return False
            positive = term.op is Op.LOG or (term.op is Op.SQRT and not closure)
            if positive and not self.of(term.args[0]).above_zero(True):
                return False
        return True

    def has_pole(self, f: Term) -> bool:
        """Whether f may divide by 0, or take its logarithm."""
        spots = (x for x in _rough_spots(f) if x.op in (Op.RECIPROCAL, Op.LOG))
        return not all(self.of(x.args[0]).avoids_zero for x in spots)

    @cached_property
    def centre(self) -> Region:
        """A simple point of the box."""
        return Region({x: point(cut_of(r, x in self.whole)) for x, r in self.box.items()})

    def corners(self, xs: Collection[Term]) -> list[Region]:
        """The corners in these variables, open ones too. A missing end counts as a far one."""
        moving = [x for x in xs if not self.box[x].is_point]
        key = tuple(sorted(map(id, moving)))
        if key not in self._samples:
            ends = [_ends(self.box[x]) for x in moving]
            chosen = product(*ends) if len(moving) <= _MOST_CORNERS_OF else zip(*ends, strict=True)
            self._samples[key] = [
                Region({**self.centre.box, **dict(zip(moving, map(point, corner), strict=True))})
                for corner in chosen
            ]
        return self._samples[key]

    def contains(self, sample: Region) -> bool:
        return all(values.holds(sample.box[x].lo) for x, values in self.box.items())

    def halves(self, x: Term) -> list[Region]:
        values, whole = self.box[x], x in self.whole
        cut = cut_of(values, whole)
        return [
            self.with_range(x, values._replace(hi=cut, hi_open=False)),
            self.with_range(x, values._replace(lo=cut + int(whole), lo_open=False)),
        ]

    def around(self, x: Term, cut: Any) -> list[Region]:
        """The parts at, below and above a value that lies between the ends or on one."""
        values = self.box[x]
        if x in self.whole:
            below = values._replace(hi=fmpq(cut.ceil()) - 1)
            above = values._replace(lo=fmpq(cut.floor()) + 1)
        else:
            below = values._replace(hi=cut, hi_open=True)
            above = values._replace(lo=cut, lo_open=True)
        parts = [point(cut)] if x not in self.whole or cut.q == 1 else []
        parts += [below] if values.lo != cut else []
        parts += [above] if values.hi != cut else []
        return [self.with_range(x, part) for part in parts]


def _ends(values: Interval) -> tuple[Any, Any]:
    lo, hi = values.lo, values.hi
    far = _FAR * (1 + abs(lo or hi or ZERO))
    return -far if lo is None else lo, far if hi is None else hi


def cut_of(values: Interval, whole: bool = False) -> Any:
    """A simple number well inside, so that a point where two sides meet soon becomes a corner."""
    lo, hi = values.lo, values.hi
    if values.is_point:
        return lo
    if (lo is None or lo < 0) and (hi is None or hi > 0):
        return ZERO
    if lo is None or lo < 0:
        return -cut_of(-values, whole) - int(whole and values.is_bounded)
    if hi is None:
        return fmpq((lo * max(2, lo / 8)).floor()) + 1
    if hi > 16 * (lo + 1):
        return fmpq((hi * (lo + 1)).floor().isqrt())
    if whole:
        return fmpq(((lo + hi) / 2).floor())
    simplest, width = _simplest(lo, hi), hi - lo
    if 4 * width * simplest.q**2 < 1:
        return simplest
    return _simplest(lo + width / 3, hi - width / 3)


def _simplest(lo: Any, hi: Any) -> Any:
    """The fraction with the least denominator strictly between 0 <= lo < hi."""
    whole = fmpq(lo.floor())
    if hi is None or whole + 1 < hi:
        return whole + 1
    return whole + 1 / _simplest(1 / (hi - whole), None if lo == whole else 1 / (lo - whole))


@lru_cache(maxsize=1 << 14)
def _weights(term: Term) -> tuple[Any, list[Any]]:
    return exact(term.payload[0]), [*map(exact, term.payload[1])]


def _product(term: Term, xs: list[Any]) -> Interval:
    if len(xs) == 2 and term.args[0] is not term.args[1]:
        return intervals.times(*xs)
    powers = []
    for _, group in groupby(zip(term.args, xs, strict=True), lambda pair: id(pair[0])):
        (_, x), *others = group
        powers.append(intervals.power(x, 1 + len(others)) if others else x)
    return reduce(intervals.times, powers)


def _choose(condition: bool | None, then: Interval, otherwise: Interval) -> Interval:
    if condition is None:
        return intervals.hull((then, otherwise))
    return then if condition else otherwise


def _positive(x: Interval) -> bool | None:
    return True if x.above_zero(True) else False if x.below_zero(False) else None


def _sign(x: Interval) -> Interval:
    lowest = 1 if x.above_zero(True) else 0 if x.above_zero(False) else -1
    highest = -1 if x.below_zero(True) else 0 if x.below_zero(False) else 1
    return Interval(fmpq(lowest), fmpq(highest))


def _mod(x: Interval, modulus: Any) -> Interval:
    whole = intervals.whole_part(x, modulus)
    if whole is None:
        return Interval(ZERO, modulus, False, True)
    return intervals.combine(-whole * modulus, (ONE,), (x,))


_RULES: dict[Op, Callable[[Term, list[Any]], Any]] = {
    Op.CONST: lambda t, xs: point(exact(t.payload)),
    Op.LINEAR: lambda t, xs: intervals.combine(*_weights(t), xs),
    Op.PRODUCT: _product,
    Op.SIGN: lambda t, xs: _sign(xs[0]),
    Op.RELU: lambda t, xs: intervals.relu(xs[0]),
    Op.INDICATOR: lambda t, xs: _choose(xs[0], point(ONE), point(ZERO)),
    Op.CHOOSE: lambda t, xs: _choose(*xs),
    Op.MOD: lambda t, xs: _mod(xs[0], exact(t.payload)),
    Op.RECIPROCAL: lambda t, xs: intervals.reciprocal(xs[0]),
    Op.EXP: lambda t, xs: intervals.exp(xs[0]),
    Op.LOG: lambda t, xs: intervals.log(xs[0]),
    Op.SQRT: lambda t, xs: intervals.sqrt(xs[0]),
    Op.ERF: lambda t, xs: intervals.erf(xs[0]),
    Op.SIN: lambda t, xs: intervals.sin(xs[0]),
    Op.COS: lambda t, xs: intervals.cos(xs[0]),
    Op.PI: lambda t, xs: intervals.pi(),
    Op.TRUTH: lambda t, xs: t.payload,
    Op.IS_ZERO: lambda t, xs: False if xs[0].avoids_zero else True if xs[0].is_point else None,
    Op.POSITIVE: lambda t, xs: _positive(xs[0]),
    Op.NOT: lambda t, xs: None if xs[0] is None else not xs[0],
    Op.AND: lambda t, xs: False if False in xs else None if None in xs else True,
    Op.IFF: lambda t, xs: None if None in xs else xs[0] == xs[1],
}
