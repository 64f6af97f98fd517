"""The zero-temperature random-field Ising model beside relays."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

from attnproof.models import InputError, Term, all_of, total
from attnproof.models.preisach import (
    CRITICAL_DISORDER,
    IsingModel,
    avalanche_experiment,
    relay_is_on,
)
from attnproof.proofs.preisach.entries import DERIVED, KNOWN, STATED, entry, note
from attnproof.verify import assume, claim, integers, reals

Signal = Sequence[Term]

_MOST_SPINS = 6
_PAIRS = sorted(combinations(range(_MOST_SPINS), 2), key=lambda pair: pair[::-1])


def system(spins: Sequence[Signal], couplings: Signal | None) -> IsingModel:
    """A spin is (field, coercivity). Couplings are in the order (0,1), (0,2), (1,2), (0,3), ..."""
    size = len(spins)
    pairs = _PAIRS[: size * (size - 1) // 2]
    if couplings is not None and size > _MOST_SPINS:
        raise InputError(f"these claims have couplings for at most {_MOST_SPINS} spins")
    if couplings is not None and len(couplings) < len(pairs):
        raise InputError(f"{size} spins need {len(pairs)} couplings; set only spins.length")
    assume(all_of(coercivity > 0 for _, coercivity in spins))
    matrix: list[list[object]] = [[0] * size for _ in range(size)]
    for (i, j), coupling in zip(pairs, couplings or (), strict=False):
        matrix[i][j] = matrix[j][i] = coupling
    # abs() matters only where the assumption fails, and the model would refuse the input.
    return IsingModel([field for field, _ in spins], [abs(c) for _, c in spins], matrix)


def alike(left: Sequence[Any], right: Sequence[Any]) -> Term:
    return all_of(all_of([a]) == all_of([b]) for a, b in zip(left, right, strict=True))


@entry("uncoupled-spins-are-relays", KNOWN)
@claim(spins=reals(length=range(1, 4), width=2), signal=reals(length=range(1, 4)))
def uncoupled(spins: Sequence[Signal], signal: Signal) -> Term:
    """Without coupling, a spin with field h and coercivity c > 0 is up exactly when the relay
    (c - h, -c - h) is on. Each spin is given as (h, c)."""
    final = system(spins, None).run(signal, flips=len(spins))[-1]
    return alike(final, [relay_is_on(signal, c - h, -c - h) for h, c in spins])


@entry(
    "return-point-memory",
    KNOWN,
    "The spins are (field, coercivity, 1 if up); couplings that n spins lack are unused.",
)
@claim(
    spins=reals(length=range(1, 4), width=3),
    couplings=reals(0, length=len(_PAIRS)),
    p=reals(),
    w=reals(),
    q=reals(),
)
def return_point(spins: Sequence[Signal], couplings: Signal, p: Term, w: Term, q: Term) -> Term:
    """With couplings of at least 0, from any state that is stable at the field p, the fields (q)
    and (q, w, q) end in the same state, if w is between p and q. Each change of field settles
    within one flip for each spin."""
    model, start = system([spin[:2] for spin in spins], couplings), [up == 1 for *_, up in spins]
    assume(model.stable(start, p) & (((p <= w) & (w <= q)) | ((q <= w) & (w <= p))))
    states: list[Sequence[Any]] = [start]
    for field in (q, w, q):
        states.append(model.relax(states[-1], field, flips=len(spins)))
    return alike(states[1], states[3]) & all_of(map(model.stable, states[1:], (q, w, q)))


@entry("return-point-memory-any-sign", DERIVED, nearest="return-point-memory")
@claim(
    h1=integers(-2, 2),
    h2=integers(-2, 2),
    coupling=integers(-1, 1),
    p=integers(-2, 2),
    q=integers(-2, 2),
    plain=True,
)
def any_sign(h1: int, h2: int, coupling: int, p: int, q: int) -> bool:
    """Whatever the sign of the coupling, the state of two spins of coercivity 1 is a function of
    the stack: fields (p, q) with p <= q end in the same state as (q)."""
    assume(p <= q)
    model = IsingModel([h1, h2], [1, 1], [[0, coupling], [coupling, 0]])
    return model.run([p, q])[-1] == model.run([q])[-1]


@entry(
    "ising-is-a-preisach-head",
    STATED,
    "Every Preisach head has this property: see preisach/congruency.",
    nearest="uncoupled-spins-are-relays",
)
@claim(
    h1=reals(),
    c1=reals(),
    h2=reals(),
    c2=reals(),
    coupling=reals(0),
    a=reals(),
    b=reals(),
    q=reals(),
    p=reals(),
)
def is_a_head(
    h1: Term, c1: Term, h2: Term, c2: Term, coupling: Term, a: Term, b: Term, q: Term, p: Term
) -> Term:
    """The magnetisation of coupled spins is a Preisach head. Checked through congruency, for two
    spins with fields h and coercivities c: if p <= q, the last moves of the fields (a, q, p, q) and
    (b, q, p, q) flip equally many spins."""
    model, flipped = system([(h1, c1), (h2, c2)], [coupling]), []
    assume(p <= q)
    for history in (a, b):
        fields = [history, q, p, q]
        states = model.run(fields, flips=2)
        assume(all_of(map(model.stable, states, fields)))
        flipped.append(total(states[3]) - total(states[2]))
    return flipped[0] == flipped[1]


def _measure() -> list[str]:
    spins, disorders = 100_000, (0.5, 0.7, CRITICAL_DISORDER, 1.0)
    coupled = avalanche_experiment(disorders, spins=spins, runs=3)
    (alone,) = avalanche_experiment([CRITICAL_DISORDER], spins=spins, runs=3, coupling=0)
    shares = ", ".join(
        f"{r.mean_largest:.3f} at {r.disorder:.3f} (predicted {r.predicted:.3f})" for r in coupled
    )
    return [
        f"Measured on {spins:,} mean-field spins, the largest share by disorder: {shares}.",
        f"Measured without coupling, the largest avalanche: {max(alone.largest) * spins:.0f} spin.",
    ]


CLAIMS = [
    uncoupled,
    return_point,
    any_sign,
    is_a_head,
    note(
        "critical-point",
        STATED,
        "A PAL layer has a critical point (a conjecture).",
        "Argued: unsupported. The relays of a layer do not interact, so they have no avalanches. "
        "The coupled mean-field Ising model has a critical disorder, sqrt(2/π).",
        measure=_measure,
    ),
]
