import pytest

from attnproof.models import construction, load

SCHEMES = ["strassen-222", "smirnov-333", "alphatensor-444", "alphaevolve-245", "plinopt-444"]
AIGER = ["c17.aig", "c432.aig", "c499.aig", "c1355.aig", "ctrl.aig", "halfadder.aag"]
OTHERS = ["alphatensor-mod2-444", "plinopt-444-L", "plinopt-444-R", "plinopt-444-P"]


@pytest.fixture
def circuits(shared):
    return shared / "corpus" / "circuits"


@pytest.mark.parametrize("name", SCHEMES)
def test_fast_products_equal_the_schoolbook_one(cli, circuits, name):
    schoolbook = circuits / f"schoolbook-{name[-3:]}.slp"
    assert cli("equiv", circuits / f"{name}.slp", schoolbook).status == 0


@pytest.mark.parametrize(
    "pair", [("alphatensor-mod2-444.slp", "schoolbook-444.slp"), ("c499.aig", "c1355.aig")]
)
def test_unequal_circuits_are_refuted(cli, circuits, pair):
    assert cli("equiv", *(circuits / name for name in pair)).status == 1


@pytest.mark.parametrize("name", [*AIGER, *(f"{name}.slp" for name in SCHEMES + OTHERS)])
def test_each_circuit_is_simulated(cli, circuits, name):
    assert cli("simulate", circuits / name).status == 0


@pytest.mark.parametrize("name", ["strassen-222.slp", "c17.aig"])
def test_one_round_too_few_is_refuted(cli, circuits, name):
    depth = construction("s9").fit(load(circuits / name)).depth
    assert cli("simulate", circuits / name, "--rounds", depth - 1).status == 1


@pytest.mark.parametrize(("name", "cause"), [("toggle.aag", "latch"), ("empty.aag", "no outputs")])
def test_refused_files(cli, circuits, name, cause):
    outcome = cli("simulate", circuits / name)
    assert outcome.status == 2
    assert f"{name}:1: " in outcome.err
    assert cause in outcome.err
