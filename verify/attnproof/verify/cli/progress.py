"""Progress on standard error, for work that takes more than a moment."""

import time
from datetime import timedelta

import click

from attnproof.verify.report.terminal import printable
from attnproof.verify.runtime.work import Progress

_QUIET_SECONDS = 2.0
_UNEVEN = 4  # a part that takes this many times the mean shows that the mean predicts nothing


class ProgressPrinter:
    def __init__(self) -> None:
        self._shown_at = time.monotonic()
        self._first: tuple[Progress, float] | None = None  # of the current activity
        self._done, self._advanced_at, self._longest_wait = 0, 0.0, 0.0

    def __call__(self, progress: Progress) -> None:
        now = time.monotonic()
        if self._first is None or not _same_activity(self._first[0], progress):
            self._first, self._advanced_at, self._longest_wait = (progress, now), now, 0.0
        self._longest_wait = max(self._longest_wait, now - self._advanced_at)
        if progress.done != self._done:
            self._done, self._advanced_at = progress.done or 0, now
        if now - self._shown_at < _QUIET_SECONDS:
            return
        self._shown_at = now
        text = f"{progress.label}: {progress.activity}"
        if progress.done is not None and progress.total:
            first, since = self._first
            text += f", {progress.done:,} of {progress.total:,} done"
            if progress.more:
                text += " in this round; more rounds may follow"
            elif (advanced := progress.done - (first.done or 0)) > 0:
                each = (self._advanced_at - since) / advanced
                if self._longest_wait <= max(_UNEVEN * each, 1):
                    left = min(each * (progress.total - progress.done), 1e12)
                    text += f", about {timedelta(seconds=round(left))} left"
                else:
                    text += "; the parts differ too much to tell how long the rest will take"
        click.echo(printable(text), err=True)


def _same_activity(a: Progress, b: Progress) -> bool:
    return (a.label, a.activity, a.total) == (b.label, b.activity, b.total)
