"""Recognises one layer of attention, and tabulates it at one length.

Once the bit at the read position is fixed, so is every query. A position then offers each head
one of two entries, by its own bit, and the rest of the model sees only the heads' averages.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from typing import Any, NamedTuple

from attnproof.models.domains.symbolic import Exact, Symbolic
from attnproof.models.errors import UndecidedError, UndefinedError
from attnproof.models.numbers import Rational
from attnproof.models.plan.lowering import plan_of
from attnproof.models.plan.steps import Attend, Map, Scan
from attnproof.models.run.driver import Pointwise, run_layers
from attnproof.models.run.semantics import Stream, embed
from attnproof.models.terms import algebra
from attnproof.models.terms.node import Op, Term, Value, lift, names_in, variable, walk
from attnproof.models.terms.program import Program
from attnproof.models.terms.substitution import substitute
from attnproof.models.transformer.heads import OFFSET, AnyHead, Head, key_slot, query_slot
from attnproof.models.transformer.model import Transformer
from attnproof.verify.onelayer.question import Question
from attnproof.verify.runtime.limits import NotApplicableError


class Entry(NamedTuple):
    """Of the entries on offer, a head averages those of the highest level, by weight."""

    level: int
    weight: Value  # an irrational number is a term without variables
    values: tuple[Value, ...]


@dataclass(frozen=True, eq=False)
class HeadTable:
    """A row gives the entry for bit 0 and for bit 1. The free bits come first, then fixed tokens.

    Entry 0 has weight 0, and stands for what is masked or always beaten.
    """

    outputs: tuple[str, ...]  # the variables of the margin that it gives values to
    entries: tuple[Entry, ...]
    rows: tuple[tuple[int, int], ...]

    @property
    def levels(self) -> int:
        return 1 + max(entry.level for entry in self.entries)

    @property
    def is_rational(self) -> bool:
        return not any(isinstance(x, Term) for e in self.entries for x in (e.weight, *e.values))


@dataclass(frozen=True, eq=False)
class Branch:
    heads: tuple[HeadTable, ...]
    margin: Term  # over the heads' outputs; the answer is yes where it is above 0


@dataclass(frozen=True, eq=False)
class Form:
    """Two branches if the bit `own`, at the read position, matters there; otherwise one."""

    free: tuple[int, ...]  # the other bits, counted from 0
    own: int | None
    branches: tuple[Branch, ...]


@dataclass(frozen=True, eq=False)
class _Attention:
    """A head with its expressions rewritten over the embedding's channels."""

    head: Head
    query: Program
    offer: Program  # the keys, then the values
    outputs: tuple[str, ...]


class _WithoutAttention(Pointwise[Value]):
    """A variable stands for each result of a head. `found` has the stream that each one read."""

    def __init__(self) -> None:
        super().__init__(Symbolic())
        self.found: list[tuple[AnyHead, list[str], dict[str, Value]]] = []

    def attend(self, step: Attend | Scan, stream: Mapping[str, Value]) -> Sequence[Value]:
        names = [f"@o{len(self.found)}.{k}" for k in range(len(step.names))]
        self.found.append((step.head, names, dict(stream)))
        return [*map(variable, names)]

    scan = attend


class OneLayer:
    """Raises `NotApplicableError`, with the reason, for a model that is not one layer."""

    def __init__(self, question: Question) -> None:
        self.question, model = question, question.model
        _require_one_layer(model)
        runner, stream = _WithoutAttention(), {name: variable(name) for name in model.channels}
        last = run_layers(plan_of(model), stream, runner)
        self._margin = Program(model.readout.program.run(Symbolic(), last))
        read = {*self._margin.inputs}
        self._heads = [_attention(*each, read) for each in runner.found if read & {*each[1]}]

    @property
    def heads(self) -> int:
        return len(self._heads)

    @cached_property
    def _after_attention(self) -> list[Term]:
        """The operations that read a head's output, other than sums."""
        reading: dict[Term, None] = {}
        for term in walk(self._margin.roots):
            is_output = term.op is Op.VAR and term.payload.startswith("@o")
            if is_output or any(arg in reading for arg in term.args):
                reading[term] = None
        return [term for term in reading if term.op not in (Op.VAR, Op.LINEAR)]

    @property
    def relus(self) -> int:
        return sum(term.op is Op.RELU for term in self._after_attention)

    @property
    def has_relu_readout(self) -> bool:
        """Whether only sums and one hidden layer of ReLUs come after the attention."""
        units = {*self._after_attention}
        return all(unit.op is Op.RELU and not units & {*walk(unit.args)} for unit in units)

    def at(self, length: int) -> Form:
        try:
            return self._tabulate(length)
        except (UndefinedError, UndecidedError) as error:
            raise NotApplicableError(f"at length {length}, {error}") from None

    def _tabulate(self, length: int) -> Form:
        model = self.question.model
        start, place = len(model.embedding.prefix), model.read_positions(length)[-1]
        streams = [embed(model, [letter] * length, Exact()) for letter in self.question.letters]
        views = [self._view(stream, place) for stream in streams]
        splits = not all(map(_same, *views))
        own = place - start if splits else None
        free = [start + k for k in range(length) if k != own]
        fixed = sorted({*range(model.sequence_length(length))} - {*free})
        branches = []
        for bit in range(1 + splits):
            rows = [(j, streams) for j in free] + [(j, [streams[bit]] * 2) for j in fixed]
            margin = lift(views[bit][0])
            heads = [_table(head, place, streams[bit], rows) for head in self._heads]
            branches.append(Branch(tuple(heads), margin))
        return Form(tuple(j - start for j in free), own, tuple(branches))

    def _view(self, stream: Stream[Value], place: int) -> list[Value]:
        """All that depends on the token at the read position: the margin, then the queries."""
        row = {name: column[place] for name, column in stream.items()}
        queries = [x for head in self._heads for x in head.query.run(Exact(), row)]
        return [*substitute(self._margin.roots, row, Exact()), *queries]


def _same(a: Value, b: Value) -> bool:
    return a is b if isinstance(a, Term) or isinstance(b, Term) else a == b


def _require_one_layer(model: Transformer) -> None:
    rounds = dict.fromkeys(model.channels, 0)

    def behind(terms: Iterable[Term]) -> int:
        return max((rounds[name] for name in names_in(terms)), default=0)

    for step in plan_of(model).body:
        if isinstance(step, Map):
            rounds |= {name: behind([term]) for name, term in step.terms.items()}
        else:
            rounds |= dict.fromkeys(step.names, 1 + behind(step.reads))
    if (depth := behind(model.readout.terms)) > 1:
        raise NotApplicableError(f"its answer passes through {depth} layers of attention, not one")


def _attention(
    head: AnyHead, names: Sequence[str], stream: dict[str, Value], read: set[str]
) -> _Attention:
    if not isinstance(head, Head) or head.pooling == "product":
        kind = "multiplies its values" if isinstance(head, Head) else "is recurrent"
        raise NotApplicableError(f"the head {head.name!r} {kind}, so it takes no weighted average")
    values = {n: term for n, term in zip(names, head.values.values(), strict=True) if n in read}
    query, offer = substitute(head.query, stream), substitute([*head.key, *values.values()], stream)
    return _Attention(head, Program(query), Program(offer), tuple(values))


def _table(
    attention: _Attention,
    place: int,
    own: Stream[Value],
    rows: Sequence[tuple[int, Sequence[Stream[Value]]]],
) -> HeadTable:
    head, domain = attention.head, Exact()
    query = attention.query.run(domain, {name: own[name][place] for name in attention.query.inputs})
    slots = {query_slot(k).payload: x for k, x in enumerate(query)}
    keys = [key_slot(k).payload for k in range(len(head.key))]
    by_offset = OFFSET.payload in head.score_program.inputs
    visible = {*head.mask.visible(place, len(rows))}
    side = {"leftmost": -1, "rightmost": 1}.get(head.pooling, 0)
    offers: list[tuple[Value, int, tuple[Value, ...]]] = []

    @cache
    def number(offset: int, preference: int, *channels: Value) -> int:
        offered = attention.offer.call(domain, channels)
        given = slots | dict(zip(keys, offered, strict=False)) | {OFFSET.payload: offset}
        (score,) = head.score_program.run(domain, given)
        offers.append((score, preference, tuple(offered[len(keys) :])))
        return len(offers) - 1

    def offered_at(j: int, stream: Stream[Value]) -> int | None:
        if j not in visible:
            return None
        channels = [stream[name][j] for name in attention.offer.inputs]
        return number((j - place) * by_offset, side * j, *channels)

    pairs = [(offered_at(j, zero), offered_at(j, one)) for j, (zero, one) in rows]
    nothing = Entry(-1, 0, (0,) * len(attention.outputs))
    if not offers:
        blind = (nothing, Entry(0, 1, nothing.values))
        return HeadTable(attention.outputs, blind, ((0, 0),) * len(rows) + ((1, 1),))
    scores, preferences, values = zip(*offers, strict=True)
    soft = head.pooling == "softmax"
    weights = _weights(scores) if soft else [1] * len(offers)
    levels = [0] * len(offers) if soft else _ranks(scores, preferences)
    floor = max(min(levels[a], levels[b]) for a, b in pairs if a is not None and b is not None)
    index = {nothing: 0}
    places: dict[int | None, int] = {
        k: index.setdefault(Entry(level - floor, weights[k], values[k]), len(index))
        for k, level in enumerate(levels)
        if level >= floor
    }
    chosen = tuple((places.get(a, 0), places.get(b, 0)) for a, b in pairs)
    return HeadTable(attention.outputs, tuple(index), chosen)


def exponential(score: Value) -> tuple[Rational, Value]:
    """exp(score) as a rational factor and the rest, which is 1 for a logarithm of a rational."""
    constant, coefficients, atoms = algebra.parts(score)
    factor: Rational = 1
    rest: list[Value] = [constant]
    for coefficient, atom in zip(coefficients, atoms, strict=True):
        part = algebra.scale(coefficient, atom)
        if isinstance(power := algebra.exp(part), Term):
            rest.append(part)
        else:
            factor *= power
    return factor, algebra.exp(algebra.total(rest))


def _weights(scores: Sequence[Value]) -> list[Value]:
    parts = [exponential(score) for score in scores]
    shared = all(_same(rest, parts[0][1]) for _, rest in parts)
    return [factor if shared else algebra.scale(factor, rest) for factor, rest in parts]


def _ranks(scores: Sequence[Value], preferences: Sequence[int]) -> list[int]:
    from attnproof.models.replay.outputs import with_rising_precision

    distinct = [*dict.fromkeys(map(lift, scores))]

    def ascending() -> list[int]:
        sizes = enclose(distinct)
        middles = [x.mid() if hasattr(x, "mid") else x for x in sizes]
        order = sorted(range(len(sizes)), key=middles.__getitem__)
        if not all(sizes[a] < sizes[b] for a, b in pairwise(order)):
            raise UndecidedError("two scores of a hard head are too close to put in order")
        return order

    rank = {distinct[k]: place for place, k in enumerate(with_rising_precision(ascending))}
    keys = [(rank[lift(score)], side) for score, side in zip(scores, preferences, strict=True)]
    level = {key: place for place, key in enumerate(sorted({*keys}))}
    return [level[key] for key in keys]


def enclose(constants: Iterable[Value]) -> list[Any]:
    """Exact rationals, or balls at the ambient precision."""
    from attnproof.models.replay.terms import evaluator

    return evaluator(map(lift, constants))({})
