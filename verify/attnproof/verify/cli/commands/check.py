import click

from attnproof.verify.claims.claim import Claim
from attnproof.verify.claims.generation import conformance
from attnproof.verify.claims.specs import SPECS
from attnproof.verify.cli.deciding import deciding
from attnproof.verify.cli.programs import alphabet_option, find_program
from attnproof.verify.cli.specified import generate_option, specification_or_model
from attnproof.verify.cli.targets import find_model, is_program


@click.command()
@click.argument("model")
@click.option(
    "--spec",
    required=True,
    help=f"One of {', '.join(SPECS)}; file.py::name, a function or RASP program; a .cr; a model.",
)
@click.option("--tolerance", default="0", metavar="T", help="For numeric outputs, such as 1/1000.")
@click.option(
    "--strict-none", is_flag=True, help="None in a specification allows no output, instead of any."
)
@generate_option
@alphabet_option
@deciding
def check(
    model: str,
    spec: str,
    tolerance: str,
    strict_none: bool,
    generate: int | None,
    alphabet: str | None,
) -> list[Claim]:
    """Prove that a model meets a specification.

    MODEL is a weights folder, a saved model, file.py::name or a built-in construction. Without
    --size, the lengths are all up to the model's max_len, or up to 8 if it has none.
    """
    subject = None if is_program(model) or alphabet else find_model(model)
    with specification_or_model(spec) as stated:
        subject = subject or find_program(model, alphabet, stated)
        return [
            conformance(
                subject, stated, generate=generate, tolerance=tolerance, strict_none=strict_none
            )
        ]
