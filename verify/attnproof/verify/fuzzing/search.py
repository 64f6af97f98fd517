"""Draws inputs with Hypothesis and replays each. Runs in a child process only."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from random import Random
from typing import TypeVar

import hypothesis
from hypothesis import strategies as st
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.errors import Unsatisfiable
from hypothesis.internal.conjecture import providers

from attnproof.models import clock
from attnproof.verify.claims.claim import Claim
from attnproof.verify.claims.function import FunctionProblem
from attnproof.verify.claims.open_claims import spaces_of
from attnproof.verify.engine.shrink import shrunk_witness
from attnproof.verify.engine.verdict import Witness
from attnproof.verify.fuzzing.descent import descend
from attnproof.verify.fuzzing.tally import Tally, Update
from attnproof.verify.lengths.pumping import families
from attnproof.verify.problems.judge import judge
from attnproof.verify.problems.problem import Point, Problem, Replay, Size
from attnproof.verify.problems.spaces import Words
from attnproof.verify.report.wording import brief
from attnproof.verify.runtime.work import Work
from attnproof.verify.strategies.inputs import points

R = TypeVar("R")

_SHRINK_SECONDS = 10.0
_DESCENTS = 3
_LONG = 16


class _FailedError(Exception):
    """Tells Hypothesis that this example is one to shrink."""


class _Leave(BaseException):
    """Gets past Hypothesis, which would take an ordinary error for a counterexample."""


def confine_hypothesis(home: str) -> None:
    """Keep its files out of the user's folder, and loaded modules out of its draws."""
    set_hypothesis_home_dir(home)
    # It would parse every loaded local module for constants to try, at a second or so a claim.
    vars(providers)["is_local_module_file"] = lambda path: False


def _margin_of_goal(problem: Problem, point: Point) -> float | None:
    """On a concrete input, a claim that calls no model folds to True and loses its margin."""
    if not isinstance(problem, FunctionProblem) or problem.trace is None or problem.calls:
        return None
    values = {v.name: x for v, x in zip(problem.variables, point, strict=True)}
    return judge(problem.trace, values).margin


@dataclass
class _Instance:
    problem: Problem
    points: st.SearchStrategy[Point]
    tally: Tally = field(default_factory=Tally)
    seen: dict[Point, tuple[str, float | None]] = field(default_factory=dict)


class Search:
    """Every tally and witness goes to `send` at once, so that a deadline loses none."""

    def __init__(
        self, claim: Claim, sizes: Sequence[Size], work: Work, send: Callable[[Update], None]
    ) -> None:
        self.claim, self.sizes, self.work, self.send = claim, sizes, work, send
        self._instances: dict[int, _Instance] = {}
        self._failure: tuple[int, Point, Replay] | None = None
        self._stop = math.inf

    def run(self, examples: int, drawn: int) -> None:
        """Draws from the first `drawn` sizes. After a failure, smaller ones get their own turn."""
        below = drawn
        while below and (failure := self._round(below, examples)) is not None:
            below, point, replay = failure
            problem = self._instance(below).problem
            self.send(Update(below, shrunk_witness(problem, point, replay, self.work.remaining)))
        if below == drawn:
            self._try_patterns(range(drawn - 1, len(self.sizes)), examples // 2)

    def _try_patterns(self, places: Sequence[int], budget: int) -> None:
        """Words u v v ... v x, which random draws never make at a great length."""
        space, *others = [*spaces_of(self.claim).values(), None]
        if len(others) != 1 or not isinstance(space, Words):
            return
        for place in places:
            length = self.sizes[place]["length"]
            for family in islice(families(len(space.alphabet)), budget * (length >= _LONG)):
                self.work.progress("trying patterns")
                if self.work.remaining < self.work.settings.timeout / 2:
                    return
                if self._try(place, family.of_length(length))[0] == "fails":
                    return

    def _round(self, below: int, examples: int) -> tuple[int, Point, Replay] | None:
        self._failure, self._stop, drawn = None, math.inf, 0

        @hypothesis.seed(self.work.settings.seed)
        @hypothesis.settings(
            max_examples=examples,
            database=None,
            deadline=None,
            derandomize=False,
            phases=[hypothesis.Phase.generate, hypothesis.Phase.target, hypothesis.Phase.shrink],
            report_multiple_bugs=False,
            suppress_health_check=list(hypothesis.HealthCheck),
            verbosity=hypothesis.Verbosity.quiet,
        )
        @hypothesis.given(st.data())
        def attempt(data: st.DataObject) -> None:
            nonlocal drawn
            if clock.now() > self._stop:
                raise _Leave
            place = data.draw(st.integers(0, below - 1))
            point = data.draw(self._escaping(lambda: self._instance(place)).points)
            status, margin = self._escaping(lambda: self._try(place, point))
            drawn += 1
            self.work.progress("fuzzing", min(drawn, examples), examples)
            if status == "fails":
                raise _FailedError
            hypothesis.assume(status != "excluded")
            if margin is not None and math.isfinite(margin):
                hypothesis.target(-margin)

        try:
            with suppress(_FailedError, Unsatisfiable):
                attempt()
        except _Leave as leave:
            if leave.args:
                raise leave.args[0] from None
        if self._failure is None:
            self._descend(below, examples // 2)
        return self._failure

    def _descend(self, below: int, budget: int) -> None:
        """Hypothesis's own climb seldom gets through a strategy with this many branches."""
        margins = {
            (place, point): margin
            for place, instance in self._instances.items()
            for point, (status, margin) in instance.seen.items()
            if place < below and status == "holds" and margin is not None
        }
        if len(set(margins.values())) < 2:
            return
        left = iter(range(budget))

        def probe(place: int, point: Point) -> float | None:
            if self._failure is not None or next(left, None) is None:
                return None
            status, margin = self._try(place, point)
            return margin if status == "holds" and margin is not None else math.inf

        random = Random(self.work.settings.seed)
        for place, point in sorted(margins, key=margins.__getitem__)[:_DESCENTS]:
            descend(self._instances[place].problem.variables, point, partial(probe, place), random)

    @staticmethod
    def _escaping(step: Callable[[], R]) -> R:
        try:
            return step()
        except Exception as error:
            raise _Leave(error) from None

    def _instance(self, place: int) -> _Instance:
        if place not in self._instances:
            problem = self.claim.problem(self.sizes[place])
            self._instances[place] = _Instance(problem, points(problem))
        return self._instances[place]

    def _try(self, place: int, point: Point) -> tuple[str, float | None]:
        instance = self._instance(place)
        if point in instance.seen:
            return instance.seen[point]
        problem, started = instance.problem, clock.now()
        replay = problem.replay(point) if problem.contains(point) else Replay("excluded")
        if replay.status == "holds" and replay.margin is None:
            replay = replace(replay, margin=_margin_of_goal(problem, point))
        shown = brief(problem.input_at(point)) if replay.status == "undecided" else ""
        instance.tally.count(replay, shown, clock.now() - started)
        self.send(Update(place, instance.tally))
        if replay.status == "fails":
            if self._failure is None:
                self._stop = clock.now() + min(_SHRINK_SECONDS, self.work.remaining / 4)
                self.send(Update(place, Witness(problem.input_at(point), problem.size, replay)))
            if self._failure is None or place <= self._failure[0]:
                self._failure = place, point, replay
        else:
            instance.seen[point] = replay.status, replay.margin
        return replay.status, replay.margin
