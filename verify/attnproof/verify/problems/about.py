"""How a claim is described."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

# In the order in which a paper's entries are shown. An example only tests our own tools.
Role: TypeAlias = Literal["theorem", "support", "example"]
ROLES: dict[Role, str] = {
    "theorem": "main theorems",
    "support": "supporting entries",
    "example": "examples",
}


@dataclass(frozen=True)
class About:
    """The words that go with a verdict."""

    name: str
    statement: str = ""
    source: str = ""  # the paper and theorem, for a catalogue entry
    inputs: str = ""  # the input set, in words
    numbers: str = "exact real arithmetic"
    assumptions: tuple[str, ...] = ()
    trusted: tuple[str, ...] = ()  # beyond what the deciding method adds
    notes: tuple[str, ...] = ()
    all_sizes: bool = False  # its one problem covers every size
    recorded_false: bool = False  # a refutation is the expected outcome
    origin: str = ""  # `file.py::name` or the catalogue name, once found through one
    given: tuple[str, ...] = ()  # steps from what is checked to the statement, argued by hand
    role: Role | None = None  # of a catalogue entry
    recorded_basis: str | None = None  # what the catalogue expects a proof to rest on
