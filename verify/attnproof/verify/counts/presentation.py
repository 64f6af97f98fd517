"""Counts in the terminal and in a report."""

import math
from collections.abc import Sequence
from fractions import Fraction

from attnproof.models.terms.letters import Token
from attnproof.verify.counts.results import Accuracy, Count
from attnproof.verify.report.blocks import (
    Block,
    Cell,
    Facts,
    Picture,
    Section,
    Table,
    printable,
)

_SHOWN_EXAMPLES = 5
_COLUMNS = ("length", "inputs", "failing", "accuracy")


def _percent(share: Fraction, rounded: object = math.floor) -> str:
    whole = rounded(share * 10**6)  # type: ignore[operator]
    return f"{whole // 10**4}.{whole % 10**4:04d}".rstrip("0").rstrip(".") + "%"


def _row(count: Count) -> list[str]:
    """Shares are rounded away from the other bound, so 100% means that no input fails."""
    (lower, upper), (least, most) = count.failing, count.accuracy
    failing = f"{lower:,}" if count.exact else f"{lower:,} to {upper:,}"
    share = _percent(least) + ("" if count.exact else f" to {_percent(most, math.ceil)}")
    return [str(count.length), f"{count.inputs:,}", failing, share]


def _word(word: Sequence[Token]) -> str:
    texts = [str(token) for token in word]
    letters = all(isinstance(token, str) and len(token) == 1 for token in word)
    return "".join(texts) if letters and texts else f"[{', '.join(texts)}]"


def _remarks(result: Accuracy) -> list[tuple[str, str]]:
    rows = [("numbers", result.about.numbers)]
    rows += [("assumes", text) for text in result.about.assumptions]
    for count in result.results:
        if count.reason:
            rows.append(("open", f"length {count.length}: {count.reason}"))
    if free := sum(count.unconstrained for count in result.results):
        rows.append(("skipped", f"nothing is wanted of {free:,} inputs, which count as right"))
    return rows + [("note", text) for text in result.notes]


def terminal(result: Accuracy) -> str:
    table = [list(_COLUMNS), *map(_row, result.results)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = [f"ACCURACY  {result.about.name}"]
    lines += ["  " + "  ".join(map(str.rjust, row, widths)) for row in table]
    examples = [word for count in result.results for word in count.examples][:_SHOWN_EXAMPLES]
    rows = [("fails on" * (k == 0), _word(word)) for k, word in enumerate(examples)]
    lines += [f"  {label:<8}  {text}" for label, text in (*rows, *_remarks(result))]
    return "\n".join(map(printable, lines))


def report(result: Accuracy, *, pictures: bool) -> list[Block]:
    blocks: list[Block] = [
        Facts([("claim", result.about.statement), *_remarks(result)]),
        Table("Failing inputs", _COLUMNS, [*map(_row, result.results)]),
    ]
    if pictures:
        blocks.append(_by_length(result.results))
    return blocks + [_failures(count) for count in result.results if count.examples]


def _by_length(counts: Sequence[Count]) -> Picture:
    from matplotlib.ticker import MaxNLocator

    from attnproof.verify.report.figures import new_figure, svg

    figure = new_figure()
    axes, lengths = figure.subplots(), [count.length for count in counts]
    least, most = ([float(100 * count.accuracy[end]) for count in counts] for end in (0, 1))
    axes.plot(lengths, least, marker="o")
    axes.vlines(lengths, least, most)
    axes.set(xlabel="length", ylabel="accuracy, %")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.ticklabel_format(axis="y", useOffset=False)
    caption = "Each dot is a certified lower bound. A bar reaches up to the upper one."
    return Picture("Accuracy by length", svg(figure), caption)


def _failures(count: Count) -> Section:
    def shaded(number: int) -> Cell:
        return Cell(f"{number:,}" if number else "", shade=number / max(count.located, 1))

    tokens = dict.fromkeys(token for own in count.by_token for token in own)
    caption = f"Over the {count.located:,} failing inputs that were singled out."
    blocks: list[Block] = []
    if count.located:
        rows = [[x, *(shaded(own.get(x, 0)) for own in count.by_token)] for x in tokens]
        columns = ["token", *range(count.length)]
        blocks.append(Table("By token and position", columns, rows, caption, matrix=True))
    if count.by_output.keys() - {0}:
        outputs = [["wrong", *map(shaded, count.by_output.values())]]
        blocks.append(Table("By output", ["output", *count.by_output], outputs, matrix=True))
    complete = len(count.examples) == count.failing[1]
    words = [[Cell(_word(word), "code")] for word in count.examples]
    blocks.append(
        Table("All failing inputs" if complete else "Some failing inputs", ["input"], words)
    )
    return Section(f"Failures at length {count.length}", blocks)
