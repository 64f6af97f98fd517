"""Lists of steps that are still being worked on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from attnproof.models.weights.archives import Array
from attnproof.models.weights.flow import Step

_ARRAY_FIELDS = ("table", "values", "weight", "gain", "bias")


@dataclass(frozen=True)
class Draft:
    steps: Sequence[Step]
    arrays: Mapping[str, Array]


def array_fields(step: Step) -> dict[str, str]:
    return {field: name for field in _ARRAY_FIELDS if (name := getattr(step, field, None))}


def pruned(steps: Sequence[Step], arrays: Mapping[str, Array], last: int) -> Draft:
    """Only what step `last` is made from, with each array named after its step."""
    needed = {last}
    for place in range(last, -1, -1):
        needed.update(steps[place].reads if place in needed else ())
    places = {old: new for new, old in enumerate(sorted(needed))}
    kept, named = [], dict[str, Array]()
    for old, new in places.items():
        fields = array_fields(steps[old])
        named |= {f"step{new}.{field}": arrays[name] for field, name in fields.items()}
        reads = tuple(places[k] for k in steps[old].reads)
        kept.append(replace(steps[old], reads=reads, **{x: f"step{new}.{x}" for x in fields}))
    return Draft(kept, named)
