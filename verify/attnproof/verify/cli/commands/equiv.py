import click

from attnproof.models.circuits.circuit import Circuit
from attnproof.models.circuits.simulator import Simulator
from attnproof.models.errors import InputError
from attnproof.verify.claims.circuit_equivalence import CircuitEquivalence
from attnproof.verify.claims.claim import Claim
from attnproof.verify.claims.equivalence import ModelEquivalence
from attnproof.verify.claims.modular import ModularEquivalence
from attnproof.verify.cli.deciding import deciding
from attnproof.verify.cli.programs import alphabet_option, find_together


@click.command()
@click.argument("a")
@click.argument("b")
@click.option("--modulus", type=int, metavar="P", help="Compare circuits modulo this prime.")
@click.option("--tolerance", metavar="T", help="For models with numeric outputs, such as 1/1000.")
@alphabet_option
@deciding
def equiv(
    a: str, b: str, modulus: int | None, tolerance: str | None, alphabet: str | None
) -> list[Claim]:
    """Prove that two circuits, or two models, compute the same function."""
    subjects = find_together([a, b], alphabet)
    left, right = (x.round if isinstance(x, Simulator) else x for x in subjects)
    try:
        if isinstance(left, Circuit) and isinstance(right, Circuit):
            if tolerance is not None:
                raise InputError("--tolerance is for models; circuits are compared exactly")
            if modulus is None:
                return [CircuitEquivalence(left, right)]
            return [ModularEquivalence(left, right, modulus)]
        if isinstance(left, Circuit) or isinstance(right, Circuit):
            raise InputError(
                "one is a circuit and the other a model; `attnproof compile` turns a model "
                "into a circuit"
            )
        if modulus is not None:
            raise InputError("--modulus is for circuits; attention has no meaning modulo a prime")
        return [ModelEquivalence(left, right, tolerance=tolerance or 0)]
    except InputError as error:
        raise InputError(error.cause, f"{a}, {b}") from None
