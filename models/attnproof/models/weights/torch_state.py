"""Runs a user's torch modules in eval mode, as they were at one moment, and leaves no trace."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import nn

from attnproof.models.errors import InputError
from attnproof.models.weights.archives import Array
from attnproof.models.weights.torch_parts import array_of, unsupported

_GLOBAL_HOOKS = ("_global_forward_hooks", "_global_forward_pre_hooks")


def _modules_behind(x: Any, depth: int = 4) -> Iterator[Any]:
    """A function such as `lambda ids: net(ids)[:, -1]` runs modules that it was not given."""
    if isinstance(x, nn.Module):
        yield x
        return
    inner: list[Any] = []
    if isinstance(x, partial):
        inner = [x.func, *x.args, *x.keywords.values()]
    elif inspect.ismethod(x):
        inner = [x.__self__, x.__func__]
    elif inspect.isfunction(x):
        around = inspect.getclosurevars(x)
        inner = [*around.nonlocals.values(), *around.globals.values(), *(x.__defaults__ or ())]
    elif isinstance(x, list | tuple | dict):
        inner = list(x.values() if isinstance(x, dict) else x)[:256]
    elif not isinstance(x, type) and not inspect.ismodule(x):
        inner = list(getattr(x, "__dict__", {}).values())
    for item in inner if depth else ():
        yield from _modules_behind(item, depth - 1)


class Frozen:
    """Training may go on after an import, so the tensors of that moment are kept."""

    def __init__(self, *roots: Any) -> None:
        self._roots = list({id(x): x for root in roots for x in _modules_behind(root)}.values())
        self._parts = list({id(x): x for root in self._roots for x in root.modules()}.values())
        self._kept = [(x, x.detach().clone()) for x in self._tensors()]
        self._states = [_state(part) for part in self._parts]

    def _tensors(self) -> list[Any]:
        own = (x for root in self._roots for x in (*root.parameters(), *root.buffers()))
        return list({id(x): x for x in own}.values())

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Whatever runs inside works on copies, and every attribute is put back afterwards."""
        if any(getattr(nn.modules.module, name) for name in _GLOBAL_HOOKS):
            raise unsupported("a global forward hook", "it may change what any module computes")
        states = [_state(part) for part in self._parts]
        data = [(x, x.data) for x, _ in self._kept]
        fused = torch.backends.mha.get_fastpath_enabled()
        try:
            _restore(self._parts, self._states)
            for tensor, kept in self._kept:
                tensor.data = kept.clone()
            # The fused path fails on a layer whose norms are nn.Identity.
            torch.backends.mha.set_fastpath_enabled(False)
            with torch.no_grad(), torch.random.fork_rng(devices=[]):
                for root in self._roots:
                    root.eval()
                yield
        finally:
            torch.backends.mha.set_fastpath_enabled(fused)
            for tensor, own in data:
                tensor.data = own
            _restore(self._parts, states)

    def on_arrays(self, function: Callable[[Any], Any], device: Any) -> Callable[[Array], Array]:
        def run(ids: Array) -> Array:
            with self.evaluating():
                try:
                    result = function(torch.as_tensor(ids, device=device))
                except (RuntimeError, IndexError, AssertionError) as error:
                    raise InputError(
                        f"the original fails on {ids.shape[1]} positions ({error}); "
                        "give the lengths that it takes as min_len and max_len"
                    ) from error
                return array_of(result, "the result of forward")

        return run


def _state(module: Any) -> dict[str, Any]:
    """Its attributes. A module keeps its parameters, buffers and hooks in dicts of its own."""
    return {k: (x, dict(x) if isinstance(x, dict) else None) for k, x in vars(module).items()}


def _restore(modules: list[Any], states: list[dict[str, Any]]) -> None:
    for module, state in zip(modules, states, strict=True):
        vars(module).clear()
        for name, (value, entries) in state.items():
            vars(module)[name] = value
            if entries is not None:
                value.clear()
                value.update(entries)
