"""Shows that a term keeps its sign on a region, where plain intervals cannot.

Each rule reduces the question to simpler ones. A yes holds at every point of the region at which
the term is defined. Sample points only steer: they never prove.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from flint import ctx

from attnproof.models.terms import algebra
from attnproof.models.terms.node import Op, Term, Value, lift, variable, walk
from attnproof.verify.analytic import intervals, taylor
from attnproof.verify.analytic.calculus import derivative, limit, negated, pinned, replaced
from attnproof.verify.analytic.intervals import ONE, ZERO, Interval, point, rational
from attnproof.verify.analytic.normal_form import as_term, factored, vanishes
from attnproof.verify.analytic.regions import Region, kinks_of, size_of, variables_of

_STEPS = 300  # for one question, with all that it leads to
_NODES_A_STEP = 8
_DEEPEST = 32
_MOST_KINKS = 8
_ORDERS = {1: 3, 2: 2}  # of the Taylor form that pays, by the number of variables
_HALVINGS = 6
_FINE_BITS = 4096


class Signs:
    def __init__(self, check_time: Callable[[], None]) -> None:
        self._check_time, self._steps, self._depth = check_time, 0, 0
        self._worst: dict[object, Value | None] = {}
        self.monotone: set[Term] = set()  # the variables that halving is unlikely to help with

    def shows(self, f: Value, region: Region, *, strict: bool) -> bool:
        """Whether f > 0, or with `strict` off f >= 0, was shown."""
        self._steps = _STEPS
        return self._above(f, region, strict)

    def _above(self, f: Value, region: Region, strict: bool, *, expand: bool = True) -> bool:
        values = region.of(f)
        if values.above_zero(strict):
            return True
        if not isinstance(f, Term) or self._steps <= 0 or values.below_zero(not strict):
            return False
        if not variables_of(f):
            return _constant_above(f, strict)
        if region.centre.of(f).below_zero(not strict):
            return False
        self._steps -= 1 + size_of(f) // _NODES_A_STEP
        self._check_time()
        self._depth += 1
        try:
            return self._depth <= _DEEPEST and self._by_rules(f, region, strict, expand)
        finally:
            self._depth -= 1

    def _by_rules(self, f: Term, region: Region, strict: bool, expand: bool) -> bool:
        xs = variables_of(f)
        if any(map(region.is_letter, xs)):
            return (
                self._by_factors(f, region, strict)
                or self._by_kinks(f, region, strict)
                or self._by_denominator(f, region, strict)
                or self._by_worst_letters(f, region, strict)
            )
        bounded = all(region.box[x].is_bounded for x in xs)
        if bounded and _mean_value(f, region, 1).above_zero(strict):
            return True
        corners = region.corners(xs)
        if any(corner.of(f).below_zero(True) for corner in corners):
            return False
        touching = [x for x in corners if not x.of(f).avoids_zero or x.has_pole(f)]
        delicate = bool(touching) or not bounded
        order = _ORDERS.get(len(xs))
        if order and not delicate and _mean_value(f, region, order).above_zero(strict):
            return True
        if self._by_factors(f, region, strict) or self._by_kinks(f, region, strict):
            return True
        if kinks_of(f):
            return self._by_slopes(f, region, strict, delicate=False)
        if not bounded and self._by_erf_tail(f, region, strict):
            return True
        at_a_corner = bounded and not strict and len(xs) > 1 and len(touching) == 1
        if at_a_corner and (found := taylor.charts(f, region, touching[0])):
            # If this fails, a smaller box is far cheaper than a chain of derivatives.
            return all(self._by_halving(chart, found[1], False) for chart in found[0])
        if expand and self._by_normal_form(f, region, strict, delicate):
            return True
        return self._by_slopes(f, region, strict, delicate)

    def _by_halving(self, f: Value, region: Region, strict: bool, depth: int = _HALVINGS) -> bool:
        if self._above(f, region, strict):
            return True
        xs = variables_of(lift(f))
        if not depth or not xs or self._steps <= 0:
            return False
        if any(
            sample.of(f).below_zero(True) for sample in (region.centre, *region.corners(xs))
        ) or any(map(region.is_letter, xs)):
            return False
        halves = region.halves(xs[depth % len(xs)])
        return all(self._by_halving(f, half, strict, depth - 1) for half in halves)

    def _side(self, factors: Sequence[Value], region: Region, strict: bool) -> int:
        """The sign that their product keeps, or 0 if that is not shown."""
        result = 1
        for x in factors:
            signs = (s for s in (1, -1) if self._above(algebra.scale(s, x), region, strict))
            if not (result := result * next(signs, 0)):
                break
        return result

    def _by_factors(self, f: Term, region: Region, strict: bool) -> bool:
        constant, weights, atoms = algebra.parts(f)
        if constant or len(atoms) > 1 or atoms[0].op not in (Op.PRODUCT, Op.RECIPROCAL):
            return False
        if atoms[0].op is Op.RECIPROCAL:  # it is not 0 where it is defined
            return self._above(algebra.scale(weights[0], atoms[0].args[0].value()), region, False)
        return self._side(atoms[0].args, region, strict) * weights[0] > 0

    def _by_kinks(self, f: Term, region: Region, strict: bool) -> bool:
        """Each formula that f may follow keeps the sign on the whole region."""
        kinks = [x for x in kinks_of(f) if x.op is not Op.MOD]
        open_ones = [x for x in kinks if not any(map(region.is_letter, variables_of(x)))]
        kinks = open_ones or [x for x in kinks if x.op is Op.RELU]
        if not 0 < len(kinks) <= _MOST_KINKS:
            return False
        kink = kinks[0]
        u = kink.args[0].value()
        cases: list[dict[Term, Value]]
        if kink.op is Op.RELU:
            mirror = lift(algebra.relu(negated(u)))
            cases = [{kink: u, mirror: 0}, {kink: 0, mirror: negated(u)}]
            # A formula that breaks the sign may yet be one that f never follows here.
            first, second = (replaced(f, case) for case in cases)
            if self._above(first, region, strict):
                return self._above(second, region, strict) or self._above(u, region, False)
            return self._above(second, region, strict) and self._above(negated(u), region, False)
        if kink.op is Op.SIGN:
            cases = [{kink: 1}, {kink: 0}, {kink: -1}]
        else:
            cases = [{kink.args[0]: True}, {kink.args[0]: False}]
        return all(self._above(replaced(f, case), region, strict) for case in cases)

    def _by_erf_tail(self, f: Term, region: Region, strict: bool) -> bool:
        """For u >= 0, erf(u) is 1 - t exp(-u^2) for some t in (0, 1]."""
        for term in (x for x in walk([f]) if x.op is Op.ERF):
            values = region.of(u := term.args[0])
            side = int(values.above_zero(False)) - int(values.below_zero(False))
            if side and not values.is_bounded:
                share = variable(f"@tail{len(region.box)}")
                tail = algebra.product((share, algebra.exp(algebra.product((-1, u, u)))))
                g = replaced(f, {term: algebra.linear(side, (-side,), (tail,))})
                return self._above(g, region.with_range(share, Interval(ZERO, ONE, True)), strict)
        return False

    def _by_denominator(self, f: Term, region: Region, strict: bool) -> bool:
        """A constant plus a quotient, such as a softmax mean, without multiplying anything out."""
        constant, weights, atoms = algebra.parts(f)
        if not constant or len(atoms) > 1 or atoms[0].op is not Op.PRODUCT:
            return False
        for k, factor in enumerate(factors := atoms[0].args):
            if factor.op is Op.RECIPROCAL and region.of(factor.args[0]).above_zero(False):
                top = algebra.product(factors[:k] + factors[k + 1 :])
                cleared = algebra.linear(0, (constant, weights[0]), (factor.args[0].value(), top))
                return self._above(cleared, region, strict)
        return False

    def _by_worst_letters(self, f: Term, region: Region, strict: bool) -> bool:
        """In a sum whose parts each read one letter, each letter can do its worst alone."""
        constant, weights, atoms = algebra.parts(f)
        parts: dict[Term | None, list[Value]] = defaultdict(list)
        for weight, atom in zip(weights, atoms, strict=True):
            letters = [x for x in variables_of(atom) if region.is_letter(x)]
            if len(letters) > 1:
                return False
            parts[letters[0] if letters else None].append(algebra.scale(weight, atom))
        least: list[Value] = [constant]
        for letter, own in parts.items():
            part = algebra.total(own)
            worst = part if letter is None else self._least(lift(part), letter, region)
            if worst is None:
                return False
            least.append(worst)
        return self._by_halving(algebra.total(least), region, strict)

    def _least(self, f: Term, letter: Term, region: Region) -> Value | None:
        """f at the one value of the letter that makes it least throughout the region."""
        key = (f, letter, *(region.box[x] for x in variables_of(f)))
        if key not in self._worst:
            cases = [pinned(f, letter, value) for value in region.values(letter)]
            worst = min(cases, key=lambda case: _rough(region.centre.of(case)))
            spare, self._steps = self._steps, _STEPS
            # The comparisons say nothing where the worst case is itself undefined.
            defined = not lift(worst).partial or region.is_regular(lift(worst))
            gaps = (algebra.subtract(x, worst) for x in cases)
            least = defined and all(self._above(gap, region, False) for gap in gaps)
            self._worst[key], self._steps = worst if least else None, spare
        return self._worst[key]

    def _by_normal_form(self, f: Term, region: Region, strict: bool, delicate: bool) -> bool:
        form = factored(f)
        if form is None:
            return False
        if not form.rest:
            return not strict
        simpler = all(size_of(lift(x)) < size_of(f) for x in form.sides)
        if not simpler or not (side := self._side(form.sides, region, strict)):
            return False
        far = region.corners(variables_of(f))
        growths = [m.growth for m in form.rest]
        # Against the largest exponential the others are bounded; against the least, they grow.
        for corner in (far[-1], far[0]):
            growths.sort(key=lambda growth: _rough(corner.of(growth)))
            if region.of(_scaled_rest(f, side, growths[-1])).above_zero(strict):
                return True
        if not delicate:
            return False
        outermost = max(far, key=lambda c: sum(abs(c.box[x].lo) for x in variables_of(f)))
        least = min(growths, key=lambda growth: _rough(outermost.of(growth)))
        rest = _scaled_rest(f, side, least)
        return rest is not f and self._above(rest, region, strict, expand=False)

    def _by_slopes(self, f: Term, region: Region, strict: bool, delicate: bool) -> bool:
        """A function that is monotone in a variable is least at one of that variable's ends."""
        for x in variables_of(f):
            values = region.box[x]
            if values.is_point:
                return self._above(pinned(f, x, rational(values.lo)), region, strict)
            inside = region
            if delicate:
                opened = values._replace(lo_open=True, hi_open=True)
                inside = Region({**region.box, x: opened}, {*region.whole} - {x})
            if not inside.is_regular(f):
                continue
            for direction in (1, -1):
                face = _face(f, x, direction, region)
                rise = algebra.scale(direction, derivative(f, x))
                if face is None or not (
                    inside.of(rise).above_zero(False)
                    or (delicate and self._above(rise, inside, False))
                ):
                    continue
                self.monotone.add(x)
                if self._above(face, region, strict):
                    return True
                oriented = values if direction > 0 else -values
                unreached = oriented.lo_open or oriented.lo is None
                return (
                    strict
                    and unreached
                    and self._above(face, region, False)
                    and self._above(rise, inside, True)
                )
        return False


def _rough(values: Interval) -> Any:
    return values.lo or values.hi or ZERO


@lru_cache(maxsize=1 << 12)
def _scaled_rest(f: Term, side: int, shift: Value) -> Value:
    form = factored(f)
    assert form is not None
    return algebra.scale(side, as_term(form.rest, shift))


def _constant_above(f: Term, strict: bool) -> bool:
    if vanishes(f):
        return not strict
    with ctx.workprec(_FINE_BITS):
        return bool(Region({}).of(f).above_zero(strict))


def _face(f: Term, x: Term, direction: int, region: Region) -> Value | None:
    """What f tends to at the end of x that a rise in this direction starts from."""
    end = region.box[x].lo if direction > 0 else region.box[x].hi
    if end is None:

        def sign_of(y: Value) -> int:
            values = region.of(y)
            return int(values.above_zero(True)) - int(values.below_zero(True))

        return limit(f, x, -direction, sign_of)
    if not region.with_range(x, point(end)).is_regular(f, closure=True):
        return None
    return pinned(f, x, rational(end))


def _mean_value(f: Value, region: Region, order: int) -> Interval:
    """The value at the centre plus slopes times distances, with the slopes bounded likewise."""
    plain: Interval = region.of(f)
    if not order or not isinstance(f, Term) or not region.is_regular(f):
        return plain
    parts = [region.centre.of(f)]
    for x in variables_of(f):
        reach = intervals.combine(-region.centre.box[x].lo, (ONE,), (region.box[x],))
        slope = _mean_value(derivative(f, x), region, order - 1)
        parts.append(intervals.times(Interval(slope.lo, slope.hi), Interval(reach.lo, reach.hi)))
    centred = intervals.combine(ZERO, [ONE] * len(parts), parts)
    lows, highs = (
        [end for end in ends if end is not None]
        for ends in ((plain.lo, centred.lo), (plain.hi, centred.hi))
    )
    return Interval(max(lows, default=None), min(highs, default=None))
