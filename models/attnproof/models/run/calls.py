"""What calling a model does: inside a claim it is recorded, and anywhere else it is run."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from attnproof.models.errors import InputError, SymbolicUseError, UndecidedError
from attnproof.models.numbers import Rational
from attnproof.models.run.semantics import check_tokens
from attnproof.models.terms import algebra
from attnproof.models.terms.letters import Letter, Word
from attnproof.models.terms.node import Term, flag, lift, variable
from attnproof.models.terms.vector import is_sequence
from attnproof.models.transformer.model import Readout, Transformer


@dataclass(frozen=True, eq=False)
class Call:
    """One use of a model in a claim. Fresh variables stand for what it returns.

    `scores[i][k]` stands for the read-out's k-th term at the i-th read position. For an argmax
    read-out, `choices[i]` stands for the index of a label whose score no other exceeds.
    """

    model: Transformer
    tokens: tuple[Any, ...]  # as `check_tokens` returns them
    scores: tuple[tuple[Term, ...], ...]
    choices: tuple[Term, ...]

    @property
    def outputs(self) -> list[Any]:
        """The symbolic output at each read position."""
        readout = self.model.readout
        if readout.kind == "argmax":
            return [Letter.at(choice, readout.labels) for choice in self.choices]
        if readout.kind == "positive":
            return [lift(algebra.indicator(algebra.positive(row[0]))) for row in self.scores]
        return [row[0] if len(row) == 1 else Word(row) for row in self.scores]


_recorded: ContextVar[list[Call] | None] = ContextVar("recorded", default=None)
_running: ContextVar[bool] = ContextVar("running", default=False)

# While set, every call of a model goes to the model that this returns. `mutate` uses it.
stand_in: ContextVar[Callable[[Transformer], Transformer] | None] = ContextVar(
    "stand_in", default=None
)


@contextmanager
def recording(*, run: bool = False) -> Iterator[list[Call]]:
    """While this is open, calls of models are collected in the list instead of being run.

    With `run`, a call is run as well, and returns its result wherever that is exact and untied.
    """
    calls: list[Call] = []
    previous, was_running = _recorded.set(calls), _running.set(run)
    try:
        yield calls
    finally:
        _recorded.reset(previous)
        _running.reset(was_running)


def record(calls: list[Call], model: Transformer, tokens: Iterable[object]) -> Call:
    checked = tuple(check_tokens(model, _listed(tokens)))
    for call in calls:
        if call.model is model and _identity(call.tokens) == _identity(checked):
            return call
    readout, label = model.readout, f"@call{len(calls)}"
    make = flag if readout.kind == "accept" else variable
    places = range(len(model.read_positions(len(checked))))
    scores = tuple(
        tuple(make(f"{label}.{i}.{k}") for k in range(len(readout.terms))) for i in places
    )
    choices = tuple(variable(f"{label}.{i}.label") for i in places if readout.kind == "argmax")
    calls.append(Call(model, checked, scores, choices))
    return calls[-1]


def _listed(tokens: Any) -> list[Any]:
    tokens = tokens.tolist() if hasattr(tokens, "tolist") else tokens
    return [tuple(token) if is_sequence(token) else token for token in tokens]


def _identity(item: object) -> object:
    if isinstance(item, Letter):
        return tuple((token, _identity(test)) for token, test in item.cases.items())
    if isinstance(item, tuple):
        return tuple(map(_identity, item))
    return ("term", id(item)) if isinstance(item, Term) else item


def shaped(readout: Readout, items: Sequence[Any], sequence: type = list) -> Any:
    """One item for each read position, or the single item of a model read at one position."""
    return sequence(items) if readout.per_position else items[0]


def call_output(model: Transformer, tokens: Iterable[object]) -> Any:
    from attnproof.models.replay.outputs import certified_outputs

    if hasattr(tokens, "through"):  # a word of unknown length
        return tokens.through(model, scores=False)
    return _call(model, tokens, certified_outputs, lambda call: call.outputs)


def call_scores(model: Transformer, tokens: Iterable[object]) -> Any:
    from attnproof.models.replay.outputs import certified_scores

    def stand_ins(call: Call) -> list[Any]:
        return [row[0] if len(row) == 1 else Word(row) for row in call.scores]

    if hasattr(tokens, "through"):
        return tokens.through(model, scores=True)
    return _call(model, tokens, certified_scores, stand_ins)


def _call(
    model: Transformer,
    tokens: Iterable[object],
    run: Callable[[Transformer, Sequence[Any]], list[Any]],
    stand_ins: Callable[[Call], list[Any]],
) -> Any:
    if not isinstance(tokens, Iterable):
        raise InputError("a model takes a sequence of tokens, as in model([x]) or model('ab')")
    if (swap := stand_in.get()) is not None:
        model = swap(model)
    calls = _recorded.get()
    if calls is None:
        return shaped(model.readout, run(model, _concrete(model, tokens)))
    call = record(calls, model, tokens)
    if _running.get():
        with suppress(UndecidedError):
            return shaped(model.readout, _exact(run(model, _concrete(model, call.tokens))))
    return shaped(model.readout, stand_ins(call), Word)


def _exact(result: Any) -> Any:
    """A fraction becomes a constant term, which refuses to be compared with a rounded float."""
    if isinstance(result, list):
        return [_exact(x) for x in result]
    if not isinstance(result, str | Rational):
        raise UndecidedError("the result is irrational")
    return result if isinstance(result, str | int) else lift(result)


def _concrete(model: Transformer, tokens: Iterable[object]) -> list[Any]:
    checked = check_tokens(model, _listed(tokens))
    entries = [x for token in checked for x in (token if isinstance(token, tuple) else [token])]
    if any(isinstance(x, Term | Letter) for x in entries):
        raise SymbolicUseError("a model takes symbolic input only inside a @claim function")
    return checked
