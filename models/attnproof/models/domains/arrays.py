"""What the domains of numpy floats share. Like `floats`, they never prove or refute."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from attnproof.models.domains.base import Domain
from attnproof.models.terms.node import Op
from attnproof.models.terms.primitives import CORE

FUNCTIONS: dict[Op, Callable[[Any], Any]] = {
    op: getattr(np, name, None) or np.vectorize(getattr(math, name), otypes=[float])
    for op, name in ((op, op.name.lower()) for op in CORE)
}


class Arrays(Domain[Any]):
    """The operations that involve no rounding."""

    def truth(self, value: bool) -> Any:
        return np.bool_(value)

    def relu(self, x: Any) -> Any:
        return np.maximum(x, 0.0)

    def choose(self, condition: Any, then: Any, otherwise: Any) -> Any:
        return np.where(condition, then, otherwise)

    def is_zero(self, x: Any) -> Any:
        return x == 0

    def positive(self, x: Any) -> Any:
        return x > 0

    def negate(self, condition: Any) -> Any:
        return np.logical_not(condition)

    def conjoin(self, conditions: Sequence[Any]) -> Any:
        return reduce(np.logical_and, conditions)
