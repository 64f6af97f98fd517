"""A regular expression in Python's syntax, as a Lean `Regex` over the alphabet."""

from collections.abc import Iterable, Sequence
from functools import reduce
from importlib import import_module
from typing import Any

from attnproof.models.terms.letters import Token
from attnproof.verify.lean.syntax import NotExportableError, letter, listed

_PARSER, _COMPILER = import_module("re._parser"), import_module("re._compiler")
_LONGEST = 100_000  # characters, once repeats are written out


def regex_text(pattern: str, alphabet: Sequence[Token]) -> str:
    parsed = _PARSER.parse(pattern)

    def joined(operator: str, parts: Iterable[str]) -> str:
        texts = list(parts) or [".empty"]
        if sum(map(len, texts)) > _LONGEST:
            raise NotExportableError(f"the pattern {pattern!r} is too long once written out")
        return reduce(lambda rest, first: f"(.{operator} {first} {rest})", reversed(texts))

    def sequence(items: Iterable[Any]) -> str:
        return joined("seq", map(piece, items))

    def piece(item: Any) -> str:
        kind, detail = str(item[0]), item[1]
        if kind in ("LITERAL", "NOT_LITERAL", "ANY", "IN"):
            test = _COMPILER.compile(_PARSER.SubPattern(parsed.state, [item]))
            fits = (c for c in alphabet if test.fullmatch(c if isinstance(c, str) else str(c + 0)))
            return f"(.oneOf {listed(map(letter, fits))})"
        if kind == "BRANCH":
            return joined("alt", map(sequence, detail[1]))
        if kind == "SUBPATTERN" and not (detail[1] or detail[2]):
            return sequence(detail[3])
        if kind not in ("MAX_REPEAT", "MIN_REPEAT"):
            raise NotExportableError(f"the pattern {pattern!r} is not regular")
        least, most, body = detail[0], detail[1], sequence(detail[2])
        rest = [f"(.star {body})"]
        if most != _PARSER.MAXREPEAT:
            rest = [f"(.alt .empty {body})"] * (most - least)
        return joined("seq", [body] * least + rest)

    items = list(parsed)
    for end, anchor in ((0, "AT_BEGINNING"), (-1, "AT_END")):
        if items and str(items[end][0]) == "AT" and str(items[end][1]) == anchor:
            del items[end]
    return sequence(items)
