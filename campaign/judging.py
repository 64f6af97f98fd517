"""Puts one case to every method, and holds each raw finding against brute force.

The engine's replays and spot checks take no part, since they could hide a method's mistake.
"""

import traceback
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, TypeAlias, TypeVar

from attnproof.models import clock
from attnproof.verify.engine.method import Candidate, Finding, Holds, Method, Open
from attnproof.verify.engine.portfolio import all_methods
from attnproof.verify.problems.exact_json import to_json
from attnproof.verify.runtime.limits import LimitError, NotApplicableError
from attnproof.verify.runtime.settings import Settings
from attnproof.verify.runtime.work import Work
from campaign.case import Case, Input, Status

R = TypeVar("R")

Outcome: TypeAlias = Literal[
    "proved", "refuted", "unknown", "not applicable", "false proof", "false counterexample", "crash"
]
Truth: TypeAlias = Literal["true", "false", "tied or undefined", "unsure"]
# What came of a method's turn: a finding, a refusal, or the text of a traceback.
Attempt: TypeAlias = Finding | NotApplicableError | str

DISAGREEMENTS = ("false proof", "false counterexample", "crash")
OUT_OF_TIME = Open("timed out")
_BARS_A_PROOF = ("fails", "undefined", "tie")
_WALL_SECONDS = 600


@dataclass(frozen=True)
class Judgement:
    method: str
    outcome: Outcome
    detail: str = ""


@dataclass(frozen=True)
class Result:
    index: int
    family: str
    truth: Truth
    exhaustive: bool
    features: tuple[str, ...]
    judgements: tuple[Judgement, ...]
    tally: Counter[str]

    @property
    def disagreements(self) -> list[Judgement]:
        return [each for each in self.judgements if each.outcome in DISAGREEMENTS]

    @property
    def decided(self) -> bool:
        return any(each.outcome in ("proved", "refuted") for each in self.judgements)


class _InProcess(Work):
    """A fork for each query would cost more than the query. The runner enforces the limit."""

    def bounded(self, job: Callable[[], R]) -> R:
        return job()


def label(method: Method[Any]) -> str:
    """Names are shared, so the class is given too."""
    return f"{method.name} ({type(method).__name__})"


def methods_for(case: Case, names: Collection[str]) -> list[Method[Any]]:
    """The solver goes first: it overruns most often, and the case then starts again."""
    ordered = sorted(all_methods(), key=lambda method: method.name != "z3")
    chosen = [method for method in ordered if not names or method.name in names]
    chosen = [method for method in chosen if not case.methods or method.name in case.methods]
    return [method for method in chosen if isinstance(case.problem, method.decides)]


def share_replays(case: Case) -> None:
    """Several methods replay or sample inputs. Let them share the runs, and brute force's."""
    problem: Any = case.problem
    problem.replay = cache(problem.replay)
    if points := [point for owner, point in case.inputs if owner is problem]:
        problem.sample = lambda random: random.choice(points)


def attempt(method: Method[Any], case: Case, settings: Settings, tally: Counter[str]) -> Attempt:
    work = _InProcess(settings, clock.now() + _WALL_SECONDS, "a campaign case", tally=tally)
    try:
        method.estimate(case.problem)
        return method.decide(case.problem, work)
    except NotApplicableError as refusal:
        return refusal
    except LimitError as limit:
        return Open(str(limit))
    except Exception:
        return traceback.format_exc()


def judge(case: Case, attempts: dict[str, Attempt]) -> tuple[Truth, tuple[Judgement, ...]]:
    """Where inputs are too many to list, one method's counterexample also tests another's proof."""
    offered = [_input(case, found) for found in attempts.values() if isinstance(found, Candidate)]
    inputs = [*case.inputs, *(each for each in offered if each[0].contains(each[1]))]
    obstacle, statuses = None, set[Status]()
    for each in inputs:
        statuses.add(status := case.status(*each))
        if status in _BARS_A_PROOF:
            obstacle = f"brute force finds {status!r} on {_shown(each)}"
        if status == "fails":
            break
    truth: Truth = "unsure" if "unsure" in statuses else "true"
    if obstacle is not None:
        truth = "false" if "fails" in statuses else "tied or undefined"
    return truth, tuple(
        Judgement(method, *_outcome(case, found, obstacle)) for method, found in attempts.items()
    )


def _input(case: Case, found: Candidate) -> Input:
    return found.problem or case.problem, found.point


def _shown(given: Input) -> Any:
    return to_json(given[0].input_at(given[1]))


def _outcome(case: Case, found: Attempt, obstacle: str | None) -> tuple[Outcome, str]:
    match found:
        case str():
            return "crash", found
        case NotApplicableError():
            return "not applicable", str(found)
        case Open():
            return "unknown", found.reason
        case Holds():
            return ("proved", "") if obstacle is None else ("false proof", obstacle)
    problem, point = given = _input(case, found)
    if not problem.contains(point):
        return "false counterexample", f"{point} lies outside the claim"
    status, replayed = case.status(problem, point), problem.replay(point).status
    detail = f"on {_shown(given)}, brute force finds {status!r} and a replay {replayed!r}"
    passes = {status, replayed} & {"holds", "excluded"}
    if (passes and found.certain) or (replayed == "fails" and status not in ("fails", "unsure")):
        return "false counterexample", detail
    return "refuted" if replayed == "fails" else "unknown", detail
