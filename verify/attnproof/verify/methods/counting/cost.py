"""A quick guess at how much counting has to do, from which channels feed which heads."""

from dataclasses import dataclass
from functools import lru_cache
from math import comb, prod

from attnproof.models.plan.liveness import pruned
from attnproof.models.plan.lowering import plan_of
from attnproof.models.plan.steps import Map
from attnproof.models.run.calls import Call
from attnproof.models.terms.node import Term, names_in, walk
from attnproof.models.transformer.audit import audit
from attnproof.models.transformer.heads import OFFSET, Head
from attnproof.models.transformer.model import Transformer

_OWN, _ORDER = "@own token", "@order"
_HUGE = 10**15


@dataclass(frozen=True)
class _Shape:
    operations: int
    letters: int  # that the heads tell apart
    ordered: bool  # some head sees the order of the tokens, other than through an encoding
    table_channels: frozenset[str]  # of the position table, read together with a token
    positional: bool  # entries may differ by position, and so be as many as the positions


@lru_cache(maxsize=16)
def _shape(model: Transformer) -> _Shape:
    embedding = model.embedding
    sources = {name: {name} for row in embedding.position_table or () for name in row}
    rows = [embedding.table[letter] for letter in embedding.alphabet or ()]
    for name in model.channels:
        if name in embedding.inputs or len({row.get(name, 0) for row in rows}) > 1:
            sources.setdefault(name, set()).add(_OWN)

    def feeding(*terms: Term) -> set[str]:
        return {source for name in names_in(terms) for source in sources.get(name, ())}

    ordered, mixed, plan = False, set(), plan_of(model)
    steps = (*plan.embedding, *plan.body)
    for step in steps:
        if isinstance(step, Map):
            sources.update({name: feeding(term) for name, term in step.terms.items()})
        elif isinstance(head := step.head, Head):
            seen = feeding(*head.key, *head.values.values())
            by_place = OFFSET.payload in names_in([head.score]) or head.pooling.endswith("most")
            ordered |= _ORDER in seen or (by_place and _OWN in seen)
            mixed |= seen if _OWN in seen else set()
            own = feeding(*head.query) | ({_ORDER} if head.mask.moves and _OWN in seen else set())
            sources.update(dict.fromkeys(step.names, own))
    operations = sum(1 + len(term.args) for term in walk(model.terms()))
    positional = ordered or audit(model).uses_positions
    needs = pruned(steps, model.readout.terms, for_proof=True).needs
    attended = [name for name, everywhere in needs.items() if everywhere]
    letters = len({tuple(row.get(name, 0) for name in attended) for row in rows})
    return _Shape(
        operations, max(letters, 2), ordered, frozenset(mixed - {_OWN, _ORDER}), positional
    )


def combinations(call: Call) -> int:
    """Of counts. It takes encodings that are given as formulas not to tell positions apart."""
    shape, embedding = _shape(call.model), call.model.embedding
    length, letters = len(call.tokens), shape.letters
    if shape.ordered:
        return int(min(letters**length, _HUGE))
    sizes: dict[object, int] = {(): length}
    if embedding.position_table is not None:
        sizes = {}
        for row in embedding.position_table[len(embedding.prefix) :][:length]:
            key = tuple(id(row.get(name)) for name in shape.table_channels)
            sizes[key] = sizes.get(key, 0) + 1
    return min(prod(comb(size + letters - 1, size) for size in sizes.values()), _HUGE)


def seconds(call: Call) -> float:
    shape, length = _shape(call.model), len(call.tokens) + 1
    letters, reads = len(call.model.embedding.alphabet or "01"), len(call.scores)
    building = 1e-6 * shape.operations * length * letters
    entries = length if shape.positional else shape.letters
    one_run = 1e-6 * shape.operations + 2e-6 * entries * len(call.model.layers)
    return building + combinations(call) * reads * one_run
