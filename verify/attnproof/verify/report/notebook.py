"""Verdicts, models and circuits as HTML for Jupyter."""

from attnproof.models.circuits.circuit import Circuit
from attnproof.models.phrases import plural
from attnproof.models.terms.node import Term
from attnproof.models.transformer.heads import CAUSAL, FULL, AnyHead, RelayHead, ScanHead
from attnproof.models.transformer.model import Transformer
from attnproof.verify.engine.verdict import Verdict
from attnproof.verify.report.blocks import Block, Cell, Facts, Section, Table
from attnproof.verify.report.graphs import circuit_picture, model_picture
from attnproof.verify.report.page import html_fragment
from attnproof.verify.report.verdicts import card
from attnproof.verify.report.wording import compact
from attnproof.verify.runtime.settings import Settings

_TRACE_SECONDS = 5.0
_MOST_STEPS = 30
_MOST_LISTED = 12
_LONGEST_FORMULA = 90


def to_html(subject: Verdict | Transformer | Circuit) -> str:
    if isinstance(subject, Verdict):
        return html_fragment([card(subject, _TRACE_SECONDS, Settings.memory)])
    blocks = _circuit(subject) if isinstance(subject, Circuit) else _model(subject)
    return html_fragment([Section(subject.name, blocks)])


def _circuit(circuit: Circuit) -> list[Block]:
    size = (
        f"{plural(len(circuit.gates), 'gate')}, depth {circuit.depth}, {circuit.complexity_class}"
    )
    ports = [("inputs", _some(circuit.input_names)), ("outputs", _some(circuit.output_names))]
    return [Facts([("circuit", size), *ports]), circuit_picture(circuit)]


def _model(model: Transformer) -> list[Block]:
    embedding, readout = model.embedding, model.readout
    layers, heads = plural(len(model.layers), "layer"), plural(len(model.heads()), "head")
    shape = f"{layers}, {heads}, width {len(model.channels)}"
    reads = f"real numbers: {_some(list(embedding.inputs))}"
    if embedding.alphabet is not None:
        reads = f"words over {_some([*map(compact, embedding.alphabet)])}"
    terms = _some([*map(_formula, readout.terms[:2]), *["…"] * bool(readout.terms[2:])])
    result = f"{readout.kind} at {readout.positions.replace('_', ' ')}: {terms}"
    steps: list[tuple[int, str, Term | AnyHead]] = []
    steps += [(0, name, term) for stage in embedding.stages for name, term in stage.items()]
    for depth, layer in enumerate(model.layers[:_MOST_STEPS], 1):
        steps += [(depth, head.name, head) for head in layer.heads]
        steps += [(depth, name, term) for stage in layer.stages for name, term in stage.items()]
    rows = [[depth, name, Cell(_step(step), "code")] for depth, name, step in steps[:_MOST_STEPS]]
    caption = f"The first {_MOST_STEPS} steps." if steps[_MOST_STEPS:] else ""
    return [
        Facts([("transformer", shape), ("reads", reads), ("read-out", result)]),
        model_picture(model),
        Section("Steps", [Table("", ["layer", "name", "value"], rows, caption)], folded=True),
    ]


def _step(step: Term | AnyHead) -> str:
    if isinstance(step, Term):
        return _formula(step)
    if isinstance(step, RelayHead):
        return f"{plural(len(step.relays), 'relay')} on {_formula(step.signals[0])}"
    if isinstance(step, ScanHead):
        update = _formula(step.step[0]) if step.step else "no state"
        return f"{'backward ' * step.backward}scan, to {update}"
    mask = {FULL: "", CAUSAL: ", causal"}.get(step.mask, ", masked")
    values = [*step.values.values()]
    pooled = _formula(values[0]) if len(values) == 1 else f"{len(values)} values"
    return f"{step.pooling} of {pooled}{mask}"


def _formula(term: Term) -> str:
    text = repr(term)
    return text if len(text) <= _LONGEST_FORMULA else text[:_LONGEST_FORMULA] + "…"


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_LISTED:,} more" if names[_MOST_LISTED:] else ""
    return ", ".join(names[:_MOST_LISTED]) + more
