from __future__ import annotations

import os
import shlex
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from attnproof.models.errors import InputError
from attnproof.verify.cli import deciding
from attnproof.verify.cli.command_lines import PASSES_OPTIONS_ON, claims_of, stated
from attnproof.verify.engine.verdict import SizeResult, conclude
from attnproof.verify.problems.about import About
from attnproof.verify.report.blocks import printable
from attnproof.verify.report.document import document, verdict_json
from attnproof.verify.report.files import check_report_path
from attnproof.verify.report.terminal import render_in_full
from attnproof.verify.runtime.limits import LimitError
from attnproof.verify.runtime.settings import Settings

if TYPE_CHECKING:
    from attnproof.verify.witnesses.record import Record
    from attnproof.verify.witnesses.rerun import Rerun

_STATUS = {"holds": 0, "excluded": 0, "fails": 1, "undecided": 3}


@click.command(context_settings=PASSES_OPTIONS_ON)
@click.argument("witness", type=click.Path(path_type=Path))
@click.argument("target", nargs=-1)
@click.option("--dry-run", is_flag=True, help="Say what would be loaded, and run nothing.")
@deciding.timeout_option
@deciding.memory_option
@deciding.report_option
@deciding.json_option
def replay(
    witness: Path,
    target: tuple[str, ...],
    dry_run: bool,
    timeout: float,
    memory: float,
    reports: tuple[Path, ...],
    as_json: bool,
) -> int:
    """Run a saved counterexample again. Exits 1 while it still fails, and 0 once it passes.

    The claim is loaded as it now stands from the files that the witness names, and a Python
    file among them is run. To choose the files yourself, add a TARGET: file.py[::claim], a
    catalogue name, or a command with its arguments, such as `check MODEL --spec sort`.
    """
    from attnproof.verify.witnesses.record import read_witness

    settings = Settings(timeout=timeout, memory=memory)
    for report in reports:
        check_report_path(report)
    record = read_witness(witness)
    command = stated(target) if target else record.command
    folder = Path.cwd() if target else _folder_of(record, witness)
    plan = printable(f"the claim of `attnproof {shlex.join(command)}` in {folder}")
    if dry_run:
        planned = {"claim": record.claim, "command": command, "folder": str(folder)}
        click.echo(document([planned]) if as_json else f"would load {plan}")
        return 0
    click.echo(f"loading {plan}", err=True)
    outcome = _rerun(record, command, folder, settings)
    verdict = outcome.verdict
    if verdict.witness is not None:
        verdict = replace(verdict, witness=replace(verdict.witness, file=witness))
    facts = {"replay": outcome.status, "model_changed": outcome.model_changed}
    click.echo(
        document([verdict_json(verdict) | facts]) if as_json else render_in_full(verdict, settings)
    )
    deciding.write_reports(reports, [verdict], settings)
    return _STATUS[outcome.status]


def _folder_of(record: Record, witness: Path) -> Path:
    """Where the command ran; or, if the witness has travelled, here or beside it."""
    home = witness.resolve().parent
    for folder in (home / record.folder, Path.cwd(), home):
        if os.path.isdir(folder) and all(os.path.exists(folder / name) for name in record.files):
            return folder.resolve()
    raise InputError(
        f"cannot find {', '.join(record.files)}; name the claim yourself, as in "
        f"attnproof replay {shlex.join([str(witness), *record.command])}",
        witness,
    )


def _rerun(record: Record, command: list[str], folder: Path, settings: Settings) -> Rerun:
    from attnproof.verify.runtime.isolation import run_isolated
    from attnproof.verify.witnesses.rerun import METHOD, Rerun, choose_claim, rerun

    def job(_: object) -> Rerun:
        os.chdir(folder)
        claim = choose_claim(record, claims_of(command))
        with claim.in_use():
            return rerun(record, claim)

    try:
        return run_isolated(job, seconds=settings.timeout, memory_mb=settings.memory)
    except LimitError as limit:
        result = SizeResult({}, "unknown", METHOD, reason=str(limit))
        return Rerun(conclude(About(record.claim), [{}], [result], 0.0), "undecided", None)
