"""Brackets as JSON, as a table and as a plot."""

from collections.abc import Sequence
from typing import Any

from attnproof.models.numbers import Rational, format_number
from attnproof.verify.engine.verdict import describe_sizes
from attnproof.verify.problems.exact_json import to_json
from attnproof.verify.report.blocks import Block, Paragraph, Picture, Table
from attnproof.verify.report.document import verdict_json
from attnproof.verify.thresholds.search import Bracket

_ONLY_TRIED = (
    "Each value was decided on a model of its own. Nothing is proved between the values tried, "
    "or above them."
)
_WIDEST_WITNESS = 60


def _text(value: Rational | None) -> str | None:
    return None if value is None else format_number(value)


def bracket_json(bracket: Bracket) -> dict[str, Any]:
    return {
        "claim": bracket.claim,
        "parameter": bracket.parameter,
        "size": bracket.size,
        "length": bracket.size.get("length"),
        "fails_at": _text(bracket.fails_at),
        "holds_from": _text(bracket.holds_from),
        "only_tried": bracket.only_tried,
        "tried": [{"value": _text(value), "verdict": kind} for value, kind in bracket.tried],
        "reason": bracket.reason,
        "notes": [_ONLY_TRIED] if bracket.only_tried else [],
        "refutation": None if bracket.refutation is None else verdict_json(bracket.refutation),
        "proof": None if bracket.proof is None else verdict_json(bracket.proof),
    }


def _shown(value: Rational | None) -> str:
    if value is None:
        return "none found"
    return str(value) if value.denominator == 1 else f"{value} ({float(value):.6g})"


def _witness(bracket: Bracket) -> str:
    if bracket.refutation is None or bracket.refutation.witness is None:
        return ""
    shown = to_json(bracket.refutation.witness.input)
    if not bracket.only_tried:
        others = shown if isinstance(shown, dict) else {}
        shown = [x for name, x in others.items() if name != bracket.parameter]
        shown = shown[0] if len(shown) == 1 else shown or ""
    letters = isinstance(shown, list) and all(len(str(x)) == 1 for x in shown)
    text = "".join(map(str, shown)) if letters else str(shown)
    return text if len(text) <= _WIDEST_WITNESS else text[:_WIDEST_WITNESS] + "..."


def title(brackets: Sequence[Bracket]) -> str:
    return f"The least {brackets[0].parameter} for {brackets[0].claim}"


def table(brackets: Sequence[Bracket]) -> Table:
    tried = brackets[0].only_tried
    rows = [
        [describe_sizes([x.size]) or "all", _shown(x.fails_at), _shown(x.holds_from), _witness(x)]
        for x in brackets
    ]
    caption = "Refuted at the first value, and proved for every value from the second to its bound."
    columns = ["size", "fails at", "holds at" if tried else "holds from", "failing input"]
    return Table(title(brackets), columns, rows, _ONLY_TRIED if tried else caption)


def remarks(brackets: Sequence[Bracket]) -> list[str]:
    """What the proofs rest on, and where the search stopped short."""
    proofs = [x.proof for x in brackets if x.proof is not None]
    lines = [f"Assuming {text}." for proof in proofs for text in proof.scope.assumptions]
    lines += [f"Given {text}." for proof in proofs for text in proof.given]
    lines += [f"Not checked: {proof.scope.skipped}." for proof in proofs if proof.scope.skipped]
    lines += [
        f"{describe_sizes([x.size]).capitalize() or 'Stopped'}: {x.reason}"
        for x in brackets
        if x.reason
    ]
    return list(dict.fromkeys(lines))


def blocks(brackets: Sequence[Bracket], *, pictures: bool) -> list[Block]:
    plotted = pictures and len(brackets) > 1 and len(brackets[0].size) == 1
    return [
        *([_plot(brackets)] if plotted else []),
        table(brackets),
        *map(Paragraph, remarks(brackets)),
    ]


def _plot(brackets: Sequence[Bracket]) -> Picture:
    from attnproof.verify.report.figures import new_figure, svg

    figure, (name,) = new_figure(), brackets[0].size
    axes: Any = figure.subplots()
    line = "" if brackets[0].only_tried else "-"
    for end, style, label in (("holds_from", f"o{line}", "proved"), ("fails_at", "x", "refuted")):
        own = [x for x in brackets if getattr(x, end) is not None]
        values = [float(getattr(x, end)) for x in own]
        axes.plot([x.size[name] for x in own], values, style, label=label, markersize=5)
    axes.set(xlabel=name, ylabel=brackets[0].parameter)
    axes.xaxis.get_major_locator().set_params(integer=True)
    axes.legend(frameon=False)
    return Picture(f"By {name}", svg(figure))
