import os
import re
import shutil
import subprocess
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.brackets import BROKEN, RIGHT, defined_by
from support.markup import HOSTILE, HOSTILE_SHOWN, Parsed
from support.mutants import s9_mutants
from support.weights import length_counter

from attnproof.models import Builder, Relay, UndecidedError, construction, load, parse_slp, variable
from attnproof.models.run.semantics import check_tokens
from attnproof.verify import (
    About,
    Argument,
    CircuitEquivalence,
    Conformance,
    Note,
    Obligation,
    Simulation,
    Witness,
    claim,
    integers,
    prove,
    strategies,
    words,
    write_report,
)
from attnproof.verify.problems.problem import Replay, Run
from attnproof.verify.report import counterexample
from attnproof.verify.report.blocks import Picture, Table, as_cell
from attnproof.verify.report.latex import escape as tex
from attnproof.verify.report.page import html_page
from attnproof.verify.report.terminal import render_in_full
from attnproof.verify.runtime.settings import Settings


def refuted(stated, size=None):
    verdict = prove(stated, size, jobs=1)
    assert verdict.refuted
    return verdict


def flat(blocks):
    return [x for b in blocks for x in (flat(b.blocks) if hasattr(b, "blocks") else [b])]


def shown(verdict):
    """Tables as lists of texts and pictures as markup, by title."""
    found = {}
    for block in flat(counterexample.evidence(verdict.witness)):
        if isinstance(block, Table):
            found[block.title] = found.get(block.title) or [
                [as_cell(x).text for x in r] for r in (block.columns, *block.rows)
            ]
        elif isinstance(block, Picture):
            found[block.title] = block.svg
    return found


def marked(svg):
    """The names of the nodes that are drawn as wrong."""
    return re.findall(r'stroke-width="2.5"/><text [^>]*>([^<]*)', svg)


@pytest.fixture(scope="module")
def brackets():
    return refuted(defined_by(BROKEN)["recognises_dyck"])


@pytest.fixture(scope="module")
def families(tmp_path_factory):
    net = Builder(name="pal")
    pal = net.output(net.preisach("on", signal=net.input("u"), relays=[Relay(2, 0), Relay(1, -1)]))

    @claim(u=integers(0, 1, length=2))
    def forgets(u):
        return pal(u) == pal([u[1]])

    simulator, circuit = s9_mutants()["no_rescale"]
    counter = load(length_counter(20).write(tmp_path_factory.mktemp("tracr") / "counter"))
    return {
        "circuit": refuted(Simulation(circuit, simulator)),
        "softmax": refuted(Conformance(construction("two-layer"), "majority"), 2),
        "tracr": refuted(Conformance(counter, lambda w: [len(w)] * len(w))),
        "pal": refuted(forgets),
    }


@pytest.fixture(scope="module")
def hostile():
    net = Builder(alphabet=["a", HOSTILE], name=HOSTILE)
    seen = net.embed(HOSTILE, {HOSTILE: 1})
    model = net.output(net.attend(f"{HOSTILE}!", value=seen), at="tokens")
    stated = claim(w=words(["a", HOSTILE], length=3))(lambda w: model(w) == [0, 0, 0])
    return refuted(stated.described(name=HOSTILE, statement="- α ≤ x² é 証", source=HOSTILE))


def test_the_stream_and_attention_hold_the_values_of_the_run(brackets):
    parts = shown(brackets)
    assert parts["Residual stream of dyck"] == [
        ["layer, channel", ")", "("],
        ["0  step", "-1", "1"],
        ["1  depth", "-1", "0"],
        ["1  debt", "1", "0"],
        ["2  owed", "1", "1/2"],
    ]
    attention = parts["Attention of depth (layer 1, average)"]
    assert attention[1:] == [[")", "1", ""], ["(", ".50", ".50"]]
    assert marked(parts["Graph of dyck"]) == ["read-out"]
    assert "true, not false" in parts["Graph of dyck"]
    assert re.search(r"2  owed +1 +1/2", render_in_full(brackets, Settings()))


def test_the_first_divergence_and_relay_states_are_marked(families):
    parts = shown(families["circuit"])
    assert marked(parts["Circuit circuit"]) == ["g2 (+)"]
    assert marked(parts["Graph of s9"]) == ["v"]
    tracr = families["tracr"]
    assert marked(shown(tracr)["Graph of counter"]) == ["length:*"]
    assert re.search(r"margin +at length 1: [\d.]+, .*: -[\d.]+", repr(tracr))
    assert "<svg" in shown(families["pal"])["Hysteresis"]
    assert families["pal"].witness.input == [1, 0]
    assert shown(families["pal"])["Layer 1, relays of on"][2:] == [
        ["on ≥ 2, off ≤ 0, weight 1", "·", "·"],
        ["on ≥ 1, off ≤ -1, weight 1", "on", "on"],
    ]


def test_two_versions_of_a_circuit_part_at_the_gate_that_differs():
    source = "input x, y; s := x + y; t := s * {}; u := t * t; z := u + s"
    a, b = (replace(parse_slp(source.format(name)), name=name) for name in "xy")
    parts = shown(refuted(CircuitEquivalence(a, b)))
    assert marked(parts["Circuit x"]) == marked(parts["Circuit y"]) == ["t (×)"]


def test_only_what_is_known_to_be_wrong_is_called_so():
    net = Builder(alphabet="a", name="m")
    place = net.position("i")
    close = Conformance(net.output(place * place / 8, at="tokens"), lambda w: [0] * 3, tolerance=1)
    (table, *_) = counterexample.evidence(refuted(close, 3).witness)
    assert [cell.mark for cell in table.rows[1][1:]] == ["", "", "wrong"]
    last = net.output(place)
    doubled = refuted(claim(w=words("a", length=3))(lambda w: 2 * last(w) == 5))
    assert "6, not 5" not in shown(doubled)["Graph of m"]


def test_a_long_input_shows_the_part_at_fault():
    net = Builder(alphabet="ab", name="m")
    model = net.output(net.embed("b", {"b": 1}) * (net.position("i") == 150), at="tokens")
    parts = shown(refuted(claim(w=words("ab", length=200))(lambda w: model(w) == [0] * 200)))
    header, tokens, *_ = parts["Residual stream of m"]
    assert len(header) <= 15
    assert header[tokens.index("149")] == "b"


@settings(max_examples=15)
@given(strategies.transformers(), st.data())
def test_any_model_can_be_shown(model, data):
    tokens = data.draw(strategies.inputs_for(model, length=[1, 3, 16]))
    run = Run(model, tuple(check_tokens(model, tokens)))
    witness = Witness(tokens, {}, Replay("fails", runs=(run,)))
    with suppress(UndecidedError):  # a tie between irrational scores
        page = html_page("", counterexample.evidence(witness))
        assert "Residual stream of random" in page
        assert marked(page) == ["read-out"]
    assert "<svg" in model._repr_html_()


def test_a_trace_that_cannot_be_had_leaves_the_verdict(brackets, tmp_path):
    write_report(tmp_path / "r.html", brackets, timeout=1e-9)
    page = (tmp_path / "r.html").read_text()
    assert "REFUTED" in page
    assert "left out: timed out" in page


def test_obligations_are_listed_where_they_are_named(tmp_path):
    argued = prove(Argument(About("all"), [Obligation("squares", variable("x") ** 2 >= 0)]))
    counted = replace(argued, sizes=(replace(argued.sizes[0], details={"obligations": 3}),))
    write_report(tmp_path / "r.md", [argued, counted])
    assert (tmp_path / "r.md").read_text().count("| squares |") == 1


def test_a_page_of_many_verdicts(cli):
    Path("right.py").write_text(RIGHT)
    Path("broken.py").write_text(BROKEN)
    reports = [x for suffix in ("html", "md", "tex") for x in ("--report", f"r.{suffix}")]
    outcome = cli("prove", "right.py", "broken.py", "--size", "1..4", "--jobs", 1, *reports)
    assert outcome.out.endswith("2 claims: 1 proved, 1 refuted\n")
    page = Parsed(Path("r.html").read_text())
    order = [page.texts.index(x) for x in ("PROVED", "scope", "trusted", "By size", "seconds")]
    assert order == sorted(order)
    links = [value for name, value in page.attributes if name.endswith(("href", "src"))]
    assert links
    assert all(link.startswith("#") for link in links)
    assert "| length 4 | proved |" in Path("r.md").read_text()
    assert "length 1 to 4" in Path("r.tex").read_text()


def test_text_stays_text_in_html_svg_and_the_terminal(hostile, tmp_path):
    write_report(tmp_path / "r.html", [hostile, hostile])
    model = hostile.witness.replay.runs[0].model
    circuit = replace(parse_slp("z := x"), name=HOSTILE)
    pages = [(tmp_path / "r.html").read_text()]
    for markup in (*pages, *(x._repr_html_() for x in (hostile, model, circuit))):
        page = Parsed(markup)
        assert "script" not in page.tags
        assert "svg" in page.tags
        assert any(text.strip() == HOSTILE_SHOWN for text in page.texts)
    text = render_in_full(hostile, Settings())
    assert all(line.isprintable() for line in text.split("\n"))


def test_text_stays_text_in_markdown(hostile, tmp_path):
    markdown = pytest.importorskip("markdown_it").MarkdownIt().enable(["table", "strikethrough"])
    notes = ["1. one", "- two", "# three", "===", "![i](u) ~~s~~ <b>", "www.example.org"]
    write_report(tmp_path / "r.md", [hostile, prove(Note(About("n", notes=tuple(notes))))])
    page = Parsed(markdown.render((tmp_path / "r.md").read_text()))
    allowed = {"h1", "h2", "h3", "p", "ul", "li", "strong", "table", "thead", "tbody", "tr"}
    assert set(page.tags) <= allowed | {"th", "td"}
    assert {HOSTILE_SHOWN, *(f": {note}" for note in notes)} <= set(page.texts)


def test_text_stays_text_in_latex(hostile, tmp_path):
    assert tex(r"\input{x} 5% [a]") == r"\textbackslash{}input\{x\} 5\% {[}a{]}"
    assert tex("α≤x²é証") == r"$\alpha$$\le$x\textsuperscript{2}\'{e}{[}U+8A3C{]}"
    assert tex("Wałęga") == r"Wa{\l}\c{e}ga"
    write_report(tmp_path / "table.tex", [hostile] * 12)
    assert (tmp_path / "table.tex").read_text().isascii()
    if shutil.which("pdflatex") is None:
        pytest.skip("pdflatex is not installed")
    paper = r"\documentclass{article}\begin{document}\input{table}\end{document}"
    (tmp_path / "paper.tex").write_text(paper)
    command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "paper"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert "Overfull \\vbox" not in done.stdout


def test_reports_open_in_chromium(families, tmp_path):
    """One browser opens the four pages in frames, and measures each as it is laid out."""
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if browser is None:
        pytest.skip("Chromium is not installed")
    for name, verdict in families.items():
        write_report(tmp_path / f"{name}.html", verdict)
    frames = "".join(f'<iframe src="{x}.html" width=1100 height=900></iframe>' for x in families)
    (tmp_path / "all.html").write_text(
        frames
        + """<script>onload = () => document.body.textContent = [...Array(frames.length).keys()]
        .map(k => frames[k].document).map(page => {
          const boxes = q => [...page.querySelectorAll(q)].map(x => x.getBoundingClientRect());
          const spills = [...page.querySelectorAll("html, .scroll")]
            .some(x => x.scrollWidth > x.clientWidth + 1);
          const drawn = query => boxes(query).some(box => box.width > 80 && box.height > 30);
          return [page.querySelector(".badge").innerText, boxes(".badge")[0].top < 150,
                  drawn("table.matrix"), drawn("svg"), !spills, "end"].join();
        }).join(" ")</script>"""
    )
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync allow-file-access-from-files dump-dom"
    flags += " no-sandbox" * (os.geteuid() == 0)
    command = [browser, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path}/p"]
    page = (tmp_path / "all.html").as_uri()
    done = subprocess.run([*command, page], capture_output=True, text=True, timeout=180)
    assert re.findall(r"[A-Z]+,[a-z,]+,end", done.stdout) == ["REFUTED,true,true,true,true,end"] * 4


def test_only_catalogue_entries_are_called_reconstructions(cli, root, tmp_path):
    for target, said in (("circuits/relu-multiplies", True), (root / "examples/first.py", False)):
        assert cli("prove", target, "--report", "table.tex").status == 0
        assert ("not about the paper" in (tmp_path / "table.tex").read_text()) is said
