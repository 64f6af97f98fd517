"""The words on which number formats are tried: all of them, or a sample balanced by outcome."""

from collections.abc import Callable, Hashable
from itertools import combinations, product
from random import Random
from typing import TypeAlias

import numpy as np

Indices: TypeAlias = tuple[int, ...]  # a word, as the indices of its letters

MOST_LISTED = 2**16
_MOST_PAIRS = 2**24  # of positions, over all listed words
_SEED_WORDS = 4096
_RANDOM_WORDS = 64
_MOST_RUNS = 8192
_EACH_OUTCOME = 128
_MOST_OUTCOMES = 16  # past this, outputs are too varied for one to be rare by design
_TRIES = 24  # for each word that is wanted
_MOST_LETTERS_TRIED = 2**21


def can_list(letters: int, length: int) -> bool:
    count = letters ** min(length, 64)
    return bool(count <= 512 or (count <= MOST_LISTED and count * length**2 <= _MOST_PAIRS))


def trial_words(
    letters: int, length: int, seed: int, outcome: Callable[[Indices], Hashable]
) -> list[Indices]:
    """Where they cannot be listed: runs, random words, and as many as can be found of each outcome.

    With two letters, the runs give every count in every residue class of positions.
    """
    if can_list(letters, length):
        return list(product(range(letters), repeat=length))
    random = np.random.default_rng(seed)
    pairs = np.array([*combinations(range(letters), 2)])
    picks = np.arange(len(pairs) * (length + 1))
    if len(picks) > _MOST_RUNS:
        picks = np.sort(random.choice(picks, _MOST_RUNS, replace=False))
    ends, pair = np.divmod(picks, len(pairs))
    runs = np.where(np.arange(length) < ends[:, None], pairs[pair, 1:], pairs[pair, :1])
    shares = random.dirichlet(np.ones(letters), _RANDOM_WORDS)
    drawn = np.concatenate([runs, [random.choice(letters, length, p=p) for p in shares]])
    words = [tuple(word) for word in drawn.tolist()]
    return [*words, *_balancing(words, letters, length, Random(seed), outcome)]


def _balancing(
    words: list[Indices],
    letters: int,
    length: int,
    random: Random,
    outcome: Callable[[Indices], Hashable],
) -> list[Indices]:
    """More words of each rare outcome. Short words show which there are, and are grown."""
    have = _by_outcome(words, outcome)
    shorter = [n for n in range(1, min(length, 13)) if letters**n <= _SEED_WORDS]
    seeds = _by_outcome([w for n in shorter for w in product(range(letters), repeat=n)], outcome)
    if len(have.keys() | seeds.keys()) > _MOST_OUTCOMES:
        return []
    extra: list[Indices] = []
    for wanted in [key for key in {**seeds, **have} if key is not None]:
        pool = dict.fromkeys(have.get(wanted, ()))
        pieces, known = seeds.get(wanted, []), len(pool)
        for _ in range(min(_TRIES * _EACH_OUTCOME, _MOST_LETTERS_TRIED // length)):
            if len(pool) >= _EACH_OUTCOME:
                break
            varies = pool and (not pieces or random.random() < 0.5)
            word = _varied(random.choice([*pool]), letters, random) if varies else None
            word = word or _grown(pieces, length, random)
            if len(word) == length and outcome(word) == wanted:
                pool[word] = None
        extra += list(pool)[known:]
    return extra


def _by_outcome(
    words: list[Indices], outcome: Callable[[Indices], Hashable]
) -> dict[Hashable, list[Indices]]:
    groups: dict[Hashable, list[Indices]] = {}
    for word in words:
        groups.setdefault(outcome(word), []).append(word)
    return groups


def _grown(pieces: list[Indices], length: int, random: Random) -> Indices:
    """Short words put into one another, or one short word with each letter repeated."""
    word = random.choice(pieces)
    if length % len(word) == 0 and random.random() < 0.2:
        return tuple(x for x in word for _ in range(length // len(word)))
    while len(word) < length:
        room, at = length - len(word), random.randint(0, len(word))
        piece = random.choice(pieces)
        if len(piece) > room:
            piece = random.choice([x for x in pieces if len(x) <= room] or [piece[:room]])
        word = (*word[:at], *piece, *word[at:])
    return word


def _varied(word: Indices, letters: int, random: Random) -> Indices:
    """With one letter changed, two swapped, or a stretch moved."""
    i, j, k = sorted(random.randrange(len(word)) for _ in range(3))
    changed = list(word)
    match random.randrange(3):
        case 0:
            changed[j] = random.randrange(letters)
        case 1:
            changed[i], changed[k] = word[k], word[i]
        case _:
            changed[i : k + 1] = [*word[j : k + 1], *word[i:j]]
    return tuple(changed)
