"""Reads PAL models back as formulas."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from math import prod
from typing import Any, TypeAlias

from attnproof.models.domains.symbolic import Exact
from attnproof.models.errors import InputError
from attnproof.models.numbers import Rational, exact
from attnproof.models.plan.lowering import plan_of
from attnproof.models.plan.steps import Attend, Map, Scan
from attnproof.models.preisach.decoding import require_streamable
from attnproof.models.preisach.logic import syntax
from attnproof.models.preisach.logic.cascade import is_level
from attnproof.models.preisach.logic.syntax import (
    Expression,
    at_most,
    conjunction,
    disjunction,
    linear,
    negation,
    when,
)
from attnproof.models.run.driver import Runner, run_steps
from attnproof.models.terms import algebra
from attnproof.models.terms.node import Op, Term, Value, lift, names_in, node, variable, walk
from attnproof.models.terms.program import Program
from attnproof.models.terms.substitution import substitute
from attnproof.models.transformer.heads import Relay, RelayHead
from attnproof.models.transformer.model import POSITION, Transformer

MAX_CASES = 20_000
_MOST_AT_ONCE = 256

# For each value that a channel can take, the Since formula that says when it does.
_Cases: TypeAlias = dict[Any, Expression]


@dataclass
class _Describing(Runner[Any]):
    compute: Callable[[Iterable[Term], Mapping[str, Any]], list[Any]]
    follow: Callable[[RelayHead, list[Any]], Any]

    def map(self, step: Map, stream: Mapping[str, Any]) -> list[Any]:
        return self.compute(step.reads, stream)

    def scan(self, step: Attend | Scan, stream: Mapping[str, Any]) -> list[Any]:
        assert isinstance(step.head, RelayHead)
        return [self.follow(step.head, self.compute(step.reads, stream))]

    attend = scan


def _last_score(
    model: Transformer,
    stream: dict[str, Any],
    compute: Callable[[Iterable[Term], Mapping[str, Any]], list[Any]],
    follow: Callable[[RelayHead, list[Any]], Any],
) -> Any:
    """Runs the model on descriptions of its channels at the last position."""
    require_streamable(model)
    embedding, readout = model.embedding, model.readout
    encoded = POSITION.payload in names_in(x for stage in embedding.stages for x in stage.values())
    if encoded or embedding.position_table is not None or embedding.prefix:
        raise InputError(f"{model.name} has a position encoding or a marker, which the logic lacks")
    if readout.kind == "argmax" or len(readout.terms) != 1 or any(t.partial for t in model.terms()):
        raise InputError(f"{model.name} must output one number or truth value, always defined")
    plan = plan_of(model)
    stream = run_steps((*plan.embedding, *plan.body), stream, _Describing(compute, follow))
    score = readout.terms[0]
    return compute([score > 0 if readout.kind == "positive" else score], stream)[0]


def pal_to_efo(model: Transformer, *, only_live: bool = False) -> Expression:
    """The output at the last position as an EFO term, or as a sentence if it is yes or no.

    Every head must follow an affine function of the input, and the output must read only heads.
    With `only_live`, every variable is restricted to the final stack.
    """
    if len(model.embedding.inputs) != 1:
        raise InputError(f"{model.name} must read one real signal; for letters use pal_to_since")
    u = variable("@input")
    known: dict[Term, Expression] = {}

    def follow(head: RelayHead, signals: list[Value]) -> Term:
        pairs = []
        for relay in head.relays:
            shift, slopes, atoms = algebra.parts(signals[relay.signal])
            if len(atoms) != 1 or atoms[0] is not u or (only_live and slopes[0] < 0):
                rising = " increasing" if only_live else ""
                raise InputError(
                    f"head {head.name!r} does not follow an{rising} affine function of the input"
                )
            on = syntax.relay_sentence(
                relay.alpha, relay.beta, slope=slopes[0], shift=shift, only_live=only_live
            )
            pairs.append((relay.weight, when(on, linear(1))))
        output = variable(f"@head{len(known)}")
        known[output] = linear(0, pairs)
        return output

    start = dict.fromkeys(model.channels, 0) | {model.embedding.inputs[0]: u}
    score = lift(_last_score(model, start, substitute, follow))
    for term in walk([score]):
        if term is u:
            raise InputError(f"the output of {model.name} reads the input itself, not only heads")
        if term not in known:
            known[term] = _translated(term, [known[arg] for arg in term.args])
    return known[score]


def _translated(term: Term, args: list[Expression]) -> Expression:
    zero = linear(0)
    match term.op:
        case Op.CONST:
            return linear(term.payload)
        case Op.TRUTH:
            return syntax.TRUE if term.payload else syntax.FALSE
        case Op.LINEAR:
            return linear(term.payload[0], zip(term.payload[1], args, strict=True))
        case Op.RELU:
            return when(at_most(zero, args[0]), args[0])
        case Op.INDICATOR:
            return when(args[0], linear(1))
        case Op.CHOOSE:
            return linear(0, [(1, when(args[0], args[1])), (1, when(negation(args[0]), args[2]))])
        case Op.POSITIVE:
            return negation(at_most(args[0], zero))
        case Op.IS_ZERO:
            return conjunction([at_most(args[0], zero), at_most(zero, args[0])])
        case Op.NOT:
            return negation(args[0])
        case Op.AND:
            return conjunction(args)
        case Op.IFF:
            return disjunction([conjunction(args), negation(disjunction(args))])
    raise InputError(f"the model uses {term.op.name.lower()}, which the logic lacks")


def pal_to_since(model: Transformer, output: object = True) -> Expression:
    """A Since formula that holds exactly where the model gives this output at the last position.

    The model may have any depth. Its letters must be numbers.
    """
    embedding = model.embedding
    levels = [x for x in embedding.alphabet or () if not isinstance(x, str)]
    if not levels or len(levels) != len(embedding.alphabet or ()):
        raise InputError(f"{model.name} must read words over a finite set of numbers")
    letters = {x: is_level(x + 0) for x in levels}
    start = {
        channel: _merged((embedding.table[x].get(channel, 0), test) for x, test in letters.items())
        for channel in model.channels
    }
    cases: _Cases = _last_score(model, start, _by_cases, _head_by_cases)
    return cases.get(exact(output), syntax.FALSE)


def _merged(pairs: Iterable[tuple[Any, Expression]]) -> _Cases:
    ways = defaultdict(list)
    for value, formula in pairs:
        if isinstance(value, Term):
            raise InputError("the model computes an irrational number, which the logic lacks")
        ways[value].append(formula)
    return {value: disjunction(f) if len(ways) > 1 else syntax.TRUE for value, f in ways.items()}


def _combined(function: Callable[[list[Any]], Any], operands: list[_Cases]) -> _Cases:
    if prod(map(len, operands)) > MAX_CASES:
        raise InputError(f"a channel has more than the limit of {MAX_CASES:,} cases")
    return _merged(
        (function([value for value, _ in choice]), conjunction(formula for _, formula in choice))
        for choice in product(*(cases.items() for cases in operands))
    )


def _weighted(constant: Rational, pairs: Iterable[tuple[Rational, _Cases]]) -> _Cases:
    """One addend at a time, so that equal partial sums merge."""
    cases = {constant: syntax.TRUE}
    for weight, addend in pairs:
        cases = _combined(partial(algebra.linear, 0, (1, weight)), [cases, addend])
    return cases


def _by_cases(roots: Iterable[Term], stream: Mapping[str, _Cases]) -> list[_Cases]:
    def over(term: Term, operands: Mapping[str, _Cases]) -> _Cases:
        program = Program([term])
        inputs = [operands[name] for name in program.inputs]
        return _combined(lambda values: program.call(Exact(), values)[0], inputs)

    @cache
    def cases(term: Term) -> _Cases:
        # Taken whole, a term gets no cases that its operands can never reach together.
        counts = [len(stream[name]) for name in names_in([term])]
        if len(counts) < 2 or prod(counts) <= _MOST_AT_ONCE:
            return over(term, stream)
        if term.op is Op.LINEAR:
            addends = map(cases, term.args)
            return _weighted(term.payload[0], zip(term.payload[1], addends, strict=True))
        slots = {str(k): cases(arg) for k, arg in enumerate(term.args)}
        return over(node(term.op, tuple(map(variable, slots)), term.payload), slots)

    return list(map(cases, roots))


def _head_by_cases(head: RelayHead, signals: list[_Cases]) -> _Cases:
    def state(relay: Relay) -> _Cases:
        cases = signals[relay.signal].items()
        holds = disjunction(f for x, f in cases if relay.beta is None or x > relay.beta)
        on = syntax.since(holds, disjunction(f for x, f in cases if x >= relay.alpha))
        return {1: on, 0: negation(on)}

    return _weighted(0, ((relay.weight, state(relay)) for relay in head.relays))
