"""Claims for all sizes, made of finitely many named obligations that mention no size."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import cycle
from random import Random
from typing import Any, TypeAlias

from attnproof.models.errors import InputError
from attnproof.models.terms.functions import all_of
from attnproof.models.terms.node import Op, Term, names_in
from attnproof.models.transformer.frozen import settle
from attnproof.verify.claims.claim import Claim, Note
from attnproof.verify.problems.about import About
from attnproof.verify.problems.problem import Point, Problem, ProblemWithoutInputs, Replay, Size
from attnproof.verify.tracing.bindings import held_by
from attnproof.verify.tracing.helpers import checking_helpers
from attnproof.verify.tracing.misuse import watching
from attnproof.verify.tracing.user_code import user_code

# From values that break an obligation, by variable name, to (size, input) pairs worth replaying.
Rebuild: TypeAlias = Callable[[Mapping[str, Any]], Iterable[tuple[Size, Any]]]

COMPOSITION = "that the obligations together imply the statement"


@dataclass(frozen=True, eq=False)
class Obligation:
    """`goal` is defined and true wherever all of `given` hold, which they do somewhere.

    Both are conditions over `variable(...)` terms. A variable is any real, or any whole number
    if it is among `integers`.
    """

    name: str
    goal: object
    given: Sequence[object] = ()
    integers: Sequence[Term] = ()
    rebuild: Rebuild | None = None
    # For a variable that is an index: what each of its values stands for, to show a failure with.
    meanings: Mapping[str, Sequence[object]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.given, list | tuple) or not isinstance(self.integers, list | tuple):
            raise InputError("given and integers are lists, as in given=[n >= 0], integers=[n]")
        # Copies, or a lemma that is added to the list next would become its own premise.
        settle(self, given=tuple(self.given), integers=tuple(self.integers))
        if not all(isinstance(x, Term) and x.op is Op.VAR for x in self.integers):
            raise InputError("integers lists variables, as in integers=[variable('n')]")
        if any(name.startswith("@call") for name in names_in([self.conclusion, self.hypothesis])):
            raise InputError("an Obligation cannot call a model; list a @claim in its place")

    @property
    def hypothesis(self) -> Term:
        return all_of(self.given)

    @property
    def conclusion(self) -> Term:
        return all_of([self.goal])


Obligations: TypeAlias = Iterable[Obligation | Claim]


class Argument(Claim):
    """The statement holds for all sizes because every obligation does.

    An obligation may be a whole claim, decided at its own sizes. Pass a function to have them
    made under the time limit. `bounded` is the same statement at small sizes: only a replayed
    input of that claim refutes this one. No solver checks that the obligations give the
    statement, so that is a hand step. So is all in `about.given`, or else in `about.trusted`.
    """

    def __init__(
        self,
        about: About,
        obligations: Obligations | Callable[[], Obligations],
        *,
        bounded: Claim | None = None,
    ) -> None:
        if isinstance(bounded, Note | Argument) or not isinstance(bounded, Claim | None):
            raise InputError("bounded is the same statement as an ordinary claim, such as a @claim")
        self.about = replace(about, all_sizes=True)
        self.sizes, self.bounded = {}, bounded
        self._source = obligations if callable(obligations) else list(obligations)

    @property
    def hand_steps(self) -> tuple[str, ...]:
        return COMPOSITION, *(self.about.given or self.about.trusted)

    def parts(self) -> list[Claim]:
        return [x for x in held_by([self._source, self.bounded]) if isinstance(x, Claim)]

    def obligations(self) -> list[Obligation | Claim]:
        own = str(getattr(self._source, "__module__", "")).startswith("attnproof.")
        with user_code(), nullcontext() if own else watching(), checking_helpers(self._source):
            listed = list(self._source() if callable(self._source) else self._source)
        if not listed or not all(isinstance(item, Obligation | Claim) for item in listed):
            raise InputError(f"{self.name} needs one or more obligations, and nothing else")
        return listed

    def problem(self, size: Size) -> ArgumentProblem:
        return ArgumentProblem(self)

    def locate(self, size: Size, shown: Any) -> tuple[Problem, Point]:
        if self.bounded is None:
            raise InputError(f"{self.name} has no inputs to replay; give it a bounded claim")
        return self.bounded.locate(size, shown)


class ArgumentProblem(ProblemWithoutInputs):
    """It has no inputs of its own: they are those of the bounded claim."""

    def __init__(self, claim: Argument) -> None:
        super().__init__(f"{claim.name} is about all sizes, so it has no one list of inputs")
        self.claim = claim

    def trials(self, random: Random) -> Iterator[tuple[Problem, Point]]:
        """Random inputs of the bounded claim, going round its sizes in a random order."""
        bounded = self.claim.bounded
        if bounded is not None:
            sizes = bounded.instances()
            problem_at = cache(lambda place: bounded.problem(sizes[place]))
            for problem in map(problem_at, cycle(random.sample(range(len(sizes)), len(sizes)))):
                yield problem, problem.sample(random)

    def spot_checks(self, random: Random) -> Iterator[Replay]:
        return (problem.replay(point) for problem, point in self.trials(random))
