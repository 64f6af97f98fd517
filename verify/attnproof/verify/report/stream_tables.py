"""Tables of a run: the residual stream, attention maps and relay states."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from attnproof.models.replay import transformer as plain
from attnproof.models.replay.terms import evaluator, leave
from attnproof.models.terms.node import names_in
from attnproof.models.transformer.heads import Head, RelayHead
from attnproof.models.transformer.model import Transformer
from attnproof.verify.report.blocks import Cell, Table
from attnproof.verify.report.traced import Traced
from attnproof.verify.report.wording import roughly, short

_MOST_RELAYS = 12
_ACTIVE = 0.005


def families(channels: Iterable[str]) -> dict[str, str]:
    """Each channel's row. The one-hot channels `name:value` of a compiled model share one."""
    stems = {channel: channel.partition(":")[0] for channel in channels}
    members = Counter(stem for channel, stem in stems.items() if stem != channel)
    return {c: f"{stem}:*" if members[stem] > 1 and stem != c else c for c, stem in stems.items()}


def stream_table(traced: Traced, positions: Sequence[int], most_rows: int) -> Table:
    """A row for each channel that a layer changes at these positions."""
    members: dict[str, list[str]] = {}
    for channel, family in families(traced.model.channels).items():
        members.setdefault(family, []).append(channel)
    place = traced.divergence
    rows: dict[tuple[int, str], list[Cell]] = {}
    urgent = set()
    born = _first_writes(traced.model) if len(members) <= most_rows else {}
    for layer in traced.layers:
        for family, channels in members.items():
            cells = _cells(traced, layer, channels, positions)
            if place and place.layer == layer and place.channel in channels:
                urgent.add((layer, family))
                if place.token in positions:
                    at = positions.index(place.token)
                    hint = f"first divergence: should be {short(place.expected)}"
                    cells[at] = Cell(cells[at].text, "wrong", hint=hint)
            elif born.get(family) != layer and not _is_news(traced, layer, channels, positions):
                continue
            rows[layer, family] = cells
    read = {*names_in(traced.model.readout.terms), *([place.channel] if place else [])}
    ranked = sorted(
        rows, key=lambda key: (key not in urgent, read.isdisjoint(members[key[1]]), -key[0])
    )
    kept = set(ranked[:most_rows])
    body = [
        [Cell(f"{key[0]}  {key[1]}", "wrong" * (key in urgent), hint=key[1]), *cells]
        for key, cells in rows.items()
        if key in kept
    ]
    caption = "Each channel after each layer that changes it. Numbers are exact unless marked ≈."
    if any(len(members[family]) > 1 for _, family in kept):
        caption += " A row name:* lists its active one-hot channels; (…) is a weight other than 1."
    cuts = [
        (len(positions), traced.length, "tokens"),
        (len(kept), len(rows), "rows"),
        (len([layer for layer in traced.layers if layer]), len(traced.model.layers), "layers"),
    ]
    if shown := [f"{part:,} of {whole:,} {what}" for part, whole, what in cuts if part < whole]:
        caption += f" Showing {', '.join(shown)}, nearest the fault."
    body += _score_row(traced, positions)
    faulty = [place.token] if place else traced.wrong_positions * traced.model.readout.per_position
    labels = [replace(traced.label(i), mark="wrong" * (i in faulty)) for i in positions]
    columns = ["layer, channel", *labels]
    title = f"Residual stream of {traced.model.name}"
    return Table(title, columns, [*_index_row(traced, positions), *body], caption, matrix=True)


def _first_writes(model: Transformer) -> dict[str, int]:
    """Where there is room, a channel is shown where it is first written, even as all zeros."""
    embedding = model.embedding
    writes: list[list[Iterable[str]]] = [
        [embedding.inputs, *embedding.table.values(), *embedding.stages]
    ]
    writes += [[*(head.writes for head in layer.heads), *layer.stages] for layer in model.layers]
    found: dict[str, int] = {}
    for layer, groups in enumerate(writes):
        for channel in chain.from_iterable(groups):
            found.setdefault(channel, layer)
    return found


def _index_row(traced: Traced, positions: Sequence[int]) -> list[list[Cell]]:
    if len(positions) == traced.length and traced.divergence is None:
        return []
    return [[Cell(str(x), "faint") for x in ("token", *positions)]]


def _score_row(traced: Traced, positions: Sequence[int]) -> list[list[Cell]]:
    """The number whose sign is the answer."""
    model = traced.model
    if model.readout.kind != "positive" or traced.layers[-1] != len(model.layers):
        return []
    score, last = evaluator(model.readout.terms), traced.streams[traced.layers[-1]]
    read = [i for i in positions if i in model.read_positions(len(traced.tokens))]
    cells = dict(zip(read, _shaded([leave(score(last[i])[0]) for i in read]), strict=True))
    return [[Cell("read-out score"), *(cells.get(i, Cell("")) for i in positions)]]


def _is_news(traced: Traced, layer: int, channels: Sequence[str], positions: Sequence[int]) -> bool:
    """The first layer shown gives all that is not zero, and a later one what it changes."""
    now = traced.streams[layer]
    before = traced.streams[layer - 1] if layer > traced.layers.start else None
    return any(
        now[i][c] is not before[i][c] and leave(now[i][c]) != leave(before[i][c])
        if before
        else not now[i][c] == 0
        for c in channels
        for i in positions
    )


def _cells(
    traced: Traced, layer: int, channels: Sequence[str], positions: Sequence[int]
) -> list[Cell]:
    rows = [traced.streams[layer][i] for i in positions]
    if len(channels) > 1:
        return [_one_hot(row, channels) for row in rows]
    return _shaded([leave(row[channels[0]]) for row in rows])


def _shaded(values: Sequence[Any]) -> list[Cell]:
    sizes = [x if math.isfinite(x) else 0.0 for x in map(roughly, values)]
    largest = max(map(abs, sizes), default=0) or 1
    return [
        Cell(text, "faint" * (x == 0), size / largest / 2, _in_full(x) if "≈" in text else "")
        for x, text, size in zip(values, map(short, values), sizes, strict=True)
    ]


def _in_full(x: Any) -> str:
    return x.text if hasattr(x, "text") else f"about {roughly(x):.15g}"


def _one_hot(row: plain.Row, channels: Sequence[str]) -> Cell:
    weights = {channel.partition(":")[2]: roughly(leave(row[channel])) for channel in channels}
    active = sorted((k for k in weights if abs(weights[k]) >= _ACTIVE), key=lambda k: -weights[k])
    texts = [k if abs(weights[k] - 1) < _ACTIVE else f"{k}({weights[k]:.2f})" for k in active]
    if not active:
        return Cell("·", "faint")
    if texts == active[:1]:
        return Cell(texts[0], shade=0.1)
    shown = " ".join(texts[:2]) + "…" * bool(texts[2:])
    return Cell(shown, "stacked", -0.5, ", ".join(texts[:20]))


def attention_table(traced: Traced, layer: int, head: Head, positions: Sequence[int]) -> Table:
    shares = traced.attention(layer, head, positions)
    partial = len(positions) < traced.length
    rows = []
    for i, weights in shares.items():
        cells = [_share(weights.get(j)) for j in positions]
        rest = sum(weights.values()) - sum(weights.get(j, 0) for j in positions)
        rows.append([traced.label(i), *cells, *[_share(rest)] * partial])
    columns = ["", *map(traced.label, positions), *["others"] * partial]
    return Table(
        f"Attention of {head.name} (layer {layer}, {head.pooling})", columns, rows, matrix=True
    )


def _share(weight: float | None) -> Cell:
    if weight is None:
        return Cell("")
    if weight < _ACTIVE:
        return Cell("·", "faint", hint=f"{weight:.3g}" if weight > 1e-300 else "")
    text = "1" if weight > 1 - _ACTIVE else f"{weight:.2f}"[1:]
    return Cell(text, shade=weight, hint=f"{weight:.6g}")


def relay_table(traced: Traced, layer: int, head: RelayHead, positions: Sequence[int]) -> Table:
    """The signals, and the relays that switch most."""
    stream, signals = traced.streams[layer - 1], evaluator(head.signals)
    samples = [signals(stream[i]) for i in positions]
    several = len(head.signals) > 1
    rows: list[list[Any]] = [
        [f"signal {k}" if several else "signal", *_shaded([leave(x[k]) for x in samples])]
        for k in range(len(head.signals))
    ]
    states = [
        [on != 0 for (on,) in plain.follow_relays(alone, stream)]
        for alone in (replace(head, relays=(replace(r, weight=1),)) for r in head.relays)
    ]
    switches = [sum(map(bool.__ne__, [False, *own], own)) for own in states]
    for k in sorted(sorted(range(len(states)), key=lambda k: -switches[k])[:_MOST_RELAYS]):
        relay = head.relays[k]
        name = f"on ≥ {short(relay.alpha)}"
        name += "" if relay.beta is None else f", off ≤ {short(relay.beta)}"
        name += f", weight {short(relay.weight)}" + (f", signal {relay.signal}" if several else "")
        cells = [Cell("on", shade=1) if states[k][i] else Cell("·", "faint") for i in positions]
        rows.append([name, *cells])
    caption = f"The {_MOST_RELAYS} of {len(states):,} relays that switch most."
    columns = ["relay", *map(traced.label, positions)]
    title = f"Layer {layer}, relays of {head.name}"
    return Table(title, columns, rows, caption * (len(states) > _MOST_RELAYS), matrix=True)
