import json
from fractions import Fraction
from itertools import product

import networkx as nx
import pytest

from attnproof.models import Circuit, Gate, InputError, load, parse_slp, save
from attnproof.models.circuits.plain import gate_values
from attnproof.models.formats.aiger_file import parse_aiger

# Exclusive or and a constant; the first gate reads the two that follow it.
AAG = b"aag 5 2 0 2 3\n2\n4\n10\n1\n10 7 9\n6 2 4\n8 3 5\ni0 p\ni1 q\no0 odd\nc\nnote\n"


def outputs(circuit, inputs):
    values = gate_values(circuit, inputs)
    return {name: values[gate] for name, gate in circuit.outputs}


@pytest.mark.parametrize("suffix", [".slp", ".json", ".graphml"])
def test_a_saved_circuit_keeps_ports_repeats_and_constants(tmp_path, suffix):
    circuit = parse_slp(
        "input b, a, u; z := (b - a)*(b - a)*a/3; y := z; k := 2; output z, y, a, k"
    )
    save(circuit, path := tmp_path / f"c{suffix}")
    again = load(path)
    assert again.input_names == ["b", "a", "u"]
    assert outputs(again, [7, 2, 0]) == {"z": Fraction(50, 3), "y": Fraction(50, 3), "a": 2, "k": 2}
    save(parse_aiger(AAG), path)
    assert load(path).boolean


def test_names_that_the_text_cannot_hold_are_replaced(tmp_path):
    gates = (Gate("input", name="a; b := 1"), Gate("mul", (0, 0)), Gate("add"), Gate("mul"))
    save(Circuit(gates, (("x y", 1), ("g1", 2), ("one", 3))), path := tmp_path / "c.slp")
    assert list(outputs(load(path), [3]).values()) == [9, 0, 1]


def test_the_graph_has_a_slot_for_every_wire():
    graph = parse_slp("z := x*x").graph
    assert nx.is_frozen(graph)
    assert sorted(slot for _, _, slot in graph.edges(data="slot")) == [1, 2]
    assert nx.dag_longest_path_length(graph) == 1


def square_graph():
    graph = nx.MultiDiGraph()
    graph.add_nodes_from([("z", {"op": "mul"}), ("x", {"op": "input"})])
    graph.add_edges_from([("x", "z"), ("x", "z")])
    return graph


def graphml(more="", keys=""):
    return (
        f'<graphml>{keys}<key id="op" attr.name="op" attr.type="string">'
        '<default>input</default></key><graph edgedefault="directed"><node id="x"/>'
        f'<node id="z"><data key="op">mul</data></node>{more}</graph></graphml>'
    )


def test_graphml_defaults_apply(tmp_path):
    key = '<key id="o" for="graph" attr.name="outputs" attr.type="string">'
    text = graphml('<edge source="x" target="z"/>' * 2, key + '<default>["z", "x"]</default></key>')
    (path := tmp_path / "c.graphml").write_text(text)
    assert outputs(load(path), [3]) == {"z": 9, "x": 3}


def test_a_users_graph_needs_only_ops(tmp_path):
    assert outputs(load(square_graph()), [3]) == {"z": 9}
    data = nx.node_link_data(square_graph(), edges="links") | {"multigraph": False}
    (path := tmp_path / "c.json").write_text(json.dumps(data))
    assert outputs(load(path), [3]) == {"z": 9}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda g: g.add_edge("z", "z"), "cycle"),
        (lambda g: g.add_edge("stray", "z"), "needs an `op`"),
        (lambda g: g.add_node("c", op="const", value=0.1), "not exact"),
        (lambda g: g.add_node("c", op="const", value="1/-3"), "not a number"),
        (lambda g: g.add_node("c", op="const"), "no `value`"),
        (lambda g: g.add_node("s", op="sign"), "0 operands"),
        (lambda g: g.add_edge("x", "z", slot=1), "slot"),
        (lambda g: g.add_edge("x", "z", weight=-1), "weight"),
        (lambda g: g.add_nodes_from([1, "1"], op="input"), "read the same"),
        (lambda g: g.graph.update(outputs=["w"]), "not a node"),
    ],
)
def test_a_bad_graph_is_refused(change, cause):
    change(graph := square_graph())
    with pytest.raises(InputError, match=cause):
        load(graph)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("c.json", '{"nodes": [], "nodes": []}', "twice"),
        ("c.json", '{"nodes": [{"id": 1, "op": "const", "value": NaN}], "edges": []}', "finite"),
        ("c.json", '{"nodes": [\n', "c.json:2: not valid JSON"),
        ("c.json", '{"nodes": 3, "edges": []}', "node-link"),
        ("c.json", '{"nodes": [{"id": 1}, {"id": 1}], "edges": []}', "same id"),
        ("c.json", '{"nodes": [], "edges": [], "outputs": [1]}', "unknown key 'outputs'"),
        ("c.json", "[]", "neither"),
        ("c.graphml", graphml('<edge id="e" source="x" target="z"/>' * 2), "same ends"),
        ("c.graphml", graphml('<node id="z"><data key="op">add</data></node>'), "same id"),
        ("c.graphml", graphml('<node id="w"><graph/></node>'), "nested"),
        pytest.param("c.json", "[" * 200_000, "nested", id="nesting"),
        ("c.graphml", "<graphml>\n<graph>", "c.graphml:2: not valid XML"),
        ("c.txt", "", "expected a .slp"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=cause):
        load(tmp_path / name)


@pytest.mark.parametrize(
    "data",
    [
        AAG,
        b"\xef\xbb\xbf" + AAG.replace(b"\n", b"\r\n").replace(b" ", b"\t"),
        AAG.replace(b"note", "żółć".encode()),
        b"aig 5 2 0 2 3\n10\n1\n\x02\x02\x03\x02\x01\x02i0 p\ni1 q\no0 odd\n",
    ],
)
def test_aiger_is_a_circuit_over_bits(data):
    circuit = parse_aiger(data)
    assert (circuit.boolean, circuit.input_names) == (True, ["p", "q"])
    for p, q in product((0, 1), repeat=2):
        assert outputs(circuit, [p, q]) == {"odd": p ^ q, "o1": 1}


@pytest.mark.parametrize(
    ("data", "line", "cause"),
    [
        (b"aag 1 0 1 1 0\n2 3\n2\n", 1, "latch"),
        (b"aag 0 0 0 0 0\n", 1, "no outputs"),
        (b"hello", 1, "header"),
        (b"aig 99999999999 99999999999 0 1 0\n2\n", 1, "limit"),
        (AAG.replace(b"6 2 4", b"6 2"), 7, "syntax error"),
        (AAG.replace(b"6 2 4", b"6 2 10"), 6, "cycle"),
        (AAG.replace(b"6 2 4", b"6 2 40"), 7, "40 is undefined"),
        (AAG.replace(b"8 3 5", b"6 3 5"), 8, "twice"),
        (AAG.replace(b"i1 q", b"12 2 4"), 10, "syntax error"),
        (AAG[:28], 6, "syntax error"),
    ],
)
def test_bad_aiger_names_the_line_and_the_cause(data, line, cause):
    with pytest.raises(InputError, match=cause) as caught:
        parse_aiger(data)
    assert caught.value.line in ((6, 7) if cause == "cycle" else (line,))
