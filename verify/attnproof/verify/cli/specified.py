"""What `check` and `accuracy` share: a model, a specification, and how the two are compared."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from attnproof.verify.claims.specs import SPECS
from attnproof.verify.cli.targets import find_model, specification

generate_option = click.option(
    "--generate",
    type=click.IntRange(min=1),
    metavar="K",
    help="Feed the model its own output K times; the size is the prompt's length.",
)


@contextmanager
def specification_or_model(reference: str) -> Iterator[Any]:
    """A weights folder or a saved model stands for its own outputs."""
    saved = Path(reference).is_dir() or reference.lower().endswith(".json")
    if saved and reference not in SPECS:
        yield find_model(reference)
    else:
        with specification(reference) as spec:
            yield spec
