"""The statement that the routes for all lengths decide. It is plain data over terms.

The tape holds `before` start markers, then a word of `LENGTH` >= 1 tokens, then `after` end
markers. Each stream gives its names a value at every position of the tape. Every operation is
total here (1/0 is 0); that the claim's values are defined is part of `goal`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from attnproof.models.terms import algebra
from attnproof.models.terms.node import Op, Term, Value, lift, names_in, variable, walk
from attnproof.models.terms.program import apply_op
from attnproof.models.terms.substitution import Terms
from attnproof.models.transformer.heads import Mask, Pooling
from attnproof.models.transformer.model import Transformer
from attnproof.verify.problems.problem import Variable
from attnproof.verify.runtime.limits import NotApplicableError

INDEX = variable("@index")  # 1 at the first token, so start markers have 0, -1 and so on
LENGTH = variable("@tokens")
SLOT = variable("@slot")  # 0 at a token; ..., -2, -1 at start markers; 1, 2, ... at end markers


class OutOfReachError(NotApplicableError):
    """The text names the head or expression that a route cannot follow."""


@dataclass(frozen=True, eq=False)
class Let:
    name: Term
    term: Term


@dataclass(frozen=True, eq=False)
class Pool:
    """A head over the positions that its mask shows and where `among` holds; 0 if there is none."""

    names: tuple[Term, ...]
    label: str
    query: tuple[Term, ...]
    key: tuple[Term, ...]
    values: tuple[Term, ...]
    among: Term
    score: Term  # over the slots of `Head.score`
    pooling: Pooling
    mask: Mask  # with no `offsets` and no `hidden_last`


@dataclass(frozen=True, eq=False)
class Scan:
    """`after` is `step`. `before` is `after` one position earlier, or else the constant `start`."""

    before: tuple[Term, ...]
    after: tuple[Term, ...]
    start: tuple[Term, ...]
    step: tuple[Term, ...]
    backward: bool = False


@dataclass(frozen=True, eq=False)
class Choice:
    """The place, from 0, of any greatest score. The goal must hold for every such choice."""

    name: Term
    scores: tuple[Term, ...]


@dataclass(frozen=True, eq=False)
class At:
    """The number `term` at the position whose `INDEX` is `index`, or 0 if there is none."""

    name: Term
    index: Term
    term: Term


@dataclass(frozen=True, eq=False)
class Every:
    """Whether the condition holds at every position of the tape."""

    name: Term
    term: Term


@dataclass(frozen=True, eq=False)
class Last:
    """The number `term` at the end of the tape. Only `sequential` makes these."""

    name: Term
    term: Term


Stream: TypeAlias = Let | Pool | Scan | Choice | At | Every | Last


@dataclass(frozen=True, eq=False)
class ModelCall:
    """Where a model went: its token and its read-out's terms, at each position."""

    model: Transformer
    token: Any
    scores: tuple[Term, ...]


@dataclass(frozen=True, eq=False)
class Statement:
    """`goal` is the same at every position. It must hold for every word of `least` or more."""

    inputs: tuple[Variable, ...]  # one value of each for a token; a letter is its place
    parameters: tuple[Variable, ...]  # the claim's other arguments
    streams: tuple[Stream, ...]  # each reads only earlier ones
    goal: Term
    least: int
    before: int
    after: int
    labels: Mapping[str, str]  # the user's words for a stream's name
    calls: tuple[ModelCall, ...] = ()
    tokens: tuple[Any, ...] = ()  # the alphabet, if the one input is a letter

    def label(self, name: Term) -> str:
        return self.labels.get(name.payload, name.payload)

    def pruned(self) -> Statement:
        needed, kept = set(names_in([self.goal])), []
        for stream in reversed(self.streams):
            if isinstance(stream, Pool):
                pairs = zip(stream.names, stream.values, strict=True)
                used = [pair for pair in pairs if pair[0].payload in needed]
                names, values = (tuple(pair[k] for pair in used) for k in (0, 1))
                stream = replace(stream, names=names, values=values)
            if any(name.payload in needed for name in writes(stream)):
                needed.update(names_in(reads(stream)))
                kept.append(stream)
        return replace(self, streams=tuple(reversed(kept)))


def writes(stream: Stream) -> tuple[Term, ...]:
    if isinstance(stream, Scan):
        return stream.before + stream.after
    return stream.names if isinstance(stream, Pool) else (stream.name,)


def reads(stream: Stream) -> tuple[Term, ...]:
    match stream:
        case Pool():
            return (*stream.query, *stream.key, *stream.values, stream.among)
        case Scan():
            return stream.step
        case Choice():
            return stream.scores
        case At():
            return stream.index, stream.term
    return (stream.term,)


def rewritten(stream: Stream, change: Callable[[Sequence[Term]], Sequence[Term]]) -> Stream:
    """The stream with other terms in place of those that it reads."""
    new = tuple(change(reads(stream)))
    match stream:
        case Pool():
            q, k = len(stream.query), len(stream.query) + len(stream.key)
            return replace(stream, query=new[:q], key=new[q:k], values=new[k:-1], among=new[-1])
        case Scan():
            return replace(stream, step=new)
        case Choice():
            return replace(stream, scores=new)
        case At():
            return replace(stream, index=new[0], term=new[1])
    return replace(stream, term=new[0])


def addend_of(step: Value, before: Term) -> Value | None:
    """What the step adds, seen through choices."""
    if isinstance(step, Term) and step.op is Op.CHOOSE:
        then, otherwise = (addend_of(x.value(), before) for x in step.args[1:])
        if then is None or otherwise is None:
            return None
        return algebra.choose(step.args[0], then, otherwise)
    addend = algebra.subtract(step, before)
    return None if before.payload in names_in([addend]) else addend


def replaced(roots: Iterable[Value], swap: Callable[[Term], Value | None]) -> list[Term]:
    """The terms with each part replaced for which `swap` gives a value, outermost first."""
    terms, domain = list(map(lift, roots)), Terms()
    new: dict[int, Value | None] = {}

    def stays(term: Term) -> bool:
        new[id(term)] = swap(term)
        return new[id(term)] is None

    def value(term: Term) -> Value:
        found = new[id(term)]
        return term.value() if found is None else lift(found).value()

    for term in walk(terms, stays):
        changed = new[id(term)] is None and any(new[id(x)] is not None for x in term.args)
        if changed or (term.op is Op.GUARDED and new[id(term)] is None):
            new[id(term)] = apply_op(domain, term.op, term.payload, list(map(value, term.args)))
    return [lift(value(term)) for term in terms]


def assigned(roots: Iterable[Value], values: Mapping[Term, Value]) -> list[Term]:
    return replaced(roots, values.get)
