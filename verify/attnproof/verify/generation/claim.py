"""Claims about every step of generation, from a prompt of any length."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from attnproof.models.domains.symbolic import Symbolic
from attnproof.models.errors import InputError, SymbolicUseError
from attnproof.models.run.generation import check_generation
from attnproof.models.terms import algebra, functions
from attnproof.models.terms.letters import Letter, Token, is_text, outside_alphabet
from attnproof.models.terms.node import Term, Value, flag, lift, names_in, variable
from attnproof.models.terms.substitution import substitute
from attnproof.models.transformer.model import Transformer
from attnproof.verify.claims.argument import Argument, Obligation
from attnproof.verify.claims.function import FunctionClaim
from attnproof.verify.generation.text import Text
from attnproof.verify.problems.about import About
from attnproof.verify.problems.spaces import Space, Words
from attnproof.verify.runtime.limits import NotApplicableError
from attnproof.verify.tracing.misuse import watching
from attnproof.verify.tracing.rewriting import guarded

TRUSTED = ("induction on the steps", "attnproof's reading of one step of generation")
_OWN_FIELDS = ("prompt", "text", "last", "steps")
_SPARE_STEPS = 2  # with no limit, counterexamples are sought this far past the prompt's length

Condition = Callable[[Any], object]


def decoding(
    model: Transformer,
    prompts: Space,
    *,
    then: Sequence[Token] = (),
    steps: Callable[[Any], object] | None = None,
    start: Mapping[str, object] | None = None,
    step: Callable[[Any], Mapping[str, object]] = lambda state: {},
    conclusion: Condition | None = None,
) -> Callable[[Condition], Argument]:
    """Claim that the decorated condition holds before generation, and after each of its steps.

    The model continues a prompt followed by the tokens `then`, for `steps(prompt length)` steps or
    for ever. The condition sees `prompt`, `text` (all so far), its `last` token, the number of
    `steps` taken, and fields of your own. Those begin as `start`, and `step(state)` gives the ones
    that change at a step. With a `conclusion`, that is the claim, and the condition is only the
    means of proving it. `prompts` gives the least length, and where to look for a counterexample.
    """
    if not isinstance(model, Transformer) or not isinstance(prompts, Words) or not prompts.lengths:
        raise InputError("write @decoding(model, words('ab', length=range(1, 7)), ...)")
    if isinstance(then, str):
        raise InputError(f"then is a list of tokens, such as [{then!r}]")
    check_generation(model, min(prompts.lengths) + len(then), 2)
    if not min(prompts.lengths) + len(then):
        raise InputError("an empty text has no last token; start the lengths at 1")
    for token in (*prompts.alphabet, *then):
        if token not in (model.embedding.alphabet or ()):
            raise outside_alphabet(token, model.embedding.alphabet or ())
    for key in start or ():
        if not key.isidentifier() or key in _OWN_FIELDS:
            raise InputError(f"{key!r} cannot name a field of the state; choose another name")

    def decorate(holds: Condition) -> Argument:
        system = _Decoding(
            model,
            prompts,
            tuple(then),
            steps and guarded(steps),
            dict(start or {}),
            guarded(step),
            guarded(holds),
            conclusion and guarded(conclusion),
        )
        inputs = f"{prompts.describe()} of length {min(prompts.lengths)} or more as the prompt"
        inputs += f", then {list(then)}" * bool(then)
        inputs += "; any number of steps" if steps is None else "; each step up to the limit given"
        about = About(holds.__name__, inspect.getdoc(holds) or "", inputs=inputs, trusted=TRUSTED)
        bounded = FunctionClaim(system.unrolled, {"prompt": prompts})
        return _Generated(about, system.obligations, bounded=bounded)

    return decorate


class _Generated(Argument):
    @property
    def hand_steps(self) -> tuple[str, ...]:
        return ()


class _State:
    def __init__(self, **fields: object) -> None:
        vars(self).update(fields)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise InputError(f"the state is read-only; step returns its changes, as {{{name!r}: ...}}")


@dataclass(frozen=True, eq=False)
class _Sequence:
    """The prompt or the text, as the user's functions see it at a known and an unknown length."""

    length: Term
    tokens: Sequence[Token]
    entry: Callable[[Term], Any]  # from 0
    tally: Callable[[Token], object]
    needs: list[Term]

    def __getitem__(self, index: object) -> Letter:
        if isinstance(index, slice):
            raise SymbolicUseError("a text of unknown length has no slices; read single tokens")
        k = functions.total([index])
        if isinstance(index, int) and index < 0:
            k += self.length
        self.needs.append((k >= 0) & (k < self.length) & (k % 1 == 0))
        return _over(self.entry(k), self.tokens)

    def count(self, token: Token) -> Term:
        if isinstance(token, Letter | Term) or token not in self.tokens:
            raise outside_alphabet(token, self.tokens)
        return functions.total([self.tally(token)])

    def __iter__(self) -> NoReturn:
        raise SymbolicUseError("the length is unknown here: write .length, .count(t) or [k]")

    __len__ = __bool__ = __iter__

    def __eq__(self, other: object) -> NoReturn:
        raise SymbolicUseError("a text of unknown length is compared token by token, as text[k]")

    __hash__ = None  # type: ignore[assignment]


def _over(token: Any, tokens: Sequence[Token]) -> Letter:
    """The same token, with exactly these candidates."""
    cases = token.cases if isinstance(token, Letter) else {token: True}
    return Letter({each: cases.get(each, False) for each in tokens})


@dataclass(frozen=True, eq=False)
class _Decoding:
    model: Transformer
    prompts: Words
    then: tuple[Token, ...]
    limit: Callable[..., object] | None
    start: dict[str, object]
    step: Callable[..., object]
    holds: Condition
    conclusion: Condition | None

    @property
    def _tokens(self) -> tuple[Token, ...]:
        return tuple(
            dict.fromkeys([*self.prompts.alphabet, *self.then, *self.model.readout.labels])
        )

    def _fields(self, old: Mapping[str, Any], changes: object) -> dict[str, Any]:
        """Each field stays what it began as: a token of the text, a condition or a number."""
        if not isinstance(changes, Mapping) or not changes.keys() <= self.start.keys():
            raise InputError(f"step returns a dict with some of the fields {list(self.start)}")
        fields = dict(old)
        for key, x in changes.items():
            if is_text(self.start[key]):
                for token in x.cases if isinstance(x, Letter) else [x]:
                    if not isinstance(token, str) or token not in self._tokens:
                        raise outside_alphabet(token, self._tokens)
                fields[key] = _over(x, self._tokens)
            elif functions.is_condition(self.start[key]):
                fields[key] = lift(functions.as_condition(x))
            else:
                fields[key] = functions.total([x])
        return fields

    def _state(
        self, prompt: _Sequence, text: _Sequence, steps: Value, fields: Mapping[str, Any]
    ) -> _State:
        last = _over(text.entry(text.length - 1), self._tokens)
        return _State(prompt=prompt, text=text, last=last, steps=lift(steps), **fields)

    def unrolled(self, prompt: Any) -> object:
        """The same claim, on a prompt of one length."""
        needs: list[Term] = []

        def sequence(items: Sequence[Any], tokens: Sequence[Token]) -> _Sequence:
            own = [_over(x, tokens) for x in items]

            def entry(k: Term) -> Letter:
                code = functions.lookup(k, [c.apply(tokens.index) for c in own])
                return Letter.at(code.value(), tokens)

            def tally(token: Token) -> Term:
                return functions.total(c == token for c in own)

            return _Sequence(lift(len(own)), tokens, entry, tally, needs)

        most = len(prompt) + _SPARE_STEPS if self.limit is None else self.limit(lift(len(prompt)))
        count = max(0, functions.as_constant(most, "the number of steps") // 1)
        given, fields = [*prompt, *self.then], self._fields({}, self.start)
        written, results = [*self.model.generate(given, count)], []
        for taken in range(count + 1):
            text = sequence([*given, *written[:taken]], self._tokens)
            state = self._state(sequence(prompt, self.prompts.alphabet), text, taken, fields)
            results.append((self.conclusion or self.holds)(state))
            if taken < count:
                fields = self._fields(fields, self.step(state))
                needs.append(_defined(fields))
        inside = functions.divide(1, functions.all_of(needs))  # a read outside is undefined
        return functions.keeping(functions.all_of(results).value(), [inside])

    @watching()
    def obligations(self) -> list[Obligation]:
        embedding = self.model.embedding
        if embedding.suffix or embedding.position_table or self.model.max_length is not None:
            raise NotApplicableError("the model has an end marker or a greatest length")
        if self.model.readout.positions == "first":
            raise NotApplicableError("the model is read at its first position")
        first, again = self._traced(), self._traced()
        for a, b in zip(first, again, strict=True):
            if a.conclusion is not b.conclusion or a.hypothesis is not b.hypothesis:
                raise InputError(
                    "the invariant says something else when it is run again, so it must not draw "
                    "random numbers, use up an iterator or keep results between runs"
                )
        return first

    def _traced(self) -> list[Obligation]:
        parts = [self._base(), self._step()]
        return parts if self.conclusion is None else [*parts, self._concluded()]

    def _base(self) -> Obligation:
        proof = _Proof(self)
        proof.text.facts.append(algebra.is_zero(proof.text.steps))
        return proof.obligation("base", [], proof.holds(self.holds, self._fields({}, self.start)))

    def _concluded(self) -> Obligation:
        assert self.conclusion is not None
        proof = _Proof(self)
        fields = proof.any_fields()
        given = [(proof.text.steps == 0) | proof.allows(0), *proof.holds(self.holds, fields)]
        return proof.obligation("conclusion", given, proof.holds(self.conclusion, fields))

    def _step(self) -> Obligation:
        from attnproof.verify.generation.one_step import OneStep

        proof = _Proof(self)
        text, fields = proof.text, proof.any_fields()
        given = [proof.allows(1), *proof.holds(self.holds, fields)]
        later = self._fields(fields, self.step(proof.state(fields)))
        needs = [*proof.taken_needs(), _defined(later)]
        after = proof.holds(self.holds, later, ahead=1)
        run = OneStep(self.model, text, proof.read)
        chosen = text.at(algebra.total((text.size, 1))).token
        for label, score in zip(text.labels, run.scores, strict=True):
            best = algebra.conjoin(algebra.at_most(rival, score) for rival in run.scores)
            given.append(lift(algebra.implies(chosen.cases[label], best)))
        return proof.obligation("step", given, [*needs, *map(lift, run.needs), *after])


def _defined(fields: Mapping[str, Any]) -> Term:
    values = [
        y for x in fields.values() for y in (x.cases.values() if isinstance(x, Letter) else [x])
    ]
    return functions.keeping(True, values)


class _Proof:
    """One obligation, about a text after an unknown number of steps."""

    def __init__(self, system: _Decoding) -> None:
        self._system, self._needs = system, list[Term]()
        prompts = system.prompts
        self.text = Text(system.model, prompts.alphabet, system.then, min(prompts.lengths))
        self.read: list[Value] = []  # the positions that the user's functions look at
        self._own: set[str] = set()

    def allows(self, more: int) -> Term:
        """Whether the limit allows this many more steps."""
        limit, text = self._system.limit, self.text
        return lift(True) if limit is None else text.steps + more <= limit(text.prompt_length)

    def any_fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        tokens = self._system._tokens
        for key, x in self._system.start.items():
            name = f"state.{key}"
            if is_text(x):
                fields[key] = Letter.at(self.text.letter(name, tokens), tokens)
            else:
                fields[key] = (flag if functions.is_condition(x) else variable)(name)
                self._own.add(name)
        return fields

    def state(self, fields: Mapping[str, Any], ahead: int = 0) -> _State:
        text, system = self.text, self._system

        def entry(k: Term) -> Any:
            index = (k + 1).value()
            constant, weights, atoms = algebra.parts(index)
            plain = all(x.denominator == 1 for x in (constant, *weights))
            if not plain or not {*atoms} <= {*text.integers}:
                index = text.whole("index")
                text.facts.append(((index <= k + 1) & (k < index)).value())
            self.read.append(index)
            return text.at(index).token

        def tally(token: Token) -> object:
            new = ahead and text.at(algebra.total((text.size, 1))).token.cases[token]
            return functions.total([text.count(token), new])

        n, size = text.prompt_length, functions.total([text.size, ahead])
        prompt = _Sequence(
            n, system.prompts.alphabet, entry, text.in_prompt.__getitem__, self._needs
        )
        whole = _Sequence(size, system._tokens, entry, tally, self._needs)
        return system._state(prompt, whole, algebra.total((text.steps, ahead)), fields)

    def taken_needs(self) -> list[Term]:
        taken, self._needs[:] = [*self._needs], []
        return taken

    def holds(self, condition: Condition, fields: Mapping[str, Any], ahead: int = 0) -> list[Term]:
        """That the condition reads only inside the text, is defined, and is true."""
        result = functions.all_of([condition(self.state(fields, ahead))])
        domain = Symbolic()
        substitute([result], {}, domain)
        return [*self.taken_needs(), *map(lift, domain.guards), result]

    def obligation(self, part: str, given: Sequence[Term], goals: Sequence[Term]) -> Obligation:
        text, name = self.text, self._system.holds.__name__
        known = {x.payload for x in text.integers} | self._own
        for foreign in {*names_in([*given, *goals, *text.facts])} - known:
            raise InputError(f"{name} reads {foreign!r}, which is no part of its state")
        facts = [lift(fact) for fact in text.facts]
        goal = functions.all_of(goals)
        return Obligation(
            f"{name}: {part}", goal, [*facts, *given], text.integers, meanings=text.meanings
        )
