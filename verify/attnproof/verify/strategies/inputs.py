"""Inputs for a given model, circuit or problem."""

from collections.abc import Iterable
from random import Random
from typing import Any

from hypothesis import strategies as st

from attnproof.models.circuits.circuit import Circuit
from attnproof.models.numbers import Rational, ratio
from attnproof.models.terms import algebra
from attnproof.models.terms.node import Op, Value, walk
from attnproof.models.transformer.heads import RelayHead
from attnproof.models.transformer.model import Transformer
from attnproof.verify.problems.formula import Formula
from attnproof.verify.problems.problem import Point, Problem
from attnproof.verify.problems.sizes import size_values
from attnproof.verify.strategies.values import FEW_VALUES, SEEDS, rationals, sequences, words

_KINKS = (Op.POSITIVE, Op.IS_ZERO, Op.SIGN, Op.RELU, Op.RECIPROCAL)
_MOST_THRESHOLDS = 64
_MOST_RANGES = 48
_USUAL_LONGEST = 8


def thresholds(terms: Iterable[Value], models: Iterable[Transformer] = ()) -> list[Rational]:
    """The numbers that something is compared with, where behaviour changes."""
    roots, found = list(terms), []
    for model in models:
        roots += model.terms()
        relays = [r for head in model.heads() if isinstance(head, RelayHead) for r in head.relays]
        found += [x for relay in relays for x in (relay.alpha, relay.beta) if x is not None]
    for term in walk(roots):
        if term.op in _KINKS:
            constant, weights, _ = algebra.parts(term.args[0])
            found += [ratio(-constant, weight) for weight in weights[:2] if constant]
    distinct = list(dict.fromkeys(found))
    return distinct[:: 1 + len(distinct) // _MOST_THRESHOLDS]


def inputs_for(
    subject: Transformer | Circuit, *, length: int | Iterable[int] | None = None
) -> st.SearchStrategy[list[Any]]:
    """A token list for `model(tokens)`, or an argument list for `circuit(*values)`."""
    if isinstance(subject, Circuit):
        constants = [gate.value for gate in subject.gates if gate.kind == "const"]
        near = [x for c in constants[:_MOST_THRESHOLDS] for x in (c, -c)]
        values = rationals(0, 1, whole=True) if subject.boolean else rationals(near=near)
        return sequences(values, len(subject.inputs))
    embedding = subject.embedding
    if length is None:
        shortest = max(1, subject.min_length)
        longest = subject.max_length or shortest + _USUAL_LONGEST - 1
        if embedding.position_table is not None:
            markers = len(embedding.prefix) + len(embedding.suffix)
            longest = min(longest, len(embedding.position_table) - markers)
        length = range(shortest, longest + 1)
    if embedding.alphabet is not None:
        return words(embedding.alphabet, length=length)
    number, width = rationals(near=thresholds((), [subject])), len(embedding.inputs)
    token: st.SearchStrategy[Any] = number if width == 1 else st.tuples(*[number] * width)
    return st.sampled_from(size_values(length)).flatmap(lambda n: sequences(token, n))


def points(problem: Problem) -> st.SearchStrategy[Point]:
    """One value for each variable of a claim at one size. Variables with one range share values."""
    places: dict[tuple[Any, ...], list[int]] = {}
    for place, v in enumerate(problem.variables):
        places.setdefault((v.lower, v.upper, v.integer), []).append(place)
    sampled = SEEDS.map(lambda seed: problem.sample(Random(seed)))
    if len(places) > _MOST_RANGES:
        return sampled
    near: list[Rational] = []
    ranges = (v.values for v in problem.variables)
    if isinstance(problem, Formula) and any(r is None or r[FEW_VALUES:] for r in ranges):
        stated = (problem.trace.goal, problem.trace.assumptions) if problem.trace else ()
        near = thresholds(stated, {call.model: None for call in problem.calls})
    order = [place for group in places.values() for place in group]

    def merged(groups: tuple[list[Rational], ...]) -> Point:
        values = dict(zip(order, (x for group in groups for x in group), strict=True))
        return tuple(values[place] for place in range(len(order)))

    columns = [
        sequences(rationals(lower, upper, whole=whole, near=near), len(group))
        for (lower, upper, whole), group in places.items()
    ]
    drawn = st.tuples(*columns).map(merged)
    return st.sampled_from((drawn, drawn, drawn, sampled)).flatmap(lambda chosen: chosen)
