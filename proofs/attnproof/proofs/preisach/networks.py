"""Seeded PAL-transformers without position encoding, for claims that are tried on a family."""

from functools import cache
from itertools import combinations
from random import Random

from attnproof.models import Relay, Term, Transformer, any_of
from attnproof.models.preisach import Mlp, PalHead, PalLayer, pal_transformer

LEVELS = (0, 1, 2)
_WIDTH = 2


@cache
def seeded_network(seed: int, depth: int) -> Transformer:
    """Over the letters 0, 1 and 2, with two heads and a ReLU network in each layer."""
    random = Random(seed)

    def matrix(rows: int) -> list[list[int]]:
        return [[random.choice((-1, 0, 1, 1)) for _ in range(_WIDTH)] for _ in range(rows)]

    def head() -> PalHead:
        beta = random.randint(-1, 1)
        relay = Relay(beta + random.randint(2, 3), beta, random.choice((-1, 1, 2)))
        return PalHead([[1, random.randint(-1, 1)]], [relay], matrix(1)[0])

    layers = [
        PalLayer([head(), head()], Mlp(matrix(_WIDTH), [0, -1], matrix(_WIDTH)))
        for _ in range(depth)
    ]
    embedding = {x: [x, random.randint(-1, 1)] for x in LEVELS}
    return pal_transformer(
        layers, embedding=embedding, readout=[[1, 2]], at="last", name=f"network-{seed}"
    )


def remembers(network: Transformer) -> Term:
    """Inside a claim: an earlier token can change the output. Dead heads would be invariant too."""
    return any_of(
        network([a, c]) != network([b, c]) for a, b in combinations(LEVELS, 2) for c in LEVELS
    )
