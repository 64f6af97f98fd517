"""Theorems about a claim at fixed sizes: a counterexample, or every input of a few small sizes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from attnproof.models.numbers import Rational
from attnproof.models.run.calls import Call
from attnproof.models.terms import algebra
from attnproof.models.terms.letters import Letter, Token
from attnproof.models.terms.node import (
    INPUT_MARK,
    Op,
    Term,
    Value,
    lift,
    names_in,
    node,
    variable,
    walk,
)
from attnproof.models.transformer.model import Transformer
from attnproof.verify.claims.conformance import ConformanceProblem
from attnproof.verify.claims.function import FunctionProblem
from attnproof.verify.engine.verdict import describe_sizes
from attnproof.verify.lean.channels import Channels
from attnproof.verify.lean.formal import formal_text, is_formal
from attnproof.verify.lean.syntax import (
    Names,
    NotExportableError,
    Printer,
    comment,
    conjunction,
    letter,
    letter_type,
    listed,
    nonzero_divisors,
    numeral,
)
from attnproof.verify.lean.theorem import Theorem
from attnproof.verify.problems.formula import Trace, reads_calls
from attnproof.verify.problems.problem import Point, Problem, Variable
from attnproof.verify.problems.spaces import Words

# Lean's kernel reads about a thousand (query, key) pairs in a second, and keeps all it has done.
_MOST_PAIRS = 60_000
_INTERVAL_COST = 20
ALPHABET = "instance : Alphabet Letter := ⟨{}, by intro c; cases c <;> decide⟩"


@dataclass(frozen=True)
class _Argument:
    """A word, or with no `alphabet` one number."""

    name: str
    variables: tuple[Variable, ...]
    alphabet: tuple[Token, ...] | None = None

    @property
    def binder(self) -> str:
        return f"({self.name} : {'Rat' if self.alphabet is None else 'List Letter'})"

    def known(self) -> dict[Term, str]:
        if self.alphabet is None:
            return {self.variables[0].term: self.name}
        return {
            lift(algebra.equal(v.term, index)): f"({self.name}[{place}]! = {letter(token)})"
            for place, v in enumerate(self.variables)
            for index, token in enumerate(self.alphabet)
        }

    def with_counts(self, roots: Sequence[Value], known: dict[Term, str]) -> list[Term]:
        """The roots, with a variable for each count. Its text is added to `known`."""
        counts: dict[Term, list[Term]] = {}
        for index, token in enumerate(self.alphabet or ()):
            known[count := variable(f"@count {self.name} {index}")] = (
                f"(count {self.name} {letter(token)})"
            )
            tests = (algebra.equal(v.term, index) for v in self.variables)
            counts[count] = [lift(algebra.indicator(test)) for test in tests]
        new: dict[Term, Term] = {}
        for term in walk(map(lift, roots)):
            args, payload = term.args, term.payload
            if term.op is Op.LINEAR and len({*args}) == len(args):
                weights = dict(zip(args, payload[1], strict=True))
                for count, parts in counts.items():
                    if len(shared := {weights.get(x) for x in parts}) == 1 and None not in shared:
                        for x in parts:
                            weights[count] = weights.pop(x)
                args, payload = tuple(weights), (payload[0], tuple(weights.values()))
            new[term] = node(term.op, tuple(new.get(x, x) for x in args), payload)
        return [new[lift(root)] for root in roots]


def _arguments(problem: Problem) -> Iterator[_Argument]:
    names = Names()
    if type(problem) is ConformanceProblem:
        yield _Argument("w", problem.variables, problem.space.alphabet)
        return
    if type(problem) is not FunctionProblem:
        raise NotExportableError("there is no Lean statement for this kind of claim")
    claim = problem.claim
    for name, space in claim.spaces.items():
        size = {key: problem.size[claim.size_name(name, key)] for key in space.sizes}
        own = tuple(space.variables(INPUT_MARK + name, size))
        if isinstance(space, Words):
            yield _Argument("w" if name == "w" else f"{names.fresh('w')}'", own, space.alphabet)
        else:
            yield from (_Argument(f"{names.fresh('x')}'", (v,)) for v in own)


def _trace(problem: Problem) -> Trace:
    trace: Trace | None = getattr(problem, "trace", None)
    if trace is None:
        raise NotExportableError("its specification is Python that can be run, but not traced")
    return trace


class Statement:
    """The definitions that all sizes share, and the claim at each size.

    With `counts`, a sum that counts a letter over a whole word is written as that count.
    """

    def __init__(self, problems: Sequence[Problem], *, counts: bool = False) -> None:
        self._counts = counts
        self.bodies: dict[str, str] = {}  # of the claims, by name
        self.arguments = {id(problem): list(_arguments(problem)) for problem in problems}
        tokens = [c for own in self.arguments.values() for x in own for c in x.alphabet or ()]
        for call in (call for problem in problems for call in _trace(problem).calls):
            for token in call.tokens if call.model.embedding.alphabet is not None else ():
                tokens += token.cases if isinstance(token, Letter) else [token]
        self.letters = tuple(dict.fromkeys(tokens))
        self._names = Names()
        self.models: dict[Transformer, Channels] = {}
        self._claims: list[str] = []
        self._formal: set[Term] = set()  # the calls' variables that depend on exp
        # With exp in any model, every claim is a `Formal` condition, which intervals decide.
        traces = list(map(_trace, problems))
        models = [self._channels(call.model) for trace in traces for call in trace.calls]
        self.is_formal = any(x.formal for x in models) or any(is_formal(x.goal, ()) for x in traces)

    def theorem(self, conclusion: str, uses: tuple[str, ...], proof: str) -> Theorem:
        if self.is_formal:
            reads = ("Softmax", "Words") if self._counts else ("Softmax",)
            return Theorem(reads, self._source(conclusion), (*uses, "Intervals"), proof)
        return Theorem(("Semantics",), self._source(conclusion), uses, proof)

    def pairs(self, problem: Problem) -> int:
        """Roughly what one input costs."""
        calls = _trace(problem).calls
        pairs = sum((len(call.tokens) + 1) ** 2 * len(call.model.heads()) for call in calls)
        return 10 + pairs * (_INTERVAL_COST if self.is_formal else 1)

    def _source(self, conclusion: str) -> str:
        parts = [letter_type(self.letters)] if self.letters else []
        parts += [channels.source for channels in self.models.values()]
        return "\n\n".join([*parts, *self._claims, f"def statement : Prop :=\n  {conclusion}"])

    def _channels(self, model: Transformer) -> Channels:
        if model not in self.models:
            if model.embedding.alphabet is not None and not self.letters:
                raise NotExportableError("its only word is empty")
            self.models[model] = Channels(model, self.letters, self._names)
        return self.models[model]

    def claim(self, problem: Problem, *, refuted: bool) -> str:
        """Defines the claim, or its failure, on one input. Returns the definition's name."""
        trace, arguments = _trace(problem), self.arguments[id(problem)]
        known = {term: text for x in arguments for term, text in x.known().items()}
        for x in arguments if self._counts else ():
            counted = x.with_counts([trace.assumptions, trace.goal], known)
            trace = replace(trace, assumptions=counted[0], goal=counted[1])
        words = {
            _cases(Letter.at(v.term, x.alphabet) for v in x.variables): x.name
            for x in arguments
            if x.alphabet is not None
        }
        labels: list[tuple[str, list[str]]] = []
        self._formal = set()
        defined = [part for call in trace.calls for part in self._call(call, known, words, labels)]
        show = Printer(known)
        numbers = [x.variables[0] for x in arguments if x.alphabet is None]
        assumed = conjunction([*(show(v.bounds) for v in numbers), show(trace.assumptions)])
        first = list(map(show, nonzero_divisors([trace.assumptions])))
        defined += map(show, nonzero_divisors([trace.goal]))
        if self._formal & {*walk([trace.assumptions, *nonzero_divisors([trace.goal])])}:
            raise NotExportableError("it assumes something of, or divides by, a softmax")
        if self.is_formal:
            goal = formal_text(trace.goal, known, self._formal)
            if refuted:
                given = conjunction([*first, assumed, *defined])
                body = f"Formal.all [.given ({given}), .not {goal}]"
            else:
                given = conjunction([*first, *defined])
                body = f"Formal.all [.given ({given}), .implies (.given ({assumed})) {goal}]"
        elif refuted:
            body = conjunction([*first, assumed, *defined, f"¬{show(trace.goal)}"], " ∧\n  ")
        elif assumed == "True":
            body = conjunction([*first, *defined, show.bare(trace.goal).join("()")], " ∧\n  ")
        else:
            first += defined if reads_calls(trace.assumptions) else []
            rest = conjunction([*defined, show(trace.goal)], " ∧\n  ")
            body = conjunction([*first, f"({assumed} →\n  {rest})"], " ∧\n  ")
        name = self._names.fresh("fails" if refuted else "holds")
        heading = "The claim fails on this input" if refuted else "The claim"
        heading += f", at {describe_sizes([problem.size])}." if problem.size else "."
        binders = "".join(f" {x.binder}" for x in arguments)
        for label, scores in reversed(labels):
            top, size = f"{listed(scores)} {label}", len(scores)
            if self.is_formal:
                body = f"fun ({label} : Nat) => .implies (.isTop {top}) (\n  {body})"
                body = f"Formal.all ((List.range {size}).map {body})"
            else:
                body = f"∀ {label} : Nat, {label} < {size} → IsTop {top} →\n  {body}"
        sort = "Formal" if self.is_formal else "Prop"
        self.bodies[name] = body
        self._claims.append(f"{comment(heading)}\nabbrev {name}{binders} : {sort} :=\n  {body}")
        return name

    def _call(
        self,
        call: Call,
        known: dict[Term, str],
        words: dict[Any, str],
        labels: list[tuple[str, list[str]]],
    ) -> list[str]:
        """Adds the call's variables to `known`, and returns what makes it defined."""
        channels, show = self._channels(call.model), Printer(known)
        word = words.get(_cases(call.tokens)) if call.model.embedding.alphabet else None
        word = word or listed(_token(token, show) for token in call.tokens)
        entries = [x for token in call.tokens for x in _entries(token)]
        if any(is_formal(x, self._formal) for x in entries):
            raise NotExportableError(f"{call.model.name} reads what a softmax gives")
        defined = list(map(show, nonzero_divisors(entries)))
        defined += [f"{channels.defined} {word}"] if channels.defined else []
        for k, place in enumerate(call.model.read_positions(len(call.tokens))):
            where, scores = (str(place), word), []
            for own, output in zip(call.scores[k], channels.outputs, strict=True):
                formal = output in channels.formal
                known[own] = (channels.formal_text if formal else channels.text)(output, *where)
                self._formal |= {own} if formal else set()
                scores.append(
                    channels.formal_text(output, *where) if self.is_formal else known[own]
                )
            defined += [channels.text(x, *where) for x in channels.output_conditions]
            if call.choices:
                labels.append((label := f"label{len(labels)}", scores))
                known[call.choices[k]] = f"({label} : Rat)"
        return defined


def _entries(token: Any) -> list[Value]:
    if isinstance(token, Letter):
        return list(token.cases.values())
    return list(token) if isinstance(token, tuple) else []


def _cases(tokens: Any) -> tuple[Any, ...]:
    """Equal for two sequences only if they hold the same symbolic letters."""
    return tuple(
        tuple((c, id(lift(test)) if names_in([test]) else test) for c, test in x.cases.items())
        if isinstance(x, Letter)
        else object()
        for x in tokens
    )


def _token(token: Any, show: Printer) -> str:
    if isinstance(token, tuple):
        return listed(map(show, token))
    if not isinstance(token, Letter):
        return letter(token)
    *others, (last, _) = token.cases.items()
    return "".join(f"if {show(test)} then {letter(c)} else " for c, test in others) + letter(last)


def refutation(problem: Problem, point: Point) -> Theorem:
    if not all(isinstance(x, Rational) for x in point) or not problem.contains(point):
        raise NotExportableError("its counterexample is irrational")
    statement = Statement([problem])
    if statement.pairs(problem) > _MOST_PAIRS:
        raise NotExportableError("its counterexample is too long for Lean's kernel to run")
    parts = [statement.claim(problem, refuted=True)]
    values = dict(zip(problem.variables, point, strict=True))
    for x in statement.arguments[id(problem)]:
        if x.alphabet is None:
            parts.append(f"({numeral(values[x.variables[0]])})")
        else:
            parts.append(listed(letter(x.alphabet[values[v]]) for v in x.variables))
    conclusion, proof = " ".join(parts), "by\n  unfold statement\n  decide +kernel"
    if statement.is_formal:
        conclusion, proof = f"({conclusion}).Holds", "Formal.Certain.holds (by decide +kernel)"
    return statement.theorem(conclusion, (), f"theorem verdict : statement := {proof}")


def listing(problems: Sequence[Problem]) -> Theorem:
    statement, pairs, parts, proofs = Statement(problems), 0, [], []
    for problem in problems:
        if problem.count is None:
            raise NotExportableError("its inputs are not finitely many")
        pairs += problem.count * statement.pairs(problem)
        if pairs > _MOST_PAIRS:
            raise NotExportableError(
                f"Lean would have to list too many inputs, from {describe_sizes([problem.size])} on"
            )
    for problem in problems:
        arguments, ranges, binders = statement.arguments[id(problem)], "", ""
        for k, x in enumerate(arguments):
            binders += f" a{k} b{k}"
            if x.alphabet is None:
                values = listed(map(str, x.variables[0].values or ()))
                ranges += f"∀ {x.name} ∈ ({values} : List Rat), "
                continue
            ranges += f"∀ {x.name} : List Letter, {x.name}.length = {len(x.variables)} → "
            if len(x.alphabet) < len(statement.letters):
                ranges += f"(∀ c ∈ {x.name}, c ∈ {listed(map(letter, x.alphabet))}) → "
                binders += f" c{k}"
        name = statement.claim(problem, refuted=False)
        claim = " ".join([name, *(x.name for x in arguments)])
        parts.append(f"({ranges}({claim}).Holds)" if statement.is_formal else f"({ranges}{claim})")
        proofs.append("by decide +kernel")
        if statement.is_formal:
            certain = f"((by decide +kernel : {ranges}({claim}).Certain){binders})"
            proofs[-1] = f"fun{binders} => {certain}.holds" if binders else f"{certain}.holds"
    alphabet = [ALPHABET.format(listed(map(letter, statement.letters)))] * bool(statement.letters)
    whole = f"⟨{', '.join(proofs)}⟩" if len(proofs) > 1 else proofs[0]
    proof = f"theorem verdict : statement := by\n  unfold statement\n  exact {whole}"
    return statement.theorem(
        conjunction(parts, " ∧\n  "), ("Listing",), "\n\n".join([*alphabet, proof])
    )
