"""Arrays to and from `.npz` and `.safetensors`. Nothing here unpickles."""

import io
import zipfile
import zlib
from collections.abc import Mapping
from math import prod
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any, TypeAlias

import numpy as np
import safetensors
import safetensors.numpy
from numpy.lib import format as npy

from attnproof.models.errors import InputError
from attnproof.models.files import about_file, read_bytes

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]

MAX_UNPACKED_BYTES = 256 * 2**20
PICKLE_ADVICE = "loading one can run any code, so save plain arrays as .npz or .safetensors"

_PICKLE_START = b"\x80"
_HEADER_READERS = {(1, 0): npy.read_array_header_1_0, (2, 0): npy.read_array_header_2_0}
_SAFETENSORS_TYPES = {
    "BOOL": "?",
    **{f"F{8 * size}": f"<f{size}" for size in (2, 4, 8)},
    **{f"{k.upper()}{8 * size}": f"<{k}{size}" for k in "iu" for size in (1, 2, 4, 8)},
}
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, TokenError, ValueError)


def read_arrays(path: Path) -> dict[str, Array]:
    data = read_bytes(path)
    with about_file(path):
        try:
            return _unpack_npz(data) if path.suffix == ".npz" else _unpack_safetensors(data)
        except InputError:
            raise
        except (*_DAMAGE, safetensors.SafetensorError) as error:
            if data.startswith(_PICKLE_START):
                raise InputError(f"this is a pickle; {PICKLE_ADVICE}") from None
            raise InputError(f"not a valid {path.suffix} file: {error}") from None


def packed(arrays: Mapping[str, Array], suffix: str) -> bytes:
    if suffix == ".safetensors":
        return safetensors.numpy.save({name: a.copy(order="C") for name, a in arrays.items()})
    buffer = io.BytesIO()
    # Not np.savez, whose own keywords could clash with an array's name.
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as stream:
                npy.write_array(stream, array, allow_pickle=False)
    return buffer.getvalue()


def _unpack_npz(data: bytes) -> dict[str, Array]:
    arrays: dict[str, Array] = {}
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = archive.infolist()
        if (size := sum(member.file_size for member in members)) > MAX_UNPACKED_BYTES:
            raise InputError(
                f"the archive unpacks to {size >> 20:,} MB, past the limit of "
                f"{MAX_UNPACKED_BYTES >> 20} MB"
            )
        if any(member.filename.endswith(".pkl") for member in members):
            raise InputError(f"this is a pickle, as torch.save writes; {PICKLE_ADVICE}")
        for member in members:
            name = member.filename.removesuffix(".npy")
            if name in arrays:
                raise InputError(f"the array {name!r} appears twice")
            # zipfile bounds what it unpacks at one go for these two methods only.
            plain = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
            if not plain or member.flag_bits & 1:
                raise InputError(f"{name!r} is encrypted, or not compressed as numpy does it")
            with archive.open(member) as stream:
                arrays[name] = _read_npy(name, stream, member.file_size)
    return arrays


def _read_npy(name: str, stream: IO[bytes], size: int) -> Array:
    """The header is checked first, since numpy allocates whatever it asks for."""
    version = npy.read_magic(stream)
    if version not in _HEADER_READERS:
        raise InputError(f"the array {name!r} is in the unknown .npy version {version}")
    shape, _, dtype = _HEADER_READERS[version](stream)
    if dtype.hasobject:
        raise InputError(f"the array {name!r} holds objects, stored as a pickle; {PICKLE_ADVICE}")
    if prod(shape) * dtype.itemsize != size - stream.tell():
        raise InputError(f"the data of the array {name!r} does not fit its shape {shape}")
    stream.seek(0)
    array: Array = npy.read_array(stream, allow_pickle=False)
    return array


def _unpack_safetensors(data: bytes) -> dict[str, Array]:
    arrays = {}
    for name, tensor in safetensors.deserialize(data):  # type: ignore[no-untyped-call,unused-ignore]
        if tensor["dtype"] == "BF16":  # the upper half of a float32
            flat = (np.frombuffer(tensor["data"], "<u2").astype("<u4") << 16).view("<f4")
        elif tensor["dtype"] in _SAFETENSORS_TYPES:
            flat = np.frombuffer(tensor["data"], _SAFETENSORS_TYPES[tensor["dtype"]])
        else:
            raise InputError(f"the array {name!r} has the unsupported type {tensor['dtype']}")
        arrays[name] = flat.reshape(tensor["shape"])
    return arrays
