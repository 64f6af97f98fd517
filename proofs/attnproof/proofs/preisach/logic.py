"""PAL and logic. The paper's own logic was not available: EFO here is our reconstruction."""

from collections.abc import Sequence
from functools import cache
from itertools import starmap
from random import Random
from typing import Any

from attnproof.models import Term, Transformer, all_of, where
from attnproof.models.preisach import (
    Decoder,
    Mlp,
    PalHead,
    PalLayer,
    latches,
    pal,
    pal_transformer,
    same_turning_word,
    saw_a_one,
    total_variation,
    triangle,
)
from attnproof.models.preisach.logic import (
    Expression,
    compile_formula,
    evaluate,
    pal_to_efo,
    pal_to_since,
)
from attnproof.proofs.preisach.entries import DERIVED, OPPOSES, SUPPORTS, entry
from attnproof.proofs.preisach.networks import LEVELS, remembers, seeded_network
from attnproof.verify import Claim, assume, claim, reals, words

Signal = Sequence[Term]

RELAYS = "relay(3, 1) and not latch(5) or 2 * [relay(2, 0)] - [relay(4, 2)] >= 3/2"
CHAIN = "exists x: u(x) >= 2 and exists y: x < y and u(y) <= 0 and exists z: y < z and u(z) >= 1"
LIVE = "sum(x: live(x) and exists y: live(y) and y < x and u(y) > u(x), 2 * u(x) + 1)"
ORDER = "forall x: u(x) >= 2 -> exists y: y > x and u(y) = 1"
SECOND = "exists x: sum(y: y < x, 1) = 1 and u(x) >= 1"
VARIATION = (
    "sum(x: true, sum(y: x < y and not (exists z: x < z and z < y), "
    "[u(x) < u(y)] * (u(y) - u(x)) + [u(y) < u(x)] * (u(x) - u(y))))"
)
# Seeds at which the answer depends on more than the last token, as at many it does not.
FORMULA_SEEDS = (0, 1, 3, 5, 9, 10, 11, 12, 13, 14, 15, 22)
READ_BACK = ((1, 1), (6, 1), (4, 2), (8, 2))  # each with its depth
PUMPED = ((1, 1), (6, 1), (25, 2), (52, 2), (6, 3), (7, 3))  # the deeper ones need a second repeat


@cache
def compiled(text: str, on_grid: bool = False) -> Transformer:
    return compile_formula(text, LEVELS if on_grid else None)


def compiles(text: str, how: str, *, on_grid: bool) -> Claim:
    @claim(u=words(LEVELS, length="all") if on_grid else reals(length="all"))
    def agrees(u: Signal) -> Any:
        return compiled(text, on_grid)(u) == evaluate(text, u)

    return agrees.described(statement=f"{how}, a PAL model equals `{text}`.")


@cache
def _read_back() -> list[tuple[Transformer, Expression]]:
    relays = (*triangle(range(3), lambda alpha, beta: alpha + 2 * beta), *latches([2], -3))
    heads = [
        PalHead([[1, 0, 0]], relays, [0, 1, 0]),
        PalHead([[-2, 0, 0]], relays[:2], [0, 0, 1], [3]),
    ]
    mlp = Mlp([[0, 1, -1], [0, -1, 2]], [-1, 1], [[0, 0], [2, -1], [0, 1]])
    layer = pal_transformer(
        [PalLayer(heads, mlp)], embedding=[[1], [0], [0]], readout=[[0, 1, 1]], at="last"
    )
    head = pal(relays, at="last")
    return [(layer, pal_to_efo(layer)), (head, pal_to_efo(head, only_live=True))]


@entry("pal-to-efo", DERIVED)
@claim(u=reals(length=range(1, 5)))
def back_to_efo(u: Signal) -> Term:
    """The EFO terms read back from two models equal their outputs: a layer of two heads on the raw
    signal with a ReLU network, and one head, with every variable restricted to live positions."""
    return all_of(model(u) == evaluate(term, u) for model, term in _read_back())


@entry(
    "pal-beyond-efo",
    OPPOSES,
    "Argued: an EFO sentence depends only on the turning word, and by preisach/transformer-is-rate-"
    'independent this query does not. So "bounded-depth PAL is contained in EFO", as written here, '
    "is false for our EFO.",
)
@claim(w=words(LEVELS, length="all"))
def beyond_efo(w: Any) -> Any:
    """A two-layer PAL-transformer outputs whether some token equals 1."""
    return saw_a_one()(w) == where(w.count(1) > 0, 1, 0)


@entry(
    "efo-beyond-pal",
    OPPOSES,
    "Argued: total variation grows with every period of a signal, and by preisach/pumping the "
    'output of PAL does not. So "EFO is contained in bounded-depth PAL", as written here, is false '
    "for our EFO.",
)
@claim(u=reals(length=range(1, 6)))
def beyond_pal(u: Signal) -> Any:
    """An EFO term, the sum of |u(x) - u(y)| over neighbouring extrema, is the total variation."""
    return evaluate(VARIATION, u) == total_variation(u)


@entry(
    "pumping", DERIVED, "Argued for every such network: each layer settles after one more period."
)
@claim(w=words(LEVELS, length=range(1, 4)))
def pumping(w: Signal) -> Term:
    """Six seeded PAL-transformers of depth d = 1, 2 or 3, which have memory but no position
    encoding, give the same last output on d repeats of a word as on d + 1."""
    networks = [(seeded_network(seed, depth), depth) for seed, depth in PUMPED]
    return all_of(remembers(net) & (net([*w] * d) == net([*w] * (d + 1))) for net, d in networks)


@entry("positions-by-aggregation", SUPPORTS)
@claim(u=reals(length=range(2, 9)))
def by_aggregation(u: Signal) -> Any:
    """In first-order logic with aggregation over all positions, the sentence
    `exists x: sum(y: y < x, 1) = 1 and u(x) >= 1` says that the second sample is at least 1."""
    return evaluate(SECOND, u, over="positions") == (u[1] >= 1)


@entry("positions-by-efo", DERIVED, nearest="positions-by-aggregation")
@claim(u=words((0, 1), length=range(2, 4)), v=words((0, 1), length=range(2, 4)))
def by_efo(u: Signal, v: Signal) -> Term:
    """Some EFO sentence says that the second sample is at least 1. Checked through what that would
    require: the query has the same answer on any two signals with the same turning word."""
    assume(same_turning_word(u, v))
    return (u[1] >= 1) == (v[1] >= 1)


def seeded_since_formula(random: Random, depth: int) -> str:
    if not depth:
        return random.choice(("u >= 1", "u >= 2", "u <= 0", "u <= 1", "u = 1"))
    left, right = (
        seeded_since_formula(random, random.randrange(depth) if k else depth - 1) for k in (0, 1)
    )
    sign, operator = random.choice(("", "not ")), random.choice(("since", "since", "and", "or"))
    return f"{sign}({left}) {operator} ({right})"


@entry(
    "since-to-pal",
    DERIVED,
    "Argued for every formula: `p since q` is the relay (2, 0) on the signal p + 2q.",
)
@claim(w=words(LEVELS, length="all"))
def since_to_pal(w: Signal) -> Term:
    """Twelve seeded formulas of Since logic, nested three deep, equal their compiled models."""
    texts = [seeded_since_formula(Random(seed), 3) for seed in FORMULA_SEEDS]
    return all_of(compiled(text, True)(w) == evaluate(text, w) for text in texts)


@cache
def _as_since(seed: int, depth: int) -> tuple[Transformer, Any, Expression]:
    network = seeded_network(seed, depth)
    decoder = Decoder(network)
    *_, output = map(decoder.step, (2, 0, 1))
    return network, output, pal_to_since(network, output)


@entry(
    "pal-to-since",
    DERIVED,
    "Argued for every network: a relay is `signal > beta since signal >= alpha`. So over a finite "
    "alphabet, PAL without position encoding or feedback defines exactly Since logic.",
)
@claim(w=words(LEVELS, length="all"))
def back_to_since(w: Signal) -> Term:
    """For four seeded PAL-transformers of depth 1 and 2, the Since formula read back from each
    holds exactly where the network gives the output that it gives on (2, 0, 1)."""
    return all_of(
        (net(w) == output) == evaluate(formula, w)
        for net, output, formula in starmap(_as_since, READ_BACK)
    )


CLAIMS = [
    entry("efo-relays-to-pal", DERIVED)(compiles(RELAYS, "With one layer", on_grid=False)),
    entry("efo-chain-to-pal", DERIVED)(
        compiles(CHAIN, "With three layers of latches", on_grid=False)
    ),
    entry("efo-live-to-pal", DERIVED)(
        compiles(LIVE, "With one head and a lookup network", on_grid=True)
    ),
    entry("efo-order-to-pal", DERIVED)(
        compiles(ORDER, "Compiled through Since logic", on_grid=True)
    ),
    back_to_efo,
    beyond_efo,
    beyond_pal,
    pumping,
    by_aggregation,
    by_efo,
    since_to_pal,
    back_to_since,
]
