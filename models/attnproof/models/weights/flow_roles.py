"""Checks a saved flow: what each step reads, and the shape of each array."""

from collections.abc import Mapping, Sequence

from attnproof.models.errors import InputError
from attnproof.models.weights import flow as steps
from attnproof.models.weights.archives import Array
from attnproof.models.weights.array_roles import MAX_WIDTH, Shelf, labels_of, tokens_of
from attnproof.models.weights.description import FlowDescription
from attnproof.models.weights.flow import Flow, width_of
from attnproof.models.weights.network import Tokens

_OPERANDS = {steps.Lookup: 0, steps.Constant: 0, steps.Add: 2, steps.Multiply: 2, steps.Attend: 3}


def arrange_flow(description: FlowDescription, arrays: Mapping[str, Array]) -> Flow:
    shelf, tokens, output = Shelf(arrays), tokens_of(description.input), description.readout
    widths: list[int] = []
    for place, step in enumerate(description.steps):
        try:
            count = (
                len(step.reads) if isinstance(step, steps.Pick) else _OPERANDS.get(type(step), 1)
            )
            if len(step.reads) != count or not all(0 <= k < place for k in step.reads):
                raise InputError(f"it must read {count} of the steps before it")
            own = [widths[k] for k in step.reads]
            _check(step, own, shelf, tokens, arrays)
            widths.append(width_of(step, own, arrays))
            if not 0 < widths[-1] <= MAX_WIDTH:
                raise InputError(f"its width must be from 1 to {MAX_WIDTH:,}")
        except InputError as error:
            raise InputError(f"steps[{place}]: {error.cause}") from None
    labels = labels_of(output)
    scores = {"argmax": len(labels), "positive": 1, "value": None}[output.kind]
    if not widths or scores not in (None, widths[-1]):
        raise InputError(f"the last step must give the read-out's {scores or 'own'} scores")
    if output.weight is not None or output.bias is not None:
        raise InputError("the last step is the read-out, so readout names no arrays")
    unused = tuple(sorted(shelf.unused))
    flow = Flow(
        tuple(description.steps), arrays, tokens, output.kind, output.positions, labels, unused
    )
    if [] in flow.readers[:-1]:
        raise InputError(f"nothing reads steps[{flow.readers.index([])}]")
    return flow


def _check(
    step: steps.Step,
    widths: Sequence[int],
    shelf: Shelf,
    tokens: Tokens,
    arrays: Mapping[str, Array],
) -> None:
    def size() -> int:
        if tokens.max_length is None:
            raise InputError("it depends on the position, so input.max_len is needed")
        return tokens.max_length + len(tokens.prefix) + len(tokens.suffix)

    match step:
        case steps.Lookup():
            shelf.take(step.table, len(tokens.rows), None)
        case steps.Constant():
            axes = min(arrays[step.values].ndim, 3) if step.values in arrays else 1
            values = shelf.take(step.values, *[None] * max(axes, 1))
            if axes > 1 and min(values.shape[:-1]) < size():
                raise InputError(f"the array {step.values!r} must reach {size()} positions")
        case steps.Linear():
            shelf.take(step.bias, shelf.take(step.weight, widths[0], None).shape[1])
        case steps.Add() | steps.Multiply() if widths[0] != widths[1]:
            raise InputError(f"it reads the unequal widths {list(widths)}")
        case steps.Pick() if not all(0 <= k < sum(widths) for k in step.columns):
            raise InputError(f"its columns must be from 0 to {sum(widths) - 1}")
        case steps.Normalise():
            if not step.eps.is_finite() or not 0 <= step.eps < 10**30:
                raise InputError("its eps must be a number from 0 up, and below 1e30")
            shelf.take(step.gain, widths[0])
            shelf.take(step.bias, widths[0])
        case steps.Attend():
            if min(step.heads, step.divisor) < 1 or any(n % step.heads for n in widths):
                raise InputError("heads must divide each width, and the divisor be 1 or more")
            if widths[0] != widths[1]:
                raise InputError("its queries and keys differ in width")
            if not (step.min_offset or 0) <= 0 <= (step.max_offset or 0):
                raise InputError("every query must see its own position")
            if step.bias is not None:
                shelf.take(step.bias, step.heads, 2 * size() - 1)
