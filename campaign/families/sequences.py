"""Claims about a model's outputs, made from its own table so that they are true or barely false."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from random import Random
from typing import Any

from flint import fmpq

from attnproof.models import Transformer, all_of
from attnproof.models.replay.terms import enter
from attnproof.models.transformer.model import ReadoutKind
from attnproof.verify import Conformance, ModelEquivalence, Spec, assume, claim
from attnproof.verify.problems.problem import Point
from campaign.brute import agreement, answers, holds_if, is_above, rough, tabulate, worst
from campaign.case import TINY, Case, Status
from campaign.setting import Setting, looked_up, random_setting
from campaign.transformers import mutant, restated, with_needle

_KINDS: tuple[ReadoutKind, ...] = ("value", "accept", "positive", "argmax", "argmax")
_FAR = 10**6


def bound(random: Random) -> Case:
    """A score, or the difference of two, stays below a bound that one input almost reaches."""
    setting = random_setting(random)
    original, sign = setting.read_as("value"), random.choice((1, -1))
    place = random.randrange(len(original.read_positions(setting.length)))
    twice, strict = random.random() < 0.2, random.random() < 0.5
    key, index = setting.key(random.choice(("nothing", "counts", "word"))), setting.key("word")

    inner = setting.rewriter() if setting.of_words and random.random() < 0.08 else None
    setting.features |= set() if inner is None else {"one model reading another"}

    def quantity(score: Callable[[Sequence[Any]], Any], w: Sequence[Any]) -> Any:
        return sign * (score(w) - score(w[::-1]) if twice else score(w))

    def value(model: Transformer, point: Point) -> Any:
        def score(w: Sequence[Any]) -> Any:
            read = w if inner is None else setting.rewritten(inner, w)
            return setting.runs.scores(model, read)[place][0]

        return quantity(score, setting.word(point))

    exact = all(isinstance(x, fmpq) for x in _table(setting, value, original).values())
    table = _table(setting, lambda model, point: rough(value(model, point)), original)
    barred: set[int] = set()
    ceiling = None
    if (style := random.random()) < 0.2:
        # The assumption leaves out the inputs with no value, and the one with the greatest.
        left_out = {*setting.points} - {*sorted(table, key=table.__getitem__)[:-1]}
        barred = {index(setting.word(point)) for point in left_out}
        table = {point: x for point, x in table.items() if point not in left_out}
        setting.features.add("assumption")
    elif style < 0.3 and table:
        ceiling = max(table.values()) - setting.gap(exact)
        table = {point: x for point, x in table.items() if x < ceiling}
        setting.features.add("assumption on an output")
    tops: dict[int, Fraction] = {}
    for point in sorted(table, key=table.__getitem__):
        tops[key(setting.word(point))] = table[point]
    tight, slack = random.choice([*tops] or [0]), random.choice(TINY[:3])
    limits = {k: x + (setting.gap(exact) if k == tight else slack) for k, x in tops.items()}
    default = max(limits.values(), default=Fraction(0))
    model = setting.perhaps_mutated(original)

    def symbolic_score(w: Sequence[Any]) -> Any:
        output = model(w if inner is None else inner(w))
        return output[place] if model.readout.per_position else output

    def stays_below(w: Sequence[Any]) -> Any:
        x, limit = quantity(symbolic_score, w), looked_up(key(w), limits, default)
        if barred:
            assume(all_of(index(w) != k for k in sorted(barred)))
        if ceiling is not None:
            assume(x < ceiling)
        return x < limit if strict else x <= limit

    def judge(point: Point) -> Status:
        w = setting.word(point)
        # With one token the two calls cancel, so the assumption reads no output and needs none.
        cancels = twice and len(w) == 1 and ceiling is not None and ceiling <= 0
        if index(w) in barred or cancels:
            return "excluded"
        x, limit = value(model, point), enter(limits.get(key(w), default))
        if ceiling is not None and not is_above(enter(ceiling) - x):
            return "excluded"
        return holds_if(is_above(limit - x) if strict else not is_above(x - limit))

    return setting.case(claim(w=setting.space)(stays_below), model, judge)


def _table(
    setting: Setting, function: Callable[[Transformer, Point], Any], model: Transformer
) -> dict[Point, Any]:
    return tabulate(lambda point: function(model, point), setting.points)


def specification(random: Random) -> Case:
    """The model meets a table of its own outputs, in which one entry may be wrong."""
    setting = random_setting(random, only_words=True)
    original = setting.read_as(random.choice(_KINDS))
    readout = original.readout
    # A table by counts is right only if the model really ignores the order.
    by_counts = "symmetric model" in setting.features and not readout.per_position
    key = setting.key("counts" if by_counts and random.random() < 0.7 else "word")

    def outputs(model: Transformer, point: Point) -> list[list[Any]]:
        return [answers(readout, row) for row in setting.scores(model, point)]

    def stated(model: Transformer, point: Point) -> list[Any]:
        chosen = [random.choice(options) for options in outputs(model, point)]
        return [rough(x) for x in chosen] if readout.kind == "value" else chosen

    places = range(len(original.read_positions(setting.length)))
    usual: Any = {"argmax": (*readout.labels, 0)[0], "accept": False}.get(readout.kind, 0)
    rows = {key(setting.word(p)): row for p, row in _table(setting, stated, original).items()}
    columns = [{k: row[i] for k, row in rows.items()} for i in places]
    column, entry = random.choice(columns), random.choice([*rows] or [0])
    tolerance, old = Fraction(0), column.get(entry, usual)
    if readout.kind == "value":
        results = _table(setting, outputs, original).values()
        exact = all(isinstance(x, fmpq) for row in results for (x,) in row)
        tolerance = random.choice((*TINY[:3], *[Fraction(0)] * 3 * exact))
        error = max(tolerance - setting.gap(exact), Fraction(0))
        column[entry] = old + random.choice((error, -error))
    elif random.random() < 0.25:
        choices = readout.labels or ((False, True) if readout.kind == "accept" else (0, 1))
        column[entry] = random.choice([x for x in choices if x != old])
    free = random.choice(places) if len(places) > 1 and random.random() < 0.2 else None
    model = setting.perhaps_mutated(original)

    def wanted(w: Sequence[Any], look: Callable[..., Any]) -> list[Any]:
        own = key(w)
        return [None if i == free else look(own, columns[i], usual) for i in places]

    def plainly(w: Sequence[Any]) -> list[Any]:
        return wanted(w, lambda k, table, default: table.get(k, default))

    def shaped(items: list[Any]) -> Any:
        return items if readout.per_position else items[0]

    def judge(point: Point) -> Status:
        pairs = zip(setting.scores(model, point), plainly(setting.word(point)), strict=True)
        return worst(
            agreement(readout.kind, answers(readout, row), [enter(x)], enter(tolerance))
            if readout.kind == "value"
            else agreement(readout.kind, answers(readout, row), [x], 0)
            for row, x in pairs
            if x is not None
        )

    def gives_the_table(w: Sequence[Any]) -> Any:
        given = model(w) if readout.per_position else [model(w)]
        pairs = zip(given, wanted(w, looked_up), strict=True)
        return all_of(output == x for output, x in pairs if x is not None)

    form = random.choice(("symbolic", "symbolic", "plain", "function"))
    if form == "function" and readout.kind != "value":
        stated_as = claim(w=setting.space, plain=random.random() < 0.2)
        return setting.case(stated_as(gives_the_table), model, judge)
    setting.features |= {"plain Python specification"} if form == "plain" else set()
    symbolic = None if form == "plain" else lambda w: shaped(wanted(w, looked_up))
    spec = Spec("table", lambda w: shaped(plainly(w)), symbolic)
    conformance = Conformance(model, spec, tolerance=tolerance, length=setting.length)
    return setting.case(conformance, model, judge)


def model_equivalence(random: Random) -> Case:
    """A model equals a restatement, a mutant, or a copy that differs on one input."""
    setting = random_setting(random)
    first = setting.read_as(random.choice(("value", *_KINDS)))
    kind, change = first.readout.kind, random.choice(("restated", "mutant", "needle"))
    second = mutant(random, first) if change == "mutant" else restated(first)
    if change == "needle":
        amount = random.choice((1, -1)) * random.choice((*TINY, Fraction(_FAR)))
        second = with_needle(first, setting.word(random.choice(setting.points)), amount)
    setting.features.add({"needle": "one input changed"}.get(change, change))
    second = replace(second, name="other")

    def rows(point: Point) -> list[tuple[list[Any], list[Any]]]:
        return list(zip(setting.scores(first, point), setting.scores(second, point), strict=True))

    tolerance = Fraction(0)
    if kind == "value":
        gaps = tabulate(lambda p: [a[0] - b[0] for a, b in rows(p)], setting.points)
        exact = all(isinstance(x, fmpq) for row in gaps.values() for x in row)
        if not exact or random.random() < 0.3:
            sizes = tabulate(lambda p: max(abs(rough(x)) for x in gaps[p]), gaps)
            tolerance = abs(max(sizes.values(), default=Fraction(0)) + setting.gap(exact))

    def judge(point: Point) -> Status:
        return worst(
            agreement(kind, answers(first.readout, a), answers(second.readout, b), enter(tolerance))
            for a, b in rows(point)
        )

    equivalence = ModelEquivalence(first, second, tolerance=tolerance, inputs=setting.space)
    return setting.case(equivalence, first, judge)
