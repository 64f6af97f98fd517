"""Verdicts as a few lines of text."""

from attnproof.verify.engine.verdict import Verdict, describe_sizes
from attnproof.verify.report.blocks import Table, as_cell
from attnproof.verify.report.blocks import printable as printable
from attnproof.verify.report.wording import brief as brief
from attnproof.verify.report.wording import facts, heading, margin_text, outcome, seconds_text
from attnproof.verify.runtime.settings import Settings

_TRACE_SECONDS = 3.0
_MOST_TRACED = 5000  # tokens times layers
_WIDEST_CELL = 28
_MOST_MARGINS = 6


def render(verdict: Verdict) -> str:
    how = ", ".join(filter(None, (verdict.method, seconds_text(verdict.seconds))))
    lines = [f"{outcome(verdict).upper()}  {heading(verdict)}  ({how})"]
    rows = [(label, cell.text) for label, cell in facts(verdict)]
    rows.insert(
        len(rows) - bool(verdict.witness and verdict.witness.file), ("margin", _margins(verdict))
    )
    lines += [f"  {label:<9} {text}" for label, text in rows if text]
    return "\n".join(map(printable, lines))


def _margins(verdict: Verdict) -> str:
    """The run-up to a failure, or the closest call of a sweep that held."""
    sized = [result for result in verdict.sizes if result.size and margin_text(result.margin)]
    if len(sized) < 2 or all(result.margin in (1, 0, -1) for result in sized):
        return ""  # a yes-or-no read-out has no margin to speak of
    if not verdict.refuted:
        least = min(sized, key=lambda result: result.margin or 0)
        return f"least {margin_text(least.margin)}, at {describe_sizes([least.size])}"
    last = [
        f"{'×'.join(map(str, result.size.values()))}: {margin_text(result.margin)}"
        for result in sized[-_MOST_MARGINS:]
    ]
    return f"at {' × '.join(sized[0].size)} {', '.join(last)}"


def render_in_full(verdict: Verdict, settings: Settings) -> str:
    """With a corner of the residual stream under a counterexample, if that is quick to get."""
    runs = () if verdict.witness is None else verdict.witness.replay.runs
    rows = sum(len(run.tokens) * len(run.model.layers) for run in runs[-1:])
    if verdict.witness is None or not runs or rows > _MOST_TRACED:
        return render(verdict)
    from attnproof.verify.report.counterexample import compact_stream, within_limits

    witness, seconds = verdict.witness, min(_TRACE_SECONDS, settings.timeout)
    blocks = within_limits(lambda: compact_stream(witness), seconds, settings.memory)
    tables = [table_text(block, " " * 4) for block in blocks if isinstance(block, Table)]
    return "\n\n".join([render(verdict), *tables]) + "\n" * bool(tables)


def table_text(table: Table, indent: str = "") -> str:
    """Aligned columns, with a wrong entry in brackets."""
    rows = [[_entry(x, table.matrix) for x in row] for row in (table.columns, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n".join(indent + line for line in lines)


def _entry(entry: object, narrow: bool) -> str:
    cell = as_cell(entry)
    text = printable(cell.text)
    if narrow and len(text) > _WIDEST_CELL:
        text = text[: _WIDEST_CELL - 1] + "…"
    return f"[{text}]" if cell.mark == "wrong" and narrow else text
