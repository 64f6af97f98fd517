"""Columns of numbers as instruments and spreadsheets save them."""

import csv
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from attnproof.models.errors import InputError
from attnproof.models.numbers import MAX_DIGITS, parse_number

MAX_HEADER_LINES = 20
MAX_LINE = 100 * MAX_DIGITS

_DECIMAL = re.compile(r"[-+]?[0-9]+\.?[0-9]*(?:[eE][-+]?[0-9]{1,3})?")
_NOT_FINITE = re.compile(r"[-+−]?(nan|inf|infinity|∞)", re.IGNORECASE)
# A line with such a field is data, however faulty, and is never skipped as a header.
_MISSING = re.compile(rf'(?i){_NOT_FINITE.pattern}|#?n/?a|null|none|[-?]|#[A-Z/0]+[!?]|""')
_LIKE_A_NUMBER = re.compile(r"[-+−–(\[$€£'\s]*\.?\d")
_NUMERALS = re.compile(r"[-+−0-9.eE/]*[0-9.]")
_WORD = re.compile(r"[^\W\d]{3}")
_ENDS_IN_A_DECIMAL = re.compile(r"\d\.\d+$")
_SUMMARIES = frozenset({"total", "totals", "subtotal", "grand total", "sum", "mean", "average"})
_WITH_A_COMMA = re.compile(r"[-+−]?[0-9]+,[0-9]+(?:[eE][-+]?[0-9]+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+−]?[1-9][0-9]{0,2},[0-9]{3}")
# What is left of decimal commas when a line is split at them: `25 0`, or `05`.
_SPLIT_DECIMALS = re.compile(r"[0-9]+ +[-+−]?[0-9]+|0[0-9]+")
_HOW_TO_SKIP = "if the samples stand on some lines only, give them with --lines FIRST..LAST"


class TextSignal:
    """The first line of data settles the separator, and which fields are read."""

    def __init__(
        self, width: int, picked: Sequence[str], floats: bool, decimal: str | None
    ) -> None:
        self._width, self._picked, self._number = width, picked, _double if floats else _exact
        self._decimal, self._told = decimal, decimal is not None
        self._headers: list[str] = []
        self._comment = ""  # where NumPy puts the names
        self._places: list[int] = []
        self._count, self._delimiter = width, ","

    def rows(self, path: Path, lines: range | None) -> Iterator[tuple[Any, ...]]:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE), ""), 1):
                text = line.strip(" \r\n")
                if lines is not None and number not in lines:
                    if number >= lines.stop:
                        return
                    self._headers = [*self._headers[1 - MAX_HEADER_LINES :], text]
                    continue
                if "\0" in line or len(line) >= MAX_LINE:
                    cause = "this is not a column of UTF-8 text; save it as that, or as .npy"
                    raise InputError(cause, line=number)
                try:
                    if row := self._row(text):
                        yield row
                except InputError as error:
                    hint = f"; {_HOW_TO_SKIP}" if lines is None and _WORD.search(text) else ""
                    raise InputError(error.cause + hint, line=number) from None

    def _row(self, text: str) -> tuple[Any, ...]:
        if text.startswith("#") and not _MISSING.fullmatch(re.split("[\t;,]", text)[0]):
            self._comment = text[1:].strip(" ")
            return ()
        if not self._places:
            self._delimiter = _delimiter(text, self._decimal == "comma")
        fields = _fields(text, self._delimiter)
        while fields and not fields[-1]:
            fields.pop()
        if not fields:
            return ()
        if not self._places:
            headers = self._headers
            if _is_header(fields, first=not headers) and len(headers) < MAX_HEADER_LINES:
                headers.append(text)
                return ()
            self._lay_out(text, fields)
        # With spaces between them, an empty field would shift the others.
        if len(fields) > self._count or (self._delimiter == " " and len(fields) < self._count):
            raise InputError(
                f"the line has {len(fields)} fields instead of {self._count}; pick columns with "
                "--column NUMBER, or give --decimal comma for decimals with a comma"
            )
        if len(fields) <= max(self._places):
            raise InputError(f"column {max(self._places) + 1} is empty")
        if self._picked and fields[0].lower().rstrip(":") in _SUMMARIES:
            raise InputError(f"the row {fields[0]!r} is not a sample; remove it")
        return tuple([self._number(self._with_a_point(fields[k], fields)) for k in self._places])

    def _lay_out(self, text: str, fields: list[str]) -> None:
        delimiter, picked = self._delimiter, self._picked
        rows = [_fields(line, delimiter) for line in self._headers or [self._comment]]
        if delimiter == "," and picked and not self._told and "." not in text:
            fewer_names = bool(self._headers) and len(rows[-1]) < len(fields)
            paired = all(re.fullmatch(r"[-+−]?[0-9]+(?:[eE][-+]?[0-9]+)?", x) for x in fields)
            if (fewer_names and paired) or any(map(_SPLIT_DECIMALS.fullmatch, fields[1:])):
                raise InputError(
                    f"a comma in {text[:40]!r} may separate columns, or be a decimal comma; "
                    "give --decimal point or --decimal comma"
                )
        if delimiter == " " or not self._headers:
            rows = [row for row in rows if len(row) == len(fields)]
        if not self._headers:
            rows = [row for row in rows if _is_header(row, first=False)]
        # Units may stand on a line of their own, under the names.
        wanted = {name.casefold() for name in picked}
        naming = [r for r in rows if len(r) >= len(fields) and wanted & {*map(str.casefold, r)}]
        names = (naming or rows or [[]])[-1]
        self._count = max(len(fields), len(names)) if picked else self._width
        self._places = [column_called(x, names, self._count) for x in picked]
        self._places = self._places or [*range(self._width)]
        if not all(map(str.isdigit, picked)):
            self._count = len(names)  # a longer line has its columns somewhere else

    def _with_a_point(self, field: str, line: Sequence[str]) -> str:
        """The first decimal mark that can be nothing else holds for the whole file."""
        if "," in field and _WITH_A_COMMA.fullmatch(field):
            if self._decimal is None and any(
                _WITH_A_COMMA.fullmatch(x) and not _MAYBE_THOUSANDS.fullmatch(x) for x in line
            ):
                self._decimal = "comma"
            if self._decimal != "comma":
                raise InputError(
                    f"the comma in {field!r} may group thousands; remove it, or give "
                    "--decimal comma if every decimal has one"
                )
            return field.replace(",", ".")
        if "." in field:
            if self._decimal == "comma":
                raise InputError(f"{field[:40]!r} has a point, and decimals here have a comma")
            self._decimal = "point"
        return field


def _is_header(fields: list[str], *, first: bool) -> bool:
    """The first line gets the benefit of the doubt, as in `1st sensor`; later ones do not."""
    if any(map(_MISSING.fullmatch, fields)):
        return False
    if first:
        return all(_WORD.search(x) or not _LIKE_A_NUMBER.match(x) for x in fields)
    return not any(_LIKE_A_NUMBER.match(x) or _ENDS_IN_A_DECIMAL.search(x) for x in fields)


def _delimiter(line: str, decimal_comma: bool) -> str:
    if decimal_comma and '"' not in line:
        return next((mark for mark in "\t; " if mark in line), ";")
    unquoted, first = re.sub('"[^"]*"', "0", line), line.partition(" ")[0].strip('"')
    spaced = " " in unquoted and (_NUMERALS.fullmatch(first) or _MISSING.fullmatch(first))
    return next((mark for mark in "\t;," if mark in unquoted), " " if spaced else ",")


def _fields(line: str, delimiter: str) -> list[str]:
    if _DECIMAL.fullmatch(line) or _MISSING.fullmatch(line):
        return [line]
    try:
        fields = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(str(error)) from None
    return [x.strip() for x in fields]


def column_called(name: str, names: list[str], count: int) -> int:
    for spelling in (str, str.casefold):
        spelled = list(map(spelling, names))
        if spelled.count(spelling(name)) == 1:
            return spelled.index(spelling(name))
    if re.fullmatch("[0-9]{1,9}", name) and 1 <= int(name) <= count:
        return int(name) - 1
    named = f", or one of {names}" if names else ""
    raise InputError(f"no single column is called {name!r}; give a number from 1 to {count}{named}")


def _exact(field: str) -> Any:
    if _NOT_FINITE.fullmatch(field):
        raise InputError(f"the sample {field} is not a finite number")
    return parse_number(field)


def _double(field: str) -> float:
    try:
        value = float(field if _DECIMAL.fullmatch(field) else _exact(field))
    except OverflowError:
        value = math.inf
    if math.isinf(value):
        raise InputError(f"the sample {field[:40]} is too large for a double")
    return value
