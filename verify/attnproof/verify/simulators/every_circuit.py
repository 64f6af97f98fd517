"""The theorem that a simulator evaluates every circuit, of any size and depth.

The obligations show that one round gives each gate the result of its operation on what its
operands held before. By induction on depth, K rounds get every gate of depth at most K right.
"""

from collections.abc import Iterator
from functools import partial

from attnproof.models.circuits.simulator import Simulator
from attnproof.models.errors import InputError
from attnproof.models.terms.node import names_in
from attnproof.models.transformer.heads import Head, ScanHead
from attnproof.models.transformer.model import LENGTH, POSITION, Transformer
from attnproof.verify.backends.polynomial import FLINT
from attnproof.verify.claims.argument import Argument, Obligation
from attnproof.verify.methods.smt import SYMBOLIC_SEMANTICS
from attnproof.verify.problems.about import About
from attnproof.verify.simulators.encoded import SmallCircuits
from attnproof.verify.simulators.groups import FixedGroup, OpenGroup, Routes
from attnproof.verify.simulators.rebuilding import from_group, from_route
from attnproof.verify.simulators.routes import guess_routes, route_obligations
from attnproof.verify.simulators.tokens import fan_ins
from attnproof.verify.simulators.wired import written_channels

GIVEN = ("induction on a gate's operands and on depth", "that sums and products ignore order")
TRUSTED = (
    "the encoding of circuits as tokens",
    "attnproof's generator of the obligations",
    SYMBOLIC_SEMANTICS,
    FLINT.name,
)


class EveryCircuit(Argument):
    """It keeps its simulator, for a statement of it in another prover."""

    def __init__(self, about: About, simulator: Simulator) -> None:
        super().__init__(about, partial(_obligations, simulator), bounded=SmallCircuits(simulator))
        self.simulator = simulator


def simulates_every_circuit(simulator: Simulator) -> Argument:
    """The claim that K rounds evaluate every gate of depth at most K, in every circuit."""
    if not isinstance(simulator, Simulator):
        raise InputError("this claim is about a Simulator, such as construction('s9')")
    layers = len(simulator.round.layers)
    about = About(
        f"{simulator.name} simulates every circuit",
        f"For every K, {layers}K layers of {simulator.name} give each gate of depth at most K its "
        f"value, in every circuit of {describe_gates(simulator)}.",
        inputs="all such circuits, with any real sources, distinct whole ids and token order",
        trusted=TRUSTED,
        given=GIVEN,
    )
    return EveryCircuit(about, simulator)


def describe_gates(simulator: Simulator) -> str:
    allowed = fan_ins(simulator)
    texts = [
        f"{noun} of " + ("any fan-in" if ks is None else f"fan-in {'/'.join(map(str, ks))}")
        for kind, noun in (("add", "sums"), ("mul", "products"))
        if (ks := allowed.get(kind, [])) != []
    ]
    return ", ".join([*texts, "sign"] if simulator.has_sign else texts) or "sources"


def _out_of_reach(model: Transformer) -> str | None:
    embedding = model.embedding
    read = names_in(term for stage in embedding.stages for term in stage.values())
    if embedding.position_table is not None or model.max_length is not None:
        return "the model takes inputs of any length"
    if model.min_length > 1:
        return "the model takes inputs of one token"
    if POSITION.payload in read or LENGTH.payload in read:
        return "the embedding reads neither position nor length"
    if any(isinstance(head, Head) and head.score.partial for head in model.heads()):
        return "no score can be undefined"
    if any(isinstance(head, ScanHead) for head in model.heads()):
        return "no head is a scan"
    return None


def _obligations(simulator: Simulator) -> Iterator[Obligation]:
    model = simulator.round
    if (condition := _out_of_reach(model)) is not None:
        yield Obligation(condition, False)
        return
    written = written_channels(model)
    routes: Routes = {head: guess_routes(simulator, head, written) for head in model.heads()}
    for number, layer in enumerate(model.layers, 1):
        for head in layer.heads:
            if isinstance(head, Head) and routes[head]:
                place = f"head {head.name} of layer {number}"
                rebuild = partial(from_route, simulator)
                yield from route_obligations(simulator, head, routes[head], place, rebuild)
    for kind, allowed in fan_ins(simulator).items():
        groups: list[FixedGroup | OpenGroup] = [
            FixedGroup(simulator, routes, kind, fan_in) for fan_in in allowed or [0]
        ]
        for group in groups + ([OpenGroup(simulator, routes, kind)] if allowed is None else []):
            yield from group.obligations(partial(from_group, simulator, group))
