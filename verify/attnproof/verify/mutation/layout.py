"""The outcome of `mutate`, for people and for programs."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from attnproof.verify.mutation.trials import Mutations, Trial
from attnproof.verify.report import wording
from attnproof.verify.report.blocks import Block, Cell, Facts, Paragraph, Section, Table, printable
from attnproof.verify.report.document import verdict_json, witness_json
from attnproof.verify.report.terminal import render, table_text

_OUTCOMES = ("survived", "undecided", "caught")
_MARKS = {"survived": "unknown", "undecided": "noted", "caught": "proved"}
_ADVICE = (
    "The claim still holds with each surviving change: it is too weak to see that change, "
    "or the construction does not need that part at these sizes."
)


def _counts(mutations: Mutations) -> dict[str, int]:
    counts = Counter(trial.outcome for trial in mutations.trials)
    return {outcome: counts[outcome] for outcome in ("caught", "survived", "undecided")}


def _summary(mutations: Mutations) -> list[str]:
    counts = ", ".join(f"{n} {outcome}" for outcome, n in _counts(mutations).items())
    lines = [f"{len(mutations.trials)} mutants: {counts}."] * bool(mutations.trials)
    return [*lines, *[_ADVICE] * bool(mutations.survivors), *mutations.notes]


def _table(trials: Sequence[Trial]) -> Table:
    several = len({trial.mutant.model.name for trial in trials}) > 1
    rows = [
        [
            Cell(trial.outcome, _MARKS[trial.outcome]),
            f"{trial.mutant.model.name}, " * several + trial.mutant.place,
            trial.mutant.change,
            "" if trial.verdict.proved else wording.coverage(trial.verdict),
        ]
        for trial in sorted(trials, key=lambda trial: _OUTCOMES.index(trial.outcome))
    ]
    return Table("", ["outcome", "place", "change", "evidence"], rows)


def mutations_text(mutations: Mutations) -> str:
    head = printable(mutations.claim) if mutations.verdict is None else render(mutations.verdict)
    table = ["", table_text(_table(mutations.trials), "  "), ""] * bool(mutations.trials)
    return "\n".join([head, *table, *(f"  {printable(line)}" for line in _summary(mutations))])


def mutations_section(mutations: Mutations) -> Section:
    verdict = mutations.verdict
    blocks: list[Block] = [] if verdict is None else [Facts(wording.facts(verdict))]
    blocks += [Paragraph(" ".join(_summary(mutations)))]
    blocks += [_table(mutations.trials)] * bool(mutations.trials)
    return Section(mutations.claim, blocks, "" if verdict is None else verdict.kind)


def mutations_json(mutations: Mutations) -> dict[str, Any]:
    """The unchanged claim's result, with its mutants."""
    verdict = mutations.verdict
    own = (
        {"claim": mutations.claim, "verdict": "noted"} if verdict is None else verdict_json(verdict)
    )
    notes = [*(() if verdict is None else verdict.notes), *mutations.notes]
    return own | _counts(mutations) | {"notes": notes, "mutants": [*map(_json, mutations.trials)]}


def _json(trial: Trial) -> dict[str, Any]:
    mutant, witness = trial.mutant, trial.verdict.witness
    return {
        "model": mutant.model.name,
        "kind": mutant.kind,
        "place": mutant.place,
        "change": mutant.change,
        "outcome": trial.outcome,
        "verdict": trial.verdict.kind,
        "reason": trial.verdict.reason,
        "witness": None if witness is None else witness_json(witness),
    }
