"""What an export produces."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Theorem:
    """`statement` is source that defines `statement : Prop`, and `proof` proves it as `verdict`.

    Each comes with the modules of the library that it imports.
    """

    reads: tuple[str, ...]
    statement: str
    uses: tuple[str, ...]
    proof: str
    notes: tuple[str, ...] = ()  # what the theorem leaves out of the verdict
    settles: tuple[str, ...] = ()  # hand steps and trusted parts that Lean's proof does without
