"""Splits the inputs into classes within which only counts matter, and a goal along those classes.

Whatever depends on one block of classes is tabulated over that block's counts alone. The blocks
then meet only in sums, the slots, from which a last small tape computes the goal.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product
from math import comb, lcm, prod
from operator import or_
from typing import TypeAlias

from attnproof.models.numbers import Rational
from attnproof.models.terms import algebra
from attnproof.models.terms.node import Op, Term, Value, variable
from attnproof.verify.methods.counting.summaries import Summaries
from attnproof.verify.methods.counting.tape import Tape, ordered
from attnproof.verify.runtime.limits import NotApplicableError

MAX_COUNTS = 1_000_000
_SMALL_FACTOR = 16

Counts: TypeAlias = tuple[int, ...]  # for each class of a block in turn, each letter's number


@dataclass(frozen=True)
class InputClass:
    """Variables that every tally treats alike. Values that no tally tells apart are one letter."""

    names: tuple[str, ...]
    letters: tuple[int, ...]  # the index of a value for each letter
    steps: Mapping[Term, tuple[Rational, ...]]  # what each letter adds to a tally

    @property
    def size(self) -> int:
        return comb(len(self.names) + len(self.letters) - 1, len(self.letters) - 1)

    def counts(self) -> list[Counts]:
        """Those with most of the first letter come first, since they make the simplest inputs."""
        partial: list[Counts] = [(len(self.names),)]
        for _ in self.letters[1:]:
            partial = [(*c[:-1], c[-1] - k, k) for c in partial for k in range(c[-1] + 1)]
        return partial


@dataclass(frozen=True)
class Block:
    """`tape` reads tallies, as far as they lie in these classes."""

    classes: tuple[InputClass, ...]
    tape: Tape

    def counts(self) -> list[Counts]:
        return [sum(each, ()) for each in product(*(own.counts() for own in self.classes))]

    def steps(self) -> list[list[tuple[int, Rational]]]:
        """For each of the tape's inputs: places in the counts, and their weights."""
        rows = [
            [x for own in self.classes for x in own.steps.get(tally, (0,) * len(own.letters))]
            for tally in self.tape.inputs
        ]
        return [[(place, x) for place, x in enumerate(row) if x] for row in rows]

    def example(self, counts: Counts) -> Iterator[tuple[str, int]]:
        """An input with these counts, as the index of a value for each variable."""
        numbers = iter(counts)
        for own in self.classes:
            letters = [letter for letter in own.letters for _ in range(next(numbers))]
            yield from zip(own.names, letters, strict=True)


@dataclass(frozen=True)
class Split:
    """With no `last`, the one block gives the roots. Else each gives its part of each slot."""

    blocks: tuple[Block, ...]
    last: Tape | None = None
    moduli: tuple[Rational | None, ...] = ()  # a slot with a modulus is only read modulo it


def split(roots: Sequence[Value], summaries: Summaries) -> Split:
    order = ordered(roots, summaries.operands)
    classes = _classes([term for term in order if term in summaries.tallies], summaries)
    supports: dict[Term, int] = {}  # sets of classes, as bits
    for k, own in enumerate(classes):
        for tally in own.steps:
            supports[tally] = supports.get(tally, 0) | 1 << k
    for term in order:
        support = supports.get(term, 0)
        for operand in summaries.operands(term):
            support |= supports[operand]
        supports[term] = support
    pools = [term for term in order if term in summaries.pools]
    masks = _blocks(classes, dict.fromkeys(supports[term] for term in pools))
    groups = [tuple(classes[k] for k in _bits(mask)) for mask in masks]
    if any(_size(group) > MAX_COUNTS for group in groups):
        raise NotApplicableError(f"the letters have more than {MAX_COUNTS:,} possible counts")
    if len(groups) < 2:
        return Split((Block(groups[0] if groups else (), Tape(roots, summaries)),))
    _check_reach(order, classes, supports, summaries)
    slots = _Slots(masks, supports, summaries)
    last = Tape(roots, summaries, slots.replacement)
    shares = [slots.shares[slot] for slot in last.inputs]
    blocks = tuple(
        Block(group, Tape([share.get(k, 0) for share, _ in shares], summaries))
        for k, group in enumerate(groups)
    )
    return Split(blocks, last, tuple(modulus for _, modulus in shares))


def _classes(tallies: Sequence[Term], summaries: Summaries) -> list[InputClass]:
    signatures: dict[str, list[tuple[Term, Sequence[Rational]]]] = {}
    for tally in tallies:
        for name, table in summaries.tallies[tally].items():
            signatures.setdefault(name, []).append((tally, table))
    members: dict[tuple[tuple[Term, Sequence[Rational]], ...], list[str]] = {}
    for name in sorted(signatures, key=lambda name: (len(name), name)):
        members.setdefault(tuple(signatures[name]), []).append(name)
    classes = []
    for signature, names in members.items():
        first: dict[tuple[Rational, ...], int] = {}
        for index, column in enumerate(zip(*(table for _, table in signature), strict=True)):
            first.setdefault(column, index)
        letters = tuple(first.values())
        steps = {tally: tuple(table[index] for index in letters) for tally, table in signature}
        classes.append(InputClass(tuple(names), letters, steps))
    return classes


def _bits(mask: int) -> list[int]:
    found = []
    while mask:
        found.append((mask & -mask).bit_length() - 1)
        mask &= mask - 1
    return found


def _size(classes: Sequence[InputClass]) -> int:
    return prod(own.size for own in classes)


def _blocks(classes: Sequence[InputClass], supports: Mapping[int, None]) -> list[int]:
    """Classes that one head reads stay together, if that makes the table only a little longer."""
    sizes = {1 << k: own.size for k, own in enumerate(classes)}
    for support in supports:
        touched = [mask for mask in sizes if mask & support]
        joint = prod(sizes[mask] for mask in touched)
        largest = max((classes[k].size for k in _bits(sum(touched))), default=0)
        if len(touched) > 1 and joint <= min(_SMALL_FACTOR * largest, MAX_COUNTS):
            sizes = {mask: size for mask, size in sizes.items() if mask not in touched}
            sizes[sum(touched)] = joint
    return sorted(sizes)


def _check_reach(
    order: Sequence[Term],
    classes: Sequence[InputClass],
    supports: Mapping[Term, int],
    summaries: Summaries,
) -> None:
    """A head is run once for each combination of the tallies that it reads."""
    spans: list[int] = []
    reads: dict[Term, int] = {}  # sets of tallies, as bits
    for term in order:
        reads[term] = reduce(or_, (reads[x] for x in summaries.operands(term)), 0)
        if tables := summaries.tallies.get(term):
            reads[term] = 1 << len(spans)
            unit = lcm(*(x.denominator for table in tables.values() for x in table))
            spans.append(1 + int(unit * sum(max(t) - min(t) for t in tables.values())))
        elif term in summaries.pools:
            seen = [classes[k] for k in _bits(supports[term])]
            if min(_size(seen), prod(spans[k] for k in _bits(reads[term]))) > MAX_COUNTS:
                raise NotApplicableError(
                    f"head {summaries.pools[term].head!r} tells {len(seen)} classes of "
                    "positions apart, so its result does not depend on a few counts"
                )


class _Slots:
    """Says how the last tape gets each node that the blocks can supply."""

    def __init__(
        self, masks: Sequence[int], supports: Mapping[Term, int], summaries: Summaries
    ) -> None:
        self._block_of = {k: b for b, mask in enumerate(masks) for k in _bits(mask)}
        self._supports, self._summaries = supports, summaries
        self._blocks: dict[int, list[int]] = {}
        self._slots: dict[object, Term] = {}
        self.shares: dict[Term, tuple[dict[int, Value], Rational | None]] = {}

    def _touched(self, term: Term) -> list[int]:
        support = self._supports.get(term, 0)
        if support not in self._blocks:
            self._blocks[support] = sorted({self._block_of[k] for k in _bits(support)})
        return self._blocks[support]

    def _slot(self, shares: dict[int, Value], modulus: Rational | None = None) -> Term:
        fresh = variable(f"@slot{len(self._slots)}")
        slot = self._slots.setdefault((tuple(sorted(shares.items())), modulus), fresh)
        self.shares[slot] = shares, modulus
        return slot

    def replacement(self, term: Term) -> Value | None:
        blocks = self._touched(term)
        if len(blocks) == 1:
            if term.is_bool:
                return algebra.positive(self._slot({blocks[0]: algebra.indicator(term)}))
            return self._slot({blocks[0]: term})
        if blocks and term.op is Op.MOD:
            inner = self._sum(term.args[0], term.payload)
            return None if inner is None else algebra.mod(inner, term.payload)
        return self._sum(term, None) if blocks else None

    def _sum(self, term: Term, modulus: Rational | None) -> Value | None:
        """A tally that spans blocks is the sum of what each block's tape takes it to be."""
        constant, weights, atoms = algebra.parts(term)
        shares: dict[int, list[Value]] = {}
        rest: list[Value] = [constant]
        for weight, atom in zip(weights, atoms, strict=True):
            blocks = self._touched(atom)
            if len(blocks) == 1 or atom in self._summaries.tallies:
                for block in blocks:
                    shares.setdefault(block, []).append(algebra.scale(weight, atom))
            else:
                rest.append(algebra.scale(weight, atom))
        if not shares:
            return None
        slot = self._slot({b: algebra.total(share) for b, share in shares.items()}, modulus)
        return algebra.total([slot, *rest])
