"""The input of `run`, as people type it."""

import json
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from attnproof.models.circuits.circuit import Circuit
from attnproof.models.circuits.semirings import Semiring
from attnproof.models.errors import InputError
from attnproof.models.numbers import Rational, format_number, parse_number
from attnproof.models.phrases import plural
from attnproof.models.run.semantics import check_tokens
from attnproof.models.terms.letters import Token, outside_alphabet
from attnproof.models.transformer.model import Transformer
from attnproof.verify.problems.exact_json import number_from_json


def circuit_input(circuit: Circuit, text: str, over: Semiring | None = None) -> list[Any]:
    """`x=1,y=-3/4`, `1,-3/4`, or the same as JSON."""
    names, given = circuit.input_names, _json(text)
    if given is None and "=" in text:
        pairs = [item.partition("=") for item in _items(re.sub(r"\s*=\s*", "=", text))]
        given = {name: value for name, _, value in pairs}
        if len(given) != len(pairs):
            raise InputError("an input is given twice")
    elif given is None:
        given = list(text) if circuit.boolean and re.fullmatch("[01]+", text) else _items(text)
    if isinstance(given, dict):
        if odd := sorted(given.keys() ^ set(names)):
            fault = "has no value" if odd[0] in names else "is not an input of the circuit"
            raise InputError(f"{odd[0]!r} {fault}")
        given = [given[name] for name in names]
    if len(given) != len(names):
        raise InputError(f"the circuit has {plural(len(names), 'input')}, not {len(given)}")
    values = list(map(_rational if over is None else over.member, given))
    if circuit.boolean and not {*values} <= {0, 1}:
        raise InputError("the inputs of this circuit are 0 or 1")
    return values


def model_input(model: Transformer, text: str) -> list[Any]:
    """`(())`, `3,1,2` or a JSON list. A token of several numbers is a JSON list too."""
    alphabet = model.embedding.alphabet
    if alphabet is not None:
        return check_tokens(model, typed_letters(text, alphabet))
    given = _json(text)
    rows = [x if isinstance(x, list) else [x] for x in (_items(text) if given is None else given)]
    return check_tokens(model, [_sample(row, number) for number, row in enumerate(rows, 1)])


def _sample(row: Sequence[Any], number: int) -> tuple[Rational, ...]:
    try:
        return tuple(map(_rational, row))
    except InputError as error:
        raise InputError(f"sample {number}: {error.cause}") from None


def typed_letters(text: str, alphabet: Sequence[Token]) -> list[Token]:
    def spelled(token: Any) -> str:
        return str(token) if isinstance(token, str | bool | Decimal) else format_number(token)

    by_text = {spelled(token): token for token in alphabet}
    if all(len(each) == 1 for each in by_text) and {*text} <= by_text.keys():
        return [by_text[character] for character in text]
    items = _json(text)
    if not isinstance(items, list):
        items = _items(text)
        if len(items) == 1 and all(len(each) == 1 for each in by_text):
            items = list(items[0])
    elif all(item in alphabet for item in items):
        return items
    if len(by_text) != len(alphabet):
        raise InputError("two tokens are spelled alike; give the input as a JSON list")
    for item in items:
        # A token such as 1/2 may be typed as it was written: 0.5.
        if isinstance(item, str) and re.fullmatch(r"-?[0-9]*\.[0-9]+", item):
            for token in alphabet:
                if token == parse_number(item):
                    by_text.setdefault(item, token)
        if not isinstance(item, str) or item not in by_text:
            raise outside_alphabet(item, alphabet)
    return [by_text[item] for item in items]


def _items(text: str) -> list[str]:
    return re.findall(r"[^\s,;]+", text)


def _json(text: str) -> Any:
    if not text.lstrip().startswith(("[", "{")):
        return None
    try:
        return json.loads(text, parse_float=parse_number, parse_int=parse_number)
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"the input is not valid JSON: {error}") from None


def _rational(x: Any) -> Rational:
    number = number_from_json(x)
    if not isinstance(number, Rational):
        raise InputError(
            "run takes rational numbers; `attnproof replay` runs an irrational witness"
        )
    return number
