"""What the commands that decide claims share: flags, output and exit status."""

import os
from collections.abc import Callable, Sequence
from dataclasses import asdict, fields
from functools import wraps
from pathlib import Path
from typing import Any

import click

from attnproof.models.errors import InputError
from attnproof.models.files import check_writable
from attnproof.verify.claims.claim import Claim
from attnproof.verify.cli.command_lines import command_for, command_line
from attnproof.verify.cli.progress import ProgressPrinter
from attnproof.verify.engine.sweep import prove
from attnproof.verify.engine.verdict import SizeResult, Verdict, conclude
from attnproof.verify.report.blocks import printable
from attnproof.verify.report.document import document, verdict_json
from attnproof.verify.report.files import check_report_path, write_report
from attnproof.verify.report.terminal import render_in_full
from attnproof.verify.report.wording import totals
from attnproof.verify.runtime.limits import InternalError
from attnproof.verify.runtime.settings import BASES, Settings

BAD_INPUT, UNKNOWN, INTERNAL_ERROR, INTERRUPTED, BROKEN_PIPE = 2, 3, 4, 130, 141
DEFAULT_OUT = Path("out")

_PATH = click.Path(path_type=Path)

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
size_option = click.option(
    "--size", multiple=True, metavar="SIZES", help="8, 1..16, length=1..16 or all."
)
timeout_option = click.option(
    "--timeout",
    type=float,
    default=Settings.timeout,
    show_default=True,
    metavar="SECONDS",
    help="Time for one claim.",
)
memory_option = click.option(
    "--memory",
    type=float,
    default=Settings.memory,
    show_default=True,
    metavar="MB",
    help="Memory for one claim.",
)
method_option = click.option(
    "--method", metavar="NAME", help="Force one method, such as z3 or enumerate."
)
jobs_option = click.option(
    "--jobs", type=int, metavar="N", help="Local processes; by default one a core."
)
out_option = click.option(
    "--out", type=_PATH, metavar="DIR", help="Folder for witnesses (default: out) and progress."
)
report_option = click.option(
    "--report",
    "reports",
    type=_PATH,
    multiple=True,
    metavar="FILE",
    help="Write a report: FILE.html, FILE.md or FILE.tex.",
)
_OPTIONS = (
    size_option,
    timeout_option,
    memory_option,
    method_option,
    jobs_option,
    click.option("--scheduler", metavar="ADDRESS", help="Run on this dask cluster."),
    click.option("--emit-smt", type=_PATH, metavar="DIR", help="Save each solver query."),
    click.option("--cross-check", is_flag=True, help="Put each solver query to cvc5 as well."),
    click.option("--lean", type=_PATH, metavar="DIR", help="Write a Lean project, and check it."),
    click.option(
        "--require",
        type=click.Choice(BASES),
        help="Turn a proof on a weaker basis into unknown.",
    ),
    out_option,
    report_option,
    json_option,
)


def deciding(find_claims: Callable[..., Sequence[Claim]]) -> Callable[..., int]:
    """Make a command out of a function from the command's own arguments to claims."""

    shared_names = {"size", "as_json", "reports", *(field.name for field in fields(Settings))}

    @wraps(find_claims)
    def command(
        *, size: tuple[str, ...], as_json: bool, reports: tuple[Path, ...], **arguments: Any
    ) -> int:
        settings = Settings(**{name: arguments.pop(name) for name in shared_names & {*arguments}})
        check_outputs(settings, reports)
        claims = find_claims(**arguments)
        for claim in claims:
            claim.instances(size)

        def decide(claim: Claim) -> Verdict:
            return prove(claim, size, on_progress=ProgressPrinter(), **asdict(settings))

        words = command_line(click.get_current_context(), arguments)
        return decide_all(claims, decide, words, settings, as_json=as_json, reports=reports)

    vars(command)["shared_names"] = shared_names
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def check_outputs(settings: Settings, reports: Sequence[Path]) -> None:
    """Before the work. The default folder is made only once there is a witness to put in it."""
    for report in reports:
        check_report_path(report)
    for folder in (settings.emit_smt, settings.out, settings.lean):
        if folder is not None:
            check_writable(folder / "file")
    nearest = DEFAULT_OUT if DEFAULT_OUT.exists() else Path()
    if settings.out is None and not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        _warn(f"cannot write in {DEFAULT_OUT}/, so no witness will be saved; give --out DIR")


def decide_all(
    claims: Sequence[Claim],
    decide: Callable[[Claim], Verdict],
    command: Sequence[str],
    settings: Settings,
    *,
    as_json: bool,
    reports: Sequence[Path],
) -> int:
    """Decide each claim, save its witness and show it. `command` is what stated the claims."""
    verdicts: list[Verdict] = []
    show, status = _Output(), 0
    try:
        for claim in claims:
            try:
                verdict = decide(claim)
            except (InputError, InternalError) as error:
                if len(claims) == 1:
                    raise
                # One faulty claim costs neither the verdicts before it nor those after.
                status = max(status, BAD_INPUT if isinstance(error, InputError) else INTERNAL_ERROR)
                verdict = _in_error(claim, error)
            if verdict.witness is not None:
                verdict = _saved(verdict, command_for(claim, command), settings, verdicts)
            verdicts.append(verdict)
            if not as_json:
                show(render_in_full(verdict, settings))
            if show.closed and not reports:
                break
    finally:
        if as_json and verdicts:
            show(document(map(verdict_json, verdicts)))
        elif len(verdicts) > 1:
            show(totals(verdicts))
        write_reports(reports if verdicts else (), verdicts, settings)
    return BROKEN_PIPE if show.closed else status or exit_status(verdicts)


class _Output:
    """Standard output, whose reader may go away while reports are still to be written."""

    closed = False

    def __call__(self, text: str) -> None:
        try:
            click.echo(text)
        except OSError:
            self.closed = True
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # for what Python flushes at exit


def _in_error(claim: Claim, error: Exception) -> Verdict:
    label = "error" if isinstance(error, InputError) else "internal error"
    lines = f"attnproof: {label}: {error}".splitlines()
    click.echo("\n".join(map(printable, lines)), err=True)
    reason = f"{label}: {str(error).strip().splitlines()[-1]}"
    return conclude(claim.about, [{}], [SizeResult({}, "unknown", reason=reason)], 0.0)


def _saved(
    verdict: Verdict, command: Sequence[str], settings: Settings, earlier: Sequence[Verdict]
) -> Verdict:
    from attnproof.verify.witnesses.record import save_witness

    taken = {v.witness.file for v in earlier if v.witness and v.witness.file}
    try:
        return save_witness(verdict, settings.out or DEFAULT_OUT, command, taken)
    except InputError as error:
        _warn(f"the witness was not saved: {error}")
        return verdict


def write_reports(reports: Sequence[Path], verdicts: Sequence[Verdict], settings: Settings) -> None:
    """One that cannot be written does not stop the others."""
    failures = []
    for path in reports:
        try:
            write_report(path, verdicts, timeout=settings.timeout, memory=settings.memory)
            click.echo(printable(f"report written to {path}"), err=True)
        except InputError as error:
            failures.append(error)
    if failures:
        raise failures[0]


def _warn(message: str) -> None:
    click.echo(printable(f"attnproof: warning: {message}"), err=True)


def exit_status(verdicts: Sequence[Verdict]) -> int:
    if any(v.proved and v.about.recorded_false and v.scope.all_sizes for v in verdicts):
        return 4
    if any(v.refuted and not v.about.recorded_false for v in verdicts):
        return 1
    return 3 if any(v.kind == "unknown" for v in verdicts) else 0
