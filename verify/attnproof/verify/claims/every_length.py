"""A claim about words, taken at every length at once."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import cached_property
from random import Random
from typing import TYPE_CHECKING, Any

from attnproof.models.errors import InputError
from attnproof.verify.claims.claim import Claim
from attnproof.verify.problems.problem import Point, Problem, ProblemWithoutInputs, Replay, Size
from attnproof.verify.problems.sizes import AllLengths, SizeRequest, asks_for_all, requested
from attnproof.verify.runtime.limits import LimitError, NotApplicableError

if TYPE_CHECKING:
    from attnproof.verify.streams.statement import Statement

_LONGEST_TRACED = 4
_SPOT_LENGTHS = (0, 5, 1, 11, 2, 3, 7, 4)  # above the least


def wants_every_length(claim: Claim, request: SizeRequest) -> bool:
    own = any(isinstance(values, AllLengths) for values in claim.sizes.values())
    return bool(claim.sizes) and (asks_for_all(request) or (own and not requested(request)))


def at_every_length(claim: Claim, request: SizeRequest) -> Claim:
    """The claim for all lengths, if it or the request asks for that."""
    return EveryLength(claim) if wants_every_length(claim, request) else claim


class EveryLength(Claim):
    """`bounded`, at its least length and every greater one."""

    def __init__(self, bounded: Claim) -> None:
        self.bounded, self.sizes = bounded, {}
        self.least = min(bounded.instances()[0].values())
        inputs = f"{bounded.about.inputs}, of length {self.least} or more"
        self.about = replace(bounded.about, inputs=inputs, all_sizes=True)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        with super().in_use(), self.bounded.in_use():
            yield

    def problem(self, size: Size) -> Problem:
        if [*self.bounded.sizes] != ["length"]:
            raise LimitError(
                f"--size all is for a claim with one length, and this has {[*self.bounded.sizes]}; "
                "length_of() ties two sequences together"
            )
        return EveryLengthProblem(self.bounded, self.least)

    def locate(self, size: Size, shown: Any) -> tuple[Problem, Point]:
        return self.bounded.locate(size, shown)


class EveryLengthProblem(ProblemWithoutInputs):
    """A counterexample belongs to `at(length)`, the ordinary problem of its length."""

    def __init__(self, claim: Claim, least: int) -> None:
        super().__init__("an input belongs to one length")
        self.claim, self.least, self.refute_all = claim, least, False
        self._problems: dict[int, Problem] = {}
        self._long: dict[int, Problem] = {}
        self.lemma_proofs: list[Any] = []
        self.progress: dict[object, Any] = {}  # what the methods keep from one turn to the next
        # A fault in the claim itself is an error here, as at any one length.
        self.at(least)

    def at(self, length: int) -> Problem:
        if length not in self._problems:
            problem = self.claim.problem(dict.fromkeys(self.claim.sizes, length))
            self._problems[length] = (self.refute_all and problem.contradiction()) or problem
        return self._problems[length]

    def for_replay(self, length: int) -> Problem:
        """As `at`, without the cost of a long symbolic word."""
        from attnproof.verify.claims.open_claims import replaying

        if length <= _LONGEST_TRACED or self.refute_all:
            return self.at(length)
        if length not in self._long:
            self._long[length] = replaying(self.claim, length) or self.at(length)
        return self._long[length]

    @cached_property
    def _traced(self) -> tuple[list[Statement], tuple[str, ...]] | str:
        from attnproof.verify.claims.open_claims import traced

        try:
            return traced(self.claim, self.least, refute_all=self.refute_all)
        except (InputError, NotApplicableError) as error:
            return str(error).partition(". To run ordinary Python")[0]

    @property
    def obstacle(self) -> str | None:
        """Why the claim cannot be stated for an unknown length."""
        return self._traced if isinstance(self._traced, str) else None

    @property
    def statements(self) -> list[Statement]:
        """Those of the claim's lemmas, and then its own. Each takes the earlier ones for true."""
        if isinstance(self._traced, str):
            raise NotApplicableError(self._traced)
        return self._traced[0]

    @property
    def statement(self) -> Statement:
        """The first that is not yet proved."""
        return self.statements[len(self.lemma_proofs)]

    @property
    def assumption_texts(self) -> tuple[str, ...]:
        return () if isinstance(self._traced, str) else self._traced[1]

    def point(self, rows: Sequence[Mapping[str, Any]], constants: Mapping[str, Any]) -> Point:
        """From the statement's inputs at each token, and its parameters."""
        from attnproof.verify.claims.open_claims import point_of

        return point_of(self.claim, rows, constants)

    def spot_checks(self, random: Random) -> Iterator[Replay]:
        for extra in _SPOT_LENGTHS:
            problem = self.for_replay(self.least + extra)
            yield problem.replay(problem.sample(random))

    def contradiction(self) -> Problem | None:
        if not self.assumption_texts:
            return None
        other = copy(self)
        other.refute_all, other._problems, other.progress = True, {}, {}
        other.lemma_proofs = []
        del other._traced
        return other
