from collections.abc import Iterator, Sequence
from itertools import groupby
from textwrap import fill
from typing import Any

import click

from attnproof.verify.claims.claim import Claim, Note
from attnproof.verify.claims.every_length import at_every_length
from attnproof.verify.cli.deciding import json_option
from attnproof.verify.cli.targets import catalogue, find_claims
from attnproof.verify.engine.verdict import describe_sizes
from attnproof.verify.problems.about import ROLES
from attnproof.verify.report.blocks import printable
from attnproof.verify.report.document import document

_WIDTH = 100


@click.command("list")
@click.argument("targets", nargs=-1)
@json_option
def list_claims(targets: tuple[str, ...], as_json: bool) -> int:
    """List the catalogue, or the claims under some prefixes or in some files."""
    claims = [c for target in targets for c in find_claims(target)] if targets else catalogue()
    entries = [_entry(claim) for claim in claims]
    click.echo(document(entries) if as_json else "\n\n".join(_paragraphs(entries)))
    return 0


def _paragraphs(entries: Sequence[dict[str, Any]]) -> Iterator[str]:
    """A catalogue entry stands under its paper and its role."""
    for heading, group in groupby(entries, _heading):
        own = list(group)
        if heading:
            yield printable(f"== {heading} ({len(own)}) ==")
        yield from map(_text, own)


def _heading(entry: dict[str, Any]) -> str:
    paper, role = entry["name"].partition("/")[0], entry["role"]
    return f"{paper}: {ROLES[role]}" if role in ROLES else ""


def _entry(claim: Claim) -> dict[str, Any]:
    about = at_every_length(claim, None).about
    return {
        "claim": about.name,
        "name": about.name,
        "target": about.origin,
        "statement": " ".join(about.statement.split()),
        "source": about.source,
        "sizes": "all sizes" if about.all_sizes else describe_sizes(claim.instances()),
        "noted": isinstance(claim, Note),
        "recorded_false": about.recorded_false,
        "role": about.role,
        "basis": about.recorded_basis,
    }


def _text(entry: dict[str, Any]) -> str:
    tags = ["only argued or measured" if entry["noted"] else entry["sizes"]]
    tags += ["recorded as false"] * entry["recorded_false"]
    tags.append("given hand steps" if entry["basis"] == "given" else entry["basis"])
    tag = "; ".join(filter(None, tags))
    paragraphs = [entry["statement"], entry["source"] and f"Source: {entry['source']}"]
    lines = [
        fill(printable(text), _WIDTH, initial_indent="  ", subsequent_indent="  ")
        for text in paragraphs
        if text
    ]
    return "\n".join([printable(entry["target"] + (f"  ({tag})" if tag else "")), *lines])
