"""Which tokens each head attends to: guessed on one circuit, then proved for all of them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, TypeAlias

from attnproof.models.circuits.circuit import Circuit, Gate
from attnproof.models.circuits.simulator import Simulator, encode
from attnproof.models.domains.symbolic import Symbolic
from attnproof.models.run.semantics import embed
from attnproof.models.terms import algebra
from attnproof.models.terms.functions import implies, minimum, where
from attnproof.models.terms.node import Term, lift, names_in, variable
from attnproof.models.transformer.heads import FULL, OFFSET, AnyHead, Head
from attnproof.verify.backends.polynomial import TooLargeError, expanded
from attnproof.verify.claims.argument import Obligation
from attnproof.verify.problems.problem import Size
from attnproof.verify.simulators.tokens import Token, fan_ins, within_fan_in

Role: TypeAlias = Literal["gate", "edge"]
ROLES: tuple[Role, ...] = ("gate", "edge")

Rebuilder: TypeAlias = Callable[[Sequence[Token], Mapping[str, Any]], Iterable[tuple[Size, Any]]]

ASKING = Token.any("query")
FAN_IN = variable("fan-in")
_WIDEST_PROBE = 5


@dataclass(frozen=True)
class Route:
    """The gate with id p; the whole own group; or its token in slot min(`slot`, fan-in)."""

    kind: Literal["fetch", "group", "slot"]
    slot: int = 0

    def __str__(self) -> str:
        texts = {"fetch": "the gate with id p", "group": "its own group"}
        return texts.get(self.kind, f"slot {self.slot} of its group, or the last")

    def picks(self, asking: Sequence[Any], key: Sequence[Any], fan_in: Any) -> Any:
        """From (s, p, r) of two tokens, concrete or symbolic."""
        if self.kind == "fetch":
            return (key[0] == asking[1]) & (key[2] == 0)
        if self.kind == "group":
            return key[0] == asking[0]
        return (key[0] == asking[0]) & (key[2] == minimum(self.slot, fan_in))


_GUESSES = (Route("fetch"), Route("group"), *(Route("slot", c) for c in range(_WIDEST_PROBE + 1)))


def _probe(simulator: Simulator) -> Circuit:
    """A gate of each kind and small fan-in. The ids are consecutive, so a near miss is likely."""
    gates = [Gate("input", name=f"x{k}") for k in range(_WIDEST_PROBE)]
    for kind, allowed in fan_ins(simulator).items():
        counts = (0, 2, _WIDEST_PROBE) if allowed is None else allowed[:_WIDEST_PROBE]
        for count in counts if kind != "input" else ():
            gates.append(Gate(kind, tuple(k % _WIDEST_PROBE for k in range(count))))  # type: ignore[arg-type]
    return Circuit(tuple(gates), (("out", len(gates) - 1),))


def guess_routes(
    simulator: Simulator, head: AnyHead, written: Collection[str]
) -> dict[Role, Route]:
    """For each role in which the head seems to follow a route by the wiring alone.

    The refusals here are part of the proof: a route's obligation speaks only of hard attention
    over every token, with scores that no layer can change.
    """
    if (
        not isinstance(head, Head)
        or head.pooling == "softmax"
        or head.mask != FULL
        or OFFSET.payload in head.score_program.inputs
        or any(name in written for name in names_in([*head.query, *head.key]))
    ):
        return {}
    circuit, domain = _probe(simulator), Symbolic()
    tokens = encode(circuit, range(_WIDEST_PROBE))
    stream, everyone = embed(simulator.round, tokens, domain), range(len(tokens))
    queries, keys = (domain.map(program, stream, len(tokens)) for program in head.programs[:2])
    fitting = dict.fromkeys(ROLES, _GUESSES)
    for i, token in enumerate(tokens):
        scores: list[Any] = domain.scores(head, i, everyone, queries, keys)
        if any(isinstance(score, Term) for score in scores):
            return {}
        top, fan_in = max(scores), len(circuit.gates[token[0] - 1].operands)
        near = [j for j in everyone if scores[j] == top or tokens[j][0] in token[:2]]
        role = ROLES[token[2] > 0]
        fitting[role] = tuple(
            route
            for route in fitting[role]
            if all(bool(route.picks(token, tokens[j], fan_in)) == (scores[j] == top) for j in near)
        )
    return {role: routes[0] for role, routes in fitting.items() if routes}


def route_obligations(
    simulator: Simulator, head: Head, routes: Mapping[Role, Route], place: str, rebuild: Rebuilder
) -> list[Obligation]:
    """The tokens on the route tie, and every other scores less. A route is never empty."""
    askers = {"gate": ASKING.r == 0, "edge": ASKING.r > 0}
    cases = [(f"from any {role}, ", askers[role], route) for role, route in routes.items()]
    if len(routes) == len(ROLES) and len(set(routes.values())) == 1:
        cases = [("", lift(True), routes["gate"])]
    return [
        _obligation(simulator, head, route, f"{who}{place} attends to {route}", asks, rebuild)
        for who, asks, route in cases
    ]


def _obligation(
    simulator: Simulator, head: Head, route: Route, name: str, asks: Term, rebuild: Rebuilder
) -> Obligation:
    # With the rival's id written as a gap, the ids cancel from the difference of two scores.
    wanted = ASKING.p if route.kind == "fetch" else ASKING.s
    tokens = (
        ASKING,
        replace(Token.any("target"), s=wanted),
        replace(Token.any("rival"), s=wanted + variable("id gap")),
    )
    domain = Symbolic()
    rows = [token.embedded(simulator.round, domain) for token in tokens]
    stream = {channel: [row[channel] for row in rows] for channel in rows[0]}
    queries, keys = (domain.map(program, stream, len(rows)) for program in head.programs[:2])
    lead = algebra.subtract(*domain.scores(head, 0, (1, 2), queries, keys))
    with suppress(TooLargeError):
        lead = expanded(lead)
    asking, target, rival = ((token.s, token.p, token.r) for token in tokens)
    given = [token.is_valid(simulator) for token in tokens]
    given += [implies(token.s == ASKING.s, token.r <= FAN_IN) for token in tokens]
    given += [within_fan_in(FAN_IN, simulator), asks, route.picks(asking, target, FAN_IN)]
    return Obligation(
        name,
        where(route.picks(asking, rival, FAN_IN), lift(lead) == 0, lift(lead) > 0) & domain.defined,
        given,
        [FAN_IN, *(x for token in tokens for x in token.integers)],
        partial(rebuild, tokens),
    )
