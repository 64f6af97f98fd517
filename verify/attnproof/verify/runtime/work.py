"""What a method may ask of its surroundings: time, progress, isolation and splitting."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from attnproof.models import clock
from attnproof.verify.runtime.journal import Journal
from attnproof.verify.runtime.limits import OutOfTimeError
from attnproof.verify.runtime.settings import Settings

P = TypeVar("P")
R = TypeVar("R")

_WORTH_SAVING_SECONDS = 0.5


@dataclass(frozen=True)
class Progress:
    label: str
    activity: str
    done: int | None = None
    total: int | None = None
    more: bool = False  # an unknown amount of work follows this total
    decided: float | None = None  # the share of the problem's inputs


def ignore(progress: Progress) -> None:
    pass


@dataclass(frozen=True)
class Work:
    settings: Settings
    deadline: float  # as `clock.now()` counts
    label: str = ""  # the claim and size
    send: Callable[[Progress], None] = ignore
    sliced: bool = False  # no watchdog stands behind this deadline
    journal: Journal | None = None
    in_pool: bool = False  # this is itself a part, so it must not open a pool
    tally: Counter[str] = field(default_factory=Counter)  # shared by copies; shown in details
    started: float = field(default_factory=clock.now)

    @classmethod
    def start(cls, settings: Settings | None = None) -> Work:
        settings = settings or Settings()
        return cls(settings, clock.now() + settings.timeout, sliced=True)

    def __getstate__(self) -> dict[str, object]:
        """Progress goes down this process's own pipe, so a copy elsewhere sends none."""
        return vars(self) | {"send": ignore}

    @property
    def remaining(self) -> float:
        return self.deadline - clock.now()

    @property
    def is_long(self) -> bool:
        return clock.now() - self.started >= _WORTH_SAVING_SECONDS

    def check_time(self) -> None:
        """Call this in every long loop, so that the next method gets its turn."""
        if self.remaining <= 0:
            raise OutOfTimeError

    def within(self, seconds: float) -> Work:
        if seconds >= self.remaining:
            return self
        return replace(self, deadline=clock.now() + seconds, sliced=True)

    def progress(
        self, activity: str, done: int | None = None, total: int | None = None, more: bool = False
    ) -> None:
        self.send(Progress(self.label, activity, done, total, more))

    def decided(self, share: float) -> None:
        """For a search. If it gains too little, this may raise `OutOfTimeError`."""
        self.send(Progress(self.label, f"{share:.3%} of the inputs decided", decided=share))

    def bounded(self, job: Callable[[], R]) -> R:
        """Run a job that cannot check the time itself, such as a solver. Its result must pickle."""
        self.check_time()
        if not self.sliced:
            return job()
        from attnproof.verify.runtime.isolation import run_isolated

        own = self.tally
        result, tally = run_isolated(lambda _: (job(), own), seconds=self.remaining)
        self.tally.update(tally - self.tally)
        return result

    def watched(self) -> Work:
        """For use inside a `bounded` job, where the deadline is already enforced."""
        return replace(self, sliced=False, send=ignore)

    def map(
        self,
        activity: str,
        task: Callable[[P], R],
        parts: Sequence[P],
        *,
        at_once: bool = False,
        more: bool = False,
    ) -> Generator[R, None, None]:
        """`task(part)` for every part, in order. This is the one way to split work.

        The parts may run in other processes or on other machines, or be read back from saved
        progress, so the task must be a pure function that cloudpickle can send, and must not use
        this object. Results are plain data. Aim at 0.1 to 2 seconds for a part. Leaving the loop
        early cancels the rest. Unless `at_once`, the first moments are spent in this process.
        With `more`, the parts may give rise to others, so no time to the end is shown.
        """
        from attnproof.verify.runtime.splitting import WARM_UP_SECONDS, Split

        return Split(self, activity, task, parts, more).results(0 if at_once else WARM_UP_SECONDS)
