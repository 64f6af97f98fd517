"""What relays remember: the extremum stack, and what it is enough for."""

from collections.abc import Sequence
from itertools import pairwise, permutations, product
from random import Random
from typing import Any

from attnproof.models import Term, all_of, any_of, implies, total, where
from attnproof.models.preisach import (
    ExactStream,
    ExtremumStack,
    SymbolicStack,
    latches,
    pal,
    relay_is_on,
    total_variation,
    triangle,
)
from attnproof.proofs.preisach.entries import DERIVED, KNOWN, STATED, entry, note
from attnproof.verify import assume, claim, integers, reals
from attnproof.verify.preisach import everett_induction, stack_equals_relays, stack_induction

Signal = Sequence[Term]

RELAYS = (*triangle(range(4), lambda alpha, beta: 3 * alpha - beta), *latches([1, 3], -2))
HEAD = pal(RELAYS, at="last")


def after_history(on: Term, u: Signal, alpha: Term, beta: Term) -> Term:
    """A relay's state after a first sample that leaves it on or off, and then the signal."""
    return relay_is_on([where(on, alpha, beta), *u], alpha, beta)


@entry("head-reads-stack", STATED)
@claim(u=reals(length=range(1, 7)))
def head_reads_stack(u: Signal) -> Any:
    """A head of the general model, with six relays and two latches on the thresholds 0 to 3,
    outputs the total weight of those that Read finds on in the stack of its signal."""
    stack = SymbolicStack(u)
    return HEAD(u) == total(r.weight * stack.read(r.alpha, r.beta) for r in RELAYS)


@entry(
    "head-is-rate-independent",
    STATED,
    "The rules hold from either state, so they apply anywhere in a signal of any length, and the "
    "first two reduce it to its turning word. A head is a weighted sum of relays.",
)
@claim(p=reals(), q=reals(), w=reals(), x=reals(), alpha=reals(), beta=reals(), on=integers(0, 1))
def rewriting(p: Term, q: Term, w: Term, x: Term, alpha: Term, beta: Term, on: Term) -> Term:
    """Whether a relay is on or off, these leave its state unchanged: x x -> x; p q x -> p x if q
    is between p and x; p q w x -> p x if p, w, q, x are in order; and, at the start of a signal,
    q x -> x if q <= x, and q w x -> x if w <= q <= x."""
    assume(alpha > beta)

    def anywhere(u: Signal) -> Term:
        return after_history(on == 1, u, alpha, beta)

    def at_first(u: Signal) -> Term:
        return relay_is_on(u, alpha, beta)

    def in_order(*xs: Term) -> Term:
        return any_of(all_of(s * a <= s * b for a, b in pairwise(xs)) for s in (1, -1))

    return all_of(
        [
            anywhere([]) == (on == 1),
            anywhere([x, x]) == anywhere([x]),
            implies(in_order(p, q, x), anywhere([p, q, x]) == anywhere([p, x])),
            implies(in_order(p, w, q, x), anywhere([p, q, w, x]) == anywhere([p, x])),
            implies(q <= x, at_first([q, x]) == at_first([x])),
            implies((w <= q) & (q <= x), at_first([q, w, x]) == at_first([x])),
        ]
    )


@entry(
    "congruency", KNOWN, "A head is a weighted sum of relays, so its minor loops are congruent too."
)
@claim(q=reals(), p=reals(), x=reals(), alpha=reals(), beta=reals(), on=integers(0, 1))
def congruency(q: Term, p: Term, x: Term, alpha: Term, beta: Term, on: Term) -> Term:
    """After the samples q and p, a relay's change on moving to x in [p, q] is the same whichever
    state its earlier history left it in: 1 if p <= beta and x >= alpha, and else 0."""
    assume((alpha > beta) & (p <= x) & (x <= q))
    before, after = (after_history(on == 1, u, alpha, beta) for u in ([q, p], [q, p, x]))
    return after - before == where((p <= beta) & (x >= alpha), 1, 0)


@entry(
    "stack-is-sufficient",
    STATED,
    "For all rate-independent functionals at once, nothing less than the turning word is enough.",
    nearest="stack-is-minimal",
)
@claim(u=reals(length=range(2, 4)), v=reals(length=range(2, 4)))
def sufficient(u: Signal, v: Signal) -> Any:
    """Every rate-independent functional is a function of the stack. Checked for one of them, the
    total variation: two signals with the same stack have the same total variation."""
    assume(SymbolicStack(u) == SymbolicStack(v))
    return total_variation(u) == total_variation(v)


@entry("both-stacks-are-sufficient", DERIVED, nearest="stack-is-minimal")
@claim(u=reals(length=range(2, 5)), v=reals(length=range(2, 5)))
def both_sufficient(u: Signal, v: Signal) -> Any:
    """Two signals u and v have the same total variation if they have the same stack, -u and -v
    have the same stack, and they start at the same value."""
    assume((SymbolicStack(u) == SymbolicStack(v)) & (u[0] == v[0]))
    assume(SymbolicStack(-x for x in u) == SymbolicStack(-x for x in v))
    return total_variation(u) == total_variation(v)


@entry(
    "stack-is-minimal",
    DERIVED,
    "That equal stacks give equal relays at any thresholds is preisach/stack-equals-relays.",
)
@claim(u=reals(length=range(1, 4)), v=reals(length=range(1, 4)))
def minimal(u: Signal, v: Signal) -> Term:
    """Two signals have the same stack exactly when they leave the same state in every relay and
    latch whose thresholds are among their samples."""
    samples = [*u, *v]

    def agree(alpha: Term, beta: Term | None) -> Term:
        same = relay_is_on(u, alpha, beta) == relay_is_on(v, alpha, beta)
        return implies(beta is None or alpha > beta, same)

    pairs = [*permutations(samples, 2), *product(samples, [None])]
    return (SymbolicStack(u) == SymbolicStack(v)) == all_of(agree(*pair) for pair in pairs)


@entry("streaming-equals-head", DERIVED)
@claim(u=integers(-1, 4, length=range(1, 5)), plain=True)
def streaming(u: list[int]) -> bool:
    """Streaming from the stack and the Everett table gives the output of the general model's head
    with six relays and two latches on the thresholds 0 to 3."""
    return bool(ExactStream(RELAYS).feed(u)[-1] == HEAD(u))


def _count_pops() -> list[str]:
    random, stack, pops, deepest = Random(0), ExtremumStack(), 0, 0
    for _ in range(samples := 50_000):
        before = stack.depth
        stack.push(random.randrange(1024))
        pops, deepest = pops + before + 1 - stack.depth, max(deepest, stack.depth)
    return [
        f"Measured on {samples:,} random samples of 1,024 levels: {pops:,} pops, depth {deepest}."
    ]


CLAIMS = [
    entry("stack-equals-relays-bounded", STATED)(stack_equals_relays(length=range(1, 8))),
    entry("stack-equals-relays", DERIVED)(stack_induction()),
    entry("everett-sum", KNOWN)(everett_induction()),
    head_reads_stack,
    rewriting,
    congruency,
    sufficient,
    both_sufficient,
    minimal,
    streaming,
    note(
        "inference-cost",
        STATED,
        "Inference on n samples costs O(n log n).",
        "Argued: true, and loose. Each sample is pushed once, popped at most once and placed among "
        "L thresholds by binary search, so a head costs O(n log L) after an O(L²) table.",
        measure=_count_pops,
    ),
]
