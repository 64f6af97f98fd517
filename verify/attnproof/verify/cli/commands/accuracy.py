import json
from pathlib import Path
from typing import Any

import click

from attnproof.verify.cli.commands import check
from attnproof.verify.cli.deciding import UNKNOWN
from attnproof.verify.cli.programs import find_program
from attnproof.verify.cli.progress import ProgressPrinter
from attnproof.verify.cli.specified import specification_or_model
from attnproof.verify.cli.targets import find_model, is_program
from attnproof.verify.counts.measuring import EXAMPLES, WITHIN
from attnproof.verify.report.blocks import printable


@click.command(params=list(check.check.params))
@click.option(
    "--within",
    default=WITHIN,
    show_default=True,
    metavar="SHARE",
    help="Where the inputs are too many to list, stop at a bracket this narrow.",
)
@click.option(
    "--examples",
    type=click.IntRange(min=1),
    default=EXAMPLES,
    show_default=True,
    metavar="N",
    help="Failing inputs to keep at each length.",
)
def accuracy(
    model: str,
    spec: str,
    alphabet: str | None,
    as_json: bool,
    reports: tuple[Path, ...],
    **options: Any,
) -> int:
    """Count the inputs on which a model is wrong.

    The count is exact where the inputs can be listed. Elsewhere it is a certified bracket, which
    narrows with time. The specification may be another model.
    """
    from attnproof.models.files import check_writable
    from attnproof.verify.counts import measuring, presentation
    from attnproof.verify.report.files import check_report_path, write_blocks

    for path in reports:
        check_report_path(path)
    if options["out"] is not None:
        check_writable(options["out"] / "file")
    subject = None if is_program(model) or alphabet else find_model(model)
    with specification_or_model(spec) as stated:
        subject = subject or find_program(model, alphabet, stated)
        result = measuring.accuracy(subject, stated, on_progress=ProgressPrinter(), **options)
    click.echo(json.dumps(result.as_json(), indent=1) if as_json else str(result))
    for path in reports:
        blocks = presentation.report(result, pictures=path.suffix.lower() not in (".md", ".tex"))
        write_blocks(path, f"Accuracy: {result.about.name}", blocks)
        click.echo(printable(f"report written to {path}"), err=True)
    return 0 if all(count.informative for count in result.results) else UNKNOWN
