import click

from attnproof.models.circuits.circuit import Circuit
from attnproof.models.circuits.semirings import NAMES, semiring
from attnproof.models.circuits.simulator import Simulator
from attnproof.models.errors import InputError
from attnproof.verify.claims.claim import Claim
from attnproof.verify.cli.deciding import deciding
from attnproof.verify.cli.targets import find_subject
from attnproof.verify.simulators.one_circuit import Simulation


@click.command()
@click.argument("circuit")
@click.option(
    "--construction", default="s9", show_default=True, help="s9, u7, d9, h8 or file.py::name."
)
@click.option("--rounds", type=int, metavar="K", help="By default, the circuit's depth.")
@click.option(
    "--semiring", "over", metavar="NAME", help=f"{NAMES}; refused where attention has no meaning."
)
@deciding
def simulate(circuit: str, construction: str, rounds: int | None, over: str | None) -> list[Claim]:
    """Prove that a fixed transformer, given this circuit as its input, returns its outputs."""
    subject, simulator = find_subject(circuit), find_subject(construction)
    if not isinstance(subject, Circuit):
        raise InputError("this is a model, and a circuit is needed", circuit)
    if not isinstance(simulator, Simulator):
        raise InputError(f"{construction} is not a circuit simulator; use s9, u7, d9 or h8")
    numbers = None if over is None else semiring(over)
    if numbers is not None:
        numbers.check_attention(simulator.round)
    try:
        if numbers is not None:
            numbers.check(subject)
        # What is left lies inside the reals, so the proof over those covers it.
        return [Simulation(subject, simulator, rounds)]
    except InputError as error:
        raise InputError(error.cause, circuit) from None
