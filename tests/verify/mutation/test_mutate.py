from itertools import islice
from pathlib import Path

import cloudpickle
from hypothesis import given, settings
from support.brackets import BROKEN, RIGHT, defined_by

from attnproof.models import Builder, Relay, construction, parse_slp
from attnproof.models.formats.model_json import fingerprint
from attnproof.verify import (
    About,
    Claim,
    Conformance,
    Simulation,
    claim,
    mutants,
    mutate,
    prove,
    requires,
    words,
)
from attnproof.verify.mutation import KINDS, models_of, with_model
from attnproof.verify.strategies import transformers


def outcomes(result):
    return {(t.mutant.place, t.mutant.change): t.outcome for t in result.trials}


def test_needed_and_needless_parts_are_told_apart():
    names = defined_by(RIGHT)
    before = fingerprint(names["dyck"])
    audited = requires(layers=2)(names["recognises_dyck"])
    result = mutate(audited, "1..2", kinds=["operation", "layer"], jobs=1)
    found = outcomes(result)
    assert found["read-out", "condition (owed == 0) dropped"] == "caught"
    assert found["layer 2", "removed"] == "caught"
    assert found["read-out", "== made ≤ in (owed == 0)"] == "survived"  # it is never negative
    for trial in result.trials:
        if trial.outcome == "caught":
            word = trial.verdict.witness.input
            assert trial.mutant.model(word) != names["dyck"](word)
    assert fingerprint(names["dyck"]) == before


def test_a_weak_claim_is_exposed():
    dyck = defined_by(RIGHT)["dyck"]

    @claim(w=words("()", length=1))
    def rejects_one_bracket(w):
        return ~dyck(w)

    found = outcomes(mutate(rejects_one_bracket, kinds=["layer"], jobs=1))
    assert found["layer 2", "removed"] == "survived"


class Family(Claim):
    def __init__(self, build):
        self.about, self.sizes, self.build = About("family"), {"length": [2]}, build

    def problem(self, size):
        return Conformance(self.build(size["length"]), "parity").problem(size)


def test_models_are_swapped_in_every_kind_of_claim():
    @claim(w=words((0, 1), length=2))
    def builds_its_own(w):
        return construction("two-layer")(w) == (w[0] != w[1])

    @claim(w=words((0, 1), length=2), plain=True)
    def in_plain_python(w):
        return construction("two-layer")(w) == sum(w) % 2

    for stated in (
        builds_its_own,
        in_plain_python,
        Family(lambda length: construction("two-layer")),
        Conformance(construction("two-layer"), "parity", length=2),
        Simulation(parse_slp("z := x*y + x"), construction("s9")),
    ):
        (model,) = models_of(stated, stated.instances()[0])
        silenced = next(m for m in mutants(model, kinds=["head"]) if "removed" in m.change)
        changed = with_model(stated, model, silenced.model)
        assert prove(cloudpickle.loads(cloudpickle.dumps(changed)), jobs=1).refuted
        assert prove(stated, jobs=1).proved


@settings(max_examples=8)
@given(transformers(undefined=True))
def test_mutants_of_any_model_are_distinct_and_a_sample_is_seeded(model):
    def sample(seed):
        return [fingerprint(m.model) for m in islice(mutants(model, seed=seed), 25)]

    digests = sample(1)
    assert len({fingerprint(model), *digests}) == len(digests) + 1 > 5
    assert digests == sample(1) != sample(2)


def test_every_kind_of_change_occurs_and_relays_stay_valid():
    assert {m.kind for m in islice(mutants(construction("s9").round, seed=0), 6)} == set(KINDS)
    net = Builder()
    model = net.output(net.preisach("h", signal=net.input("u"), relays=[Relay(1, 0)]))
    changes = {mutant.change for mutant in mutants(model)}
    assert {"alpha 1 → 2", "never turns off", "weight 1 → -1"} <= changes
    assert "beta 0 → 1" not in changes


def test_the_command(cli):
    Path("right.py").write_text(RIGHT)
    Path("broken.py").write_text(BROKEN)
    Path("a.slp").write_text("z := x")
    common = ("--size", "1..2", "--jobs", 1)
    sampled = cli("mutate", "right.py", *common, "--limit", 4, "--json", "--report", "m.md")
    result = sampled.result
    assert (sampled.status, result["verdict"], len(result["mutants"])) == (0, "proved", 4)
    assert result["caught"] + result["survived"] == 4
    assert "4 mutants" in Path("m.md").read_text()
    strict = cli("mutate", "right.py", "--size", 1, "--kind", "layer", "--strict")
    assert (strict.status, "survived" in strict.out) == (1, True)
    refuted = cli("mutate", "broken.py", *common, "--json")
    assert (refuted.status, refuted.result["mutants"]) == (1, [])
    assert "nothing to mutate" in cli("mutate", "equiv", "a.slp", "a.slp").err
