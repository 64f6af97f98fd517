"""From the plain executor's scores to a model's outputs, at whatever precision that takes."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from flint import ctx

from attnproof.models.errors import UndecidedError
from attnproof.models.replay import transformer as plain
from attnproof.models.replay.terms import PRECISIONS, certain, leave, positive
from attnproof.models.transformer.model import Readout, Transformer

R = TypeVar("R")


def with_rising_precision(compute: Callable[[], R]) -> R:
    """Retry for as long as the answer is undecided, up to the cap."""
    for bits in PRECISIONS[:-1]:
        try:
            with ctx.workprec(bits):
                return compute()
        except UndecidedError:
            continue
    with ctx.workprec(PRECISIONS[-1]):
        return compute()


def possible_winners(scores: Sequence[Any]) -> list[int]:
    """The labels that no other certainly beats."""
    return [k for k, score in enumerate(scores) if not any(other > score for other in scores)]


def output_of(readout: Readout, scores: Sequence[Any]) -> Any:
    """The output at one position. An irrational value is an `Enclosure`."""
    if readout.kind == "accept":
        return certain(scores[0], "the accepting condition")
    if readout.kind == "positive":
        return int(certain(positive(scores[0]), "the sign of the score"))
    if readout.kind == "value":
        return _row(scores)
    winners = [readout.labels[k] for k in possible_winners(scores)]
    if len(winners) > 1:
        raise UndecidedError(f"the labels {winners} tie")
    return winners[0]


def shown_output(readout: Readout, scores: Sequence[Any]) -> Any:
    """For a report: the output, or the reason why there is no single one."""
    try:
        return output_of(readout, scores)
    except UndecidedError as error:
        return f"undecided: {error}"


def certified_outputs(model: Transformer, tokens: Sequence[Any]) -> list[Any]:
    return with_rising_precision(
        lambda: [output_of(model.readout, row) for row in plain.run(model, tokens)]
    )


def certified_scores(model: Transformer, tokens: Sequence[Any]) -> list[Any]:
    return with_rising_precision(lambda: [_row(row) for row in plain.run(model, tokens)])


def _row(scores: Sequence[Any]) -> Any:
    return leave(scores[0]) if len(scores) == 1 else [leave(score) for score in scores]
