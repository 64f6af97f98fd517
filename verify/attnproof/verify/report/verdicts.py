"""The layout of a report: an overview, then each verdict with its evidence."""

from collections.abc import Sequence
from functools import partial
from textwrap import shorten

from attnproof.verify.engine.verdict import Verdict
from attnproof.verify.problems.about import ROLES, Role
from attnproof.verify.report import wording
from attnproof.verify.report.blocks import Block, Cell, Facts, Paragraph, Section, Table
from attnproof.verify.report.certificates import certificate
from attnproof.verify.report.counterexample import evidence, within_limits
from attnproof.verify.report.sweeps import obligations, sweep

_LONGEST_SUMMARY = 160
_MEANINGS = {
    "proved": "true for every input in the stated scope, given what is listed as trusted",
    "refuted": "false on the input shown, which was replayed exactly or with certified bounds",
    "unknown": "neither, for the reason given",
    "tested": "no failure among the inputs tried, which is not a proof",
    "noted": "only argued or measured, which is not a proof",
}


def title(verdicts: Sequence[Verdict]) -> str:
    return verdicts[0].claim if len(verdicts) == 1 else wording.totals(verdicts)


def report(
    verdicts: Sequence[Verdict], seconds: float, memory: float, *, pictures: bool = True
) -> list[Block]:
    many = len(verdicts) > 1
    blocks: list[Block] = [_overview(verdicts)] if many else []
    for number, verdict in enumerate(verdicts):
        body = _body(verdict, seconds, memory, pictures, many)
        name = wording.heading(verdict) if many else _MEANINGS[verdict.kind].capitalize()
        blocks.append(Section(name, body, wording.outcome(verdict), f"claim-{number}"))
    return blocks


def card(verdict: Verdict, seconds: float, memory: float) -> Section:
    """One verdict for a notebook, with its evidence folded away."""
    return Section(
        wording.heading(verdict),
        _body(verdict, seconds, memory, True, True),
        wording.outcome(verdict),
    )


def _body(
    verdict: Verdict, seconds: float, memory: float, pictures: bool, fold: bool
) -> list[Block]:
    how = ", ".join(filter(None, (verdict.method, wording.seconds_text(verdict.seconds))))
    blocks: list[Block] = [Facts([*wording.facts(verdict), *_basis(verdict), ("method", how)])]
    parts: dict[str, list[Block]] = {}
    if (witness := verdict.witness) is not None:
        build = partial(evidence, witness, real="real" in verdict.scope.numbers)
        parts["The counterexample"] = within_limits(build, seconds, memory)
    parts["Obligations"] = obligations(verdict)
    parts["Certificate"] = certificate(verdict, pictures)
    parts["Sizes"] = sweep(verdict, pictures)
    for name, part in parts.items():
        blocks += [Section(name, part, folded=True)] if fold and part else part
    return blocks


def _basis(verdict: Verdict) -> list[tuple[str, str]]:
    """What was claimed and what a refutation rests on, which the terminal has no room for."""
    if not verdict.refuted:
        return []
    scope = verdict.scope
    return [
        ("scope", "; ".join(filter(None, (scope.inputs, scope.numbers)))),
        ("assuming", "; ".join(scope.assumptions)),
        ("trusted", "attnproof's plain executor; FLINT and Arb"),
    ]


def _legend(verdicts: Sequence[Verdict]) -> str:
    kinds: set[str] = {verdict.kind for verdict in verdicts}
    lines = [f"{kind.capitalize()}: {text}." for kind, text in _MEANINGS.items() if kind in kinds]
    if any(verdict.about.recorded_false for verdict in verdicts):
        lines.append("Recorded as false: the catalogue expects this statement to be refuted.")
    if any(verdict.given for verdict in verdicts):
        lines.append("A hand step is argued by hand or cited, and no method checked it.")
    if any(map(_is_listed, verdicts)):
        lines.append(
            "Catalogue entries are reconstructions from summaries: a verdict is about the "
            "statement shown, not about the paper cited."
        )
    return " ".join(lines)


def _is_listed(verdict: Verdict) -> bool:
    return verdict.about.origin == verdict.claim


def _overview(verdicts: Sequence[Verdict]) -> Section:
    """Tables for each paper of the catalogue, by role, and one for any other claims."""
    groups: dict[str, dict[Role | None, list[tuple[int, Verdict]]]] = {}
    for number, verdict in enumerate(verdicts):
        paper = verdict.claim.partition("/")[0] if _is_listed(verdict) else ""
        role = verdict.about.role if paper else None
        groups.setdefault(paper, {}).setdefault(role, []).append((number, verdict))
    tables = [
        Table(
            _caption(paper, role, [v for _, v in own]) * (len(groups) > 1 or role is not None),
            ["verdict", "claim", "statement", "covers"],
            [_overview_row(number, verdict, paper) for number, verdict in own],
        )
        for paper, by_role in groups.items()
        for role in (*ROLES, None)
        if (own := by_role.get(role))
    ]
    return Section("Overview", [Paragraph(_legend(verdicts)), *tables])


def _caption(paper: str, role: Role | None, verdicts: Sequence[Verdict]) -> str:
    return ", ".join(
        filter(None, (paper or "Others", role and ROLES[role], wording.totals(verdicts)))
    )


def _overview_row(number: int, verdict: Verdict, paper: str) -> list[object]:
    name = wording.heading(verdict)
    return [
        Cell(wording.outcome(verdict).upper(), verdict.kind),
        Cell(name.removeprefix(f"{paper}/") if paper else name, link=f"claim-{number}"),
        shorten(verdict.about.statement, _LONGEST_SUMMARY, placeholder=" …"),
        wording.coverage(verdict),
    ]


def appendix(verdicts: Sequence[Verdict]) -> Table:
    """One row for each claim, complete enough to stand in a paper."""
    rows = []
    for verdict in verdicts:
        said = {"claim": "", "source": "", "saved": "", "note": ""}
        outcome = []
        for label, cell in wording.facts(verdict):
            if label in said:
                said[label] += f" {cell.text}"
            else:
                outcome.append(f"{label.capitalize()}: {cell.text}.")
        source = f" ({said['source'].strip()})" if said["source"] else ""
        how = f" ({verdict.method})" if verdict.method else ""
        statement = f"{wording.heading(verdict)}.{said['claim']}{source}"
        rows.append([statement, wording.outcome(verdict) + how, " ".join(outcome) + said["note"]])
    return Table("", ["Claim", "Verdict", "Scope or counterexample"], rows, _legend(verdicts))
