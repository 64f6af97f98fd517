"""Proves the catalogue, and rewrites the table between the markers on each paper's page."""

import re
from pathlib import Path

from attnproof.verify import Verdict, prove
from attnproof.verify.cli.targets import catalogue
from attnproof.verify.report import wording

TABLE = re.compile(r"(<!-- catalogue: ([^\n]+) -->\n).*?(<!-- /catalogue -->)", re.DOTALL)


def cell(text: str) -> str:
    return re.sub(r"([\\|*_<\[`$])", r"\\\1", " ".join(text.split()))


def row(verdict: Verdict) -> str:
    outcome = wording.outcome(verdict) + f"; {verdict.scope.sizes}" * verdict.proved
    return f"| `{verdict.claim}` | {cell(verdict.about.statement)} | {outcome.rstrip('; ')} |\n"


def table(match: re.Match[str]) -> str:
    claims = [claim for claim in catalogue() if claim.name.startswith(tuple(match[2].split()))]
    rows = "".join(row(prove(claim)) for claim in claims)
    return f"{match[1]}| entry | statement checked | verdict |\n|---|---|---|\n{rows}{match[3]}"


if __name__ == "__main__":
    for page in Path(__file__).parent.glob("*.md"):
        page.write_text(TABLE.sub(table, page.read_text()))
