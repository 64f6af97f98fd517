"""The answers of a one-layer model, from its heads' sums.

A rational model whose numbers fit in 64 bits is computed exactly from the start. Any other goes
through doubles with an error bound, and only the signs that those leave open are worked out
exactly, once for each set of inputs that the heads cannot tell apart.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from math import isqrt
from typing import Any

import numpy as np

from attnproof.models.domains.symbolic import Exact
from attnproof.models.errors import UndecidedError, UndefinedError
from attnproof.models.replay.outputs import with_rising_precision
from attnproof.models.replay.terms import certain
from attnproof.models.terms import algebra
from attnproof.models.terms.node import Op, Value, ops_in
from attnproof.models.terms.program import Program
from attnproof.verify.onelayer.clearing import clear_denominators, sum_names
from attnproof.verify.onelayer.form import Branch, Form, HeadTable, enclose
from attnproof.verify.onelayer.question import UNDECIDED, Question
from attnproof.verify.runtime.limits import NotApplicableError
from attnproof.verify.sensitivity.ball_arrays import Ball, Rounded
from attnproof.verify.sensitivity.integer_arrays import BEYOND_INTEGERS, Scaled, Whole
from attnproof.verify.sensitivity.oracle import Oracle, bits_of, differences, packed, three_valued
from attnproof.verify.sensitivity.sums import RoundedSums, State, Sums, WholeSums

_BLOCK_BITS = 15  # a block's arrays stay in the cache
_MOST_DOUBLES = 1 << 21  # in a block's registers together
_MOST_REMEMBERED = 1 << 26  # bytes of keys


class OneLayerOracle(Oracle):
    method = "one-layer"

    def __init__(self, question: Question, form: Form) -> None:
        self.positions = form.free if form.own is None else (*form.free, form.own)
        self._free = len(form.free)
        try:
            self._branches = [_Solver(question, branch, self._free) for branch in form.branches]
        except (UndecidedError, UndefinedError) as error:
            raise NotApplicableError(str(error)) from None
        self.seconds = max(branch.seconds for branch in self._branches)

    @property
    def sample_seconds(self) -> float:
        # Only about one sample in sqrt(n) / 8 is near enough to the boundary to need its flips.
        near = min(self.width, 8 * isqrt(self.width))
        return 3e-9 * self.width + 6 * self.seconds * (1 + near)

    def _shares(self, bits: Any) -> list[tuple["_Solver", Any]]:
        if len(self._branches) == 1:
            return [(self._branches[0], slice(None))]
        shares = [(branch, bits[:, -1] == bit) for bit, branch in enumerate(self._branches)]
        return [(branch, rows) for branch, rows in shares if rows.any()]

    def answers(self, bits: Any) -> Any:
        answers = np.empty(len(bits), np.uint8)
        for branch, rows in self._shares(bits):
            answers[rows] = branch.answers(bits[rows, : self._free])
        return answers

    def table(self, inputs: range) -> tuple[Any, Any]:
        step = min(len(inputs), self._branches[0].block, self._branches[-1].block)
        blocks = [
            self._branches[start >> self._free].block_at(start % (1 << self._free), step)
            for start in range(inputs.start, inputs.stop, step)
        ]
        return packed(np.concatenate(blocks))

    def changes(self, bits: Any) -> Any:
        found = []
        for branch, rows in self._shares(bits):
            free = bits[rows, : self._free]
            here, near = branch.screened(free)
            changes = np.zeros((len(near), self.width), np.uint8)
            changes[:, : self._free] = differences(here[near, None], branch.around(free[near]))
            if len(self._branches) == 2:
                other = self._branches[branch is self._branches[0]]
                own = differences(here, other.answers(free))
                changes[:, -1], own[near] = own[near], 0
                found.append(np.pad(own[own > 0, None], ((0, 0), (self._free, 0))))
            found.append(changes)
        return np.concatenate(found)


class _Solver:
    """One branch, as a function of the free bits."""

    def __init__(self, question: Question, branch: Branch, width: int) -> None:
        self._question, self._branch, self._width = question, branch, width
        self._margin = Program([branch.margin])
        self._rounded = [RoundedSums.of(head) for head in branch.heads]
        self._rational = all(head.is_rational for head in branch.heads)
        self._rational &= not ops_in([branch.margin]) & BEYOND_INTEGERS - {Op.RECIPROCAL}
        self._known: dict[bytes, int] = {}
        self._cubes: dict[int, list[tuple[State, State]]] = {}
        self._small = self._rational and self._fits_in_64_bits()
        self._sums: Sequence[Sums] = self._whole if self._small else self._rounded
        registers = len(self._margin.inputs) + len(self._margin.steps) + 1
        fitting = max(6, (_MOST_DOUBLES // registers).bit_length() - 1)
        self.block = 1 << min(width, _BLOCK_BITS, fitting)
        operands = sum(len(step.args) for step in self._margin.steps)
        sums = sum(len(head.rows) * (1 if head.levels is None else 6) for head in self._sums)
        self.seconds = 2e-10 * operands + 1e-9 * (registers + sums)

    @cached_property
    def _cleared(self) -> Program:
        cleared = clear_denominators(self._branch)
        return Program([cleared.margin, cleared.defined])

    @cached_property
    def _whole(self) -> list[WholeSums]:
        return [WholeSums.of(head) for head in self._branch.heads]

    def _fits_in_64_bits(self) -> bool:
        self._rational = not ops_in(self._cleared.roots) & BEYOND_INTEGERS
        entries = (entry for head in self._branch.heads for entry in head.entries)
        numbers: Any = (x for entry in entries for x in (entry.weight, *entry.values))
        # Many different denominators would make even the tables huge.
        if not self._rational or len({x.denominator for x in numbers}) > 64:
            return False
        domain, bits = Whole(), np.zeros((1, self._width), np.uint8)
        self._in_integers([head.at(bits) for head in self._whole], 1, domain)
        return not domain.outgrew and all(head.rows.dtype != object for head in self._whole)

    def _in_integers(self, states: Sequence[State], count: int, domain: Whole) -> Any:
        sums: dict[str, Scaled] = {}
        for table, head, state in zip(self._branch.heads, self._whole, states, strict=True):
            sums.update(zip(sum_names(table), head.numbers(state), strict=True))
        margin, defined = self._cleared.run(domain, sums)
        yes = margin.top > 0
        if self._question.ties or not defined.all():
            no = margin.top < 0 if self._question.ties else ~yes
            return three_valued(yes & defined, no & defined, count)
        return np.broadcast_to(yes, count).astype(np.uint8)

    def _in_doubles(
        self,
        states: Sequence[State],
        count: int,
        domain: Rounded,
        read: Callable[[RoundedSums, State], list[Ball]] = RoundedSums.averages,
    ) -> Any:
        averages: dict[str, Ball] = {}
        with np.errstate(all="ignore"):
            for table, head, state in zip(self._branch.heads, self._rounded, states, strict=True):
                averages.update(zip(table.outputs, read(head, state), strict=True))
            (margin,) = self._margin.run(domain, averages)
            yes, no = domain.positive(margin)
            return three_valued(
                yes, margin.mid < -margin.error if self._question.ties else no, count
            )

    @cached_property
    def _domains(self) -> tuple[Rounded, Rounded]:
        return Rounded([self._margin], shared=True), Rounded([self._margin], shared=False)

    def __getstate__(self) -> dict[str, Any]:
        # The domains remember things by address.
        return {name: value for name, value in vars(self).items() if name != "_domains"}

    def _settled(self, states: Sequence[State], count: int, exactly: Callable[[Any], Any]) -> Any:
        """`exactly` gives the answers at some of these inputs, by their indices."""
        if self._small:
            return self._in_integers(states, count, Whole())
        answers = self._in_doubles(states, count, self._domains[0])
        if answers.max() == UNDECIDED:
            left = np.flatnonzero(answers == UNDECIDED)
            some = [State(None, state.sums[:, left]) for state in states]
            answers[left] = self._in_doubles(some, len(left), self._domains[1])
            if len(left := left[answers[left] == UNDECIDED]):
                answers[left] = exactly(left)
        return answers

    def block_at(self, start: int, count: int) -> Any:
        low = count.bit_length() - 1
        if low not in self._cubes:
            rest = range(low, self._width)
            self._cubes[low] = [
                (head.cube(range(low)), head.cube(rest, range(self._width, head.rows.shape[1])))
                for head in self._sums
            ]
        at = slice(start >> low, (start >> low) + 1)
        states = [
            head.merged(lower, State(None if top is None else top[at], sums[:, at]))
            for head, (lower, (top, sums)) in zip(self._sums, self._cubes[low], strict=True)
        ]
        return self._settled(
            states, count, lambda i: self._exactly(bits_of(start + i, self._width))
        )

    def _rounded_at(self, bits: Any) -> list[State]:
        ones = bits.astype(float)
        zeros = 1 - ones
        with np.errstate(all="ignore"):
            return [head.at_once(bits, ones, zeros) for head in self._rounded]

    def answers(self, bits: Any) -> Any:
        answers = self._in_doubles(self._rounded_at(bits), len(bits), self._domains[1])
        if len(left := np.flatnonzero(answers == UNDECIDED)):
            answers[left] = self._exactly(bits[left])
        return answers

    def screened(self, bits: Any) -> tuple[Any, Any]:
        """The answers, and the indices of the inputs at which a flip might change them."""
        states = self._rounded_at(bits)
        answers = self._in_doubles(states, len(bits), self._domains[1], RoundedSums.nearby_averages)
        if len(near := np.flatnonzero(answers == UNDECIDED)):
            answers[near] = self.answers(bits[near])
        return answers, near

    def around(self, bits: Any) -> Any:
        """The answer at each input with each bit flipped."""
        if not bits.size:
            return np.zeros(bits.shape, np.uint8)
        step = max(1, (1 << _BLOCK_BITS) // self._width)
        parts = [self._around(bits[start : start + step]) for start in range(0, len(bits), step)]
        return np.concatenate(parts).reshape(bits.shape)

    def _around(self, bits: Any) -> Any:
        def exactly(indices: Any) -> Any:
            rows, columns = np.divmod(indices, self._width)
            kinds = (rows * self._width + self._classes[columns]) * 2 + bits[rows, columns]
            _, first, back = np.unique(kinds, return_index=True, return_inverse=True)
            flipped = bits[rows[first]]
            flipped[np.arange(len(first)), columns[first]] ^= 1
            return self._exactly(flipped)[back]

        return self._settled([head.around(bits) for head in self._sums], bits.size, exactly)

    @cached_property
    def _classes(self) -> Any:
        """For each bit, a number that it shares with those that offer every head the same."""
        seen: dict[object, int] = {}
        offers = (tuple(head.rows[i] for head in self._branch.heads) for i in range(self._width))
        return np.array([seen.setdefault(offer, len(seen)) for offer in offers], dtype=np.intp)

    def _exactly(self, bits: Any) -> Any:
        if self._small:
            return self._in_integers([head.at(bits) for head in self._whole], len(bits), Whole())
        order = np.argsort(self._classes)
        starts = np.flatnonzero(np.diff(self._classes[order], prepend=-1))
        counts = np.add.reduceat(bits[:, order], starts, axis=1, dtype=np.uint32)
        keys = [row.tobytes() for row in counts]
        if len(self._known) * len(keys[0]) > _MOST_REMEMBERED:
            self._known.clear()
        fresh = {key: row for row, key in enumerate(keys) if key not in self._known}
        new = bits[[*fresh.values()]]
        if fresh and self._rational:
            found = self._in_integers([head.at(new) for head in self._whole], len(new), Whole())
        else:
            found = map(self._symbolically, new.tolist())
        self._known.update(zip(fresh, found, strict=True))
        return np.array([self._known[key] for key in keys], np.uint8)

    def _symbolically(self, bits: list[int]) -> int:
        """Equal irrational weights cancel as terms, so that some true ties are still found."""
        sums: dict[str, Value] = {}
        for head in self._branch.heads:
            sums.update(zip(sum_names(head), _exact_sums(head, bits), strict=True))

        def sign() -> int:
            margin, defined = enclose(results)
            return self._question.answer_at(margin) if certain(defined, "a divisor") else UNDECIDED

        with suppress(UndecidedError, UndefinedError):
            results = self._cleared.run(Exact(), sums)
            return with_rising_precision(sign)
        return UNDECIDED


def _exact_sums(head: HeadTable, bits: list[int]) -> list[Value]:
    padded = bits + [0] * (len(head.rows) - len(bits))
    offered = Counter(row[bit] for row, bit in zip(head.rows, padded, strict=True))
    top = max(head.entries[k].level for k in offered)
    kept = [
        (head.entries[k], count) for k, count in offered.items() if head.entries[k].level == top
    ]
    columns = zip(*((1, *entry.values) for entry, _ in kept), strict=True)
    return [
        algebra.total(
            [algebra.product((n, e.weight, x)) for (e, n), x in zip(kept, column, strict=True)]
        )
        for column in columns
    ]
