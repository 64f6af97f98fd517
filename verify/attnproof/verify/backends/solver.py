"""Puts queries to z3. Only `unsat` ever proves anything."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from attnproof.models.files import write_atomically
from attnproof.models.numbers import parse_number
from attnproof.models.terms.node import Value
from attnproof.verify.backends.second_opinion import cross_check
from attnproof.verify.backends.smtlib import Script, write_script
from attnproof.verify.problems.problem import Variable
from attnproof.verify.runtime.limits import (
    ChildDiedError,
    InternalError,
    OutOfMemoryError,
    OutOfTimeError,
)
from attnproof.verify.runtime.work import Work

TRUSTED = "z3"
_LONGEST_Z3_TIMEOUT = 2**31


@dataclass(frozen=True)
class Answer:
    """With `sat`, `values` has an exact value for each variable. It is only a candidate."""

    status: Literal["sat", "unsat", "unknown"]
    values: Mapping[str, Any] = field(default_factory=dict)
    reason: str = ""

    def __bool__(self) -> bool:
        raise TypeError("compare answer.status instead")


def solve(conditions: Iterable[Value], variables: Sequence[Variable], work: Work) -> Answer:
    """Can the conditions all hold? Variables that are not listed are unbounded reals."""
    script = write_script(conditions, variables)
    answer = solve_text(script.text, work)
    if answer.status != "sat":
        return answer
    lowest = {v.name: v.values[0] for v in variables if v.values}
    return Answer(
        "sat", {name: _value(script, name, answer.values, lowest) for name in script.symbols}
    )


def _value(script: Script, name: str, model: Mapping[str, Any], lowest: Mapping[str, int]) -> Any:
    symbol = script.symbols[name]
    if isinstance(symbol, str):
        return model.get(symbol, 0)
    return next((value for value, flag in symbol.items() if model.get(flag)), lowest[name])


def solve_text(text: str, work: Work) -> Answer:
    """Decide SMT-LIB declarations and assertions. The values are those of the constants."""
    if work.settings.emit_smt is not None:
        label = re.sub(r"[^A-Za-z0-9]+", "-", work.label).strip("-")[:80] or "query"
        name = f"{label}-{hashlib.sha256(text.encode()).hexdigest()[:10]}.smt2"
        write_atomically(work.settings.emit_smt / name, f"(set-logic ALL)\n{text}(check-sat)\n")
    answer = work.bounded(lambda: _ask_z3(text, work.remaining))
    if work.settings.cross_check and answer.status != "unknown":
        cross_check(text, answer.status, work)
    return answer


def _ask_z3(text: str, seconds: float) -> Answer:
    import z3

    solver = z3.Solver(ctx=z3.Context())
    solver.set(timeout=max(1, int(min(1000 * seconds, _LONGEST_Z3_TIMEOUT))))
    try:
        solver.from_string(text)
        status = solver.check()
    except z3.Z3Exception as error:
        if "memory" in str(error):
            raise OutOfMemoryError from None
        raise InternalError(f"z3 rejected a query: {error}") from None
    if status == z3.unsat:
        return Answer("unsat")
    if status == z3.sat:
        model = solver.model()
        constants = [declaration for declaration in model.decls() if declaration.arity() == 0]
        return Answer("sat", {each.name(): _exact(model[each]) for each in constants})
    if solver.reason_unknown() in ("timeout", "canceled"):
        raise OutOfTimeError
    return Answer("unknown", reason=f"z3 gave up ({solver.reason_unknown()})")


def _exact(value: Any) -> Any:
    import z3

    if z3.is_bool(value):
        return z3.is_true(value)
    if z3.is_algebraic_value(value):
        from attnproof.models.replay.algebraic import MAX_DEGREE, real_root

        coefficients = [_exact(c) for c in value.poly()]
        if len(coefficients) <= MAX_DEGREE:
            return real_root(coefficients, value.index() - 1)
        raise ChildDiedError(
            f"z3 found a candidate of degree above {MAX_DEGREE}, too high to replay"
        )
    if not z3.is_int_value(value) and not z3.is_rational_value(value):
        return None
    text = value.as_string()
    return parse_number(text, len(text))
