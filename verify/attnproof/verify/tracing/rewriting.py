"""Compiles the user's code with checks where Python offers a stand-in no say of its own."""

from __future__ import annotations

import ast
import dis
import linecache
import warnings
from collections.abc import Callable, Iterator
from functools import lru_cache
from types import CodeType, FunctionType, ModuleType

from attnproof.models.errors import InputError
from attnproof.models.terms.functions import as_value
from attnproof.verify.tracing import misuse
from attnproof.verify.tracing.source import nested

# A constant that the module replaces after compiling, so the user's own names stay as they are.
_CHECKS = "\0attnproof's checks"
_CHECKED_STEPS = frozenset({"UNARY_INVERT", "IS_OP", "MATCH_CLASS", "PUSH_EXC_INFO"})
_CHECKED_NAMES = frozenset({"isinstance", "type"})


def _check(name: str, place: ast.AST, *operands: ast.expr) -> ast.expr:
    function = ast.Attribute(ast.copy_location(ast.Constant(_CHECKS), place), name, ast.Load())
    return ast.copy_location(ast.Call(ast.copy_location(function, place), [*operands], []), place)


def _unless(test: ast.expr, negated: bool) -> ast.expr:
    return ast.copy_location(ast.UnaryOp(ast.Not(), test), test) if negated else test


def _is_call(node: ast.AST, name: str, count: int) -> bool:
    match node:
        case ast.Call(ast.Name(called), operands, []):
            return called == name and len(operands) == count
    return False


class _AddChecks(ast.NodeTransformer):
    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        return _check("invert", node, node.operand) if isinstance(node.op, ast.Invert) else node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        match node:
            case ast.Call(ast.Attribute(_, "get") as method, [_, *_], []):
                return _check("get", node, method, *node.args)
        return _check("is_instance", node, *node.args) if _is_call(node, "isinstance", 2) else node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        sides = [node.left, *node.comparators]
        for side in sides:
            if isinstance(side, ast.Call) and _is_call(side, "type", 1):
                side.args = [_check("typed", side, *side.args)]
        if len(sides) == 2 and isinstance(node.ops[0], ast.In | ast.NotIn):
            return _unless(_check("contains", node, *sides), isinstance(node.ops[0], ast.NotIn))
        with_none = any(isinstance(x, ast.Constant) and x.value is None for x in sides)
        if with_none or len(sides) > 2 or not isinstance(node.ops[0], ast.Is | ast.IsNot):
            return node
        return _unless(_check("same", node, *sides), isinstance(node.ops[0], ast.IsNot))

    def visit_Match(self, node: ast.Match) -> ast.AST:
        self.generic_visit(node)
        parts = [part for case in node.cases for part in ast.walk(case.pattern)]
        if any(isinstance(part, ast.MatchSingleton | ast.MatchClass) for part in parts):
            node.subject = _check("typed", node.subject, node.subject)
        return node

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.AST:
        self.generic_visit(node)
        node.body.insert(0, ast.copy_location(ast.Expr(_check("handling", node)), node))
        return node


class _AddChecksOfResults(_AddChecks):
    def visit_Return(self, node: ast.Return) -> ast.AST:
        self.generic_visit(node)
        node.value = node.value and _check("returned", node.value, node.value)
        return node

    def visit_Lambda(self, node: ast.Lambda) -> ast.AST:
        self.generic_visit(node)
        node.body = _check("returned", node.body, node.body)
        return node


def compile_guarded(source: str | bytes, filename: str, checks: ModuleType = misuse) -> CodeType:
    adding = _AddChecksOfResults if hasattr(checks, "returned") else _AddChecks
    tree = adding().visit(ast.parse(source, filename))
    return _linked(compile(tree, filename, "exec", dont_inherit=True), checks)


def _linked(code: CodeType, checks: ModuleType) -> CodeType:
    def link(constant: object) -> object:
        if isinstance(constant, CodeType):
            return _linked(constant, checks)
        return checks if isinstance(constant, str) and constant == _CHECKS else constant

    return code.replace(co_consts=tuple(map(link, code.co_consts)))


def guarded(function: Callable[..., object]) -> Callable[..., object]:
    """Refuse inexact float literals, and add the checks if the source is at hand."""
    if not isinstance(function, FunctionType):
        return function
    own = function.__code__
    for step in _steps(own):
        for constant in _floats(step.argval):
            try:
                as_value(constant)
            except InputError as error:
                line = step.positions.lineno if step.positions else None
                raise InputError(error.cause, own.co_filename, line) from None
    if (checked := checked_code(function)) is own:
        return function
    twin = FunctionType(
        checked, function.__globals__, None, function.__defaults__, function.__closure__
    )
    twin.__kwdefaults__ = function.__kwdefaults__
    return twin


def checked_code(function: FunctionType, checks: ModuleType = misuse) -> CodeType:
    """Its own code, if that needs no checks, has them already, or has no source at hand."""
    own = function.__code__
    names = {name for code in nested(own) for name in code.co_names}
    if not names & _CHECKED_NAMES and all(x.opname not in _CHECKED_STEPS for x in _steps(own)):
        return own
    source = "".join(linecache.getlines(own.co_filename, function.__globals__))
    return _recompiled(source, own.co_filename, checks).get(own, own)


def _steps(own: CodeType) -> Iterator[dis.Instruction]:
    return (step for code in nested(own) for step in dis.get_instructions(code))


@lru_cache(maxsize=8)
def _recompiled(source: str, filename: str, checks: ModuleType) -> dict[CodeType, CodeType]:
    """Only a source that still compiles to a function's very code may stand in for it."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Python has given them once already
            before = [*nested(compile(source, filename, "exec", dont_inherit=True))]
            after = [*nested(compile_guarded(source, filename, checks))]
    except SyntaxError:
        return {}
    return dict(zip(before, after, strict=True)) if len(before) == len(after) else {}


def _floats(constant: object) -> Iterator[float]:
    if isinstance(constant, float):
        yield constant
    elif isinstance(constant, tuple | frozenset):
        for item in constant:
            yield from _floats(item)
