"""A model's own expressions at one symbolic position, for arguments that cover every length."""

from collections.abc import Sequence
from dataclasses import dataclass

from attnproof.models.domains.symbolic import Symbolic
from attnproof.models.errors import InputError
from attnproof.models.terms import functions
from attnproof.models.terms.letters import Token
from attnproof.models.terms.node import Op, Term, Value, lift, names_in, variable, walk
from attnproof.models.terms.substitution import substitute
from attnproof.models.transformer.heads import Head, key_slot, query_slot
from attnproof.models.transformer.model import LENGTH, POSITION, Stage, Transformer


@dataclass(frozen=True, eq=False)
class HeadTerms:
    """The score is the dot product of a `query` and a `key`. `results` stand for what is pooled."""

    head: Head
    query: tuple[Term, ...]
    key: tuple[Term, ...]
    values: tuple[Term, ...]
    results: tuple[Term, ...]


@dataclass(frozen=True, eq=False)
class Unfolded:
    """All terms are over the position, the length, and the results of earlier heads there."""

    layers: tuple[tuple[HeadTerms, ...], ...]
    scores: tuple[Term, ...]
    defined: Term


def unfold(model: Transformer, token: Token, position: Term, length: Term) -> Unfolded:
    """The model at a position, counted from 1 with the markers, that holds this token."""
    embedding, domain = model.embedding, Symbolic()
    if embedding.position_table is not None or token not in embedding.table:
        raise InputError("unfolding needs a token of the model, and encodings that are formulas")
    stream: dict[str, Value] = {c: embedding.table[token].get(c, 0) for c in model.channels}
    stream |= {POSITION.payload: position.value(), LENGTH.payload: length.value()}

    def here(terms: Sequence[Term]) -> tuple[Term, ...]:
        return tuple(map(lift, substitute(terms, stream, domain)))

    def assign(stages: Sequence[Stage]) -> None:
        for stage in stages:
            stream.update(zip(stage, [x.value() for x in here([*stage.values()])], strict=True))

    assign(embedding.stages)
    layers = []
    for depth, layer in enumerate(model.layers, 1):
        heads = []
        for head in layer.heads:
            if not isinstance(head, Head) or not _is_dot_product(head):
                raise InputError(f"the score of head {head.name!r} is not a plain dot product")
            results = tuple(variable(f"layer {depth} {name}") for name in head.writes)
            values = here([*head.values.values()])
            heads.append(HeadTerms(head, here(head.query), here(head.key), values, results))
        for terms in heads:
            stream.update(zip(terms.head.writes, terms.results, strict=True))
        layers.append(tuple(heads))
        assign(layer.stages)
    scores = here(model.readout.terms)
    return Unfolded(tuple(layers), scores, lift(domain.defined))


def _is_dot_product(head: Head) -> bool:
    width = range(len(head.query))
    product = functions.dot([query_slot(k) for k in width], [key_slot(k) for k in width])
    return len(head.key) == len(width) and head.score is product


def plugged(term: Term, /, **values: object) -> Term:
    """With these variables replaced all at once. It stays undefined wherever it was."""
    numbers = {name: functions.as_number(x) for name, x in values.items()}
    hazards = [node for node in walk([term]) if node.partial]
    result, *below = substitute([term, *hazards], numbers)
    return functions.keeping(result, [*below, *numbers.values()])


def reads(term: Term) -> frozenset[str]:
    """The names of the variables in a term."""
    return frozenset(names_in([term]))


def logarithm_of(term: Term) -> Term | None:
    """x, if the term is log(x)."""
    return term.args[0] if term.op is Op.LOG else None
