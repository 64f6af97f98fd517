from pathlib import Path
from typing import Any

import click

from attnproof.models.errors import InputError
from attnproof.verify.claims.claim import Claim
from attnproof.verify.claims.runnable import with_inputs
from attnproof.verify.cli import deciding
from attnproof.verify.cli.command_lines import PASSES_OPTIONS_ON, claims_of, stated
from attnproof.verify.cli.progress import ProgressPrinter
from attnproof.verify.engine.verdict import Verdict
from attnproof.verify.fuzzing import run
from attnproof.verify.runtime.settings import Settings


@click.command(context_settings=PASSES_OPTIONS_ON)
@click.argument("targets", nargs=-1, required=True)
@click.option("--seed", default=0, show_default=True, help="The same seed draws the same inputs.")
@click.option(
    "--examples",
    default=run.DEFAULT_EXAMPLES,
    show_default=True,
    metavar="N",
    help="Inputs to draw for one claim, over all its sizes.",
)
@deciding.size_option
@deciding.timeout_option
@deciding.memory_option
@click.option("--jobs", type=int, hidden=True)  # accepted as elsewhere; a search is one process
@deciding.out_option
@deciding.report_option
@deciding.json_option
def fuzz(
    targets: tuple[str, ...],
    examples: int,
    size: tuple[str, ...],
    as_json: bool,
    reports: tuple[Path, ...],
    **options: Any,
) -> int:
    """Search for counterexamples with Hypothesis. Finding none is a test, not a proof.

    TARGETS are those of prove, or another command with its arguments, as in
    `fuzz check MODEL --spec sort` or `fuzz equiv A B`.
    """
    settings, command = Settings(**options), stated(targets)
    deciding.check_outputs(settings, reports)
    claims = claims_of(command)
    sizes = [tried.instances(size) for tried in map(with_inputs, claims) if tried]
    if not sizes:
        raise InputError("nothing to fuzz: none of these claims has inputs to try")

    def search(claim: Claim) -> Verdict:
        return run.fuzz(claim, size, examples=examples, on_progress=ProgressPrinter(), **options)

    return deciding.decide_all(claims, search, command, settings, as_json=as_json, reports=reports)
