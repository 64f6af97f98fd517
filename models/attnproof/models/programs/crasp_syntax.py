"""Reads the text of a C-RASP program into straight-line steps. Nothing in it is ever run."""

import re
from typing import Any, NamedTuple

from attnproof.models.errors import InputError

COMPARISONS = ("==", "!=", "<=", ">=", "<", ">")

_LEXEME = re.compile(
    r"""(?P<skip>[^\S\n]+|//[^\n]*) | (?P<text>"[^"\n]*") | (?P<number>[0-9]+)
    | (?P<mark>\#import\b|&&|\|\||[=!<>]=|[-+*<>=!\#(),\[\]\n]|(?:true|false|if|else|min|max)\b)
    | (?P<name>[A-Za-z_][A-Za-z_0-9]*) | (?P<other>.)""",
    re.VERBOSE,
)
_CONDITIONS = {"token", "truth", "periodic", "!", "&&", "||", *COMPARISONS}
_PREDICATES = "pred, predK for the token K back, pos_even, pos_odd and pos_modM_R"
_MAX_DIGITS = 100
_MAX_DEPTH = 60


class Step(NamedTuple):
    """`operands` are earlier steps. A count's `detail` is None, or how far back it looks."""

    operation: str
    operands: tuple[int, ...] = ()
    detail: Any = None

    @property
    def is_condition(self) -> bool:
        return self.operation in _CONDITIONS


class Parsed(NamedTuple):
    steps: tuple[Step, ...]
    names: tuple[tuple[str, int], ...]  # each assignment; the last is the result
    warnings: tuple[tuple[int, str], ...]  # with their lines


class _Lexeme(NamedTuple):
    kind: str
    text: str
    line: int


def parse(text: str) -> Parsed:
    return _Parser(_lexemes(text)).program()


def _lexemes(text: str) -> list[_Lexeme]:
    found, line, depth = [], 1, 0
    for match in _LEXEME.finditer(re.sub(r"\r\n?", "\n", text)):
        kind, own = match.lastgroup or "", match.group()
        if kind == "other":
            cause = "a token lacks its closing quote" if own == '"' else f"{own!r} has no meaning"
            hint = '; write a token in straight double quotes, as "a"' * (own in "'“”‘’")
            raise InputError(cause + hint, line=line)
        if kind == "number" and len(own) > _MAX_DIGITS:
            raise InputError(f"a number has over {_MAX_DIGITS} digits", line=line)
        depth += (own == "(") - (own == ")")
        if kind != "skip" and not (own == "\n" and depth > 0):
            found.append(_Lexeme(own if kind == "mark" else kind, own, line))
        line += own == "\n"
    last = found[-1].line if found else 1
    return [*found, _Lexeme("\n", "\n", last), _Lexeme("end", "\n", last)]


def _predicate(name: str) -> Step | None:
    """Positions count from 0."""
    name = {"pred": "pred1", "pos_even": "pos_mod2_0", "pos_odd": "pos_mod2_1"}.get(name, name)
    if match := re.fullmatch(r"pred([0-9]{1,9})", name):
        return Step("#", detail=int(match[1]))
    match = re.fullmatch(r"pos_mod([0-9]{1,9})_([0-9]{1,9})", name)
    if match and int(match[2]) < int(match[1]):
        return Step("periodic", detail=(int(match[1]), int(match[2])))
    return None


class _Parser:
    """Each rule returns the place of the step that holds its value."""

    def __init__(self, lexemes: list[_Lexeme]) -> None:
        self._lexemes, self._at, self._depth = lexemes, 0, 0
        self._steps: list[Step] = []
        self._places: dict[Step, int] = {}
        self._variables: dict[str, int] = {}
        self._imported: dict[str, Step] = {}
        self._warnings: dict[tuple[int, str], None] = {}

    def program(self) -> Parsed:
        names = []
        while not self._take("end"):
            if self._take("#import"):
                self._import(self._need("name", "a predicate's name"))
            elif self._next.kind != "\n":
                name = self._need("name", "a line such as `name = ...`")
                if name in self._imported:
                    raise self._error(f"{name} is a predicate, so it cannot be assigned")
                self._need("=", f"= after {name}")
                self._variables[name] = self._expression()
                names.append((name, self._variables[name]))
            self._need("\n", "the end of the line")
        if not names:
            raise InputError("the program assigns nothing", line=1)
        return Parsed(tuple(self._steps), tuple(names), tuple(self._warnings))

    def _import(self, name: str) -> None:
        step = _predicate(name)
        if step is None:
            raise self._error(f"unknown predicate {name}; the built-in ones are {_PREDICATES}")
        if name in self._variables:
            raise self._error(f"{name} is already a variable")
        self._imported[name] = step

    def _expression(self) -> int:
        self._depth += 1
        if self._depth > _MAX_DEPTH:
            raise self._error(f"this is nested over {_MAX_DEPTH} deep; name some of its parts")
        value = self._either()
        if self._take("if"):
            test = self._as(True, self._either(), "if")
            self._need("else", "else")
            otherwise = self._as(False, self._expression(), "else")
            value = self._add("if", (self._as(False, value, "if ... else"), test, otherwise))
        self._depth -= 1
        return value

    def _either(self) -> int:
        value = self._both()
        while self._take("||"):
            value = self._joined("||", True, value, self._both())
        return value

    def _both(self) -> int:
        value = self._negation()
        while self._take("&&"):
            value = self._joined("&&", True, value, self._negation())
        return value

    def _negation(self) -> int:
        marks = self._marks()
        value = self._sum()
        if (sign := self._next.kind) in COMPARISONS:
            self._take(sign)
            value = self._joined(sign, False, value, self._sum())
        if marks:
            self._warn_before(("&&", "||"), "!a && b is read as (!a) && b")
        return self._negated(value, marks)

    def _sum(self) -> int:
        value = self._product()
        while (sign := self._next.kind) in ("+", "-"):
            self._take(sign)
            value = self._joined(sign, False, value, self._product())
            if sign == "-":
                self._warn_before(("+",), "a - b + c is read as (a - b) + c")
        return value

    def _product(self) -> int:
        value = self._count()
        while self._take("*"):
            factor = self._count()
            if "number" not in (self._steps[value].operation, self._steps[factor].operation):
                raise self._error("one side of * must be a number")
            value = self._joined("*", False, value, factor)
            self._warn_before(("+", "-", "if"), "in 2 * a + b and the like, only a is doubled")
        return value

    def _count(self) -> int:
        if not self._take("#"):
            return self._atom()
        back = None
        if self._take("["):
            name = self._need("name", "a predicate's name")
            if self._known(name).operation != "#":
                raise self._error(f"{name} is about one position; #[...] takes pred or predK")
            back = self._known(name).detail
            self._need("]", "]")
        marks = self._marks()
        counted = self._negated(self._as(True, self._atom(), "#"), marks)
        self._warn_before(("&&", "||"), "#a && b is read as (#a) && b")
        return self._add("#", (counted,), back)

    def _atom(self) -> int:
        kind, text, _ = self._next
        if kind not in ("text", "number", "true", "false", "(", "min", "max", "name"):
            raise self._unexpected("a value")
        self._take(kind)
        if kind == "text":
            return self._add("token", detail=text[1:-1])
        if kind == "number":
            return self._add("number", detail=int(text))
        if kind in ("true", "false"):
            return self._add("truth", detail=kind == "true")
        if kind == "name":
            return self._named(text)
        if kind != "(":
            self._need("(", f"( after {kind}")
        value = self._expression()
        if kind != "(":
            self._need(",", "a comma")
            value = self._joined(kind, False, value, self._expression())
        self._need(")", ")")
        return value

    def _named(self, name: str) -> int:
        if name in self._variables:
            return self._variables[name]
        if name not in self._imported and _predicate(name) is None:
            raise self._error(f"{name} is not defined above")
        if self._known(name).operation == "#":
            raise self._error(f"{name} is about two positions; use it as #[{name}] ...")
        return self._add(*self._known(name))

    def _known(self, name: str) -> Step:
        if name in self._imported:
            return self._imported[name]
        if _predicate(name) is None:
            raise self._error(f"unknown predicate {name}; the built-in ones are {_PREDICATES}")
        raise self._error(f"write `#import {name}` before using it")

    def _marks(self) -> int:
        count = 0
        while self._take("!"):
            count += 1
        return count

    def _negated(self, value: int, times: int) -> int:
        for _ in range(times):
            value = self._add("!", (self._as(True, value, "!"),))
        return value

    def _joined(self, operation: str, conditions: bool, *operands: int) -> int:
        return self._add(operation, tuple(self._as(conditions, x, operation) for x in operands))

    def _as(self, condition: bool, value: int, user: str) -> int:
        if self._steps[value].is_condition != condition:
            wanted, got = ("a condition", "a count") if condition else ("a count", "a condition")
            raise self._error(f"{user} takes {wanted}, not {got}; are brackets missing?")
        return value

    def _add(self, operation: str, operands: tuple[int, ...] = (), detail: Any = None) -> int:
        step = Step(operation, operands, detail)
        if step not in self._places:
            self._places[step] = len(self._steps)
            self._steps.append(step)
        return self._places[step]

    @property
    def _next(self) -> _Lexeme:
        return self._lexemes[self._at]

    def _take(self, kind: str) -> bool:
        found = self._next.kind == kind
        self._at += found
        return found

    def _need(self, kind: str, description: str) -> str:
        text = self._next.text
        if not self._take(kind):
            raise self._unexpected(description)
        return text

    def _unexpected(self, description: str) -> InputError:
        _, text, line = self._next
        found = "the end of the line" if text == "\n" else text
        return InputError(f"expected {description}, found {found}", line=line)

    def _error(self, cause: str) -> InputError:
        return InputError(cause, line=self._lexemes[self._at - 1].line)

    def _warn_before(self, kinds: tuple[str, ...], reading: str) -> None:
        if self._next.kind in kinds:
            cause = f"{reading}; the reference interpreter groups it otherwise, so add brackets"
            self._warnings[self._next.line, cause] = None
