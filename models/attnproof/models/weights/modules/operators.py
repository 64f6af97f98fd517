"""What each of PyTorch's core operators does to tensors that depend on the input."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from attnproof.models.weights import flow as steps
from attnproof.models.weights.modules.attention import Scores, mean_over_positions
from attnproof.models.weights.modules.cells import Cells, Tokens, Trace, UnsupportedError, numbers

VARYING = (Tokens, Cells, Scores)

# These only move entries about, as their first operand's codes show.
_MOVING = frozenset(
    {"alias", "clone", "contiguous", "detach", "expand", "flip", "gather", "index", "index_select"}
    | {"permute", "repeat", "select", "slice", "split_with_sizes", "squeeze", "unsqueeze", "view"}
)
_READING_SHAPE = frozenset({"full_like", "sym_size", "sym_numel"})
_FUNCTIONS = frozenset({"relu", "sigmoid", "tanh", "erf", "reciprocal", "sqrt", "silu"})
_MOST_POWER = 8
_FLOATS = (torch.float32, torch.float64)


class Operators:
    """A method called `_op_NAME` gives the operator NAME. A pooled value is read at `place`."""

    def __init__(self, trace: Trace, place: int) -> None:
        self._trace, self._place = trace, place

    def apply(self, operator: Any, arguments: Any, options: Any, dtype: Any) -> Any:
        """`dtype` is that of the result in the module."""
        name = getattr(getattr(operator, "overloadpacket", None), "__name__", "")
        first, *rest = arguments
        if name == "_assert_tensor_metadata":
            return None
        if name in _READING_SHAPE:
            return operator(torch.zeros(first.codes.shape, dtype=dtype), *rest, **options)
        if isinstance(first, VARYING) and not any(map(varies, rest)):
            if isinstance(first, Tokens) and dtype not in (None, torch.int64, torch.int32):
                raise UnsupportedError("token ids may only be looked up in a table")
            if name == "_to_copy" and (isinstance(first, Tokens) or dtype in _FLOATS):
                return first
            if name in _MOVING and operator is not torch.ops.aten.view.dtype:
                moved = (
                    first.codes.reshape(*rest)
                    if "view" in name
                    else operator(first.codes, *rest, **options)
                )
                if isinstance(moved, list | tuple):
                    return [replace(first, codes=x) for x in moved]
                return replace(first, codes=moved)
        if name in ("embedding", "index", "index_select"):
            return self._lookup(name, first, rest)
        if any(isinstance(x, Tokens) for x in _flat(arguments)):
            raise UnsupportedError("token ids may only be looked up in a table")
        if name in _FUNCTIONS:
            return self._trace.function(name, _cells(first))  # type: ignore[arg-type]
        if not hasattr(self, f"_op_{name}") or dtype not in (None, torch.bool, *_FLOATS):
            raise UnsupportedError("attnproof does not know this operator")
        return getattr(self, f"_op_{name}")(*arguments, **options)

    def _lookup(self, name: str, table: Any, rest: list[Any]) -> Cells:
        tokens = rest[0] if name == "embedding" else rest[-1]
        if name == "index" and len(tokens) == 1:
            (tokens,) = tokens
        if varies(table) or not isinstance(tokens, Tokens) or (name == "index_select" and rest[0]):
            raise UnsupportedError("only the rows of a table may be looked up, and by token ids")
        return self._trace.lookup(table, tokens)

    def _op_add(self, x: Any, y: Any, *, alpha: Any = 1) -> Any:
        y = y if alpha == 1 else self._op_mul(y, alpha) if varies(y) else y * alpha
        for scores, other in ((x, y), (y, x)):
            if isinstance(scores, Scores) and not varies(other):
                return scores.plus(other)
        return self._trace.entrywise(steps.Add, *map(_operand, (x, y)))

    def _op_sub(self, x: Any, y: Any, *, alpha: Any = 1) -> Any:
        return self._op_add(x, y, alpha=-alpha)

    def _op_neg(self, x: Any) -> Any:
        return self._op_mul(x, -1)

    def _op_mul(self, x: Any, y: Any) -> Any:
        for scores, other in ((x, y), (y, x)):
            if isinstance(scores, Scores) and not varies(other):
                return scores.scaled(other, self._op_mul)
        return self._trace.entrywise(steps.Multiply, *map(_operand, (x, y)))

    def _op_div(self, x: Any, y: Any, *, rounding_mode: Any = None) -> Any:
        if rounding_mode is not None:
            raise UnsupportedError("it rounds the quotient")
        if isinstance(x, Scores) and not varies(y):
            return x.scaled(y, self._trace.divided)
        return self._trace.divided(*map(_operand, (x, y)))

    def _op_pow(self, x: Any, power: Any) -> Cells:
        if not isinstance(power, int | float) or abs(power) not in (
            0.5,
            *range(1, _MOST_POWER + 1),
        ):
            raise UnsupportedError(f"its exponent is not 1/2 or a whole number up to {_MOST_POWER}")
        result = self._trace.function("sqrt", _cells(x)) if abs(power) == 0.5 else _cells(x)
        for _ in range(int(abs(power)) - 1):
            result = self._op_mul(result, x)
        return result if power > 0 else self._trace.function("reciprocal", result)

    def _op_rsqrt(self, x: Any) -> Cells:
        return self._op_pow(x, -0.5)

    def _op_gelu(self, x: Any, *, approximate: str = "none") -> Cells:
        return self._trace.function("gelu" if approximate == "none" else "gelu_tanh", _cells(x))

    def _op_leaky_relu(self, x: Any, slope: float = 0.01) -> Any:
        above, below = (self._trace.function("relu", y) for y in (_cells(x), self._op_neg(x)))
        return self._op_add(above, below, alpha=-slope)

    def _op_bmm(self, x: Any, y: Any) -> Any:
        if isinstance(x, Scores):
            return x.pooled(self._trace, _cells(y))
        if not varies(y):
            return self._trace.product(_cells(x), y)
        turned = Cells(_cells(y).codes.transpose(1, 2))
        if varies(x):
            return Scores.of(_cells(x), turned)
        return Cells(self._trace.product(turned, x.transpose(1, 2)).codes.transpose(1, 2))

    def _op_mm(self, x: Any, y: Any) -> Any:
        result = self._op_bmm(
            *(replace(z, codes=z.codes[None]) if varies(z) else z[None] for z in (x, y))
        )
        return replace(result, codes=result.codes[0])

    def _op_addmm(self, bias: Any, x: Any, y: Any, *, beta: Any = 1, alpha: Any = 1) -> Any:
        product = self._op_mm(x, y) if varies(x) or varies(y) else x @ y
        return self._op_add(
            product if alpha == 1 else self._op_mul(product, alpha), bias, alpha=beta
        )

    def _op__softmax(self, x: Any, axis: int, half_to_float: bool) -> Scores:
        if not isinstance(x, Scores):
            raise UnsupportedError(
                "a softmax must be of attention scores; give logits as the result"
            )
        return x.softmax(axis)

    def _op_native_layer_norm(self, x: Any, shape: Any, gain: Any, bias: Any, eps: float) -> Any:
        if len(shape) != 1 or eps < 0:
            raise UnsupportedError("it normalises over several axes, or has a negative eps")
        result = self._trace.normalised(_cells(x), float(eps))
        result = result if gain is None else self._op_mul(result, gain)
        return result if bias is None else self._op_add(result, bias), MISSING, MISSING

    def _op_sum(self, x: Any, axes: Any = None, keep: bool = False, *, dtype: Any = None) -> Any:
        return self._reduced(x, axes, keep, mean=False)

    def _op_mean(self, x: Any, axes: Any = None, keep: bool = False, *, dtype: Any = None) -> Any:
        return self._reduced(x, axes, keep, mean=True)

    def _op_var(
        self, x: Any, axes: Any = None, *, correction: Any = 1, keepdim: bool = False
    ) -> Any:
        centred = self._op_sub(x, self._op_mean(x, axes, True))
        squares = self._op_sum(self._op_mul(centred, centred), axes, keepdim)
        count = x.codes.numel() // squares.codes.numel() - (1 if correction is None else correction)
        return self._op_div(squares, max(count, 0))

    def _reduced(self, x: Any, axes: Any, keep: bool, *, mean: bool) -> Any:
        if axes is None or len(axes) != 1:
            raise UnsupportedError("it sums over several axes at once")
        moved = Cells(_cells(x).codes.movedim(axes[0], -1))
        (*shape, count), positions = moved.codes.shape, moved.positions
        flat = moved.codes.reshape(-1, count)
        # With one position, the axis of the positions is known only by its size.
        if (positions != positions[..., :1]).any() or count == self._trace.size == 1:
            result = mean_over_positions(self._trace, Cells(flat.T), self._place)
            result = result if mean else self._op_mul(result, count)
        else:
            result = self._trace.product(Cells(flat[None]), torch.ones(1, count, 1))
            result = self._op_div(result, count) if mean else result
        codes = result.codes.reshape(shape)
        return Cells(codes.unsqueeze(axes[0]) if keep else codes)

    def _op_cat(self, parts: Any, axis: int = 0) -> Cells:
        parts = [x for x in parts if math.prod(getattr(x, "codes", x).shape)]
        beside = _cells(next(x for x in parts if varies(x)))
        first = Cells(beside.codes.narrow(axis, 0, 1))
        for k, x in enumerate(parts):
            if not varies(x):
                if (beside.positions != first.positions).any():
                    raise UnsupportedError("it adds positions; give markers as prefix or suffix")
                parts[k] = self._trace.placed(x, Cells(first.codes.expand(x.shape)))
        return Cells(torch.cat([_cells(x).codes for x in parts], axis))

    def _op_where(self, condition: Any, x: Any, y: Any) -> Any:
        if varies(condition):
            raise UnsupportedError("its condition depends on the input")
        if not varies(x):
            condition, x, y = ~condition, y, x
        shape = torch.broadcast_shapes(*(getattr(z, "codes", z).shape for z in (condition, x, y)))
        if isinstance(x, Scores) and not varies(y):
            kept = replace(x, codes=x.codes.expand(shape))
            return kept if condition.all() else kept.filled(~condition, y)
        other = self._op_mul(y, ~condition) if varies(y) else torch.where(condition, 0, y)
        return self._op_add(self._op_mul(x, condition), other)

    def _op_eq(self, x: Any, y: Any) -> Any:
        if not isinstance(x, Scores) or varies(y) or not (numbers(y) == -np.inf).all():
            raise UnsupportedError("it compares values that depend on the input")
        return x.is_minus_infinity()

    def _op_isnan(self, x: Any) -> Any:
        """Wherever a model is defined, nothing in it is NaN."""
        if not isinstance(x, Scores):
            raise UnsupportedError("it tests a value that depends on the input")
        return torch.zeros(x.codes.shape, dtype=torch.bool)


MISSING = Tokens(torch.zeros(0, dtype=torch.int64))  # a result that nothing may compute with


def _flat(arguments: Any) -> list[Any]:
    if isinstance(arguments, list | tuple):
        return [x for item in arguments for x in _flat(item)]
    return [arguments]


def varies(x: Any) -> bool:
    return any(isinstance(item, VARYING) for item in _flat(x))


def _cells(x: Any) -> Cells:
    if isinstance(x, Scores):
        raise UnsupportedError("attention scores may only be scaled, masked, biased and softmaxed")
    if not isinstance(x, Cells):
        raise UnsupportedError(
            "a constant stands where attnproof needs a value made from the input"
        )
    return x


def _operand(x: Any) -> Any:
    return _cells(x) if varies(x) else x
