"""Blocks as one HTML page that needs no script, no other file and no network."""

from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from attnproof.models.files import write_atomically
from attnproof.verify.report.blocks import Block, as_cell, printable


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("attnproof.verify.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda text: text if isinstance(text, Markup) else printable(str(text)),
    )
    environment.filters["cell"] = as_cell
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment


def html_fragment(blocks: Sequence[Block]) -> str:
    """For a notebook. Its style rules reach nothing outside it."""
    return _templates().get_template("fragment.html").render(blocks=blocks)


def html_page(title: str, blocks: Sequence[Block]) -> str:
    page = _templates().get_template("page.html")
    return page.render(
        title=title, body=Markup(html_fragment(blocks)), version=version("attnproof")
    )


def write_page(path: Path, title: str, blocks: Sequence[Block]) -> None:
    write_atomically(path, html_page(title, blocks))
