"""Brackets a threshold by bisection. Each end of a bracket is a verdict of `prove`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from attnproof.models.errors import InputError
from attnproof.models.numbers import Rational, exact, format_number, parse_number, ratio, tidy
from attnproof.verify.claims.claim import Claim
from attnproof.verify.claims.every_length import at_every_length
from attnproof.verify.claims.function import FunctionClaim
from attnproof.verify.claims.requirements import AuditedClaim
from attnproof.verify.engine.sweep import prove
from attnproof.verify.engine.verdict import Verdict
from attnproof.verify.problems.problem import Size
from attnproof.verify.problems.sizes import SizeRequest
from attnproof.verify.problems.spaces import Numbers
from attnproof.verify.tracing.user_code import user_code

WITHIN = ratio(1, 1000)
_FARTHEST = 2**40
_MOST_TRIES = 200


@dataclass(frozen=True)
class Bracket:
    """The claim is refuted at `fails_at`, and proved from `holds_from` up to the upper bound.

    With `only_tried`, it is proved at `holds_from` itself, and nothing is known of a value that is
    not in `tried`. An end is None if no such value was found. `reason` says why the search stopped
    short.
    """

    claim: str
    parameter: str
    size: Size
    fails_at: Rational | None = None
    holds_from: Rational | None = None
    refutation: Verdict | None = None
    proof: Verdict | None = None
    reason: str | None = None
    only_tried: bool = False
    tried: tuple[tuple[Rational, str], ...] = ()  # each value, with its kind of verdict


def threshold(
    target: Claim | Callable[..., Claim],
    parameter: str,
    size: SizeRequest = None,
    *,
    within: object = WITHIN,
    between: Sequence[object] | None = None,
    **options: Any,
) -> list[Bracket]:
    """A bracket for each size. The options are those of `prove`, and apply to each value tried.

    `target` is a claim with a number as its argument `parameter`. Or it is a function that makes a
    claim from a value of that keyword, and then `between` gives the least and greatest value.
    """
    return list(brackets(target, parameter, size, within=within, between=between, **options))


def brackets(
    target: Claim | Callable[..., Claim],
    parameter: str,
    size: SizeRequest = None,
    *,
    within: object = WITHIN,
    between: Sequence[object] | None = None,
    **options: Any,
) -> Iterator[Bracket]:
    """As `threshold`, one size at a time."""
    step = _number(within, "within")
    if step <= 0:
        raise InputError("within must be above 0")
    if isinstance(target, Claim):
        if between is not None:
            raise InputError("a claim's own space gives the range, so leave out between")
        space, first = _space(target, parameter), target
        at = cache(lambda value: _restricted(target, parameter, replace(space, lower=value)))
    else:
        if between is None or len(between) != 2:
            raise InputError("give the least and the greatest value to try, as --between 100 1000")
        lower, upper = (_number(x, "between") for x in between)
        space, at = Numbers(lower, upper, False), cache(_maker(target, parameter))
        first = at(upper)
    step = max(1, step // 1) if space.integer else step
    earlier: list[Bracket] = []
    sizes = first.instances(size)
    every = at_every_length(first, size) is not first
    for own in [{}] if every else sizes:
        start = Bracket(first.name, parameter, own, only_tried=not isinstance(target, Claim))
        request = "all" if every else own
        search = _Search(start, space, step, lambda x, n=request: prove(at(x), n, **options))  # type: ignore[misc]
        earlier.append(search.run(_guesses(earlier)))
        yield earlier[-1]


def _number(given: object, role: str) -> Rational:
    try:
        return parse_number(str(given)) if isinstance(given, str | float) else exact(given)
    except InputError as error:
        raise InputError(f"{role}: {error.cause}") from None


def _space(claim: Claim, parameter: str) -> Numbers:
    if isinstance(claim, AuditedClaim):
        return _space(claim.inner, parameter)
    spaces = claim.spaces if isinstance(claim, FunctionClaim) else {}
    numbers = {key: x for key, x in spaces.items() if isinstance(x, Numbers) and not x.sizes}
    if parameter not in numbers:
        offer = f"it has {list(numbers)}" if numbers else "add one, as in beta=reals(0)"
        raise InputError(f"{claim.name} has no number called {parameter!r} as an argument; {offer}")
    return numbers[parameter]


def _restricted(claim: Claim, parameter: str, space: Numbers) -> Claim:
    other = copy(claim)
    if isinstance(other, AuditedClaim):
        other.inner = _restricted(other.inner, parameter, space)
        inputs = other.inner.about.inputs
    else:
        assert isinstance(other, FunctionClaim)
        other.spaces = {**other.spaces, parameter: space}
        inputs = "; ".join(f"{name}: {x.describe()}" for name, x in other.spaces.items())
    other.about = replace(other.about, inputs=inputs)
    return other


def _maker(function: Callable[..., Claim], parameter: str) -> Callable[[Rational], Claim]:
    def make(value: Rational) -> Claim:
        with user_code():
            made = function(**{parameter: value})
        if not isinstance(made, Claim):
            raise InputError(
                f"the function returns a {type(made).__name__}; it must return a claim, or a "
                "model if --spec is given"
            )
        return made

    return make


def _size(x: Rational) -> Rational:
    return max(x, -x)


def _guesses(earlier: Sequence[Bracket]) -> list[Rational]:
    """A threshold seldom moves far from one size to the next."""
    ends = [x.holds_from for x in earlier[-2:] if x.holds_from is not None]
    if not ends:
        return []
    guesses = [ends[-1], earlier[-1].fails_at, 2 * ends[-1] - ends[0]]
    return [x for x in guesses if x is not None]


class _Search:
    def __init__(
        self, start: Bracket, space: Numbers, step: Rational, decide: Callable[[Rational], Verdict]
    ) -> None:
        self._found, self._space, self._step, self._decide = start, space, step, decide
        self._undecided: dict[Rational, str] = {}

    def run(self, guesses: Sequence[Rational]) -> Bracket:
        for guess in guesses:
            if self._is_open(guess) and not self._is_done:
                self._try(guess)
        while not self._is_done:
            value = next((x for x in self._candidates() if self._is_open(x)), None)
            if value is None or len(self._found.tried) >= _MOST_TRIES:
                return replace(self._found, reason=self._why_stopped())
            self._try(value)
        return self._found

    @property
    def _is_done(self) -> bool:
        low, high = self._found.fails_at, self._found.holds_from
        if low is not None and high is not None:
            return high - low <= self._step
        ends = (low, self._space.upper), (high, self._space.lower)
        return any(end is not None and end == bound for end, bound in ends)

    def _is_open(self, x: Rational) -> bool:
        low, high = self._found.fails_at, self._found.holds_from
        inside = (low is None or low < x) and (high is None or x < high)
        lower, upper = self._space.lower, self._space.upper
        inside = inside and (lower is None or lower <= x) and (upper is None or x <= upper)
        return inside and _size(x) <= _FARTHEST + self._reach and x not in self._undecided

    @property
    def _reach(self) -> Rational:
        return max(_size(self._space.lower or 0), _size(self._space.upper or 0))

    def _candidates(self) -> list[Rational]:
        """The first is the best. The others step round a value that is undecided, such as a tie."""
        low, high, space = self._found.fails_at, self._found.holds_from, self._space
        if low is not None and high is not None:
            points = [low + (high - low) * ratio(k, 4) for k in (2, 3, 1)]
            rounded = [tidy(self._step * round(ratio(x, self._step))) for x in points]
            return rounded if space.integer else [*rounded, tidy(points[0])]
        if high is None and space.upper is not None:
            return [space.upper]
        if high is None:
            base = low if low is not None else space.lower or 0
            return [(base + max(1, _size(base)) * k) // 1 for k in (1, 3, 15)]
        if space.lower is None:
            return [(high - max(1, _size(high)) * k) // 1 for k in (1, 3)]
        # The bound itself is often a tie or undefined, and values just above it may still fail.
        return [space.lower, *(x for x in [space.lower + self._step] if x < high)]

    def _try(self, value: Rational) -> None:
        verdict = self._decide(value)
        found = replace(self._found, tried=(*self._found.tried, (value, verdict.kind)))
        if verdict.proved:
            found = replace(found, holds_from=value, proof=verdict)
        elif verdict.witness is None:
            self._undecided[value] = verdict.reason or verdict.kind
        else:
            shown = verdict.witness.input
            at = (
                shown[found.parameter]
                if isinstance(shown, dict) and not found.only_tried
                else shown
            )
            at = value if found.only_tried else at
            if isinstance(at, Rational):
                found = replace(found, fails_at=tidy(at), refutation=verdict)
            else:
                self._undecided[value] = f"it fails at the irrational value {at}"
        self._found = found

    def _why_stopped(self) -> str:
        if not self._undecided:
            return "no value within reach closes the bracket"
        value, reason = [*self._undecided.items()][-1]
        return f"undecided at {self._found.parameter} = {format_number(value)}: {reason}"
