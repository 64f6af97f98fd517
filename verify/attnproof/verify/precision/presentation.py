"""The precision study as tables, a plot and JSON."""

import math
from dataclasses import asdict
from decimal import ROUND_DOWN, Context
from itertools import groupby
from typing import Any

from attnproof.verify.precision.study import FORMAT_NAMES, Failure, LengthStudy, Study
from attnproof.verify.report.blocks import Block, Cell, Paragraph, Picture, Table
from attnproof.verify.report.document import verdict_json

_MANTISSAS = {"bfloat16": 8, "float16": 11, "float32": 24, "float64": 53}
_SHORT_WORD = 16


def study_json(study: Study) -> dict[str, Any]:
    return {
        "exact": verdict_json(study.verdict),
        "summation": study.summation,
        "lengths": [
            {
                "length": row.length,
                "verdict": row.verdict,
                "margin": row.margin if _has_margin(row) else None,
                "mantissa_bits": row.bits,
                "words_tried": row.words,
                "every_word": row.exhaustive,
                "wrong": list(row.failures),
            }
            for row in study.lengths
        ],
        "first_failures": {
            name: None if failure is None else asdict(failure)
            for name, failure in study.first_failures.items()
        },
        "reason": study.reason,
    }


def _has_margin(row: LengthStudy) -> bool:
    return row.margin is not None and math.isfinite(row.margin)


def _mark(failure: Failure | None, exhaustive: bool = False) -> Cell:
    if failure is None:
        return Cell("right", "right") if exhaustive else Cell("none found")
    return Cell("overflow" if failure.overflow else "wrong", "wrong")


def _word(tokens: list[Any]) -> str:
    if len(tokens) <= _SHORT_WORD:
        return " ".join(map(str, tokens))
    runs = ((token, len([*run])) for token, run in groupby(tokens))
    return " ".join(f"{token}^{count}" if count > 1 else str(token) for token, count in runs)


def tables(study: Study) -> list[Table]:
    if not study.lengths:
        return []
    down = Context(prec=4, rounding=ROUND_DOWN)
    by_length = Table(
        "By length",
        ("length", "exact", "least margin", "mantissa bits", "words tried", *FORMAT_NAMES),
        [
            (
                row.length,
                Cell(row.verdict, row.verdict),
                f"{down.create_decimal(row.margin or 0):g}" if _has_margin(row) else "-",
                "over 53"
                if not row.bits
                else row.bits
                if row.exhaustive
                else f"at least {row.bits}",
                f"all {row.words}" if row.exhaustive else row.words,
                *(_mark(row.failures.get(name), row.exhaustive) for name in FORMAT_NAMES),
            )
            for row in study.lengths
        ],
        "The margin is a lower bound over all words. The other columns are measured on the words "
        f"tried: the formats with {study.summation} sums, and the bits with sums rounded once. "
        "A format is right only where all words were tried.",
    )
    firsts = Table(
        "First failures",
        ("format", "first wrong at", "how", "input"),
        [
            (name, "none found", "", "")
            if failure is None
            else (name, failure.length, _mark(failure), Cell(_word(failure.input), "code"))
            for name, failure in study.first_failures.items()
        ],
        "Among the lengths above. In an input, 1^5 stands for five ones.",
    )
    return [by_length, firsts]


def blocks(study: Study, *, pictures: bool) -> list[Block]:
    verdict = study.verdict
    summary = f"In exact arithmetic the claim that {verdict.claim} is {verdict.kind}."
    page: list[Block] = [Paragraph(summary), *tables(study)]
    if pictures and study.lengths:
        page.insert(1, Picture("Margin and mantissa bits", _plot(study)))
    reasons = filter(None, (verdict.reason, study.reason))
    return [*page, *(Paragraph(f"Incomplete: {reason}.") for reason in reasons)]


def _plot(study: Study) -> str:
    from attnproof.verify.report.figures import new_figure, svg

    figure = new_figure(8.4)
    room, width = figure.subplots(1, 2, sharex=True)
    margins = [row for row in study.lengths if _has_margin(row) and row.margin and row.length]
    room.plot([row.length for row in margins], [row.margin for row in margins], marker=".")
    room.set(xscale="log", yscale="log", xlabel="length", ylabel="certified least margin")
    # A logarithmic axis with no points has no limits of its own.
    heights, lengths = [x.margin or 1 for x in margins], [x.length or 1 for x in study.lengths]
    room.set_ylim(min(heights, default=1) / 4, max(heights, default=1) * 4)
    room.set_xlim(min(lengths) / 1.25, max(lengths) * 1.25)
    measured = [row for row in study.lengths if row.bits and row.length]
    width.plot([row.length for row in measured], [row.bits for row in measured], marker=".")
    width.set(xlabel="length", ylabel="mantissa bits needed", ylim=(0, 58))
    for name, failure in study.first_failures.items():
        width.axhline(_MANTISSAS[name], color="grey", linewidth=0.5)
        width.annotate(name, (0.02, _MANTISSAS[name]), xycoords=("axes fraction", "data"), size=8)
        if failure is not None and failure.length:
            width.plot([failure.length], [_MANTISSAS[name]], "x", color="crimson")
    width.set_title("× marks a format's first failure", size=9)
    return svg(figure)
