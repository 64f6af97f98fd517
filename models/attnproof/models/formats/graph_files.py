"""Circuits as node-link JSON and as GraphML."""

import json
from collections.abc import Mapping
from io import BytesIO
from typing import Any
from xml.etree.ElementTree import Element, ParseError, SubElement, fromstring, tostring

import networkx as nx

from attnproof.models.circuits.circuit import Circuit
from attnproof.models.circuits.graphs import from_graph
from attnproof.models.errors import InputError

FORMAT = "attnproof-circuit/1"
_MALFORMED = (nx.NetworkXError, KeyError, TypeError, ValueError, AttributeError)
_NODE_LINK_KEYS = frozenset({"directed", "multigraph", "graph", "nodes"})
_ELEMENTS = ("graph", "node", "edge")


def parse_node_link(document: Mapping[str, Any], name: str) -> Circuit:
    # networkx called the edges "links" before version 3.6.
    edges = "links" if "links" in document else "edges"
    for key in sorted(document.keys() - _NODE_LINK_KEYS - {edges}):
        raise InputError(f'unknown key {key!r}; the graph\'s own attributes go under "graph"')
    try:
        # Always a multigraph, or one of the two wires of x*x would be dropped.
        graph = nx.node_link_graph({**document, "multigraph": True}, directed=True, edges=edges)
    except _MALFORMED as error:
        raise InputError(f"not a node-link graph: {type(error).__name__} {error}") from None
    if len(graph) < len(document["nodes"]) or graph.number_of_edges() < len(document[edges]):
        raise InputError("two nodes have the same id, or two edges the same ends and key")
    return _circuit(graph, name)


def parse_graphml(data: bytes, name: str) -> Circuit:
    try:
        root = fromstring(data)
        _write_out_defaults(root)
        graph = nx.read_graphml(BytesIO(tostring(root)), force_multigraph=True)
    except InputError:
        raise
    except ParseError as error:
        raise InputError(f"not valid XML: {error.msg}", line=error.position[0]) from None
    except _MALFORMED as error:
        raise InputError(f"not a GraphML graph: {type(error).__name__} {error}") from None
    except LookupError as error:
        raise InputError(f"{error}; save the file as UTF-8, and say so there", line=1) from None
    # networkx skips the other graphs and merges what has one id, both in silence.
    graphs, nodes, edges = (len(root.findall(f".//{{*}}{tag}")) for tag in _ELEMENTS)
    if graphs > 1:
        raise InputError("the file has several graphs, or nested ones; a circuit is one graph")
    if len(graph) < nodes or graph.number_of_edges() < edges:
        raise InputError("two nodes have the same id, or two edges the same ends and id")
    return _circuit(graph, name)


def _write_out_defaults(root: Element) -> None:
    """networkx applies no key's default. It also gives one attribute a key for each type."""
    keys = root.findall("{*}key")
    name_of = {key.get("id"): key.get("attr.name", key.get("id")) for key in keys}
    for tag in _ELEMENTS:
        defaults: dict[str | None, dict[str, str]] = {}
        for key in (key for key in keys if key.get("for", "all") in (tag, "all")):
            if (default := key.findtext("{*}default")) is not None:
                defaults.setdefault(name_of[key.get("id")], {})[default.strip()] = key.attrib["id"]
        for owner in root.findall(f".//{{*}}{tag}"):
            given = [name_of.get(data.get("key")) for data in owner.findall("{*}data")]
            if repeated := [name for name in given if name and given.count(name) > 1]:
                raise InputError(f"the {tag} {owner.get('id')!r} gives {repeated[0]!r} twice")
            for name in (name for name in defaults if name not in given):
                (default, key_id), *others = defaults[name].items()
                if others:
                    raise InputError(f"the attribute {name!r} has several different defaults")
                SubElement(owner, owner.tag.removesuffix(tag) + "data", key=key_id).text = default


def _circuit(graph: Any, name: str) -> Circuit:
    if not isinstance(graph.graph, dict):
        raise InputError("the graph's attributes must be an object")
    if (found := graph.graph.get("format", FORMAT)) != FORMAT:
        raise InputError(f"the format is {found!r}; this release reads {FORMAT}")
    graph.graph.setdefault("name", name)
    return from_graph(graph)


def format_node_link(circuit: Circuit) -> str:
    return json.dumps(nx.node_link_data(_versioned(circuit), edges="edges")) + "\n"


def format_graphml(circuit: Circuit) -> str:
    return "\n".join([*nx.generate_graphml(_versioned(circuit)), ""])


def _versioned(circuit: Circuit) -> "nx.MultiDiGraph[int]":
    graph = circuit.graph.copy()
    graph.graph["format"] = FORMAT
    return graph
