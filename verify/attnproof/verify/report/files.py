"""Reports on disk. The file's suffix chooses the form."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from attnproof.models.errors import InputError
from attnproof.models.files import check_writable, write_atomically
from attnproof.verify.engine.verdict import Verdict
from attnproof.verify.report.blocks import Block
from attnproof.verify.runtime.settings import Settings

_SUFFIXES = (".html", ".htm", ".md", ".tex")
_DETAIL_SECONDS = 60.0


def check_report_path(path: Path) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError("the name of a report ends in .html, .md or .tex", path)
    check_writable(path)


def write_report(
    path: str | PathLike[str],
    verdicts: Verdict | Sequence[Verdict],
    *,
    timeout: float = _DETAIL_SECONDS,
    memory: float = Settings.memory,
) -> None:
    """The limits are for tracing one counterexample; past them, its details are left out."""
    from attnproof.verify.report import verdicts as layout

    path, listed = Path(path), [verdicts] if isinstance(verdicts, Verdict) else list(verdicts)
    check_report_path(path)
    if path.suffix.lower() == ".tex":
        blocks: Sequence[Block] = [layout.appendix(listed)]
    else:
        pictures = path.suffix.lower() != ".md"
        blocks = layout.report(listed, min(timeout, _DETAIL_SECONDS), memory, pictures=pictures)
    write_blocks(path, layout.title(listed), blocks)


def write_blocks(path: Path, title: str, blocks: Sequence[Block]) -> None:
    from attnproof.verify.report.latex import latex
    from attnproof.verify.report.markdown import markdown
    from attnproof.verify.report.page import html_page

    form = {".md": markdown, ".tex": latex}.get(path.suffix.lower(), html_page)
    write_atomically(path, form(title, blocks))
