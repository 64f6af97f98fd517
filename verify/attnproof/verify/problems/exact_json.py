"""Inputs and outputs as JSON, with nothing rounded."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any

from attnproof.models.numbers import exact, format_number, parse_number

_LARGEST_PORTABLE_INT = 2**53


def to_json(value: Any) -> Any:
    """Fractions become text such as "-3/4". An object can offer a `to_json` method."""
    if value is None or isinstance(value, bool | str | float):
        return value
    if isinstance(value, int) and abs(value) <= _LARGEST_PORTABLE_INT:
        return value
    if isinstance(value, int | Fraction):
        return format_number(value)
    if isinstance(value, Mapping):
        return {str(key): to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    return value.to_json() if hasattr(value, "to_json") else repr(value)


def number_from_json(value: Any) -> Any:
    if isinstance(value, Mapping) and isinstance(value.get("coefficients"), list):
        from attnproof.models.replay.algebraic import real_root

        coefficients = [parse_number(str(c)) for c in value["coefficients"]]
        return real_root(coefficients, int(exact(value.get("index"))))
    return parse_number(value) if isinstance(value, str) else exact(value)
