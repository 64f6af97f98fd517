"""From a module's steps at each length to steps that serve them all."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from msgspec.structs import replace

from attnproof.models.errors import InputError
from attnproof.models.weights import flow as steps
from attnproof.models.weights.archives import Array
from attnproof.models.weights.flow_editing import Draft, array_fields, pruned
from attnproof.models.weights.modules.attention import MASKED
from attnproof.models.weights.modules.cells import Trace


class EveryLength:
    """Takes the longest trace first. Only constants and masks may differ in the others."""

    def __init__(self) -> None:
        self._draft: Draft | None = None
        self._tables: dict[int, dict[int, Array]] = {}  # by step and size
        self._longest = 0
        self.masks_by_number = False

    def add(self, trace: Trace, last: int) -> None:
        draft = pruned(trace.steps, trace.arrays, last)
        first = self._draft = self._draft or draft
        self._longest = max(self._longest, trace.size)
        same = first.steps == draft.steps
        for place, step in enumerate(draft.steps if same else ()):
            for name in array_fields(step).values():
                if isinstance(step, steps.Constant | steps.Attend):
                    self._tables.setdefault(place, {})[trace.size] = draft.arrays[name]
                else:
                    same = same and _same(first.arrays[name], draft.arrays[name])
        if not same:
            raise InputError(
                f"the module takes other steps, or has other weights, on {trace.size} positions "
                f"than on {self._longest}; keep to one kind with min_len and max_len"
            )

    def draft(self) -> Draft:
        assert self._draft is not None
        own, arrays = [*self._draft.steps], dict(self._draft.arrays)
        for place, tables in self._tables.items():
            step = own[place]
            if isinstance(step, steps.Constant):
                arrays[step.values] = self._constant(tables)
            elif isinstance(step, steps.Attend) and step.bias is not None:
                window, arrays[step.bias] = self._attention(tables)
                bias = step.bias if arrays[step.bias].any() else None
                own[place] = replace(step, min_offset=window[0], max_offset=window[1], bias=bias)
        return Draft(own, arrays)

    def _constant(self, tables: Mapping[int, Array]) -> Array:
        longest = tables[self._longest]
        if all(_same(table, longest[:size]) for size, table in tables.items()):
            return longest[0] if _same(longest, longest[:1].repeat(len(longest), 0)) else longest
        by_length = np.zeros((self._longest, *longest.shape), np.result_type(*tables.values()))
        for size, table in tables.items():
            by_length[size - 1, :size] = table
        return by_length

    def _attention(self, tables: Mapping[int, Array]) -> tuple[list[int | None], Array]:
        """The window of offsets, and each head's bias by offset."""
        reach = self._longest - 1
        known = np.full((len(tables[self._longest]), 2 * reach + 1), np.nan)
        for size, table in tables.items():
            self.masks_by_number |= bool(((table <= MASKED) & (table > -np.inf)).any())
            asked = ~np.isnan(table[0])
            offsets = (np.arange(size) - np.arange(size)[:, None])[asked]
            own = np.where(table <= MASKED, -np.inf, table)[:, asked]
            new = np.isnan(known[0, offsets])
            known[:, offsets[new]] = own[:, new]
            if (known[:, offsets] != own).any():
                raise InputError(
                    "an attention mask or bias depends on more than the distance from query to key"
                )
        offsets = np.array([*range(reach + 1), *range(-reach, 0)])
        seen, hidden = (offsets[x.any(axis=0)] for x in (np.isfinite(known), np.isinf(known)))
        if 0 not in seen or any(seen.min() <= k <= seen.max() for k in hidden):
            raise InputError(
                "an attention mask must leave one unbroken window around the query's own position"
            )
        least = int(seen.min()) if (hidden < 0).any() else None
        most = int(seen.max()) if (hidden > 0).any() or seen.max() == 0 else None
        return [least, most], np.where(np.isfinite(known), known, 0)


def _same(a: Any, b: Any) -> bool:
    return bool(a.shape == b.shape and a.dtype == b.dtype and a.tobytes() == b.tobytes())
