"""Opens and saves every supported kind of file, by its suffix."""

from __future__ import annotations

import shlex
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attnproof.models.circuits.circuit import Circuit
from attnproof.models.errors import InputError
from attnproof.models.files import (
    about_file,
    read_bytes,
    read_json,
    read_text,
    write_atomically,
)
from attnproof.models.formats.slp import format_slp, parse_slp
from attnproof.models.transformer.constants import Family
from attnproof.models.transformer.model import Transformer

if TYPE_CHECKING:
    import networkx as nx

_READ_BY_ABC = {".blif": "BLIF", ".bench": "BENCH", ".pla": "PLA", ".eqn": "EQN", ".v": "Verilog"}
_BARE_WEIGHTS = {".pt", ".pth", ".ckpt", ".bin", ".pkl", ".safetensors", ".npz"}


def load(source: str | PathLike[str] | nx.DiGraph[Any]) -> Circuit | Transformer:
    """A circuit (.slp, .aag, .aig, .graphml, .json or a networkx graph), a model (.json or
    .cr), or a weights folder. Nothing in a file is ever executed."""
    if not isinstance(source, str | PathLike):
        from attnproof.models.circuits.graphs import from_graph

        return from_graph(source)
    path = Path(source)
    with about_file(path):
        if path.is_dir():
            return _load_weights(path)
        match path.suffix.lower():
            case ".slp":
                return parse_slp(read_text(path), path.stem)
            case ".cr":
                from attnproof.models.programs.crasp import read_crasp

                return read_crasp(path).model()
            case ".aag" | ".aig":
                from attnproof.models.formats.aiger_file import parse_aiger

                return parse_aiger(read_bytes(path), path.stem)
            case ".graphml":
                from attnproof.models.formats.graph_files import parse_graphml

                return parse_graphml(read_bytes(path), path.stem)
            case ".json":
                return _load_json(path)
        path.stat()
        if path.suffix.lower() in _READ_BY_ABC:
            commands = f"read {path.name}; strash; write_aiger -s {path.stem}.aig"
            raise InputError(
                f"{_READ_BY_ABC[path.suffix.lower()]} is not read; convert it to AIGER with ABC: "
                f"abc -c {shlex.quote(commands)}"
            )
        if path.suffix.lower() in _BARE_WEIGHTS:
            if (path.parent / "model.json").is_file():
                raise InputError(f"name the weights folder itself, {str(path.parent)!r}")
            raise InputError(
                "weights alone do not define a model; load them into your module in Python, and "
                "call save_weights(from_module(module, alphabet=..., max_len=...), folder)"
            )
        raise InputError(
            "expected a .slp, .aag, .aig, .graphml or .json file, a .cr program or a weights folder"
        )


def _load_json(path: Path) -> Circuit | Transformer:
    document = read_json(path)
    if not isinstance(document, dict) or not {"nodes", "format"} & document.keys():
        raise InputError("this JSON is neither a saved model nor a node-link graph")
    if "nodes" in document:
        from attnproof.models.formats.graph_files import parse_node_link

        return parse_node_link(document, path.stem)
    if str(document["format"]).startswith("attnproof-weights") and path.name == "model.json":
        return _load_weights(path.parent)
    from attnproof.models.formats.model_json import model_from_json

    return model_from_json(document)


def _load_weights(folder: Path) -> Transformer:
    from attnproof.models.weights import load_weights

    return load_weights(folder)


def save(subject: Circuit | Transformer | Family, destination: str | PathLike[str]) -> None:
    """A model as .json or (if imported) a weights folder; a circuit as .slp, .json or .graphml."""
    path = Path(destination)
    match subject, path.suffix.lower():
        case Transformer(), ".json":
            from attnproof.models.formats.model_json import save_model

            save_model(subject, path)
        case Transformer(), "":
            from attnproof.models.weights import save_weights

            save_weights(subject, path)
        case Circuit(), ".slp":
            write_atomically(path, format_slp(subject))
        case Circuit(), (".json" | ".graphml") as suffix:
            from attnproof.models.formats.graph_files import format_graphml, format_node_link

            write = format_node_link if suffix == ".json" else format_graphml
            write_atomically(path, write(subject))
        case Family(), _:
            raise subject.refusal("saved")
        case _:
            raise InputError(
                "a model saves as .json, and a circuit as .slp, .json or .graphml", path
            )
