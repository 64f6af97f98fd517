"""An invariant as text, in the names of the model's channels and the claim's forms."""

from collections.abc import Mapping
from math import lcm
from typing import Any

from attnproof.models.numbers import number_text
from attnproof.models.terms import algebra
from attnproof.models.terms.node import Op, Term, Value
from attnproof.verify.lengths.invariants import Invariant
from attnproof.verify.lengths.system import System

_MOST_SHOWN = 200


def invariant_details(system: System, invariant: Invariant) -> dict[str, Any]:
    """Plain data for a verdict. The invariant is that one of the listed modes holds."""
    names: dict[str, str] = {}
    for term in system.step:
        label = system.labels[term.payload]
        taken = sum(other.partition(" #")[0] == label for other in names.values())
        names[term.payload] = f"{label} #{taken + 1}" if taken else label
    modes = [
        [_condition(x, names) for x in region if isinstance(x, Term)]
        for region in invariant.regions[:_MOST_SHOWN]
    ]
    return {
        "certificate": {"route": "counters", "modes": len(invariant.regions), "invariant": modes}
    }


def _condition(term: Term, names: Mapping[str, str]) -> str:
    negated = term.op is Op.NOT
    term = term.args[0] if negated else term
    if term.op is Op.FLAG:
        return "not " * negated + names[term.payload]
    relation = ("!=" if negated else "=") if term.op is Op.IS_ZERO else "<=" if negated else ">"
    constant, weights, atoms = algebra.parts(term.args[0])
    scale = lcm(*(x.denominator for x in (constant, *weights)))
    if term.op is Op.IS_ZERO and max(weights) < 0:
        scale = -scale
    pairs = [(scale * w, x) for w, x in zip(weights, atoms, strict=True)]
    left = algebra.total([algebra.scale(w, x) for w, x in pairs if w > 0])
    right = algebra.total([-scale * constant, *(algebra.scale(-w, x) for w, x in pairs if w < 0)])
    return f"{_number(left, names)} {relation} {_number(right, names)}"


def _number(value: Value, names: Mapping[str, str]) -> str:
    if not isinstance(value, Term):
        return number_text(value)
    if value.op is Op.VAR:
        return names[value.payload]
    args = [_number(x, names) for x in value.args]
    if value.op is Op.MOD:
        return f"({args[0]}) % {value.payload}"
    if value.op is Op.PRODUCT:
        return " * ".join(args)
    constant, weights = value.payload
    addends = [
        x if w == 1 else f"{number_text(w)} * {x}" for w, x in zip(weights, args, strict=True)
    ]
    return " + ".join(addends + [number_text(constant)] * bool(constant)).replace("+ -", "- ")
