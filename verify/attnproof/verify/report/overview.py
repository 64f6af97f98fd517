"""What `show` says about a model or a circuit."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any

from attnproof.models.circuits.circuit import Circuit
from attnproof.models.circuits.simulator import Simulator
from attnproof.models.phrases import plural
from attnproof.models.terms.node import Term, names_in
from attnproof.models.transformer.audit import Audit, audit, mask_kinds
from attnproof.models.transformer.heads import AnyHead, RelayHead, ScanHead
from attnproof.models.transformer.model import Layer, Stage, Transformer
from attnproof.verify.report.blocks import Facts, Section

_MOST_NAMES = 8
_MOST_LINES = 10
_LONGEST_FORMULA = 64


@dataclass(frozen=True)
class Overview:
    subject: Transformer | Circuit
    facts: dict[str, Any]  # for programs
    rows: list[tuple[str, str]]  # for people
    picture: list[tuple[str, list[str]]]  # the steps from input to output, each with its lines

    def lines(self) -> Iterator[str]:
        yield f"{self.facts['kind']} {self.facts['name']}"
        yield from (f"  {label:<18} {text}" for label, text in self.rows if text)
        yield ""
        for place, (title, lines) in enumerate(self.picture, 1):
            last = place == len(self.picture)
            yield f"  {'`' if last else '+'}- {title}"
            yield from (f"  {' ' if last else '|'}    {line}" for line in _cut(lines, _MOST_LINES))

    def section(self) -> Section:
        from attnproof.verify.report.graphs import circuit_picture, model_picture

        subject = self.subject
        graph = circuit_picture(subject) if isinstance(subject, Circuit) else model_picture(subject)
        steps = [(title, "; ".join(_cut(lines, _MOST_LINES))) for title, lines in self.picture]
        return Section(self.facts["name"], [Facts(self.rows), graph, Facts(steps)])


def overview(subject: Transformer | Simulator | Circuit) -> Overview:
    if isinstance(subject, Circuit):
        return _circuit_overview(subject)
    if isinstance(subject, Transformer):
        return _model_overview(subject)
    own = _model_overview(subject.round)
    fan_ins = {"sum": subject.sum_fan_ins, "product": subject.product_fan_ins}
    listed = {kind: None if sizes is None else sorted(sizes) for kind, sizes in fan_ins.items()}
    gates = [
        f"{kind}s of {'any number of' if sizes is None else '/'.join(map(str, sizes))} operands"
        for kind, sizes in listed.items()
    ]
    rows = [
        ("simulates", ", ".join(gates + ["sign"] * subject.has_sign)),
        ("rounds", "this is one round; a circuit of depth K takes K"),
    ]
    facts = {"kind": "simulator", "fan_ins": listed, "sign_gates": subject.has_sign}
    return Overview(own.subject, own.facts | facts, rows + own.rows, own.picture)


def _cut(items: Sequence[str], most: int) -> list[str]:
    more = [f"and {len(items) - most + 1:,} more"]
    return list(items) if len(items) <= most else [*items[: most - 1], *more]


def _names(names: Iterable[object]) -> str:
    return ", ".join(_cut([*map(str, names)], _MOST_NAMES))


def _model_overview(model: Transformer) -> Overview:
    found, embedding, readout = audit(model), model.embedding, model.readout
    values = {field.name: getattr(found, field.name) for field in fields(found)}
    facts = {
        "kind": "transformer",
        "name": model.name,
        **{name: sorted(x) if isinstance(x, frozenset) else x for name, x in values.items()},
        "complexity_class": _upper_bound(found),
        "alphabet": embedding.alphabet,
        "channels": model.channels,
        "max_length": model.max_length,
        "readout": {"kind": readout.kind, "positions": readout.positions},
    }

    def answer(name: str) -> str:
        evidence = found.evidence(name)
        return ("yes" if values[name] else "no") + (f" ({evidence})" if evidence else "")

    relays = f"; {found.relay_heads} of relays" if found.relay_heads else ""
    positions = "independent of the length" if found.uses_positions else "none"
    rows = [
        ("layers", str(found.layers)),
        ("heads", f"{found.heads} (at most {found.heads_per_layer} in a layer{relays})"),
        ("width", str(found.width)),
        ("pooling", ", ".join(sorted(found.pooling))),
        ("masks", ", ".join(sorted(found.masks))),
        ("bilinear scores", answer("bilinear") if found.pooling else ""),
        ("activations", found.where(found.activations) or "none"),
        ("activation depth", str(found.activation_depth)),
        ("multiplies", answer("multiplies")),
        ("uses sign", answer("uses_sign")),
        ("divides", answer("divides")),
        ("layer norm", answer("layer_norm")),
        ("linear embedding", answer("linear_embedding")),
        ("linear read-out", answer("linear_readout")),
        ("positions", "depend on the length" if found.length_dependent else positions),
        ("longest input", "" if model.max_length is None else str(model.max_length)),
        ("complexity class", f"within {bound}" if (bound := facts["complexity_class"]) else ""),
    ]
    return Overview(model, facts, rows, list(_model_steps(model)))


def _upper_bound(found: Audit) -> str | None:
    """The circuit class that holds every hard-attention model with these parts."""
    arithmetic = found.activations <= {"relu", "product", "sign"}
    if found.pooling & {"softmax", "scan"} or found.relay_heads or not arithmetic:
        return None
    return "FAC0[sign]" if "product" in found.pooling else "FSAC0[sign]"


def _model_steps(model: Transformer) -> Iterator[tuple[str, list[str]]]:
    embedding, readout = model.embedding, model.readout
    used = {name for row in embedding.table.values() for name in row} | {*embedding.inputs}
    tokens = "real tokens" if embedding.alphabet is None else _names(map(repr, embedding.alphabet))
    lines = [f"{tokens} -> {_names(name for name in model.channels if name in used)}"]
    for side, markers in (("before", embedding.prefix), ("after", embedding.suffix)):
        lines += [f"markers {side} the input: {_names(map(repr, markers))}"] if markers else []
    if embedding.position_table:
        lines.append(f"a table of {len(embedding.position_table)} positions")
    yield "embedding", lines + _assignments(embedding.stages)
    for number, layer in enumerate(model.layers, 1):
        yield f"layer {number}", _layer_lines(layer, number, model.layers)
    place = {"tokens": "every token", "all_but_prefix": "every position after the markers"}
    names = map(repr, readout.labels) if readout.labels else [readout.kind] * len(readout.terms)
    yield (
        f"read-out ({readout.kind}) at "
        + place.get(readout.positions, f"the {readout.positions} position"),
        [f"{name}: {_formula(term)}" for name, term in zip(names, readout.terms, strict=True)],
    )


def _layer_lines(layer: Layer, number: int, layers: Sequence[Layer]) -> list[str]:
    if (first := layers.index(layer) + 1) < number:
        return [f"the same as layer {first}"]
    return [*_cut([*map(_head_line, layer.heads)], _MOST_LINES // 2), *_assignments(layer.stages)]


def _head_line(head: AnyHead) -> str:
    if isinstance(head, RelayHead):
        return f"head {head.name}: {plural(len(head.relays), 'relay')} on {_read(head.signals)}"
    if isinstance(head, ScanHead):
        return f"head {head.name}: {'backward ' * head.backward}scan of {_read(head.signals)}"
    masks = [kind for kind in mask_kinds(head.mask) if kind != "none"]
    sides = (("query", head.query), ("key", head.key))
    by = [f"{side} {_read(terms)}" for side, terms in sides if names_in(terms)]
    by = by or ["by offset" if names_in([head.score]) else "uniform"]
    how = "; ".join([*by, *masks])
    return f"head {head.name}: {head.pooling} of {_read(head.values.values())} ({how})"


def _read(terms: Iterable[Term]) -> str:
    return _names(name.lstrip("@") for name in names_in(terms)) or "constants"


def _assignments(stages: Iterable[Stage]) -> list[str]:
    assigned = [pair for stage in stages for pair in stage.items()]
    shown = [f"{name} = {_formula(term)}" for name, term in assigned[:_MOST_LINES]]
    return shown + [""] * (len(assigned) - len(shown))  # the rest are only counted


def _formula(term: Term) -> str:
    text = repr(term).replace("@", "")
    return text if len(text) <= _LONGEST_FORMULA else f"a function of {_read([term])}"


def _circuit_overview(circuit: Circuit) -> Overview:
    kinds = Counter(gate.kind for gate in circuit.gates)
    facts: dict[str, Any] = {
        "kind": "circuit",
        "name": circuit.name,
        "inputs": circuit.input_names,
        "outputs": circuit.output_names,
        "boolean": circuit.boolean,
        "gates": len(circuit.gates),
        "gates_by_kind": dict(kinds),
        "edges": sum(len(gate.operands) for gate in circuit.gates),
        "depth": circuit.depth,
        "fan_in": {"add": circuit.fan_in("add"), "mul": circuit.fan_in("mul")},
        "uses_sign": circuit.uses_sign,
        "complexity_class": circuit.complexity_class,
    }
    rows = [
        ("inputs", f"{len(circuit.inputs):,} {'bits' if circuit.boolean else 'reals'}"),
        ("outputs", f"{len(circuit.outputs):,}"),
        ("gates", f"{len(circuit.gates):,} ({_tally(kinds)})"),
        ("edges", f"{facts['edges']:,}"),
        ("depth", f"{circuit.depth:,}"),
        ("largest fan-in", "{add:,} for a sum, {mul:,} for a product".format(**facts["fan_in"])),
        ("complexity class", f"{circuit.complexity_class}, for a family with such gates"),
    ]
    levels: list[Counter[Any]] = [Counter() for _ in range(max(circuit.depths) + 1)]
    for gate, depth in zip(circuit.gates, circuit.depths, strict=True):
        levels[depth][gate.kind] += 1
    widest = max(level.total() for level in levels)
    bars = [
        f"{depth:>3}  {'#' * -(-24 * level.total() // widest):<24}  {_tally(level)}"
        for depth, level in enumerate(levels)
    ]
    picture = [
        ("inputs", [_names(circuit.input_names) or "none"]),
        ("gates by depth", bars),
        ("outputs", [_names(circuit.output_names)]),
    ]
    return Overview(circuit, facts, rows, picture)


def _tally(kinds: Counter[Any]) -> str:
    return ", ".join(f"{count:,} {kind}" for kind, count in kinds.items())
