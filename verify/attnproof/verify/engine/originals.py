"""Holds a verdict about an imported model against the original, at each length that it covers.

This runs in the user's own process, since that is where the original lives.
"""

from collections.abc import Sequence
from dataclasses import replace

from attnproof.models import clock
from attnproof.models.errors import InputError
from attnproof.verify.engine.verdict import SizeResult, describe_sizes


def against_originals(
    results: Sequence[SizeResult], deadline: float
) -> tuple[list[SizeResult], list[str]]:
    """A size at which an import differs becomes unknown. The notes say what was not compared."""
    if not any(result.imports for result in results):
        return list(results), []
    from attnproof.models.weights.comparison import compare_if_at_hand

    checked, left_out = [], dict[str, set[int]]()
    for result in results:
        try:
            for use in result.imports:
                in_time = clock.now() < deadline
                if not (use.compared or (in_time and compare_if_at_hand(use.key, use.length))):
                    left_out.setdefault(use.name, set()).add(use.length)
        except InputError as difference:
            result = replace(result, status="unknown", reason=str(difference), witness=None)
        checked.append(result)
    return checked, [
        f"The import of {name} was not compared with the original at "
        f"{describe_sizes([{'length': n} for n in sorted(lengths)])}, so there the verdict is "
        "about the imported weights only."
        for name, lengths in left_out.items()
    ]
