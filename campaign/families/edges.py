"""The steps before any method: loading Python, importing, saving and reading files again.

Each oracle works from what went in, so a step that changes the meaning shows as a false finding.
"""

import operator
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

from attnproof.models import Builder, InputError, all_of, any_of, load, save, variable
from attnproof.models.circuits.plain import gate_values
from attnproof.verify import (
    About,
    Argument,
    CircuitEquivalence,
    Claim,
    Conformance,
    ModelEquivalence,
    Obligation,
    claim,
    integers,
    prove,
    words,
)
from attnproof.verify.claims.quantified import QuantifiedLemma
from attnproof.verify.cli.targets import find_claims
from attnproof.verify.problems.problem import Point
from campaign.brute import agreement, answers, holds_if, worst
from campaign.case import TINY, Case, Input, Status, inputs_of
from campaign.circuits import mutated, random_circuit
from campaign.setting import random_setting
from campaign.transformers import mutant

_IMPORTS = {
    "sizes.py": "from sizes import limit",
    "tools/sizes.py": "from tools.sizes import limit",
    "queue.py": "from queue import limit",  # named like a module that is loaded already
}
_CLAIM_FILE = """\
from attnproof.verify import claim, words
{early}
@claim(w=words("ab", length=3))
def few(w):
    {late}
    return w.count("a") <= limit
"""


def neighbours(random: Random) -> Case:
    """Three files read a neighbour of one name. The claim is that of any one of them."""
    (module, line), late = random.choice([*_IMPORTS.items()]), random.random() < 0.5
    folder, limits = TemporaryDirectory(), [random.randint(2, 3) for _ in range(3)]
    claims: list[Claim] = []
    for k, limit in enumerate(limits):
        home = Path(folder.name, str(k))
        (home / module).parent.mkdir(parents=True)
        (home / module).write_text(f"limit = {limit}")
        (home / "c.py").write_text(_CLAIM_FILE.format(early=line * (not late), late=line * late))
        claims += find_claims(str(home / "c.py"))
    chosen = random.randrange(len(claims))

    @contextmanager
    def surroundings() -> Iterator[None]:
        with folder, claims[chosen].in_use():
            yield

    def judge(point: Point) -> Status:
        return holds_if(point.count(0) <= limits[chosen])

    with claims[chosen].in_use():
        problem = claims[chosen].problem({"length": 3})
    features = {"late import" if late else "early import"}
    return Case(problem, inputs_of(problem, random, 0), features, judge, surroundings)


def live_import(random: Random) -> Case:
    """A torch module whose `forward` has a planted difference. A refused import is made plain."""
    if find_spec("torch") is None:
        return reloaded_model(random)
    from campaign.torch_modules import PLANTS, random_module

    module, length = random_module(random), random.randint(2, 4)
    plain = {w: module.label(w) for w in product(range(2), repeat=length)}
    module.plant, module.from_length, model = random.choice(PLANTS), length, None
    with suppress(InputError):
        model = module.imported()
    features = {f"planted {module.plant}", "import refused" if model is None else "import taken"}
    if model is None:
        module.plant = "nothing"
        model = module.imported()

    def judge(point: Point) -> Status:
        return "unsure" if module.is_close(point) else holds_if(module.label(point) == plain[point])

    problem = Conformance(model, lambda w: plain[tuple(w)]).problem({"length": length})
    return Case(problem, inputs_of(problem, random, 0), features, judge)


def _reloaded(subject: Any, suffix: str) -> Any:
    with TemporaryDirectory() as folder:
        save(subject, Path(folder, f"saved{suffix}"))
        return load(Path(folder, f"saved{suffix}"))


def reloaded_model(random: Random) -> Case:
    """A model against what comes back from the file of itself, or of a mutant."""
    setting = random_setting(random)
    first = setting.read_as(random.choice(("accept", "positive", "argmax")))
    second = mutant(random, first) if random.random() < 0.5 else first

    def judge(point: Point) -> Status:
        rows = zip(setting.scores(first, point), setting.scores(second, point), strict=True)
        return worst(
            agreement("label", answers(first.readout, a), answers(second.readout, b), 0)
            for a, b in rows
        )

    other = _reloaded(replace(second, name="other"), ".json")
    return setting.case(ModelEquivalence(first, other, inputs=setting.space), first, judge)


def reloaded_circuit(random: Random) -> Case:
    left = random_circuit(random, 5, sign=random.random() < 0.4, boolean=random.random() < 0.4)
    right = mutated(random, left, random.choice(TINY)) if random.random() < 0.5 else left
    suffix = random.choice((".slp", ".json", ".graphml"))

    def judge(point: Point) -> Status:
        a, b = ([gate_values(c, point)[g] for _, g in c.outputs] for c in (left, right))
        return holds_if(a == b)

    problem = CircuitEquivalence(left, _reloaded(right, suffix)).problem({})
    return Case(problem, inputs_of(problem, random, 12), {f"saved as {suffix}"}, judge)


def quantified_lemma(random: Random) -> Case:
    """In every ordered sequence of any length between two bounds, some or all entries are small."""
    top, floor, order = random.randint(1, 3), random.randint(0, 3), random.choice(("<", "<="))
    quantifier, link = random.choice((("forall", "=>"), ("exists", "and")))
    shortest = random.randint(1, 3 if order == "<=" else 2)
    premises = (
        f"(declare-fun f (Int) Int) (declare-const n Int) (assert (>= n {shortest}))\n"
        f"(assert (forall ((k Int)) (=> (and (<= 0 k) (< k n)) (<= 0 (f k) {top}))))\n"
        "(assert (forall ((i Int) (j Int)) "
        f"(=> (and (<= 0 i) (< i j) (< j n)) ({order} (f i) (f j)))))\n"
    )
    conclusion = f"({quantifier} ((k Int)) ({link} (and (<= 0 k) (< k n)) (<= (f k) {floor})))"
    lemma = QuantifiedLemma("small", f"{premises}(assert (not {conclusion}))", premises)

    @claim(xs=integers(0, top, length=3))
    def bounded(xs: Any) -> Any:
        ordered = all_of(map(operator.lt if order == "<" else operator.le, xs[:-1], xs[1:]))
        return ~ordered | (all_of if quantifier == "forall" else any_of)(x <= floor for x in xs)

    problems = (bounded.problem({"length": n}) for n in range(shortest, 4))
    inputs: list[Input] = [x for problem in problems for x in inputs_of(problem, random, 0)]
    return Case(lemma.problem({}), inputs, ())


def shortest_witness(random: Random) -> Case:
    """A claim that fails at a few lengths, alone or as the bounded form of an argument."""
    net, least, period = Builder("ab"), random.randint(1, 5), random.randint(1, 3)
    length = net.length("n")
    count = net.attend("share", value=net.embed("a", {"a": 1})) * length
    model = net.accept((count < least) | (length % period != 0))
    stated: Claim = claim(w=words("ab", length=range(1, 10)))(lambda w: model(w))
    shortest, problem = -(-least // period) * period, stated.problem({"length": 3})
    features = set()
    if random.random() < 0.5:
        features.add("witness of an argument")
        stated = Argument(About("wrong"), [Obligation("off", variable("k") > 0)], bounded=stated)

    def audit() -> str | None:
        witness = prove(stated, jobs=1).witness
        right = witness and witness.shortest and len(witness.input) == shortest
        return None if right else f"the shortest has length {shortest}, and found was {witness}"

    return Case(problem, inputs_of(problem, random, 0), features, audit=audit)
