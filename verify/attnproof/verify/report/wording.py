"""Values and verdicts in the words that every form of report shares."""

import json
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from decimal import Context, Decimal
from fractions import Fraction
from typing import Any

from attnproof.models.numbers import Rational, bits
from attnproof.models.phrases import plural
from attnproof.verify.engine.verdict import Verdict, Witness, describe_sizes
from attnproof.verify.problems.exact_json import to_json
from attnproof.verify.report.blocks import Cell

_LONGEST_VALUE = 400
_MOST_NAMED = 10
_SHORT_BITS = 14
KINDS = ("proved", "refuted", "unknown", "tested", "noted")


def brief(value: Any) -> str:
    text = json.dumps(to_json(value), ensure_ascii=False)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}... (see --json)"


def short(value: Any) -> str:
    """For a table cell. A number is exact unless it starts with ≈."""
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, Rational):
        if bits(value) <= _SHORT_BITS * (2 if value.denominator == 1 else 1):
            return str(value)
        top, bottom = Decimal(value.numerator), Decimal(value.denominator)
        return f"≈{Context(prec=3).divide(top, bottom).normalize():.3g}".replace("e+", "e")
    if isinstance(value, list | tuple):
        return f"({', '.join(map(short, value))})"
    if hasattr(value, "approx") or hasattr(value, "__float__"):
        return f"≈{roughly(value):.3g}"
    return str(value)


def roughly(value: Any) -> float:
    """NaN for what is no number."""
    if isinstance(value, int | Fraction) and bits(value) > 1000 and not -1e300 < value < 1e300:
        return math.inf if value > 0 else -math.inf
    number = getattr(value, "approx", value)
    return float(number) if hasattr(number, "__float__") else math.nan


def seconds_text(seconds: float) -> str:
    return f"{seconds:.2f} s"


def margin_text(margin: float | None) -> str:
    return "" if margin is None or not math.isfinite(margin) else f"{margin + 0:.3g}"


def scope_text(verdict: Verdict) -> str:
    scope = verdict.scope
    inputs = scope.inputs
    if verdict.kind == "tested" and verdict.method != "replay":
        inputs = f"{inputs}, sampled at random" if inputs else "inputs sampled at random"
    return "; ".join(filter(None, (inputs, scope.sizes, scope.numbers)))


def facts(verdict: Verdict) -> list[tuple[str, Cell]]:
    """The statement; then the scope and what is trusted, or the counterexample; then the notes."""
    about, scope = verdict.about, verdict.scope
    rows = [("claim", Cell(" ".join(about.statement.split()))), ("source", Cell(about.source))]
    if verdict.witness is not None:
        rows += _witness_facts(verdict.witness)
        some_proved = any(result.status == "proved" for result in verdict.sizes)
        rows.append(("holds for" if some_proved else "tested at", Cell(scope.sizes)))
    elif verdict.kind in ("proved", "tested") or verdict.trusted:
        rows.append(("scope", Cell(scope_text(verdict))))
        rows.append(("skipped", Cell(scope.skipped or "")))
        rows += [("given", Cell(step)) for step in verdict.given]
        rows.append(("assuming", Cell("; ".join(scope.assumptions))))
        rows.append(
            ("trusted", Cell("; ".join(x for x in verdict.trusted if x not in verdict.given)))
        )
    rows.append(("reason", Cell(verdict.reason or "")))
    rows += [("note", Cell(note)) for note in verdict.notes]
    if verdict.witness is not None:
        rows.append(("saved", Cell(str(verdict.witness.file or ""), "code")))
    return [(label, cell) for label, cell in rows if cell.text]


def _input_text(given: Any) -> str:
    """Shrinking leaves most inputs of a large circuit at 0, which would bury the rest."""
    if isinstance(given, Mapping) and len(given) > _MOST_NAMED:
        others = {name: x for name, x in given.items() if not (isinstance(x, Rational) and x == 0)}
        if 2 * len(others) < len(given):
            zeros = len(given) - len(others)
            return f"{brief(others)}, and 0 for the other {zeros:,}" if others else "0 for each"
    return brief(given)


def _witness_facts(witness: Witness) -> list[tuple[str, Cell]]:
    rows = [("input", Cell(_input_text(witness.input), "code"))]
    if witness.expected is not None:
        rows.append(("expected", Cell(brief(witness.expected), "right")))
    rows.append(("actual", Cell(brief(witness.actual), "wrong")))
    if (place := witness.replay.divergence) is not None:
        token = f"token {place.token}" + (f" ({place.description})" if place.description else "")
        values = " instead of ".join(brief(x).strip('"') for x in (place.actual, place.expected))
        where = f"layer {place.layer}, {token}, channel {place.channel}"
        rows.append(("diverges", Cell(f"{where}: {values}")))
    return rows + [("note", Cell(note)) for note in witness.replay.notes]


def coverage(verdict: Verdict) -> str:
    """What a verdict covers, in a few words for a table of many."""
    if verdict.witness is not None:
        size = describe_sizes([verdict.witness.size])
        text = compact(verdict.witness.input)
        return f"fails on {text}" if len(text) <= 60 else f"fails at {size or 'one input'}"
    if verdict.kind in ("proved", "tested"):
        inputs = verdict.scope.inputs
        return verdict.scope.sizes or (inputs if len(inputs) <= 60 else "the stated inputs")
    return verdict.reason or ""


def compact(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{name} = {compact(item)}" for name, item in value.items())
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(compact, value))}]"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else short(value)


def outcome(verdict: Verdict) -> str:
    """The kind of verdict, and for a proof what it rests on."""
    if verdict.basis == "given":
        return f"proved, given {plural(len(verdict.given), 'hand step')}"
    if verdict.witness is not None and verdict.witness.certified:
        return "refuted, checked by Lean"
    return "proved, checked by Lean" if verdict.basis == "certified" else verdict.kind


def heading(verdict: Verdict) -> str:
    return verdict.claim + (" (recorded as false)" if verdict.about.recorded_false else "")


def totals(verdicts: Sequence[Verdict]) -> str:
    """The catalogue's examples are counted apart."""
    groups = {
        "claim": [v for v in verdicts if v.about.role != "example"],
        "example": [v for v in verdicts if v.about.role == "example"],
    }
    return "; ".join(_counted(own, noun) for noun, own in groups.items() if own)


def _counted(verdicts: Sequence[Verdict], noun: str) -> str:
    counts = Counter(verdict.kind for verdict in verdicts)
    parts = {kind: f"{n} {kind}" for kind in KINDS for found, n in counts.items() if found == kind}
    if expected := sum(v.refuted and v.about.recorded_false for v in verdicts):
        parts["refuted"] += f" ({expected} recorded as false)"
    if by_hand := sum(v.basis == "given" for v in verdicts):
        parts["proved"] += f" ({by_hand} given hand steps)"
    return f"{plural(len(verdicts), noun)}: {', '.join(parts.values())}"
