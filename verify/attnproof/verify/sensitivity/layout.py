"""Measurements as tables, lines of text and JSON."""

from collections.abc import Iterator, Sequence
from math import ceil, floor
from typing import Any

from attnproof.models.phrases import plural
from attnproof.verify.onelayer.lower_bounds import majority_sensitivity, one_head_bound
from attnproof.verify.report.blocks import Block, Cell, Facts, Paragraph, Section, Table
from attnproof.verify.sensitivity.growth import CONFIDENCE, Series
from attnproof.verify.sensitivity.measure import Sensitivity
from attnproof.verify.sensitivity.survey import CHECKED_BITS, Finding

_LISTED_BITS = 64
_MOST_RELUS = 64  # past this the bound is above PARITY at every length that can be measured

CITED = (
    "Kozachinskiy, Steifer and Wałęga (arXiv 2602.05896) derive a bound of √n times a "
    "polylogarithm for any fixed numbers of heads and ReLUs, from a theorem of Kane. "
    "That bound is cited here, not checked."
)


def one_head_ceiling(length: int, relus: int) -> float:
    """Wherever the model is read: the bit at the read position can add 1."""
    relus = min(relus, _MOST_RELUS)
    return float(
        min(length, max(one_head_bound(length, relus), 1 + one_head_bound(length - 1, relus)))
    )


def findings_json(findings: Sequence[Finding]) -> Iterator[dict[str, Any]]:
    for each in findings:
        blank = {"length": each.length, "average_sensitivity": None, "exact": False}
        extra = {
            "output": each.output,
            "reason": each.reason,
            "answer": each.answer,
            "parity": each.length,
            "majority": float(majority_sensitivity(each.length)),
            "one_head_bound": {
                "relus": each.relus,
                "value": one_head_ceiling(each.length, each.relus),
            },
            "ptf": each.ptf or None,
        }
        own = blank if each.measured is None else each.measured.to_json()
        yield own | {name: value for name, value in extra.items() if value is not None}


def _outward(interval: tuple[float, float], digits: int = 3) -> str:
    low, high = floor(interval[0] * 10**digits), ceil(interval[1] * 10**digits)
    return f"{low / 10**digits:.{digits}f} to {high / 10**digits:.{digits}f}"


def _how(result: Sensitivity) -> str:
    if result.samples is None:
        return "exact" if result.exact else f"between {_outward(result.interval)}"
    level = f"{100 * result.confidence:.10g}%"
    return f"{_outward(result.interval)} ({level}, {plural(result.samples, 'sample')})"


def findings_table(findings: Sequence[Finding]) -> Table:
    relus, by_output = findings[0].relus, findings[0].output is not None
    rows = []
    for each in findings:
        result, own = each.measured, ["", "", "", f"unknown: {each.reason}"]
        if result is not None:
            most = (
                "" if result.maximum is None else f"{'' if result.exact else '≥ '}{result.maximum}"
            )
            own = [f"{float(result.average):.6g}", most, f"{result.undecided:,}", _how(result)]
        references = float(majority_sensitivity(each.length)), one_head_ceiling(each.length, relus)
        beside = [each.length, *(f"{value:.6g}" for value in references)]
        rows.append([*[each.output] * by_output, each.length, *own[:3], *beside, own[3]])
    columns = ["length", "average", "maximum", "undecided", "PARITY", "majority", "one head", "how"]
    hidden = f"a hidden layer of {plural(relus, 'ReLU')}"
    caption = f"'one head' bounds one layer with one head, {hidden} and no layer norm."
    return Table("Sensitivity", [*["output"] * by_output, *columns], rows, caption)


def heading(findings: Sequence[Finding]) -> str:
    return f"Sensitivity of {findings[0].name}, where yes means that {findings[0].answer}"


def influence_table(findings: Sequence[Finding]) -> Table | None:
    shown = [(each, each.measured) for each in findings if each.length <= _LISTED_BITS]
    rows = [
        [
            each.output or each.length,
            *(
                Cell("") if x is None else Cell(f"{float(x):.3f}", shade=float(x))
                for x in result.influences
            ),
        ]
        for each, result in shown
        if result is not None
    ]
    if not rows:
        return None
    width = max(map(len, rows))
    first = "length" if findings[0].output is None else "output"
    return Table(
        "Influence of each position",
        [first, *range(1, width)],
        [[*row, *[None] * (width - len(row))] for row in rows],
        "The share of inputs on which flipping that bit changes the answer.",
        matrix=True,
    )


def ptf_lines(ptf: dict[str, Any], form: str = "expression") -> list[tuple[str, str]]:
    """As labelled lines. `form` may also be "latex"."""
    if "reason" in ptf:
        return [("out of reach", ptf["reason"])]
    lines = [(each["name"], each[form]) for each in ptf["definitions"]]
    for each in ptf["polynomials"]:
        expanded = f" = {each['expanded'][form]}" if each["expanded"] else ""
        bound = "" if each["expanded"] else "≤ "
        lines.append((f"{each['name']}, degree {bound}{each['degree']}", each[form] + expanded))
    return [*lines, ("yes where", ptf["formula"][form])]


def ptf_remarks(ptf: dict[str, Any]) -> Iterator[str]:
    if "reason" in ptf:
        return
    yield "Tk means Pk > 0."
    if not ptf["explicit"]:
        yield "The cases cannot all be listed, so a polynomial uses earlier tests as 0 or 1."
    if ptf["rounded"]:
        yield "Long numbers are shown rounded; the checks use the exact ones."
    checks = ptf["checks"]
    if checks["agreeing_inputs"] or checks["undecided_inputs"]:
        rest = f"; {checks['undecided_inputs']:,} are undecided" * bool(checks["undecided_inputs"])
        agreeing = plural(checks["agreeing_inputs"], "input")
        yield f"The formula agrees with the model on {agreeing}{rest}."
    else:
        yield f"It is compared with the model only up to length {CHECKED_BITS}."
    if checks["z3"] != "not tried":
        did = "proved" if checks["z3"] == "proved" else "did not prove"
        yield f"z3 {did} it equivalent to the model's first-order formula over the reals."


def ptf_section(finding: Finding) -> Section:
    def listed(form: str) -> Facts:
        return Facts([(name, Cell(text, "code")) for name, text in ptf_lines(finding.ptf, form)])

    blocks: list[Block] = [listed("expression")]
    if "reason" not in finding.ptf:
        remarks = Paragraph(" ".join(ptf_remarks(finding.ptf)))
        blocks += [remarks, Section("LaTeX", [listed("latex")], folded=True)]
    return Section(f"Threshold polynomials at length {finding.length}", blocks)


def study_table(series: Sequence[Series]) -> Table:
    rows = [
        [
            each.name,
            *(f"{average:.4g}" for average in each.averages),
            "" if each.exponent is None else f"{each.exponent:.3f}",
            "no fit" if each.exponent_interval is None else _outward(each.exponent_interval),
            each.undecided,
        ]
        for each in series
    ]
    columns = [
        "models",
        *(f"n = {n}" for n in series[0].lengths),
        "exponent",
        "interval",
        "undecided",
    ]
    caption = (
        f"A measurement, not a proof. Each interval holds, with probability {CONFIDENCE:.0%}, the "
        f"exponent fitted to the true mean sensitivity of that row's models. {CITED}"
    )
    return Table("Average sensitivity by length", columns, rows, caption)
