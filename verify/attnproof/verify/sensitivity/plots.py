"""Average sensitivity by length, beside PARITY, majority and the one-head bound."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from attnproof.models.phrases import plural
from attnproof.verify.onelayer.lower_bounds import majority_sensitivity
from attnproof.verify.report.figures import new_figure
from attnproof.verify.sensitivity.growth import Series
from attnproof.verify.sensitivity.layout import one_head_ceiling
from attnproof.verify.sensitivity.survey import Finding

_CURVE_POINTS = 48
_LOGARITHMIC_FROM = 16  # the ratio of the longest length to the shortest


def findings_figure(findings: Sequence[Finding]) -> Figure:
    measured = [each.measured for each in findings if each.measured is not None]
    lengths = [each.length for each in findings]
    shortest = min(lengths) if min(lengths) < max(lengths) else 1
    figure, axes = _references(shortest, max(lengths), findings[0].relus)
    name = findings[0].name[:40]
    if findings[0].output is None:
        axes.plot([r.length for r in measured], [float(r.average) for r in measured], color="C0")
    for exact, label, face in ((True, "exact", "C0"), (False, "with its interval", "white")):
        if results := [result for result in measured if result.exact == exact]:
            averages = np.array([float(result.average) for result in results])
            reach = abs(np.array([result.interval for result in results]).T - averages)
            style = {"fmt": "o", "color": "C0", "markerfacecolor": face, "markersize": 5}
            axes.errorbar(
                [r.length for r in results], averages, reach, label=f"{name}, {label}", **style
            )
    if max(lengths) >= _LOGARITHMIC_FROM * shortest and all(result.average for result in measured):
        axes.set(xscale="log", yscale="log")
    else:
        axes.xaxis.get_major_locator().set_params(integer=True)
    return _with_legend(figure, axes)


def study_figure(series: Sequence[Series]) -> Figure:
    lengths = series[0].lengths
    figure, axes = _references(lengths[0], lengths[-1], 1)
    colours: dict[str, str] = {}
    for each in series:
        shape, _, kind = each.name.rpartition(", ")
        colour = colours.setdefault(shape or kind, f"C{len(colours)}")
        fit = "" if each.exponent is None else f" ({each.exponent:.2f})"
        face = "white" if kind == "random" else colour
        style = {"color": colour, "markerfacecolor": face, "linewidth": 1, "markersize": 4}
        axes.plot(each.lengths, each.averages, "o-", label=each.name + fit, **style)
    axes.set(xscale="log", yscale="log")
    axes.set_title("Measured, with the fitted exponent of n in brackets", fontsize="medium")
    return _with_legend(figure, axes)


def _references(shortest: int, longest: int, relus: int) -> tuple[Figure, Any]:
    figure = new_figure(8.0, 3.9)
    axes = figure.subplots()
    lengths = np.unique(np.geomspace(shortest, longest, _CURVE_POINTS).round()).astype(int).tolist()
    bound = [one_head_ceiling(n, relus) for n in lengths]
    majority = [float(majority_sensitivity(n)) for n in lengths]
    axes.plot(lengths, lengths, color="0.75", linewidth=4, label="PARITY")
    axes.plot(
        lengths,
        bound,
        "--",
        color="black",
        linewidth=1,
        label=f"bound for 1 head, {plural(relus, 'ReLU')}",
    )
    axes.plot(lengths, majority, ":", color="black", linewidth=1.3, label="majority", zorder=3)
    axes.set(xlabel="length n", ylabel="average sensitivity")
    return figure, axes


def _with_legend(figure: Figure, axes: Any) -> Figure:
    figure.legend(
        *axes.get_legend_handles_labels(),
        loc="outside right upper",
        fontsize="small",
        frameon=False,
    )
    return figure
