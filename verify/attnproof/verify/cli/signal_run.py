"""`run` on a signal file: chunks in, chunks out, so that memory stays flat."""

import json
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np

from attnproof.models.errors import InputError, UndecidedError, UndefinedError
from attnproof.models.numbers import Rational
from attnproof.models.preisach.batches import FloatDecoder
from attnproof.models.preisach.decoding import Decoder, why_not_streamable
from attnproof.models.preisach.signals import is_array_file, open_array, read_signal
from attnproof.models.preisach.streaming import as_doubles
from attnproof.models.replay.terms import Enclosure
from attnproof.models.run.semantics import check_tokens
from attnproof.models.transformer.model import Transformer
from attnproof.verify.problems.exact_json import to_json
from attnproof.verify.report.hysteresis import Recording

MAX_UNSTREAMED = 100_000
_EXACT_CHUNK = 1024


@dataclass(frozen=True)
class SignalFile:
    path: Path
    columns: Sequence[str]
    lines: range | None = None
    decimal: Literal["point", "comma"] | None = None

    @property
    def holds_floats(self) -> bool:
        return is_array_file(self.path) and open_array(self.path).dtype.kind == "f"

    def chunks(self, model: Transformer, **options: Any) -> Iterator[Any]:
        width = len(model.embedding.inputs) or 1
        return read_signal(
            self.path,
            width,
            columns=self.columns,
            lines=self.lines,
            decimal=self.decimal,
            **options,
        )

    def tokens(self, model: Transformer) -> list[Any]:
        """The whole signal, for a run that cannot be streamed."""
        rows: list[Any] = []
        for chunk in self.chunks(model):
            rows += chunk
            if len(rows) > MAX_UNSTREAMED:
                cause = why_not_streamable(model) or "it is traced, fed back or made of letters"
                raise InputError(
                    f"past {MAX_UNSTREAMED:,} samples a run must be streamed, but {cause}",
                    self.path,
                )
        return check_tokens(model, rows if model.embedding.inputs else [x for (x,) in rows])


def can_stream(model: Transformer) -> bool:
    return bool(model.embedding.inputs) and why_not_streamable(model) is None


def output_chunks(
    model: Transformer, signal: SignalFile, arithmetic: str, recording: Recording | None
) -> Generator[Any, None, int]:
    """The model's output at every sample where it is read. Returns the number of samples."""
    everywhere = model.readout.per_position
    if arithmetic == "float":
        batches = FloatDecoder(model)
        for chunk in signal.chunks(model, floats=True):
            scores = batches.take(chunk)
            if everywhere:
                yield batches.outputs(scores)
            if recording:
                recording.add(batches.activity)
        model.sequence_length(batches.count)
        if not everywhere:
            yield batches.outputs(scores[-1:])
        return batches.count
    decoder = Decoder(model)
    for chunk in signal.chunks(model, chunk=_EXACT_CHUNK):
        outputs, steps = [], []
        for token in chunk:
            with _at_sample(decoder.count + 1):
                decoder.take(token)
                if everywhere:
                    outputs.append(_output(decoder, arithmetic))
            steps.append(decoder.activity)
        if everywhere:
            yield outputs
        if recording:
            recording.add_steps(steps)
    model.sequence_length(decoder.count)
    if not everywhere:
        with _at_sample(decoder.count):
            yield [_output(decoder, arithmetic)]
    return decoder.count


@contextmanager
def _at_sample(number: int) -> Iterator[None]:
    try:
        yield
    except UndefinedError as error:
        raise InputError(f"the model is undefined at sample {number}: {error}") from None
    except UndecidedError as error:
        raise UndecidedError(f"at sample {number}, {error}") from None


def _output(decoder: Decoder, arithmetic: str) -> Any:
    output = decoder.output()
    if arithmetic == "exact" and any(isinstance(x, Enclosure) for x in _row(output)):
        raise UndecidedError("a value is irrational; use --arithmetic certified")
    return output


def _row(output: Any) -> list[Any]:
    return output if isinstance(output, list) else [output]


def _listed(chunk: Any) -> list[Any]:
    if isinstance(chunk, np.ndarray) and chunk.dtype != object:
        return list(chunk.tolist())
    return list(map(to_json, chunk))


def write_column(chunks: Iterator[Any], file: IO[bytes]) -> None:
    """One line for each output, with tabs between the numbers of a vector."""
    for chunk in chunks:
        file.write("".join(f"{_line(output)}\n" for output in _listed(chunk)).encode())


def _line(output: Any) -> str:
    if isinstance(output, list):
        return "\t".join(map(_line, output))
    return (
        repr(output) if type(output) is float else json.dumps(output, ensure_ascii=False).strip('"')
    )


def write_json_items(chunks: Iterator[Any], file: IO[bytes]) -> None:
    for number, chunk in enumerate(chunks):
        file.write(((", " if number else "") + json.dumps(_listed(chunk))[1:-1]).encode())


def write_array(chunks: Iterator[Any], file: IO[bytes]) -> None:
    """An .npy file of doubles. NumPy pads its header so that the length can be filled in last."""
    header: dict[str, Any] = {"descr": "<f8", "fortran_order": False}
    count = 0
    for chunk in chunks:
        mixed = not isinstance(chunk, np.ndarray) or chunk.dtype == object
        if mixed and not all(isinstance(x, Rational | float) for y in chunk for x in _row(y)):
            raise InputError("an .npy file cannot hold labels or intervals; write text instead")
        shape = np.shape(chunk)[1:]
        if not count:
            np.lib.format.write_array_header_1_0(file, header | {"shape": (0, *shape)})
        file.write(as_doubles(chunk, shape[0] if shape else 1, count).astype("<f8").tobytes())
        count += len(chunk)
    file.seek(0)
    np.lib.format.write_array_header_1_0(file, header | {"shape": (count, *shape)})
