"""The plain executor. Every counterexample is replayed here.

It follows the definitions position by position, and shares only the model's data with the
semantics that proofs use. Values are those of `terms.plain`.
"""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from math import prod
from typing import Any, TypeAlias

from flint import arb, fmpq

from attnproof.models.replay.running import running_results
from attnproof.models.replay.terms import (
    ONE,
    ZERO,
    certain,
    combine,
    enter,
    evaluator,
    exp,
    positive,
    settled,
)
from attnproof.models.replay.whole_scores import best_keys, is_whole_polynomial
from attnproof.models.terms.node import names_in
from attnproof.models.transformer.heads import Head, Mask, RelayHead, ScanHead
from attnproof.models.transformer.model import Stage, Transformer

Row: TypeAlias = dict[str, Any]

_LONG = 64


def run(model: Transformer, tokens: Sequence[Any]) -> list[list[Any]]:
    """The read-out's terms at each read position. A real token is a tuple of numbers."""
    read = model.read_positions(len(tokens))
    for rows in layers(model, tokens, _only_read_out(model), read):
        last = rows
    readout = evaluator(model.readout.terms)
    return [readout(last[i]) for i in read]


def trace(model: Transformer, tokens: Sequence[Any]) -> list[list[Row]]:
    """Every channel at every position, after the embedding and after each layer."""
    return list(layers(model, tokens))


def layers(
    model: Transformer,
    tokens: Sequence[Any],
    brief: Container[tuple[int, int]] = (),
    read: Sequence[int] = (),
) -> Iterator[list[Row]]:
    """The (layer, head) pairs in `brief` are run at the positions in `read` only."""
    rows = _embed(model, tokens)
    yield rows
    for depth, layer in enumerate(model.layers):
        written = [dict(row) for row in rows]
        for number, head in enumerate(layer.heads):
            if isinstance(head, Head):
                results = _attend(
                    head, rows, read if (depth, number) in brief else range(len(rows))
                )
            elif isinstance(head, ScanHead):
                results = _scan(head, rows)
            else:
                results = follow_relays(head, rows)
            for row, result in zip(written, results, strict=True):
                row.update(zip(head.writes, result, strict=True))
        rows = _apply(layer.stages, written, model.channels)
        yield rows


def _embed(model: Transformer, tokens: Sequence[Any]) -> list[Row]:
    embedding, length = model.embedding, model.sequence_length(len(tokens))
    rows = []
    for i, token in enumerate([*embedding.prefix, *tokens, *embedding.suffix]):
        if isinstance(token, tuple):
            given = dict(zip(embedding.inputs, token, strict=True))
        else:
            given = dict(embedding.table[token])
        row = {channel: enter(given.get(channel, 0)) for channel in model.channels}
        if embedding.position_table is not None:
            added = embedding.position_table[i]
            for channel, x in zip(added, evaluator(added.values())({}), strict=True):
                row[channel] = combine(ZERO, [ONE, ONE], [row[channel], x])
        rows.append(row | {"@position": fmpq(i + 1), "@length": fmpq(length)})
    return _apply(embedding.stages, rows, model.channels)


def _apply(stages: Iterable[Stage], rows: list[Row], channels: Sequence[str]) -> list[Row]:
    for stage in stages:
        evaluate = evaluator(stage.values())
        for row in rows:
            row.update(zip(stage, evaluate(row), strict=True))
    return [{channel: row[channel] for channel in channels} for row in rows]


def _sees(mask: Mask, i: int, j: int, length: int) -> bool:
    return (
        j < length - mask.hidden_last
        and (mask.max_offset is None or j - i <= mask.max_offset)
        and (mask.min_offset is None or j - i >= mask.min_offset)
        and (mask.offsets is None or j - i in mask.offsets)
    )


def _attend(head: Head, rows: list[Row], wanted: Iterable[int]) -> list[list[Any]]:
    query, key, value, score = map(
        evaluator, (head.query, head.key, head.values.values(), [head.score])
    )
    keys = [{f"@k{k}": x for k, x in enumerate(key(row))} for row in rows]
    values = [value(row) for row in rows]
    results = [[ZERO] * len(head.values) for _ in rows]
    anywhere = (head.mask.max_offset, head.mask.min_offset, head.mask.offsets) == (None,) * 3
    anywhere = anywhere and "@offset" not in names_in([head.score])
    best = _whole_scores(head, keys) if anywhere else None
    queries = {i: query(rows[i]) for i in wanted}
    if not anywhere and (running := running_results(head, queries, keys, values)) is not None:
        return [running.get(i, blank) for i, blank in enumerate(results)]
    asked_by: dict[object, int] = {}
    for i, own in queries.items():
        asking = {f"@q{k}": x for k, x in enumerate(own)}
        if anywhere and all(isinstance(x, fmpq) for x in asking.values()):
            twin = asked_by.setdefault(tuple((x.p, x.q) for x in asking.values()), i)
            if twin != i:
                results[i] = results[twin]
                continue
            if best is not None and all(x.q == 1 for x in asking.values()):
                chosen = [values[j] for j in best(*(int(x.p) for x in asking.values()))]
                results[i] = _pool(head.pooling, [ZERO] * len(chosen), chosen)
                continue
        near = range(len(rows))
        if head.mask.offsets is not None:
            near = near[max(0, i + min(head.mask.offsets, default=0)) :]
            near = near[: 1 + max(head.mask.offsets, default=0) - min(head.mask.offsets, default=0)]
        seen = [j for j in near if _sees(head.mask, i, j, len(rows))]
        if seen:
            scores = [score(asking | keys[j] | {"@offset": fmpq(j - i)})[0] for j in seen]
            results[i] = _pool(head.pooling, scores, [values[j] for j in seen])
    return results


def _whole_scores(head: Head, keys: list[Row]) -> Callable[..., Sequence[int]] | None:
    if len(keys) < _LONG or head.pooling == "softmax" or head.mask.hidden_last:
        return None
    whole = all(isinstance(x, fmpq) and x.q == 1 for key in keys for x in key.values())
    if not whole or not is_whole_polynomial(head.score):
        return None
    return best_keys(head.score, tuple(tuple(int(x.p) for x in key.values()) for key in keys))


def _pool(pooling: str, scores: list[Any], values: list[list[Any]]) -> list[Any]:
    top = max(scores, key=lambda score: score.mid() if isinstance(score, arb) else score)
    gaps = [ZERO if s is top else settled(combine(ZERO, [ONE, -ONE], [s, top])) for s in scores]
    if pooling == "softmax":
        pairs = [(exp(gap), value) for gap, value in zip(gaps, values, strict=True)]
    else:
        # A gap is certainly negative or exactly 0; anything else is a tie that balls cannot break.
        beaten = [certain(True if g < 0 else False if g == 0 else None, "a score") for g in gaps]
        best = [value for value, lost in zip(values, beaten, strict=True) if not lost]
        chosen = {"leftmost": best[:1], "rightmost": best[-1:]}.get(pooling, best)
        if len(chosen) == 1:
            return chosen[0]
        pairs = [(ONE, value) for value in chosen]
    total = sum((weight for weight, _ in pairs), ZERO)
    shares = [[weight * x / total for x in value] for weight, value in pairs]
    if pooling == "product":
        return [settled(prod(column, start=ONE)) for column in zip(*shares, strict=True)]
    return [settled(sum(column, ZERO)) for column in zip(*shares, strict=True)]


def _scan(head: ScanHead, rows: list[Row]) -> list[list[Any]]:
    signals, step, output = map(evaluator, (head.signals, head.step, head.outputs.values()))
    state, results = evaluator(head.start)({}), []
    for row in reversed(rows) if head.backward else rows:
        slots = {f"@s{k}": x for k, x in enumerate(state)}
        slots |= {f"@x{k}": x for k, x in enumerate(signals(row))}
        results.append(output(slots))
        state = step(slots)
    return results[::-1] if head.backward else results


def follow_relays(head: RelayHead, rows: list[Row]) -> list[list[Any]]:
    signals = evaluator(head.signals)
    relays = [(r.signal, enter(r.alpha), enter(r.beta), enter(r.weight)) for r in head.relays]
    on = [False] * len(relays)
    results = []
    for row in rows:
        samples = signals(row)
        for k, (signal, alpha, beta, _) in enumerate(relays):
            if not certain(positive(alpha - samples[signal]), "a relay's threshold"):
                on[k] = True
            elif on[k] and beta is not None:
                on[k] = certain(positive(samples[signal] - beta), "a relay's threshold")
        results.append([sum((r[3] for r, state in zip(relays, on, strict=True) if state), ZERO)])
    return results


def _only_read_out(model: Transformer) -> set[tuple[int, int]]:
    """The (layer, head) pairs whose results no head reads at another position.

    These need running at the read positions only, unless skipping could hide an undefined value.
    """
    brief: set[tuple[int, int]] = set()
    everywhere: set[str] = set()
    for depth, layer in reversed(list(enumerate(model.layers))):
        if any(term.partial for stage in layer.stages for term in stage.values()):
            break
        for stage in reversed(layer.stages):
            everywhere |= {*names_in(stage[name] for name in everywhere & stage.keys())}
        reads: set[str] = set()
        for number, head in enumerate(layer.heads):
            needed = head.reads
            unread = not everywhere & {*head.writes} and not any(term.partial for term in needed)
            if unread and isinstance(head, Head) and not head.score.partial:
                brief.add((depth, number))
                needed = (*head.key, *head.values.values())
            reads |= {*names_in(needed)}
        everywhere |= reads
    return brief
