"""Claims that no one-layer model of some shape computes PARITY, whatever its weights.

A point of such a problem is a list of weights. It fails if the model built from them does compute
PARITY, which the plain executor checks on every input.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import count, islice, product
from math import comb
from random import Random
from typing import Any

from attnproof.models.errors import InputError
from attnproof.models.numbers import Rational, ratio
from attnproof.models.terms.functions import log, lookup, relu, total
from attnproof.models.transformer.builder import Builder
from attnproof.models.transformer.heads import Mask
from attnproof.models.transformer.model import Transformer
from attnproof.verify.claims.claim import Claim
from attnproof.verify.problems.about import About
from attnproof.verify.problems.exact_json import number_from_json
from attnproof.verify.problems.problem import Point, Problem, Replay, Run, Size, Variable
from attnproof.verify.problems.sizes import SizeRequest, size_values

LONGEST_REPLAY = 10  # on every input
_LONGEST_RUN = 256
MAX_LENGTH = 20_000
MAX_RELUS = 8
_READ = "READ"


def majority_sensitivity(length: int) -> Rational:
    """Of "more than half are 1". No linear threshold function has more."""
    return ratio(length * comb(length - 1, (length - 1) // 2), 2 ** (length - 1)) if length else 0


def one_head_bound(length: int, relus: int) -> Rational:
    """On the average sensitivity of one head and that many ReLUs, read at a separate token."""
    factor: int = relus + 2**relus
    return factor * majority_sensitivity(length)


def first_excluded_length(relus: int) -> int:
    """The least length at which that bound is below PARITY's sensitivity."""
    if not 0 <= relus <= MAX_RELUS:
        raise InputError(f"the bound is worked out for 0 to {MAX_RELUS} ReLUs")
    # The share of inputs on which one bit swings the majority is swings / 2^(n - 1).
    swings = 1
    for length in count(1):
        if (relus + 2**relus) * swings < 1 << (length - 1):
            break
        swings = swings * length // ((length + 1) // 2)
    return length


class _AboutWeights(Problem):
    length: int

    @abstractmethod
    def model(self, point: Point) -> Transformer: ...

    def replay(self, point: Point) -> Replay:
        if self.length > _LONGEST_RUN:
            return Replay("undecided", reason=f"a model is run on at most {_LONGEST_RUN} bits")
        model = self.model(point)
        for bits in islice(product((0, 1), repeat=self.length), 2**LONGEST_REPLAY):
            if model(bits) != sum(bits) % 2:
                return Replay("holds")
        if self.length > LONGEST_REPLAY:
            return Replay("undecided", reason="the model is right on all the inputs that were run")
        return Replay(
            "fails",
            "a wrong answer on some input",
            f"PARITY on all {2**self.length} inputs",
            runs=(Run(model, bits),),
        )

    def input_at(self, point: Point) -> Any:
        return {v.name: x for v, x in zip(self.variables, point, strict=True)}

    def point_of(self, shown: Any) -> Point:
        names = [v.name for v in self.variables]
        if not isinstance(shown, Mapping) or shown.keys() != {*names}:
            raise InputError(f"the input must give the weights {names}")
        return tuple(number_from_json(shown[name]) for name in names)


class AtEachSize(Claim):
    def __init__(self, about: About, name: str, values: Iterable[int], allowed: range) -> None:
        self.about, self.sizes, self._allowed = about, {name: size_values(values)}, allowed

    def instances(self, request: SizeRequest = None) -> list[Size]:
        sizes, allowed = super().instances(request), self._allowed
        if not all(value in allowed for size in sizes for value in size.values()):
            name = next(iter(self.sizes))
            raise InputError(f"{self.name} takes {name} from {allowed[0]} to {allowed[-1]:,}")
        return sizes


class HeadsNeeded(AtEachSize):
    """With a linear read-out, PARITY on n bits needs `separate(n)` heads if it is read at a token
    of its own, and `last(n)` if at the last bit. `certificate(n)` replaces the usual multipliers.
    """

    def __init__(
        self,
        about: About,
        *,
        length: Iterable[int],
        separate: Callable[[int], int],
        last: Callable[[int], int],
        certificate: Callable[[int], Sequence[int]] | None = None,
    ) -> None:
        super().__init__(about, "length", length, range(1, MAX_LENGTH + 1))
        self.separate, self.last, self.certificate = separate, last, certificate

    def problem(self, size: Size) -> "HeadsProblem":
        n = size["length"]
        return HeadsProblem(size, self.separate(n) - 1, self.last(n) - 1, self.certificate)


class HeadsProblem(_AboutWeights):
    """Its points are only the models in which head t returns t / (n + t + k) for k ones.

    The first number says whether the model is read at the last bit. The others are the read-out.
    """

    def __init__(
        self,
        size: Size,
        separate: int,
        last: int,
        certificate: Callable[[int], Sequence[int]] | None,
    ) -> None:
        self.size, self.length, self.certificate = size, size["length"], certificate
        self.heads = separate, last  # that are said not to be enough
        weights = (Variable(f"head {t + 1}") for t in range(max(self.heads)))
        self.variables = (Variable("read at the last bit", 0, 1, True), Variable("bias"), *weights)

    def cases(self) -> Iterator[tuple[int, int, int]]:
        """Whether it is read at the last bit, the number of other bits, and the heads."""
        for last, heads in enumerate(self.heads):
            if heads >= 0:
                yield last, self.length - last, heads

    def model(self, point: Point) -> Transformer:
        last, bias, *weights = point
        net, n = Builder([0, 1], suffix=[] if last else [_READ]), self.length - last
        x, reader = net.embed("x", {1: 1}), net.map("reader", net.position("i") == n + 1)
        flip, keys = net.map("flip", reader * (1 - 2 * x)), [x * (1 - reader), reader]
        outputs = [
            weight
            * net.attend(f"o{t}", query=[log(2), log(t)], key=keys, value=flip, pooling="softmax")
            for t, weight in enumerate(weights[: max(0, self.heads[last])], 1)
        ]
        return net.positive(bias * flip + total(outputs))

    def replay(self, point: Point) -> Replay:
        return Replay("excluded") if self.heads[point[0]] < 0 else super().replay(point)

    def spot_checks(self, random: Random) -> Iterator[Replay]:
        """Random models where they can be run, and otherwise random powers of the count."""
        if self.length <= LONGEST_REPLAY:
            yield from super().spot_checks(random)
        prime = 2**61 - 1
        while cases := [*self.cases()]:
            _, n, heads = random.choice(cases)
            degree, signed, moment = random.randint(0, heads), 1, 0
            for k in range(n + 1):
                moment += signed * pow(k, degree, prime)
                signed = signed * (k - n) * pow(k + 1, -1, prime) % prime
            yield Replay("fails" if moment % prime else "holds", 0, moment % prime)


class OneHeadLimit(AtEachSize):
    """One head and m ReLUs, read at a separate token, miss PARITY on `length(m)` bits or more."""

    def __init__(self, about: About, *, relus: Iterable[int], length: Callable[[int], int]) -> None:
        super().__init__(about, "relus", relus, range(MAX_RELUS + 1))
        self.length = length

    def problem(self, size: Size) -> "OneHeadProblem":
        return OneHeadProblem(size, self.length(size["relus"]))


class OneHeadProblem(_AboutWeights):
    """Its points are the scores P0 + sum of ±ReLU(Pj) with affine Pj, which is all that one head
    can do to a sign. The first number says how many ReLUs are subtracted."""

    def __init__(self, size: Size, length: int) -> None:
        if length < 1:
            raise InputError("PARITY needs at least one bit")
        self.size, self.length, self.relus = size, length, size["relus"]

    @property
    def variables(self) -> tuple[Variable, ...]:  # type: ignore[override]
        names = ["bias", *(f"x{i + 1}" for i in range(self.length))]
        weights = (Variable(f"P{j}.{name}") for j in range(self.relus + 1) for name in names)
        return (Variable("ReLUs subtracted", 0, self.relus, True), *weights)

    def spot_checks(self, random: Random) -> Iterator[Replay]:
        return super().spot_checks(random) if self.length <= LONGEST_REPLAY else iter(())

    def model(self, point: Point) -> Transformer:
        net, n = Builder([0, 1], suffix=[_READ]), self.length
        x, i = net.embed("x", {1: 1}), net.position("i")
        rows = [point[start : start + n + 1] for start in range(1, len(point), n + 1)]
        values = {f"o{j}": net.map(f"v{j}", x * lookup(i - 1, r[1:])) for j, r in enumerate(rows)}
        # Each coordinate of the one head's value is pooled under the same, equal scores.
        skip, *units = (
            row[0] + n * net.attend(name, value=v, pooling="softmax", mask=Mask(hidden_last=1))
            for row, (name, v) in zip(rows, values.items(), strict=True)
        )
        signs = [-1 if j < point[0] else 1 for j in range(self.relus)]
        return net.positive(skip + total(s * relu(u) for s, u in zip(signs, units, strict=True)))
