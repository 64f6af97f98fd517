"""Reads a model as a Boolean function: two letters in, one yes-or-no answer out."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from random import Random
from typing import Any

from attnproof.models.errors import InputError, UndecidedError, UndefinedError
from attnproof.models.numbers import Rational
from attnproof.models.terms import functions
from attnproof.models.terms.letters import Token
from attnproof.models.transformer.model import Readout, Transformer

NO, YES, UNDECIDED = 0, 1, 2
_PROBES = 12


@dataclass(frozen=True)
class Question:
    """The answer is yes where the one value of `model`, at its last read position, is above 0."""

    model: Transformer
    letters: tuple[Token, Token]  # for bit 0 and bit 1
    ties: bool  # a value of exactly 0 is a tie between labels, and so no answer
    text: str
    # The model as it was given: the answer compares this term with its others, or the threshold.
    original: Transformer | None = None
    term: int = 0
    threshold: Rational = 0

    def tokens(self, bits: Iterable[int]) -> list[Token]:
        return [self.letters[bit] for bit in bits]

    def answer_at(self, margin: Any) -> int:
        """From an exact number or a ball. Raises `UndecidedError` if the ball is too wide."""
        if margin > 0:
            return YES
        if margin < 0 or (margin <= 0 and not self.ties):
            return NO
        if margin == 0:
            return UNDECIDED
        raise UndecidedError("the sign of the score is too close to call")

    def answer(self, bits: Iterable[int]) -> int:
        """On the plain executor."""
        from attnproof.models.replay import transformer as plain
        from attnproof.models.replay.outputs import with_rising_precision

        tokens = self.tokens(bits)
        with suppress(UndecidedError, UndefinedError):
            return with_rising_precision(
                lambda: self.answer_at(plain.run(self.model, tokens)[-1][0])
            )
        return UNDECIDED


def ask(
    model: Transformer,
    *,
    letters: Sequence[object] | None = None,
    label: object = None,
    threshold: Rational | None = None,
) -> Question:
    """`letters` picks two of a larger alphabet, `label` the yes among several labels, and
    `threshold` the number that a numeric output must exceed."""
    pair, readout = _two_letters(model, letters), model.readout
    if label is not None and readout.kind != "argmax":
        raise InputError(f"{model.name} outputs no labels, so --label does not apply")
    if threshold is not None and readout.kind != "value":
        raise InputError(f"{model.name} outputs no number, so --threshold does not apply")
    k = 0
    if readout.kind == "accept":
        margin, text = functions.where(readout.terms[0], 1, -1), "the model accepts"
    elif readout.kind == "positive":
        margin, text = readout.terms[0], "the score is above 0"
    elif readout.kind == "argmax":
        if len(readout.labels) < 2 or (label is None and len(readout.labels) > 2):
            raise InputError(
                f"{model.name} outputs one of {list(readout.labels)}; a yes-or-no answer needs "
                "two labels, or --label to name the one that means yes"
            )
        wanted = _in_bit_order(readout.labels)[1] if label is None else label
        k = readout.labels.index(_named(wanted, readout.labels, "label"))
        margin = readout.terms[k] - functions.maximum(readout.terms[:k] + readout.terms[k + 1 :])
        text = f"the label is {readout.labels[k]!r}"
    elif len(readout.terms) > 1:
        raise InputError(f"{model.name} outputs vectors, and sensitivity needs one answer")
    else:
        if threshold is None:
            require_two_values(_some_outputs(model, pair), model.name)
        margin, text = readout.terms[0] - (threshold or 0), f"the output is above {threshold or 0}"
    text += " at the last position read" * readout.per_position
    scored = replace(model, readout=Readout("value", (margin,), readout.positions))
    return Question(scored, pair, readout.kind == "argmax", text, model, k, threshold or 0)


def require_two_values(outputs: Iterable[Any], name: str) -> None:
    """Guards against reading a number that is plainly no bit as one."""
    seen = {*outputs}
    if not (seen <= {0, 1} or seen <= {-1, 1}):
        shown = ", ".join(sorted(map(str, seen))[:4])
        raise InputError(
            f"{name} is not Boolean: on bits it takes values such as {shown[:120]}; "
            "give --threshold T to ask whether it is above T"
        )


def probes(length: int) -> list[list[int]]:
    random = Random(0)
    drawn = [[random.getrandbits(1) for _ in range(length)] for _ in range(_PROBES)]
    return [[0] * length, [1] * length, *drawn]


def _some_outputs(model: Transformer, letters: tuple[Token, Token]) -> list[Any]:
    from attnproof.models.replay.outputs import certified_scores

    length = max(model.min_length, min(4, longest_length(model) or 4))
    outputs = []
    for bits in probes(length):
        with suppress(UndecidedError, UndefinedError):
            outputs.append(certified_scores(model, [letters[bit] for bit in bits])[-1])
    return outputs


def longest_length(model: Transformer) -> int | None:
    embedding, limits = model.embedding, [model.max_length]
    if embedding.position_table is not None:
        limits.append(len(embedding.position_table) - len(embedding.prefix + embedding.suffix))
    return min((limit for limit in limits if limit is not None), default=None)


def _two_letters(model: Transformer, letters: Sequence[object] | None) -> tuple[Token, Token]:
    alphabet = model.embedding.alphabet
    if alphabet is None:
        raise InputError(f"{model.name} reads real numbers, and sensitivity is about bits")
    chosen = [_named(x, alphabet, "letter") for x in letters or _in_bit_order(alphabet)]
    if len(chosen) != 2 or chosen[0] == chosen[1]:
        raise InputError(
            f"sensitivity needs two different letters, and {model.name} reads {list(alphabet)}; "
            "choose two with --letters A B"
        )
    return chosen[0], chosen[1]


def _in_bit_order(tokens: Sequence[Token]) -> Sequence[Token]:
    return tokens[::-1] if tuple(tokens) in ((1, 0), ("1", "0")) else tokens


def _named(wanted: object, tokens: Sequence[Token], role: str) -> Token:
    """The token itself, or the one that is written this way on the command line."""
    matches = [t for t in tokens if t == wanted] or [t for t in tokens if str(t) == wanted]
    if not matches:
        raise InputError(f"the model has no {role} {wanted!r}; it has {list(tokens)}")
    return matches[0]
