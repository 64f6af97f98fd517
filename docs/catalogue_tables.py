"""Rewrites the tables between the markers in catalogue.md, deciding each entry with Lean.

They hold the main theorems and the entries recorded as false, and name the others that Lean
checks. `attnproof list` has the rest.
"""

import re
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import fill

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


def sections(verdicts: list[Verdict]) -> str:
    groups = {
        "Main theorems": [x for x in verdicts if x.about.role == "theorem"],
        "Statements that are false": [x for x in verdicts if x.about.recorded_false],
    }
    texts = [
        f"### {title}\n\n{HEADER}{''.join(map(row, group))}"
        for title, group in groups.items()
        if group
    ]
    shown = {x.claim for group in groups.values() for x in group}
    others = [f"`{x.claim}`" for x in verdicts if x.basis == "certified" and x.claim not in shown]
    if others:
        text = f"Also proved and checked by Lean: {', '.join(others)}."
        texts.append(fill(text, 100, break_on_hyphens=False) + "\n")
    return "\n".join(texts)


def decided(name: str) -> Verdict:
    (claim,) = (claim for claim in catalogue(name) if claim.name == name)
    with TemporaryDirectory() as folder:
        return prove(claim, lean=folder, jobs=1, timeout=900)


def tables(match: re.Match[str]) -> str:
    names = [claim.name for claim in catalogue() if claim.name.startswith(tuple(match[2].split()))]
    with ProcessPoolExecutor(2) as pool:  # Lean uses only one core
        verdicts = list(pool.map(decided, names))
    return match[1] + sections(verdicts) + match[3]


if __name__ == "__main__":
    if shutil.which("lean") is None:
        sys.exit("The tables show what Lean checks, so it must be on the path; see docs/lean.md.")
    for page in Path(__file__).parent.glob("*.md"):
        if TABLES.search(text := page.read_text()):
            page.write_text(TABLES.sub(tables, text))
