"""Verdicts. `conclude` is the one place that makes a claim proved or refuted."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, NoReturn, TypeAlias, get_args

from attnproof.models.errors import InputError
from attnproof.models.phrases import plural
from attnproof.verify.problems.about import About
from attnproof.verify.problems.problem import Replay, Size
from attnproof.verify.problems.provenance import Imported

Kind: TypeAlias = Literal["proved", "refuted", "unknown", "tested", "noted"]
Basis: TypeAlias = Literal["given", "decided", "certified"]  # from the weakest up

_NO_SEARCH_BY_SIZE = ("hypothesis", "replay")


@dataclass(frozen=True)
class Witness:
    """An input that was shrunk, and that failed on the plain executor."""

    input: Any
    size: Size
    replay: Replay
    file: Path | None = None
    shortest: bool = False  # every smaller size that was asked for is proved
    certified: bool = False  # Lean accepted, in this run, that the claim fails on it

    def __post_init__(self) -> None:
        if self.replay.status != "fails":
            raise ValueError("a witness needs a replay that fails")

    @property
    def expected(self) -> Any:
        return self.replay.expected

    @property
    def actual(self) -> Any:
        return self.replay.actual


@dataclass(frozen=True)
class SizeResult:
    """`vacuous` means that no input of this size meets the assumptions."""

    size: Size
    status: Literal["proved", "refuted", "unknown", "vacuous", "tested"]
    method: str | None = None
    seconds: float = 0.0
    reason: str | None = None
    trusted: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()
    margin: float | None = None
    details: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    witness: Witness | None = None
    given: tuple[str, ...] = ()
    skipped: bool = False  # the specification left some output free
    imports: tuple[Imported, ...] = ()


@dataclass(frozen=True)
class Scope:
    """What a verdict covers."""

    all_sizes: bool
    sizes: str  # those that were proved (or tested), in words
    inputs: str
    numbers: str
    assumptions: tuple[str, ...]
    skipped: str | None = None  # the outputs that were not checked, in words


class NotProvedError(AssertionError):
    pass


@dataclass(frozen=True, repr=False)
class Verdict:
    about: About
    kind: Kind
    method: str | None
    seconds: float
    scope: Scope
    trusted: tuple[str, ...] = ()
    reason: str | None = None
    witness: Witness | None = None
    sizes: tuple[SizeResult, ...] = ()
    notes: tuple[str, ...] = ()
    basis: Basis | None = None  # of a proof
    given: tuple[str, ...] = ()  # the steps of a proof that are argued by hand, or cited

    @property
    def claim(self) -> str:
        return self.about.name

    @property
    def verdict(self) -> Kind:
        """`kind`, under its name in the JSON output."""
        return self.kind

    @property
    def proved(self) -> bool:
        return self.kind == "proved"

    @property
    def refuted(self) -> bool:
        return self.kind == "refuted"

    def require(self, basis: Basis = "given") -> Verdict:
        """Raise unless the claim is proved, on this basis or a stronger one."""
        if not (verdict := self.demanding(basis)).proved:
            raise NotProvedError(str(verdict))
        return self

    def demanding(self, basis: str | None) -> Verdict:
        """Unknown in place of a proof whose basis is weaker than this."""
        order = get_args(Basis)
        if basis not in (None, *order):
            raise InputError(f"the basis to require is one of {list(order)}, not {basis!r}")
        if basis is None or self.basis is None or order.index(self.basis) >= order.index(basis):
            return self
        lack = f"rests on {plural(len(self.given), 'hand step')}"
        reason = f"a {basis} proof is required, and this one "
        reason += lack if self.given else "was not checked by Lean"
        scope = replace(self.scope, all_sizes=False)
        return replace(self, kind="unknown", basis=None, reason=reason, scope=scope)

    def __bool__(self) -> NoReturn:
        raise TypeError("a verdict has no truth value: write verdict.proved or verdict.require()")

    def __repr__(self) -> str:
        from attnproof.verify.report.terminal import render

        return render(self)

    def _repr_html_(self) -> str:
        from attnproof.verify.report.notebook import to_html

        return to_html(self)


def conclude(
    about: About,
    asked: Sequence[Size],
    results: Sequence[SizeResult],
    seconds: float,
    notes: Sequence[str] = (),
) -> Verdict:
    """Proved only if each size asked for has a result that is proved or vacuous."""
    by_status = {
        status: [result for result in results if result.status == status]
        for status in ("proved", "refuted", "unknown", "vacuous", "tested")
    }
    proved, refuted, unknown = by_status["proved"], by_status["refuted"], by_status["unknown"]
    covered = describe_sizes([result.size for result in proved or by_status["tested"]])
    remarks = [*about.notes, *notes, *(note for result in results for note in result.notes)]
    if by_status["vacuous"] and proved:
        empty = describe_sizes([result.size for result in by_status["vacuous"]])
        remarks.append(f"No input meets the assumptions at {empty}.")
    kind: Kind
    reason = None
    if refuted:
        kind, deciding = "refuted", refuted[:1]
        if unknown:
            undecided = describe_sizes([result.size for result in unknown])
            remarks.append(f"A smaller counterexample may exist: undecided at {undecided}.")
    elif unknown or [result.size for result in results] != list(asked):
        kind, deciding = "unknown", proved
        reason = _why_unknown(unknown)
        if proved:
            reason = f"proved for {covered}; {reason}"
    elif by_status["tested"]:
        kind, deciding = "tested", by_status["tested"]
    elif proved:
        kind, deciding = "proved", proved
    else:
        kind, deciding, reason = (
            "unknown",
            [],
            "no input meets the assumptions, so nothing is proved",
        )
    assumptions = _distinct(about.assumptions, *(result.assumptions for result in results))
    all_sizes = about.all_sizes and kind == "proved"
    given = _distinct(about.given, *(result.given for result in deciding))
    trusted = _distinct(given, about.trusted, *(result.trusted for result in deciding))
    witness = refuted[0].witness if refuted else None
    if witness is not None and refuted[0].size:
        smaller = results[: results.index(refuted[0])]
        settled = all(result.status in ("proved", "vacuous") for result in smaller)
        searched = refuted[0].method not in _NO_SEARCH_BY_SIZE
        witness = replace(witness, shortest=settled and searched)
    return Verdict(
        about,
        kind,
        ", ".join(_distinct([result.method for result in deciding if result.method])) or None,
        seconds,
        Scope(
            all_sizes,
            "all sizes" if all_sizes else covered,
            about.inputs,
            about.numbers,
            assumptions,
            _skipped([result.size for result in results if result.skipped]),
        ),
        () if refuted else trusted,
        reason,
        witness,
        tuple(results),
        _distinct(remarks),
        None if kind != "proved" else "given" if given else "decided",
        given if kind == "proved" else (),
    )


def _skipped(sizes: Sequence[Size]) -> str | None:
    if not sizes:
        return None
    return (
        f"the outputs for which the specification gives None, at {describe_sizes(sizes)}; "
        "--strict-none makes them count"
    )


def _why_unknown(unknown: Sequence[SizeResult]) -> str:
    """The first and the last cause: a tie at one size must not hide a time-out after it."""
    ends = list(unknown[:1])
    if unknown and unknown[-1].reason != unknown[0].reason:
        ends.append(unknown[-1])
    causes = [
        f"at {describe_sizes([end.size])}: {end.reason}" if end.size else end.reason
        for end in ends
        if end.reason
    ]
    return "; ".join(causes) or "some sizes were not decided"


def noted(about: About, seconds: float, notes: Sequence[str]) -> Verdict:
    scope = Scope(False, "", about.inputs, about.numbers, about.assumptions)
    reason = "argued or measured, not proved"
    return Verdict(
        about, "noted", None, seconds, scope, reason=reason, notes=(*about.notes, *notes)
    )


def describe_sizes(sizes: Sequence[Size]) -> str:
    """For example "length 1 to 16, 20"."""
    if not sizes or not sizes[0]:
        return ""
    values = {name: sorted({size[name] for size in sizes}) for name in sizes[0]}
    combinations = 1
    for own in values.values():
        combinations *= len(own)
    if combinations != len(sizes):
        return "; ".join(describe_sizes([size]) for size in sizes)
    return " and ".join(f"{name} {_spans(own)}" for name, own in values.items())


def _spans(values: Sequence[int]) -> str:
    runs = [[v for _, v in run] for _, run in groupby(enumerate(values), lambda p: p[1] - p[0])]
    return ", ".join(str(run[0]) if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs)


def _distinct(*groups: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(text for group in groups for text in group))
