"""Every claim that a file makes while it loads, so that none is lost with its name."""

import re
import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from types import FrameType
from typing import Any

from attnproof.verify.runtime.neighbourhood import is_users_code

NAME = "__attnproof_claims__"  # among the file's globals


class Made:
    """In the order of their making. `spent` are those that the file decided or made others of."""

    def __init__(self) -> None:
        self.claims: list[Any] = []
        self.spent: list[Any] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Made, ()

    def besides(self, accounted_for: Iterable[object]) -> list[Any]:
        parts = [part for claim in self.claims for part in claim.parts()]
        known = {*map(id, (*accounted_for, *self.spent, *parts))}
        return [claim for claim in self.claims if id(claim) not in known]


def made_by(names: Mapping[str, Any]) -> Made:
    return names.get(NAME) or Made()


def loading() -> Made:
    """The record of the file whose top level is running. A script keeps its own claims."""
    frame: FrameType | None = sys._getframe()
    while frame and not (frame.f_code.co_name == "<module>" and "__file__" in frame.f_globals):
        frame = frame.f_back
    if frame is None or frame.f_globals.get("__name__") == "__main__":
        return Made()
    names = frame.f_globals
    made: Made = names.setdefault(NAME, Made()) if is_users_code(names) else Made()
    return made


def numbered(claims: Iterable[Any]) -> dict[str, Any]:
    """Keys for claims that no variable names."""
    counts, found = Counter[str](), {}
    for claim in claims:
        name = re.sub(r"\W+", "_", claim.name).strip("_")
        counts[name] += 1
        found[f"{name}#{counts[name]}"] = claim
    return found
