"""The compiler's gates for each pooling equal that pooling, for every number of keys.

The compiler's own code runs on a `PoolingSchema`, which gives each sum or product over the keys
as a fold. An induction on the keys follows those folds beside the pooling's definition.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import get_args

from attnproof.models import Builder, Transformer, all_of, implies, variable, where
from attnproof.models.compiler.bounds import FROM_SCORES, FROM_VALUES
from attnproof.models.compiler.schema import RANK, SIZE, PoolingSchema
from attnproof.models.transformer.heads import Pooling
from attnproof.proofs.circuits.paper import entry
from attnproof.verify import About, Argument, Claim, Compilation, Obligation, induction

HARD: tuple[Pooling, ...] = tuple(x for x in get_args(Pooling) if x != "softmax")
_SHORT = range(1, 4)

# At one key: its score and value, and whether its score is maximal. `k` keys have such a score.
score, rival, y, mark, k = map(variable, ("score", "rival", "y", "mark", "k"))
is_best = mark > 0
counted, wanted = variable("counted"), variable("wanted")


def _over_keys(
    name: str,
    gates: PoolingSchema,
    definition: Mapping[str, tuple[object, object]],
    invariant: Sequence[object],
    conclusion: object,
    *,
    given: Sequence[object] = (),
    ends: Sequence[object] = (),
) -> list[Obligation]:
    """`definition` has the start and the step of what the folds are compared with."""
    state = {f.so_far.payload: (f.start, f.step) for f in gates.folds} | dict(definition)
    state[RANK.payload] = 1, RANK + 1
    finals = [f.so_far == f.final for f in gates.folds]
    return induction(
        name,
        start={key: first for key, (first, _) in state.items()},
        step={key: later for key, (_, later) in state.items()},
        invariant=all_of([RANK >= 1, *invariant]),
        conclusion=conclusion,
        given=[SIZE >= 1, *given],
        until=[RANK == SIZE + 1, *finals, *ends],
        integers=[SIZE, k],
    )


def _maximal(gates: PoolingSchema) -> list[Obligation]:
    (result,) = gates.unbeaten([gates.constant(score)], [gates.constant(rival)])
    (passed,) = (fold.so_far for fold in gates.folds)
    return _over_keys(
        "a score is maximal",
        gates,
        {"wanted": (1, where(rival > score, 0, wanted))},
        [((wanted == 1) & (passed == RANK - 1)) | ((wanted == 0) & (passed <= RANK - 2))],
        gates.terms[result] == wanted,
    )


def _picking(gates: PoolingSchema, pooling: Pooling) -> list[Obligation]:
    (result,) = gates.pool_among(pooling, [gates.constant(is_best)], [[gates.constant(y)]])
    earlier, picked = (fold.so_far for fold in gates.folds)
    order = Obligation(f"{pooling}: the order", gates.backward is (pooling == "rightmost"))
    definition = {
        "counted": (0, counted + is_best),
        "wanted": (0, where(is_best & (counted == 0), y, wanted)),
    }
    invariant = [counted >= 0, earlier == counted, picked == wanted, (counted > 0) | (wanted == 0)]
    return [
        order,
        *_over_keys(pooling, gates, definition, invariant, gates.terms[result] == wanted),
    ]


def _sharing(gates: PoolingSchema, pooling: Pooling) -> list[Obligation]:
    """Each maximal key gives y/k to a sum or a product. Folds that others read are parameters."""
    (result,) = gates.pool_among(pooling, [gates.constant(is_best)], [[gates.constant(y)]])
    count, harmonic, others, pooled = gates.folds
    share = harmonic.final + others.final
    given = [k >= 1, k <= SIZE]
    if pooling == "average":
        step, start, kept = wanted + where(is_best, y / k, 0), 0, pooled.so_far == k * wanted
    else:
        step, start = wanted * where(is_best, y / k, 1), 1
        kept = implies(share * k == 1, pooled.so_far == wanted)
    inverse = k * (harmonic.so_far + others.so_far) == where(k < RANK, 1, 0)
    return _over_keys(
        pooling,
        gates,
        {"counted": (0, counted + is_best), "wanted": (start, step)},
        [count.so_far == counted, implies(count.final == k, inverse), kept],
        gates.terms[result] == wanted,
        given=given,
        ends=[counted == k],
    )


def _uniform(gates: PoolingSchema, pooling: Pooling) -> list[Obligation]:
    result = gates.pool_all(pooling, [gates.constant(y)])
    (pooled,) = (fold.so_far for fold in gates.folds)
    if pooling == "average":
        definition, kept = (0, wanted + y / SIZE), pooled == SIZE * wanted
    else:
        definition, kept = (1, wanted * (y / SIZE)), pooled == wanted
    name = f"{pooling} over equal scores"
    return _over_keys(name, gates, {"wanted": definition}, [kept], gates.terms[result] == wanted)


def _depth(gates: PoolingSchema, pooling: Pooling) -> Obligation:
    """That of the values is the depth when they come later than the scores by more than this."""
    late = 2 * FROM_SCORES[pooling]
    scores, (early, delayed) = [gates.constant(score)], (gates.constant(y) for _ in range(2))
    gates.depths[delayed] = late
    found = [gates.depths[x] for x in gates.pool(pooling, scores, [[early], [delayed]])]
    name = f"{pooling}: depth {FROM_SCORES[pooling]} from the scores, for every n"
    return Obligation(name, found == [FROM_SCORES[pooling], late + FROM_VALUES[pooling]])


def every_pooling() -> Transformer:
    net = Builder(name="a head of each hard pooling")
    s, value = net.input("s"), net.input("y")
    heads = [net.attend(x, value=value, query=[1], key=[s], pooling=x) for x in HARD]
    uniform = [net.attend(f"uniform {x}", value=value, pooling=x) for x in HARD]
    return net.output(*heads, *uniform)


def _obligations(schema: type[PoolingSchema], short: Claim) -> Iterator[Obligation | Claim]:
    yield short.described(name=f"the model's own poolings, on up to {_SHORT[-1]} keys")
    yield from _maximal(schema())
    for pooling in HARD:
        if pooling in ("leftmost", "rightmost"):
            yield from _picking(schema(), pooling)
        else:
            yield from (*_sharing(schema(), pooling), *_uniform(schema(), pooling))
        yield _depth(schema(), pooling)


def poolings_compile(schema: type[PoolingSchema] = PoolingSchema) -> Argument:
    short = Compilation(every_pooling(), length=_SHORT)
    depths = ", ".join(f"{FROM_SCORES[pooling]} for {pooling}" for pooling in HARD)
    about = About(
        "poolings_compile",
        "For every number n of keys, the gates compiled for a hard pooling equal it, at a depth "
        f"from the scores that does not depend on n: {depths}.",
        inputs="all real scores and values, ties included",
    )
    return Argument(about, lambda: _obligations(schema, short), bounded=short)


CLAIMS = [entry(poolings_compile(), "upper-bound-all-lengths", "the upper bound")]
