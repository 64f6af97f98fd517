"""From a transformer to its plan. This is where the order of a layer's parts is laid down."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from weakref import WeakKeyDictionary

from attnproof.models.plan.steps import Affine, Attend, Map, Scan, Step
from attnproof.models.terms.node import Op, Term, names_in, node, variable, walk
from attnproof.models.transformer.heads import AnyHead, Head
from attnproof.models.transformer.model import Layer, Stage, Transformer


@dataclass(frozen=True, eq=False)
class Plan:
    """Steps run in order. Only `channels` pass from one part to the next.

    The embedding's steps also read the position and the length. The read-out's run at the
    positions that are read, and the last of them gives its terms.
    """

    channels: tuple[str, ...]
    embedding: tuple[Step, ...]
    layers: tuple[tuple[Step, ...], ...]
    readout: tuple[Step, ...]

    @cached_property
    def body(self) -> tuple[Step, ...]:
        """The steps of all layers."""
        return tuple(chain.from_iterable(self.layers))


_plans: WeakKeyDictionary[Transformer, Plan] = WeakKeyDictionary()
# Models that share a layer share its steps, and with them whatever a domain remembers by step.
_layers: WeakKeyDictionary[Layer, tuple[Step, ...]] = WeakKeyDictionary()


def plan_of(model: Transformer) -> Plan:
    if model not in _plans:
        for layer in dict.fromkeys(model.layers):
            if layer not in _layers:
                _layers[layer] = _lowered(layer.heads, layer.stages)
        outputs = {f"@output{k}": term for k, term in enumerate(model.readout.terms)}
        _plans[model] = Plan(
            model.channels,
            _lowered((), model.embedding.stages),
            tuple(map(_layers.__getitem__, model.layers)),
            _lowered((), [outputs]),
        )
    return _plans[model]


def _lowered(heads: Sequence[AnyHead], stages: Iterable[Stage]) -> tuple[Step, ...]:
    steps: list[Step] = []
    heads = _without_matrices(heads, steps)
    # Every head reads the incoming stream, so what a later one reads is written after the last.
    delayed: dict[str, Term] = {}
    for k, head in enumerate(heads):
        still_read = {*names_in(term for later in heads[k + 1 :] for term in later.reads)}
        names = tuple(f"@next {name}" if name in still_read else name for name in head.writes)
        delayed |= {name: variable(f"@next {name}") for name in head.writes if name in still_read}
        steps.append(Attend(head, names) if isinstance(head, Head) else Scan(head, names))
    for stage in filter(None, (delayed, *stages)):
        terms = _hoisted(list(stage.values()), steps)
        steps.append(Map(dict(zip(stage, terms, strict=True))))
    return tuple(steps)


def _without_matrices(heads: Sequence[AnyHead], steps: list[Step]) -> Sequence[AnyHead]:
    before = len(steps)
    terms = iter(_hoisted([term for head in heads for term in head.reads], steps))
    if len(steps) == before:
        return heads

    def rewritten(head: AnyHead) -> AnyHead:
        if not isinstance(head, Head):
            return replace(head, signals=tuple(next(terms) for _ in head.signals))
        query, key = (tuple(next(terms) for _ in side) for side in (head.query, head.key))
        return replace(head, query=query, key=key, values={x: next(terms) for x in head.values})

    return [rewritten(head) for head in heads]


def _hoisted(roots: list[Term], steps: list[Step]) -> list[Term]:
    """The roots, reading each matrix product from a step of its own, which is added to `steps`."""
    order = walk(roots)
    products: dict[tuple[object, ...], list[Term]] = {}
    for term in order:
        if term.op is Op.ROW:
            products.setdefault((term.payload[0], *map(id, term.args)), []).append(term)
    if not products:
        return roots
    rows_beside = {id(rows[0]): rows for rows in products.values()}
    new: dict[int, Term] = {}
    for term in order:
        if id(term) in rows_beside:
            inputs = _as_variables(term.args, new, steps)
            matrix, rows = term.payload[0], rows_beside[id(term)]
            names = [f"@{len(steps)}.{row.payload[1]}" for row in rows]
            terms = matrix.times(inputs, (row.payload[1] for row in rows))
            read = tuple(x.payload for x in inputs)
            steps.append(Affine(dict(zip(names, terms, strict=True)), matrix, read))
            new.update(zip(map(id, rows), map(variable, names), strict=True))
        elif id(term) not in new:
            new[id(term)] = node(term.op, tuple(new[id(x)] for x in term.args), term.payload)
    return [new[id(root)] for root in roots]


def _as_variables(terms: Sequence[Term], new: dict[int, Term], steps: list[Step]) -> list[Term]:
    """Later terms read these under their new names too, so that they are worked out once."""
    missing = {id(term): new[id(term)] for term in terms if new[id(term)].op is not Op.VAR}
    named: Mapping[str, Term] = {f"@{len(steps)}.{k}": x for k, x in enumerate(missing.values())}
    if named:
        new.update(zip(missing, map(variable, named), strict=True))
        steps.append(Map(named))
    return [new[id(term)] for term in terms]
