"""Prints a row for each InterpBench case; docs/programs.md sums them up.

The argument is a folder with a weights folder `case_N` for each case, and a `programs.py` that
defines each case's RASP program under the same name.
"""

import os
import runpy
import sys
from pathlib import Path

from attnproof.models import load
from attnproof.verify import Conformance, prove


def row(folder: Path, program: object, tolerance: str) -> str:
    started = sum(os.times()[:4])
    model = load(folder)
    verdict = prove(Conformance(model, program, tolerance=tolerance), jobs=1, timeout=90)
    seconds = sum(os.times()[:4]) - started
    within = f" at {tolerance}" * (model.readout.kind == "value")
    cells = (
        folder.name[5:],
        len(model.embedding.alphabet),
        model.max_length,
        verdict.kind + within,
    )
    return f"| {' | '.join(map(str, cells))} | {seconds:.1f} |"


def main(corpus: Path) -> None:
    programs = runpy.run_path(str(corpus / "programs.py"))
    print("| case | tokens | longest word | verdict | CPU seconds |\n|--:|--:|--:|---|--:|")
    for folder in sorted(corpus.glob("case_*"), key=lambda path: int(path.name[5:])):
        for tolerance in ("0.001", "0.01") if folder.name == "case_39" else ("0.001",):
            print(row(folder, programs[folder.name], tolerance), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
