"""A recurrence in a counter system: as counts, as a finite register, or as free numbers."""

from collections.abc import Sequence
from itertools import product

from attnproof.models.numbers import Rational, tidy
from attnproof.models.terms import algebra
from attnproof.models.terms.node import Op, Term, Value, lift, names_in, walk
from attnproof.verify.lengths.quotients import Cases, Exact, Quotient, add, quotient
from attnproof.verify.lengths.registers import Registers
from attnproof.verify.streams.statement import OutOfReachError, Scan, addend_of

_MOST_VALUES = 300
_SPARE_ROUNDS = 12

Values = frozenset[Rational] | None  # None: too many, or infinitely many


def add_scan(state: Registers, scan: Scan, labels: Sequence[str]) -> None:
    own = {name.payload for name in scan.before}
    rest = []
    for k, (before, step) in enumerate(zip(scan.before, scan.step, strict=True)):
        addend = None if before.is_bool else addend_of(step.value(), before)
        if addend is None or own & {*names_in([addend])}:
            rest.append(k)
        else:
            _add_sum(state, scan, k, state.value(lift(addend)), labels[k])
            own.remove(before.payload)
    values, whole = _ranges(state, scan, rest), _staying_whole(state, scan, rest)
    held = {}
    for k in rest:
        before, finite = scan.before[k], values.get(scan.before[k])
        integral = before in whole if finite is None else all(x.denominator == 1 for x in finite)
        sort = bool if before.is_bool else int if integral else float
        read = state.fresh(labels[k], sort)
        held[k] = state.fresh(labels[k], sort) if scan.backward else read, read
        if before.is_bool:
            state.known[before] = read
        elif finite is None:
            symbol = Exact(read, None if scan.backward else read)
            state.known[before] = [(True, quotient(state.symbol(symbol)))]
        else:
            state.known[before] = state.merged(
                ((algebra.equal(read, x), x) for x in sorted(finite)), prune=False
            )
            fits = algebra.disjoin(algebra.equal(read, x) for x in finite)
            (state.assume if scan.backward else state.session.add)(fits)
    for k in rest:
        (kept, read), before = held[k], scan.before[k]
        result, finite = state.value(scan.step[k]), values.get(before)
        later = result if before.is_bool else state.as_term(result, labels[k]).value()
        if finite is None and kept.payload in state.integers and not state.session.is_whole(later):
            raise OutOfReachError(f"{labels[k]} does not stay a whole number")
        start: Value | None = scan.start[k].value()
        same = algebra.iff if before.is_bool else algebra.equal
        if scan.backward:
            # The state guesses what the rest of the tape makes of it, and each step checks that.
            state.guard.append(same(kept, later))
            state.at_end.append(same(read, scan.start[k].value()))
            later, start = read, None
        if before.is_bool or finite is not None:
            state.keep_finite(kept, later, start, sorted(finite or ()))
            state.known[scan.after[k]] = result
            continue
        state.keep(kept, later, start)
        symbol = Exact(kept, None) if scan.backward else Exact(lift(later), kept)
        state.known[scan.after[k]] = [(True, quotient(state.symbol(symbol)))]


def _add_sum(state: Registers, scan: Scan, k: int, addend: Cases, label: str) -> None:
    total, less = state.running_sum(label, addend), state.scaled(-1, addend)
    start: Rational = scan.start[k].payload
    after: Cases = [(True, add(start, total))]
    if scan.backward:
        beyond = state.scaled(-1, [(True, total)])
        before = state.total([[(True, add(start, state.at_the_end(label, total)))], beyond])
        after = state.total([before, addend])
    else:
        before = state.total([after, less])
    state.known[scan.before[k]], state.known[scan.after[k]] = before, after


def _outer(
    state: Registers, scan: Scan, rest: Sequence[int]
) -> tuple[list[Term], dict[Term, Cases]]:
    """The numbers that the steps are made of, and the cases of those that ignore the state."""
    own = {scan.before[k].payload for k in rest}
    roots = [scan.step[k] for k in rest if not scan.step[k].is_bool]
    reading: set[Term] = set()
    for term in walk(roots):
        if (term.op in (Op.VAR, Op.FLAG) and term.payload in own) or reading.intersection(
            term.args
        ):
            reading.add(term)
    order = [x for x in walk(roots, lambda x: x in reading and not x.is_bool) if not x.is_bool]
    return [x for x in order if x in reading], {
        x: state.value(x) for x in order if x not in reading
    }


def _ranges(state: Registers, scan: Scan, rest: Sequence[int]) -> dict[Term, Values]:
    """The values that each number of the state can take, by the form of its step alone."""
    inner, outer = _outer(state, scan, rest)
    numbers = [k for k in rest if not scan.before[k].is_bool]
    found: dict[Term, Values] = {
        term: None
        if any(isinstance(x, Quotient) for _, x in cases)
        else frozenset(x for _, x in cases)
        for term, cases in outer.items()
    }
    found |= {scan.before[k]: frozenset([scan.start[k].payload]) for k in numbers}
    rounds, changed = 0, True
    while changed:
        for term in inner:
            if term.op is not Op.VAR:
                found[term] = _image(term, [found[x] for x in term.args if not x.is_bool])
        rounds, changed = rounds + 1, False
        for k in numbers:
            old, new = found[scan.before[k]], found[scan.step[k]]
            if old is not None and (new is None or not new <= old):
                grown = None if new is None or rounds > len(numbers) + _SPARE_ROUNDS else old | new
                found[scan.before[k]], changed = grown, True
    return {scan.before[k]: found[scan.before[k]] for k in numbers}


def _image(term: Term, args: list[Values]) -> Values:
    if term.op in (Op.INDICATOR, Op.SIGN):
        return frozenset(range(-(term.op is Op.SIGN), 2))
    sets = [values for values in args if values is not None]
    if len(sets) < len(args):
        return None
    result: set[Rational]
    if term.op is Op.CHOOSE:
        result = {*sets[0], *sets[1]}
    elif term.op in (Op.LINEAR, Op.PRODUCT):
        linear = term.op is Op.LINEAR
        result = {term.payload[0] if linear else 1}
        for k, values in enumerate(sets):
            pairs = product(result, values)
            result = {tidy(a + term.payload[1][k] * b if linear else a * b) for a, b in pairs}
            if len(result) > _MOST_VALUES:
                return None
    elif term.op is Op.RELU:
        result = {max(x, 0) for x in sets[0]}
    elif term.op is Op.MOD:
        result = {tidy(x % term.payload) for x in sets[0]}
        if (
            all(isinstance(x, int) for x in (*result, term.payload))
            and term.payload <= _MOST_VALUES
        ):
            result = set(range(term.payload))
    else:
        return None
    return frozenset(result) if len(result) <= _MOST_VALUES else None


def _staying_whole(state: Registers, scan: Scan, rest: Sequence[int]) -> set[Term]:
    """A guess by form. `add_scan` refuses a state for which it turns out wrong."""
    inner, outer = _outer(state, scan, rest)

    def is_whole(cases: Cases) -> bool:
        try:
            return state.session.is_whole(state.as_term(cases, ""))
        except OutOfReachError:
            return False

    numbers = [k for k in rest if not scan.before[k].is_bool]
    whole = {scan.before[k] for k in numbers if scan.start[k].payload.denominator == 1}
    fixed = {term for term, cases in outer.items() if is_whole(cases)}
    while True:
        known = whole | fixed
        for term in inner:
            constants = (term.payload[0], *term.payload[1]) if term.op is Op.LINEAR else ()
            constants = (term.payload,) if term.op is Op.MOD else constants
            closed = term.op in (Op.LINEAR, Op.PRODUCT, Op.CHOOSE, Op.RELU, Op.MOD)
            closed = closed and all(x.is_bool or x in known for x in term.args)
            if term.op in (Op.INDICATOR, Op.SIGN) or (
                closed and all(isinstance(x, int) for x in constants)
            ):
                known.add(term)
        lost = {scan.before[k] for k in numbers if scan.step[k] not in known} & whole
        if not lost:
            return whole
        whole -= lost
