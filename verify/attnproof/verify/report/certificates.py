"""What a proof for all lengths ended in: an invariant, an automaton, or instances."""

from collections.abc import Mapping
from textwrap import shorten
from typing import Any

from attnproof.models.phrases import plural
from attnproof.verify.engine.verdict import Verdict
from attnproof.verify.report.blocks import Block, Paragraph, Picture, Table

_MOST_MODES = 24


def certificate(verdict: Verdict, pictures: bool) -> list[Block]:
    found = verdict.sizes[0].details.get("certificate") if verdict.proved else None
    route = found.get("route") if isinstance(found, Mapping) else None
    if found and route == "counters":
        rows = [[" and ".join(mode)] for mode in found["invariant"][:_MOST_MODES]]
        caption = f"After each position, one of {plural(found['modes'], 'mode')} holds."
        caption += f" The first {len(rows)} are shown." * (found["modes"] > len(rows))
        return [Table("Invariant", ["mode"], rows, caption)]
    if found and route == "automaton":
        return _automaton(found, pictures)
    if found and route == "positions":
        return [Paragraph(f"One query, with {plural(found['instances'], 'fact')} about positions.")]
    return []


def _automaton(found: Mapping[str, Any], pictures: bool) -> list[Block]:
    sizes = found["states"]
    summary = f"Automata: {len(sizes)}, the largest with {plural(max(sizes, default=1), 'state')}."
    if "edges" not in found:
        return [Paragraph(summary)]
    moves = [[source, *text.rsplit(" / ", 1), target] for source, text, target in found["edges"]]
    caption = f"The values are those of {'; '.join(found['values'])}."
    table = Table("Its moves", ["from", "token", "values", "to"], moves, caption)
    drawn = [Picture("The last automaton", _drawing(moves), "")] if pictures else []
    return [Paragraph(f"{summary} The last starts in state 0."), *drawn, table]


def _drawing(moves: list[list[Any]]) -> str:
    """The states in a ring, and the moves between two of them on one arrow."""
    from cmath import exp, pi

    from attnproof.verify.report.figures import new_figure, svg

    arrows: dict[tuple[int, int], dict[str, None]] = {}
    for source, token, _, target in moves:
        arrows.setdefault((source, target), {})[token] = None
    count = 1 + max(map(max, arrows))
    spots = [-exp(-2j * pi * k / count) for k in range(count)]
    figure = new_figure(side := 3.5 + count / 4, side)
    axes = figure.subplots()
    axes.set(xlim=(-1.5, 1.5), ylim=(-1.5, 1.5), aspect="equal")
    axes.axis("off")

    def write(spot: complex, text: str, size: int, **box: Any) -> None:
        centred: dict[str, Any] = {"ha": "center", "va": "center", "parse_math": False}
        axes.text(spot.real, spot.imag, text, fontsize=size, bbox=box, zorder=4, **centred)

    for k, spot in enumerate(spots):
        write(spot, str(k), 10, boxstyle="circle", fc="#e3eefc")
    for (source, target), tokens in arrows.items():
        a, b, bend, gap = spots[source], spots[target], 0.15, 12
        if source == target:
            a, b, bend, gap = a * (1.08 - 0.06j), a * (1.08 + 0.06j), 3.0, 0
        style = {"connectionstyle": f"arc3,rad={bend}", "shrinkA": gap, "shrinkB": gap}
        style |= {"arrowstyle": "->", "color": "#777"}
        axes.annotate("", (b.real, b.imag), (a.real, a.imag), arrowprops=style)
        # On the curve, and short of the middle, where arrows cross most.
        t = 0.5 if source == target else 0.35
        place = a + (b - a) * (t - 2j * bend * t * (1 - t))
        write(
            place, shorten(", ".join(tokens), 18, placeholder=" …"), 8, fc="white", ec="none", pad=1
        )
    return svg(figure)
