from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from attnproof.models.errors import InputError
from attnproof.models.files import check_writable
from attnproof.verify.cli import deciding
from attnproof.verify.cli.typed_input import typed_letters
from attnproof.verify.engine.sweep import prove
from attnproof.verify.report.blocks import printable
from attnproof.verify.report.document import document, verdict_json
from attnproof.verify.report.files import check_report_path
from attnproof.verify.report.terminal import render
from attnproof.verify.runtime.isolation import run_isolated
from attnproof.verify.runtime.settings import Settings
from attnproof.verify.tracing.user_code import named_in_file

if TYPE_CHECKING:
    from attnproof.models.preisach import MachineRun, PalMachine, TwoStackAutomaton

_PATH = click.Path(path_type=Path)


@click.command()
@click.argument("reference", metavar="MACHINE")
@click.argument("word", default="")
@click.option(
    "--depth", default=64, show_default=True, help="The stack depth that the relays support."
)
@click.option("--vector", is_flag=True, help="One vector head instead of two scalar heads.")
@click.option(
    "--steps",
    type=click.IntRange(0),
    default=100_000,
    show_default=True,
    help="Give up after this many two-stack steps.",
)
@click.option("--output", "-o", type=_PATH, metavar="FILE.json", help="Save the compiled model.")
@click.option(
    "--plot", type=_PATH, metavar="FILE", help="Draw the heads: .html, .svg, .png or .pdf."
)
@click.option(
    "--prove",
    "proving",
    is_flag=True,
    help="Instead of a run, prove every step right, on every word, within the depth.",
)
@deciding.timeout_option
@deciding.memory_option
@deciding.report_option
@deciding.json_option
def machine(
    reference: str,
    word: str,
    depth: int,
    vector: bool,
    steps: int,
    output: Path | None,
    plot: Path | None,
    proving: bool,
    timeout: float,
    memory: float,
    reports: tuple[Path, ...],
    as_json: bool,
) -> int:
    """Compile a machine to one Preisach layer, and run it on WORD in exact arithmetic.

    MACHINE is a Turing machine such as 1RB1LB_1LA1RH, anbncn, palindromes, or file.py::name for a
    TwoStackAutomaton. The status is 3 if it does not halt in time, or if --prove ends as unknown.
    """
    from attnproof.models import save
    from attnproof.models.preisach import compile_machine
    from attnproof.verify.report.hysteresis import check_plot_path, relay_figure, save_figure

    limits, automaton = Settings(timeout, memory), _find(reference)
    if proving and (word or plot):
        raise InputError("--prove covers every word and runs none, so it takes no WORD or --plot")
    if reports and not proving:
        raise InputError("a report shows the proof, so --report needs --prove")
    if word and not automaton.alphabet:
        raise InputError(f"{automaton.name} starts on a blank tape, and takes no WORD")
    letters = typed_letters(word, automaton.alphabet)
    if output:
        check_writable(output)
    if plot:
        check_plot_path(plot)
    for report in reports:
        check_report_path(report)
    build = partial(compile_machine, automaton, depth, vector=vector)
    if proving:
        return _prove(build, output, limits, reports, as_json)

    def job(_: object) -> dict[str, Any]:
        compiled = build()
        ended = compiled.run(letters, steps)
        if output:
            save(compiled.model, output)
        if plot:
            tokens = islice(compiled.tokens(letters), 2 * steps + 1)
            save_figure(relay_figure(compiled.model, tokens), plot, compiled.model.name)
        return _facts(compiled, ended)

    facts = run_isolated(job, seconds=limits.timeout, memory_mb=limits.memory)
    lines = [printable(f"{name.replace('_', ' '):<16} {value}") for name, value in facts.items()]
    click.echo(document([facts]) if as_json else "\n".join(lines))
    return 0 if facts["halted"] else 3


def _prove(
    build: Callable[[], PalMachine],
    output: Path | None,
    limits: Settings,
    reports: Sequence[Path],
    as_json: bool,
) -> int:
    from attnproof.models import save
    from attnproof.verify.preisach import simulates_machine

    def job(_: object) -> None:
        model = build().model
        if output:
            save(model, output)

    # A machine that is too large is stopped here, under the limits.
    run_isolated(job, seconds=limits.timeout, memory_mb=limits.memory)
    verdict = prove(simulates_machine(build()), timeout=limits.timeout, memory=limits.memory)
    click.echo(document([verdict_json(verdict)]) if as_json else render(verdict))
    deciding.write_reports(reports, [verdict], limits)
    return deciding.exit_status([verdict])


def _find(reference: str) -> TwoStackAutomaton:
    from attnproof.models.preisach import TuringMachine, TwoStackAutomaton, anbncn, palindromes

    built_in = {"anbncn": anbncn, "palindromes": palindromes}
    if "::" in reference:
        with named_in_file(reference, TwoStackAutomaton) as found:
            if not isinstance(found, TwoStackAutomaton):
                raise InputError(f"{reference} is not a TwoStackAutomaton")
            return found
    if reference[:1].isalpha() and reference not in built_in:
        raise InputError(f"{reference!r} is neither like 1RB1LB_1LA1RH nor one of {list(built_in)}")
    return built_in[reference]() if reference in built_in else TuringMachine(reference)


def _facts(compiled: PalMachine, ended: MachineRun) -> dict[str, Any]:
    from attnproof.models.preisach import TuringMachine

    automaton = compiled.automaton
    facts: dict[str, Any] = {"machine": automaton.name, "halted": ended.halted}
    if isinstance(automaton, TuringMachine):
        tape = "".join(map(str, automaton.tape(ended)))
        facts |= {
            "machine_steps": automaton.moves(ended),
            "marks": automaton.marks(ended),
            "tape": tape,
        }
    else:
        facts |= {"accepted": ended.accepted, "stacks": list(map(list, ended.stacks))}
    return facts | {
        "two_stack_steps": ended.steps,
        "greatest_depth": ended.greatest_depth,
        "heads": len(compiled.model.heads()),
        "relays": compiled.relay_count,
        "relu_units": compiled.relu_count,
    }
