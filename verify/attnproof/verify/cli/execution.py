"""One run of a circuit or a model in a chosen arithmetic, as plain data."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from attnproof.models.circuits.circuit import Circuit
from attnproof.models.circuits.semirings import Semiring
from attnproof.models.domains.base import Domain
from attnproof.models.domains.floats import Floats
from attnproof.models.domains.symbolic import Exact
from attnproof.models.errors import InputError, UndecidedError, UndefinedError
from attnproof.models.run import semantics
from attnproof.models.run.calls import shaped
from attnproof.models.terms.node import Term
from attnproof.models.transformer.model import Readout, Transformer
from attnproof.verify.problems.circuit_inputs import by_name

ARITHMETICS = ("certified", "exact", "float")


def run_circuit(
    circuit: Circuit,
    inputs: Sequence[Any],
    arithmetic: str,
    trace: bool,
    over: Semiring | None = None,
) -> dict[str, Any]:
    domain: Domain[Any] = Floats() if arithmetic == "float" else Exact()
    if over is None:
        values = list(map(_shown, circuit.evaluate([domain.constant(x) for x in inputs], domain)))
    else:
        values = list(map(_shown, over.evaluate(circuit, inputs)))
    outputs = by_name(circuit.output_names, [values[gate] for _, gate in circuit.outputs])
    result = {"input": by_name(circuit.input_names, [*map(_shown, inputs)]), "output": outputs}
    if trace:
        result["trace"] = by_name([circuit.label(g) for g in range(len(values))], values)
    return result


def run_model(
    model: Transformer, tokens: Sequence[Any], arithmetic: str, trace: bool
) -> dict[str, Any]:
    """`trace[layer][channel]` is a list over positions; layer 0 is the embedding."""
    from attnproof.models.replay.outputs import with_rising_precision

    try:
        if arithmetic == "certified":
            result = with_rising_precision(lambda: _certified(model, tokens, trace))
        else:
            result = _in_domain(
                model, tokens, Floats() if arithmetic == "float" else Exact(), trace
            )
    except UndefinedError as error:
        raise InputError(f"the model is undefined on this input: {error}") from None
    except UndecidedError as error:
        result = {"output": None, "reason": str(error)}
    single = len(model.embedding.inputs) == 1
    return {"input": [token[0] for token in tokens] if single else tokens, **result}


def _certified(model: Transformer, tokens: Sequence[Any], trace: bool) -> dict[str, Any]:
    from attnproof.models.replay import transformer as plain
    from attnproof.models.replay.outputs import output_of
    from attnproof.models.replay.terms import leave

    result = _outputs(model.readout, plain.run(model, tokens), output_of, leave)
    if trace:
        result["trace"] = [
            {channel: [leave(row[channel]) for row in rows] for channel in model.channels}
            for rows in plain.layers(model, tokens)
        ]
    return result


def _in_domain(
    model: Transformer, tokens: Sequence[Any], domain: Domain[Any], trace: bool
) -> dict[str, Any]:
    streams = list(semantics.streams(model, tokens, domain))
    rows = semantics.read_out(model, streams[-1], domain)
    result = _outputs(model.readout, rows, _decoded, _shown)
    if trace:
        result["trace"] = [{c: list(map(_shown, x)) for c, x in each.items()} for each in streams]
    return result


def _outputs(
    readout: Readout,
    rows: Sequence[Sequence[Any]],
    decode: Callable[[Readout, Sequence[Any]], Any],
    show: Callable[[Any], Any],
) -> dict[str, Any]:
    outputs = shaped(readout, [decode(readout, row) for row in rows])
    return {"output": outputs, "scores": [list(map(show, row)) for row in rows]}


def _decoded(readout: Readout, scores: Sequence[Any]) -> Any:
    shown = list(map(_shown, scores))
    if readout.kind == "value":
        return shown[0] if len(shown) == 1 else shown
    if any(isinstance(score, str) for score in shown):
        raise UndecidedError("a score is not a finite number")
    if readout.kind == "argmax":
        return readout.labels[scores.index(max(scores))]
    return bool(scores[0]) if readout.kind == "accept" else int(scores[0] > 0)


def _shown(value: Any) -> Any:
    if isinstance(value, Term):
        raise UndecidedError("a value is irrational; use --arithmetic certified")
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
