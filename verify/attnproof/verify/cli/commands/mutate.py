from pathlib import Path
from typing import Any

import click

from attnproof.models.errors import InputError
from attnproof.verify.claims.runnable import with_inputs
from attnproof.verify.cli import deciding
from attnproof.verify.cli.command_lines import PASSES_OPTIONS_ON, claims_of, stated
from attnproof.verify.cli.progress import ProgressPrinter
from attnproof.verify.mutation import changes, trials
from attnproof.verify.mutation.layout import mutations_json, mutations_section, mutations_text
from attnproof.verify.report.document import document
from attnproof.verify.report.files import check_report_path, write_blocks


@click.command(context_settings=PASSES_OPTIONS_ON)
@click.argument("targets", nargs=-1, required=True)
@click.option(
    "--limit",
    default=trials.DEFAULT_LIMIT,
    show_default=True,
    metavar="N",
    help="Mutants of one model; past this, a sample is taken.",
)
@click.option(
    "--kind", "kinds", type=click.Choice(changes.KINDS), multiple=True, help="Only such changes."
)
@click.option("--seed", default=0, show_default=True, help="Chooses the sample.")
@click.option("--strict", is_flag=True, help="Exit 1 if a mutant survives, 3 if one is undecided.")
@deciding.size_option
@deciding.timeout_option
@deciding.memory_option
@deciding.method_option
@deciding.jobs_option
@deciding.report_option
@deciding.json_option
def mutate(
    targets: tuple[str, ...],
    kinds: tuple[str, ...],
    strict: bool,
    size: tuple[str, ...],
    reports: tuple[Path, ...],
    as_json: bool,
    **options: Any,
) -> int:
    """Change a model in one place at a time, and report which changes the claim catches.

    TARGETS are those of prove, or another command with its arguments, as in
    `mutate check MODEL --spec sort` or `mutate simulate CIRCUIT`.
    """
    for report in reports:
        check_report_path(report)
    claims = claims_of(stated(targets))
    for tried in filter(None, map(with_inputs, claims)):
        tried.instances(size)
    results = []
    for claim in claims:
        progress = ProgressPrinter()
        results.append(
            trials.mutate(
                claim, size, kinds=kinds or changes.KINDS, on_progress=progress, **options
            )
        )
        if not as_json:
            click.echo(mutations_text(results[-1]))
    verdicts = [result.verdict for result in results if result.verdict is not None]
    if not verdicts:
        raise InputError("nothing to mutate: none of these claims calls a transformer")
    if as_json:
        click.echo(document(map(mutations_json, results)))
    for report in reports:
        write_blocks(report, "Mutants", [*map(mutations_section, results)])
    outcomes = {trial.outcome for result in results for trial in result.trials if strict}
    if "survived" in outcomes:
        return 1
    return deciding.exit_status(verdicts) or (3 if "undecided" in outcomes else 0)
