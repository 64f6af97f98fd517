"""The part of a model's or a circuit's graph that leads to a fault."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import networkx as nx

from attnproof.models.circuits.circuit import Circuit
from attnproof.models.transformer.graph import model_graph
from attnproof.models.transformer.model import Transformer
from attnproof.verify.problems.problem import Divergence
from attnproof.verify.report.blocks import Picture
from attnproof.verify.report.drawing import Node, draw
from attnproof.verify.report.stream_tables import families
from attnproof.verify.report.wording import short

K = TypeVar("K", bound=Hashable)

_MOST_NODES = 30
_SMALL_MODEL = 12
MOST_STEPS = 8
_WIDEST_STEP = 7
_AS_HEAD = {"kind": "head"}
_SIGNS = {"add": "+", "mul": "×", "sign": "sign"}


def _leading_to(
    focus: K,
    sources: Callable[[K], Iterable[K]],
    steps: int,
    dull: Callable[[K], bool],
) -> list[K]:
    """Back from the focus step by step. Where a step is too wide, `dull` nodes go first."""
    found, frontier = {focus: None}, [focus]
    for _ in range(steps):
        fresh = {source: None for key in frontier for source in sources(key) if source not in found}
        frontier = sorted(fresh, key=dull)[: min(_WIDEST_STEP, _MOST_NODES - len(found))]
        more = found | dict.fromkeys(frontier)
        wires: nx.DiGraph[K] = nx.DiGraph([(a, b) for b in more for a in sources(b) if a in more])
        if len(found) > _WIDEST_STEP and nx.dag_longest_path_length(wires) > steps + 1:
            break  # too wide to read
        found = more
    return list(found)


def model_picture(
    model: Transformer,
    divergence: Divergence | None = None,
    outcome: str = "",
    steps: int = MOST_STEPS,
) -> Picture:
    """`outcome` marks the read-out as wrong, where no earlier divergence is known."""
    graph = _channel_graph(model)
    focus = max(graph)
    if divergence is not None:
        row = families(model.channels).get(divergence.channel)
        writes = [
            key
            for key, node in graph.nodes(data=True)
            if node["name"] == row and node["layer"] <= divergence.layer
        ]
        focus = max(writes, default=focus)
        outcome = f"{short(divergence.actual)}, not {short(divergence.expected)}"
    nodes: dict[Hashable, Node] = {}
    whole = len(graph) <= _SMALL_MODEL
    near = _leading_to(focus, graph.predecessors, steps, lambda k: graph.nodes[k]["kind"] != "head")
    for key in sorted(graph if whole else near):
        kind, name, layer = (graph.nodes[key][field] for field in ("kind", "name", "layer"))
        if key == focus and outcome:
            nodes[key] = Node("read-out" if kind == "readout" else name, outcome, "wrong")
        elif kind == "channel":
            nodes[key] = (
                Node(name, f"layer {layer}") if layer else Node(name, "embedding", "source")
            )
        elif kind == "head":
            nodes[key] = Node(name, f"head, layer {layer}", "head")
        else:
            nodes[key] = Node("read-out", name)
    caption = ""
    if outcome:
        caption = f"Red marks the {'first divergence' if divergence else 'wrong output'}. "
    if len(nodes) < len(graph):
        caption += f"Showing {len(nodes)} of {len(graph):,} channels and heads."
    return Picture(f"Graph of {model.name}", draw(nodes, graph.edges), caption.strip())


def _channel_graph(model: Transformer) -> "nx.DiGraph[int]":
    """One node for each head, and for each row of the stream table in each layer.

    Values that do not outlast their layer are bridged, and a head stands for the channel of its
    own name.
    """
    full, rows = model_graph(model), families(model.channels)
    graph: nx.DiGraph[int] = nx.DiGraph()
    stands_for: dict[int, set[int]] = {}
    made: dict[tuple[str, int], int] = {}
    writes = ((key, node) for key, node in full.nodes(data=True) if node["kind"] == "channel")
    final = {*{(node["name"], node["layer"]): key for key, node in writes}.values()}
    for key, node in full.nodes(data=True):
        sources = {each for source in full.predecessors(key) for each in stands_for[source]}
        pooled = [full.nodes[source] for source in full.predecessors(key)] == [node | _AS_HEAD]
        if node["kind"] == "channel" and (pooled or node["name"] not in rows or key not in final):
            stands_for[key] = sources
            continue
        own, name = key, node["name"]
        if node["kind"] == "channel":
            name = rows[name]
            own = made.setdefault((name, node["layer"]), key)
        stands_for[key] = {own}
        graph.add_node(own, **{**node, "name": name})
        for source in sorted(sources - {own}):
            # The channels of a row are one node, which must not close a cycle.
            if own == key or not nx.has_path(graph, own, source):
                graph.add_edge(source, own)
    return graph


def circuit_picture(
    circuit: Circuit,
    values: Sequence[Any] | None = None,
    wrong: Mapping[int, str] | None = None,
    first: int | None = None,
) -> Picture:
    """The gates that feed the first of `wrong`, which maps gates to what to say of them."""
    wrong = wrong or {}
    focus = next(iter(wrong), circuit.outputs[0][1])
    shown = _leading_to(
        focus,
        lambda g: circuit.gates[g].operands,
        MOST_STEPS,
        lambda g: bool(values and values[g] == 0),
    )
    if len(circuit.gates) <= _MOST_NODES:
        shown = list(range(len(circuit.gates)))
    ports = {gate: name for name, gate in circuit.outputs}
    nodes: dict[Hashable, Node] = {}
    for g in sorted(shown):
        gate = circuit.gates[g]
        name = ports.get(g) or gate.name or ("constant" if gate.is_source else f"g{g}")
        name += f" ({_SIGNS[gate.kind]})" if gate.kind in _SIGNS else ""
        value = short(values[g]) if values else short(gate.value) * (gate.kind == "const")
        look = "source" if gate.is_source else "plain"
        if g in wrong:
            look = "wrong" if first in (None, g) else "affected"
        nodes[g] = Node(name, wrong.get(g, value), look)
    caption = "Each gate with its value on this input. " if values else ""
    if wrong:
        caption += f"Red marks {'where it differs' if first is None else 'the first divergence'}. "
    if len(nodes) < len(circuit.gates):
        caption += f"Showing {len(nodes)} of {len(circuit.gates):,} gates."
    edges = [(operand, g) for g in shown for operand in circuit.gates[g].operands]
    return Picture(f"Circuit {circuit.name}", draw(nodes, edges), caption.strip())
