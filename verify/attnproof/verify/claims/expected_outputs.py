"""From whatever a specification returns to one exact value for each read position."""

import math
import numbers
from collections.abc import Iterable, Mapping, Sequence, Set
from fractions import Fraction
from itertools import islice
from typing import Any

from attnproof.models.errors import InputError
from attnproof.models.numbers import Rational, exact, ratio
from attnproof.models.terms.letters import Token
from attnproof.models.terms.node import Term
from attnproof.models.terms.operand import Operand
from attnproof.models.transformer.model import Transformer
from attnproof.verify.claims.specs import Spec
from attnproof.verify.problems.no_output import NO_OUTPUT, NoOutput
from attnproof.verify.tracing.user_code import user_code

_SHOWN_TOKENS = 32


_AS_THEY_ARE = frozenset({int, bool, type(None), NoOutput})


class Wanted:
    """`stored` says that the model's labels were once floats, as those of a weights folder were."""

    def __init__(
        self, model: Transformer, spec: Spec, tolerance: Rational, stored: bool, strict_none: bool
    ) -> None:
        self._strict_none = strict_none
        self._model, self._spec, self._tolerance, self._stored = model, spec, tolerance, stored
        self._readout = model.readout
        self._places: dict[int, int] = {}
        self._label_near = {
            float(label): label for label in model.readout.labels if isinstance(label, Fraction)
        }
        labels = {*model.readout.labels}
        twins = {int(x): x for x in labels if isinstance(x, str) and x.isascii() and x.isdigit()}
        spelt: dict[Any, Token] = twins | {str(x + 0): x for x in labels if not isinstance(x, str)}
        self._mistaken = {x: label for x, label in spelt.items() if x not in labels}

    def on(self, tokens: Sequence[Token]) -> list[Any]:
        """The wanted token or exact number at each read position; None where any will do."""
        try:
            values = self.per_position(self._spec.plain(list(tokens)), len(tokens))
            wanted = [x if type(x) in _AS_THEY_ARE else self._exact(x) for x in values]
            return self._unmistaken(wanted)
        except (Exception, SystemExit):
            # Entered only now, since enumeration comes here once for every input.
            try:
                with user_code():
                    raise
            except InputError as error:
                shown = ", ".join(map(repr, tokens[:_SHOWN_TOKENS]))
                shown += ", ..." if len(tokens) > _SHOWN_TOKENS else ""
                cause = f"{error.cause} (from the specification {self._spec.name}, on [{shown}])"
                raise InputError(cause, error.file, error.line) from None

    def one(self, value: Any) -> Any:
        return self._unmistaken([self._exact(value)])[0]

    def _unmistaken(self, wanted: list[Any]) -> list[Any]:
        for x in self._mistaken.keys() & wanted:
            raise InputError(
                f"{x!r} is wanted, but the model's label is {self._mistaken[x]!r}; "
                "text never equals a number"
            )
        return wanted

    def per_position(self, result: Any, length: int) -> list[Any]:
        values = self._spread(result, length)
        return [NO_OUTPUT if x is None else x for x in values] if self._strict_none else values

    def _spread(self, result: Any, length: int) -> list[Any]:
        if length not in self._places:
            self._places[length] = len(self._model.read_positions(length))
        places, per_position = self._places[length], self._readout.per_position
        if type(result) is list and per_position and len(result) == places:
            return result
        several = isinstance(result, Iterable) and not isinstance(result, Operand)
        several = several and getattr(result, "ndim", 1) > 0
        single = self._spec.broadcasts or not per_position
        several = several and not (single and isinstance(result, str))  # else its characters
        if single and not several:
            return [result] * places
        got = "None" if result is None else "one value"
        if isinstance(result, Mapping | Set):
            got = f"a {type(result).__name__}"
        elif several:
            values = list(islice(result, places + 1))
            if per_position and len(values) == places:
                return values
            count = len(result) if isinstance(result, Sequence) else len(values)
            got = repr(result[:40]) if isinstance(result, str) else f"a list of {count}"
        reads = f"a list of {places}" if per_position else "one value"
        raise InputError(
            f"{self._spec.name} has the wrong shape at length {length}: it returned {got}, "
            f"and {self._model.name} outputs {reads}"
        )

    def as_number(self, token: Token) -> Rational:
        if isinstance(token, str) and token not in ("0", "1"):
            raise InputError(
                f"{self._spec.name} wants {token!r}, but {self._model.name} outputs numbers"
            )
        return int(token) if isinstance(token, str | bool) else token

    def _exact(self, x: Any) -> Any:
        if getattr(x, "ndim", None) == 0:
            x = x.item()
        x = x.value() if isinstance(x, Term) else x
        if x is None or isinstance(x, bool):
            return NO_OUTPUT if x is None and self._strict_none else x
        if isinstance(x, str):
            return x if self._readout.kind == "argmax" else self.as_number(x)
        if not isinstance(x, numbers.Number):
            raise InputError(f"the result has the wrong shape: {x!r} is not a token or a number")
        rounded = isinstance(x, float) and math.isfinite(x)
        number = ratio(*x.as_integer_ratio()) if rounded else exact(x)  # type: ignore[attr-defined]
        if isinstance(number, int):
            return number
        if self._readout.kind == "argmax" and number not in self._readout.labels:
            return (
                self._label_near.get(float(number), number) if rounded or self._stored else number
            )
        exactly = self._readout.kind == "value" and not self._tolerance
        if exactly and rounded and number != Fraction(repr(x)):
            # Otherwise a model that gives exactly 1/3 would be refuted by the float 1 / 3.
            raise InputError(
                f"the float {x!r} is not exact; return a Fraction, or give a tolerance"
            )
        return number
