"""While a claim is traced, the user's functions that it calls get the checks of its own body."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType, FunctionType
from typing import NamedTuple

from attnproof.verify.runtime.neighbourhood import is_users
from attnproof.verify.tracing import doubts
from attnproof.verify.tracing.bindings import functions_behind
from attnproof.verify.tracing.rewriting import checked_code
from attnproof.verify.tracing.source import nested

_MOST_KEPT = 64


class _Found(NamedTuple):
    caller: object  # held, so that its id stays its own
    modules: int  # how many were loaded then; a claim may import a helper as it runs
    codes: dict[FunctionType, CodeType]


# Each proof runs in a new process, so a helper that was redefined since the last is found afresh.
_found: dict[int, _Found] = {}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_found.clear)


@contextmanager
def checking_helpers(caller: object) -> Iterator[None]:
    if id(caller) not in _found or _found[id(caller)].modules != len(sys.modules):
        if len(_found) >= _MOST_KEPT:
            _found.clear()
        checked = {f: checked_code(f, doubts) for f in _helpers(caller)}
        codes = {f: code for f, code in checked.items() if code is not f.__code__}
        _found[id(caller)] = _Found(caller, len(sys.modules), codes)
    codes = _found[id(caller)].codes
    plain = {helper: helper.__code__ for helper in codes}
    try:
        for helper, code in codes.items():
            helper.__code__ = code
        with doubts.collecting():
            yield
    finally:
        for helper, code in plain.items():
            helper.__code__ = code


def _helpers(caller: object) -> list[FunctionType]:
    direct = functions_behind(caller)
    names = {name for f in direct for code in nested(f.__code__) for name in code.co_names}
    modules = [x for name in names if (x := sys.modules.get(name)) and is_users(x)]
    late = [vars(module)[name] for module in modules for name in names & vars(module).keys()]
    return [*direct, *functions_behind(late)]
