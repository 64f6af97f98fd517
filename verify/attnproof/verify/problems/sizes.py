"""Sizes, as users ask for them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from attnproof.models.errors import InputError

MAX_SIZES = 100_000
MAX_SIZE = 10_000_000

# 8, range(1, 17), "1..16", "length=1..16", {"length": 8}, or a list of such texts.
SizeRequest: TypeAlias = int | str | Iterable[int] | Iterable[str] | Mapping[str, Any] | None


class AllLengths(tuple[int, ...]):
    """What `length="all"` gives. Its entries serve the commands that try one length at a time."""


def asks_for_all(request: object) -> bool:
    texts = [*request.values()] if isinstance(request, Mapping) else request
    text = texts[0] if isinstance(texts, list | tuple) and len(texts) == 1 else texts
    return isinstance(text, str) and bool(re.fullmatch(r"\s*(length\s*=\s*)?all\s*", text))


def refuse_all(request: object, job: str) -> None:
    if asks_for_all(request):
        raise InputError(f"{job} takes one length at a time; give some, such as --size 1..16")


def size_values(request: int | str | Iterable[int]) -> Sequence[int]:
    """Sizes from 8, range(1, 17), "1..16" or "2,4,8"."""
    if isinstance(request, str):
        spans = [
            re.fullmatch(r"\s*([0-9]{1,9})\s*(?:\.\.\s*([0-9]{1,9})\s*)?", part)
            for part in request.split(",")
        ]
        ranges = [range(int(m[1]), int(m[2] or m[1]) + 1) if m else range(0) for m in spans]
        if not all(ranges):
            raise InputError(
                f"cannot read the size {request!r}; write 8, 1..16, length=1..16 or all"
            )
    else:
        ranges = [range(request, request + 1)] if isinstance(request, int) else [request]  # type: ignore[list-item]
    if not all(isinstance(part, Iterable) for part in ranges):
        raise InputError(f"a size is a whole number or a range of them, not {request!r}")
    if sum(len(part) for part in ranges if isinstance(part, range)) > MAX_SIZES:
        raise InputError(f"that is more than the limit of {MAX_SIZES:,} sizes")
    values = [value for part in ranges for value in part]
    if not values or not all(isinstance(v, int) and 0 <= v <= MAX_SIZE for v in values):
        raise InputError(f"sizes are one or more whole numbers from 0 to {MAX_SIZE:,}")
    return values


def requested(request: Any) -> dict[str, Sequence[int]]:
    if request is None or asks_for_all(request):
        return {}
    if isinstance(request, Mapping):
        return {name: size_values(values) for name, values in request.items()}
    texts = [request] if isinstance(request, str) else request
    if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
        return {"": size_values(request)}
    named: dict[str, Sequence[int]] = {}
    for name, _, values in (text.rpartition("=") for text in texts):
        named[name.strip()] = [*named.get(name.strip(), ()), *size_values(values)]
    return named
