from pathlib import Path

import click

from attnproof.verify.cli.deciding import json_option, report_option
from attnproof.verify.cli.targets import find_subjects
from attnproof.verify.report.blocks import printable
from attnproof.verify.report.document import document
from attnproof.verify.report.files import check_report_path, write_blocks
from attnproof.verify.report.overview import overview


@click.command()
@click.argument("file")
@report_option
@json_option
def show(file: str, reports: tuple[Path, ...], as_json: bool) -> int:
    """Audit and draw a model, a weights folder, a built-in construction or a circuit."""
    for path in reports:
        check_report_path(path)
    overviews = [overview(subject) for subject in find_subjects(file)]
    if as_json:
        click.echo(document(each.facts for each in overviews))
    else:
        click.echo("\n\n".join("\n".join(map(printable, each.lines())) for each in overviews))
    for path in reports:
        write_blocks(path, f"Audit of {file}", [each.section() for each in overviews])
        click.echo(printable(f"report written to {path}"), err=True)
    return 0
