"""From a RASP program to a hard-attention model, for words of any length.

A variable is a list of cases: a Python value, or an unknown number, each under a condition.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import product
from random import Random
from typing import Any, TypeAlias

from attnproof.models.errors import InputError, UndefinedError
from attnproof.models.programs.rasp_graph import (
    INDICES,
    LENGTH,
    TOKENS,
    Mapped,
    Nand,
    Pooled,
    Selector,
    Variable,
    evaluated,
    identity,
    native,
    selects_in,
    variables_of,
)
from attnproof.models.programs.rasp_heads import Heads, as_key
from attnproof.models.programs.tracing import (
    RAISES,
    Unknown,
    UntraceableError,
    exactly,
    holds_unknown,
    is_number,
    moved,
    paths,
    term_of,
)
from attnproof.models.terms.functions import all_of, any_of, total, where
from attnproof.models.terms.letters import Token, check_alphabet
from attnproof.models.terms.node import Term
from attnproof.models.transformer.builder import Builder
from attnproof.models.transformer.frozen import settle
from attnproof.models.transformer.model import Transformer

Cases: TypeAlias = list[tuple[Any, Term]]

_MAX_CASES = 50_000
_SAMPLE_LENGTHS = (*range(1, 7), *range(1, 7), 9, 22)
_ALWAYS = all_of([])


def from_rasp(
    program: Any,
    alphabet: Iterable[Token],
    *,
    none: Token | None = None,
    max_length: int | None = None,
    name: str | None = None,
) -> Transformer:
    """It is undefined where the program raises, and where it gives None unless `none` stands in.

    Arithmetic on positions, counts and means is exact. With `max_length`, functions of positions
    and counts are tabulated instead, so they may be any Python.
    """
    variables, letters = variables_of(program), check_alphabet(alphabet)
    lowering = _Lowering(
        letters, name or f"{program.name} (with exact numbers for floats)", max_length
    )
    for variable in variables:
        try:
            lowering.add(variable)
        except UntraceableError as error:
            hint = "; with max_length, positions and counts are tabulated" * (max_length is None)
            raise InputError(f"{variable.name} has no formula, as {error}{hint}") from None
    model = lowering.finish(variables[-1], none)
    _compare(model, program, letters, none)
    settle(model, assumes=("the program's arithmetic is exact, where Tracr rounds to floats",))
    return model


class _Lowering:
    def __init__(self, alphabet: Sequence[Token], name: str, max_length: int | None) -> None:
        self._net, self._longest = Builder(alphabet, name=name, max_length=max_length), max_length
        self._heads = Heads(self._net)
        tests = [x > 0 for x in self._net.one_hot("tokens")]
        self._cases: dict[Variable, Cases] = {
            TOKENS: [*zip(map(native, alphabet), tests, strict=True)]
        }
        self._raises: list[Term] = []
        self._blends: list[Term] = []

    def add(self, variable: Variable) -> None:
        if variable is INDICES:
            self._cases[variable] = self._whole(self._heads.index, 0, -1)
        elif variable is LENGTH:
            self._cases[variable] = self._whole(self._heads.length, 1, 0)
        elif isinstance(variable, Mapped):
            operands = [self._cases[x] for x in variable.operands]
            if variable.operands[0] is variable.operands[-1]:
                rows = [[case] * len(operands) for case in operands[0]]
            else:
                rows = _combinations(operands)

            def apply(*xs: Any) -> Any:
                return None if any(x is None for x in xs) else variable.function(*xs)

            results, raises = self._applied(apply, rows)
            self._cases[variable] = _merged(results)
            self._raises += raises
        elif isinstance(variable, Pooled):
            self._cases[variable] = (
                self._mean(variable) if variable.averaged else self._count(variable)
            )
        elif variable is not TOKENS:
            raise InputError(f"{variable.name} is a constant for one length, and so has no model")

    def finish(self, output: Variable, none: Token | None) -> Transformer:
        cases = [(none if x is None else x, test) for x, test in self._cases[output]]
        undefined = any_of([*self._raises, *(test for x, test in cases if x is None)])
        if undefined.value() is not False:
            self._net.map("defined", 1 / (1 - total([undefined])))
        cases = [(native(x), test) for x, test in cases if x is not None]
        if all(is_number(x) for x, _ in cases) and (
            not cases or holds_unknown([x for x, _ in cases])
        ):
            return self._net.output(_number(cases), at="tokens")
        scores: dict[Token, list[Term]] = {}
        for x, test in cases:
            if isinstance(x, Unknown) or not (isinstance(x, str) or is_number(x)):
                raise InputError(f"{output.name} must give only numbers, or only fixed tokens")
            scores.setdefault(x if isinstance(x, str | bool) else exactly(x), []).append(test)
        return self._net.classify({x: any_of(own) for x, own in scores.items()}, at="tokens")

    def _whole(self, number: Term, least: int, past_longest: int) -> Cases:
        if self._longest is None:
            return [(Unknown(number), _ALWAYS)]
        return [(k, number == k) for k in range(least, self._longest + past_longest + 1)]

    def _applied(
        self, function: Callable[..., Any], rows: Iterable[Sequence[tuple[Any, Term]]]
    ) -> tuple[Cases, list[Term]]:
        """The results, and the conditions under which there is none."""
        results: Cases = []
        raises = []
        for row in rows:
            arguments, given = [x for x, _ in row], all_of(test for _, test in row)
            if given.value() is False:
                continue
            try:
                found = [*paths(function, arguments, given)]
                results += [(x, test) for x, test in found if x is not RAISES]
                raises += [test for x, test in found if x is RAISES]
            except UntraceableError:
                # Tracr's compiler takes it that an aggregate of tokens never blends them.
                blended = any(
                    isinstance(x, Unknown) and x.term is blend
                    for x in arguments
                    for blend in self._blends
                )
                failed = any(x is None for x in arguments) or not holds_unknown(arguments)
                if not (blended or failed):
                    raise
                raises.append(given)
        return results, raises

    def _selects(self, selector: Selector, asked: dict[Variable, Cases]) -> Term:
        if isinstance(selector, Nand):
            return ~all_of(self._selects(part, asked) for part in selector.parts)
        keys = [(moved(x, as_key), as_key(test)) for x, test in self._cases[selector.keys]]
        queries = asked.get(selector.queries, self._cases[selector.queries])
        results, raises = self._applied(
            lambda key, query: bool(selector.predicate(key, query)), _combinations([keys, queries])
        )
        if raises and not asked:
            self._raises.append(self._heads.average("raises", any_of(raises), [])[0])
        if all(answer for answer, _ in results):
            return _ALWAYS
        return any_of(test for answer, test in results if answer)

    def _count(self, pool: Pooled) -> Cases:
        selects, heads = self._selects(pool.selector, {}), self._heads
        rows: list[dict[Variable, Cases]] = [{}]
        tests = [_ALWAYS]
        queries = [*dict.fromkeys(x.queries for x in selects_in(pool.selector))]
        listed = [x for x in queries if not holds_unknown([v for v, _ in self._cases[x]])]
        if heads.reads_query(selects) and len(listed) == 1 and self._longest is None:
            # One uniform head for each value of the query, if that leaves it nothing to read.
            each = [{listed[0]: [(x, _ALWAYS)]} for x, _ in self._cases[listed[0]]]
            if not any(heads.reads_query(self._selects(pool.selector, x)) for x in each):
                rows, tests = each, [test for _, test in self._cases[listed[0]]]
        counts = [
            heads.count(pool.name, self._selects(pool.selector, x) if x else selects) for x in rows
        ]
        count = total(where(test, x, 0) for test, x in zip(tests, counts, strict=True))
        return self._whole(count, 0, 0)

    def _mean(self, pool: Pooled) -> Cases:
        assert pool.averaged is not None
        selects, cases = self._selects(pool.selector, {}), self._cases[pool.averaged]
        single = self._heads.picks_one(selects)
        numbers = [(x, test) for x, test in cases if is_number(x)]
        if any(holds_unknown(x) and not is_number(x) for x, _ in cases):
            raise UntraceableError("it aggregates a tuple with a position or a count in it")
        as_number = pool.numerical or holds_unknown([x for x, _ in numbers])
        kept = [(x, test) for x, test in cases if not (as_number and is_number(x))]
        values = [total([test]) for _, test in kept]
        with_mean = bool(numbers) and (as_number or not single)
        values += [_number(numbers)] * with_mean
        found, means = self._heads.average(pool.name, selects, values)
        shares = [(x, share) for (x, _), share in zip(kept, means, strict=False)]
        result = [(x, found & (share > 0 if single else share == 1)) for x, share in shares]
        others = total(share for x, share in shares if not is_number(x))
        blends = found & ~any_of(test for _, test in result)
        if with_mean:
            mean = Unknown(means[-1])
            self._blends += [] if as_number else [mean.term, as_key(mean.term)]
            result.append((mean, blends & (others == 0)))
        if not single and not all(is_number(x) for x, _ in shares):
            several = self._heads.count(pool.name, selects) > 1
            self._raises.append(several & (others != 0))
        return _merged([*result, (pool.default, ~found)])


def _combinations(operands: Sequence[Cases]) -> list[Any]:
    if math.prod(map(len, operands)) > _MAX_CASES:
        raise InputError(f"one step of the program has over {_MAX_CASES:,} cases")
    return list(product(*operands))


def _number(cases: Cases) -> Term:
    return total(where(test, term_of(x), 0) for x, test in cases)


def _merged(cases: Cases) -> Cases:
    cases = [(x, test) for x, test in cases if test.value() is not False]
    unknown = [(x, test) for x, test in cases if isinstance(x, Unknown)]
    merged = [(x, test) for x, test in cases if holds_unknown(x) and not isinstance(x, Unknown)]
    if len(unknown) > 1:
        unknown = [(Unknown(_number(unknown)), any_of(test for _, test in unknown))]
    fixed: dict[Hashable, tuple[Any, list[Term]]] = {}
    for x, test in cases:
        if not holds_unknown(x):
            try:
                fixed.setdefault(identity(x), (x, []))[1].append(test)
            except TypeError:
                raise UntraceableError(f"it gives a {type(x).__name__}") from None
    merged += [*unknown, *((x, any_of(tests)) for x, tests in fixed.values())]
    return [(merged[0][0], _ALWAYS)] if len(merged) == 1 else merged


def _compare(model: Transformer, program: Any, alphabet: Sequence[Token], none: Any) -> None:
    """A function may notice that it is traced, say through `isinstance`, or rely on rounding."""
    random = Random(0)
    for length in (min(n, model.max_length or n) for n in _SAMPLE_LENGTHS):
        word = random.choices(alphabet, k=length)
        try:
            wanted = [none if x is None else x for x in evaluated(program, word)]
        except Exception:  # the program itself raises on this word
            continue
        try:
            got = model(word)
        except UndefinedError:
            continue
        if not all(map(_alike, got, wanted)):
            raise InputError(
                f"the model gives {list(got)} on {word}, but the program {wanted}. Does a function "
                "test the type of a position, a count or a mean, or rely on how floats round?"
            )


def _alike(got: Any, wanted: Any) -> bool:
    if isinstance(got, str) or isinstance(wanted, str | None):
        return bool(got == wanted)
    return math.isclose(got, wanted, rel_tol=1e-9, abs_tol=1e-9)
