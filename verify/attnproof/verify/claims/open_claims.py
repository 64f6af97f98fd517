"""Runs a claim on words of unknown length, for its statement as streams."""

from collections.abc import Callable, Mapping, Sequence
from contextvars import copy_context
from typing import Any, cast

from attnproof.models.terms import functions
from attnproof.models.terms.letters import Letter
from attnproof.models.terms.node import INPUT_MARK, Term, Value, lift
from attnproof.models.terms.substitution import Terms
from attnproof.models.transformer.model import Transformer
from attnproof.verify.claims.claim import Claim
from attnproof.verify.claims.conformance import Conformance, ConformanceProblem
from attnproof.verify.claims.equivalence import ModelEquivalence
from attnproof.verify.claims.function import FunctionClaim, FunctionProblem, _assumed
from attnproof.verify.claims.lemmas import stated_lemmas
from attnproof.verify.claims.requirements import AuditedClaim
from attnproof.verify.claims.specs import SPECS
from attnproof.verify.claims.summaries import (
    Summary,
    absorbed,
    fields_of,
    state_fields,
    why_no_summary,
)
from attnproof.verify.problems.problem import Point, Problem, Replay, Variable
from attnproof.verify.problems.spaces import Numbers, Space, Words
from attnproof.verify.streams.models import between
from attnproof.verify.streams.open_word import OpenWord
from attnproof.verify.streams.statement import INDEX, LENGTH, OutOfReachError, Statement
from attnproof.verify.streams.tape import Tape
from attnproof.verify.tracing.misuse import watching
from attnproof.verify.tracing.user_code import user_code


def _sum(w: OpenWord, values: Mapping[Any, int]) -> Term:
    return functions.total(x * w.count(t) for t, x in values.items() if t in w.item.cases)


def _extreme(w: OpenWord, *, greatest: bool) -> Letter:
    tokens = sorted(w.item.cases, reverse=not greatest)
    place: Any = 0
    for k, token in enumerate(tokens):
        place = functions.where(w.count(token) > 0, k, place)
    return Letter.at(place.value(), tokens)


_ONES, _HEIGHT = {1: 1, "1": 1}, {"(": 1, ")": -1}
# The built-in specifications whose form for one length has a loop.
BUILT_IN: dict[str, Callable[[OpenWord], Any]] = {
    "parity": lambda w: _sum(w, _ONES) % 2,
    "majority": lambda w: functions.where(2 * _sum(w, _ONES) > w.length, 1, 0),
    "first": lambda w: w[0],
    "sort": OpenWord.sorted,
    "histogram": lambda w: w.each(w.count),
    "dyck1": lambda w: w.every_prefix(lambda p: _sum(p, _HEIGHT) >= 0) & (_sum(w, _HEIGHT) == 0),
    "maximum": lambda w: _extreme(w, greatest=True),
    "minimum": lambda w: _extreme(w, greatest=False),
}


def spaces_of(claim: Claim) -> Mapping[str, Space]:
    claim = _inner(claim)
    if isinstance(claim, Conformance):
        return {"w": claim.space}
    return claim.spaces if isinstance(claim, FunctionClaim) else {}


def _inner(claim: Claim) -> Claim:
    return _inner(claim.inner) if isinstance(claim, AuditedClaim) else claim


class _ReplayOnly(FunctionProblem):
    _last: tuple[Point, Replay] | None = None

    def replay(self, point: Point) -> Replay:
        """A search replays its word, and then the engine does. A long one is run only once."""
        if self._last is None or self._last[0] is not point:
            self._last = point, super().replay(point)
        return self._last[1]

    def _trace(self, values: Sequence[Value]) -> Any:
        return None if any(isinstance(x, Term) for x in values) else super()._trace(values)


def replaying(claim: Claim, length: int) -> Problem | None:
    """The problem of a function, for rational inputs only."""
    inner = _inner(claim)
    if type(inner) not in (FunctionClaim, ModelEquivalence):
        return None
    return _ReplayOnly(cast(FunctionClaim, inner), dict.fromkeys(inner.sizes, length))


def _variables(name: str, space: Space) -> list[Variable]:
    """Those of one token, or of the argument itself if it is no sequence."""
    return space.variables(INPUT_MARK + name, {"length": 1})


def point_of(
    claim: Claim, rows: Sequence[Mapping[str, Any]], constants: Mapping[str, Any]
) -> Point:
    return tuple(
        row[v.name]
        for name, space in spaces_of(claim).items()
        for own in [_variables(name, space)]
        for row in (rows if space.sizes else [constants])
        for v in own
    )


def traced(
    claim: Claim, least: int, *, refute_all: bool
) -> tuple[list[Statement], tuple[str, ...]]:
    """The statements of its lemmas and then its own, and the texts of its assumptions."""
    claim, spaces = _inner(claim), spaces_of(claim)
    tape = Tape(least, lambda: len(_assumed.get() or ()))
    if (
        not spaces
        or len(claim.sizes) > 1
        or not all(type(s) in (Words, Numbers) for s in spaces.values())
    ):
        raise OutOfReachError("--size all is for a claim about sequences that share one length")
    arguments = {}
    for name, space in spaces.items():
        variables = _variables(name, space)
        (tape.inputs if space.sizes else tape.parameters).extend(variables)
        tape.labels.update((v.name, name) for v in variables)
        tape.tokens += space.alphabet if isinstance(space, Words) else ()
        value = space.stand_in([v.term for v in variables])
        arguments[name] = OpenWord(tape, value[0]) if space.sizes else value
    if isinstance(claim, Conformance):
        return [tape.statement(_conforms(claim, arguments["w"]))], ()
    if isinstance(claim, ModelEquivalence):
        return [tape.statement(_equivalent(claim, arguments["w"]))], ()
    assert isinstance(claim, FunctionClaim)
    if claim.plain:
        raise OutOfReachError(
            "a plain claim is run on real inputs, so only at one length at a time"
        )
    lemmas: list[Term] = []
    context = copy_context()
    context.run(stated_lemmas.set, None if refute_all else lemmas)
    trace = context.run(claim.trace, arguments)
    if trace.calls:
        raise OutOfReachError(
            f"{trace.calls[0].model.name} is called on a list; at an unknown length a model takes "
            "the claim's word, or another model's output"
        )
    goal = False if refute_all else trace.goal
    known = [functions.all_of(lemmas[:k]).value() for k in range(len(lemmas) + 1)]
    steps = [
        tape.lemma(x.value(), trace.assumptions, y) for x, y in zip(lemmas, known, strict=False)
    ]
    return [*steps, tape.statement(goal, trace.assumptions, known[-1])], trace.assumption_texts


def summaries_of(tape: Tape, model: Transformer) -> Summary:
    """What the heads keep after the last token, for a model that has just run on this tape."""
    before, found = len(model.embedding.prefix), Summary()
    for head in (head for head in tape.sides if why_no_summary(head) is None):
        old = {field: tape.fresh(" of ".join(field)) for field in fields_of(head)}
        position = INDEX + before
        new = absorbed(head, old, tape.sides[head], position.value(), position == 1, Terms())
        after = tape.scan(
            [*old.values()], [0] * len(old), map(new.__getitem__, old), between(-before, 0)
        )
        found.update(zip(old, after, strict=True))
    for name, state in tape.states.items():
        found.update(zip(state_fields(name, len(state)), state, strict=True))
    return {field: lift(tape.at(LENGTH, x)) for field, x in found.items()}


def _pairwise(got: Any, wanted: Any, agree: Callable[[Any, Any], Term]) -> Value:
    if not isinstance(got, OpenWord) and not isinstance(wanted, OpenWord):
        return agree(got, wanted).value()
    if not isinstance(got, OpenWord) or (
        isinstance(wanted, OpenWord) and wanted.size is not got.size
    ):
        raise OutOfReachError("the two sides are not read at the same positions")
    both = isinstance(wanted, OpenWord)
    return got.every_position(lambda k: agree(got[k], wanted[k] if both else wanted)).value()


def _equivalent(claim: ModelEquivalence, w: OpenWord) -> Value:
    return _pairwise(claim.first(w), claim.second(w), claim.close)


def _conforms(claim: Conformance, w: OpenWord) -> Value:
    spec, problem = claim.spec, claim.problem({"length": max(w.tape.least, 1)})
    form: Any = BUILT_IN.get(spec.name) if SPECS.get(spec.name) is spec else None
    form = form or spec.symbolic
    if form is None or type(problem) is not ConformanceProblem:
        raise OutOfReachError(
            f"{spec.name} is plain Python, which runs only at one length at a time; state it in "
            "a @claim, with w.count(t), w.matches(pattern) or w.fold(start, step)"
        )
    with user_code(), watching():
        wanted = form(w)
    if wanted is NotImplemented or wanted is None or isinstance(wanted, list | tuple):
        raise OutOfReachError(f"{spec.name} has no form for a word of unknown length")
    got = claim.model(w)
    if isinstance(got, OpenWord) and not isinstance(wanted, OpenWord) and not spec.broadcasts:
        raise OutOfReachError(f"{spec.name} gives one value, and the model one for each position")
    return _pairwise(got, wanted, problem.agrees)
