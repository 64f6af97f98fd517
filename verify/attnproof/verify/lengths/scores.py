"""What a head's score does with positions, for the routes that read the tape in order."""

from collections.abc import Sequence
from typing import NamedTuple

from attnproof.models.numbers import Rational
from attnproof.models.terms import algebra
from attnproof.models.terms.node import Op, Term, Value, lift, names_in, walk
from attnproof.models.transformer.heads import OFFSET, Pooling, key_slot, query_slot
from attnproof.verify.streams.statement import INDEX, OutOfReachError, Pool, assigned

PAST, HERE, FUTURE = -1, 0, 1


class Shape(NamedTuple):
    """It ranks keys as `rest + slope * OFFSET` does. `rest` reads only the sign of `OFFSET`."""

    query: dict[Term, Term]  # the slots that `rest` reads, and what fills them
    key: dict[Term, Term]
    rest: Term
    slope: Rational
    zones: frozenset[int]  # the signs of the offsets that it sees
    pooling: Pooling

    def score(self, query: Sequence[Value], key: Sequence[Value], zone: int) -> Value:
        slots = dict(zip([*self.query, *self.key], [*query, *key], strict=True))
        return assigned([self.rest], slots | {OFFSET: zone})[0].value()


def shape_of(pool: Pool, *, everywhere: bool) -> Shape:
    low, high = pool.mask.min_offset, pool.mask.max_offset
    if low not in (None, 0, 1) or high not in (None, 0, -1):
        raise OutOfReachError(f"the mask of head {pool.label!r} ends away from its query")
    zones = {z for z in (PAST, HERE, FUTURE) if (low is None or z >= low)}
    zones = {z for z in zones if (high is None or z <= high) and (everywhere or z != FUTURE)}
    query = {query_slot(k): x for k, x in enumerate(pool.query)}
    key = {key_slot(k): x for k, x in enumerate(pool.key)}
    known: dict[Term, Value] = {s: x for s, x in (query | key).items() if not names_in([x])}
    plain = assigned([pool.score], known)[0]
    places = {
        slot: assigned([x], {INDEX: INDEX + OFFSET})[0]
        for slot, x in key.items()
        if len(atoms := algebra.parts(x.value())[2]) == 1 and atoms[0] is INDEX
    }
    for score in (assigned([plain], places)[0], plain):
        rest, slope = _split(score)
        signs_only = walk([rest], lambda term: not _is_zone_test(term))
        if not any(term is OFFSET or term is INDEX for term in signs_only):
            break
    else:
        raise OutOfReachError(f"the score of head {pool.label!r} addresses positions")
    used, pooling = names_in([rest]), pool.pooling
    if slope and not used and pooling != "softmax":
        pooling, slope = "rightmost" if slope > 0 else "leftmost", 0
    query, key = ({s: x for s, x in side.items() if s.payload in used} for side in (query, key))
    return Shape(query, key, rest, slope, frozenset(zones), pooling)


def _split(score: Term) -> tuple[Term, Rational]:
    """Whatever is the same for every key is left out."""
    slope: Rational = 0
    kept: list[Value] = []
    for weight, atom in zip(*algebra.parts(score.value())[1:], strict=True):
        if atom is OFFSET:
            slope = weight
        elif any(name.startswith(("@k", OFFSET.payload)) for name in names_in([atom])):
            kept.append(algebra.scale(weight, atom))
    return lift(algebra.total(kept)), slope


def _is_zone_test(term: Term) -> bool:
    if term.op not in (Op.POSITIVE, Op.IS_ZERO, Op.SIGN):
        return False
    constant, _, atoms = algebra.parts(term.args[0])
    return not constant and len(atoms) == 1 and atoms[0] is OFFSET
