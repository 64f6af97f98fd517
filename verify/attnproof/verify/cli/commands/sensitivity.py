from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import click

from attnproof.models.errors import InputError
from attnproof.models.files import check_writable, write_atomically
from attnproof.models.numbers import parse_number
from attnproof.verify.cli.deciding import (
    jobs_option,
    json_option,
    memory_option,
    report_option,
    size_option,
    timeout_option,
)
from attnproof.verify.cli.progress import ProgressPrinter
from attnproof.verify.cli.targets import find_model, find_subject
from attnproof.verify.problems.sizes import size_values
from attnproof.verify.report.blocks import Block, Picture, printable
from attnproof.verify.report.document import document
from attnproof.verify.report.files import check_report_path, write_blocks
from attnproof.verify.report.terminal import table_text
from attnproof.verify.runtime.settings import Settings

_MOST_LENGTHS = 5000
_UNKNOWN = 3


def _measuring(command: Callable[..., int]) -> Callable[..., int]:
    options = (
        size_option,
        click.option("--seed", type=click.IntRange(0), default=0, help="For the samples."),
        timeout_option,
        memory_option,
        jobs_option,
        click.option("--scheduler", metavar="ADDRESS", help="Run on this dask cluster."),
        click.option(
            "--out", type=click.Path(path_type=Path), metavar="DIR", help="Folder for progress."
        ),
        report_option,
        click.option(
            "--plot", type=click.Path(path_type=Path), metavar="FILE.svg", help="Save the plot."
        ),
        json_option,
    )
    for option in reversed(options):
        command = option(command)
    return command


@click.command()
@click.argument("model")
@click.option("--ptf", is_flag=True, help="Add the threshold polynomials of a one-layer model.")
@click.option("--exact", is_flag=True, help="Use the truth table, however long that takes.")
@click.option("--samples", type=int, metavar="R", help="Sample this many inputs at each length.")
@click.option("--confidence", type=float, default=0.99, show_default=True, help="Of an interval.")
@click.option("--letters", nargs=2, metavar="A B", help="The letters for bit 0 and bit 1.")
@click.option("--label", metavar="LABEL", help="The output label that means yes.")
@click.option("--threshold", metavar="T", help="Yes means a numeric output above T.")
@click.option("--output", "outputs", multiple=True, metavar="NAME", help="Of a circuit.")
@_measuring
def sensitivity(
    model: str,
    ptf: bool,
    exact: bool,
    samples: int | None,
    confidence: float,
    letters: tuple[str, str] | None,
    label: str | None,
    threshold: str | None,
    outputs: tuple[str, ...],
    size: tuple[str, ...],
    reports: tuple[Path, ...],
    plot: Path | None,
    as_json: bool,
    **limits: Any,
) -> int:
    """Measure the average sensitivity of a model or a Boolean circuit, beside PARITY's.

    Without --size, the lengths are 1 to 12, or 4 with --ptf. A circuit gets a result for each
    output. Finished lengths survive a limit. With --json, each result has these keys:

    \b
    length, average_sensitivity       the latter is null if `reason` says why
    exact                             false for samples, and where signs are undecided
    confidence_interval, confidence   where it is not exact
    max_sensitivity                   a lower bound unless exact; absent for a sampled deep model
    influences, influence_error       by position; the error holds for all of them together
    undecided                         inputs or flips with a tie or an undefined score
    accepted, edges                   inputs that give yes; edges of the cube on which that changes
    parity, majority, one_head_bound  for comparison; the bound is for the model's ReLUs if it has
                                      one layer, and otherwise for one ReLU
    answer, method, samples, output   what counts as yes, and how it was measured
    ptf                               the threshold polynomials
    """
    from attnproof.models.circuits.simulator import Simulator
    from attnproof.verify.sensitivity import layout
    from attnproof.verify.sensitivity.measure import Sampling, subjects
    from attnproof.verify.sensitivity.survey import survey

    settings, sampling = Settings(**limits), Sampling(samples, exact, confidence)
    lengths = _lengths(size)
    _check_files(reports, plot, settings.out)
    loaded = find_subject(model)
    loaded = loaded.round if isinstance(loaded, Simulator) else loaded
    level = None if threshold is None else parse_number(threshold)
    wanted = partial(subjects, loaded, outputs, letters, label, level)
    findings = survey(model, wanted, lengths, sampling, settings, ProgressPrinter(), ptf=ptf)
    table, influences = layout.findings_table(findings), layout.influence_table(findings)
    if as_json:
        click.echo(document(layout.findings_json(findings)))
    else:
        click.echo(
            "\n".join([printable(layout.heading(findings)), table_text(table), table.caption])
        )
        if influences is not None and len(findings) == 1:
            click.echo(f"\n{influences.title}\n{table_text(influences)}")
        for each in findings if ptf else ():
            lines = [f"  {name}: {text}" for name, text in layout.ptf_lines(each.ptf)]
            lines = ["", f"Threshold polynomials at length {each.length}", *lines]
            click.echo("\n".join(map(printable, [*lines, *layout.ptf_remarks(each.ptf)])))
    if reports or plot:
        from attnproof.verify.sensitivity.plots import findings_figure

        blocks: list[Block] = [table, *([] if influences is None else [influences])]
        blocks += [layout.ptf_section(each) for each in findings if ptf]
        _save(layout.heading(findings), findings_figure(findings), blocks, reports, plot)
    return _UNKNOWN if any(each.is_open for each in findings) else 0


@click.command("sensitivity-study")
@click.option(
    "--shape", "shapes", type=(int, int), multiple=True, metavar="HEADS RELUS", help="A family."
)
@click.option("--models", type=int, default=3, show_default=True, help="In each family.")
@click.option("--samples", type=int, default=10_000, show_default=True, help="For each model.")
@click.option("--steps", type=int, default=50, show_default=True, help="Of each search.")
@click.option("--beside", multiple=True, default=["p4"], show_default=True, metavar="MODEL")
@_measuring
def sensitivity_study(
    shapes: tuple[tuple[int, int], ...],
    models: int,
    samples: int,
    steps: int,
    beside: tuple[str, ...],
    size: tuple[str, ...],
    reports: tuple[Path, ...],
    plot: Path | None,
    as_json: bool,
    **limits: Any,
) -> int:
    """Measure how sensitivity grows in random and searched one-layer models."""
    from attnproof.verify.sensitivity.growth import LENGTHS, SHAPES, study
    from attnproof.verify.sensitivity.layout import study_table
    from attnproof.verify.sensitivity.survey import within_limits

    settings, lengths, fixed = Settings(**limits), _lengths(size), [*map(find_model, beside)]
    _check_files(reports, plot, settings.out)
    effort = {"models": models, "samples": samples, "steps": steps}
    series, limit = within_limits(
        "a study",
        lambda work: study(shapes or SHAPES, lengths or LENGTHS, beside=fixed, work=work, **effort),
        settings,
        ProgressPrinter(),
    )
    if as_json:
        click.echo(document(asdict(each) | {"measurement": True} for each in series))
    if series:
        table = study_table(series)
        if not as_json:
            click.echo(f"{table_text(table)}\n{table.caption}")
        if reports or plot:
            from attnproof.verify.sensitivity.plots import study_figure

            _save("Sensitivity of one-layer models", study_figure(series), [table], reports, plot)
    if limit is not None:
        click.echo(f"attnproof: the study is incomplete: {limit}", err=True)
    return _UNKNOWN if limit is not None or any(each.undecided for each in series) else 0


def _lengths(size: Sequence[str]) -> list[int]:
    lengths: set[int] = set()
    for name, _, values in (text.rpartition("=") for text in size):
        if name.strip() not in ("", "length"):
            raise InputError(f"the only size here is length, not {name!r}")
        lengths.update(size_values(values))
    if len(lengths) > _MOST_LENGTHS:
        raise InputError(f"that is more than the limit of {_MOST_LENGTHS:,} lengths")
    return sorted(lengths)


def _check_files(reports: Sequence[Path], plot: Path | None, out: Path | None) -> None:
    if out is not None:
        check_writable(out / "file")
    for path in reports:
        check_report_path(path)
    if plot is not None:
        if plot.suffix.lower() != ".svg":
            raise InputError("the name of a plot ends in .svg", plot)
        check_writable(plot)


def _save(
    title: str, figure: Any, blocks: Sequence[Block], reports: Sequence[Path], plot: Path | None
) -> None:
    from attnproof.verify.report.figures import svg

    picture = Picture("Average sensitivity by length", svg(figure))
    for path in reports:
        write_blocks(path, title, [picture, *blocks])
        click.echo(printable(f"report written to {path}"), err=True)
    if plot is not None:
        write_atomically(plot, picture.svg)
        click.echo(printable(f"plot written to {plot}"), err=True)
