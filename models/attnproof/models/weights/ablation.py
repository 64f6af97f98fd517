"""Removes heads and neurons by name: each then gives 0 at every position."""

import re
from collections.abc import Iterator
from dataclasses import replace
from difflib import get_close_matches
from typing import cast

import msgspec
import numpy as np

from attnproof.models.errors import InputError
from attnproof.models.terms.node import lift
from attnproof.models.transformer.frozen import settle
from attnproof.models.transformer.heads import Head
from attnproof.models.transformer.model import Layer, Transformer
from attnproof.models.weights import flow as steps
from attnproof.models.weights.description import (
    WITH_STEPS,
    Description,
    FlowDescription,
    FlowInput,
    Output,
)
from attnproof.models.weights.flow import Flow
from attnproof.models.weights.flow_editing import pruned
from attnproof.models.weights.folder import Weights, weights_of

_NEURON = re.compile(r"mlp\d+\.unit\d+")


def parts_of(model: Transformer) -> list[str]:
    """The names that `ablate` takes, such as `layer1.head2` and `layer2.mlp1.unit17`."""
    weights = weights_of(model)
    if weights and weights.flow:
        return [name for name, _, _ in _flow_parts(weights.flow)]
    layers = enumerate(model.layers, 1)
    return list(
        dict.fromkeys(name for depth, layer in layers for name in _layer_parts(layer, depth))
    )


def ablate(model: Transformer, *names: str) -> Transformer:
    """The model without these heads and neurons. A trained one can still be saved as weights."""
    if not isinstance(model, Transformer) or not names or {*map(type, names)} != {str}:
        raise InputError("ablate takes a model and names, as in ablate(model, 'layer1.head2')")
    known = parts_of(model)
    for name in names:
        if name not in known:
            close = get_close_matches(name, known) or known[:3]
            offer = f"; it has {', '.join(close)}" if close else ""
            raise InputError(f"{model.name} has no head or neuron called {name!r}{offer}")
    title, weights = f"{model.name} without {', '.join(names)}", weights_of(model)
    if weights and weights.flow:
        return _ablated_weights(weights, weights.flow, set(names)).model(title)
    layers = (_ablated_layer(x, depth, set(names)) for depth, x in enumerate(model.layers, 1))
    smaller = replace(model, layers=tuple(layers), name=title)
    settle(smaller, assumes=(*model.assumes, *(weights.assumptions if weights else ())))
    return smaller


def _flow_parts(flow: Flow) -> Iterator[tuple[str, int, slice]]:
    """Each name, with its step and its coordinates there."""
    for place, stem in flow.part_names.items():
        step, width = flow.steps[place], flow.widths[place]
        count, first = (
            (step.heads, flow.first_head(place)) if isinstance(step, steps.Attend) else (width, 0)
        )
        for k in range(count):
            yield f"{stem}{first + k}", place, slice(k * width // count, (k + 1) * width // count)


def _ablated_weights(weights: Weights, flow: Flow, names: set[str]) -> Weights:
    masks: dict[int, np.ndarray] = {}
    for name, place, columns in _flow_parts(flow):
        if name in names:
            masks.setdefault(place, np.ones(flow.widths[place], np.float32))[columns] = 0
    written, places, arrays = list[steps.Step](), list[int](), dict(flow.arrays)
    for place, step in enumerate(flow.steps):
        written.append(msgspec.structs.replace(step, reads=tuple(places[k] for k in step.reads)))
        if place in masks:
            arrays[name := f"@kept{place}"] = masks[place]
            written += [steps.Constant((), name), steps.Multiply((len(written) - 1, len(written)))]
        places.append(len(written) - 1)
    draft, old = pruned(written, arrays, places[-1]), cast(Description, weights.description)
    given, record = old.input, weights.comparison
    description = FlowDescription(
        WITH_STEPS,
        "module",
        FlowInput(
            given.alphabet,
            given.tokens,
            given.prefix,
            given.suffix,
            given.min_len,
            flow.tokens.max_length,
        ),
        Output(old.readout.positions, old.readout.kind, old.readout.labels),
        list(draft.steps),
        weights.dtype,
        weights.assumptions,
        None if record is None else sorted(record.lengths),
    )
    return Weights(description, draft.arrays)


def _layer_parts(layer: Layer, depth: int) -> Iterator[str]:
    yield from (head.name for head in layer.heads if isinstance(head, Head))
    for stage in layer.stages:
        yield from (f"layer{depth}.{name}" for name in stage if _NEURON.fullmatch(name))


def _ablated_layer(layer: Layer, depth: int, names: set[str]) -> Layer:
    if names.isdisjoint(_layer_parts(layer, depth)):
        return layer
    heads = [
        replace(x, values=dict.fromkeys(x.values, lift(0)))
        if isinstance(x, Head) and x.name in names
        else x
        for x in layer.heads
    ]
    stages = [
        {x: lift(0) if f"layer{depth}.{x}" in names else term for x, term in stage.items()}
        for stage in layer.stages
    ]
    return Layer(tuple(heads), tuple(stages))
