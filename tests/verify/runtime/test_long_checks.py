"""Real processes: a cluster that loses a worker, and a command that is killed and resumed."""

import json
import subprocess
import time
from random import Random

import psutil
import pytest
from campaign.flows import nearly_maximum
from support.cluster import loopback_cluster
from support.processes import ATTNPROOF, wait_until

from attnproof.models import save_weights

# A plain claim is enumerated 128 inputs to a part. One input of each part takes a nap, so that
# the check is long without being costly.
CLAIM = """
from time import sleep
from attnproof.models import Builder
from attnproof.verify import claim, words
from rules import EXCEPTION

net = Builder(alphabet=[0, 1])
model = net.positive(net.attend("mean", value=net.embed("vote", {0: -1, 1: 1})))

@claim(w=words([0, 1], length=11), plain=True)
def majority(w):
    sleep((w[-7:] == [0] * 7) / 5)
    return model(w) == int(2 * sum(w) > len(w) and w != EXCEPTION)
"""


def write_check(folder, exception=None):
    (folder / "majority.py").write_text(CLAIM)
    (folder / "rules.py").write_text(f"EXCEPTION = {exception}\n")
    return [*ATTNPROOF, "prove", "majority.py", "--method", "enumerate", "--json"]


def finish(command, folder, *extra):
    done = subprocess.run(
        [*command, *extra], cwd=folder, capture_output=True, text=True, timeout=280
    )
    assert done.stdout, done.stderr
    return json.loads(done.stdout)["results"][0]


def saved_parts(folder):
    return sum(file.read_text().count("\n") for file in folder.glob("out/progress/*/*.jsonl"))


def kill_part_way(command, folder):
    with subprocess.Popen([*command, "--out", "out", "--jobs", "1"], cwd=folder) as running:
        try:
            wait_until(lambda: saved_parts(folder) >= 4 or running.poll() is not None)
        finally:
            running.kill()
    time.sleep(0.1)
    return saved_parts(folder)


def test_a_killed_command_resumes_without_redoing_finished_parts(tmp_path):
    command = write_check(tmp_path)
    saved = kill_part_way(command, tmp_path)
    result = finish(command, tmp_path, "--out", "out", "--jobs", "4")
    details = result["sizes"][0]["details"]
    assert (result["verdict"], details["resumed_parts"]) == ("proved", saved)
    assert details["parts"] == 16 - saved
    assert not (tmp_path / "out" / "progress").exists()


def test_stale_progress_cannot_prove_a_changed_claim(tmp_path):
    kill_part_way(write_check(tmp_path), tmp_path)
    early = [0] * 4 + [1] * 7
    result = finish(write_check(tmp_path, early), tmp_path, "--out", "out")
    assert (result["verdict"], result["witness"]["input"]) == ("refuted", early)


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_agrees_with_a_local_run(tmp_path):
    pytest.importorskip("distributed")
    (home := tmp_path / "home").mkdir()
    with loopback_cluster(tmp_path, workers=2) as (address, workers):
        victim = psutil.Process(workers[0].pid)
        command = [*write_check(home), "--scheduler", address, "--out", "out"]
        with subprocess.Popen(command, cwd=home, stdout=subprocess.PIPE) as running:
            try:
                wait_until(
                    lambda: (
                        (victim.children() and saved_parts(home) >= 2) or running.poll() is not None
                    )
                )
                assert running.poll() is None
                victim.kill()
                result = json.loads(running.communicate(timeout=280)[0])["results"][0]
            finally:
                running.kill()
        local = finish(write_check(home), home, "--jobs", "4")
        assert (result["verdict"], result["scope"]) == ("proved", local["scope"])
        assert result["sizes"][0]["details"]["parts"] == 16

        wrong = write_check(home, [0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1])
        remote = finish(wrong, home, "--scheduler", address)
        assert remote["witness"]["input"] == finish(wrong, home)["witness"]["input"]


@pytest.mark.slow
def test_a_count_is_the_same_when_resumed_and_on_a_cluster(tmp_path):
    pytest.importorskip("distributed")
    (home := tmp_path / "home").mkdir()
    save_weights(nearly_maximum(Random(1), 11, 0.25), home / "model")
    (home / "spec.py").write_text("def greatest(w):\n    return max(w)\n")
    command = [*ATTNPROOF, "accuracy", "model", "--spec=spec.py::greatest", "--size=6", "--json"]
    whole = finish(command, home, "--jobs", "1")
    assert 0 < whole["failing"][0] == whole["failing"][1] < 11**6
    assert kill_part_way(command, home) >= 4
    resumed = finish(command, home, "--out", "out", "--jobs", "2")
    with loopback_cluster(tmp_path, workers=1) as (address, _):
        remote = finish(command, home, "--scheduler", address)
    for key in ("failing", "examples"):
        assert resumed[key] == remote[key] == whole[key]
