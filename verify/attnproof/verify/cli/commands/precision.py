from pathlib import Path
from typing import Any

import click

from attnproof.models.files import read_text
from attnproof.verify.cli import deciding
from attnproof.verify.cli.progress import ProgressPrinter
from attnproof.verify.cli.targets import find_model, specification
from attnproof.verify.cli.typed_input import model_input
from attnproof.verify.precision.presentation import blocks, study_json, tables
from attnproof.verify.precision.study import SUMMATIONS, study_precision
from attnproof.verify.report.document import document
from attnproof.verify.report.files import check_report_path, write_blocks
from attnproof.verify.report.terminal import render, table_text


@click.command()
@click.argument("model")
@click.option("--spec", required=True, help="A built-in name, or file.py::function.")
@click.option("--tolerance", default="0", metavar="T", help="For numeric outputs, such as 1/1000.")
@click.option(
    "--summation",
    type=click.Choice(SUMMATIONS),
    default=SUMMATIONS[0],
    show_default=True,
    help="How the formats add up over positions; exact rounds each sum once.",
)
@click.option("--word", "typed", multiple=True, help="Try this word too, as typed for `run`.")
@click.option(
    "--words",
    "listed",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Try the words of this file too, one to a line.",
)
@click.option("--seed", type=click.IntRange(0), default=0, help="For the random words.")
@deciding.size_option
@deciding.timeout_option
@deciding.memory_option
@deciding.jobs_option
@deciding.report_option
@deciding.json_option
def precision(
    model: str,
    spec: str,
    typed: tuple[str, ...],
    listed: Path | None,
    size: tuple[str, ...],
    reports: tuple[Path, ...],
    as_json: bool,
    **options: Any,
) -> int:
    """By length: the certified margin, the bits needed, and where float formats go wrong."""
    for path in reports:
        check_report_path(path)
    subject = find_model(model)
    texts = [*typed, *(() if listed is None else map(str.strip, read_text(listed).splitlines()))]
    words = [model_input(subject, text) for text in texts if text]
    with specification(spec) as stated:
        study = study_precision(
            subject, stated, size, words=words, on_progress=ProgressPrinter(), **options
        )
    if as_json:
        click.echo(document([study_json(study)]))
    else:
        shown = [f"{table_text(table)}\n{table.caption}" for table in tables(study)]
        stopped = [f"The measurements stopped {study.reason}"] if study.reason else []
        click.echo("\n\n".join([render(study.verdict), *shown, *stopped]))
    for path in reports:
        page = blocks(study, pictures=path.suffix.lower() in (".html", ".htm"))
        write_blocks(path, f"Precision of {subject.name}", page)
    return deciding.exit_status([study.verdict]) or (3 if study.reason else 0)
