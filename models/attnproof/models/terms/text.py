"""Terms as short text for people. It is cut off, so never parse, hash or store it."""

from attnproof.models.numbers import bits
from attnproof.models.terms.node import INPUT_MARK, Op, Term, walk

_LIMIT = 240
_INFIX = {Op.PRODUCT: " * ", Op.AND: " & ", Op.IFF: " == "}
_PATTERN = {Op.IS_ZERO: "({} == 0)", Op.POSITIVE: "({} > 0)", Op.NOT: "~{}", Op.INDICATOR: "[{}]"}


def to_text(root: Term) -> str:
    texts: dict[int, str] = {}
    for term in walk([root]):
        text = _line(term, [texts[id(arg)] for arg in term.args])
        texts[id(term)] = text if len(text) <= _LIMIT else text[:_LIMIT] + "..."
    return texts[id(root)]


def _number(value: int) -> str:
    return str(value) if bits(value) < 4 * _LIMIT else "<long number>"


def _line(term: Term, args: list[str]) -> str:
    if term.op in (Op.VAR, Op.FLAG, Op.TRUTH):
        return str(term.payload).removeprefix(INPUT_MARK)
    if term.op is Op.CONST:
        return _number(term.payload)
    if term.op is Op.LINEAR:
        constant, coefficients = term.payload
        pieces = [
            {1: arg, -1: f"-{arg}"}.get(coefficient, f"{_number(coefficient)}*{arg}")
            for coefficient, arg in zip(coefficients, args, strict=True)
        ]
        text = " + ".join([*pieces, _number(constant)] if constant else pieces)
        return f"({text.replace('+ -', '- ')})"
    if term.op is Op.PRIMITIVE:
        return f"{term.payload}({args[0]})"
    if term.op is Op.ROW:
        return f"matrix({', '.join(args)})[{term.payload[1]}]"
    if term.op in _INFIX:
        return f"({_INFIX[term.op].join(args)})"
    if term.op in _PATTERN:
        return _PATTERN[term.op].format(*args)
    extra = [] if term.payload == () else [_number(term.payload)]
    return f"{term.op.name.lower()}({', '.join(args + extra)})"
