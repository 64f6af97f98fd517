"""The range of a signal, max - min, by attention and by latches."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from attnproof.models import (
    RelayHead,
    Term,
    Transformer,
    all_of,
    any_of,
    implies,
    maximum,
    minimum,
    variable,
)
from attnproof.models.domains.symbolic import Symbolic
from attnproof.models.preisach import range_by_attention, range_by_pal
from attnproof.models.run.stepping import Stepper
from attnproof.models.terms.node import flag
from attnproof.proofs.preisach.entries import OPPOSES, STATED, SUPPORTS, entry
from attnproof.verify import Claim, Obligation, claim, induction, reals, requires
from attnproof.verify.preisach.generated import Generated

LEVELS = 8
BY_ATTENTION, BY_PAL = range_by_attention(), range_by_pal(LEVELS)


def spread(u: Any) -> Any:
    high, low = u.fold((u[0], u[0]), lambda ends, x: (maximum(ends[0], x), minimum(ends[1], x)))
    return high - low


@entry(
    "range-by-attention",
    OPPOSES,
    'So "bounded-depth transformers cannot compute max - min", as written here, is false for hard '
    "attention.",
)
@requires(layers=1, heads=2, pooling="leftmost")
@claim(u=reals(length="all"))
def range_attention(u: Any) -> Any:
    """One layer with two hard-attention heads outputs max - min."""
    return BY_ATTENTION(u) == spread(u)


@entry(
    "range-by-pal-is-exact",
    STATED,
    "Argued: finitely many relays miss a change within one threshold cell, whatever their "
    "weights; latches of uniform density give the exact range.",
    nearest="range-by-pal",
)
@claim(u=reals(0, 1, length=range(1, 4)))
def range_exact(u: Any) -> Any:
    """Two heads of 8 latches, on u and on 1 - u, output max - min of a signal in [0, 1]."""
    return BY_PAL(u) == spread(u)


def _on_grid(x: Term) -> Term:
    return any_of(LEVELS * x == k for k in range(LEVELS + 1))


def _is_small(error: Term, all_on_grid: Term) -> Term:
    return (error >= 0) & (error < Fraction(2, LEVELS)) & implies(all_on_grid, error == 0)


def _latches_track_the_ends(model: Transformer) -> list[Obligation]:
    """The invariant: a latch is on once the greatest sample, or 1 - the least, has reached it."""
    x, high, low, on_grid = *map(variable, ("x", "high", "low")), flag("on grid")
    start: dict[str, object] = {"high": 0, "low": 1, "on grid": True}
    step = {"high": maximum(high, x), "low": minimum(low, x), "on grid": on_grid & _on_grid(x)}
    facts = [high >= 0, high <= 1, low >= 0, low <= 1]
    facts.append(implies(on_grid, _on_grid(high) & _on_grid(low)))
    stepper = Stepper(model, domain := Symbolic())
    heads = [head for head in model.heads() if isinstance(head, RelayHead)]
    names = [[f"{head.name} {k}" for k in range(len(head.relays))] for head in heads]
    for head, own, memory, end in zip(heads, names, stepper.memories, (high, 1 - low), strict=True):
        start |= zip(own, memory, strict=True)
        memory[:] = map(flag, own)
        facts += [on == (end >= r.alpha) for on, r in zip(memory, head.relays, strict=True)]
    stepper.take(x)
    for own, memory in zip(names, stepper.memories, strict=True):
        step |= zip(own, memory, strict=True)
    error = step["high"] - step["low"] - stepper.scores()[0]
    return induction(
        "the latches track both ends",
        start=start,
        step=step,
        invariant=all_of(facts),
        conclusion=_is_small(error, step["on grid"]) & domain.defined,
        guard=[x >= 0, x <= 1],
        until=[x >= 0, x <= 1],
    )


def to_resolution(model: Transformer) -> Claim:
    @claim(u=reals(0, 1, length=range(1, 5)))
    def range_to_resolution(u: Sequence[Term]) -> Term:
        """Two heads of 8 latches, on u and on 1 - u, fall short of max - min by at least 0 and
        less than 2/8, and by 0 if every sample is a multiple of 1/8."""
        return _is_small(spread(u) - model(u), all_of(map(_on_grid, u)))

    short = range_to_resolution
    every = Generated(short.about, lambda: _latches_track_the_ends(model), bounded=short)
    # One step stands for every position, so the model must not read which one it is.
    return requires(model, uses_positions=False, heads=2)(every)


CLAIMS = [range_attention, range_exact, entry("range-by-pal", SUPPORTS)(to_resolution(BY_PAL))]
