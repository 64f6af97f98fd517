"""What the problems about circuits share: named inputs, real or Boolean."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from attnproof.models.circuits.circuit import Circuit
from attnproof.models.errors import InputError
from attnproof.models.phrases import plural
from attnproof.models.terms import algebra
from attnproof.models.terms.node import Value
from attnproof.verify.problems.exact_json import number_from_json
from attnproof.verify.problems.problem import Point, Problem, Variable


class CircuitInputs(Problem):
    points_are_everything = True

    def __init__(self, names: Sequence[str], boolean: bool) -> None:
        self.size, self._names = {}, names
        bounds = (0, 1, True) if boolean else ()
        self.variables = tuple(Variable(f"x{k}", *bounds) for k in range(len(names)))

    def symbolic_inputs(self) -> list[Value]:
        """A bit is an indicator, so that products of bits become conjunctions."""
        return [
            algebra.indicator(algebra.equal(v.term, 1)) if v.integer else v.term
            for v in self.variables
        ]

    def input_at(self, point: Point) -> dict[str, Any]:
        return by_name(self._names, point)

    def point_of(self, shown: Any) -> Point:
        if not isinstance(shown, dict) or shown.keys() != set(self._names):
            raise InputError("the input must give one number for each input of the circuit")
        return tuple(number_from_json(shown[name]) for name in self._names)


def by_name(names: Sequence[str], values: Sequence[Any]) -> dict[str, Any]:
    """Whole numbers become Fractions too, so that JSON shows every exact number as text."""
    pairs = zip(names, values, strict=True)
    return {name: Fraction(x) if isinstance(x, int) else x for name, x in pairs}


def describe_inputs(circuit: Circuit, boolean: bool) -> str:
    domain = "{0, 1}" if boolean else "the reals"
    return f"all values of the {plural(len(circuit.inputs), 'input')} in {domain}"
