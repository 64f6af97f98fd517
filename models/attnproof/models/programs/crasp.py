"""C-RASP: conditions and counts over the prefix that ends at each position."""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import accumulate
from os import PathLike
from pathlib import Path
from typing import Any

from attnproof.models.errors import InputError
from attnproof.models.files import about_file, read_text
from attnproof.models.programs.crasp_syntax import Parsed, Step, parse
from attnproof.models.terms import functions
from attnproof.models.terms.letters import Token, check_alphabet
from attnproof.models.terms.node import Term
from attnproof.models.transformer.builder import Builder
from attnproof.models.transformer.heads import Mask
from attnproof.models.transformer.model import ReadoutPositions, Transformer

_ON_EITHER: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "&&": operator.and_,
    "||": operator.or_,
}
_ON_NUMBERS: dict[str, Callable[..., Any]] = _ON_EITHER | {
    "!": operator.not_,
    "min": min,
    "max": max,
    "if": lambda then, test, otherwise: then if test else otherwise,
}
_ON_TERMS: dict[str, Callable[..., Any]] = _ON_EITHER | {
    "!": functions.negate,
    "min": functions.minimum,
    "max": functions.maximum,
    "if": lambda then, test, otherwise: functions.where(test, then, otherwise),
}


@dataclass(frozen=True)
class CRasp:
    """A program. Its result is its last variable, and a token is known by its spelling."""

    name: str
    parsed: Parsed

    @property
    def tokens(self) -> tuple[str, ...]:
        """Those that it names."""
        return tuple(step.detail for step in self.parsed.steps if step.operation == "token")

    def __call__(self, tokens: Iterable[Token]) -> list[Any]:
        """The result at each position. This shares no arithmetic with `model`."""
        word, columns = [*map(str, tokens)], list[list[Any]]()
        for operation, operands, detail in self.parsed.steps:
            given = [columns[k] for k in operands]
            column: Iterable[Any]
            if operation == "token":
                column = (token == detail for token in word)
            elif operation == "periodic":
                column = (i % detail[0] == detail[1] for i in range(len(word)))
            elif operation in ("number", "truth"):
                column = [detail] * len(word)
            elif operation == "#" and detail is None:
                column = accumulate(map(int, given[0]))
            elif operation == "#":
                column = (int(i >= detail and given[0][i - detail]) for i in range(len(word)))
            else:
                column = map(_ON_NUMBERS[operation], *given)
            columns.append(list(column))
        return columns[self.parsed.names[-1][1]]

    def model(
        self, alphabet: Iterable[Token] | None = None, *, at: ReadoutPositions = "last"
    ) -> Transformer:
        """With a uniform causal head for each count. By default it reads the tokens it names."""
        lowering = _Lowering(self.name, self.over(alphabet))
        names = {place: name for name, place in reversed(self.parsed.names)}
        for place, step in enumerate(self.parsed.steps):
            lowering.add(step, names.get(place))
        result = lowering.values[self.parsed.names[-1][1]]
        finish = lowering.net.accept if result.is_bool else lowering.net.output
        return finish(result, at=at)

    def over(self, alphabet: Iterable[Token] | None) -> tuple[Token, ...]:
        """The alphabet, once it is seen to suit the program."""
        if alphabet is None and not self.tokens:
            raise InputError(f"{self.name} names no token; give its tokens with --alphabet")
        letters = check_alphabet(self.tokens if alphabet is None else alphabet)
        spellings = {*map(str, letters)}
        if len(spellings) < len(letters):
            raise InputError(f"C-RASP cannot tell apart tokens that are spelt alike: {[*letters]}")
        for token in self.tokens:
            if token not in spellings:
                raise InputError(f"{self.name} names {token!r}, which is not one of {[*letters]}")
        return letters


def parse_crasp(text: str, name: str = "program") -> CRasp:
    return CRasp(name, parse(text))


def read_crasp(path: str | PathLike[str]) -> CRasp:
    file = Path(path)
    with about_file(file):
        return parse_crasp(read_text(file), file.stem)


class _Lowering:
    def __init__(self, name: str, alphabet: tuple[Token, ...]) -> None:
        self.net, self.values = Builder(alphabet, name=name), list[Term]()
        self._spelt = {str(token): token for token in alphabet}
        self._position = self.net.position("(position)")
        self._taken: set[str] = set()

    def add(self, step: Step, name: str | None) -> None:
        value = self._value(step, [self.values[k] for k in step.operands])
        if name is not None and step.operands:
            channel = self.net.map(self._fresh(name), value)
            value = channel > 0 if step.is_condition else channel
        self.values.append(value)

    def _value(self, step: Step, operands: list[Term]) -> Any:
        operation, _, detail = step
        if operation == "token":
            return self.net.embed(f'"{detail}"', {self._spelt[detail]: 1}) > 0
        if operation == "periodic":
            return (self._position - 1) % detail[0] == detail[1]
        if operation == "number":
            return functions.total([detail])
        if operation == "truth":
            return functions.all_of([detail])
        if operation != "#":
            return _ON_TERMS[operation](*operands)
        if detail is not None:
            back = Mask(offsets=frozenset({-detail}))
            return self.net.attend(self._fresh(f"{detail} back"), value=operands[0], mask=back)
        share = self.net.attend(self._fresh("share so far"), value=operands[0], mask="causal")
        return share * self._position

    def _fresh(self, name: str) -> str:
        name = f"{name} {len(self.values)}" if name in self._taken else name
        self._taken.add(name)
        return name
