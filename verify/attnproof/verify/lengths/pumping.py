"""Long words with a pattern: u, then v many times, then x; or equal runs of each token."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from math import ceil
from typing import NamedTuple

REPEATS = (24, 96, 384, 1536)


class Family(NamedTuple):
    """Tokens are given by their places in an alphabet."""

    head: tuple[int, ...]
    block: tuple[int, ...]
    tail: tuple[int, ...]
    in_runs: bool = False  # each token of the block is repeated in its place, as in a a b b

    def word(self, repeats: int) -> tuple[int, ...]:
        runs = tuple(token for token in self.block for _ in range(repeats))
        return self.head + (runs if self.in_runs else self.block * repeats) + self.tail

    def of_length(self, length: int) -> tuple[int, ...]:
        """The last block is cut short if need be."""
        body = self._replace(tail=()).word(ceil(length / len(self.block)))
        return body[: length - len(self.tail)] + self.tail


def families(letters: int) -> Iterator[Family]:
    """Those with the least to write come first, and no block is a power of a shorter one."""

    def words(length: int) -> Iterator[tuple[int, ...]]:
        return product(range(letters), repeat=length)

    if letters > 1:
        for extra in (0, 1):
            yield Family((), tuple(range(letters)), (letters - 1,) * extra, in_runs=True)
    shapes = [
        (0, 1, 0),
        (0, 1, 1),
        (1, 1, 0),
        (0, 2, 0),
        (1, 1, 1),
        (2, 1, 1),
        (0, 2, 1),
        (1, 2, 0),
        (1, 2, 1),
    ]
    for sizes in shapes:
        for head, block, tail in product(*map(words, sizes)):
            repeats_itself = len(block) > 1 and len(set(block)) == 1
            if not (repeats_itself or head == block or tail == block):
                yield Family(head, block, tail)


def fewest_repeats(family: Family, repeats: int, fails: Callable[[Sequence[int]], bool]) -> int:
    """By halving, from a number that fails. A smaller one may still exist."""
    passing = 0
    while passing + 1 < repeats:
        middle = (passing + repeats) // 2
        passing, repeats = (passing, middle) if fails(family.word(middle)) else (middle, repeats)
    return repeats
