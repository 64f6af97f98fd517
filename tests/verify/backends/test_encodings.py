"""Every exact encoding against brute force on the plain executor."""

from fractions import Fraction
from itertools import product
from random import Random

import pytest

from attnproof.models import (
    OFFSET,
    Builder,
    UndefinedError,
    all_of,
    any_of,
    at_key,
    implies,
    relu,
    sign,
    sqrt,
    total,
    variable,
    where,
)
from attnproof.models.domains.symbolic import Symbolic
from attnproof.models.replay import transformer as plain
from attnproof.models.replay.terms import enter, evaluator
from attnproof.models.run.semantics import execute
from attnproof.models.terms.node import lift
from attnproof.verify import assume, claim, integers, prove, words
from attnproof.verify.backends.case_splitting import CaseRewriter
from attnproof.verify.backends.diagram_terms import TermDiagrams
from attnproof.verify.engine.portfolio import decide
from attnproof.verify.problems.problem import Variable
from attnproof.verify.runtime.settings import Settings
from attnproof.verify.runtime.work import Work

VARIABLES = [
    Variable(f"x{k}", low, high, integer=True)
    for k, (low, high) in enumerate([(0, 1), (-1, 1), (0, 1), (2, 4), (0, 1), (0, 1)])
]
POINTS = [
    {v.name: x for v, x in zip(VARIABLES, point, strict=True)}
    for point in product(*(v.values for v in VARIABLES))
]


def random_conditions(random):
    numbers = [v.term for v in VARIABLES]
    conditions = [x == v.lower for x, v in zip(numbers, VARIABLES, strict=True)]
    x, c = (lambda: random.choice(numbers)), (lambda: random.choice(conditions))

    def weight():
        return Fraction(random.randint(-3, 3), random.choice([1, 1, 2, 3]))

    steps = [
        lambda: total(weight() * x() for _ in range(random.randint(2, 7))) + weight(),
        lambda: total(c() for _ in range(6)),
        lambda: total(relu(x()) / k for k in range(1, 6)) * random.choice([1, -1]),
        lambda: x() * x(),
        lambda: where(c(), x(), x()),
        lambda: relu(x() - x()),
        lambda: sign(x() + weight()),
        lambda: total(weight() * x() for _ in range(6)) % random.choice([2, 3, Fraction(3, 2)]),
        lambda: 1 / (x() + weight()),
        lambda: sqrt((y := x()) * y),
    ]
    for _ in range(9):
        numbers.append(random.choice(steps)())
        new = numbers[-1]
        conditions += [new == 0, new > 0, new <= x(), (new == x()) ^ c(), c() & ~c() | (new < 1)]
    return conditions[len(VARIABLES) :]


def truth_table(condition):
    """None where it is undefined."""
    evaluate = evaluator([lift(condition)])

    def at(point):
        try:
            return evaluate({name: enter(x) for name, x in point.items()})[0]
        except UndefinedError:
            return None

    return [at(point) for point in POINTS]


def follow(terms, node, point):
    levels = {level: values.index(point[name]) for name, (level, values) in terms.variables.items()}
    while children := terms.table.children[node]:
        node = children[levels[terms.table.levels[node]]]
    return node == terms.table.true


@pytest.mark.parametrize("seed", range(12))
def test_diagrams_and_cases_keep_every_truth_table(seed):
    random = Random(seed)
    terms = TermDiagrams()
    order = random.sample(range(len(VARIABLES)), len(VARIABLES))
    terms.variables = {v.name: (k, v.values) for v, k in zip(VARIABLES, order, strict=True)}
    conditions = random.sample(random_conditions(random), 10)
    # Cases are found for some variables only, so that they also meet unrestricted numbers.
    known = VARIABLES[seed % 2 :]
    rewritten = CaseRewriter(known, counting=seed % 3 > 0).rewrite([c.value() for c in conditions])
    for condition, other in zip(conditions, rewritten, strict=True):
        node = terms.build(condition).node
        for point, wanted, got in zip(
            POINTS, truth_table(condition), truth_table(other), strict=True
        ):
            assert wanted is None or wanted == got == follow(terms, node, point)


def random_model(random):
    net = Builder("abc" if random.random() < 0.3 else "ab", prefix=["#"] * random.randint(0, 1))
    pool = [net.embed(name, {t: random.randint(-1, 2) for t in "ab"}) for name in "xy"]
    pool.append(net.position("i"))
    for layer in range(2):
        x, y, z = (random.choice(pool) for _ in range(3))
        score = random.choice(
            [x * at_key(y), at_key(y), -abs(x - at_key(y)), at_key(y) + OFFSET, 0]
        )
        pooled = net.attend(
            f"head{layer}",
            value=random.choice([y, z, -y]),
            score=score,
            pooling=random.choice(["average", "average", "leftmost", "rightmost", "product"]),
            mask=random.choice([None, "causal", "strict"]),
        )
        pool += [pooled, net.map(f"act{layer}", random.choice([relu(pooled - z), pooled * x]))]
    return net, pool


@pytest.mark.parametrize("seed", range(10))
def test_symbolic_attention_matches_the_plain_executor_with_many_rivals(seed):
    random = Random(seed)
    net, pool = random_model(random)
    model = net.output(*pool[3:], at="tokens")
    space = words(model.embedding.alphabet, length=8)
    names = [variable(f"w{i}") for i in range(8)]
    rows = execute(model, space.stand_in(names), Symbolic())
    evaluate = evaluator(lift(x) for row in rows for x in row)
    for _ in range(6):
        point = [random.randrange(len(space.alphabet)) for _ in names]
        wanted = [x for row in plain.run(model, space.plain(point)) for x in row]
        assert evaluate({f"w{i}": enter(x) for i, x in enumerate(point)}) == wanted


@pytest.mark.parametrize("seed", range(16))
def test_the_methods_agree_with_enumeration(seed):
    random = Random(seed)
    net, pool = random_model(random)
    space = words(net.output(0).embedding.alphabet, length=3)
    if seed % 2:
        model = net.classify(
            {"p": pool[-1], "q": pool[-2] + Fraction(seed % 4 - 1, 7)}, at="tokens"
        )
        claims = [
            lambda w: implies(w[0] == w[1], model(w)[:2] == model(w)[1:]),
            lambda w: any_of(y == "p" for y in model(w)),
            lambda w: all_of(y == "q" for y in model(w)[1:]),
        ]
    else:
        model = net.output(pool[-2] + pool[-1])
        top = max(model(space.plain(p)) for p in product(range(len(space.alphabet)), repeat=3))
        claims = [
            lambda w: model(w) <= top,
            lambda w: model(w) < top,
            lambda w: assume(w[0] == "a") or 1 / (model(w) - top) < 0,
        ]
    for statement in claims:
        problem = claim(w=space)(statement).problem({"length": 3})
        statuses = {problem.replay(p).status for p in product(range(len(space.alphabet)), repeat=3)}
        # With both a failure and a tie to be found, either may come up.
        wanted = {{"fails": "refuted", "undecided": "unknown"}.get(s) for s in statuses} - {None}
        for method in ("diagram", "z3"):
            work = Work.start(Settings(method=method, jobs=1)).watched()
            assert decide(problem, work).status in (wanted or {"proved"}), method


def test_a_kept_diagram_is_not_used_for_other_ranges():
    def verdict(top):
        problem = claim(n=integers(0, top))(lambda n: n * n < 10).problem({})
        return decide(problem, Work.start(Settings(method="diagram"))).status

    assert [verdict(3), verdict(4), verdict(3)] == ["proved", "refuted", "proved"]


def test_diagrams_refuse_what_they_cannot_hold():
    verdict = prove(claim(n=integers(1, 3))(lambda n: sqrt(n) < 2), method="diagram")
    assert (verdict.kind, "irrational" in verdict.reason) == ("unknown", True)
    assert "256 values" in prove(claim(n=integers(0))(lambda n: n >= 0), method="diagram").reason


@pytest.mark.parametrize(("reach", "failing"), [(24, None), (18, [2, *[1] * 18, 0])])
def test_a_carry_found_by_floor_division_stays_small(reach, failing):
    net = Builder(alphabet=[0, 1, 2])
    column = net.embed("column", {1: 1, 2: 2})
    decisive = at_key(net.embed("decisive", {0: 1, 2: 1})) * (OFFSET >= -reach)  # noqa: SIM300
    made = net.embed("made", {2: 1})
    carried = net.attend("carry", value=made, score=decisive, mask="strict", pooling="rightmost")
    adder = net.output((column + carried) % 2, at="tokens")

    @claim(w=words([0, 1, 2], length=range(1, 25)))
    def adds(w):
        digits, carry = [], 0
        for both in w:
            digits.append((both + carry) % 2)
            carry = (both + carry) // 2
        return adder(w) == digits

    verdict = prove(adds, method="diagram", timeout=30)
    assert verdict.witness.input == failing if failing else verdict.proved
