"""The argument that a model of the four-layer shape computes PARITY at every length.

Every query, key, value and constant in it is read from the model. At the last position n, let S
be the number of ones in one of the M residue classes of positions.

1. Layer 2 gives those ones the weight W(n) and all else 1, so its result is rational in S and n.
2. Layer 3 weighs position i by i^g, where g follows from that result, and pools i^10.
   `power_sums` bounds its result between two rational functions.
3. Layer 4's score is a downward parabola in 1/i. Its top lies so near to 1/S, or so near to 1 or
   beyond if S is 0, that the result is close to (-1)^S, or to -1.
4. The read-out makes the parity of the whole input out of these.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

from attnproof.models import (
    CAUSAL,
    FULL,
    InputError,
    Term,
    Transformer,
    all_of,
    exp,
    implies,
    total,
    variable,
    where,
)
from attnproof.proofs.parity.power_sums import LEAST_EXPONENT, above, below, power_sum_lemmas
from attnproof.verify import About, Argument, Claim, Conformance, Obligation, claim, reals
from attnproof.verify.softmax import HeadTerms, logarithm_of, plugged, reads, unfold

SHORT = 32  # up to this length, the counting method decides
POWER = 10
LOWEST, HIGHEST = LEAST_EXPONENT, 10  # of the exponent g, where S is at least 1

i, n = variable("i"), variable("n")


class _OtherShapeError(Exception):
    pass


def _expect(condition: bool, what: str) -> None:
    if not condition:
        raise _OtherShapeError(what)


def all_lengths(model: Transformer, about: About) -> Argument:
    short = Conformance(model, "parity", length=range(1, SHORT + 1))
    first = short.described(name=f"lengths 1 to {SHORT}")
    return Argument(about, lambda: [first, *_analysis(), *long_inputs(model)], bounded=short)


def long_inputs(model: Transformer) -> list[Obligation | Claim]:
    """The obligations for every length past `SHORT`."""
    try:
        return [*_lemmas(), *_obligations(model)]
    except (_OtherShapeError, InputError) as error:
        return [Obligation(f"the model has the four-layer shape ({error})", False)]


def _analysis() -> Iterator[Obligation | Claim]:
    """What is needed of exp and of powers, whatever the model."""
    yield from power_sum_lemmas()
    falls = claim(lead=reals(0))(lambda lead: exp(lead) >= lead)
    yield falls.described(name="a position that trails by a lead weighs at most 1/lead")


def _lemmas() -> Iterator[Obligation]:
    count, top, own, other, step = map(variable, ("S", "top", "own", "other", "step"))
    yield Obligation(
        "any other 1/i is at least 1/(S(S+1)) from 1/S",
        abs(1 / i - 1 / count) >= 1 / (count * (count + 1)),
        given=[count >= 1, i >= 1, (i >= count + 1) | (i <= count - 1)],
    )
    lead = (top - other) ** 2 - (top - own) ** 2
    yield Obligation(
        "a top within a quarter of a step leads by half a squared step",
        lead >= step**2 / 2,
        given=[step > 0, abs(own - other) >= step, abs(top - own) <= step / 4],
    )
    yield Obligation(
        "so does a top beyond the first position",
        lead >= step**2 / 2,
        given=[step > 0, own - other >= step, top - own >= -step / 4],
    )


@dataclass(frozen=True, eq=False)
class _Chain:
    """One class's three heads, over n and the results `share` and `moment` of layers 2 and 3."""

    weight: Term  # W(n)
    height: Term  # layer 2's value at a one of the class
    exponent: Term  # g
    linear: Term  # layer 4's score is linear / i + square / i^2
    square: Term


SHARE, MOMENT = variable("share"), variable("moment")


def _obligations(model: Transformer) -> Iterator[Obligation | Claim]:
    embedding, readout = model.embedding, model.readout
    _expect(embedding.alphabet == (0, 1), "it reads bits")
    _expect(not embedding.prefix and not embedding.suffix, "it has no markers")
    _expect((readout.kind, readout.positions) == ("positive", "last"), "it reads one last sign")
    _expect(model.max_length is None, "it takes any length")
    inner = [unfold(model, bit, i, n) for bit in (0, 1)]
    last = [unfold(model, bit, n, n) for bit in (0, 1)]
    sizes = [len(heads) for heads in inner[0].layers]
    classes = sizes[-1] if sizes else 0
    _expect(classes > 0 and sizes == [0, classes, classes, classes], "it has 0, M, M and M heads")
    yield Obligation(
        "every value is defined", all_of(x.defined for x in inner), given=[i >= 1, n >= i]
    )
    error = Fraction(1, 2 * classes)  # of layer 4's results
    chains: dict[tuple[int, ...], _Chain] = {}
    results = []
    for r in range(classes):
        seen = [[x.layers[depth][r] for depth in (1, 2, 3)] for x in inner]
        asking = [[x.layers[depth][r] for depth in (1, 2, 3)] for x in last]
        chain = _chain(asking, seen[1][0], r or classes)
        yield _wiring(seen, chain, r, classes)
        chains.setdefault(tuple(map(id, vars(chain).values())), chain)
        results.append((chain, asking[0][0].results[0], asking[0][2].results[0]))
    for chain in chains.values():
        yield from _peaks(chain, classes, error)
    for score in dict.fromkeys(x.scores[0] for x in last):
        yield _read_out(score, results, error)


def _chain(asking: Sequence[Sequence[HeadTerms]], counter: HeadTerms, member: int) -> _Chain:
    for terms, width in zip(asking[0], (1, 1, 2), strict=True):
        head = terms.head
        _expect(head.pooling == "softmax" and head.mask in (FULL, CAUSAL), "softmax sees all")
        _expect((len(head.query), len(head.values)) == (width, 1), "its heads have our widths")
    queries = [[x for terms in heads for x in terms.query] for heads in asking]
    _expect(all(a is b for a, b in zip(*queries, strict=True)), "no query reads the last bit")
    names = {asking[0][k].results[0].payload: x for k, x in enumerate((SHARE, MOMENT))}
    exponent, linear, square = (plugged(query, **names) for query in queries[0][1:])
    weight, height = logarithm_of(queries[0][0]), plugged(counter.values[0], i=member)
    if weight is None:
        raise _OtherShapeError("layer 2's query is a logarithm")
    for term, allowed in (
        (weight, {"n"}),
        (height, set()),
        (exponent, {"share"}),
        (linear, {"n", "moment"}),
        (square, {"n"}),
    ):
        _expect(reads(term) <= allowed, "each head reads only the one before it in its class")
    return _Chain(weight, height, exponent, linear, square)


def _wiring(seen: Sequence[Sequence[HeadTerms]], chain: _Chain, r: int, classes: int) -> Obligation:
    facts = []
    base = logarithm_of(seen[0][1].key[0])
    if base is None or seen[1][1].key[0] is not seen[0][1].key[0] or not reads(base) <= {"i"}:
        raise _OtherShapeError("layer 3's key is a logarithm of the position")
    for bit, (counter, mean, peak) in enumerate(seen):
        marked = where(i % classes == r, bit, 0)
        facts += [counter.key[0] == marked, counter.values[0] == chain.height * marked]
        facts += [base == plugged(base, i=1) * i, mean.values[0] == i**POWER]
        facts += [peak.key[0] == 1 / i, peak.key[1] == 1 / i**2, peak.values[0] == 1 - 2 * (i % 2)]
    name = f"the keys and values of class {r}"
    return Obligation(name, all_of(facts), given=[i >= 1], integers=[i])


def _for_all(name: str, statement: Callable[[Term, Term], Term]) -> Claim:
    return claim(a=reals(0), b=reals(0))(statement).described(name=name)


def _peaks(chain: _Chain, classes: int, error: Fraction) -> Iterator[Claim]:
    def top(size: Term, moment: Term) -> Term:
        return plugged(-chain.linear / (2 * chain.square), n=size, moment=moment)

    def sharp(size: Term, step: Term | Fraction) -> Term:
        """The others' weight is at most size / lead, and their values differ by at most 2."""
        lead = -plugged(chain.square, n=size) * step * step / 2
        return lead * error >= 2 * size

    def some(count: Term, size: Term) -> Term:
        marked = count * plugged(chain.weight, n=size)
        g = plugged(chain.exponent, share=chain.height * marked / (marked + size - count))
        step = 1 / (count * (count + 1))
        facts = [g >= LOWEST, g <= HIGHEST, sharp(size, step)]
        for over, under in ((above, below), (below, above)):
            moment = size**POWER * over(g + POWER, 1 / size) / under(g, 1 / size)
            miss = top(size, moment) - 1 / count
            facts += [miss <= step / 4, miss >= -step / 4]
        return all_of(facts)

    def none(a: Term, b: Term) -> Term:
        size = SHORT + 1 + b
        facts = [plugged(chain.exponent, share=0) == 0, sharp(size, Fraction(1, 2))]
        for bound in (below, above):
            moment = size**POWER * bound(total([POWER]), 1 / size)
            facts.append(top(size, moment) >= Fraction(7, 8))
        return all_of(facts)

    def affine(a: Term, b: Term) -> Term:
        zero, one, here = (top(SHORT + 1 + b, total([x])) for x in (0, 1, a))
        return here == zero + a * (one - zero)

    def exactly(count: int) -> Callable[[Term, Term], Term]:
        return lambda a, b: some(total([count]), SHORT + 1 + b)

    yield _for_all("the top is affine in layer 3's result, so its bounds give the extremes", affine)
    yield _for_all("the peak for no ones", none)
    # S ones in a class need n >= M(S - 1) + 1, which is past SHORT from this S on.
    many = -(-SHORT // classes) + 1
    for count in range(1, many):
        yield _for_all(f"the peak for S = {count}", exactly(count))
    yield _for_all(
        f"the peak for S >= {many}", lambda a, b: some(many + a, classes * (many + a - 1) + 1 + b)
    )


def _read_out(
    score: Term, results: Sequence[tuple[_Chain, Term, Term]], error: Fraction
) -> Obligation:
    given, odd = [], []
    for r, (chain, share, sign) in enumerate(results):
        odd.append(bit := variable(f"parity of class {r}"))
        g = plugged(chain.exponent, share=share)
        empty = (bit == 0) & (share == 0) & (abs(sign + 1) <= error)
        occupied = (g >= LOWEST) & (g <= HIGHEST) & (abs(sign - (1 - 2 * bit)) <= error)
        # That each parity is 0 or 1 is not needed, and would double the cases for each class.
        given += [bit >= 0, bit <= 1, empty | occupied]
    goal = all_of(
        implies(total(odd) == k, score > 0 if k % 2 else score < 0) for k in range(len(odd) + 1)
    )
    return Obligation("the read-out adds the parities up", goal, given)
