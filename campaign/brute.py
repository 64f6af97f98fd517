"""A model's results on the plain executor, and verdicts on them that use no claim machinery."""

from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from typing import Any, TypeVar

from flint import arb, ctx, fmpq

from attnproof.models import Readout, Transformer, UndecidedError, UndefinedError
from attnproof.models.replay import transformer as plain
from attnproof.models.replay.terms import certain, evaluator, positive
from attnproof.verify.problems.problem import Point
from campaign.case import Status

R = TypeVar("R")

BITS = 320
_ROUNDING = 2**140  # far finer than the smallest planted margin
_WORST_FIRST: tuple[Status, ...] = ("fails", "tie", "unsure")


class Runs:
    """Remembers last streams, so that models which differ only in read-out share their runs."""

    def __init__(self) -> None:
        self._streams: dict[Any, list[plain.Row] | ArithmeticError] = {}
        self._readers: dict[Readout, Callable[[plain.Row], list[Any]]] = {}

    def scores(self, model: Transformer, word: Sequence[Any]) -> list[list[Any]]:
        """Every head runs at every position, with none of the shortcuts that a replay takes."""
        key = model.embedding, model.layers, tuple(word)
        if key not in self._streams:
            tokens = word if model.embedding.alphabet else [(x,) for x in word]
            try:
                self._streams[key] = plain.trace(model, tokens)[-1]
            except (UndecidedError, UndefinedError) as error:
                self._streams[key] = error
        stream = self._streams[key]
        if isinstance(stream, ArithmeticError):
            raise stream.with_traceback(None)
        if model.readout not in self._readers:
            self._readers[model.readout] = evaluator(model.readout.terms)
        return [self._readers[model.readout](stream[i]) for i in model.read_positions(len(word))]


def tabulate(function: Callable[[Point], R], points: Iterable[Point]) -> dict[Point, R]:
    """The results at those points where there is one."""
    table = {}
    with ctx.workprec(BITS):
        for point in points:
            try:
                table[point] = function(point)
            except (UndecidedError, UndefinedError):
                continue
    return table


def oracle(judge: Callable[[Point], Status]) -> Callable[[Point], Status]:
    def status(point: Point) -> Status:
        try:
            with ctx.workprec(BITS):
                return judge(point)
        except UndefinedError:
            return "undefined"
        except UndecidedError:
            return "unsure"

    return status


def rough(x: Any) -> Fraction:
    """A rational itself, or one very near a ball."""
    if isinstance(x, fmpq):
        return Fraction(int(x.p), int(x.q))
    mantissa, exponent = x.mid().man_exp()
    if exponent < -2 * BITS:
        return Fraction(0)
    if exponent > BITS:
        raise UndecidedError("too large to state a bound on")
    return Fraction(round(int(mantissa) * Fraction(2) ** int(exponent) * _ROUNDING), _ROUNDING)


def is_above(x: Any) -> bool:
    return certain(positive(x), "a comparison")


def holds_if(condition: bool | None) -> Status:
    return "unsure" if condition is None else "holds" if condition else "fails"


def worst(statuses: Iterable[Status]) -> Status:
    found = set(statuses)
    return next((status for status in _WORST_FIRST if status in found), "holds")


def answers(readout: Readout, scores: Sequence[Any]) -> list[Any]:
    """The output at one position; several where labels tie exactly."""
    if readout.kind == "value":
        return [scores[0]]
    if readout.kind == "accept":
        return [certain(scores[0], "the condition")]
    if readout.kind == "positive":
        return [int(is_above(scores[0]))]
    best = [k for k, x in enumerate(scores) if not any(other > x for other in scores)]
    if len(best) > 1 and any(isinstance(scores[k], arb) for k in best):
        raise UndecidedError("balls cannot tell whether the labels tie")
    return [readout.labels[k] for k in best]


def agreement(kind: str, left: Sequence[Any], right: Sequence[Any], tolerance: Any) -> Status:
    """Of two lists of possible outputs, every pair must agree."""
    if kind == "value":
        gap = left[0] - right[0]
        return holds_if(not is_above(gap - tolerance) and not is_above(-gap - tolerance))
    same = {a == b for a in left for b in right}
    return "tie" if len(same) > 1 else holds_if(same.pop())
