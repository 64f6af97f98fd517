from fractions import Fraction

from attnproof.models import Builder, save
from attnproof.verify.cli.targets import catalogue


def test_a_model_in_a_python_file(cli, root):
    file = root / "examples" / "dyck1.py"
    facts = cli("show", file, "--json").result
    assert facts == cli("show", f"{file}::dyck1", "--json").result
    assert (facts["layers"], facts["masks"], facts["activations"]) == (2, ["causal"], ["relu"])
    assert facts["complexity_class"] == "FSAC0[sign]"
    assert "head surplus: average of bracket (uniform; causal)" in cli("show", file).out


def test_a_simulator(cli):
    facts = cli("show", "s9", "--json").result
    assert (facts["kind"], facts["width"], facts["fan_ins"]["product"]) == ("simulator", 9, [2])


def test_a_circuit_with_a_picture(cli, tmp_path):
    (tmp_path / "c.slp").write_text("input x, y; z := sign(x*y*y) + x; output z")
    facts = cli("show", "c.slp", "--json", "--report", "c.html").result
    assert (facts["depth"], facts["complexity_class"]) == (3, "FAC0[sign]")
    assert "<svg" in (tmp_path / "c.html").read_text()


def test_a_weights_folder(cli, shared):
    facts = cli("show", shared / "corpus" / "weights" / "ndnlp-parity-layernorm", "--json").result
    assert (facts["pooling"], facts["complexity_class"]) == (["softmax"], None)
    assert (facts["layer_norm"], facts["length_dependent"], facts["bilinear"]) == (True,) * 3
    assert not facts["multiplies"]


def test_names_stay_text(cli, tmp_path):
    net = Builder("ab", name="<b>\x1b[2J")
    save(net.output(net.attend("<i>\n", value=net.embed("x", {"a": 1}))), tmp_path / "m.json")
    outcome = cli("show", "m.json", "--report", "m.html")
    assert (outcome.status, "\x1b" in outcome.out) == (0, False)
    assert "<i>" not in (tmp_path / "m.html").read_text()


def test_a_file_with_several_models_or_none(cli, tmp_path):
    head = "from attnproof.models import Builder\nnet = Builder()\nx = net.input('x')\n"
    (tmp_path / "two.py").write_text(head + "a, b = net.output(x), net.output(-x)\n")
    (tmp_path / "none.py").write_text(head)
    assert len(cli("show", "two.py", "--json").results) == 2
    assert "name one, as in ::a" in cli("run", "two.py", "1").err
    assert [cli("show", name).status for name in ("none.py", "absent.py", "absent")] == [2, 2, 2]


def test_a_fractional_token_may_be_typed_as_a_decimal(cli, tmp_path):
    tokens = [Fraction(1, 2), Fraction(-1, 10)]
    net = Builder(alphabet=tokens)
    save(net.output(net.embed("x", {t: t for t in tokens}), at="tokens"), tmp_path / "m.json")
    assert cli("run", "m.json", "0.5,-0.1,1/2", "--json").result["output"] == [
        "1/2",
        "-1/10",
        "1/2",
    ]
    assert cli("run", "m.json", "0.25").status == 2


def test_the_list_has_every_catalogue_entry(cli, root):
    entries = cli("list", "--json").results
    assert [entry["claim"] for entry in entries] == [claim.name for claim in catalogue()]
    assert entries
    assert all(entry["statement"] and entry["source"] for entry in entries)
    assert "::recognises_majority  (all sizes)" in cli("list", root / "examples/majority.py").out
    assert cli("list", "nothing").status == 2


def test_a_mistyped_name_is_answered_with_the_near_ones(cli, root):
    assert "did you mean parity/four-layer or" in cli("prove", "parity/fourlayer").err
    assert "did you mean circuits?" in cli("prove", "circuit").err
    assert "it has ['majority']" in cli("show", f"{root}/examples/majority.py::modle").err


def test_the_help_gives_each_summary_whole(cli):
    assert "..." not in cli("--help").out.partition("Commands:")[2]
