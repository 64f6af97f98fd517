"""Invariants: the obligations of an induction, and claims about sequences of any length."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any, NoReturn

from attnproof.models.domains.symbolic import Symbolic
from attnproof.models.errors import InputError
from attnproof.models.terms import functions
from attnproof.models.terms.letters import Letter, Word
from attnproof.models.terms.node import Op, Term, flag, lift, names_in, variable, walk
from attnproof.models.terms.substitution import substitute
from attnproof.models.transformer.model import Transformer
from attnproof.verify.claims.argument import Argument, Obligation, Rebuild
from attnproof.verify.claims.claim import Claim
from attnproof.verify.claims.function import FunctionClaim
from attnproof.verify.claims.lemmas import lemma
from attnproof.verify.claims.recurrence import SEEN, Recurrence, variable_name
from attnproof.verify.claims.summaries import Summary, by_kind
from attnproof.verify.problems.about import About
from attnproof.verify.problems.problem import Variable
from attnproof.verify.problems.spaces import Space, Words
from attnproof.verify.tracing.misuse import watching
from attnproof.verify.tracing.rewriting import guarded

INDUCTION = "induction on the length"
RECURRENCE = "attnproof's reading of the model as a recurrence"
_MODEL_FIELDS = ("length", "total", "best", "count", "output")
_LABEL = variable("top label")

Condition = Callable[[Any], object]
Step = Callable[[Any, Any], Mapping[str, object]]


def induction(
    name: str,
    *,
    start: Mapping[str, object],
    step: Mapping[str, object],
    invariant: object,
    conclusion: object = None,
    given: Sequence[object] = (),
    guard: Sequence[object] = (),
    until: Sequence[object] = (),
    integers: Sequence[Term] = (),
    rebuild: Rebuild | None = None,
) -> list[Obligation]:
    """The base, the step and, if there is a conclusion, its obligation.

    `start` and `step` give the first and the next value of each state variable, by name; `step`
    may leave out those that stay. Any other variable is a parameter, fixed throughout and
    subject to `given`, or an input that is new at each step and subject to `guard`. One that
    `start` or the invariant reads is a parameter. The conclusion must follow in each state that
    meets `until`. `integers` lists the whole parameters and inputs; which state variables stay
    whole is worked out.
    """
    first = {key: lift(functions.as_value(x)) for key, x in start.items()}
    later = {key: lift(functions.as_value(x)) for key, x in step.items()}
    for key, term in later.items():
        if key not in first or first[key].is_bool != term.is_bool:
            kind = "a condition" if term.is_bool else "a number"
            raise InputError(f"the step sets {key!r} to {kind}, so start must do so too")
    if early := first.keys() & names_in([*first.values(), functions.all_of(given), *integers]):
        raise InputError(f"start, given and integers cannot use the state {min(early)!r}")
    holds = functions.all_of([invariant])
    stated = functions.all_of([*guard, *until, True if conclusion is None else conclusion])
    for term in walk([holds, stated, *later.values()]):
        is_state = term.op in (Op.VAR, Op.FLAG) and term.payload in first
        if is_state and term.is_bool != first[term.payload].is_bool:
            raise InputError(
                f"the state {term.payload!r} is both a number and a condition; "
                "keep a condition as a number, with where(condition, 1, 0)"
            )
    whole = [*integers, *map(variable, _staying_whole(first, later, integers))]
    parts = [
        ("base", _after(holds, first), []),
        ("step", _after(holds, later), [holds, *guard]),
        *([] if conclusion is None else [("conclusion", conclusion, [holds, *until])]),
    ]
    return [
        Obligation(f"{name}: {part}", goal, [*given, *hypotheses], whole, rebuild)
        for part, goal, hypotheses in parts
    ]


def _after(condition: Term, assigned: Mapping[str, Term]) -> Term:
    """The assigned values are defined, and the condition holds of them."""
    domain = Symbolic()
    values = dict(zip(assigned, substitute(assigned.values(), {}, domain), strict=True))
    (result,) = substitute([condition], values, domain)
    return functions.all_of([result, domain.defined])


def _staying_whole(
    first: Mapping[str, Term], later: Mapping[str, Term], integers: Iterable[Term]
) -> list[str]:
    known = set(names_in(integers))
    whole = [key for key, term in first.items() if _is_whole(term, known)]
    while lost := [k for k in whole if k in later and not _is_whole(later[k], {*known, *whole})]:
        whole = [key for key in whole if key not in lost]
    return whole


def _is_whole(root: Term, integers: set[str]) -> bool:
    """By its form alone."""
    whole: dict[int, bool] = {}
    for term in walk([root]):
        below = all(whole[id(arg)] for arg in term.args if not arg.is_bool)
        match term.op:
            case Op.VAR:
                result = term.payload in integers
            case Op.CONST | Op.MOD:
                result = below and term.payload.denominator == 1
            case Op.LINEAR:
                numbers = (term.payload[0], *term.payload[1])
                result = below and all(x.denominator == 1 for x in numbers)
            case Op.PRODUCT | Op.RELU | Op.CHOOSE:
                result = below
            case Op.GUARDED:
                result = whole[id(term.args[0])]
            case op:
                result = op in (Op.SIGN, Op.INDICATOR)
        whole[id(term)] = result
    return whole[id(root)]


def invariant(
    over: Space,
    *,
    start: Mapping[str, object] | None = None,
    step: Step = lambda state, token: {},
    conclusion: Condition | None = None,
    model: Transformer | None = None,
) -> Callable[[Condition], Argument]:
    """Claim that the decorated condition on a state holds after a sequence of any length.

    The state begins as `start`, and `step(state, token)` gives the fields that a token changes.
    With a `conclusion`, that is the claim, and the condition is only the means of proving it.
    `over` gives the tokens, and the lengths at which to look for a counterexample.

    With a `model`, the condition also sees `length` and, by each head's name, the `total` of
    what it pools; for a head with scores, its `best` score and their `count` as well; for a
    recurrent head, its `state`. The conclusion sees `length` and the model's `output`.
    """
    if not isinstance(over, Space) or list(over.sizes) != ["length"]:
        raise InputError("an invariant is over sequences, such as words('ab', length=range(9))")
    if model is not None and (conclusion is None or not isinstance(model, Transformer)):
        raise InputError("give a model with a conclusion, as in lambda s: s.output == s.wanted")
    for key in start or ():
        if not key.isidentifier() or (model is not None and key in _MODEL_FIELDS):
            raise InputError(f"{key!r} cannot name a field of the state; choose another name")

    def decorate(holds: Condition) -> Argument:
        goal = conclusion and guarded(conclusion)
        system = _System(over, _terms(start or {}), guarded(step), guarded(holds), goal, model)
        about = About(
            holds.__name__,
            inspect.getdoc(holds) or "",
            inputs=over.describe() + ("" if model is None else ", not empty"),
            trusted=(INDUCTION,) if model is None else (INDUCTION, RECURRENCE),
        )
        bounded = FunctionClaim(system.unrolled, {"sequence": over})
        claim = Induction(about, system.obligations, bounded=bounded)
        claim.least = int(model is not None)
        if conclusion is not None:
            claim.with_lemma = FunctionClaim(system.with_lemma, {"sequence": over})
        return claim

    return decorate


class Induction(Argument):
    """attnproof generates its base and its step, so no person vouches for how they fit."""

    least = 0  # the shortest sequence that it covers
    with_lemma: FunctionClaim | None = None  # `bounded`, by way of the invariant

    @property
    def hand_steps(self) -> tuple[str, ...]:
        return ()

    def parts(self) -> list[Claim]:
        return [*super().parts(), *([self.with_lemma] if self.with_lemma else [])]


def _terms(values: object) -> dict[str, Term]:
    if not isinstance(values, Mapping):
        raise InputError("start, and what step returns, are dicts from field names to values")
    return {key: lift(functions.as_value(x)) for key, x in values.items()}


class _State(SimpleNamespace):
    """An assignment would be lost from the step, or would change what the conclusion reads."""

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise InputError(f"the state is read-only; step returns its changes, as {{{name!r}: ...}}")


@dataclass(frozen=True, eq=False)
class _System:
    over: Space
    start: dict[str, Term]
    step: Callable[..., object]
    holds: Condition
    conclusion: Condition | None
    model: Transformer | None

    def _next(self, state: dict[str, Term], token: Any) -> dict[str, Term]:
        return state | _terms(self.step(_State(**state), token))

    @watching()
    def obligations(self) -> list[Obligation]:
        """One run of the step stands for every token, so it must always say the same."""
        first, again = self._traced(), self._traced()
        if any(a.conclusion is not b.conclusion for a, b in zip(first, again, strict=True)):
            raise InputError(
                "the invariant says something else when it is run again, so it must not draw "
                "random numbers, use up an iterator or keep results between runs"
            )
        return first

    def _traced(self) -> list[Obligation]:
        state = {key: (flag if x.is_bool else variable)(key) for key, x in self.start.items()}
        unknowns = self.over.variables("next token", {"length": 1})
        (token,) = self.over.stand_in([v.term for v in unknowns])
        guard = [v.bounds for v in unknowns]
        start, later = self.start, self._next(state, token)
        fixed, until = list[Variable](), list[object]()
        if self.model is None:
            seen = last = _State(**state)
            known = ending = lift(True)
        else:
            recurrence, before = Recurrence(self.model), len(self.model.embedding.prefix)
            length, first = recurrence.state[SEEN] - before, token
            if self._reads_first_token:
                # A parameter, to which the first step is tied.
                fixed = self.over.variables("first token", {"length": 1})
                (first,) = self.over.stand_in([v.term for v in fixed])
                pairs = zip(fixed, unknowns, strict=True)
                guard += [((length > 0) | (a.term == b.term)).value() for a, b in pairs]
            move = recurrence.transition(token, first)
            output, until = _output(self.model, move.scores)
            seen = _State(**self._model_fields(recurrence.state, length, first) | state)
            # An output belongs to a token, so the conclusion is about the state after a step.
            last = _State(**later, length=length + 1, output=output)
            known, ending = move.always, move.ending
            start = start | {variable_name(field): x for field, x in move.start.items()}
            later = later | {variable_name(field): x for field, x in move.after.items()}
        obligations = induction(
            self.holds.__name__,
            start=start,
            step=later,
            invariant=functions.all_of([known, self.holds(seen)]),
            conclusion=self.conclusion and functions.all_of([self.conclusion(last), ending]),
            given=[v.bounds for v in fixed],
            guard=guard,
            until=[*guard, *until],
            integers=[_LABEL, *(v.term for v in (*unknowns, *fixed) if v.integer)],
        )
        alphabet = self.over.alphabet if isinstance(self.over, Words) else ()
        letters = {v.name: alphabet for v in (*unknowns, *fixed)}
        return [replace(each, meanings=letters) for each in obligations]

    @property
    def _reads_first_token(self) -> bool:
        model = self.model
        return bool(model and model.readout.positions == "first" and not model.embedding.prefix)

    def _model_fields(self, summaries: Summary, length: Term, first: Any) -> dict[str, Any]:
        own = {"first": first} if self._reads_first_token else {}
        return by_kind(summaries) | own | {"length": length}

    def unrolled(self, sequence: Any) -> object:
        return self._at_end(sequence, self._final_state(sequence))

    def with_lemma(self, sequence: Any) -> object:
        """The same claim. Only at an unknown length is the invariant a step towards it."""
        state = self._final_state(sequence)
        goal = self._at_end(sequence, state)
        if not hasattr(sequence, "through"):
            return goal
        if self.model is not None:
            from attnproof.verify.claims.open_claims import summaries_of

            summaries = summaries_of(sequence.tape, self.model)
            state = self._model_fields(summaries, sequence.length, sequence[0]) | state
        return lemma(self.holds(_State(**state)), then=goal)

    def _final_state(self, sequence: Any) -> dict[str, Term]:
        state, is_open = self.start, hasattr(sequence, "through")  # of unknown length
        for token in () if is_open else sequence:
            state = self._next(state, token)
        return sequence.fold(state, self._next) if is_open and state else state

    def _at_end(self, sequence: Any, state: Mapping[str, Term]) -> object:
        fields: dict[str, Any] = dict(state)
        if (model := self.model) is not None:
            is_open = hasattr(sequence, "through")
            if not is_open and len(sequence) == 0:
                return True
            output = model(sequence)
            fields["length"] = sequence.length if is_open else lift(len(sequence))
            fields["output"] = output[-1] if model.readout.per_position else output
        return (self.conclusion or self.holds)(_State(**fields))


def _output(model: Transformer, scores: Sequence[Term]) -> tuple[Any, list[object]]:
    """The output, and what is known of it. Where labels tie, it is any of them."""
    if model.readout.kind == "argmax":
        best = (functions.all_of(rival <= x for rival in scores) for x in scores)
        chosen = functions.any_of((k == _LABEL) & x for k, x in enumerate(best))
        return Letter.at(_LABEL, model.readout.labels), [chosen]
    if model.readout.kind == "positive":
        return functions.where(scores[0] > 0, 1, 0), []
    return scores[0] if len(scores) == 1 else Word(scores), []
