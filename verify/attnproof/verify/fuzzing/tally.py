"""What the search has seen at one size."""

from dataclasses import dataclass
from typing import NamedTuple

from attnproof.verify.engine.verdict import SizeResult, Witness
from attnproof.verify.problems.problem import Replay, Size

METHOD = "hypothesis"


@dataclass
class Tally:
    """Counts of distinct inputs, and the first input of each kind that could not be judged."""

    held: int = 0
    excluded: int = 0
    undecided: int = 0
    seconds: float = 0.0
    margin: float | None = None
    undefined: str | None = None
    tie: str | None = None

    def count(self, replay: Replay, shown: str, seconds: float) -> None:
        self.seconds += seconds
        if replay.status == "holds":
            self.held += 1
            self.margin = min(
                (m for m in (self.margin, replay.margin) if m is not None), default=None
            )
        elif replay.status == "excluded":
            self.excluded += 1
        elif replay.status == "undecided":
            self.undecided += 1
            reason = f"{replay.reason} (on the input {shown})"
            if reason.startswith("undefined"):
                self.undefined = self.undefined or reason
            else:
                self.tie = self.tie or reason

    def result(self, size: Size) -> SizeResult:
        """An undefined value is a fault in the claim or the model, so it rules out `tested`."""
        return SizeResult(
            size,
            "unknown" if self.undefined else "tested",
            METHOD,
            self.seconds,
            self.undefined,
            ("attnproof's plain executor",),
            margin=self.margin,
            details={"inputs": self.held, "excluded": self.excluded, "undecided": self.undecided},
        )


class Update(NamedTuple):
    place: int  # among the sizes asked for
    content: Tally | Witness
