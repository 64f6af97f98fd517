from pathlib import Path
from typing import Any

import click

from attnproof.models.circuits.circuit import Circuit
from attnproof.models.circuits.simulator import Simulator
from attnproof.models.compiler import compile_model, depth_bound
from attnproof.models.errors import InputError
from attnproof.models.files import check_writable, write_atomically
from attnproof.models.formats.load import save
from attnproof.models.formats.slp import format_slp
from attnproof.models.phrases import plural
from attnproof.models.transformer.model import Transformer
from attnproof.verify.claims.compilation import Compilation, CompiledProblem
from attnproof.verify.cli import deciding
from attnproof.verify.cli.targets import find_subject
from attnproof.verify.engine.sweep import prove
from attnproof.verify.problems.sizes import MAX_SIZE
from attnproof.verify.report.document import document, verdict_json
from attnproof.verify.report.files import check_report_path
from attnproof.verify.report.terminal import brief, printable, render
from attnproof.verify.runtime.isolation import run_isolated
from attnproof.verify.runtime.limits import InternalError
from attnproof.verify.runtime.settings import Settings

_SUFFIXES = (".slp", ".json", ".graphml")
_CROSS_CHECKS = 6
_MOST_ROUNDS = 10_000


@click.command("compile")
@click.argument("reference", metavar="MODEL")
@click.option(
    "--size", required=True, type=click.IntRange(0, MAX_SIZE), metavar="N", help="The input length."
)
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(path_type=Path),
    metavar="OUT.slp",
    help="Where the circuit goes: .slp, .json or .graphml.",
)
@click.option(
    "--rounds",
    type=click.IntRange(0, _MOST_ROUNDS),
    metavar="K",
    help="For a circuit simulator; by default 1.",
)
@click.option("--prove", "proving", is_flag=True, help="Also prove the two equal; for small N.")
@deciding.timeout_option
@deciding.memory_option
@deciding.report_option
@deciding.json_option
def compile_command(
    reference: str,
    size: int,
    output: Path,
    rounds: int | None,
    proving: bool,
    timeout: float,
    memory: float,
    reports: tuple[Path, ...],
    as_json: bool,
) -> int:
    """Turn a hard-attention transformer at one length into an arithmetic circuit."""
    limits, model = Settings(timeout, memory), _model(reference, rounds)
    if output.suffix.lower() not in _SUFFIXES:
        raise InputError(f"a circuit is saved as {', '.join(_SUFFIXES)}", output)
    if output.exists() and Path(reference).exists() and output.samefile(reference):
        raise InputError("this is the model itself; choose another name for the circuit", output)
    if reports and not proving:
        raise InputError("a report shows the proof, so --report needs --prove")
    check_writable(output)
    for report in reports:
        check_report_path(report)
    claim = Compilation(model, length=size)
    result = run_isolated(
        lambda _: _written(claim, size, output), seconds=limits.timeout, memory_mb=limits.memory
    )
    verdicts = [prove(claim, timeout=timeout, memory=memory)] if proving else []
    if verdicts and verdicts[0].refuted:
        raise InternalError(f"{output} differs from the model:\n{render(verdicts[0])}")
    if as_json:
        click.echo(document([result | (verdict_json(verdicts[0]) if verdicts else {})]))
    else:
        click.echo("\n".join([*map(printable, _lines(result)), *map(render, verdicts)]))
    deciding.write_reports(reports, verdicts, limits)
    return deciding.exit_status(verdicts)


def _model(reference: str, rounds: int | None) -> Transformer:
    subject = find_subject(reference)
    if isinstance(subject, Circuit):
        raise InputError("this is a circuit already, and a model is needed", reference)
    if isinstance(subject, Simulator):
        return subject.unrolled(1 if rounds is None else rounds)
    if rounds is not None:
        raise InputError("--rounds is only for a circuit simulator", reference)
    return subject


def _written(claim: Compilation, size: int, output: Path) -> dict[str, Any]:
    model = claim.model
    circuit = compile_model(model, size)
    problem = CompiledProblem(claim, {"length": size}, circuit)
    if (mismatch := problem.cross_check(_CROSS_CHECKS)) is not None:
        raise InternalError(mismatch)
    ports = _ports(model)
    if output.suffix.lower() == ".slp":
        header = "".join(f"# {printable(line)}\n" for line in (circuit.name, *ports))
        write_atomically(output, header + format_slp(circuit))
    else:
        save(circuit, output)
    return {
        "model": model.name,
        "length": size,
        "file": str(output),
        "gates": sum(not gate.is_source for gate in circuit.gates),
        "depth": circuit.depth,
        "depth_bound": depth_bound(model),
        "class": circuit.complexity_class,
        "inputs": circuit.input_names,
        "outputs": circuit.output_names,
        "encoding": ports,
        "cross_checks": _CROSS_CHECKS,
    }


def _ports(model: Transformer) -> list[str]:
    embedding, readout = model.embedding, model.readout
    if embedding.alphabet is not None:
        inputs = f"xi is the index of token i in {brief(embedding.alphabet)}, from 0"
    elif len(embedding.inputs) == 1:
        inputs = "xi is token i"
    else:
        inputs = f"xi_k is entry k of token i, out of {brief(embedding.inputs)}, from 1"
    answers = {
        "value": "the model's number",
        "argmax": f"the index of the label in {brief(readout.labels)}, from 0",
    }
    return [inputs, f"each y is {answers.get(readout.kind, '1 for yes and 0 for no')}"]


def _lines(result: dict[str, Any]) -> list[str]:
    return [
        f"wrote {result['file']}: {plural(result['gates'], 'gate')}, {result['class']}",
        f"  depth     {result['depth']}; at most {result['depth_bound']} at any length",
        f"  ports     {'; '.join(result['encoding'])}",
        f"  tested    agrees with the model on {result['cross_checks']} random inputs",
    ]
