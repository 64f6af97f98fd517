"""`from_module`: a PyTorch module from token ids to scores, as a model."""

from collections.abc import Iterable
from typing import Any, get_args

import msgspec

from attnproof.models.errors import InputError
from attnproof.models.transformer.model import ReadoutPositions, Transformer
from attnproof.models.weights import flow as steps
from attnproof.models.weights.array_roles import MAX_NONZERO_WEIGHTS
from attnproof.models.weights.comparison import Original
from attnproof.models.weights.description import WITH_STEPS, parse_description, stored_tokens
from attnproof.models.weights.folder import Weights

MAX_POSITIONS = 256
_CONSTANTS = (
    "what does not depend on the input, such as a position table or a scale, is the float that "
    "the module computes for it"
)
_MASKS = "a masked key gets no weight (the module gives it a finite score of -1e9 or less)"


def from_module(
    module: Any,
    *,
    alphabet: Iterable[object],
    max_len: int,
    tokens: Iterable[object] | None = None,
    prefix: Iterable[object] = (),
    suffix: Iterable[object] = (),
    at: ReadoutPositions = "last",
    kind: str | None = None,
    labels: Iterable[object] | None = None,
    min_len: int = 0,
    name: str = "module",
) -> Transformer:
    """The module as it runs in eval mode, on words of up to `max_len` tokens without markers.

    It takes a batch of token ids, and gives scores or an object with `.logits`. The other
    arguments are those of `from_torch`. The result is compared with the module at every length,
    and the module is left as it was.
    """
    from attnproof.models.weights.modules.exporting import ScoresOf, programs, traced
    from attnproof.models.weights.modules.lengths import EveryLength
    from attnproof.models.weights.modules.simplifying import simplified
    from attnproof.models.weights.torch_state import Frozen

    dtype = _checked_dtype(module)
    letters, before, after = (stored_tokens(part, "token") for part in (alphabet, prefix, suffix))
    usual = list(dict.fromkeys([*letters, *before, *after]))
    named = usual if tokens is None else stored_tokens(tokens, "token")
    reads = _read_positions(at, min_len, max_len, len(before), len(after))
    whole, every = ScoresOf(module), EveryLength()
    frozen = Frozen(whole)
    original = frozen.on_arrays(whole, "cpu")
    for size in (max(reads), min(reads)):
        original([[0] * size])  # type: ignore[arg-type]
    with frozen.evaluating():
        for size, program in programs(whole, list(reads)):
            every.add(*traced(program, size, reads[size]))
    draft = simplified(every.draft())
    for step in draft.steps:
        if isinstance(step, steps.Lookup) and (rows := len(draft.arrays[step.table])) != len(named):
            raise InputError(
                f"the embedding has {rows} rows, and there are {len(named)} tokens; "
                "name every row, in order, with tokens=[...]"
            )
    widths: list[int] = []
    for step in draft.steps:
        widths.append(steps.width_of(step, [widths[k] for k in step.reads], draft.arrays))
    kind = kind or ("positive" if labels is None and widths[-1] == 1 else "argmax")
    if labels is None:
        labels = range(widths[-1] if kind == "argmax" else 0)
    document = {
        "format": WITH_STEPS,
        "family": "module",
        "dtype": dtype,
        "input": {
            "alphabet": letters,
            "tokens": named,
            "prefix": before,
            "suffix": after,
            "min_len": min_len,
            "max_len": max_len,
        },
        "readout": {
            "positions": at,
            "kind": kind,
            "labels": stored_tokens(labels, "label") or None,
        },
        "steps": msgspec.to_builtins(draft.steps),
        "assumptions": [_CONSTANTS, *[_MASKS] * every.masks_by_number],
    }
    hint = "It may treat a batch differently from one word, or keep state between calls."
    weights = Weights(parse_description(document), draft.arrays)
    lengths = [size - len(before) - len(after) for size in reads]
    return weights.imported(name, [Original(original, "the module", hint)], lengths)


def _checked_dtype(module: Any) -> str:
    """Before any weight is copied or converted."""
    import torch

    if not isinstance(module, torch.nn.Module):
        raise InputError(f"from_module takes a torch.nn.Module, not a {type(module).__name__}")
    count, dtypes = 0, set()
    for name, tensor in module.named_parameters():
        if tensor.device.type != "cpu":
            raise InputError(f"{name} is on the device {tensor.device}; call .cpu() on the module")
        count += int(torch.count_nonzero(tensor))
        if count > MAX_NONZERO_WEIGHTS:
            total = sum(x.numel() for x in module.parameters())
            raise InputError(
                f"the module has {total:,} parameters, past the limit of "
                f"{MAX_NONZERO_WEIGHTS:,} non-zero weights"
            )
        if tensor.dtype not in (torch.float32, torch.float64):
            raise InputError(f"{name} holds {tensor.dtype}; call .float() on the module first")
        dtypes.add(tensor.dtype)
    return "float64" if dtypes == {torch.float64} else "float32"


def _read_positions(at: str, least: int, most: int, before: int, after: int) -> dict[int, range]:
    """For each number of positions at which the model is read at all."""
    if at not in get_args(ReadoutPositions):
        raise InputError(f"at is one of {list(get_args(ReadoutPositions))}, not {at!r}")
    if not (isinstance(least, int) and isinstance(most, int) and 0 <= least <= most and most):
        raise InputError("min_len and max_len are whole numbers, in that order; max_len is above 0")
    if most + before + after > MAX_POSITIONS:
        raise InputError(f"max_len and the markers are past the limit of {MAX_POSITIONS} positions")
    reads = {
        size: {
            "first": range(1),
            "last": range(size - 1, size),
            "tokens": range(before, size - after),
            "all_but_prefix": range(before, size),
        }[at]
        for size in range(max(least + before + after, 1), most + before + after + 1)
    }
    return {size: read or range(size) for size, read in reads.items()}
