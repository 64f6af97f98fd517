from pathlib import Path

from attnproof.models import Builder, save


def save_majority(finish):
    net = Builder([0, 1])
    lead = net.attend("lead", value=net.embed("side", {0: -1, 1: 1}), pooling="softmax")
    save(finish(net, lead), "m.json")


def test_a_report_is_drawn_where_no_length_has_a_margin(cli):
    save_majority(lambda net, lead: net.positive(lead))
    outcome = cli("precision", "m.json", "--spec", "majority", "--size", 2, "--report", "p.html")
    assert outcome.status == 0
    assert "mantissa bits needed" in Path("p.html").read_text()


def test_a_condition_is_given_no_margin(cli):
    save_majority(lambda net, lead: net.accept(lead > 0))
    Path("spec.py").write_text("def more(w):\n    return 2 * sum(w) > len(w)\n")
    result = cli("precision", "m.json", "--spec", "spec.py::more", "--size", 3, "--json").result
    assert [(row["verdict"], row["margin"]) for row in result["lengths"]] == [("proved", None)]
    checked = cli("check", "m.json", "--spec", "spec.py::more", "--size", 3, "--json").result
    assert [(row["verdict"], row["margin"]) for row in checked["sizes"]] == [("proved", None)]
