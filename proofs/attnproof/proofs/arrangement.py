"""The order of a paper's entries: its main theorems, what supports them, and then examples."""

from collections.abc import Sequence

from attnproof.verify import Claim, Note, claims_in


def arranged(
    package: str, *, theorems: Sequence[str], examples: Sequence[str], given: Sequence[str]
) -> list[Claim]:
    """Entries are named without their prefix. The proofs of those in `given` have hand steps."""
    by_name = {claim.name.partition("/")[2]: claim for claim in claims_in(package)}
    support = [name for name in by_name if name not in (*theorems, *examples)]

    def basis(name: str) -> str | None:
        if isinstance(by_name[name], Note) or by_name[name].about.recorded_false:
            return None
        return "given" if name in given else "decided"

    return [
        by_name[name].described(role=role, recorded_basis=basis(name))
        for role, names in (("theorem", theorems), ("support", support), ("example", examples))
        for name in names
    ]
