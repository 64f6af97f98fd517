"""Rewrites the tables between the markers in catalogue.md, deciding each entry that they show.

They hold the main theorems and the entries recorded as false; `attnproof list` has the rest.
"""

import re
from pathlib import Path

from attnproof.verify import Verdict, prove
from attnproof.verify.cli.targets import catalogue
from attnproof.verify.report import wording

TABLES = re.compile(r"(<!-- catalogue: ([^\n]+) -->\n).*?(<!-- /catalogue -->)", re.DOTALL)
HEADER = "| entry | statement checked | verdict |\n|---|---|---|\n"


def cell(text: str) -> str:
    return re.sub(r"([\\|*_<\[`$])", r"\\\1", " ".join(text.split()))


def row(verdict: Verdict) -> str:
    outcome = wording.outcome(verdict) + f"; {verdict.scope.sizes}" * verdict.proved
    return f"| `{verdict.claim}` | {cell(verdict.about.statement)} | {outcome.rstrip('; ')} |\n"


def tables(match: re.Match[str]) -> str:
    claims = [claim for claim in catalogue() if claim.name.startswith(tuple(match[2].split()))]
    groups = {
        "Main theorems": [claim for claim in claims if claim.about.role == "theorem"],
        "Statements that are false": [claim for claim in claims if claim.about.recorded_false],
    }
    sections = [
        f"### {title}\n\n{HEADER}{''.join(row(prove(claim)) for claim in group)}"
        for title, group in groups.items()
        if group
    ]
    return match[1] + "\n".join(sections) + match[3]


if __name__ == "__main__":
    for page in Path(__file__).parent.glob("*.md"):
        if TABLES.search(text := page.read_text()):
            page.write_text(TABLES.sub(tables, text))
