from textwrap import fill
from typing import Any

import click

from attnproof.verify.claims.claim import Claim, Note
from attnproof.verify.cli.deciding import json_option
from attnproof.verify.cli.targets import catalogue, find_claims
from attnproof.verify.engine.verdict import describe_sizes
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
    click.echo(document(entries) if as_json else "\n\n".join(map(_text, entries)))
    return 0


def _entry(claim: Claim) -> dict[str, Any]:
    about = claim.about
    return {
        "claim": about.name,
        "name": about.name,
        "target": about.origin,
        "statement": " ".join(about.statement.split()),
        "source": about.source,
        "sizes": "all sizes" if about.all_sizes else describe_sizes(claim.instances()),
        "noted": isinstance(claim, Note),
        "recorded_false": about.recorded_false,
    }


def _text(entry: dict[str, Any]) -> str:
    tags = ["only argued or measured" if entry["noted"] else entry["sizes"]]
    tags += ["recorded as false"] * entry["recorded_false"]
    tag = "; ".join(filter(None, tags))
    paragraphs = [entry["statement"], entry["source"] and f"Source: {entry['source']}"]
    lines = [
        fill(printable(text), _WIDTH, initial_indent="  ", subsequent_indent="  ")
        for text in paragraphs
        if text
    ]
    return "\n".join([printable(entry["target"] + (f"  ({tag})" if tag else "")), *lines])
