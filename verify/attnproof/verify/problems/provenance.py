"""What a verdict must add when a model came from stored weights or a program."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, cast

from attnproof.models.transformer.model import Transformer
from attnproof.verify.problems.about import About

if TYPE_CHECKING:
    from attnproof.models.weights import Weights


class Imported(NamedTuple):
    """A model from a live import, run at one length."""

    name: str
    key: str  # of the original, for the process that holds it
    length: int
    compared: bool  # with the original, at this length


def stored_weights(model: Transformer) -> Weights | None:
    """As `weights_of`, without the cost of loading numpy."""
    return cast("Weights | None", model.source)


def imports_of(uses: Iterable[tuple[Transformer, int]]) -> list[Imported]:
    return [
        Imported(model.name, record.key, length, length in record.lengths or not length)
        for model, length in dict.fromkeys(uses)
        if (weights := stored_weights(model)) and (record := weights.comparison)
    ]


def with_provenance(about: About, models: Iterable[Transformer]) -> About:
    for model in dict.fromkeys(models):
        about = replace(about, assumptions=(*about.assumptions, *model.assumes))
        if weights := stored_weights(model):
            about = _about_weights(about, weights)
    return replace(
        about,
        assumptions=tuple(dict.fromkeys(about.assumptions)),
        trusted=tuple(dict.fromkeys(about.trusted)),
        notes=tuple(dict.fromkeys(about.notes)),
    )


def _about_weights(about: About, weights: Weights) -> About:
    unused = weights.network.unused
    assumptions, notes = [*about.assumptions, *weights.assumptions], [*about.notes]
    if weights.has_norm_without_eps:
        notes.append(
            "With eps 0, layer norm divides 0 by 0 where all coordinates of a position are equal. "
            "That value is undefined, and bars a proof even at a position that is not read out."
        )
    if unused:
        more = f" and {len(unused) - 3} more" if len(unused) > 3 else ""
        notes.append(f"model.json gives no role to the arrays {', '.join(unused[:3])}{more}.")
    return replace(
        about,
        numbers="the stored weights, bit for bit, in exact real arithmetic",
        assumptions=tuple(assumptions),
        trusted=(*about.trusted, "attnproof's weights importer"),
        notes=tuple(notes),
    )
