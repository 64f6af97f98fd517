from pathlib import Path

import click

from attnproof.verify.cli.deciding import UNKNOWN, json_option, memory_option, timeout_option
from attnproof.verify.report.blocks import printable
from attnproof.verify.report.document import document
from attnproof.verify.runtime.settings import Settings


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@timeout_option
@memory_option
@json_option
def certify(folder: Path, timeout: float, memory: float, as_json: bool) -> int:
    """Have Lean check a folder that --lean wrote.

    The exit status is 0 if every theorem in it is certified, and otherwise 3.
    """
    from attnproof.verify.lean.checking import check
    from attnproof.verify.lean.project import entries

    settings, results = Settings(timeout=timeout, memory=memory), []
    for entry, record in [(entry, entry.record()) for entry in entries(folder)]:
        outcome = check(entry, seconds=settings.timeout, memory_mb=settings.memory)
        statement = str(entry.folder / "Statement.lean")
        results.append(
            {
                "claim": record.claim,
                "verdict": record.verdict,
                "certified": outcome.certified,
                "statement": statement,
                "axioms": outcome.axioms,
                "reason": outcome.fault,
            }
        )
        word = "CERTIFIED" if outcome.certified else "NOT CERTIFIED"
        last = f"axioms    {', '.join(outcome.axioms) or 'none'}"
        lines = [f"{word}  {record.claim}  ({record.verdict})", f"  statement {statement}"]
        lines.append(f"  {last}" if outcome.certified else f"  reason    {outcome.fault}")
        if not as_json:
            click.echo("\n".join(map(printable, lines)))
    if as_json:
        click.echo(document(results))
    return 0 if all(result["certified"] for result in results) else UNKNOWN
