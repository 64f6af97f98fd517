"""Every single change to a model's constants, operations, heads and layers."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, is_dataclass, replace
from functools import partial
from itertools import chain, zip_longest
from random import Random
from typing import Any, NamedTuple, TypeAlias, get_args

from attnproof.models.errors import InputError, UndecidedError, UndefinedError
from attnproof.models.formats.model_json import fingerprint
from attnproof.models.terms.node import Op, Term, lift, ops_in
from attnproof.models.terms.substitution import rebuilt
from attnproof.models.transformer.heads import (
    CAUSAL,
    FULL,
    Head,
    Mask,
    Pooling,
    RelayHead,
    ScanHead,
)
from attnproof.models.transformer.model import Layer, Transformer
from attnproof.verify.mutation.edits import Edit, edited, edits, other_numbers
from attnproof.verify.report.wording import short

KINDS = ("constant", "operation", "head", "layer")

# Field names, indices and keys that lead from the model to one of its parts.
Path: TypeAlias = tuple[Any, ...]

_MASKS = {"none": FULL, "causal": CAUSAL, "strictly causal": Mask(max_offset=-1)}
_ZERO = lift(0)


@dataclass(frozen=True)
class Mutant:
    """A model that differs from the original in one place. It may still compute the same."""

    kind: str
    place: str
    change: str
    model: Transformer


class _Change(NamedTuple):
    kind: str
    place: str
    describe: Callable[[], str]
    path: Path
    value: Callable[[], Any]


def mutants(
    model: Transformer, *, kinds: Collection[str] = KINDS, seed: int | None = None
) -> Iterator[Mutant]:
    """Each distinct, well-formed mutant once, built as it is needed.

    They come in the model's order. With a seed they are shuffled and the kinds take turns, so
    that the first few are a fair sample.
    """
    if not set(kinds) <= set(KINDS):
        raise InputError(f"the kinds of change are {list(KINDS)}, not {list(kinds)}")
    changes = [change for change in _changes(model) if change.kind in kinds]
    if seed is not None:
        Random(seed).shuffle(changes)
        turns = zip_longest(*([c for c in changes if c.kind == kind] for kind in KINDS))
        changes = [change for change in chain.from_iterable(turns) if change is not None]
    seen = {fingerprint(model)}
    for change in changes:
        try:
            mutant = _with(model, change.path, change.value())
        except (InputError, UndecidedError, UndefinedError):
            continue  # such as a relay whose thresholds would cross
        if (digest := fingerprint(mutant)) not in seen:
            seen.add(digest)
            yield Mutant(change.kind, change.place, change.describe(), mutant)


def _with(whole: Any, path: Path, value: Any) -> Any:
    if not path:
        return value
    step, rest = path[0], path[1:]
    if is_dataclass(whole) and not isinstance(whole, type):
        return replace(whole, **{step: _with(getattr(whole, step), rest, value)})
    if isinstance(whole, Mapping):
        return {**whole, step: _with(whole.get(step), rest, value)}
    return (*whole[:step], _with(whole[step], rest, value), *whole[step + 1 :])


def _set(kind: str, place: str, text: str, path: Path, value: Any) -> _Change:
    return _Change(kind, place, lambda: text, path, lambda: value)


def _changes(model: Transformer) -> Iterator[_Change]:
    embedding = model.embedding
    used = dict.fromkeys(channel for row in embedding.table.values() for channel in row)
    for token, row in embedding.table.items():
        for channel in used:
            old, path = row.get(channel, 0), ("embedding", "table", token, channel)
            for new in other_numbers(old):
                text = f"{token!r}: {short(old)} → {short(new)}"
                yield _set("constant", f"embedding, {channel}", text, path, new)
    for i, entries in enumerate(embedding.position_table or ()):
        yield from _named(f"position {i}", ("embedding", "position_table", i), entries)
    for k, stage in enumerate(embedding.stages):
        yield from _named("embedding", ("embedding", "stages", k), stage)
    for depth in range(len(model.layers)):
        yield from _layer(model.layers, depth)
    for k, term in enumerate(model.readout.terms):
        label = f", label {model.readout.labels[k]!r}" if model.readout.labels else ""
        yield from _term(f"read-out{label}", ("readout", "terms", k), term)


def _term(place: str, path: Path, term: Term) -> Iterator[_Change]:
    if Op.ROW in ops_in([term]):  # so that each weight of a dense matrix can be changed
        (term,) = rebuilt([term], {})

    def change(edit: Edit) -> _Change:
        return _Change(edit.kind, place, edit.describe, path, partial(edited, term, edit))

    return map(change, edits(term))


def _named(place: str, path: Path, terms: Mapping[str, Term]) -> Iterator[_Change]:
    for name, term in terms.items():
        yield from _term(f"{place}, {name}", (*path, name), term)


def _layer(layers: Sequence[Layer], depth: int) -> Iterator[_Change]:
    layer, place = layers[depth], f"layer {depth + 1}"
    before, after = layers[:depth], layers[depth + 1 :]
    yield _set("layer", place, "removed", ("layers",), (*before, *after))
    if after:
        swapped = (*before, after[0], layer, *after[1:])
        yield _set("layer", place, "swapped with the next", ("layers",), swapped)
    for k, head in enumerate(layer.heads):
        where = f"{place}, head {head.name}", ("layers", depth, "heads", k)
        if isinstance(head, ScanHead):
            yield from _scan(*where, head)
        else:
            yield from _attention(*where, head) if isinstance(head, Head) else _relays(*where, head)
    for k, stage in enumerate(layer.stages):
        yield from _named(place, ("layers", depth, "stages", k), stage)


def _attention(place: str, path: Path, head: Head) -> Iterator[_Change]:
    silent = dict.fromkeys(head.values, _ZERO)
    yield _set("head", place, "removed (it returns 0)", (*path, "values"), silent)
    yield _set("head", place, "all scores made equal", (*path, "score"), _ZERO)
    yield _set("head", place, "scores negated", (*path, "score"), -head.score)
    for pooling in get_args(Pooling):
        text = f"pooling {head.pooling} → {pooling}"
        yield _set("head", place, text, (*path, "pooling"), pooling)
    for name, mask in _MASKS.items():
        yield _set("head", place, f"mask → {name}", (*path, "mask"), mask)
    for side in ("query", "key"):
        for k, term in enumerate(getattr(head, side)):
            yield from _term(f"{place}, {side} {k}", (*path, side, k), term)
    if head.score.args:  # one constant score is as good as another
        yield from _term(f"{place}, score", (*path, "score"), head.score)
    for name, term in head.values.items():
        own = "value" if name == head.name else f"value {name}"
        yield from _term(f"{place}, {own}", (*path, "values", name), term)


def _scan(place: str, path: Path, head: ScanHead) -> Iterator[_Change]:
    yield _set("head", place, "direction reversed", (*path, "backward"), not head.backward)
    for part in ("signals", "start", "step"):
        for k, term in enumerate(getattr(head, part)):
            yield from _term(f"{place}, {part} {k}", (*path, part, k), term)
    yield from _named(place, (*path, "outputs"), head.outputs)


def _relays(place: str, path: Path, head: RelayHead) -> Iterator[_Change]:
    yield _set("head", place, "removed (it returns 0)", (*path, "relays"), ())
    for k, term in enumerate(head.signals):
        yield from _term(f"{place}, signal {k}", (*path, "signals", k), term)
    for k, relay in enumerate(head.relays):
        own = f"{place}, relay {k}"
        yield _set("head", own, "never turns off", (*path, "relays", k, "beta"), None)
        for field in ("alpha", "beta", "weight"):
            old = getattr(relay, field)
            for new in () if old is None else other_numbers(old):
                text = f"{field} {short(old)} → {short(new)}"
                yield _set("constant", own, text, (*path, "relays", k, field), new)
