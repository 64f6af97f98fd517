from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import click

from attnproof.verify.cli.deciding import json_option
from attnproof.verify.report.document import document


@click.command()
@click.option("--spins", default=100_000, show_default=True, help="The number of spins.")
@click.option("--runs", default=5, show_default=True, help="Draws of the fields at each disorder.")
@click.option(
    "--disorder",
    "disorders",
    type=float,
    multiple=True,
    metavar="R",
    help="The deviation of the fields; repeat it. By default, seven from 0.5 to 1.",
)
@click.option("--coupling", default=1.0, show_default=True, help="With 0, the spins are relays.")
@click.option("--seed", default=0, show_default=True)
@click.option(
    "--plot",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Draw the results: .html, .svg, .png or .pdf.",
)
@json_option
def avalanches(
    spins: int,
    runs: int,
    disorders: Sequence[float],
    coupling: float,
    seed: int,
    plot: Path | None,
    as_json: bool,
) -> int:
    """Measure avalanches in the mean-field Ising model, as the field rises slowly."""
    from attnproof.models.preisach.avalanches import DISORDERS, avalanche_experiment
    from attnproof.verify.report.hysteresis import avalanche_figure, check_plot_path, save_figure

    if plot:
        check_plot_path(plot)
    results = avalanche_experiment(
        disorders or DISORDERS, spins=spins, runs=runs, coupling=coupling, seed=seed
    )
    if plot:
        save_figure(avalanche_figure(results, coupling), plot, f"Avalanches of {spins:,} spins")
    if as_json:
        click.echo(document(asdict(r) | {"mean_largest": r.mean_largest} for r in results))
        return 0
    click.echo("disorder  largest avalanche / spins  (least to most)     predicted")
    for r in results:
        spread = f"({min(r.largest):.4f} to {max(r.largest):.4f})"
        click.echo(f"{r.disorder:<9.4g} {r.mean_largest:<26.4f} {spread:<19} {r.predicted:.4f}")
    return 0
