"""Specifications: what a model of words should output."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any

from attnproof.models.errors import InputError
from attnproof.models.terms.functions import all_of, any_of, total, where
from attnproof.models.terms.letters import Letter, Token, Word
from attnproof.models.terms.node import Term
from attnproof.verify.tracing.bindings import Bindings


@dataclass(frozen=True)
class Spec:
    """`plain` takes a list of tokens. `symbolic`, if given, is the same function on a `Word`.

    Either returns one value for each read position (None: any will do), or a single value.
    """

    name: str
    plain: Callable[[list[Any]], Any]
    symbolic: Callable[[Word], Any] | None = None
    broadcasts: bool = False  # a single value is wanted at every read position
    alphabets: tuple[frozenset[Token], ...] = ()  # if any, the only alphabets it has a meaning on

    def __post_init__(self) -> None:
        vars(self).update(bindings=Bindings(self))


_BITS: tuple[frozenset[Token], ...] = (frozenset({0, 1}), frozenset({"0", "1"}))


def _ones(w: Word) -> Term:
    return total(c.matches(1) | c.matches("1") for c in w)


def _balanced(heights: Sequence[Any]) -> Term:
    return all_of([*(height >= 0 for height in heights), heights[-1] == 0])


def _first(w: Sequence[Any]) -> Any:
    return w[0] if len(w) else None


def _greatest(w: Word, *, reverse: bool) -> Letter | None:
    """Each case is a condition on every position alone, so that sets of words can be told apart."""
    if not len(w):
        return None
    rank = {x: k for k, x in enumerate(sorted(w[0].cases, reverse=reverse))}
    ranks = [c.map(rank) for c in w]
    return Letter(
        {
            x: (all_of(r <= k for r in ranks) & any_of(r >= k for r in ranks)).value()
            for x, k in rank.items()
        }
    )


SPECS = {
    spec.name: spec
    for spec in (
        Spec("parity", lambda w: sum(map(int, w)) % 2, lambda w: _ones(w) % 2, True, _BITS),
        Spec(
            "majority",
            lambda w: int(2 * sum(map(int, w)) > len(w)),
            lambda w: where(2 * _ones(w) > len(w), 1, 0),
            True,
            _BITS,
        ),
        Spec("first", _first, _first, True),
        Spec("maximum", partial(max, default=None), partial(_greatest, reverse=False), True),
        Spec("minimum", partial(min, default=None), partial(_greatest, reverse=True), True),
        Spec("reverse", lambda w: w[::-1], lambda w: w[::-1]),
        Spec("sort", sorted, Word.sorted),
        Spec("histogram", lambda w: [w.count(c) for c in w], lambda w: [w.count(c) for c in w]),
        Spec(
            "dyck1",
            lambda w: bool(_balanced([0, *accumulate(1 if c == "(" else -1 for c in w)])),
            lambda w: _balanced([0, *accumulate(where(c.matches("("), 1, -1) for c in w)]),
            True,
            (frozenset("()"),),
        ),
    )
}


def as_spec(spec: str | Spec | Callable[[list[Any]], Any]) -> Spec:
    """A built-in name, or a plain function. A plain function is only ever run on real tokens."""
    if isinstance(spec, Spec):
        return spec
    if callable(spec):
        return Spec(getattr(spec, "__name__", "specification"), spec)
    if spec not in SPECS:
        raise InputError(
            f"a specification is one of {list(SPECS)} or file.py::function, not {spec!r}"
        )
    return SPECS[spec]
