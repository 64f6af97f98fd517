"""From a statement to a transition system over counters and finite registers."""

from attnproof.models.terms import algebra
from attnproof.models.terms.node import Term, Value, lift, names_in
from attnproof.verify.lengths.counted_heads import CountedHead
from attnproof.verify.lengths.counted_scans import add_scan
from attnproof.verify.lengths.quotients import Cases, Exact, Polynomial, quotient, symbols_in
from attnproof.verify.lengths.registers import Registers
from attnproof.verify.lengths.sequential import sequential
from attnproof.verify.lengths.system import System
from attnproof.verify.runtime.work import Work
from attnproof.verify.streams.statement import Choice, Last, Let, Pool, Scan, Statement


def system_of(statement: Statement, work: Work, window: int = 4) -> tuple[System, bool]:
    """The system, and whether a wider window could make it more exact."""
    statement, everywhere = sequential(statement)
    state, windowed = Registers(statement, work), False
    for stream in statement.streams:
        match stream:
            case Let():
                state.known[stream.name] = state.value(stream.term)
            case Scan():
                add_scan(state, stream, [statement.label(name) for name in stream.after])
            case Pool():
                needed = any(name.payload in everywhere for name in stream.names)
                head = CountedHead(state, stream, everywhere=needed, window=window)
                state.known.update(zip(stream.names, head.results(), strict=True))
                windowed = windowed or head.windowed
            case Choice():
                state.known[stream.name] = _choice(state, stream)
            case Last():
                state.known[stream.name] = _last(state, stream)
    return _finished(state, state.value(statement.goal)), windowed


def _choice(state: Registers, stream: Choice) -> Cases:
    choice, scores = state.fresh(state.statement.label(stream.name)), stream.scores
    state.assume(choice >= 0, choice < len(scores))
    for k, score in enumerate(scores):
        best = algebra.conjoin(state.value(rival <= score) for rival in scores)
        state.guard.append(algebra.implies(algebra.equal(choice, k), best))
    return state.merged(((algebra.equal(choice, k), k) for k in range(len(scores))), prune=False)


def _last(state: Registers, stream: Last) -> Cases:
    label, cases = state.statement.label(stream.name), state.value(stream.term)
    if len(cases) == 1:
        return [(True, state.at_the_end(label, cases[0][1]))]
    guess = state.fresh(f"case of the final {label}")
    state.keep_finite(guess, guess, None, range(len(cases)))
    tests = [algebra.equal(guess, k) for k in range(len(cases))]
    state.at_end += [algebra.implies(test, g) for test, (g, _) in zip(tests, cases, strict=True)]
    return [(test, state.at_the_end(label, x)) for test, (_, x) in zip(tests, cases, strict=True)]


def _tie_guesses(state: Registers) -> None:
    """A guessed total that some term reads is right at the end, and never below a count so far."""
    for k, twin in reversed(list(state.twins.items())):
        symbol = state.symbols[k]
        if isinstance(symbol, Exact) and symbols_in(twin)[0] in state.used:
            rest = state.sign(quotient(twin - state.generator(k)))
            state.at_end.append(rest.zero)
            if symbol.held is not None and any(symbol.held is x for x in state.counted):
                state.guard.append(algebra.negate(rest.negative))


def _finished(state: Registers, goal: Value) -> System:
    asked = list(state.atoms.values())
    _tie_guesses(state)
    guard = algebra.conjoin(state.guard)
    bad = algebra.conjoin([*state.at_end, algebra.negate(goal)])
    live = set(names_in([guard, bad]))
    while more := {*names_in(y for x, y in state.step.items() if x.payload in live)} - live:
        live |= more

    def kept(conditions: list[Value]) -> Value:
        return algebra.conjoin(x for x in conditions if {*names_in([x])} <= live)

    def observed(p: Polynomial) -> bool:
        held = [getattr(state.symbols[k], "held", None) for k in symbols_in(p)]
        return all(isinstance(x, Term) and x.payload in live for x in held)

    atoms = list(state.atoms.values())
    tested = [lift(state.term(p)) for p in asked]
    signs = dict.fromkeys(lift(state.term(p, held=True)) for p in atoms if observed(p))
    remainders = [pair for pair in state.remainders.values() if observed(pair[0])]
    return System(
        step={x: y for x, y in state.step.items() if x.payload in live},
        initial=kept(state.initial),
        guard=guard,
        bad=bad,
        integers=state.integers,
        facts=kept(state.facts),
        finite=tuple(x for x in state.finite if x.payload in live),
        signs=tuple(signs),
        remainders=tuple(lift(algebra.mod(state.term(p, held=True), m)) for p, m in remainders),
        tested=tuple(x for x in tested if {*names_in([x])} <= live),
        counted={x: when for x, when in state.counted.items() if x.payload in live},
        at_token=state.at_token,
        token=state.token,
        labels=state.labels,
        lossy=state.lossy,
    )
