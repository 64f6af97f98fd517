"""What kind of transformer a model is, read off its own expressions.

An activation is any arithmetic on the input outside a score, wherever it stands: in the
embedding, in a head's query, key or value, after the heads, or in the read-out. Only functions of
the position and the length alone, in the embedding, count as position encodings instead.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from attnproof.models.errors import InputError
from attnproof.models.terms import algebra
from attnproof.models.terms.node import Op, Term, Value, names_in, walk
from attnproof.models.terms.primitives import CORE, DEFINITIONS
from attnproof.models.transformer.heads import (
    CAUSAL,
    FUTURE,
    OFFSET,
    AnyHead,
    Head,
    Mask,
    RelayHead,
    ScanHead,
)
from attnproof.models.transformer.model import LENGTH, POSITION, Readout, Stage, Transformer

_FUNCTIONS = {op: op.name.lower() for op in (Op.RELU, Op.SIGN, Op.MOD, *CORE)} | {
    Op.RECIPROCAL: "division",
    Op.INV_RMS: "layer norm",
    Op.INDICATOR: "sign",
}
ACTIVATIONS = frozenset({"product", *_FUNCTIONS.values(), *DEFINITIONS})
MASKS = frozenset(
    {
        "none",
        "causal",
        "strict",
        "look-ahead",
        "delayed",
        "offsets",
        "hidden last",
        "future",
        "strict future",
        "look-behind",
        "advanced",
    }
)

_EMBEDDING, _READOUT = "the embedding", "the read-out"
_JUMPS = frozenset({"sign", "mod"})
# A product can be built from any of these: x * x + x is 1 / (1/x - 1/(x + 1)).
_CURVES = ACTIVATIONS - _JUMPS - {"relu", "layer norm"}


@dataclass(frozen=True)
class Audit:
    """`places` says where each activation is used, and which heads settle a yes-or-no fact."""

    layers: int
    heads: int
    heads_per_layer: int  # in the layer that has most
    relay_heads: int
    width: int
    pooling: frozenset[str]
    masks: frozenset[str]
    bilinear: bool  # every score is bilinear in the stream, up to a bias by offset
    activations: frozenset[str]
    activation_depth: int  # the most activations applied in a row, within one layer
    multiplies: bool  # by a product, product pooling, or a division or curve that can make one
    uses_sign: bool  # or a comparison, a relay or a remainder
    divides: bool
    layer_norm: bool
    linear_embedding: bool
    linear_readout: bool  # up to its one final comparison or argmax
    uses_positions: bool
    length_dependent: bool  # the position encoding reads the length
    places: Mapping[str, tuple[str, ...]]
    scan_heads: int = 0  # recurrent heads other than relays, such as linear attention

    def where(self, kinds: Iterable[str]) -> str:
        """For example "relu in layer 1, layer 2; sign in the read-out"."""
        used = sorted(self.activations.intersection(kinds))
        return "; ".join(f"{kind} in {_some(self.places[kind])}" for kind in used)

    def evidence(self, name: str) -> str:
        """What in the model accounts for a yes-or-no property, if anything does."""
        if place := {"linear_embedding": _EMBEDDING, "linear_readout": _READOUT}.get(name):
            return ", ".join(kind for kind, places in self.places.items() if place in places)
        kinds = {
            "multiplies": _CURVES,
            "uses_sign": _JUMPS,
            "divides": ["division"],
            "layer_norm": ["layer norm"],
        }
        found = self.where(kinds.get(name, ())), _some(self.places.get(name, ()))
        return "; ".join(filter(None, found))


def _some(places: tuple[str, ...]) -> str:
    more = f" and {len(places) - 3} more" if len(places) > 3 else ""
    return ", ".join(places[:3]) + more


@runtime_checkable
class Repeated(Protocol):
    """Layers that run again and again, as those of a circuit simulator do."""

    @property
    def round(self) -> Transformer: ...


def audit(model: Transformer | Repeated) -> Audit:
    """A simulator is audited as one round."""
    if isinstance(model, Repeated):
        model = model.round
    if not isinstance(model, Transformer):
        raise InputError(f"only a transformer can be audited, not {model!r}")
    survey = _Survey(model)
    attention = [head for head in model.heads() if isinstance(head, Head)]
    scans = [head for head in model.heads() if isinstance(head, ScanHead)]
    masks = [head.mask for head in attention] + [FUTURE if x.backward else CAUSAL for x in scans]
    used = frozenset(survey.places.keys() & ACTIVATIONS)
    embedding = model.embedding
    encoded = {*names_in(term for stage in embedding.stages for term in stage.values())}
    return Audit(
        layers=len(model.layers),
        heads=len(model.heads()),
        heads_per_layer=max((len(layer.heads) for layer in model.layers), default=0),
        relay_heads=sum(isinstance(head, RelayHead) for head in model.heads()),
        width=len(model.channels),
        pooling=frozenset([*(head.pooling for head in attention), *["scan"] * bool(scans)]),
        masks=frozenset(kind for mask in masks for kind in mask_kinds(mask)),
        bilinear="bilinear" not in survey.places,
        activations=used,
        activation_depth=survey.deepest,
        multiplies=bool(used & _CURVES) or "multiplies" in survey.places,
        uses_sign=bool(used & _JUMPS) or "uses_sign" in survey.places,
        divides="division" in used,
        layer_norm="layer norm" in used,
        linear_embedding=not survey.acts_in(_EMBEDDING),
        linear_readout=not survey.acts_in(_READOUT),
        uses_positions=any(embedding.position_table or ())
        or POSITION.payload in encoded
        or LENGTH.payload in encoded
        or any(OFFSET.payload in names_in([head.score]) for head in attention)
        or any(head.mask.offsets is not None for head in attention),
        length_dependent=LENGTH.payload in encoded,
        places={kind: tuple(places) for kind, places in sorted(survey.places.items())},
        scan_heads=sum(isinstance(head, ScanHead) for head in model.heads()),
    )


def mask_kinds(mask: Mask) -> list[str]:
    kinds = []
    if (reach := mask.max_offset) is not None:
        kinds.append(
            {0: "causal", -1: "strict"}.get(reach, "look-ahead" if reach > 0 else "delayed")
        )
    if (reach := mask.min_offset) is not None:
        named = {0: "future", 1: "strict future"}
        kinds.append(named.get(reach, "look-behind" if reach < 0 else "advanced"))
    if mask.offsets is not None:
        kinds.append("offsets")
    if mask.hidden_last:
        kinds.append("hidden last")
    return kinds or ["none"]


class _Survey:
    """Follows the stream, keeping for each channel the activations in a row that led to it.

    None stands for a value that no token affects.
    """

    def __init__(self, model: Transformer) -> None:
        self.places: dict[str, dict[str, None]] = {}
        self.deepest = 0
        embedding = model.embedding
        rows = list(embedding.table.values())
        read = {name for name in model.channels if len({row.get(name, 0) for row in rows}) > 1}
        read |= {name for row in rows for name in row} if embedding.inputs else set()
        depths: dict[str, int | None] = dict.fromkeys([*read, *embedding.inputs], 0)
        self._stages(embedding.stages, depths, _EMBEDDING)
        depths = {name: depths.get(name) or 0 for name in model.channels}
        for number, layer in enumerate(model.layers, 1):
            for head in layer.heads:
                self._head(head, depths, f"head {head.name!r} of layer {number}")
            written = [name for head in layer.heads for name in head.writes]
            depths = dict.fromkeys([*model.channels, *written], 0)
            self._stages(layer.stages, depths, f"layer {number}")
        self._readout(model.readout, depths)

    def acts_in(self, place: str) -> bool:
        return any(place in places for places in self.places.values())

    def _note(self, kind: str, place: str) -> None:
        self.places.setdefault(kind, {})[place] = None

    def _stages(self, stages: Iterable[Stage], depths: dict[str, int | None], place: str) -> None:
        for stage in stages:
            depths.update(zip(stage, self._terms(stage.values(), depths, place), strict=True))

    def _terms(
        self, roots: Iterable[Term], depths: Mapping[str, int | None], place: str
    ) -> list[int | None]:
        roots = list(roots)
        found: dict[int, int | None] = {}
        varying: set[int] = set()
        for term in walk(roots):
            if term.op is Op.VAR or any(id(arg) in varying for arg in term.args):
                varying.add(id(term))
            below = [depth for arg in term.args if (depth := found[id(arg)]) is not None]
            depth = depths.get(term.payload) if term.op is Op.VAR else max(below, default=None)
            if depth is not None and (kind := _activation(term, varying)):
                self._note(kind, place)
                depth += kind != "layer norm"
                self.deepest = max(self.deepest, depth)
            found[id(term)] = depth
        return [found[id(root)] for root in roots]

    def _head(self, head: AnyHead, depths: Mapping[str, int | None], place: str) -> None:
        self._terms(head.reads, depths, place)
        if isinstance(head, RelayHead):
            self._note("uses_sign", f"the relays of {place}")
            return
        if isinstance(head, ScanHead):
            slots: dict[str, int | None] = dict.fromkeys(head.slots, 0)
            self._terms([*head.step, *head.outputs.values()], slots, place)
            self._note("bilinear", place)
            return
        if head.pooling == "product":
            self._note("multiplies", f"the pooling of {place}")
        if not _is_bilinear(head.score) or {*_activations([*head.query, *head.key])} - {
            "layer norm"
        }:
            self._note("bilinear", place)
        # Products are what scores are for, and a bias by offset is a position encoding.
        for kind in _activations([head.score], ignoring=OFFSET):
            if kind != "product":
                self._note(kind, f"the score of {place}")

    def _readout(self, readout: Readout, depths: Mapping[str, int | None]) -> None:
        self._terms(readout.terms, depths, _READOUT)
        comparisons = [term for term in walk(readout.terms) if term.op in (Op.IS_ZERO, Op.POSITIVE)]
        if readout.kind == "accept" and len(comparisons) > 1:
            self._note("sign", _READOUT)


def _activations(roots: Iterable[Term], ignoring: Term | None = None) -> Iterator[str]:
    varying: set[int] = set()
    for term in walk(roots):
        if term is not ignoring and (term.op is Op.VAR or any(id(a) in varying for a in term.args)):
            varying.add(id(term))
            if kind := _activation(term, varying):
                yield kind


def _activation(term: Term, varying: set[int]) -> str | None:
    """What this node adds to linear maps. `varying` holds the nodes that are not constants."""
    if term.op is Op.PRODUCT:
        factors = [arg for arg in term.args if id(arg) in varying]
        return "product" if len(factors) > 1 and not _normalises(factors) else None
    if term.op is Op.CHOOSE:
        test, then, otherwise = term.args
        gap = algebra.subtract(then.value(), otherwise.value())
        is_extreme = test.op is Op.POSITIVE and _proportional(test.args[0], gap)
        return "relu" if is_extreme else "sign"
    return term.payload if term.op is Op.PRIMITIVE else _FUNCTIONS.get(term.op)


def _normalises(factors: list[Term]) -> bool:
    """Whether this is one coordinate of a layer norm."""
    return len(factors) == 2 and any(
        scale.op is Op.INV_RMS
        and any(x is arg or _proportional(x, arg.value()) for arg in scale.args)
        for x, scale in (factors, factors[::-1])
    )


def _proportional(a: Term, b: Value) -> bool:
    (shift_a, weights_a, atoms_a), (shift_b, weights_b, atoms_b) = map(algebra.parts, (a, b))
    return [*map(id, atoms_a)] == [*map(id, atoms_b)] and all(
        x * weights_b[0] == y * weights_a[0]
        for x, y in zip((shift_a, *weights_a), (shift_b, *weights_b), strict=True)
    )


def _is_bilinear(score: Term) -> bool:
    """Each monomial is named by its factors: "q", "k", "kq", "offset", or "" for a constant."""
    shapes: dict[int, set[str]] = {}
    for term in walk([score]):
        below = [shapes[id(arg)] for arg in term.args]
        own = set().union(*below) or {""}
        if term.op is Op.VAR:
            own = {"offset" if term is OFFSET else term.payload[1]}
        elif term.op is Op.LINEAR or own <= {"", "offset"}:
            pass
        elif term.op is Op.PRODUCT:
            own = {""}
            for factor in below:
                own = {"".join(sorted(a + b)) for a in own for b in factor}
                if not own <= {"", "q", "k", "kq"}:
                    return False
        else:
            return False
        shapes[id(term)] = own | {""} if term.op is Op.LINEAR else own
    return True
