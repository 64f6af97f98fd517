"""Streams as functions of a symbolic position, and true facts about them at chosen positions.

No quantifier reaches the solver. Every fact holds of the real streams for some choice of the
functions that name positions, so a query that cannot be satisfied is a proof.
"""

from collections.abc import Iterable, Sequence
from itertools import combinations

from attnproof.models.errors import UndecidedError, UndefinedError
from attnproof.models.numbers import Rational, ratio
from attnproof.models.terms import algebra
from attnproof.models.terms.algebra import at_most, choose, conjoin, equal, implies, negate
from attnproof.models.terms.node import Op, Term, Value, flag, lift, names_in, variable, walk
from attnproof.models.terms.program import Program
from attnproof.models.transformer.heads import OFFSET, key_slot, query_slot
from attnproof.verify.lengths.constants import bounds_of
from attnproof.verify.lengths.polynomials import Linearising, coefficients, divisors
from attnproof.verify.runtime.work import Work
from attnproof.verify.streams.statement import (
    INDEX,
    LENGTH,
    SLOT,
    At,
    Choice,
    Every,
    Let,
    OutOfReachError,
    Pool,
    Scan,
    Statement,
    Stream,
    assigned,
    reads,
    writes,
)

_KEY = variable("@key position")
_MOST_FACTS = 6000


def _plus(x: Value, shift: int) -> Value:
    return algebra.total((x, shift))


def _same(a: Value, b: Value) -> Value:
    return algebra.iff(a, b) if algebra.is_condition(a) else equal(a, b)


class Instances:
    """With `thorough`, facts are also stated where the heads look, and next to it."""

    def __init__(self, statement: Statement, work: Work, *, thorough: bool) -> None:
        self._statement, self._work, self._thorough = statement, work, thorough
        self._first, self._last = 1 - statement.before, _plus(LENGTH, statement.after)
        self._source = {x.payload: stream for stream in statement.streams for x in writes(stream)}
        self._inputs = {v.name: v for v in statement.inputs}
        self.integers = {LENGTH.payload, *(v.name for v in statement.parameters if v.integer)}
        self.applications: dict[str, tuple[str, Term]] = {}
        self.facts = [at_most(statement.least, LENGTH), *(v.bounds for v in statement.parameters)]
        self._values: dict[tuple[str, Term], Value] = {}
        self._applied: dict[tuple[str, Term], Term] = {}
        self._floors: dict[Term, Term] = {}
        self._domain = Linearising(self._remainder)
        self._queries: dict[Term, int] = {}
        self._programs: dict[Term, Program] = {}
        self._asked: dict[Stream, dict[Term, None]] = {s: {} for s in statement.streams}
        self._marks: dict[Term, None] = {}  # positions that the claim speaks of
        self._picks: dict[Term, None] = {}
        self._assumed = _assumed(statement)
        self._whole = _whole_numbers(statement)
        self.failure = negate(self.at(statement.goal, LENGTH))
        for stream in reversed(statement.streams):
            self._name_positions(stream)
        self._named = [x.value() for x in (*self._marks, *self._picks)]
        marks = [x.value() for x in (*self._marks, *(self._picks if thorough else ()))]
        near = [_plus(x, d) for x in marks for d in ((0, 1, -1) if thorough else (0, 1))]
        for stream in reversed(statement.streams):
            self._instantiate(stream, near)

    def _state(self, fact: Value) -> None:
        self._work.check_time()
        self.facts.append(fact)
        if len(self.facts) > _MOST_FACTS:
            raise OutOfReachError(f"it needs more than {_MOST_FACTS:,} instances")

    def _apply(self, function: str, index: Value, sort: type = int) -> Term:
        if (key := (function, lift(index))) not in self._applied:
            name = f"#{len(self._applied)}"
            self._applied[key] = flag(name) if sort is bool else variable(name)
            self.applications[name] = key
            if sort is int:
                self.integers.add(name)
        return self._applied[key]

    def _on_tape(self, index: Value) -> Value:
        return conjoin((at_most(self._first, index), at_most(index, self._last)))

    def at(self, term: Term, index: Value) -> Value:
        """The term at a position. Off the tape it is some value that no fact is about."""
        program = self._programs.get(term) or self._programs.setdefault(term, Program([term]))
        return program.call(self._domain, [self.value(x, index) for x in program.inputs])[0]

    def value(self, name: str, index: Value) -> Value:
        if (key := (name, lift(index))) not in self._values:
            self._values[key] = self._defined(name, index)
        return self._values[key]

    def _defined(self, name: str, index: Value) -> Value:
        if name == INDEX.payload:
            return index
        if name == SLOT.payload:
            later = choose(at_most(index, LENGTH), 0, algebra.subtract(index, LENGTH))
            return choose(at_most(index, 0), _plus(index, -1), later)
        if (own := self._inputs.get(name)) is not None:
            token = self._apply(name, index, int if own.integer else float)
            self._state(assigned([own.bounds], {own.term: token})[0].value())
            return token
        match stream := self._source.get(name):
            case None:
                return variable(name)
            case Let():
                return self.at(stream.term, index)
            case At():
                return self._fetched(stream, index)
            case Every():
                return self._every(stream)
            case Choice():
                return self._choice(stream, index)
            case Pool():
                self._asked[stream][lift(index)] = None
                return self._pooled(stream, [x.payload for x in stream.names].index(name), index)
        assert isinstance(stream, Scan)
        k, late = divmod([x.payload for x in writes(stream)].index(name), len(stream.before))[::-1]
        if late:
            return self._scanned(stream, k, index)
        edge = equal(index, self._last if stream.backward else self._first)
        earlier = self._scanned(stream, k, _plus(index, 1 if stream.backward else -1))
        return choose(edge, stream.start[k].value(), earlier)

    def _floor(self, x: Value) -> Value:
        """One whole variable serves all numbers that differ by a whole one."""
        constant, weights, atoms = algebra.parts(x)
        addends = [constant // 1, *map(algebra.scale, weights, atoms)]
        whole = algebra.total([y for y in addends if _is_whole([y], self.integers)])
        rest = algebra.subtract(x, whole)
        if not isinstance(rest, Term):
            return whole
        if rest not in self._floors:
            below = self._floors[rest] = self._apply(f"floor {len(self._floors)}", 0)
            self._state(conjoin((at_most(below, rest), algebra.less(rest, _plus(below, 1)))))
            for other in self._floors:
                self._relate_floors(rest, other)
                self._relate_floors(other, rest)
        return algebra.total((whole, self._floors[rest]))

    def _relate_floors(self, x: Term, y: Term) -> None:
        """These follow from the bounds, but a solver that branches on each floor never sees it."""
        a, b = self._floors[x], self._floors[y]
        self._state(implies(at_most(x, y), at_most(a, b)))
        factor = ratio(algebra.parts(y)[1][0], algebra.parts(x)[1][0])
        if algebra.scale(factor, x) is y:
            exact = algebra.scale(factor, a)
            within = conjoin((at_most(b, exact), algebra.less(exact, _plus(b, 1))))
            self._state(implies(equal(x, a), within))

    def _remainder(self, x: Value, modulus: Rational) -> Value:
        if _is_whole([x], self.integers):
            return algebra.mod(x, modulus)
        times = self._floor(algebra.scale(ratio(1, modulus), x))
        return algebra.linear(0, (1, -modulus), (x, times))

    def _quarters(self, x: Value) -> Value:
        """A whole q such that |4 j - q| orders the whole numbers j as |j - x| does."""
        part, half = algebra.subtract(x, below := self._floor(x)), ratio(1, 2)
        steps = [algebra.positive(part), at_most(half, part), algebra.less(half, part)]
        return algebra.total([algebra.scale(4, below), *map(algebra.indicator, steps)])

    def _fetched(self, stream: At, index: Value) -> Value:
        place = self._floor(exact := self.at(stream.index, index))
        self._marks[lift(place)] = None
        there = conjoin((self._on_tape(place), equal(place, exact)))
        return choose(there, self.at(stream.term, place), 0)

    def _every(self, stream: Every) -> Value:
        name = stream.name.payload
        if not self._asked[stream]:
            self._asked[stream][LENGTH] = None
            if False in self._assumed[name]:
                self._marks[where := self._apply(f"failure {name}", 0)] = None
                fails = conjoin((self._on_tape(where), negate(self.at(stream.term, where))))
                self._state(algebra.disjoin((stream.name, fails)))
        return stream.name

    def _choice(self, stream: Choice, index: Value) -> Value:
        choice = self._apply(stream.name.payload, index)
        scores = [self.at(x, index) for x in stream.scores]
        best = (conjoin(at_most(rival, score) for rival in scores) for score in scores)
        self._state(algebra.disjoin(conjoin((equal(choice, k), x)) for k, x in enumerate(best)))
        return choice

    def _scanned(self, scan: Scan, k: int, index: Value) -> Value:
        before, step = scan.before[k], scan.step[k].value()
        rise = None if before.is_bool else algebra.subtract(step, before)
        if rise is not None and not isinstance(rise, Term) and not scan.backward:
            return algebra.linear(scan.start[k].payload, [rise], [_plus(index, 1 - self._first)])
        self._asked[scan][lift(index)] = None
        name = scan.after[k].payload
        return self._apply(
            name, index, bool if before.is_bool else int if name in self._whole else float
        )

    def _name_positions(self, stream: Stream) -> None:
        """For a recurrence, where each part of its state last changed."""
        if not isinstance(stream, Scan):
            return
        for index in list(self._asked[stream]):
            for name in stream.after:
                if lift(self.value(name.payload, index.value())).payload in self.applications:
                    self._marks[self._apply(f"change {name.payload}", index)] = None

    def _instantiate(self, stream: Stream, near: Sequence[Value]) -> None:
        asked = [x.value() for x in self._asked[stream]]
        if isinstance(stream, Pool):
            for index in asked:
                self._pool_facts(stream, index, near)
        elif isinstance(stream, Scan) and asked:
            self._scan_facts(stream, asked, near)
        elif isinstance(stream, Every) and asked and True in self._assumed[stream.name.payload]:
            looked = [_plus(x, d) for x in self._picks for d in (0, -1)]
            for j in _distinct([1, LENGTH, *near, *looked]):
                self._state(
                    implies(conjoin((stream.name, self._on_tape(j))), self.at(stream.term, j))
                )

    def _scan_facts(self, scan: Scan, asked: Sequence[Value], near: Sequence[Value]) -> None:
        start = self._last if scan.backward else self._first
        around = [_plus(x, d) for x in self._named for d in (0, -1)]
        places = _distinct([start, *asked, *near, *around])

        def no_later(a: Value, b: Value) -> Value:
            return at_most(b, a) if scan.backward else at_most(a, b)

        for before, after, step in zip(scan.before, scan.after, scan.step, strict=True):
            for j in places:
                self._state(implies(self._on_tape(j), _same(self.at(after, j), self.at(step, j))))
            for index in asked:
                change = self._applied.get((f"change {after.payload}", lift(index)))
                if change is None:
                    continue
                final, inside = self.at(after, index), self._on_tape(index)
                moved = negate(_same(self.at(before, change), self.at(after, change)))
                real = algebra.disjoin((equal(change, start), moved))
                self._state(
                    implies(
                        inside, conjoin((no_later(start, change), no_later(change, index), real))
                    )
                )
                for j in places:
                    since = conjoin((inside, no_later(change, j), no_later(j, index)))
                    self._state(implies(since, _same(self.at(after, j), final)))
            if not before.is_bool and _is_bit(algebra.subtract(step.value(), before)):
                self._count_facts(scan, after, places)

    def _count_facts(self, scan: Scan, count: Term, places: Sequence[Value]) -> None:
        """A count goes up by at most 1 at each position."""
        for pair in combinations(places, 2):
            for a, b in (pair, pair[::-1]):
                steps = algebra.scale(-1 if scan.backward else 1, algebra.subtract(b, a))
                rise = algebra.subtract(self.at(count, b), self.at(count, a))
                ordered = conjoin((self._on_tape(a), self._on_tape(b), at_most(0, steps)))
                self._state(implies(ordered, conjoin((at_most(0, rise), at_most(rise, steps)))))

    def _sees(self, pool: Pool, index: Value, j: Value) -> Value:
        low, high, offset = pool.mask.min_offset, pool.mask.max_offset, algebra.subtract(j, index)
        masked = [low is None or at_most(low, offset), high is None or at_most(offset, high)]
        return conjoin((self._on_tape(j), *masked, self.at(pool.among, j)))

    def _score(self, pool: Pool, index: Value, j: Value) -> Value:
        program = Program([pool.score])
        slots: dict[str, Value] = {OFFSET.payload: algebra.subtract(j, index)}
        for mark, side, place in (("@q", pool.query, index), ("@k", pool.key, j)):
            wanted = (k for k in range(len(side)) if f"{mark}{k}" in program.inputs)
            slots |= {f"{mark}{k}": self.at(side[k], place) for k in wanted}
        return program.call(self._domain, [slots.get(x, variable(x)) for x in program.inputs])[0]

    def _polynomial(self, pool: Pool, index: Value) -> list[Value] | None:
        """The score by powers of the key's position, if it reads nothing else of the key."""
        if not {*names_in(pool.key)} <= {INDEX.payload, LENGTH.payload}:
            return None
        slots: dict[Term, Value] = {OFFSET: algebra.subtract(_KEY, index)}
        slots |= {query_slot(k): self.at(x, index) for k, x in enumerate(pool.query)}
        keys = assigned(pool.key, {INDEX: _KEY})
        slots |= {key_slot(k): x for k, x in enumerate(keys)}
        return coefficients(assigned([pool.score], slots)[0].value(), _KEY)

    def _peak(self, pool: Pool, index: Value) -> tuple[Rational, Value] | None:
        """(a, p) if the score is -a (j - p)^2 and a constant, for a number a > 0."""
        powers = self._polynomial(pool, index)
        if powers is None or len(powers) != 3 or isinstance(powers[2], Term) or powers[2] >= 0:
            return None
        steepness = -powers[2]
        return steepness, algebra.product(
            (powers[1], algebra.reciprocal(algebra.scale(2, steepness)))
        )

    def _rank(self, pool: Pool, index: Value, j: Value) -> Value:
        """It orders keys as the score does."""
        if (vectors := self._normalised(pool)) is not None:
            return self._cosine(pool, vectors, index, j)
        if (peak := self._peak(pool, index)) is None:
            return self._score(pool, index, j)
        gap = algebra.linear(0, (4, -1), (j, self._quarters(peak[1])))
        return choose(algebra.positive(gap), algebra.scale(-1, gap), gap)

    def _normalised(self, pool: Pool) -> list[tuple[Term, ...]] | None:
        """The query and the key before layer norm, if the score is the product of their norms."""
        vectors = []
        for side in (pool.query, pool.key):
            named = (self._source.get(x.payload) if x.op is Op.VAR else None for x in side)
            terms = [s.term if isinstance(s, Let) else x for s, x in zip(named, side, strict=True)]
            norm = next((x for x in walk(terms[:1]) if x.op is Op.INV_RMS and not x.payload), None)
            if norm is None or len(norm.args) != len(terms):
                return None
            if any(
                algebra.product((x.value(), norm)) is not y
                for x, y in zip(norm.args, terms, strict=True)
            ):
                return None
            vectors.append(norm.args)
        slots = ((query_slot(k), key_slot(k)) for k in range(len(pool.query)))
        scale = algebra.parts(pool.score.value())[1][:1]
        plain = algebra.total([algebra.product(pair) for pair in slots])
        is_dot = scale and scale[0] > 0 and algebra.scale(scale[0], plain) is pool.score
        return vectors if is_dot and len(pool.query) == len(pool.key) else None

    def _cosine(self, pool: Pool, vectors: list[tuple[Term, ...]], index: Value, j: Value) -> Value:
        """By Cauchy and Schwarz it is at most 1, and 1 exactly where the vectors point one way."""
        query = self._queries.setdefault(lift(index), len(self._queries))
        function = f"cosine {pool.names[0].payload} {query}"
        if (function, lift(j)) in self._applied:
            return self._applied[function, lift(j)]
        cosine, times = self._apply(function, j, float), self._domain.product
        sides, positive = [], list[Value]()
        for vector, place in zip(vectors, (index, j), strict=True):
            entries = [self.at(x, place) for x in vector]
            common = list(dict.fromkeys(d for x in entries for d in divisors(x)))
            positive += map(algebra.positive, common)
            whole = (times([x, *common]) for x in entries)
            sides.append(assigned(whole, {lift(algebra.is_zero(d)): False for d in common}))
        x, y = ([entry.value() for entry in side] for side in sides)
        pairs = combinations(range(len(x)), 2)
        aligned = [equal(times([x[a], y[b]]), times([x[b], y[a]])) for a, b in pairs]
        aligned.append(algebra.positive(algebra.total([*map(times, zip(x, y, strict=True))])))
        exactly = implies(conjoin(positive), algebra.iff(equal(cosine, 1), conjoin(aligned)))
        self._state(conjoin((at_most(cosine, 1), exactly)))
        return cosine

    def _pooled(self, pool: Pool, k: int, index: Value) -> Value:
        name, value = pool.names[k].payload, pool.values[k]
        self._picks[pick := self._apply(f"pick {pool.names[0].payload}", index)] = None
        found, picked = self._sees(pool, index, pick), self.at(value, pick)
        powers = self._polynomial(pool, index) or []
        sloped = len(powers) == 2 and not isinstance(powers[1], Term)
        if pool.pooling in ("leftmost", "rightmost") or (pool.pooling == "average" and sloped):
            return choose(found, picked, 0)
        # A mean differs from the picked value only towards that of some rival.
        rival = self._apply(f"rival {name}", index)
        gap = algebra.subtract(self.at(value, rival), picked)
        drift, differs = self._apply(name, index, float), negate(algebra.is_zero(gap))
        towards = [self._sees(pool, index, rival), _between(drift, gap)]
        if pool.pooling == "average":
            towards.append(equal(self._rank(pool, index, rival), self._rank(pool, index, pick)))
        elif (peak := self._peak(pool, index)) is not None:
            close = _between(drift, algebra.scale(_tail_share(peak[0]), gap))
            towards.append(implies(equal(algebra.scale(4, pick), self._quarters(peak[1])), close))
        self._state(implies(found, conjoin(towards)))
        return choose(found, choose(differs, algebra.total((picked, drift)), picked), 0)

    def _pool_facts(self, pool: Pool, index: Value, near: Sequence[Value]) -> None:
        statement, mask = self._statement, pool.mask
        pick = self._apply(f"pick {pool.names[0].payload}", index)
        places: list[Value] = [
            *range(self._first, 2),
            *(_plus(LENGTH, d) for d in range(statement.after + 1)),
        ]
        places += [_plus(index, d) for d in (mask.min_offset, mask.max_offset) if d is not None]
        powers, peak = self._polynomial(pool, index), self._peak(pool, index)
        if peak is not None:
            below = self._floor(peak[1])
            places += [below, _plus(below, 1)]
        elif powers is None or len(powers) > 2:
            places += [*(_plus(index, d) for d in (-1, 0, 1)), *near]
        best, found = self._rank(pool, index, pick), self._sees(pool, index, pick)
        for j in _distinct(places):
            score = self._rank(pool, index, j)
            order = {"leftmost": at_most(pick, j), "rightmost": at_most(j, pick)}.get(
                pool.pooling, True
            )
            wins = conjoin((found, at_most(score, best), implies(equal(score, best), order)))
            self._state(implies(self._sees(pool, index, j), wins))


def _between(x: Value, end: Value) -> Value:
    """x lies from 0 to `end`, in either direction."""
    up, down = (conjoin((at_most(a, x), at_most(x, b))) for a, b in ((0, end), (end, 0)))
    return algebra.disjoin((up, down))


def _tail_share(steepness: Rational) -> Rational:
    """A bound on the weight that softmax leaves off the peak of -a (j - p)^2, for a whole p."""
    try:
        fade = bounds_of(algebra.exp(-min(steepness, 100)))[1]
    except (UndecidedError, UndefinedError):
        return 1
    if fade >= 1:
        return 1
    tail = ratio(2 * fade, 1 - fade * fade * fade)  # d^2 >= 3 d - 2
    return ratio(tail, 1 + tail)


def _distinct(values: Iterable[Value]) -> list[Value]:
    return [x.value() for x in dict.fromkeys(map(lift, values))]


def _is_bit(x: Value) -> bool:
    if isinstance(x, Term) and x.op is Op.CHOOSE:
        return all(_is_bit(y.value()) for y in x.args[1:])
    constant, weights, atoms = algebra.parts(x)
    tests = len(atoms) <= 1 and all(atom.op is Op.INDICATOR for atom in atoms)
    return tests and {constant, constant + sum(weights)} <= {0, 1}


def _is_whole(roots: Iterable[Value], integers: set[str]) -> bool:
    """By their form alone."""
    roots = list(roots)
    if not all(isinstance(x, Term | int) for x in roots):
        return False
    for term in walk(roots, lambda x: not x.is_bool and x.op is not Op.SIGN):
        if term.op is Op.VAR:
            whole = term.payload in integers
        elif term.op in (Op.CONST, Op.MOD, Op.LINEAR):
            numbers = (
                (term.payload[0], *term.payload[1]) if term.op is Op.LINEAR else [term.payload]
            )
            whole = all(isinstance(x, int) for x in numbers)
        else:
            whole = term.is_bool or term.op in (
                Op.PRODUCT,
                Op.SIGN,
                Op.RELU,
                Op.INDICATOR,
                Op.CHOOSE,
            )
        if not whole:
            return False
    return True


def _whole_numbers(statement: Statement) -> set[str]:
    whole = {INDEX.payload, LENGTH.payload, SLOT.payload}
    whole |= {v.name for v in (*statement.inputs, *statement.parameters) if v.integer}
    for stream in statement.streams:
        names = {x.payload for x in writes(stream)}
        if isinstance(stream, Scan):
            keeps = _is_whole([*stream.start, *stream.step], whole | names)
        elif isinstance(stream, Pool):
            keeps = stream.pooling in ("leftmost", "rightmost") and _is_whole(stream.values, whole)
        else:
            keeps = isinstance(stream, Choice) or _is_whole([stream.term], whole)
        whole |= names if keeps else set()
    return whole


def _assumed(statement: Statement) -> dict[str, set[bool]]:
    """For each condition, the values of it that could help the claim to fail."""
    wanted: dict[Term, set[bool]] = {statement.goal: {False}}
    for term in reversed(walk([statement.goal])):
        own = wanted.get(term, set())
        below = (
            own
            if term.op is Op.AND
            else {not x for x in own}
            if term.op is Op.NOT
            else {True, False}
        )
        for arg in term.args:
            wanted.setdefault(arg, set()).update(below)
    found = {x.payload: values for x, values in wanted.items() if x.op is Op.FLAG}
    inner = names_in(x for stream in statement.streams for x in reads(stream))
    return found | {name: {True, False} for name in inner}
