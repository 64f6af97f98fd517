"""What a proof for all lengths ended in: an invariant, an automaton, or instances."""

from collections.abc import Mapping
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
    caption = f"Each move reads token / {', '.join(found['values'])}. It starts in state 0."
    if pictures:
        return [
            Paragraph(summary),
            Picture("The last automaton", _drawing(found["edges"]), caption),
        ]
    return [
        Paragraph(summary),
        Table("The last automaton", ["from", "on", "to"], found["edges"], caption),
    ]


def _drawing(edges: list[list[Any]]) -> str:
    """The states in a ring, and the moves between two of them on one arrow."""
    from cmath import exp, pi

    from attnproof.verify.report.figures import new_figure, svg

    moves: dict[tuple[int, int], list[str]] = {}
    for source, text, target in edges:
        moves.setdefault((source, target), []).append(text)
    count = 1 + max(map(max, moves))
    spots = [-exp(-2j * pi * k / count) for k in range(count)]
    figure = new_figure(5.0, 4.0)
    axes = figure.subplots()
    axes.set(xlim=(-1.7, 1.7), ylim=(-1.4, 1.4))
    axes.axis("off")
    centred: dict[str, Any] = {"ha": "center", "va": "center", "parse_math": False}
    arrow = {"arrowstyle": "->", "connectionstyle": "arc3,rad=0.15", "shrinkA": 12, "shrinkB": 12}
    for k, spot in enumerate(spots):
        axes.text(
            spot.real, spot.imag, str(k), bbox={"boxstyle": "circle", "fc": "#e3eefc"}, **centred
        )
    for (source, target), texts in moves.items():
        a, b = spots[source], spots[target]
        place = 1.3 * a if source == target else 0.6 * a + 0.4 * b - 0.12j * (b - a)
        if source != target:
            axes.annotate("", (b.real, b.imag), (a.real, a.imag), arrowprops=arrow)
        label = "\n".join(("stay: " if source == target else "") + text for text in texts)
        axes.text(place.real, place.imag, label, fontsize=7, **centred)
    return svg(figure)
