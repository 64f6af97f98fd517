"""What every claim has: a description, sizes, and a problem for each size."""

from __future__ import annotations

import inspect
from abc import ABCMeta, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from copy import copy
from dataclasses import replace
from itertools import product
from math import prod
from typing import Any, Self

from attnproof.models.discovery import submodules
from attnproof.models.errors import InputError
from attnproof.verify.problems.about import About
from attnproof.verify.problems.problem import Point, Problem, Size
from attnproof.verify.problems.sizes import MAX_SIZES, SizeRequest, requested
from attnproof.verify.runtime.neighbourhood import Neighbourhood
from attnproof.verify.tracing import registry
from attnproof.verify.tracing.bindings import Bindings


class _Recording(ABCMeta):
    """Notes where a claim was made, and what its functions read then, whatever kind it is."""

    @property
    def __signature__(cls) -> inspect.Signature:
        """Or `help` and editors would show that of `__call__`."""
        whole = inspect.signature(cls.__init__)  # type: ignore[misc]
        own = [] if cls.__init__ is object.__init__ else [*whole.parameters.values()][1:]  # type: ignore[misc]
        return whole.replace(parameters=own)

    def __call__(cls, *given: Any, **named: Any) -> Any:
        claim = super().__call__(*given, **named)
        # Through `vars`, since a user's own kind of claim may be frozen.
        vars(claim).update(home=Neighbourhood.active, bindings=Bindings(claim))
        registry.loading().claims.append(claim)
        return claim


class Claim(metaclass=_Recording):
    """A statement to decide at each combination of its sizes."""

    about: About
    sizes: Mapping[str, Sequence[int]]
    home: Neighbourhood | None  # of the file that made it
    bindings: Bindings

    @abstractmethod
    def problem(self, size: Size) -> Problem:
        """Called in a child process, under the time and memory limits."""

    def locate(self, size: Size, shown: Any) -> tuple[Problem, Point]:
        """The problem and point of a witness, from its size and its input's JSON form."""
        problem = self.problem(size)
        return problem, problem.point_of(shown)

    def remarks(self, proved: Sequence[Size], witness: Any) -> Sequence[str]:
        """Notes for the verdict, which cannot change it. `witness` is the failing input, if any."""
        return ()

    @property
    def name(self) -> str:
        return self.about.name

    def described(self, **changes: Any) -> Self:
        """A copy with other fields of `About`."""
        other = copy(self)
        other.about = replace(self.about, **changes)
        made = registry.loading()
        made.claims.append(other)
        made.spent.append(self)
        return other

    def parts(self) -> list[Claim]:
        """The claims that this one is made of."""
        held = [y for x in vars(self).values() for y in (x if type(x) in (list, tuple) else [x])]
        return [x for x in held if isinstance(x, Claim)]

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Around all that runs the claim's code, which may import its file's neighbours."""
        registry.loading().spent.append(self)
        with nullcontext() if self.home is None else self.home.entered():
            yield

    def check_bindings(self) -> None:
        """Refuse a claim whose functions would no longer say what they said when it was made."""
        if fault := self.bindings.complaint():
            raise InputError(*fault)

    def instances(self, request: SizeRequest = None) -> list[Size]:
        """The sizes to decide, smallest first. A claim without sizes has one instance."""
        self.check_bindings()
        chosen = dict(self.sizes)
        for name, values in requested(request).items() if chosen else ():
            matching = [key for key in chosen if name in ("", key, key.rpartition(".")[2])]
            if not matching or (not name and len(matching) > 1):
                raise InputError(
                    f"{self.name} has the sizes {list(chosen)}; "
                    f"name one, as in --size {next(iter(chosen))}=1..8"
                )
            chosen.update(dict.fromkeys(matching, values))
        if not 0 < prod(map(len, chosen.values())) <= MAX_SIZES:
            raise InputError(f"{self.name} needs between 1 and {MAX_SIZES:,} sizes")
        combinations = sorted(set(product(*chosen.values())), key=lambda c: (sum(c), c))
        return [dict(zip(chosen, combination, strict=True)) for combination in combinations]


class Note(Claim):
    """A catalogue entry that is only argued or measured. Its verdict is always `noted`."""

    def __init__(self, about: About, measure: Callable[[], Sequence[str]] = tuple) -> None:
        self.about, self.sizes, self.measure = about, {}, measure

    def problem(self, size: Size) -> Problem:
        raise InputError(f"{self.name} is only argued or measured, so it has no inputs to try")


def claims_in(package: str) -> list[Claim]:
    """The `CLAIMS` of every module in a package, for a catalogue spread over several files."""
    return [claim for module in submodules(package) for claim in getattr(module, "CLAIMS", ())]
