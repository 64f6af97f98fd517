"""A model's own expressions at one symbolic position, for arguments that cover every length."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from attnproof.models.domains.symbolic import Symbolic
from attnproof.models.errors import InputError
from attnproof.models.plan.lowering import plan_of
from attnproof.models.plan.steps import Attend, Scan
from attnproof.models.run.driver import Pointwise, each_layer, run_embedding, run_readout
from attnproof.models.terms import functions
from attnproof.models.terms.letters import Token
from attnproof.models.terms.node import Op, Term, Value, lift, names_in, variable
from attnproof.models.terms.substitution import rebuilt
from attnproof.models.transformer.heads import Head, key_slot, query_slot
from attnproof.models.transformer.model import LENGTH, POSITION, Transformer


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

    runner, plan = _Unfolding(domain), plan_of(model)
    last = stream = run_embedding(plan, stream, runner)
    for last in each_layer(plan, stream, runner):  # noqa: B007
        runner.layers.append([])
    scores = tuple(map(lift, run_readout(plan, last, runner)))
    return Unfolded(tuple(map(tuple, runner.layers[:-1])), scores, lift(domain.defined))


class _Unfolding(Pointwise[Value]):
    def __init__(self, domain: Symbolic) -> None:
        super().__init__(domain)
        self.layers: list[list[HeadTerms]] = [[]]

    def attend(self, step: Attend | Scan, stream: Mapping[str, Value]) -> Sequence[Value]:
        head = step.head
        if not isinstance(head, Head) or not _is_dot_product(head):
            raise InputError(f"the score of head {head.name!r} is not a plain dot product")
        query, key, values = (tuple(map(lift, x.run(self.domain, stream))) for x in head.programs)
        results = tuple(variable(f"layer {len(self.layers)} {name}") for name in head.writes)
        self.layers[-1].append(HeadTerms(head, query, key, values, results))
        return results

    scan = attend


def _is_dot_product(head: Head) -> bool:
    width = range(len(head.query))
    product = functions.dot([query_slot(k) for k in width], [key_slot(k) for k in width])
    return len(head.key) == len(width) and head.score is product


def plugged(term: Term, /, **values: object) -> Term:
    """With these variables replaced all at once. It stays undefined wherever it was."""
    numbers = {name: functions.as_number(x) for name, x in values.items()}
    return functions.keeping(rebuilt([term], numbers)[0], numbers.values())


def reads(term: Term) -> frozenset[str]:
    """The names of the variables in a term."""
    return frozenset(names_in([term]))


def logarithm_of(term: Term) -> Term | None:
    """x, if the term is log(x)."""
    return term.args[0] if term.op is Op.LOG else None
