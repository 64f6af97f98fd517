"""A head in a counter system.

With finitely many keys, a mean is a quotient of counts. A head that picks, or has numbers for
keys, is a recurrence for each query. A softmax that fades with distance is its latest value and
a bounded tail.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from attnproof.models.errors import UndecidedError, UndefinedError
from attnproof.models.numbers import Rational, ratio
from attnproof.models.terms import algebra
from attnproof.models.terms.node import Op, Term, Value, lift, names_in, walk
from attnproof.models.transformer.heads import OFFSET
from attnproof.verify.lengths.constants import bounds_of
from attnproof.verify.lengths.counted_scans import add_scan
from attnproof.verify.lengths.quotients import (
    ONE,
    POSITIVE,
    Cases,
    Number,
    Opaque,
    Quotient,
    add,
    inverse,
    multiply,
    quotient,
    symbols_in,
    with_symbols,
)
from attnproof.verify.lengths.registers import Registers
from attnproof.verify.lengths.scores import FUTURE, HERE, PAST, shape_of
from attnproof.verify.streams.statement import INDEX, OutOfReachError, Pool, Scan, assigned


class CountedHead:
    """`window` bounds the counts that a query or key is followed through, if it must be."""

    def __init__(self, state: Registers, pool: Pool, *, everywhere: bool, window: int) -> None:
        self._state, self._pool, self._window = state, pool, window
        self._shape = shape_of(pool, everywhere=everywhere)
        self._labels = [state.statement.label(name) for name in pool.names]
        self._among = state.value(pool.among)
        self._queries = state.joint(self._shape.query.values())
        self._keys = state.joint(self._shape.key.values())
        self.windowed = _varies(self._queries)

    def _refusal(self, cause: str) -> OutOfReachError:
        return OutOfReachError(f"head {self._pool.label!r} {cause}")

    def results(self) -> list[Cases]:
        state, lost = self._state, self._narrow() if self.windowed else False
        rows = [(g, self._for_query(query)) for g, query in self._queries if query is not None]
        if self.windowed:
            rows = [(algebra.conjoin((g, algebra.negate(lost))), row) for g, row in rows]
            rows.append((lost, [self._any_value(k) for k in range(len(self._labels))]))
        columns = range(len(self._labels))
        return [state.split([(g, row[k]) for g, row in rows], lambda x: x) for k in columns]

    def _narrow(self) -> Value:
        """Follow counts in the window exactly. Returns whether one has left it."""
        state = self._state
        if FUTURE in self._shape.zones:
            raise self._refusal("compares counts, and sees later tokens")
        self._queries, keys = (state.split(x, self._listed) for x in (self._queries, self._keys))
        self._keys = [(g, key) for g, key in keys if key is not None]
        if not self._keys:
            raise self._refusal("has no key within the window that is followed")
        far_key = algebra.disjoin(g for g, key in keys if key is None)
        self._keys[0] = algebra.disjoin((self._keys[0][0], far_key)), self._keys[0][1]
        label = f"a key of {self._pool.label} was past {self._window}"
        _, spoilt = state.latch(label, algebra.conjoin((self._among, far_key)))
        state.lossy = True
        return algebra.disjoin([spoilt, *(g for g, query in self._queries if query is None)])

    def _listed(self, row: tuple[Number, ...]) -> Cases:
        """The row at each value in the window of the one count that it reads; else None."""
        state, varying = self._state, [x for x in row if isinstance(x, Quotient)]
        if not varying:
            return [(True, row)]
        forms = (state.whole_form(x.above) for x in varying if x.below.is_one())
        if (form := next((form for form in forms if form is not None), None)) is None:
            raise self._refusal("has a query or key with infinitely many values")
        k = symbols_in(form)[0]
        lead, cases = form.derivative(f"x{k}"), []
        for value in range(-1, self._window + 1):
            solved = {k: (value - form.subs({f"x{k}": 0})) / lead}
            sides = [with_symbols(x, solved) for x in row]
            if not all(p.is_constant() for x in sides for p in x):
                raise self._refusal("has a query or key that reads several counts")
            if not any(x.below.is_zero() for x in sides):
                there = state.sign(quotient(form - value)).zero
                cases.append((there, tuple(quotient(*x) for x in sides)))
        return [*cases, (algebra.negate(algebra.disjoin(g for g, _ in cases)), None)]

    def _any_value(self, column: int) -> Cases:
        state, cases = self._state, self._values[column]
        if self._shape.pooling in ("leftmost", "rightmost") and not _varies(cases):
            choices, free = sorted({0, *(x for _, x in cases)}), state.fresh("any value")
            state.assume(free >= 0, free < len(choices))
            return [(algebra.equal(free, k), x) for k, x in enumerate(choices)]
        return [(True, self._between([0, *(x for _, x in cases)]))]

    def _between(self, values: Sequence[Number]) -> Number:
        known = [x for x in values if not isinstance(x, Quotient)]
        if len(known) < len(values):
            raise self._refusal("mixes values that are counts or shares")
        low, high = min(known), max(known)
        ends = ((low, True), (high, True))
        return low if low == high else quotient(self._state.symbol(Opaque(None, ends)))

    @cached_property
    def _values(self) -> list[Cases]:
        return [self._state.value(x) for x in self._pool.values]

    def _for_query(self, query: tuple[Rational, ...]) -> list[Cases]:
        shape = self._shape
        placed = bool(shape.slope) or _varies(self._keys)
        if shape.pooling == "softmax" and placed:
            return self._fading(query)
        if shape.pooling in ("leftmost", "rightmost") or placed:
            return self._best(query)
        return self._mean(query)

    def _seen(self, label: str, condition: Value, cases: Cases) -> Cases:
        """The sum of the cases over the visible positions where the condition holds."""
        state, zones = self._state, self._shape.zones
        own = state.chosen(algebra.conjoin((self._among, condition)), cases, [(True, 0)])
        so_far = state.running_sum(label, own)
        past, here, future = (int(zone in zones) for zone in (PAST, HERE, FUTURE))
        total = multiply(past - future, so_far)
        if future:
            total = add(total, state.at_the_end(label, so_far))
        return state.total([[(True, total)], state.scaled(here - past, own)])

    def _mean(self, query: tuple[Rational, ...]) -> list[Cases]:
        state, shape = self._state, self._shape
        if OFFSET.payload in names_in([shape.rest]):
            raise self._refusal("averages with a score that reads the offset")
        levels = self._levels(query)
        name = self._pool.label
        counts = [self._seen(f"key of {name}", g, [(True, 1)]) for g, _ in levels]
        columns = []
        for label, value in zip(self._labels, self._values, strict=True):
            totals = [self._seen(label, g, value) for g, _ in levels]
            if shape.pooling == "softmax":
                gaps = [algebra.subtract(score, levels[0][1]) for _, score in levels]
                weights = [state.irrational(algebra.exp(gap)) for gap in gaps]
                total, count = (
                    state.total(map(state.scaled, weights, x)) for x in (totals, counts)
                )
                columns.append(state.cross(total, state.reciprocal(count), multiply))
                continue
            result: Cases = [(True, 0)]
            for total, count in zip(totals, counts, strict=True):
                mean = state.cross(total, state.reciprocal(count), multiply)
                result = state.chosen(algebra.negate(state.sign_of(count).zero), mean, result)
            columns.append(result)
        return columns

    def _levels(self, query: tuple[Rational, ...]) -> list[tuple[Value, Value]]:
        """Each score with the keys that have it. They rise, unless the head is a softmax."""
        groups: dict[Term, list[Value]] = {}
        for condition, key in self._keys:
            groups.setdefault(lift(self._shape.score(query, key, 0)), []).append(condition)
        scores = list(groups)
        if self._shape.pooling != "softmax":
            if any(x.op is not Op.CONST for x in scores):
                raise self._refusal("ranks irrational scores")
            scores.sort(key=lambda x: x.payload)
        return [(len(scores) == 1 or algebra.disjoin(groups[x]), x.value()) for x in scores]

    def _named(self, cases: Any, *, condition: bool = False) -> Term:
        """A name by which a term can read these cases."""
        name = self._state.fresh("part", bool if condition else float)
        self._state.known[name] = cases
        return name

    def _score(self, query: tuple[Rational, ...], zone: int) -> Value:
        shape, state = self._shape, self._state
        if _varies(self._keys):
            score = shape.score(query, [x.value() for x in shape.key.values()], zone)
        else:
            scores = [(g, shape.score(query, key, zone)) for g, key in self._keys]
            if any(isinstance(x, Term) for _, x in scores):
                raise self._refusal("ranks irrational scores")
            score = self._named(state.merged(scores, prune=False))
        return algebra.linear(0, (1, shape.slope), (score, INDEX))

    def _best(self, query: tuple[Rational, ...]) -> list[Cases]:
        """A summary is (seen any, best score, how many have it, their totals...)."""
        state, zones = self._state, self._shape.zones
        averages = self._shape.pooling == "average"

        def item(zone: int) -> list[Value]:
            values = [x.value() for x in self._pool.values]
            return [self._pool.among.value(), self._score(query, zone), int(averages), *values]

        pieces = [
            self._summary(item(z), backward=z == FUTURE) if z else item(z) for z in sorted(zones)
        ]
        if zones >= {PAST, HERE} and OFFSET.payload not in names_in([self._shape.rest]):
            pieces[:2] = [self._after_past]
        seen, _, count, *totals = pieces[0] if pieces else [False, 0, 0, *[0] * len(self._labels)]
        for piece in pieces[1:]:
            seen, _, count, *totals = pieces[0] = self._merged(pieces[0], piece)
        share = algebra.reciprocal(count) if averages else 1
        means = (algebra.choose(seen, algebra.product((share, x)), 0) for x in totals)
        return [state.value(lift(x)) for x in means]

    def _merged(self, left: Sequence[Value], right: Sequence[Value]) -> list[Value]:
        both, pooling = algebra.conjoin, self._shape.pooling
        beats = algebra.at_most if pooling == "rightmost" else algebra.less
        wins = both((right[0], algebra.implies(left[0], beats(left[1], right[1]))))
        ties = pooling == "average" and both((left[0], right[0], algebra.equal(left[1], right[1])))
        sums = [
            algebra.choose(wins, y, algebra.choose(ties, algebra.total((x, y)), x))
            for x, y in zip(left[2:], right[2:], strict=True)
        ]
        return [
            algebra.disjoin((left[0], right[0])),
            algebra.choose(wins, right[1], left[1]),
            *sums,
        ]

    def _summary(self, item: list[Value], *, backward: bool) -> list[Value]:
        state, name = self._state, self._pool.label
        labels = [f"{name} saw a key", f"best score of {name}", f"ties of {name}", *self._labels]
        before, after = (
            [state.fresh(x, float if k else bool) for k, x in enumerate(labels)] for _ in range(2)
        )
        step = self._merged(item, before) if backward else self._merged(before, item)
        start = (lift(False), *[lift(0)] * (len(labels) - 1))
        add_scan(
            state,
            Scan(tuple(before), tuple(after), start, tuple(map(lift, step)), backward),
            labels,
        )
        if not backward:
            self._after_past: list[Value] = list(after)
        return list(before)

    def _fading(self, query: tuple[Rational, ...]) -> list[Cases]:
        """The latest key with a value has weight w, and those before it at most r + r^2 + ..."""
        state, zones = self._state, self._shape.zones
        if FUTURE in zones or PAST not in zones or any(map(_varies, self._values)):
            raise self._refusal("is a softmax with infinitely many scores")
        rows = state.cross(self._lines(query), state.joint(self._pool.values), lambda a, b: (*a, b))
        active = [(g, row) for g, row in rows if any(row[2])]
        if not active:
            return [[(True, 0)]] * len(self._labels)
        slope, base = active[0][1][:2]
        if any(row[0] is not slope for _, row in active):
            raise self._refusal("is a softmax whose values fade at different rates")
        try:
            fade = bounds_of(algebra.exp(algebra.scale(-1, slope.value())))[1]
            weights = {
                row[1]: algebra.exp(algebra.subtract(row[1].value(), base.value()))
                for _, row in rows
            }
            heaviest = {x: bounds_of(weight)[1] for x, weight in weights.items()}
        except (UndecidedError, UndefinedError):
            raise self._refusal("has a weight that cannot be bounded") from None
        if fade >= 1:
            raise self._refusal("is a softmax that does not favour later keys")

        def tail(sizes: list[Rational]) -> Number:
            low, high = (ratio(x * fade, 1 - fade) for x in (min([0, *sizes]), max([0, *sizes])))
            ends = ((low, not low), (high, not high))
            return quotient(state.symbol(Opaque(None, ends))) if low != high else 0

        codes = [(g, k + 1) for k, (g, _) in enumerate(active)]
        blank = algebra.negate(algebra.disjoin(g for g, _ in active))
        code = self._named(state.merged([*codes, (blank, -1)], prune=False))
        latest, newest = self._latest(code)
        tails = [
            tail([heaviest[row[1]] * row[2][k] for _, row in active])
            for k in range(len(self._labels))
        ]
        uniform = all(row[0] is slope for _, row in rows)
        others = tail([heaviest[row[1]] for _, row in rows]) if uniform else 0
        unknown = quotient(state.symbol(Opaque(POSITIVE)))
        columns: list[Cases] = [[] for _ in tails]
        for condition, k in latest:
            _, own, values = active[k - 1][1] if k > 0 else (None, base, ())
            weight = state.irrational(weights[own])
            exact = uniform and newest
            for column, rest, x in zip(columns, tails, values or [None] * len(tails), strict=True):
                above = 0 if x is None else add(multiply(weight, x), rest)
                share = inverse(add(weight, others))
                column += [(algebra.conjoin((condition, exact)), multiply(above, share))]
                column += [
                    (algebra.conjoin((condition, algebra.negate(exact))), multiply(above, unknown))
                ]
        return [state.merged(column) for column in columns]

    def _latest(self, code: Term) -> tuple[Cases, Value]:
        """The last code above 0 that is visible, and whether the last visible key has it."""
        state, among = self._state, self._pool.among.value()
        labels = [f"latest value of {self._pool.label}", f"{self._pool.label} is fresh"]
        before, after = ((state.fresh(labels[0]), state.fresh(labels[1], bool)) for _ in range(2))
        counts = algebra.conjoin((among, algebra.positive(code)))
        step = algebra.choose(counts, code, before[0]), algebra.choose(among, counts, before[1])
        add_scan(state, Scan(before, after, (lift(0), lift(False)), tuple(map(lift, step))), labels)
        seen = after if HERE in self._shape.zones else before
        return state.value(seen[0]), state.value(seen[1])

    def _lines(self, query: tuple[Rational, ...]) -> Cases:
        """Each key's score as slope * position + offset, with both as constant terms."""
        state, shape = self._state, self._shape
        if OFFSET.payload in names_in([shape.rest]):
            raise self._refusal("is a softmax whose score reads the sign of the offset")
        index, lines = state.positions - state.statement.before, []
        for condition, key in self._keys:
            entries: list[Value] = []
            for x in key:
                if isinstance(x, Quotient):
                    lead = x.above.leading_coefficient() / index.leading_coefficient()
                    slope, shift = quotient(lead * ONE), quotient(x.above - lead * index)
                    if not x.below.is_one() or isinstance(shift, Quotient):
                        raise self._refusal("is a softmax over counts or shares")
                    assert not isinstance(slope, Quotient)
                    x = algebra.linear(shift, [slope], [INDEX])
                entries.append(x)
            score = lift(
                algebra.linear(0, (1, shape.slope), (shape.score(query, entries, 0), INDEX))
            )
            if not _is_linear(score):
                raise self._refusal("is a softmax whose score is not linear in the position")
            at_0, at_1 = (assigned([score], {INDEX: k})[0] for k in (0, 1))
            lines.append((condition, (at_1 - at_0, at_0)))
        return lines


def _is_linear(score: Term) -> bool:
    degree: dict[Term, int] = {}
    for term in walk([score]):
        below = [degree[x] for x in term.args]
        if term.op in (Op.LINEAR, Op.PRODUCT):
            degree[term] = max(below) if term.op is Op.LINEAR else sum(below)
        else:
            degree[term] = 1 if term is INDEX else 2 * any(below)
    return degree[score] <= 1


def _varies(cases: Cases) -> bool:
    rows = (x if type(x) is tuple else (x,) for _, x in cases)
    return any(isinstance(x, Quotient) for row in rows for x in row)
