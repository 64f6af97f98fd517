"""One relay of the general model, for statements about all thresholds."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, cast

from attnproof.models.plan.steps import Scan
from attnproof.models.preisach.layers import pal
from attnproof.models.terms.functions import all_of, as_number
from attnproof.models.terms.node import Term, variable
from attnproof.models.transformer.heads import Relay, RelayHead, ScanHead, signal_slot
from attnproof.models.transformer.model import Embedding, Layer, Readout, Transformer

_INPUTS = "u", "alpha", "beta"


def free_relay(*, latch: bool = False) -> ScanHead:
    """What a head of one relay runs as, with the signals u, alpha and beta."""
    beta = None if latch else signal_slot(2)
    # A `Relay` takes only constants.
    relay = cast(Relay, SimpleNamespace(alpha=signal_slot(1), beta=beta, weight=1, signal=0))
    head = RelayHead("relay", tuple(map(variable, _INPUTS)), (relay,), "on")
    return Scan(head, head.writes).recurrence


def relay_is_on(samples: Sequence[object], alpha: object, beta: object) -> Term:
    """Inside a claim: whether a model's relay is on after these samples. None makes it a latch.

    Where alpha <= beta it means nothing, so a claim must rule that out.
    """
    high, low = as_number(alpha), None if beta is None else as_number(beta)
    if not len(samples):
        return all_of([False])
    if not isinstance(high, Term) and not isinstance(low, Term) and (low is None or high > low):
        # As in every replay, which so reaches the plain executor's own relay.
        output: Any = pal([Relay(high, low)], at="last")(samples)
    else:
        layer = Layer((free_relay(latch=low is None),), ())
        readout = Readout("value", (variable("on"),))
        model = Transformer((*_INPUTS, "on"), Embedding(inputs=_INPUTS), (layer,), readout, "relay")
        output = model([(x, high, 0 if low is None else low) for x in samples])
    return all_of([output == 1])
