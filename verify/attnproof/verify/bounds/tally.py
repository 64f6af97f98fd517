"""How many inputs are known to fail or not to, and where the failures lie."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from attnproof.verify.bounds.by_specification import BySpecification
from attnproof.verify.bounds.expectations import Specified
from attnproof.verify.bounds.kernel import Ints

_MOST_TIES = 8  # in one batch; after these, the plain executor is unlikely to do better


@dataclass
class Tally:
    """Words are tuples of indices into the alphabet. Tallies of disjoint sets add up."""

    kept: int  # examples
    right: int = 0  # with no wrong output
    wrong: int = 0
    tied: int = 0  # tried at every precision, and still open or undefined
    free: int = 0  # among the right ones, those of which nothing is wanted
    examples: list[tuple[int, ...]] = field(default_factory=list)  # the first that were found
    by_token: dict[tuple[int, int], int] = field(default_factory=dict)  # by position and letter
    by_output: dict[int, int] = field(default_factory=dict)
    located: int = 0  # the failures that `by_token` counts

    def add(self, other: Tally) -> None:
        for name in ("right", "wrong", "tied", "free", "located"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        for name in ("by_token", "by_output"):
            own = getattr(self, name)
            own.update({k: own.get(k, 0) + n for k, n in getattr(other, name).items()})
        self.examples = sorted({*self.examples, *other.examples})[: self.kept]


def tally_of(problem: Specified, judge: BySpecification, words: Ints, kept: int) -> Tally:
    """Inputs that the bounds leave open go to the plain executor."""
    holds, fails, wrong, free, _ = judge.outcomes(words)
    ties = 0
    for lane in np.flatnonzero(~holds & ~fails).tolist():
        status = problem.replay(tuple(words[lane].tolist())).status
        holds[lane], fails[lane] = status in ("holds", "excluded"), status == "fails"
        if (ties := ties + (status == "undecided")) == _MOST_TIES:
            break
    failing = words[fails]
    first = failing[np.lexsort(failing.T[::-1])[:kept]] if words.shape[1] else failing
    counts = (np.bincount(column).tolist() for column in failing.T)
    return Tally(
        kept,
        right=int(holds.sum()),
        wrong=len(failing),
        tied=int((~holds & ~fails).sum()),
        free=int((holds & free.all(axis=1)).sum()),
        examples=[*map(tuple, first.tolist())],
        by_token={(i, k): n for i, row in enumerate(counts) for k, n in enumerate(row) if n},
        by_output={i: n for i, n in enumerate(wrong.sum(axis=0).tolist()) if n},
        located=len(failing),
    )
