"""Recognises heads that match indices, and proves that they do.

A score that is a downward parabola in a key's raw input is greatest where that input equals a
target computed from the query. The targets are only guessed here; z3 then proves that a key
that hits them beats every key that does not.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from attnproof.models.domains.symbolic import Symbolic
from attnproof.models.numbers import Rational, ratio
from attnproof.models.terms import algebra
from attnproof.models.terms.node import TRANSCENDENTAL, Term, Value, names_in, ops_in, variable
from attnproof.models.terms.substitution import substitute
from attnproof.models.transformer.heads import Head, key_slot, query_slot
from attnproof.verify.backends import solver
from attnproof.verify.backends.polynomial import TooLargeError, expanded
from attnproof.verify.problems.problem import Variable
from attnproof.verify.runtime.limits import LimitError
from attnproof.verify.runtime.work import Work

_LEMMA_SECONDS = 5
QUERY, HIT, MISS = "query ", "hit ", "miss "


@dataclass(frozen=True, eq=False)
class Join:
    """`score` reads the raw inputs of two tokens, as QUERY + name and HIT + name."""

    score: Value
    targets: Mapping[str, Value]  # for each raw input that the key side reads


def seen_as(role: str, terms: Sequence[Value]) -> list[Value]:
    return substitute(terms, {name: variable(role + name) for name in names_in(terms)})


def pair_score(head: Head, definitions: Mapping[str, Value]) -> Value:
    """The head's score over raw inputs, given each channel that it reads as a term of those."""
    queries = seen_as(QUERY, substitute(head.query, definitions))
    keys = seen_as(HIT, substitute(head.key, definitions))
    slots = {query_slot(k).payload: x for k, x in enumerate(queries)}
    slots |= {key_slot(k).payload: x for k, x in enumerate(keys)}
    return substitute([head.score], slots)[0]


def guess_join(score: Value, ranges: Mapping[str, tuple[Rational, Rational]]) -> Join | None:
    keyed = [name.removeprefix(HIT) for name in names_in([score]) if name.startswith(HIT)]
    if ops_in([score]) & TRANSCENDENTAL:
        return None

    def at(name: str, x: int) -> Value:
        return substitute([score], {HIT + other: x * (other == name) for other in keyed})[0]

    targets: dict[str, Value] = {}
    for name in keyed:
        samples = [at(name, x) for x in (-1, 0, 1)]
        try:
            curvature = expanded(algebra.linear(0, (1, -2, 1), samples))
            slope = expanded(algebra.linear(0, (ratio(-1, 2), 0, ratio(1, 2)), samples))
        except TooLargeError:
            return None
        if not isinstance(curvature, Term) and curvature < 0:
            targets[name] = algebra.scale(ratio(-1, curvature), slope)
        elif not isinstance(slope, Term):
            targets[name] = ranges[name][slope > 0]
        else:
            return None
    return Join(score, targets)


def hits_win(
    join: Join, matched: Sequence[str], ranges: Mapping[str, tuple[Rational, Rational]], work: Work
) -> bool:
    """Proves that a key on target in all of `matched` scores above any key that is not.

    This holds for raw inputs within `ranges`, with whole keys and whole targets.
    """
    on_target = {HIT + name: join.targets[name] for name in matched}
    missing = {HIT + name: variable(MISS + name) for name in join.targets}
    domain = Symbolic()
    (hit,), (miss,) = (substitute([join.score], key, domain) for key in (on_target, missing))
    if domain.defined is not True:
        return False
    conditions: list[Value] = [algebra.at_most(hit, miss)]
    apart = []
    for name in matched:
        lowest, highest = ranges[name]
        target = join.targets[name]
        gap = algebra.subtract(variable(MISS + name), target)
        apart.append(algebra.disjoin([algebra.at_most(1, gap), algebra.at_most(gap, -1)]))
        conditions.append(algebra.disjoin([apart[-1], algebra.is_zero(gap)]))
        conditions += [algebra.at_most(lowest, target), algebra.at_most(target, highest)]
    conditions.append(algebra.disjoin(apart))
    variables = [Variable(name, *ranges[name.partition(" ")[2]]) for name in names_in(conditions)]
    try:
        return solver.solve(conditions, variables, work.within(_LEMMA_SECONDS)).status == "unsat"
    except LimitError:
        work.check_time()
        return False
