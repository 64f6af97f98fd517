"""Verdicts as the JSON that outside scripts rely on."""

import json
import math
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from attnproof.verify.engine.verdict import SizeResult, Verdict, Witness
from attnproof.verify.problems.exact_json import to_json

FORMAT = 1


def document(results: Iterable[Any]) -> str:
    return json.dumps({"format": FORMAT, "results": to_json(list(results))}, allow_nan=False)


def verdict_json(verdict: Verdict) -> dict[str, Any]:
    about = verdict.about
    return {
        "claim": about.name,
        "verdict": verdict.kind,
        "basis": verdict.basis,
        "given": verdict.given,
        "method": verdict.method,
        "seconds": round(verdict.seconds, 4),
        "scope": asdict(verdict.scope),
        "trusted": verdict.trusted,
        "reason": verdict.reason,
        "witness": None if verdict.witness is None else witness_json(verdict.witness),
        "statement": about.statement,
        "source": about.source,
        "recorded_false": about.recorded_false,
        "role": about.role,
        "notes": verdict.notes,
        "sizes": [_size_json(result) for result in verdict.sizes],
    }


def witness_json(witness: Witness) -> dict[str, Any]:
    divergence = witness.replay.divergence
    return {
        "input": witness.input,
        "expected": witness.expected,
        "actual": witness.actual,
        "file": None if witness.file is None else str(witness.file),
        "size": witness.size,
        "shortest": witness.shortest,
        "certified": witness.certified,
        "divergence": None if divergence is None else vars(divergence),
        "notes": witness.replay.notes,
    }


def _size_json(result: SizeResult) -> dict[str, Any]:
    finite = result.margin is not None and math.isfinite(result.margin)
    return {
        "size": result.size,
        "verdict": result.status,
        "method": result.method,
        "seconds": round(result.seconds, 4),
        "reason": result.reason,
        "margin": result.margin if finite else None,
        "details": result.details,
    }
