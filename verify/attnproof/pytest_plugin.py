"""Collects the claims in a test module as tests.

pytest loads this in every run, so it lies outside `attnproof.verify` and imports that only once
a test module has.
"""

from __future__ import annotations

import os
import shlex
import sys
from pathlib import Path
from types import FunctionType
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from attnproof.verify import Claim, Verdict


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("attnproof").addoption
    add("--attnproof-fuzz", type=int, metavar="N", help="try N inputs instead of proving")
    add("--attnproof-size", action="append", metavar="SIZES", help="8, 1..16 or length=1..16")
    add("--attnproof-timeout", type=float, metavar="SECONDS", help="time for one claim")
    add("--attnproof-out", default="out", metavar="DIR", help="folder for witnesses")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "attnproof: a claim that is collected as a test")


def pytest_pycollect_makeitem(
    collector: pytest.Module | pytest.Class, name: str, obj: object
) -> list[pytest.Item] | None:
    """A name that starts with an underscore is left alone."""
    claims = sys.modules.get("attnproof.verify.claims.claim")
    if claims is None:
        return None
    if name == claims.registry.NAME:
        unnamed = _unnamed(vars(collector.obj), claims.Claim)
        return [ClaimItem.from_parent(collector, name=k, claim=x) for k, x in unnamed.items()]
    claim, marks = _unmarked(obj, claims.Claim)
    if claim is None or name.startswith("_"):
        return None
    item = ClaimItem.from_parent(collector, name=name, claim=claim)
    for mark in marks:
        item.add_marker(mark)
    return [item]


def _unmarked(obj: Any, kind: type) -> tuple[Any, list[pytest.MarkDecorator]]:
    """A mark above something that is no function takes it for its last argument."""
    marks = []
    while type(obj) is pytest.MarkDecorator and obj.args:
        marks.append(getattr(pytest.mark, obj.name).with_args(*obj.args[:-1], **obj.kwargs))
        obj = obj.args[-1]
    return obj if issubclass(type(obj), kind) else None, marks


def _unnamed(names: dict[str, Any], kind: type) -> dict[str, Claim]:
    """Claims in lists or lost in a loop, but none that an ordinary test or a `_name` holds."""
    from attnproof.verify.tracing import bindings, registry

    kept = [x for name, x in names.items() if name.startswith("_") and not name.startswith("__")]
    tests = [x for x in names.values() if type(x) is FunctionType or isinstance(x, type)]
    held = [*bindings.held_by([*kept, *tests]), *bindings.Bindings(tests).held]
    inside = [x for test in tests if isinstance(test, type) for x in vars(test).values()]
    named = [_unmarked(x, kind)[0] for x in (*names.values(), *inside)]
    return registry.numbered(registry.made_by(names).besides([*named, *held]))


class ClaimItem(pytest.Item):
    def __init__(self, *, claim: Claim, **node: Any) -> None:
        super().__init__(**node)
        self.claim = claim
        self.add_marker("attnproof")

    def reportinfo(self) -> tuple[Path, int, str]:
        code = getattr(getattr(self.claim, "function", None), "__code__", None)
        here = code is not None and Path(code.co_filename) == self.path
        return self.path, code.co_firstlineno - 1 if code and here else 0, f"claim {self.name}"

    def runtest(self) -> None:
        """Unknown fails: a claim that was not decided has not passed."""
        from attnproof.models.errors import InputError
        from attnproof.verify.cli.deciding import exit_status

        try:
            verdict = self._decide()
        except InputError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        if verdict.kind == "noted":
            pytest.skip(verdict.reason or "noted")
        if exit_status([verdict]):
            pytest.fail(self._explain(verdict), pytrace=False)

    def _decide(self) -> Verdict:
        from attnproof.verify.engine.sweep import prove
        from attnproof.verify.fuzzing.run import fuzz

        option = self.config.getoption
        size, examples = option("attnproof_size"), option("attnproof_fuzz")
        timeout = option("attnproof_timeout")
        limits = {} if timeout is None else {"timeout": timeout}
        if examples is None:
            return prove(self.claim, size, **limits)
        return fuzz(self.claim, size, examples=examples, **limits)

    def _explain(self, verdict: Verdict) -> str:
        from attnproof.models.errors import InputError
        from attnproof.verify.report.terminal import printable, render_in_full
        from attnproof.verify.runtime.settings import Settings
        from attnproof.verify.witnesses.record import save_witness

        inside = isinstance(self.parent, pytest.Class) or "#" in self.name
        command = ["prove", os.path.relpath(self.path) + f"::{self.name}" * (not inside)]
        folder, advice = Path(self.config.getoption("attnproof_out"), self.path.stem), ""
        try:
            verdict = save_witness(verdict, folder, command)
        except InputError as error:
            advice = f"The witness was not saved: {error}"
        if verdict.witness is not None and verdict.witness.file is not None:
            advice = f"Run it again: attnproof replay {shlex.quote(str(verdict.witness.file))}"
        return f"{render_in_full(verdict, Settings())}\n{printable(advice)}".rstrip()
