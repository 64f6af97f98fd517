from __future__ import annotations

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from attnproof.models.circuits.circuit import Circuit
from attnproof.models.circuits.semirings import NAMES, semiring
from attnproof.models.circuits.simulator import Simulator
from attnproof.models.errors import InputError
from attnproof.models.files import check_writable, replacing
from attnproof.verify.cli.deciding import json_option, memory_option, timeout_option
from attnproof.verify.cli.execution import ARITHMETICS, run_circuit
from attnproof.verify.cli.programs import alphabet_option, find_together
from attnproof.verify.cli.typed_input import circuit_input
from attnproof.verify.report.blocks import printable
from attnproof.verify.report.document import document
from attnproof.verify.report.terminal import brief
from attnproof.verify.runtime.isolation import run_isolated
from attnproof.verify.runtime.settings import Settings

if TYPE_CHECKING:
    from attnproof.verify.cli.running import ModelRun

_PATH = click.Path(path_type=Path)
_LONG_SIGNAL_BYTES = 2**20


@click.command(context_settings={"ignore_unknown_options": True})  # INPUT may start with a minus
@click.argument("file")
@click.argument("text", metavar="INPUT")
@click.option(
    "--arithmetic",
    type=click.Choice(ARITHMETICS),
    help="Certified is exact where it can be, and an interval elsewhere. It is the default, "
    "except for an .npy file of floats.",
)
@click.option("--trace", is_flag=True, help="Show every gate, or what each layer changes.")
@click.option("--semiring", "over", metavar="NAME", help=f"Evaluate a circuit over {NAMES}.")
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="NAME",
    help="Pick a column of a signal file, by header or by number from 1.",
)
@click.option("--lines", metavar="FIRST..LAST", help="Read only these lines of a signal file.")
@click.option(
    "--decimal",
    type=click.Choice(["point", "comma"]),
    help="The decimal mark of a signal file, where its text leaves that open.",
)
@click.option(
    "--generate",
    "steps",
    type=click.IntRange(0, 100_000),
    metavar="N",
    help="First extend INPUT by N of the model's own outputs.",
)
@click.option(
    "--output",
    "-o",
    type=_PATH,
    metavar="FILE",
    help="Save a model's outputs, as a column or as FILE.npy.",
)
@click.option(
    "--plot",
    type=_PATH,
    metavar="FILE",
    help="Draw each relay head's stack, loop and plane: .html, .svg, .png or .pdf.",
)
@alphabet_option
@timeout_option
@memory_option
@json_option
def run(
    file: str,
    text: str,
    arithmetic: str | None,
    trace: bool,
    over: str | None,
    columns: Sequence[str],
    lines: str | None,
    decimal: str | None,
    steps: int | None,
    output: Path | None,
    plot: Path | None,
    alphabet: str | None,
    timeout: float,
    memory: float,
    as_json: bool,
) -> int:
    """Execute a circuit (INPUT like x=1,y=3/4) or a model (INPUT like 0110 or 3,1,2).

    For a model of numbers, INPUT may be a signal file: a column of numbers, or FILE.npy.
    """
    limits, (subject,) = Settings(timeout, memory), find_together([file], alphabet)
    numbers = None if over is None else semiring(over)
    if numbers is not None and arithmetic == "float":
        raise InputError("a semiring is exact, so leave out --arithmetic")
    facts = {"arithmetic": arithmetic or "certified"} | (
        {"semiring": numbers.name} if numbers else {}
    )
    if isinstance(subject, Circuit):
        if columns or lines or decimal or output or plot or steps is not None:
            raise InputError(
                "--column, --lines, --decimal, --generate, --output and --plot are for models"
            )
        result = run_isolated(
            lambda _: run_circuit(
                subject, circuit_input(subject, text, numbers), facts["arithmetic"], trace, numbers
            ),
            seconds=limits.timeout,
            memory_mb=limits.memory,
        )
        return _show(facts | result, as_json)

    from attnproof.verify.cli.running import ModelRun, signal_file
    from attnproof.verify.report.hysteresis import check_plot_path

    model = subject.round if isinstance(subject, Simulator) else subject
    if numbers is not None:
        numbers.check_attention(model)
    signal = signal_file(model, text, columns, lines, decimal)
    if signal is not None and arithmetic is None:
        if signal.holds_floats:
            facts["arithmetic"] = "float"
        elif signal.path.is_file() and signal.path.stat().st_size > _LONG_SIGNAL_BYTES:
            click.echo(
                "attnproof: a long signal runs much faster with --arithmetic float", err=True
            )
    _check_targets([Path(file), signal.path if signal else None], [output, plot])
    if plot:
        check_plot_path(plot)
    job = ModelRun(model, text, signal, facts["arithmetic"], trace, steps, plot)
    return _run_model(job, facts, output, limits, as_json)


def _check_targets(sources: Sequence[Path | None], targets: Sequence[Path | None]) -> None:
    taken = {path.resolve() for path in sources if path}
    for path in filter(None, targets):
        if path.resolve() in taken:
            raise InputError("this run uses that file already; choose another name", path)
        taken.add(path.resolve())
        check_writable(path)


def _run_model(
    job: ModelRun, facts: dict[str, Any], output: Path | None, limits: Settings, as_json: bool
) -> int:
    """Outputs wait in a spool, so that a fault late in a signal leaves no partial result."""
    if output is not None:
        form = "array" if output.suffix.lower() == ".npy" else "column"
    else:
        form = "json" if as_json else "column"
    with tempfile.TemporaryDirectory(prefix="attnproof") as folder:
        spool = Path(folder, "outputs")
        result = facts | run_isolated(
            lambda _: job.into(spool, form), seconds=limits.timeout, memory_mb=limits.memory
        )
        if output is not None and "reason" not in result:
            with spool.open("rb") as source, replacing(output) as target:
                shutil.copyfileobj(source, target)
            result["saved"] = str(output)
        if output is not None or "output" in result:
            return _show(result, as_json)
        opening = closing = ""
        if as_json:
            opening, _, closing = document([result | {"output": None}]).rpartition("null")
            brackets = "[]" if job.model.readout.per_position else ("", "")
            opening, closing = opening + brackets[0], brackets[1] + closing + "\n"
        click.echo(opening, nl=False)
        with spool.open(encoding="utf-8") as file:
            while block := file.read(2**20):
                click.echo(block, nl=False)
        click.echo(closing, nl=False)
    return 0


def _show(result: dict[str, Any], as_json: bool) -> int:
    click.echo(document([result]) if as_json else "\n".join(map(printable, _lines(result))))
    return 3 if "reason" in result else 0


def _lines(result: dict[str, Any]) -> list[str]:
    if "reason" in result:
        return [f"undecided: {result['reason']}"]
    if "output" not in result:
        return [f"{result['samples']:,} samples; the outputs are in {result['saved']}"]
    trace, output = result.get("trace", {}), result["output"]
    if isinstance(output, dict):
        return [f"{name} = {_text(x)}" for name, x in (*trace.items(), *output.items())]
    lines: list[str] = []
    before: dict[str, Any] = {}
    for depth, stream in enumerate(trace):
        changed = {name: x for name, x in stream.items() if x != before.get(name, [0] * len(x))}
        lines.append(f"layer {depth}" if depth else "embedding")
        lines += [f"  {name}: {_text(x)}" for name, x in changed.items()] or ["  (no change)"]
        before = stream
    return [*lines, f"output: {_text(output)}"]


def _text(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_text, value))}]"
    return brief(value).strip('"')
