import click

from attnproof.verify.claims.claim import Claim
from attnproof.verify.cli.deciding import deciding
from attnproof.verify.cli.targets import find_claims


@click.command()
@click.argument("targets", nargs=-1, required=True)
@deciding
def prove(targets: tuple[str, ...]) -> list[Claim]:
    """Decide claims: catalogue names or prefixes, or file.py[::claim]."""
    return [claim for target in targets for claim in find_claims(target)]
