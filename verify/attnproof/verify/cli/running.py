"""What `run` does with a model: typed or streamed input, feedback, plots and saved outputs."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any

from attnproof.models.errors import InputError, UndecidedError, UndefinedError
from attnproof.models.preisach.decoding import generate
from attnproof.models.run.semantics import check_tokens
from attnproof.models.transformer.model import Transformer
from attnproof.verify.cli import signal_run
from attnproof.verify.cli.execution import run_model
from attnproof.verify.cli.typed_input import model_input
from attnproof.verify.report.hysteresis import Recording, relay_figure, save_figure


@dataclass(frozen=True)
class ModelRun:
    model: Transformer
    text: str
    signal: signal_run.SignalFile | None
    arithmetic: str
    trace: bool
    steps: int | None
    plot: Path | None

    @property
    def streamed(self) -> bool:
        whole = self.trace or self.steps is not None
        return self.signal is not None and not whole and signal_run.can_stream(self.model)

    def whole(self) -> dict[str, Any]:
        model = self.model
        tokens = self.signal.tokens(model) if self.signal else model_input(model, self.text)
        if self.steps is not None:
            try:
                tokens += islice(generate(model, tokens), self.steps)
            except UndefinedError as error:
                raise InputError(f"the model is undefined on its own output: {error}") from None
            tokens = check_tokens(model, tokens)
        result = run_model(model, tokens, self.arithmetic, self.trace)
        if self.plot and "reason" not in result:
            try:
                save_figure(relay_figure(model, tokens), self.plot, model.name)
            except UndefinedError as error:
                raise InputError(f"the model is undefined on this input: {error}") from None
        return result

    def stream(self, file: IO[bytes], form: str) -> dict[str, Any]:
        """Write the outputs to a file, as "json" items, an "array" or a "column"."""
        assert self.signal is not None
        recording, count = Recording(self.model) if self.plot else None, 0

        def chunks(signal: signal_run.SignalFile) -> Iterator[Any]:
            nonlocal count
            count = yield from signal_run.output_chunks(
                self.model, signal, self.arithmetic, recording
            )

        WRITERS[form](chunks(self.signal), file)
        if recording and self.plot:
            save_figure(recording.figure(), self.plot, self.model.name)
        return {"signal": str(self.signal.path), "samples": count}

    def into(self, spool: Path, form: str) -> dict[str, Any]:
        """Either kind of run, with the outputs written to `spool`."""
        try:
            with about_output(spool), spool.open("wb") as file:
                if self.streamed:
                    return self.stream(file, form)
                result = self.whole()
                if "reason" not in result:
                    several = self.model.readout.per_position
                    WRITERS[form](iter([result["output"] if several else [result["output"]]]), file)
                return result
        except UndecidedError as error:
            return {"output": None, "reason": str(error)}


WRITERS = {
    "json": signal_run.write_json_items,
    "array": signal_run.write_array,
    "column": signal_run.write_column,
}


@contextmanager
def about_output(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write the outputs: {error.strerror}", path.parent) from None


def signal_file(
    model: Transformer, text: str, columns: Sequence[str], lines: str | None, decimal: Any
) -> signal_run.SignalFile | None:
    """INPUT names a file unless it reads as typed tokens."""
    numeric = not any(isinstance(token, str) for token in model.embedding.alphabet or ())
    typed = re.fullmatch(r"[-+−0-9eE./,;\s]*|\s*\[.*", text, re.DOTALL)
    if numeric and not typed and (os.path.exists(text) or re.search(r"\.[A-Za-z]{2,}$", text)):
        return signal_run.SignalFile(Path(text), columns, _line_range(lines), decimal)
    if columns or lines or decimal:
        raise InputError("--column, --lines and --decimal need a signal file, and INPUT is not one")
    return None


def _line_range(text: str | None) -> range | None:
    if text is None:
        return None
    if match := re.fullmatch(r"([1-9][0-9]{0,15})(?:\.\.|-|:)([0-9]{0,16})", text.strip()):
        chosen = range(int(match[1]), int(match[2] or 10**17) + 1)
    if not match or not chosen:
        raise InputError(f"cannot read the lines {text!r}; write 37..40, or 37.. for all the rest")
    return chosen
