"""The options of a check."""

from dataclasses import dataclass
from pathlib import Path

from attnproof.models.errors import InputError

BASES = ("given", "decided", "certified")  # from the weakest up


@dataclass(frozen=True)
class Settings:
    """The limits are for one claim, over every stage and every size."""

    timeout: float = 300
    memory: float = 4096  # MB
    method: str | None = None
    jobs: int | None = None  # None: one for each core
    scheduler: str | None = None
    emit_smt: Path | None = None
    cross_check: bool = False  # put every SMT query to cvc5 as well
    out: Path | None = None
    seed: int = 0
    require: str | None = None  # a proof on a weaker basis than this is unknown
    lean: Path | None = None  # write the verdict here as a theorem, and have Lean check it

    def __post_init__(self) -> None:
        for name in ("timeout", "memory", "jobs"):
            if getattr(self, name) is not None and not getattr(self, name) > 0:
                raise InputError(f"{name} must be above 0")
        if self.require not in (None, *BASES):
            raise InputError(f"require is one of {list(BASES)}, not {self.require!r}")
        for name in ("emit_smt", "out", "lean"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, Path(getattr(self, name)))
