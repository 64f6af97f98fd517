"""Exports a module, and follows the exported graph at one length after another."""

import io
import logging
import operator
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, suppress
from typing import Any

import numpy as np
import torch
from torch import nn

from attnproof.models.errors import InputError
from attnproof.models.weights.modules.cells import (
    Cells,
    Tokens,
    Trace,
    UnsupportedError,
    by_position,
)
from attnproof.models.weights.modules.operators import Operators, varies


class ScoresOf(nn.Module):  # type: ignore[misc,unused-ignore]
    def __init__(self, module: Any) -> None:
        super().__init__()
        self.module = module

    def forward(self, ids: Any) -> Any:
        result = self.module(ids)
        scores = getattr(result, "logits", result)
        if not isinstance(scores, torch.Tensor):
            raise InputError(
                f"the module returns a {type(result).__name__}; wrap it in one that returns the "
                "scores, or an object with .logits"
            )
        return scores


@contextmanager
def _quietly() -> Iterator[None]:
    """A failed export prints its partial graph, and we may well recover from it."""
    level = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(), redirect_stderr(io.StringIO()):
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(level)


def _exported(module: Any, size: int, shapes: Any = None) -> Any:
    with _quietly():
        ids = torch.zeros(1, size, dtype=torch.int64)
        return torch.export.export(module, (ids,), dynamic_shapes=shapes).run_decompositions()


def programs(module: Any, sizes: Sequence[int]) -> Iterator[tuple[int, Any]]:
    """A graph for each size. One graph serves several only if PyTorch shows that it may."""
    general, longer = None, [size for size in sizes if size > 1]
    if len(longer) > 1:
        with suppress(Exception):
            axis = torch.export.Dim("positions", min=longer[0], max=longer[-1])
            general = _exported(module, longer[-1], ({1: axis},))
    for size in reversed(sizes):
        try:
            yield size, general if general and size > 1 else _exported(module, size)
        except Exception as error:
            cause = (str(error).strip().splitlines() or [type(error).__name__])[0][:300]
            raise InputError(
                f"torch.export cannot follow the module on {size} positions ({cause}). "
                "Its control flow must not depend on the tokens"
            ) from error


def traced(program: Any, size: int, read: Sequence[int]) -> tuple[Trace, int]:
    """The module's steps, and the one that gives its scores at the positions that are read."""
    signature, trace = program.graph_signature, Trace(size)
    if len(signature.output_specs) != 1:
        raise InputError("the module changes its own state or its input as it runs")
    stored = {**program.state_dict, **program.constants}
    values: dict[Any, Any] = {}
    inputs, operators = iter(signature.input_specs), Operators(trace, read[-1])
    for node in program.graph.nodes:
        arguments, options = torch.fx.node.map_arg((node.args, node.kwargs), values.__getitem__)
        if node.op == "placeholder":
            target = next(inputs).target
            values[node] = Tokens(torch.arange(size)[None]) if target is None else stored[target]
        elif node.op == "get_attr":
            values[node] = operator.attrgetter(node.target)(program.graph_module)
        elif node.op == "call_function":
            try:
                values[node] = _applied(operators, node, arguments, options)
            except UnsupportedError as why:
                raise InputError(
                    f"{node.target} in {_path(node)} is not supported: {why}"
                ) from None
    try:
        return trace, _scores(trace, arguments[0][0], read)
    except UnsupportedError as why:
        raise InputError(f"the module's result is not supported: {why}") from None


def _applied(operators: Operators, node: Any, arguments: Any, options: Any) -> Any:
    if torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()):
        raise UnsupportedError("it is random, even in eval mode")
    if node.target is operator.getitem or not varies((arguments, list(options.values()))):
        return node.target(*arguments, **options)
    if varies(list(options.values())):
        raise UnsupportedError("attnproof does not know this operator")
    dtype = getattr(node.meta.get("val"), "dtype", None)
    return operators.apply(node.target, arguments, options, dtype)


def _path(node: Any) -> str:
    """The innermost of the user's modules that the operator belongs to."""
    path, kind = [("", ""), *node.meta.get("nn_module_stack", {}).values()][-1]
    own = path.removeprefix("module").removeprefix(".") or "the module itself"
    return f"{own} ({str(kind).rpartition('.')[2]})" if kind else own


def _scores(trace: Trace, result: Any, read: Sequence[int]) -> int:
    if not isinstance(result, Cells):
        raise UnsupportedError("it is not made of scores that depend on the tokens")
    positions = result.positions.ravel()
    held = np.unique(positions).tolist()
    if (np.diff(positions) < 0).any():
        raise UnsupportedError("its axes are not batch, position and score, in that order")
    if held not in (list(read), list(range(trace.size))):
        raise UnsupportedError(
            f"it has scores for the positions {held}; say which is read with at="
        )
    return trace.vector(result, by_position(positions))
