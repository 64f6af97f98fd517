"""From values that break an obligation to circuits that may break the theorem.

These are guesses: each counts only if it fails when it is replayed.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from attnproof.models.circuits.layout import decode
from attnproof.models.circuits.simulator import EDGE, SOURCE, TYPE_CODES, Simulator
from attnproof.models.errors import InputError
from attnproof.models.terms.node import Term, names_in
from attnproof.verify.problems.problem import Size
from attnproof.verify.simulators.encoded import EncodedCircuit
from attnproof.verify.simulators.groups import FOLD, GATE_ID, TAKEN, Group, OpenGroup
from attnproof.verify.simulators.routes import FAN_IN
from attnproof.verify.simulators.tokens import Token, fan_ins

MAX_FAN_IN = 20_000
_TELLING = (2, 3, 7)  # operand values that show which one was read

Tokens = list[list[Any]]
Rebuilt = Iterator[tuple[Size, Tokens]]


def _value(term: Term, values: Mapping[str, Any]) -> Any:
    from attnproof.models.replay.terms import enter, evaluator, leave

    known = {name: enter(values.get(name, 0)) for name in names_in([term])}
    return leave(evaluator([term])(known)[0])


def _source(s: int, value: Any) -> list[Any]:
    return [s, s, 0, SOURCE, value]


def _gate(s: int, kind: str, operands: Sequence[int]) -> Tokens:
    edges = [[s, p, slot, EDGE, 0] for slot, p in enumerate(operands, 1)]
    return [[s, s, 0, TYPE_CODES[kind], 0], *edges]


def _one_gate(kind: str, operands: Sequence[Any]) -> Tokens:
    """Equal operands share a source, which keeps a wide gate quick to replay."""
    distinct: list[Any] = []
    for x in operands:
        distinct += [] if x in distinct else [x]
    sources = [_source(s, x) for s, x in enumerate(distinct, 1)]
    return sources + _gate(len(sources) + 1, kind, [distinct.index(x) + 1 for x in operands])


def _usable(simulator: Simulator, guesses: Iterator[Tokens]) -> Rebuilt:
    for tokens in guesses:
        try:
            simulator.check(decode(tokens)[0].circuit)
        except InputError:
            continue
        yield {"tokens": len(tokens)}, tokens


def from_group(simulator: Simulator, group: Group, values: Mapping[str, Any]) -> Rebuilt:
    def guesses() -> Iterator[Tokens]:
        operands = [_value(operand, values) for operand in group.operands]
        if isinstance(group, OpenGroup):
            yield from _wide_gates(simulator, group.kind, operands[0], values)
            return
        s = _value(GATE_ID, values)
        if group.kind == "input":
            yield from ([_source(each, _value(group.gate.v, values))] for each in (1, s))
            return
        yield _one_gate(group.kind, operands)
        ids = [_value(edge.p, values) for edge in group.edges]
        sources = [_source(p, x) for p, x in dict(zip(ids, operands, strict=True)).items()]
        yield sources + _gate(s, group.kind, ids)

    return _usable(simulator, guesses())


def _wide_gates(
    simulator: Simulator, kind: str, operand: Any, values: Mapping[str, Any]
) -> Iterator[Tokens]:
    fan_in, taken = _value(FAN_IN, values), _value(TAKEN, values)
    if fan_in > MAX_FAN_IN:
        return
    neutral = int(kind == "mul")
    exact = [_value(FOLD, values), *[neutral] * fan_in][:taken] + [operand] + [neutral] * fan_in

    def fails(operands: Sequence[Any]) -> bool:
        layout, inputs = decode(_one_gate(kind, operands))
        return EncodedCircuit(simulator, layout).replay(tuple(inputs)).status == "fails"

    for operands in ([1] * fan_in, [2] * fan_in, exact[:fan_in]):
        if fails(operands):
            # A solver's value tends to be at the edge, so look just below it before halving.
            passing, failing, gap = -1, fan_in, 1
            while failing - passing > 1:
                middle = max(failing - gap, (passing + failing) // 2)
                passing, failing = (
                    (passing, middle) if fails(operands[:middle]) else (middle, failing)
                )
                gap *= 4
            yield _one_gate(kind, operands[:failing])
            return


def from_route(simulator: Simulator, three: Sequence[Token], values: Mapping[str, Any]) -> Rebuilt:
    """Circuits that hold the three tokens of a route's obligation, in two orders."""
    tokens = [[_value(x, values) for x in (t.s, t.p, t.r)] for t in three]
    needed = {s: 0 for token in tokens for s in token[:2]}
    for s, _, r in [*tokens, [tokens[0][0], 0, _value(FAN_IN, values)]]:
        needed[s] = max(needed[s], r)
    spare = [max(needed) + 10 * (k + 1) for k in range(len(_TELLING))]
    reads = {(s, r): p for s, p, r in tokens}

    def circuit(kind: str, allowed: Sequence[int] | None) -> Tokens:
        built = [_source(s, x) for s, x in zip(spare, _TELLING, strict=True)]
        for number, (s, least) in enumerate(needed.items()):
            fan_in = next((k for k in allowed or () if k >= least), least)
            slots = range(1, min(fan_in, MAX_FAN_IN) + 1)
            operands = [reads.get((s, r), spare[r % len(spare)]) for r in slots]
            is_gate = least or (s == tokens[0][0] and kind != "input")
            built += _gate(s, kind, operands) if is_gate else [_source(s, 11 + number)]
        return built

    circuits = (circuit(kind, allowed) for kind, allowed in fan_ins(simulator).items())
    return _usable(simulator, (each[::step] for each in circuits for step in (1, -1)))
