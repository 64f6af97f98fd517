from pathlib import Path

import click

from attnproof.models.errors import InputError
from attnproof.verify.cli.targets import find_model
from attnproof.verify.report.blocks import printable


@click.command()
@click.argument("model")
@click.argument("names", nargs=-1)
@click.option(
    "--to",
    "target",
    type=click.Path(path_type=Path),
    metavar="PATH",
    help="A new weights folder, or FILE.json.",
)
def ablate(model: str, names: tuple[str, ...], target: Path | None) -> int:
    """Remove heads or neurons by name, and save the model that is left.

    Without NAMES, list the names. Compare the result with the full model by equiv, or by accuracy
    with the full model as its --spec.
    """
    from attnproof.models import save, weights

    subject = find_model(model)
    if not names:
        click.echo("\n".join(map(printable, weights.parts_of(subject))))
        return 0
    smaller = weights.ablate(subject, *names)
    if target is None:
        raise InputError("say where to save the result, with --to")
    if target.exists():
        raise InputError("this already exists; remove it, or choose another path", target)
    if target.suffix.lower() == ".json":
        save(smaller, target)
    elif weights.weights_of(smaller) is None:
        raise InputError("only trained weights are saved as a folder; give --to FILE.json", target)
    else:
        weights.save_weights(smaller, target)
    click.echo(printable(f"{smaller.name} written to {target}"))
    return 0
