"""PAL beside attention: rate independence, random access, and relays as attention."""

from collections.abc import Sequence
from typing import Any

from attnproof.models import Relay, Term, all_of, lookup
from attnproof.models.preisach import (
    pal,
    random_access,
    relay_by_attention,
    relay_is_on,
    same_turning_word,
    saw_a_one,
)
from attnproof.proofs.preisach.entries import DERIVED, OPPOSES, STATED, SUPPORTS, entry
from attnproof.proofs.preisach.networks import LEVELS, remembers, seeded_network
from attnproof.verify import assume, claim, integers, reals, words

Signal = Sequence[Term]

SAW_A_ONE = saw_a_one()
ONE_RELAY, ONE_HEAD = pal([Relay(6, 3)]), relay_by_attention(6, 3)


@entry("transformer-is-rate-independent", STATED, nearest="transformer-is-stutter-invariant")
@claim(u=words(LEVELS, length=3), v=words(LEVELS, length=3))
def rate_independent(u: Signal, v: Signal) -> Any:
    """A PAL-transformer without position encoding is rate independent. Checked for one with two
    layers, which latches on relu(u) - 2 relu(u - 1): words with the same turning word get the
    same output."""
    assume(same_turning_word(u, v))
    return SAW_A_ONE(u) == SAW_A_ONE(v)


@entry(
    "transformer-is-stutter-invariant",
    DERIVED,
    "Argued for every such network: by preisach/head-is-rate-independent, a repeated token only "
    "repeats each layer's vector.",
)
@claim(w=words(LEVELS, length=range(1, 5)))
def stutter_invariant(w: Signal) -> Term:
    """Repeating any one token does not change the last output of these PAL-transformers, which
    have memory but no position encoding:
    that two-layer network, and seeded ones of depth 1, 2 and 3."""
    networks = [SAW_A_ONE, *(seeded_network(depth, depth) for depth in (1, 2, 3))]
    same = [net([*w[: k + 1], *w[k:]]) == net(w) for net in networks for k in range(len(w))]
    return all_of([*same, *map(remembers, networks)])


@entry(
    "no-random-access",
    SUPPORTS,
    "Argued: so each layer maps vectors (a, a, b) and (a, b, b) to (a', a', b') and (a', b', b'). "
    "At any depth the last outputs agree, and PAL without position encoding cannot fetch token 2.",
)
@claim(a=reals(), b=reals(), alpha=reals(), beta=reals())
def no_random_access(a: Term, b: Term, alpha: Term, beta: Term) -> Term:
    """On the signal (a, b) a relay goes through the states r, which says whether a >= alpha, and s.
    So it goes through (r, r, s) on (a, a, b), and through (r, s, s) on (a, b, b)."""
    assume(alpha > beta)

    def after(*samples: Term) -> Term:
        return relay_is_on(samples, alpha, beta)

    first = all_of(r == (a >= alpha) for r in (after(a), after(a, a)))
    return first & all_of(after(a, x, b) == after(a, b) for x in (a, b))


@entry(
    "random-access-with-positions",
    OPPOSES,
    'Argued: the construction serves every length n, so "PAL with position encoding cannot fetch '
    'position p", as written here, is false given n relays. The encoding is ours, not sinusoidal.',
)
@claim(bits=integers(0, 1, length=range(1, 9)), p=integers(1))
def with_positions(bits: Signal, p: Term) -> Any:
    """With the position encoding ±2(n - t + 1), one layer of n relays outputs the bit at position
    p, which only the last token names."""
    assume(p <= len(bits))
    tokens = [*((bit, 0) for bit in bits[:-1]), (bits[-1], p)]
    return random_access(len(bits))(tokens) == lookup(p - 1, bits)


@entry(
    "relay-is-attention",
    OPPOSES,
    'Argued: so hard attention simulates any finite set of relays, and "PAL and transformers are '
    'incomparable", as written here, is false for those. The head needs a position-wise threshold '
    "test, which a ReLU network provides on a finite alphabet.",
)
@claim(u=reals(length="all"))
def relay_is_attention(u: Signal) -> Any:
    """One causal rightmost-hard attention head equals the relay (6, 3) at every position."""
    return ONE_HEAD(u) == ONE_RELAY(u)


CLAIMS = [
    rate_independent,
    stutter_invariant,
    no_random_access,
    with_positions,
    relay_is_attention,
]
