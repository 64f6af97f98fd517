"""Measures what the running method achieves, from the progress that it reports."""

import math
from datetime import timedelta

from attnproof.models import clock
from attnproof.verify.runtime.limits import LimitError, OutOfTimeError
from attnproof.verify.runtime.work import Progress

_LEAST_WATCHED_SECONDS = 1.0
_HOPELESS = 100  # times the time spent
_LONGEST_SHOWN_SECONDS = 3e9


class Headway:
    """Of the last method that began. It is judged by the later half of its time so far."""

    def __init__(self) -> None:
        self._begin("")

    def _begin(self, method: str) -> None:
        self._method, self._began = method, clock.now()
        self._shares: list[tuple[float, float]] = []  # each time, and the share done by then
        self._counted: object = None
        self._reports_inputs = False

    def observe(self, progress: Progress) -> None:
        if progress.decided is not None:
            self._reports_inputs = True
            self._note("inputs", progress.decided)
        elif progress.done is None:
            self._begin(progress.activity)
        elif progress.total and not progress.more and not self._reports_inputs:
            self._note((progress.activity, progress.total), progress.done / progress.total)

    def _note(self, counted: object, share: float) -> None:
        if counted != self._counted:
            self._counted, self._shares = counted, []
        if not self._shares or share > self._shares[-1][1]:
            self._shares.append((clock.now(), share))

    @property
    def seconds(self) -> float:
        return clock.now() - self._began

    @property
    def seconds_left(self) -> float | None:
        """At the recent rate. None where too little has been reported to tell."""
        now = clock.now()
        if not self._shares or now - self._shares[0][0] < _LEAST_WATCHED_SECONDS:
            return None
        middle, share = (self._shares[0][0] + now) / 2, self._shares[-1][1]
        gained = share - max(done for when, done in self._shares if when <= middle)
        if not gained:  # a method that only counts parts may be inside one long part
            return math.inf if self._reports_inputs else None
        return (1 - share) / gained * (now - middle)

    def lags(self, rival_seconds: float) -> bool:
        """Whether it has had a fair try, and a rival would finish sooner from the start."""
        tried = self._reports_inputs and self.seconds > rival_seconds / 4
        return tried and (self.seconds_left or 0) > rival_seconds

    def reason(self, limit: LimitError) -> str:
        """More time is advised only where it may help."""
        left = self.seconds_left
        if not isinstance(limit, OutOfTimeError) or left is None:
            return str(limit)
        if left < _HOPELESS * self.seconds:
            return f"{limit} (at its rate, this step needs about {_shown(left)} more)"
        pace = "was deciding next to nothing"
        if left < _LONGEST_SHOWN_SECONDS:
            pace = f"would need about {_shown(left)} more"
        return f"timed out, and {self._method} {pace}; try a smaller --size"


def _shown(seconds: float) -> str:
    return str(timedelta(seconds=math.ceil(seconds)))
