"""Heads: the only places where positions exchange information."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from numbers import Integral
from typing import Literal, TypeAlias, get_args

from attnproof.models.errors import InputError
from attnproof.models.numbers import Rational
from attnproof.models.terms import functions
from attnproof.models.terms.node import Op, Term, lift, names_in, node, ops_in, variable, walk
from attnproof.models.terms.program import Program
from attnproof.models.terms.substitution import rebuilt
from attnproof.models.transformer.frozen import read_only, settle

Pooling: TypeAlias = Literal["average", "leftmost", "rightmost", "product", "softmax"]

OFFSET = variable("@offset")  # in a score: the key's position minus the query's
_KEY_MARK = "@key:"


def query_slot(k: int) -> Term:
    return variable(f"@q{k}")


def key_slot(k: int) -> Term:
    return variable(f"@k{k}")


def state_slot(k: int) -> Term:
    return variable(f"@s{k}")


def signal_slot(k: int) -> Term:
    return variable(f"@x{k}")


def at_key(expression: object) -> Term:
    """In a score expression: this expression as the attended position sees it."""
    term = functions.total([expression])
    return rebuilt([term], {name: variable(_KEY_MARK + name) for name in names_in([term])})[0]


def _whole(x: object, role: str) -> int:
    if not isinstance(x, Integral):
        raise InputError(f"{role} must be a whole number, not {x!r}")
    return int(x)


@dataclass(frozen=True)
class Mask:
    """Which keys a query sees. A head that sees none returns 0."""

    max_offset: int | None = None  # 0 is causal, -1 strictly causal
    offsets: frozenset[int] | None = None  # only these values of key position - query position
    hidden_last: int = 0  # this many final positions, such as a read-out token, are never seen
    min_offset: int | None = None  # 0 sees the future, 1 strictly the future

    def __post_init__(self) -> None:
        # A list with repeats, or an iterator, would be read differently by each executor.
        if self.offsets is not None:
            if not isinstance(self.offsets, Iterable):
                raise InputError("a mask's offsets are a set of whole numbers, such as {-1, 0}")
            settle(self, offsets=frozenset(_whole(k, "a mask's offset") for k in self.offsets))
        for name in ("max_offset", "min_offset"):
            if getattr(self, name) is not None:
                settle(self, **{name: _whole(getattr(self, name), name)})
        settle(self, hidden_last=_whole(self.hidden_last, "hidden_last"))

    def visible(self, i: int, length: int) -> Sequence[int]:
        """Positions count from 0."""
        stop = length - self.hidden_last
        if self.max_offset is not None:
            stop = min(stop, i + self.max_offset + 1)
        start = 0 if self.min_offset is None else max(0, i + self.min_offset)
        if self.offsets is None:
            return range(start, max(stop, start))
        return [i + offset for offset in sorted(self.offsets) if start <= i + offset < stop]

    @property
    def moves(self) -> bool:
        """Whether what a query sees depends on its position."""
        return (self.max_offset, self.min_offset, self.offsets) != (None, None, None)

    @property
    def looks_ahead(self) -> bool:
        """Whether a later token can change what a query sees."""
        bounded = self.max_offset is not None and self.max_offset <= 0
        behind = self.offsets is not None and all(offset <= 0 for offset in self.offsets)
        return bool(self.hidden_last) or not (bounded or behind)


FULL = Mask()
CAUSAL = Mask(max_offset=0)
FUTURE = Mask(min_offset=0)


@dataclass(frozen=True, eq=False)
class Head:
    """Attention. `query`, `key` and `values` read the stream at one position.

    `score` reads only `query_slot(k)`, `key_slot(k)` and `OFFSET`. Each pooled value is written
    under its name in `values`: a channel, or a name that lasts until the end of the layer.
    """

    name: str
    query: tuple[Term, ...]
    key: tuple[Term, ...]
    score: Term
    values: Mapping[str, Term]
    pooling: Pooling = "average"
    mask: Mask = field(default=FULL)

    def __post_init__(self) -> None:
        settle(self, query=tuple(self.query), key=tuple(self.key), values=read_only(self.values))
        if self.pooling not in get_args(Pooling):
            raise InputError(f"pooling is one of {list(get_args(Pooling))}, not {self.pooling!r}")
        if self.mask.hidden_last < 0:
            raise InputError("a mask cannot hide a negative number of positions")
        foreign = set(self.score_program.inputs) - self.slots.keys()
        if self.score.is_bool or foreign or Op.FLAG in ops_in([self.score]):
            raise InputError(f"the score of head {self.name!r} must be a number over its own slots")

    @property
    def reads(self) -> tuple[Term, ...]:
        return (*self.query, *self.key, *self.values.values())

    @property
    def writes(self) -> tuple[str, ...]:
        return tuple(self.values)

    @property
    def is_local(self) -> bool:
        """Whether what it gives a position depends on more than that position's query."""
        return self.mask.moves or OFFSET.payload in self.score_program.inputs

    @cached_property
    def programs(self) -> tuple[Program, Program, Program]:
        return Program(self.query), Program(self.key), Program(self.values.values())

    @cached_property
    def score_program(self) -> Program:
        return Program([self.score])

    @cached_property
    def slots(self) -> dict[str, tuple[str, int]]:
        slots = {query_slot(k).payload: ("query", k) for k in range(len(self.query))}
        slots |= {key_slot(k).payload: ("key", k) for k in range(len(self.key))}
        return slots | {OFFSET.payload: ("offset", 0)}


def dot_product_head(
    name: str,
    values: Mapping[str, object],
    query: Sequence[object] = (),
    key: Sequence[object] = (),
    *,
    scale: object = 1,
    bias: object = 0,
    pooling: Pooling = "average",
    mask: Mask = FULL,
) -> Head:
    """A head with the score scale * (query . key) + bias. The bias may read `OFFSET`."""
    if len(query) != len(key):
        raise InputError(f"head {name!r} has {len(query)} query entries but {len(key)} key entries")
    if functions.is_free_constant(scale):  # a score reads only its slots
        query, key = [functions.multiply(scale, x) for x in query or [0]], key or [0]
        scale = 1
    width = range(len(query))
    score = functions.dot([query_slot(k) for k in width], [key_slot(k) for k in width])
    return Head(
        name, _terms(query), _terms(key), score * scale + bias, as_stage(values), pooling, mask
    )


def scored_head(
    name: str,
    values: Mapping[str, object],
    score: object,
    *,
    pooling: Pooling = "average",
    mask: Mask = FULL,
) -> Head:
    """A head with any score, written over own channels, `at_key(...)` and `OFFSET`."""
    root = functions.total([score])
    sides: dict[int, frozenset[str]] = {}
    query: dict[Term, Term] = {}
    key: dict[Term, Term] = {}
    joined: dict[int, Term] = {}

    def outer(term: Term) -> Term:
        """The term with its largest one-sided parts replaced by slots."""
        if sides[id(term)] == {"query"} and not term.is_bool:
            return query.setdefault(term, query_slot(len(query)))
        if sides[id(term)] == {"key"} and not term.is_bool:
            return key.setdefault(term, key_slot(len(key)))
        if id(term) not in joined:
            joined[id(term)] = node(term.op, tuple(map(outer, term.args)), term.payload)
        return joined[id(term)]

    for term in walk([root]):
        if term is OFFSET:
            sides[id(term)] = frozenset({"query", "key"})
        elif term.op is Op.VAR:
            sides[id(term)] = frozenset({"key" if term.payload.startswith(_KEY_MARK) else "query"})
        else:
            sides[id(term)] = frozenset().union(*(sides[id(arg)] for arg in term.args))
        if len(sides[id(term)]) == 2:
            outer(term)  # operands first, so that the recursion stays shallow
    pair = rebuilt([outer(root)], {})[0]
    own = {name: variable(name.removeprefix(_KEY_MARK)) for name in names_in(key)}
    keys = tuple(rebuilt(list(key), own))
    return Head(name, tuple(query), keys, pair, as_stage(values), pooling, mask)


@dataclass(frozen=True)
class Relay:
    """Off at first; on once its signal is >= alpha; off again once it is <= beta."""

    alpha: Rational
    beta: Rational | None  # None is a latch, which never turns off
    weight: Rational = 1
    signal: int = 0  # which of the head's signals it follows

    def __post_init__(self) -> None:
        for name in ("alpha", "weight") if self.beta is None else ("alpha", "beta", "weight"):
            if type(x := getattr(self, name)) not in (int, Fraction):
                object.__setattr__(self, name, functions.as_constant(x, f"a relay's {name}"))
        settle(self, signal=_whole(self.signal, "a relay's signal"))
        if self.beta is not None and self.alpha <= self.beta:
            raise InputError(f"a relay needs alpha > beta, not ({self.alpha}, {self.beta})")


@dataclass(frozen=True, eq=False)
class RelayHead:
    """A recurrent (Preisach) head: writes the weighted sum of its relays to `output`."""

    name: str
    signals: tuple[Term, ...]
    relays: tuple[Relay, ...]
    output: str

    def __post_init__(self) -> None:
        settle(self, signals=tuple(self.signals), relays=tuple(self.relays))
        if not self.signals or not all(0 <= r.signal < len(self.signals) for r in self.relays):
            raise InputError(f"a relay of head {self.name!r} follows a signal that it lacks")

    @property
    def reads(self) -> tuple[Term, ...]:
        return self.signals

    @property
    def writes(self) -> tuple[str, ...]:
        return (self.output,)

    @cached_property
    def program(self) -> Program:
        return Program(self.signals)


@dataclass(frozen=True, eq=False)
class ScanHead:
    """A recurrent head of any kind. Its state begins as `start`, and each position updates it.

    `signals` read the stream. `step` and `outputs` read only `state_slot(k)`, the state before the
    position, and `signal_slot(k)`. A part of the state is a number or a condition.
    """

    name: str
    signals: tuple[Term, ...]
    start: tuple[Term, ...]
    step: tuple[Term, ...]
    outputs: Mapping[str, Term]
    backward: bool = False  # from the last position to the first

    def __post_init__(self) -> None:
        settle(self, **{name: tuple(getattr(self, name)) for name in ("signals", "start", "step")})
        settle(self, outputs=read_only(self.outputs))
        if not self.signals or not self.outputs or any(x.is_bool for x in self.outputs.values()):
            raise InputError(f"head {self.name!r} needs a signal, and numbers as its outputs")
        if any(x.op not in (Op.CONST, Op.TRUTH) for x in self.start):
            raise InputError(f"the state of head {self.name!r} must start as rational constants")
        if [x.is_bool for x in self.start] != [x.is_bool for x in self.step]:
            raise InputError(f"the step of head {self.name!r} must give a state like its first")
        sorts = [x.is_bool for x in self.start] + [False] * len(self.signals)
        known = dict(zip(self.slots, sorts, strict=True))
        for term in walk([*self.step, *self.outputs.values()]):
            if term.op in (Op.VAR, Op.FLAG) and known.get(term.payload) is not term.is_bool:
                raise InputError(
                    f"head {self.name!r} reads {term.payload!r}, which is neither its state nor "
                    "its signal; pass a channel in as part of the signal"
                )

    @property
    def reads(self) -> tuple[Term, ...]:
        return self.signals

    @property
    def writes(self) -> tuple[str, ...]:
        return tuple(self.outputs)

    @cached_property
    def slots(self) -> tuple[str, ...]:
        """The names of the state, then of the signals."""
        state, signals = range(len(self.start)), range(len(self.signals))
        return tuple(x.payload for x in (*map(state_slot, state), *map(signal_slot, signals)))

    @cached_property
    def program(self) -> Program:
        return Program(self.signals)

    @cached_property
    def update(self) -> Program:
        """The next state, then the outputs."""
        return Program([*self.step, *self.outputs.values()])


AnyHead: TypeAlias = Head | RelayHead | ScanHead


def terms_of(head: AnyHead) -> tuple[Term, ...]:
    """Every expression in a head."""
    if isinstance(head, ScanHead):
        return (*head.signals, *head.start, *head.step, *head.outputs.values())
    return (*head.reads, head.score) if isinstance(head, Head) else head.reads


def as_stage(assignments: Mapping[str, object]) -> dict[str, Term]:
    """Numbers, conditions and terms, as numeric terms."""
    return dict(zip(assignments, _terms(list(assignments.values())), strict=True))


def _terms(xs: Sequence[object]) -> tuple[Term, ...]:
    return tuple(lift(functions.as_number(x)) for x in xs)
