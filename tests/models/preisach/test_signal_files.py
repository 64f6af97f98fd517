import os
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from attnproof.models import Builder, InputError, Relay, save
from attnproof.models.preisach import (
    generate,
    pal,
    range_by_attention,
    read_signal,
    stack_of,
    triangle,
)
from attnproof.verify.report.hysteresis import History

SIGNAL = [2, 9, 1, 7, 3, 6, 4, 5, 8, 2]
OUTPUTS = [3, 45, 9, 30, 20, 26, 23, 24, 37, 16]
COLUMN = "".join(f"{x}\n" for x in SIGNAL)


@pytest.fixture
def run(cli):
    save(pal(triangle(range(10))), "pal.json")
    Path("u.txt").write_text(COLUMN)
    return lambda *arguments: cli("run", "pal.json", *arguments)


@pytest.mark.parametrize("floats", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        COLUMN,
        "load (kN)\n" + COLUMN,
        "1st sensor, rev 1.2\n" + COLUMN,
        "\ufeffTest 7, rig B\r\n\r\nload\r\n" + COLUMN.replace("\n", "\r\n\r\n"),
        "# from the rig\n" + COLUMN.replace("\n", ".0e0 ;;\r").rstrip(),
        "".join(f'"{2 * x}/2"\n' for x in SIGNAL),
    ],
)
def test_headers_and_blank_lines_change_nothing(tmp_path, text, floats):
    (tmp_path / "u.csv").write_bytes(text.encode())
    chunks = list(read_signal(tmp_path / "u.csv", floats=floats, chunk=4))
    assert [len(chunk) for chunk in chunks] == [4, 4, 2]
    assert [x for chunk in chunks for (x,) in chunk] == SIGNAL


@pytest.mark.parametrize("floats", [False, True])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("nan\n1\n", ":1: the sample nan is not a finite number"),
        ("u\n1\n\n-inf\n", ":4: the sample -inf is not a finite number"),
        ("u\nN/A\n1\n", ":2: 'N/A' is not a number"),
        ('u\n1\n""\n2\n', ":3: '\"\"' is not a number"),
        ("1.2.3\n1\n", ":1: '1.2.3' is not a number"),
        ("u\nabout 0.5\n1\n", ":2: 'about 0.5' is not a number"),
        ("1\nload\n", ":2: 'load' is not a number"),
        ("u\n0,5\n", ":2: .* give --decimal comma"),
        ("1_000\n", ":1: '1_000' is not a number"),
        ("load\n\n", "no samples"),
        ("1\x002\x00", ":1: .*UTF-8"),
    ],
)
def test_a_bad_line_is_named(tmp_path, text, message, floats):
    (tmp_path / "u.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        list(read_signal(tmp_path / "u.txt", floats=floats))


@pytest.mark.parametrize(
    "text",
    [
        "# time load\n0 3\n1 4\n",
        "# time,load\n0,3\n1,4\n",
        'time "load"\n0  3\n1  4\n',
        'note,load,more\n"a;b",3\nc,4,d;5\n',
        "# 2,1\n0,3\n1,4\n",
    ],
)
def test_a_column_is_picked(tmp_path, text):
    (tmp_path / "u.csv").write_text(text)
    for column in ["load", 2] if "load" in text else [2]:
        assert list(read_signal(tmp_path / "u.csv", columns=[column])) == [[(3,), (4,)]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("load\n0,5\n", ":2: a comma in .0,5. may separate columns"),
        ("time,load\nrow,0,5\n", ":2: the line has 3 fields instead of 2"),
        ("load,time\n1,0\n#DIV/0!,1\n", ":3: '#DIV/0!' is not a number"),
        ("time load gain\n0 1 2\n1  2\n", ":3: the line has 2 fields instead of 3"),
        ("elapsed time load gain\n0 1 2\n", ":2: no single column"),
    ],
)
def test_a_picked_column_never_shifts_or_skips(tmp_path, text, message):
    (tmp_path / "u.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        list(read_signal(tmp_path / "u.csv", columns=["load"]))


def test_a_file_gives_what_typing_gives(run):
    np.save("u.npy", np.array(SIGNAL, ">f4"))
    Path("wide.csv").write_text("day,load\n" + "".join(f"Mon {x},{x}\n" for x in SIGNAL))
    assert run(",".join(map(str, SIGNAL)), "--json").result["output"] == OUTPUTS
    assert run("u.txt").out.split() == list(map(str, OUTPUTS))
    assert run("wide.csv", "--column", "Load", "--json").result["output"] == OUTPUTS
    assert run("u.txt", "--trace", "--json").result["trace"][1]["y"] == OUTPUTS
    result = run("u.npy", "--json").result
    assert (result["arithmetic"], result["output"]) == ("float", OUTPUTS)


@pytest.mark.parametrize("arithmetic", ["certified", "float"])
def test_a_model_read_at_the_end_may_tie_or_be_undefined_before_it(cli, arithmetic):
    net = Builder()
    u = net.input("u")
    hot, cold = (net.preisach(f"on{s}", signal=s * u, relays=[Relay(2, 1)]) for s in (1, -1))
    Path("u.txt").write_text("0\n3\n")
    for model, output in [(net.classify({"h": hot, "c": cold}), "h"), (net.output(u / hot), 3)]:
        save(model, "m.json")
        result = cli("run", "m.json", "u.txt", "--arithmetic", arithmetic, "--json").result
        assert (result["samples"], result["output"]) == (2, output)
        assert next(generate(model, [0, 3])) == output


def test_outputs_go_through_a_link_and_into_a_pipe(run):
    Path("link.txt").symlink_to("y.txt")
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        assert [run("u.txt", "-o", name).status for name in ("link.txt", "pipe")] == [0, 0]
        assert pipe.read().split() == Path("y.txt").read_text().split() == list(map(str, OUTPUTS))


def test_a_long_array_streams_to_an_array_and_a_late_fault_loses_nothing(run):
    np.save("u.npy", u := np.tile(np.array(SIGNAL, float), 7000))
    assert run("u.npy", "-o", "y.npy", "--json").result["samples"] == 70_000
    u[-1] = np.nan
    np.save("u.npy", u)
    outcome = run("u.npy", "-o", "y.npy")
    assert (outcome.status, outcome.out) == (2, "")
    assert "u.npy: sample 70000 is nan" in outcome.err
    assert np.load("y.npy").tolist() == OUTPUTS + [16, *OUTPUTS[1:]] * 6999
    assert not list(Path().glob(".*.tmp"))


def test_models_read_at_the_end_with_attention_or_fed_back(run, cli):
    save(range_by_attention(), "range.json")
    assert cli("run", "range.json", "u.txt", "--json").result["output"] == 8
    Path("v.txt").write_text("0.25\n0.75\n0.5\n")
    assert cli("run", "pal-range", "v.txt", "--json").result["output"] == "1/2"
    net = Builder()
    u = net.input("u")
    save(net.output(u + 1 - 2 * net.preisach("on", signal=u, relays=[Relay(2, 0)])), "loop.json")
    assert cli("run", "loop.json", "0", "--generate", 5, "--json").result["input"] == [
        0,
        1,
        2,
        1,
        0,
        1,
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.txt"], "missing.txt: No such file"),
        (["1,nan"], "sample 2"),
        (["u.txt", "-o", "u.txt"], "uses that file already"),
        (["u.txt", "--plot", "a.gif"], "ends in one of"),
        (["u.txt", "--column", "load"], "no single column"),
        (["summed.csv", "--column", 2], "summed.csv:3: the row 'Total' is not a sample"),
        (["objects.npy"], "not a readable .npy"),
        (["wide.npy"], "2 columns"),
    ],
)
def test_bad_usage(run, arguments, message):
    np.save("objects.npy", np.array([Fraction(1, 2)]))
    Path("summed.csv").write_text("Mon,1\nTue,2\nTotal,3\n")
    np.save("wide.npy", np.zeros((3, 2)))
    outcome = run(*arguments)
    assert outcome.status == 2
    assert message in outcome.err


def test_the_plot_shows_the_stack_the_loop_and_the_plane(run):
    assert run("u.txt", "--plot", "a.html").status == 0
    page = Path("a.html").read_text()
    assert all(text in page for text in ("4 extrema kept", "Hysteresis loop", "Preisach plane"))


def test_a_history_keeps_the_whole_stack_of_a_chunked_signal():
    u = np.random.default_rng(0).integers(-60, 60, 9000) * np.linspace(9, 1, 9000).round()
    history = History(pal([Relay(1, 0)]).heads()[0])
    for chunk in np.array_split(u, 7):
        history.add(chunk, chunk)
    assert tuple(history.stack.entries) == stack_of(u) == tuple(u[t - 1] for t in history.times)
