"""Terms as rows of [operation, earlier rows, parameters]. Every parameter is text."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from attnproof.models.errors import InputError
from attnproof.models.numbers import format_number, parse_number
from attnproof.models.terms.matrix import written_out
from attnproof.models.terms.node import Op, Term, Value, lift, node, walk
from attnproof.models.terms.primitives import DEFINITIONS

Row: TypeAlias = tuple[str, list[int], list[str]]

_OPS = {op.name.lower(): op for op in Op if op is not Op.ROW}
_LEAVES = (Op.CONST, Op.VAR, Op.PI, Op.TRUTH, Op.FLAG)
_ANY_ARITY = (Op.LINEAR, Op.PRODUCT, Op.INV_RMS, Op.GUARDED, Op.AND)
_OF_CONDITIONS = (Op.INDICATOR, Op.NOT, Op.AND, Op.IFF)


def write_terms(roots: Iterable[Value]) -> tuple[list[Row], dict[Term, int]]:
    """The table, and the row of each term."""
    order = walk(map(lift, roots))
    row_of = {term: place for place, term in enumerate(order)}
    rows = [
        (op.name.lower(), [row_of[arg] for arg in args], _parameters(op, payload))
        for op, payload, args in map(written_out, order)
    ]
    return rows, row_of


def _parameters(op: Op, payload: Any) -> list[str]:
    if op in (Op.VAR, Op.FLAG, Op.PRIMITIVE):
        return [payload]
    if op is Op.LINEAR:
        return list(map(format_number, (payload[0], *payload[1])))
    return [] if payload == () or op is Op.RECIPROCAL else [format_number(payload + 0)]


def read_terms(rows: Sequence[Row]) -> list[Term]:
    terms: list[Term] = []
    for name, places, parameters in rows:
        if name not in _OPS or not all(0 <= place < len(terms) for place in places):
            raise InputError(f"term {len(terms)} is no known operation on earlier terms")
        op, args = _OPS[name], tuple(terms[place] for place in places)
        payload = _payload(op, len(args), parameters)
        if payload is None or not _well_typed(op, args):
            raise InputError(f"term {len(terms)} ({name}) has the wrong operands or parameters")
        terms.append(node(op, args, payload))
    return terms


def _payload(op: Op, arity: int, parameters: Sequence[str]) -> Any:
    if op in (Op.VAR, Op.FLAG):
        return parameters[0] if len(parameters) == 1 else None
    if op is Op.PRIMITIVE:
        return parameters[0] if len(parameters) == 1 and parameters[0] in DEFINITIONS else None
    numbers = tuple(map(parse_number, parameters))
    match op, numbers:
        case Op.LINEAR, (constant, *weights):
            return (constant, tuple(weights)) if len(weights) == arity and all(weights) else None
        case Op.TRUTH, (0 | 1 as truth,):
            return bool(truth)
        case ((Op.CONST | Op.MOD | Op.INV_RMS), (number,)):
            valid = op is Op.CONST or number > 0 or (op is Op.INV_RMS and number == 0)
            return number if valid else None
    return None if numbers or op in (Op.LINEAR, Op.TRUTH, Op.CONST, Op.MOD, Op.INV_RMS) else ()


def _well_typed(op: Op, args: Sequence[Term]) -> bool:
    sorts = [arg.is_bool for arg in args]
    if op is Op.CHOOSE:
        return sorts == [True, False, False]
    arity = 0 if op in _LEAVES else max(len(args), 1) if op in _ANY_ARITY else 1 + (op is Op.IFF)
    return len(args) == arity and (op is Op.GUARDED or sorts == [op in _OF_CONDITIONS] * arity)
