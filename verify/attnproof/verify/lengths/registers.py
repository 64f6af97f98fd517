"""The state of a counter system while it is built, and terms evaluated over that state."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import reduce
from itertools import product
from typing import Any

from attnproof.models.errors import UndecidedError, UndefinedError
from attnproof.models.numbers import Rational, ratio
from attnproof.models.terms import algebra
from attnproof.models.terms.node import Op, Term, Value, lift, names_in, walk
from attnproof.verify.lengths.constants import bounds_of
from attnproof.verify.lengths.quotients import (
    ONE,
    POSITIVE,
    Cases,
    Exact,
    Number,
    Opaque,
    Polynomial,
    Quotient,
    Quotients,
    Sign,
    add,
    constant,
    inverse,
    multiply,
    parts,
    quotient,
    symbols_in,
    with_symbols,
)
from attnproof.verify.runtime.work import Work
from attnproof.verify.streams.statement import (
    INDEX,
    SLOT,
    OutOfReachError,
    Statement,
    assigned,
)

_MOST_LETTERS = 48
_LONGEST_PERIOD = 256


class Registers(Quotients):
    """`known` gives each name of the statement its cases, or a condition, at this position."""

    def __init__(self, statement: Statement, work: Work) -> None:
        super().__init__(work)
        self.statement = statement
        self.known: dict[Term, Any] = {}
        self.step: dict[Term, Term] = {}
        self.finite: list[Term] = []
        self.counted: dict[Term, Value] = {}
        self.initial: list[Value] = []
        self.facts: list[Value] = []
        self.guard: list[Value] = []
        self.at_end: list[Value] = []  # a guess was right
        self.remainders: dict[tuple[str, Rational], tuple[Polynomial, Rational]] = {}
        self.twins: dict[int, Polynomial] = {}  # a symbol's guessed value at the end of the tape
        self._counts: dict[Value, Polynomial] = {}
        self._read_tokens()

    def _read_tokens(self) -> None:
        statement = self.statement
        listed = [v for v in statement.inputs if v.values and len(v.values) <= _MOST_LETTERS]
        letters = list(product(*(v.values or () for v in listed)))
        if len(letters) > _MOST_LETTERS:
            listed, letters = [], [()]
        slots = [*range(-statement.before, 0), *range(1, statement.after + 1)]
        kinds = [(0, letter) for letter in letters] + [(slot, letters[0]) for slot in slots]
        names = [SLOT, *(v.term for v in listed)]
        self._rows = [dict(zip(names, (slot, *letter), strict=True)) for slot, letter in kinds]
        self._listed = {name.payload for name in names}
        self.kind = self.fresh("token")
        self.assume(self.kind >= 0, self.kind < len(kinds))
        self.at_token = algebra.less(self.kind, len(letters))
        self.token = {v.name: self.as_term(self.value(v.term), "a token") for v in listed}
        for v in (*statement.inputs, *statement.parameters):
            if v not in listed:
                held = v in statement.parameters
                term = self.token[v.name] = self.fresh(v.name, int if v.integer else float)
                self.labels[term.payload] = statement.labels[v.name]
                self.known[v.term] = [
                    (True, quotient(self.symbol(Exact(term, term if held else None))))
                ]
                bounds = assigned([v.bounds], {v.term: term})[0].value()
                if held:
                    self.keep(term, term, start=None, fact=bounds)
                else:
                    self.assume(bounds)
        self._order_markers(len(letters), slots)

    def _order_markers(self, letters: int, slots: Sequence[int]) -> None:
        """The phase counts the markers that were read, and 1 more from the first token on."""
        statement, before = self.statement, self.statement.before
        phase, later = self.fresh("phase"), lift(before + 1)
        self.guard.append(algebra.implies(self.at_token, (phase >= before) & (phase <= before + 1)))
        for k, slot in enumerate(slots):
            there, turn = algebra.equal(self.kind, letters + k), before + slot
            self.guard.append(algebra.implies(there, algebra.equal(phase, turn)))
            later = lift(algebra.choose(there, turn + 1, later.value()))
        self.keep_finite(phase, later, 0, range(before + statement.after + 2))
        self.at_end.append(algebra.equal(later.value(), before + statement.after + 1))
        self._kind_counts = []
        for k, row in enumerate(self._rows):
            if before and k == letters:
                self._kind_counts.append(ONE)
                continue
            words = statement.tokens[k] if k < letters == len(statement.tokens) else k
            label = f"count({words!r})" if k < letters else f"marker {row[SLOT]}"
            self._kind_counts.append(count := self._counter(label, algebra.equal(self.kind, k)))
            if k >= letters:
                seen = algebra.indicator(algebra.less(before + row[SLOT], phase))
                self.facts.append(algebra.equal(self.term(count, held=True), seen))
        self.positions = sum(self._kind_counts, constant(0))
        self.surely_positive.append(self.positions)
        self.known[INDEX] = [(True, quotient(self.positions - before))]

    def assume(self, *conditions: Value) -> None:
        self.guard += conditions
        self.session.add(*conditions)

    def keep(self, held: Term, later: Value, start: Value | None, fact: Value = True) -> None:
        """Add a variable to the state. With no start, it begins as any value that fits `fact`."""
        self.step[held] = lift(later)
        same = algebra.iff if held.is_bool else algebra.equal
        self.initial.append(fact if start is None else same(held, start))
        self.facts.append(fact)
        self.session.add(fact)

    def keep_finite(
        self, held: Term, later: Value, start: Value | None, values: Iterable[Value] = ()
    ) -> None:
        fact = held.is_bool or algebra.disjoin(algebra.equal(held, x) for x in values)
        self.keep(held, later, start, fact)
        self.finite.append(held)

    def latch(self, label: str, when: Value) -> tuple[Value, Value]:
        """Whether the condition held before this position, and whether it has by now."""
        if not self.possible(when):
            return False, False
        held = self.fresh(label, bool)
        self.keep_finite(held, after := algebra.disjoin((held, when)), False)
        return held, after

    def _counter(self, label: str, when: Value) -> Polynomial:
        held = self.fresh(label)
        self.keep(held, now := held + algebra.indicator(when), 0, algebra.at_most(0, held))
        self.counted[held] = when
        return self.symbol(Exact(now, held, natural=True))

    def count(self, label: str, when: Value) -> Polynomial:
        """How often the condition has held. Token counts serve wherever they can."""
        if when not in self._counts:
            table = [assigned([when], {self.kind: k})[0].value() for k in range(len(self._rows))]
            if any(isinstance(x, Term) for x in table):
                self._counts[when] = self._counter(label, when)
            else:
                own = (count for count, x in zip(self._kind_counts, table, strict=True) if x)
                self._counts[when] = sum(own, constant(0))
        return self._counts[when]

    def running_sum(self, label: str, cases: Cases) -> Number:
        """Up to and including this position. A sum of shares or of counts keeps only its sign."""
        varying = [x for _, x in cases if isinstance(x, Quotient)]
        if not varying:
            addends = (constant(x) * self.count(f"count({label} = {x})", g) for g, x in cases if x)
            return quotient(sum(addends, constant(0)))
        symbols = [self.symbols[k] for x in varying for k in symbols_in(x.above)]
        of_tokens = all(
            isinstance(s, Exact) and (s.held is None or s.held is s.now) for s in symbols
        )
        if of_tokens and all(x.below.is_one() for x in varying):
            addend = self.as_term(cases, label)
            held = self.fresh(f"sum({label})", int if self.session.is_whole(addend) else float)
            self.keep(held, held + addend, 0)
            return quotient(self.symbol(Exact(held + addend, held)))
        words = (f"{label} was above 0", f"{label} was below 0")
        up, down = (self.latch(*pair)[1] for pair in zip(words, self.sign_of(cases), strict=True))
        sign = self.sum_sign([Sign(up, False), Sign(False, down)])
        return quotient(self.symbol(Opaque(sign)))

    def at_the_end(self, label: str, x: Number) -> Number:
        """The same quotient at the end of the tape, through guesses that are checked there."""
        if not isinstance(x, Quotient):
            return x
        for k in {*symbols_in(x.above), *symbols_in(x.below)} - self.twins.keys():
            symbol = self.symbols[k]
            if isinstance(symbol, Exact):
                whole = self.session.is_whole(symbol.now)
                own = label if symbol.held is None else self.labels[symbol.held.payload]
                guess = self.fresh(f"final {own}", int if whole else float)
                self.keep(guess, guess, None, not symbol.natural or algebra.at_most(0, guess))
                self.twins[k] = self.symbol(Exact(guess, guess, symbol.natural))
            elif symbol.sign is not None:
                sign = Sign(*(self.guessed(label, side) for side in symbol.sign))
                self.twins[k] = self.symbol(Opaque(sign))
            else:
                self.twins[k] = self.symbol(Opaque(None, symbol.ends))
        return quotient(*with_symbols(x, self.twins))

    def guessed(self, label: str, condition: Value) -> Value:
        """The condition at the end of the tape."""
        if not isinstance(condition, Term):
            return condition
        self.keep_finite(guess := self.fresh(f"final {label}", bool), guess, None)
        self.at_end.append(algebra.iff(guess, condition))
        return guess

    def as_term(self, cases: Cases, label: str) -> Term:
        result: Value = 0
        for place, (condition, x) in enumerate(cases):
            above, below = parts(x)
            if not below.is_one() or not self.is_exact(above):
                raise OutOfReachError(f"{label} must remember a share or an irrational number")
            value = self.term(above)
            result = algebra.choose(condition, value, result) if place else value
        return lift(result)

    def value(self, root: Term) -> Any:
        """The cases of a number, or a condition over the state and this position's inputs."""

        def opens(term: Term) -> bool:
            if term not in self.known and (table := self._by_token(term)) is not None:
                self.known[term] = table
            return term not in self.known

        for term in walk([root], opens):
            if term not in self.known:
                self.known[term] = self._applied(term, [self.known[x] for x in term.args])
        return self.known[root]

    def _by_token(self, term: Term) -> Any:
        if term.height > 12 or not {*(names := names_in([term]))} <= self._listed:
            return None
        table = [assigned([term], row)[0].value() for row in (self._rows if names else [{}])]
        if not names and isinstance(table[0], Term) and not term.is_bool:
            return (
                [(True, self.irrational(term))] if term.op not in (Op.LINEAR, Op.PRODUCT) else None
            )
        if any(isinstance(x, Term) for x in table):
            return None
        cases = [(algebra.equal(self.kind, k) if names else True, x) for k, x in enumerate(table)]
        cases = self.merged(cases, prune=False)
        return algebra.disjoin(g for g, x in cases if x) if term.is_bool else cases

    def irrational(self, value: Value) -> Number:
        """A constant, between rational bounds."""
        if not isinstance(value, Term):
            return value
        if value not in self.known:
            try:
                low, high = bounds_of(value)
            except (UndecidedError, UndefinedError):
                raise OutOfReachError(f"the constant {value} may be undefined") from None
            symbol = self.symbol(Opaque(None, ((low, False), (high, False))))
            self.known[value] = [(True, quotient(symbol))]
        number: Number = self.known[value][0][1]
        return number

    def total(self, addends: Iterable[Cases]) -> Cases:
        return reduce(lambda a, b: self.cross(a, b, add), addends, [(True, 0)])

    @staticmethod
    def scaled(factor: Number, cases: Cases) -> Cases:
        return [(g, multiply(factor, x)) for g, x in cases] if factor != 0 else [(True, 0)]

    def _applied(self, term: Term, args: list[Any]) -> Any:
        match term.op:
            case Op.GUARDED:
                return args[0]
            case Op.NOT:
                return algebra.negate(args[0])
            case Op.AND:
                return algebra.conjoin(args)
            case Op.IFF:
                return algebra.iff(*args)
            case Op.LINEAR:
                shift, weights = term.payload
                total = self.total([[(True, shift)], *map(self.scaled, weights, args)])
                return self.pinned(total) if sum(len(x) > 1 for x in args) > 1 else total
            case Op.PRODUCT:
                return reduce(lambda a, b: self.cross(a, b, multiply), args)
            case Op.INDICATOR:
                return self.merged([(args[0], 1), (algebra.negate(args[0]), 0)], prune=False)
            case Op.CHOOSE:
                return self.chosen(*args)
            case Op.POSITIVE:
                return self.sign_of(args[0]).positive
            case Op.IS_ZERO:
                return algebra.disjoin(algebra.conjoin((g, self.sign(x).zero)) for g, x in args[0])
            case Op.SIGN:
                sign = self.sign_of(args[0])
                return self.merged([(sign.positive, 1), (sign.negative, -1), (sign.zero, 0)])
            case Op.RELU:
                return self.split(args[0], lambda x: _either(self.sign(x).positive, x, 0))
            case Op.RECIPROCAL:
                return self.reciprocal(args[0])
            case Op.MOD:
                return self.split(args[0], lambda x: self._remainder(x, term.payload))
            case Op.SQRT:
                return self.split(args[0], self._root)
            case Op.INV_RMS:
                square = self.value(lift(algebra.mean_square(term.args, term.payload)))
                return self.reciprocal(self.split(square, self._root))
            case Op.EXP:
                return self.split(args[0], self._exp)
        raise OutOfReachError(f"no counter follows {term}")

    def _root(self, x: Number) -> Cases:
        return self.root(x, lambda scale: self.irrational(algebra.sqrt(scale)))

    def _exp(self, x: Number) -> Cases:
        if not isinstance(x, Quotient):
            return [(True, self.irrational(algebra.exp(x)))]
        sign, above_one = self.sign(x), quotient(ONE + self.symbol(Opaque(POSITIVE)))
        return [(sign.positive, above_one), (sign.negative, inverse(above_one)), (sign.zero, 1)]

    def _remainder(self, x: Number, modulus: Rational) -> Cases:
        if not isinstance(x, Quotient):
            return [(True, algebra.mod(x, modulus))]
        form = self.whole_form(x.above) if x.below.is_one() else None
        if form is None:
            raise OutOfReachError("it takes the remainder of a share or of a real number")
        lead = x.above.leading_coefficient() / form.leading_coefficient()
        slope, shift = ratio(int(lead.p), int(lead.q)), quotient(x.above - lead * form)
        assert not isinstance(shift, Quotient)
        if (period := abs(Fraction(modulus, slope).numerator)) > _LONGEST_PERIOD:
            raise OutOfReachError(f"it takes a remainder with a period above {_LONGEST_PERIOD}")
        self.remainders[str(form), period] = form, period
        rest = algebra.mod(self.term(form), period)
        values = (algebra.mod(slope * k + shift, modulus) for k in range(period))
        return [(period == 1 or algebra.equal(rest, k), y) for k, y in enumerate(values)]

    def joint(self, terms: Iterable[Term]) -> Cases:
        """Cases whose values are tuples."""
        result: Cases = [(True, ())]
        for term in terms:
            result = self.cross(result, self.value(term), lambda row, x: (*row, x))
        return result


def _either(condition: Value, then: object, otherwise: object) -> Cases:
    return [(condition, then), (algebra.negate(condition), otherwise)]
