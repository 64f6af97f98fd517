"""Reads the text of the user's code, for the calls that it makes."""

from __future__ import annotations

import ast
import inspect
import linecache
from collections.abc import Callable, Iterator
from functools import lru_cache
from types import CodeType, FrameType


def nested(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of the functions and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


def is_readable(code: CodeType) -> bool:
    """False at a bare prompt, and on a worker that was sent the code without its file."""
    return bool(linecache.getlines(code.co_filename))


def is_printing(caller: FrameType) -> bool:
    """Whether this frame is in a call of `print`, or is working out its arguments."""
    if not is_readable(caller.f_code):
        return "print" in caller.f_code.co_names
    line, _, column, _ = list(caller.f_code.co_positions())[caller.f_lasti // 2]
    return any(
        (call.lineno, call.col_offset)
        <= (line or 0, column or 0)
        < (call.end_lineno or 0, call.end_col_offset or 0)
        for call in _calls(caller.f_code.co_filename)
        if ast.unparse(call.func) == "print"
    )


def argument_text(caller: FrameType) -> str:
    """The source of the argument in the call that this frame is making."""
    return _argument_text(caller.f_code, caller.f_code.co_filename, caller.f_lasti)


@lru_cache(maxsize=256)
def _argument_text(code: CodeType, filename: str, offset: int) -> str:
    span = list(code.co_positions())[offset // 2]
    for call in _calls(filename):
        if span == (call.lineno, call.end_lineno, call.col_offset, call.end_col_offset):
            return _first_argument(call)
    return f"the condition at line {span[0]}"


def assumptions_in(function: Callable[..., object]) -> list[str]:
    """The source of what the function itself passes to `assume`, on any of its branches."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    if code is None or all("assume" not in (*c.co_names, *c.co_freevars) for c in nested(code)):
        return []
    lines = {line for each in nested(code) for _, _, line in each.co_lines()}
    return [
        _first_argument(call)
        for call in _calls(code.co_filename)
        if call.lineno in lines and ast.unparse(call.func).rpartition(".")[2] == "assume"
    ] or [UNREAD_ASSUMPTIONS]


UNREAD_ASSUMPTIONS = "the claim's assume() conditions"


def _calls(filename: str) -> list[ast.Call]:
    try:
        tree = ast.parse("".join(linecache.getlines(filename)))
    except SyntaxError:
        return []
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    return sorted((c for c in calls if c.args or c.keywords), key=lambda call: call.lineno)


def _first_argument(call: ast.Call) -> str:
    return ast.unparse(call.args[0] if call.args else call.keywords[0].value)
