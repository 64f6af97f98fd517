"""What a head keeps of the positions so far, and the names by which an invariant reads that.

If no score depends on the query, a head needs only the best score so far, how many positions have
it, and their total.
"""

from ast import literal_eval
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from attnproof.models.errors import InputError
from attnproof.models.terms import algebra
from attnproof.models.terms.functions import where
from attnproof.models.terms.node import Term, Value, lift, names_in
from attnproof.models.terms.substitution import Terms
from attnproof.models.terms.vector import Vector
from attnproof.models.transformer.heads import OFFSET, Head

Field = tuple[str, str]  # such as ("total", the name that a head writes)
Summary = dict[Field, Term]
KINDS = ("total", "best", "count", "state")


def ranks(head: Head) -> bool:
    return any(name.startswith(("@k", OFFSET.payload)) for name in head.score_program.inputs)


def why_no_summary(head: Head) -> str | None:
    if head.pooling == "product" or (head.pooling == "softmax" and ranks(head)):
        return f"pools by {head.pooling}"
    others = [atom for atom in algebra.parts(head.score.value())[2] if atom is not OFFSET]
    if OFFSET.payload in names_in(others) or (ranks(head) and names_in(head.query)):
        return "has a score that depends on the query"
    return None


def fields_of(head: Head) -> list[Field]:
    ranking = [(kind, name) for name in head.writes[:1] for kind in ("best", "count")]
    return [("total", name) for name in head.writes] + ranking * ranks(head)


def absorbed(
    head: Head,
    before: Mapping[Field, Term],
    sides: Sequence[Sequence[Value]],
    position: Value,
    empty: Term,
    domain: Terms,
) -> Summary:
    """The summary after one more position, given its query, key and values.

    A multiple of `OFFSET` ranks keys as that multiple of their position does.
    """
    query, key, values = sides
    slots = {f"@q{k}": x for k, x in enumerate(query)} | {f"@k{k}": x for k, x in enumerate(key)}
    score = lift(head.score_program.run(domain, slots | {OFFSET.payload: position})[0])
    after, wins, ties = {}, empty, lift(True)
    if ranks(head) and head.writes:
        best, tied = ("best", head.writes[0]), ("count", head.writes[0])
        wins, ties = wins | (score > before[best]), score == before[best]
        after[best] = where(wins, score, before[best])
        after[tied] = where(wins, 1, before[tied] + where(ties, 1, 0))
    for name, y in zip(head.writes, values, strict=True):
        old = before[field := ("total", name)]
        if head.pooling in ("leftmost", "rightmost"):
            after[field] = where(wins if head.pooling == "leftmost" else wins | ties, y, old)
        else:
            after[field] = where(wins, y, old + where(ties, y, 0)) if ranks(head) else old + y
    return after


def state_fields(name: str, size: int) -> list[Field]:
    """Those of a recurrent head."""
    return [("state", name if size == 1 else f"{name}[{k}]") for k in range(size)]


def by_kind(summaries: Mapping[Field, Term]) -> dict[str, Any]:
    return {
        kind: _ByName(kind, {name: x for (own, name), x in summaries.items() if own == kind})
        for kind in KINDS
    }


class _ByName(dict[str, Any]):
    """A head that pools a vector writes `name[0]` and so on. Its own name gives the vector."""

    def __init__(self, kind: str, entries: Mapping[str, Term]) -> None:
        super().__init__(entries)
        self._kind = kind

    def __missing__(self, name: str) -> Any:
        keys = [key for key in self if key.startswith(f"{name}[") and key.endswith("]")]
        if not keys:
            raise InputError(f"no head has a {self._kind} called {name!r}; there are {[*self]}")
        if self._kind in ("best", "count"):
            return self[keys[0]]
        if self._kind == "state":
            return tuple(self[key] for key in keys)
        labels = []
        with suppress(ValueError, SyntaxError):
            labels = [literal_eval(key[len(name) + 1 : -1]) for key in keys]
        return Vector((self[key] for key in keys), labels)
