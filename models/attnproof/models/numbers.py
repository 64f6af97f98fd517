"""Exact numbers: the one rational type, and its way to and from text."""

import numbers
import re
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal
from fractions import Fraction
from typing import TypeAlias

from attnproof.models.errors import InputError

# Whole numbers stay `int` because wiring arithmetic is twenty times faster that way.
# The two compare and hash alike; only `/` tells them apart, so divide with `ratio`.
Rational: TypeAlias = int | Fraction

MAX_DIGITS = 10_000
_LONGEST_SHOWN_BITS = 1000

_NUMBER = re.compile(
    r"(?P<decimal>[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))"
    r"(?:[eE](?P<exponent>[-+]?[0-9]{1,9})|\s*/\s*(?P<denominator>[0-9]+))?"
)


def tidy(value: Rational) -> Rational:
    """The same number, as an `int` when it is whole."""
    return value.numerator if value.denominator == 1 else value


def ratio(numerator: Rational, denominator: Rational) -> Rational:
    return tidy(Fraction(numerator, denominator))


def bits(value: Rational) -> int:
    return max(value.numerator.bit_length(), value.denominator.bit_length())


def exact(value: object) -> Rational:
    """A number written in Python, as a rational. Floats such as 0.1 and 1e23 are not exact."""
    if type(value) is int:
        return value
    if isinstance(value, numbers.Rational):
        return ratio(int(value.numerator), int(value.denominator))
    if isinstance(value, Decimal) and value.is_finite():
        return parse_number(str(value))
    if isinstance(value, numbers.Real):
        number = float(value)
        if number.is_integer() and abs(number) <= 2**53:
            return int(number)
        if number - number != 0:
            raise InputError(f"{number} is not a finite number")
        raise InputError(
            f"the float {number!r} is not exact; write Fraction('{number!r}') or Fraction(p, q)"
        )
    raise InputError(f"expected a number, not {value!r}")


def parse_number(text: str, max_digits: int = MAX_DIGITS) -> Rational:
    """Read `3`, `-3/4`, `0.1` or `1e-9` exactly."""
    if len(text) > max_digits:
        raise InputError(f"a number is longer than the limit of {max_digits:,} characters")
    match = _NUMBER.fullmatch(text.strip().replace("\N{MINUS SIGN}", "-"))
    if match is None:
        raise InputError(f"{text[:40]!r} is not a number; write for example 3, -3/4, 0.1 or 1e-9")
    exponent = int(match["exponent"] or 0)
    if abs(exponent) > MAX_DIGITS:
        raise InputError(f"the exponent in {text[:40]!r} is past the limit of {MAX_DIGITS:,}")
    # Decimal is free of the interpreter's limit on the digits of an int.
    denominator = int(Decimal(match["denominator"] or 1))
    if denominator == 0:
        raise InputError(f"{text[:40]!r} divides by zero")
    return ratio(Fraction(Decimal(match["decimal"])) * Fraction(10) ** exponent, denominator)


def format_number(value: Rational) -> str:
    """`3` or `-3/4`, however long."""
    top = format(Decimal(value.numerator), "f")
    return top if value.denominator == 1 else f"{top}/{Decimal(value.denominator):f}"


def number_text(value: object) -> str:
    """For a sentence: like `str`, but a very long number is rounded."""
    if not isinstance(value, Rational) or bits(value) <= _LONGEST_SHOWN_BITS:
        return str(value)
    top, bottom = Decimal(value.numerator), Decimal(value.denominator)
    return f"about {Context(prec=12, Emax=MAX_EMAX, Emin=MIN_EMIN).divide(top, bottom):g}"
