"""Claims written as Python functions."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar, copy_context
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from random import Random
from typing import Any

from attnproof.models.errors import InputError, SymbolicUseError, UndefinedError
from attnproof.models.numbers import Rational
from attnproof.models.run.calls import Call, recording
from attnproof.models.terms import functions
from attnproof.models.terms.node import INPUT_MARK, Term, Value, names_in
from attnproof.models.terms.operand import Comparison, comparisons
from attnproof.models.terms.word_forms import index_hazards
from attnproof.verify.claims.claim import Claim
from attnproof.verify.problems.about import About
from attnproof.verify.problems.formula import Formula, Trace
from attnproof.verify.problems.problem import Point, Replay, Size
from attnproof.verify.problems.spaces import LengthOf, Space
from attnproof.verify.tracing import bindings, misuse, rewriting, source
from attnproof.verify.tracing.helpers import checking_helpers
from attnproof.verify.tracing.user_code import user_code

_assumed: ContextVar[list[tuple[Value, str]] | None] = ContextVar("assumed", default=None)
_plain: ContextVar[bool] = ContextVar("plain", default=False)

_SAMPLES_FOR_CALLS = 8
_ALWAYS_REPEATED = 16  # variables
_PLAIN_HINT = ". To run ordinary Python on each input instead, write @claim(..., plain=True)"


class _Excluded(BaseException):
    """Leaves a plain claim at a false assumption, past any `except Exception` of the user's."""


def assume(condition: object) -> None:
    """Inside a claim: restrict it to the inputs where this holds."""
    assumed = _assumed.get()
    if assumed is None:
        raise InputError("assume() belongs inside a @claim function")
    assumed.append((functions.as_condition(condition), source.argument_text(sys._getframe(1))))
    if _plain.get() and assumed[-1][0] is False:
        raise _Excluded


def claim(
    *misplaced: object, plain: bool = False, **spaces: Space
) -> Callable[[Callable[..., object]], FunctionClaim]:
    """Claim that the function returns a true condition for all arguments in these spaces.

    It is run on symbolic arguments. With `plain`, it is ordinary Python that is run on every
    input, as lists of tokens and exact numbers, which reaches only small sizes.
    """
    if misplaced or not isinstance(plain, bool):
        raise InputError("name a space for each argument, as in @claim(w=words('ab', length=8))")
    special = [kind for s in spaces.values() if isinstance(s, Space) and (kind := s.claim_type())]
    if special and plain:
        raise InputError("plain=True is for words and integers")
    kind = special[0] if special else partial(FunctionClaim, plain=plain)
    return lambda function: kind(function, spaces)


class FunctionClaim(Claim):
    plain = False
    repeated = False  # two traces of it have agreed
    compares_calls = False  # the second call gives the output expected of the first

    def __init__(
        self, function: Callable[..., object], spaces: Mapping[str, Space], *, plain: bool = False
    ) -> None:
        if not callable(function):
            raise InputError("@claim(...) goes directly above a function, below any @requires")
        for name, space in spaces.items():
            if not isinstance(space, Space):
                raise InputError(f"{name} must be an input space, such as words(...) or reals(...)")
        name = getattr(function, "__name__", "claim")
        try:
            inspect.signature(function).bind(**spaces)
        except TypeError as error:
            raise InputError(
                f"@claim gives {list(spaces)}, which {name} cannot take: {error}"
            ) from None
        self.function, self.spaces, self.plain = rewriting.guarded(function), dict(spaces), plain
        self.about = About(
            name,
            inspect.getdoc(function) or "",
            inputs="; ".join(f"{name}: {space.describe()}" for name, space in spaces.items()),
            # A plain claim is never traced whole, so its assumptions are read from its text.
            assumptions=tuple(source.assumptions_in(function)) if plain else (),
        )
        for name, space in spaces.items():
            for key in space.sizes:
                self.size_name(name, key)
        self.sizes = {
            self.size_name(name, key): values
            for name, space in spaces.items()
            for key, values in space.sizes.items()
            if not isinstance(values, LengthOf)
        }

    def size_name(self, argument: str, key: str) -> str:
        if isinstance(link := self.spaces[argument].sizes[key], LengthOf):
            other = self.spaces[link.argument].sizes if link.argument in self.spaces else {}
            if key not in other or isinstance(other[key], LengthOf):
                raise self.fault(f"length_of({link.argument!r}) names no argument with a length")
            argument = link.argument
        sizes = (space.sizes.get(key) for space in self.spaces.values())
        shared = sum(x is not None and not isinstance(x, LengthOf) for x in sizes) > 1
        return f"{argument}.{key}" if shared else key

    def problem(self, size: Size) -> FunctionProblem:
        return FunctionProblem(self, size)

    def trace(self, arguments: Mapping[str, Any]) -> Trace:
        return self.call_function(arguments, run=self.plain)

    def call_function(self, arguments: Mapping[str, Any], *, run: bool) -> Trace:
        """With `run`, models return their outputs to the function instead of stand-ins."""
        assumed: list[tuple[Value, str]] = []
        made: list[Comparison] = []
        hazards: list[Term] = []
        with user_code(), misuse.watching(traced=not run), recording(run=run) as calls:
            context = copy_context()
            context.run(_assumed.set, assumed)
            context.run(_plain.set, self.plain)
            context.run(comparisons.set, made)
            context.run(index_hazards.set, hazards)
            try:
                result = context.run(self.function if run else self._checked, **arguments)
            except _Excluded:
                result = True
            except SymbolicUseError as error:
                error.cause += "" if self.plain else _PLAIN_HINT
                raise
        goal = self._goal(result)
        goal = functions.keeping(goal, hazards).value()
        texts = tuple(dict.fromkeys(text for _, text in assumed))
        if self.plain:
            self._require_listed(texts)
        return Trace(
            goal,
            functions.all_of(condition for condition, _ in assumed).value(),
            tuple(calls),
            texts,
            made[0] if made and made[0].result is result else None,
        )

    def _checked(self, /, **arguments: Any) -> object:
        with checking_helpers(self.function):
            return self.function(**arguments)

    def _require_listed(self, texts: Sequence[str]) -> None:
        listed, code = self.about.assumptions, getattr(self.function, "__code__", None)
        for text in set(texts) - set(listed):
            # Without the source, as on a worker, there are no texts to compare.
            unread = source.UNREAD_ASSUMPTIONS in listed or (code and not source.is_readable(code))
            if not (listed and unread):
                raise self.fault(f"a plain claim must itself call assume({text}), by that name")

    def _goal(self, result: object) -> Value:
        with suppress(InputError):
            if functions.is_condition(result):
                return functions.as_value(result)
        hint = "; join conditions with all_of(...)" if isinstance(result, Iterable) else ""
        raise self.fault(
            f"a claim returns a condition, such as `model(w) == expected`, not {result!r:.80}{hint}"
        )

    def fault(self, cause: str) -> InputError:
        """An error at the function's first line."""
        code = getattr(self.function, "__code__", None)
        return InputError(cause, *((code.co_filename, code.co_firstlineno) if code else ()))


class FunctionProblem(Formula):
    def __init__(self, claim: FunctionClaim, size: Size) -> None:
        self.claim, self.size, self._refute_all = claim, size, False
        self._variables = {
            name: space.variables(
                INPUT_MARK + name, {k: size[claim.size_name(name, k)] for k in space.sizes}
            )
            for name, space in claim.spaces.items()
        }
        self.variables = tuple(v for own in self._variables.values() for v in own)
        terms = [v.term for v in self.variables]
        self.trace = None if claim.plain else self._trace(terms)
        if self.trace is not None:
            self._require_repeatable(self.trace, terms)
            known = {v.name for v in self.variables}
            for name in names_in([self.trace.goal, self.trace.assumptions]):
                if name not in known and not name.startswith("@call"):
                    raise claim.fault(
                        f"the claim reads {name!r}, which is no input of it; to state what a "
                        "channel holds, finish a model with net.output(channel) and call that"
                    )

    def _require_repeatable(self, trace: Trace, terms: Sequence[Value]) -> None:
        """A long trace is costly, so it is repeated only if it is the claim's first."""
        claim = self.claim
        if bindings.is_built_in(claim.function) or (
            claim.repeated and len(terms) > _ALWAYS_REPEATED
        ):
            return
        if not trace.says_the_same(self._trace(terms)):
            raise claim.fault(
                "the claim says something else when it is run again, so it must not draw "
                "random numbers, use up an iterator or keep results between runs"
            )
        claim.repeated = True

    @property
    def calls(self) -> tuple[Call, ...]:
        """Those of a plain claim are the ones it makes on a few inputs, and it may make others."""
        return self.trace.calls if self.trace else self._sampled_calls

    @cached_property
    def _sampled_calls(self) -> tuple[Call, ...]:
        random = Random(0)
        for _ in range(_SAMPLES_FOR_CALLS):
            with suppress(UndefinedError):
                if calls := self._run(self.sample(random)).calls:
                    return calls
        return ()

    def _split(self, values: Sequence[Any]) -> dict[str, Point]:
        rest = iter(values)
        return {name: tuple(islice(rest, len(own))) for name, own in self._variables.items()}

    def _trace(self, values: Sequence[Value]) -> Trace:
        spaces = self.claim.spaces
        arguments = {name: spaces[name].stand_in(own) for name, own in self._split(values).items()}
        return self._finished(self.claim.trace(arguments))

    def _run(self, point: Point) -> Trace:
        return self._finished(self.claim.trace(self._plain_arguments(point)))

    def _plain_arguments(self, point: Point) -> dict[str, Any]:
        spaces = self.claim.spaces
        return {name: spaces[name].plain(own) for name, own in self._split(point).items()}

    def _finished(self, trace: Trace) -> Trace:
        return replace(trace, goal=False, comparison=None) if self._refute_all else trace

    def replay(self, point: Point) -> Replay:
        from attnproof.verify.problems.judge import judge, undecided

        if self.claim.plain:
            try:
                return judge(self._run(point), {})
            except UndefinedError as error:
                return undecided(error)
        # The function runs again on the example itself, so that a replay does not lean on how
        # the symbolic goal was simplified. Only irrational inputs stay variables.
        pairs = list(zip(self.variables, point, strict=True))
        trace = self._trace([x if isinstance(x, Rational) else v.term for v, x in pairs])
        irrational = {v.name: x for v, x in pairs if not isinstance(x, Rational)}
        if self.trace is not None and len(trace.calls) < len(self.trace.calls):
            # Calls that meet only on this input may each break a tie in their own way.
            apart = judge(self.trace, {v.name: x for v, x in pairs})
            if apart.status == "undecided" and any(call.choices for call in trace.calls):
                return apart
        return judge(trace, irrational, compares_calls=self.claim.compares_calls)

    def explain(self, point: Point, replay: Replay) -> Replay:
        from attnproof.verify.problems.judge import judge

        if self.claim.compares_calls:
            from attnproof.verify.diagnosis.divergence import explained

            return explained(replay, getattr(self.claim, "tolerance", 0))
        # With stand-ins for its outputs, a plain claim may show what it wanted of a model.
        if self.claim.plain and not self._refute_all:
            with suppress(InputError):
                again = judge(self.claim.call_function(self._plain_arguments(point), run=False), {})
                return again if again.status == "fails" else replay
        return replay

    def contradiction(self) -> FunctionProblem | None:
        assumes = self.trace.assumptions is not True if self.trace else self.claim.about.assumptions
        if not assumes:
            return None
        other = copy(self)
        other._refute_all = True
        other.trace = self.trace and other._finished(self.trace)
        return other

    def input_at(self, point: Point) -> Any:
        inputs = self._plain_arguments(point)
        return next(iter(inputs.values())) if len(inputs) == 1 else inputs

    def point_of(self, shown: Any) -> Point:
        spaces = self.claim.spaces
        named = dict.fromkeys(spaces, shown) if len(spaces) == 1 else shown
        if not isinstance(named, dict) or named.keys() != spaces.keys():
            raise InputError(f"the input must give the arguments {list(spaces)}")
        return tuple(x for name, space in spaces.items() for x in space.point(named[name]))
