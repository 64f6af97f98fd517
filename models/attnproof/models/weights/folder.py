"""The weights folder: `model.json` beside `weights.npz` or `weights.safetensors`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Literal, cast

from msgspec.structs import replace

from attnproof.models.errors import InputError
from attnproof.models.files import about_file, read_json, write_atomically
from attnproof.models.transformer.frozen import settle
from attnproof.models.transformer.model import Transformer
from attnproof.models.weights.archives import PICKLE_ADVICE, Array, packed, read_arrays
from attnproof.models.weights.array_roles import arrange
from attnproof.models.weights.comparison import Comparison, Original
from attnproof.models.weights.description import (
    FORMAT,
    WITH_COMPARISON,
    Description,
    FlowDescription,
    description_text,
    parse_description,
)
from attnproof.models.weights.flow import Flow, Normalise
from attnproof.models.weights.flow_lowering import lower_flow
from attnproof.models.weights.flow_network import flow_of
from attnproof.models.weights.flow_roles import arrange_flow
from attnproof.models.weights.lowering import lower
from attnproof.models.weights.network import Network

_ARCHIVES = ("weights.npz", "weights.safetensors")
_PICKLE_SUFFIXES = (".pt", ".pth", ".pkl", ".pickle", ".bin", ".ckpt")


@dataclass(frozen=True, eq=False)
class Weights:
    """Arrays under their framework's own names, and the description of how to run them."""

    description: Description | FlowDescription
    arrays: Mapping[str, Array]

    @cached_property
    def kept(self) -> Mapping[str, Array]:
        """The arrays as the model has them. The user may go on to edit `arrays` in place."""
        return {name: array.copy(order="K") for name, array in self.arrays.items()}

    @cached_property
    def network(self) -> Network | Flow:
        if isinstance(self.description, FlowDescription):
            return arrange_flow(self.description, self.kept)
        return arrange(self.description, self.kept)

    @cached_property
    def flow(self) -> Flow | None:
        """The same model as steps on whole vectors, unless it was compiled or set by hand."""
        if isinstance(self.network, Flow):
            return self.network
        return flow_of(self.network) if self.description.family == "torch_encoder" else None

    @property
    def dtype(self) -> Literal["float32", "float64"]:
        """The precision in which its framework runs it, as near as numpy has one."""
        own = self.description
        stated = own.dtype if isinstance(own, FlowDescription) else own.architecture.dtype
        return "float64" if stated == "float64" else "float32"

    @property
    def assumptions(self) -> list[str]:
        """Where the model idealises its original."""
        if isinstance(self.description, FlowDescription):
            return self.description.assumptions
        if self.description.family == "tracr" and self.description.architecture.mask == "causal":
            return ["a masked key gets no weight (Tracr gives it the score -1e30)"]
        return []

    @property
    def has_norm_without_eps(self) -> bool:
        network = self.network
        if isinstance(network, Flow):
            return any(isinstance(step, Normalise) and not step.eps for step in network.steps)
        norms = [network.final_norm, *(x for block in network.blocks for x in block.norms or ())]
        return any(norm is not None and not norm.eps for norm in norms)

    def model(self, name: str = "model") -> Transformer:
        if _contents(self.arrays) != _contents(self.kept):
            return Weights(self.description, self.arrays).model(name)
        network = self.network
        model = lower_flow(network, name) if isinstance(network, Flow) else lower(network, name)
        settle(model, source=self)
        return model

    @cached_property
    def comparison(self) -> Comparison | None:
        """None for weights that no live import made, which have no original to differ from."""
        lengths = self.description.compared_lengths
        return None if lengths is None else Comparison(set(lengths))

    def imported(
        self, name: str, originals: Sequence[Original], lengths: Iterable[int]
    ) -> Transformer:
        """The model, once it matches the originals at those of these lengths that it takes."""
        model = self.model(name)
        shortest, longest = max(model.min_length, 1), model.max_length
        taken = {max(shortest, n if longest is None else min(n, longest)) for n in lengths}
        taken -= {shortest} if longest == 0 else set()
        settle(self, comparison=Comparison.of(model, self.network, originals, taken))
        return model


def _contents(arrays: Mapping[str, Array]) -> dict[str, object]:
    return {name: (x.dtype, x.shape, x.tobytes()) for name, x in arrays.items()}


def weights_of(model: Transformer) -> Weights | None:
    """What the model was loaded or imported from, if anything."""
    return cast("Weights | None", model.source)


def load_weights(folder: str | PathLike[str]) -> Transformer:
    """The model in a weights folder, named after the folder."""
    folder = Path(folder)
    described = folder / "model.json"
    with about_file(folder):
        if not described.is_file():
            raise InputError("model.json is missing, so this is not a weights folder")
        with about_file(described):
            description = parse_description(read_json(described))
        return Weights(description, read_arrays(_archive(folder))).model(folder.resolve().name)


def _archive(folder: Path) -> Path:
    found = [folder / name for name in _ARCHIVES if (folder / name).is_file()]
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(f"the folder has both {' and '.join(_ARCHIVES)}; keep one")
    cause = f"the folder has neither {' nor '.join(_ARCHIVES)}"
    for file in sorted(folder.iterdir()):
        if file.suffix in _PICKLE_SUFFIXES:
            raise InputError(f"{cause}. {file.name} looks like a pickle; {PICKLE_ADVICE}")
    raise InputError(cause)


def save_weights(
    model: Transformer,
    folder: str | PathLike[str],
    *,
    archive: Literal["npz", "safetensors"] = "npz",
) -> None:
    """Write an imported model as a weights folder, which loads without its framework."""
    weights, folder = weights_of(model), Path(folder)
    if weights is None:
        raise InputError(f"{model.name} was not made from weights; save it with save()")
    target = folder / f"weights.{archive}"
    if target.name not in _ARCHIVES:
        raise InputError(f"archive is 'npz' or 'safetensors', not {archive!r}")
    for name in _ARCHIVES:
        if name != target.name and (folder / name).exists():
            raise InputError(f"the folder already has {name}; remove it or choose another", folder)
    description = weights.description
    if weights.comparison is not None:
        lengths = sorted(weights.comparison.lengths)
        version = WITH_COMPARISON if description.format == FORMAT else description.format
        description = replace(description, format=version, compared_lengths=lengths)
    write_atomically(target, packed(weights.kept, target.suffix))
    write_atomically(folder / "model.json", description_text(description))
