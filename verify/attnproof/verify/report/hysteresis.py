"""Pictures of relay heads and of avalanches. They are drawn from doubles."""

from __future__ import annotations

import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from attnproof.models.domains.floats import Floats
from attnproof.models.errors import InputError
from attnproof.models.files import check_writable, write_atomically
from attnproof.models.plan.steps import Scan
from attnproof.models.preisach.avalanches import CRITICAL_DISORDER, Avalanches, predicted_jump
from attnproof.models.preisach.decoding import Decoder, why_not_streamable
from attnproof.models.preisach.stack import ExtremumStack
from attnproof.models.preisach.streaming import Doubles, as_doubles
from attnproof.models.replay.terms import leave
from attnproof.models.run import semantics
from attnproof.models.transformer.heads import Relay, RelayHead
from attnproof.models.transformer.model import Transformer

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

SHOWN_SAMPLES = 5_000
MOST_ROWS = 6
SUFFIXES = (".html", ".svg", ".png", ".pdf")

_BLUE, _ORANGE, _GREY = "#1f6fb2", "#d9730d", "#b8bec6"


class History:
    """What the plots need of one signal of a head: its latest samples, and its whole stack."""

    def __init__(self, head: RelayHead, signal: int = 0) -> None:
        self.title = repr(head.name) + (f", signal {signal + 1}" if len(head.signals) > 1 else "")
        self.head, self.signal = head, signal
        self.relays = [relay for relay in head.relays if relay.signal == signal]
        self.samples, self.outputs, self.count = np.zeros(0), np.zeros(0), 0
        self.stack, self.times = ExtremumStack(), list[int]()

    def add(self, signals: ArrayLike, outputs: ArrayLike) -> None:
        u = as_doubles(signals, len(self.head.signals), self.count)[:, self.signal]
        # Only a sample above or below all later ones can stay on the stack.
        highs, lows = (f.accumulate(u[::-1])[::-1][1:] for f in (np.maximum, np.minimum))
        stays = np.append((u[:-1] > highs) | (u[:-1] < lows), True)
        for t in np.flatnonzero(stays[: len(u)]):
            self.stack.push(float(u[t]))
            self.times[self.stack.depth - 1 :] = [self.count + int(t) + 1]
        self.count += len(u)
        self.samples = np.concatenate([self.samples, u])[-SHOWN_SAMPLES:]
        self.outputs = np.concatenate([self.outputs, np.asarray(outputs, float)])[-SHOWN_SAMPLES:]


class Recording:
    """The histories of a model's relay heads."""

    def __init__(self, model: Transformer) -> None:
        heads = [head for head in model.heads() if isinstance(head, RelayHead)]
        if not heads:
            raise InputError(f"{model.name} has no relay head to plot")
        signals = [(n, head, k) for n, head in enumerate(heads) for k in range(len(head.signals))]
        self.histories = [(n, History(head, k)) for n, head, k in signals[:MOST_ROWS]]
        self.left_out = len(signals) - len(self.histories)

    def add(self, activity: Sequence[tuple[Any, Any]]) -> None:
        """For each head in order, rows of its signals and its outputs."""
        for number, history in self.histories:
            history.add(*activity[number])

    def add_steps(self, steps: Sequence[Sequence[tuple[list[Any], Any]]]) -> None:
        """The `activity` of a `Decoder` after each of some tokens."""

        def double(x: Any) -> float:
            return Floats().constant(getattr(leave(x), "approx", leave(x)))

        if steps:
            heads = zip(*steps, strict=True)
            self.add(
                [([[*map(double, u)] for u, _ in h], [double(y) for _, y in h]) for h in heads]
            )

    def figure(self) -> Figure:
        from attnproof.verify.report.figures import new_figure

        figure = new_figure(11.5, 3.6 * len(self.histories))
        grid = figure.subplots(len(self.histories), 3, squeeze=False, width_ratios=[1.35, 1, 1])
        for row, (_, history) in zip(grid, self.histories, strict=True):
            draw_stack(row[0], history)
            draw_loop(row[1], history)
            draw_plane(row[2], history.relays, history.stack)
        if self.left_out:
            figure.suptitle(f"The first {MOST_ROWS} of {MOST_ROWS + self.left_out} signals")
        return figure


class _Recorded(Floats):
    """Keeps the signals and the output of each relay head."""

    def __init__(self) -> None:
        self.activity: list[tuple[Any, Any]] = []

    def scan(self, step: Scan, signals: Sequence[Sequence[float]]) -> list[list[float]]:
        columns = super().scan(step, signals)
        if isinstance(step.head, RelayHead):
            self.activity.append((np.transpose(signals), columns[0]))
        return columns


def relay_figure(model: Transformer, tokens: Iterable[Any]) -> Figure:
    """For each signal of each relay head: the stack, the hysteresis loop and the Preisach plane."""
    recording, listed = Recording(model), list(tokens)
    if not listed:
        raise InputError("there are no samples to plot")
    if why_not_streamable(model) is None:
        decoder, steps = Decoder(model), []
        for token in listed:
            decoder.take(token)
            steps.append(decoder.activity)
        recording.add_steps(steps)
        return recording.figure()
    domain = _Recorded()
    semantics.execute(model, listed, domain)
    recording.add(domain.activity)
    return recording.figure()


def _recent(history: History) -> str:
    return f" (last {SHOWN_SAMPLES:,})" if history.count > SHOWN_SAMPLES else ""


def draw_stack(axes: Axes, history: History) -> None:
    first, entries = history.count - len(history.samples) + 1, np.array(history.stack.entries)
    axes.plot(np.arange(first, history.count + 1), history.samples, color=_GREY, linewidth=1)
    times = np.maximum(history.times, first)
    for parity, (label, colour, marker) in enumerate(
        (("maxima", _BLUE, "^"), ("minima", _ORANGE, "v"))
    ):
        at, levels = times[parity::2], entries[parity::2]
        axes.hlines(levels, at, history.count, colors=colour, linewidth=0.8, linestyles=":")
        shown = np.array(history.times[parity::2]) >= first
        axes.plot(at[shown], levels[shown], marker, color=colour, label=label, markersize=5)
    axes.locator_params(axis="x", integer=True, nbins=5)
    axes.ticklabel_format(axis="x", style="plain", useOffset=False)
    axes.set(xlabel=f"sample{_recent(history)}", ylabel="signal")
    axes.set_title(
        f"Head {history.title}: {len(entries)} extrema kept", loc="left", parse_math=False
    )
    _legend(axes)


def draw_loop(axes: Axes, history: History) -> None:
    u, y = history.samples, history.outputs
    axes.plot(u, y, color=_BLUE, linewidth=0.9, alpha=0.85, marker="." if len(u) < 60 else "")
    axes.plot(u[:1], y[:1], "o", color="black", fillstyle="none", label="first")
    axes.plot(u[-1:], y[-1:], "o", color=_ORANGE, label="last")
    axes.set(xlabel=f"signal{_recent(history)}", ylabel="output of the head")
    axes.set_title("Hysteresis loop", loc="left")
    _legend(axes)


def draw_plane(axes: Axes, relays: Sequence[Relay], stack: ExtremumStack) -> None:
    """The relays that are on lie under the staircase. Latches are drawn on the left edge."""
    shown, constant = relays[:: 1 + len(relays) // SHOWN_SAMPLES], Floats().constant
    ends = [
        *stack.entries,
        *(constant(x) for r in shown for x in (r.alpha, r.beta) if x is not None),
    ]
    margin = 0.07 * (max(ends) - min(ends) or 1)
    low, high = min(ends) - margin, max(ends) + margin
    corners, entries = [(low, stack.entries[0])], stack.entries
    for k, x in enumerate(entries[1:], 1):
        corners += [(x, entries[k - 1])] if k % 2 else [(entries[k - 1], x)]
    betas, alphas = zip(*corners, (entries[-1], entries[-1]), strict=True)
    axes.fill([*betas, low], [*alphas, low], color=_BLUE, alpha=0.12, linewidth=0)
    axes.plot([low, high], [low, high], color=_GREY, linewidth=0.8)
    axes.plot(betas, alphas, color=_ORANGE, linewidth=1.5, zorder=3)
    points: dict[bool, list[tuple[float, float]]] = {True: [], False: []}
    for relay in shown:
        alpha, beta = constant(relay.alpha), None if relay.beta is None else constant(relay.beta)
        on = stack.rules.read(stack, alpha, beta)
        points[bool(on)].append((low + margin / 3 if beta is None else beta, alpha))
    size = min(18, 5000 / max(len(shown), 1))
    for label, on, colour in (("relay on", True, _BLUE), ("off", False, _GREY)):
        x, y = np.reshape(points[on], (-1, 2)).T
        axes.scatter(x, y, s=size, color=colour, label=label, linewidths=0)
    axes.set(xlim=(low, high), ylim=(low, high), xlabel="β: turns off", ylabel="α: turns on")
    axes.set_title("Preisach plane", loc="left")
    axes.legend(loc="lower right", frameon=False, markerscale=(24 / size) ** 0.5)


def _legend(axes: Axes) -> None:
    axes.margins(y=0.14)
    axes.legend(loc="upper left", ncols=2, frameon=False, fontsize="small", borderaxespad=0.1)


def avalanche_figure(results: Sequence[Avalanches], coupling: float = 1.0) -> Figure:
    """The largest avalanche against disorder, and the distribution of sizes."""
    from attnproof.verify.report.figures import new_figure

    figure = new_figure(10, 3.8)
    jumps, sizes = figure.subplots(1, 2)
    disorders = [result.disorder for result in results]
    curve: Doubles = np.linspace(0.9 * min(disorders), 1.05 * max(disorders), 400)
    predicted = [predicted_jump(r / coupling) if coupling else 0 for r in curve]
    jumps.plot(curve, predicted, color=_BLUE, label="predicted, infinitely many spins")
    runs = [(result.disorder, share) for result in results for share in result.largest]
    jumps.plot(*zip(*runs, strict=True), "o", color=_ORANGE, alpha=0.6, label="each run")
    if coupling:
        jumps.axvline(
            CRITICAL_DISORDER * coupling, color=_GREY, linestyle="--", label="critical disorder"
        )
    jumps.set(xlabel="disorder R", ylabel="largest avalanche / spins")
    jumps.legend(frameon=False, fontsize="small")
    for result in results:
        counts = np.array(result.counts, float)
        widths = 2.0 ** np.arange(len(counts))
        density = np.where(counts > 0, counts / widths / counts.sum(), np.nan)
        sizes.loglog(widths, density, ".-", linewidth=1, label=f"R = {result.disorder:.3g}")
    guide = np.array([4.0, 4096.0])
    sizes.loglog(guide, 2 * guide**-2.25, "k--", linewidth=1, label="slope −9/4")
    sizes.set(xlabel="spins in an avalanche", ylabel="share of avalanches, per size")
    sizes.legend(frameon=False, fontsize="small", ncols=2)
    return figure


def check_plot_path(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"a plot's name ends in one of {', '.join(SUFFIXES)}", path)
    check_writable(path)


def save_figure(figure: Figure, path: str | Path, title: str = "Preisach attention") -> None:
    """As HTML, SVG, PNG or PDF, by the file's name."""
    from attnproof.verify.report.blocks import Picture
    from attnproof.verify.report.figures import svg
    from attnproof.verify.report.page import write_page

    target = Path(path)
    check_plot_path(target)
    if target.suffix.lower() == ".html":
        write_page(target, title, [Picture("", svg(figure))])
    elif target.suffix.lower() == ".svg":
        write_atomically(target, svg(figure))
    else:
        buffer = io.BytesIO()
        figure.savefig(buffer, format=target.suffix.lower()[1:], dpi=110)
        write_atomically(target, buffer.getvalue())
