"""Greedy generation: a model reads its own last output as its next token."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

from attnproof.models.errors import InputError
from attnproof.models.terms.letters import Letter, Word
from attnproof.models.terms.node import Term
from attnproof.models.transformer.model import Transformer


def check_generation(model: Transformer, length: int, steps: object) -> int:
    """The number of steps, if the model can take them after a prompt of this length."""
    if not isinstance(steps, Integral) or isinstance(steps, bool) or int(steps) < 0:
        raise InputError(f"the number of tokens to generate is a whole number, not {steps!r}")
    if model.embedding.alphabet is None or model.readout.kind != "argmax":
        raise InputError(f"{model.name} cannot generate: that takes letters in, and a label out")
    count = int(steps)
    if count and not model.read_positions(length):
        raise InputError(f"{model.name} has no output on an empty prompt")
    if count > 1:
        try:
            model.sequence_length(length + count - 1)
        except InputError as error:
            raise InputError(f"generating {count} tokens after {length}: {error.cause}") from None
        for label in model.readout.labels:
            if label not in model.embedding.alphabet:
                raise InputError(f"{model.name} cannot read its own label {label!r} as a token")
    return count


def generate(model: Transformer, prompt: Iterable[object], steps: int) -> Any:
    """The new tokens only: a list, or a `Word` if they are symbolic."""
    if not isinstance(prompt, Iterable):
        raise InputError("a prompt is a sequence of tokens, as in model.generate('ab', 3)")
    text = list(prompt.tolist() if hasattr(prompt, "tolist") else prompt)
    start = len(text)
    for _ in range(check_generation(model, start, steps)):
        output = model(text)
        text.append(output[-1] if model.readout.per_position else output)
    symbolic = any(isinstance(token, Letter | Term) for token in text)
    return Word(text[start:]) if symbolic else text[start:]
