"""Vectors of terms, and their products with literal matrices."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NoReturn

from attnproof.models.errors import InputError
from attnproof.models.terms import functions
from attnproof.models.terms.letters import Token, outside_alphabet
from attnproof.models.terms.node import Term
from attnproof.models.terms.operand import Entrywise


class Vector(Entrywise, Sequence[Term]):
    """Arithmetic is entry by entry, and `@` takes lists of rows or numpy arrays.

    A one-hot vector has `labels`, the token that each entry stands for, and so does whatever is
    made from it entry by entry.
    """

    __slots__ = ("entries", "labels")
    __array_ufunc__ = None  # makes numpy defer to the reflected operators

    def __init__(self, entries: Iterable[object], labels: Sequence[Token] = ()) -> None:
        self.entries = tuple(functions.total([x]) for x in entries)
        self.labels = tuple(labels)

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, str):
            return self.of(index)
        if isinstance(index, slice):
            return Vector(self.entries[index], self.labels[index])
        return self.entries[index]

    def of(self, token: Token) -> Term:
        """The entry with this label."""
        if token not in self.labels:
            raise outside_alphabet(token, self.labels)
        return self.entries[self.labels.index(token)]

    def __repr__(self) -> str:
        return f"Vector({list(self.entries)})"

    def __eq__(self, other: object) -> Term:  # type: ignore[override]
        return functions.all_of(gap == 0 for gap in self - other)

    def __ne__(self, other: object) -> Term:  # type: ignore[override]
        return ~(self == other)

    __hash__ = None  # type: ignore[assignment]

    def apply(self, function: Callable[[Term], object]) -> Vector:
        return Vector(map(function, self.entries), self.labels)

    def _paired(self, other: object, combine: Callable[[Term, Any], object]) -> Vector:
        if not is_sequence(other):
            return self.apply(lambda x: combine(x, other))
        return Vector(map(combine, self.entries, self._fitting(other)), self.labels)

    def _fitting(self, other: Any) -> list[Any]:
        if not is_sequence(other) or len(other) != len(self):
            found = f"{len(other)} entries" if is_sequence(other) else "a single value"
            raise InputError(f"a vector of {len(self)} entries does not fit {found}")
        return list(other)

    def __add__(self, other: object) -> Vector:
        return self._paired(other, lambda x, y: x + y)

    def __sub__(self, other: object) -> Vector:
        return self._paired(other, lambda x, y: x - y)

    def __rsub__(self, other: object) -> Vector:
        return self._paired(other, lambda x, y: functions.subtract(y, x))

    def __mul__(self, other: object) -> Vector:
        return self._paired(other, lambda x, y: x * y)

    def __truediv__(self, other: object) -> Vector:
        return self._paired(other, lambda x, y: x / y)

    def __neg__(self) -> Vector:
        return self * -1

    __radd__, __rmul__ = __add__, __mul__

    def __rmatmul__(self, matrix: Any) -> Any:
        """`W @ x` has one entry for each row of W. With a vector for W, it is the dot product."""
        if _is_matrix(matrix):
            return Vector(self._dot(row) for row in matrix)
        return self._dot(matrix)

    def __matmul__(self, matrix: Any) -> Any:
        if not _is_matrix(matrix):
            return self._dot(matrix)
        if len({len(row) for row in self._fitting(matrix)}) > 1:
            raise InputError("the rows of the matrix differ in length")
        return Vector(self._dot(column) for column in zip(*matrix, strict=True))

    def _dot(self, weights: Any) -> Term:
        try:
            return functions.dot(self._fitting(weights), self.entries)
        except InputError as error:
            _suggest_exact_floats(error)


def _suggest_exact_floats(error: InputError) -> NoReturn:
    hint = ", or wrap the matrix in exact_floats()" if "float" in error.cause else ""
    raise InputError(error.cause + hint) from None


def is_sequence(x: object) -> bool:
    """A list, tuple, vector or numpy array."""
    return (isinstance(x, Sequence) and not isinstance(x, str)) or bool(getattr(x, "shape", ()))


def _is_matrix(x: Any) -> bool:
    return is_sequence(x) and len(x) > 0 and all(map(is_sequence, x))


def exact_floats(numbers: Any) -> Any:
    """An array, nested lists or one number, with each float as the binary number that it stores.

    This is the right reading of trained weights. It makes 0.1 a little more than 1/10.
    """
    if isinstance(numbers, Mapping):
        return {key: exact_floats(x) for key, x in numbers.items()}
    if hasattr(numbers, "detach"):  # a tensor; numpy has no bfloat16, and float32 holds it exactly
        tensor = numbers.detach().cpu()
        numbers = (tensor.float() if "bfloat" in str(tensor.dtype) else tensor).numpy()
    if isinstance(numbers, float) or hasattr(numbers, "dtype"):
        import numpy as np

        from attnproof.models.float_bits import rationals

        array = np.asarray(numbers)
        if array.dtype.kind == "f" and array.itemsize <= 8:
            return np.array(rationals(array), object).reshape(array.shape).tolist()
        numbers = array.tolist()
    if is_sequence(numbers):
        return [exact_floats(x) for x in numbers]
    if isinstance(numbers, float):
        return exact_floats(numbers)
    return functions.as_constant(numbers, "a weight")
