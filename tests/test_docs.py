"""Runs the code and the commands in the manual.

Python blocks of a page run in order in one namespace. Each `$ attnproof` line of a console block
runs, and must print the verdicts shown under it, and a line that starts as each line shown does.
`<!-- file: NAME -->` before a block saves it under that name, and `<!-- slow -->` skips it.
"""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from attnproof.verify.cli.main import command_group

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^((?:<!--[^\n]*-->\n+)*)```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
VERDICT = re.compile(r"^(PROVED|REFUTED|UNKNOWN|TESTED|NOTED)\b", re.MULTILINE)


def run_console(cli, text):
    for command, shown in re.findall(
        r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE
    ):
        program, *arguments = shlex.split(command.replace("\\\n", " "), comments=True)
        if program != "attnproof":
            continue
        outcome = cli(*arguments)
        assert outcome.status in ((2,) if "error:" in shown else (0, 1, 3)), command + outcome.err
        if verdicts := VERDICT.findall(shown):
            assert VERDICT.findall(outcome.out) == verdicts, command
        printed = [" ".join(line.split()) for line in (outcome.out + outcome.err).splitlines()]
        for line in (" ".join(line.split()) for line in shown.splitlines()):
            assert line == "..." or any(whole.startswith(line) for whole in printed), line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_page_runs(page, cli, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    text, namespace = page.read_text(), {"__name__": "manual"}
    for marks, language, body in BLOCK.findall(text):
        if saved := re.search(r"<!-- file: (\S+) -->", marks):
            (tmp_path / saved[1]).parent.mkdir(exist_ok=True)
            (tmp_path / saved[1]).write_text(body)
        elif "<!-- slow -->" in marks:
            continue
        elif language == "python":
            exec(compile(body, str(page), "exec"), namespace)
        elif language == "console":
            run_console(cli, body)


def prose(page):
    return BLOCK.sub("", page.read_text())


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_readme_lists_every_page():
    table = PAGES[0].read_text().partition("## Manual")[2]
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in table] == []


def test_the_manual_and_the_program_have_the_same_commands_and_no_stale_flag():
    commands = command_group().commands
    listed = re.findall(r"`([a-z-]+)[ `]", prose(ROOT / "docs" / "commands.md").split("##")[0])
    assert set(commands) <= set(listed)
    flags = {flag for command in commands.values() for p in command.params for flag in p.opts}
    for page in PAGES:
        named = set(re.findall(r"`(--(?!attnproof-|help)[a-z][a-z-]*)", prose(page)))
        assert page.name == "soundness.md" or named <= flags, page.name
