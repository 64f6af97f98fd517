"""How a claim is described."""

from dataclasses import dataclass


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
