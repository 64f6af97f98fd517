from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from attnproof.models.errors import InputError
from attnproof.models.transformer.model import Transformer
from attnproof.verify.claims.claim import Claim
from attnproof.verify.claims.conformance import Conformance
from attnproof.verify.cli import deciding
from attnproof.verify.cli.progress import ProgressPrinter
from attnproof.verify.cli.targets import find_claims, specification
from attnproof.verify.report.blocks import printable
from attnproof.verify.report.document import document
from attnproof.verify.report.files import check_report_path, write_blocks
from attnproof.verify.report.terminal import table_text
from attnproof.verify.thresholds import presentation
from attnproof.verify.thresholds.search import WITHIN, brackets
from attnproof.verify.tracing.user_code import named_in_file


@click.command()
@click.argument("target")
@click.option("--parameter", required=True, metavar="NAME", help="The argument to vary.")
@click.option(
    "--within", default=str(WITHIN), show_default=True, metavar="D", help="The bracket's width."
)
@click.option("--between", nargs=2, metavar="LOW HIGH", help="For a function: the values to try.")
@click.option("--spec", help="For a function that returns a model: as for `check`.")
@click.option("--tolerance", default="0", metavar="T", help="With --spec, for numeric outputs.")
@deciding.size_option
@deciding.timeout_option
@deciding.memory_option
@deciding.method_option
@deciding.jobs_option
@deciding.report_option
@deciding.json_option
def threshold(
    target: str,
    parameter: str,
    between: tuple[str, str] | None,
    spec: str | None,
    tolerance: str,
    size: tuple[str, ...],
    reports: tuple[Path, ...],
    as_json: bool,
    **options: Any,
) -> int:
    """Bracket the least value of a constant from which a claim holds.

    TARGET is file.py::claim, and the search runs over its argument's own range. With --between, it
    is file.py::function, from a value to a claim, or to a model if --spec is given. The limits are
    for each value tried.
    """
    for path in reports:
        check_report_path(path)
    with _target(target, between is not None or spec is not None, spec, tolerance) as stated:
        progress = ProgressPrinter()
        found = [
            *brackets(stated, parameter, size, between=between, on_progress=progress, **options)
        ]
    if as_json:
        click.echo(document(map(presentation.bracket_json, found)))
    else:
        table = presentation.table(found)
        click.echo(f"{printable(table.title)}\n{table_text(table)}")
        click.echo("\n".join(map(printable, [table.caption, *presentation.remarks(found)])))
    for path in reports:
        page = presentation.blocks(found, pictures=path.suffix.lower() in (".html", ".htm"))
        write_blocks(path, presentation.title(found), page)
    if any(x.holds_from is None and not x.reason for x in found):
        return 1
    return deciding.UNKNOWN if any(x.reason for x in found) else 0


@contextmanager
def _target(
    reference: str, is_function: bool, spec: str | None, tolerance: str
) -> Iterator[Claim | Callable[..., Claim]]:
    if not is_function:
        first, *others = claims = find_claims(reference)
        if others:
            names = [claim.name for claim in claims]
            raise InputError(
                f"it has the claims {names}; name one, as in ::{first.name}", reference
            )
        yield first
        return
    if "::" not in reference:
        raise InputError("with --between or --spec, the target is file.py::function")
    with specification(spec or "") as stated, named_in_file(reference) as function:
        if not isinstance(function, Claim) and not callable(function):
            raise InputError(f"{reference} is not a function")

        def conformance(**value: object) -> Claim:
            if not isinstance(model := function(**value), Transformer):
                raise InputError(f"with --spec, {reference} must return a model")
            return Conformance(model, stated, tolerance=tolerance)

        if spec and isinstance(function, Claim):
            raise InputError("a claim states its own specification, so leave out --spec")
        yield conformance if spec else function
