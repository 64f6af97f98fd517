"""`python -m campaign`: exit 0 if every finding agrees with brute force, and 1 if not."""

import json
import os
import shlex
import sys
from dataclasses import asdict
from importlib.util import find_spec
from itertools import count, islice
from pathlib import Path

import click

from attnproof.models.files import write_atomically
from attnproof.verify.engine.portfolio import all_methods
from campaign.families import FAMILIES, family_of
from campaign.judging import Result
from campaign.running import Plan, run
from campaign.summary import MARKED, summary

_COUNT = click.IntRange(min=1)


@click.command()
@click.option("--cases", type=_COUNT, default=1000, show_default=True)
@click.option("--seed", type=int, default=0, show_default=True)
@click.option("--jobs", type=_COUNT, default=1, show_default=True, help="Processes.")
@click.option("--cross-check", is_flag=True, help="Put every SMT query to cvc5 as well.")
@click.option(
    "--limit",
    type=click.FloatRange(0.001, 3600),
    default=Plan.limit,
    show_default=True,
    help="CPU seconds for one method on one case.",
)
@click.option(
    "--family",
    "families",
    multiple=True,
    type=click.Choice([family.name for family in FAMILIES]),
    help="Only the cases of this family.",
)
@click.option(
    "--method",
    "methods",
    multiple=True,
    type=click.Choice(sorted({method.name for method in all_methods()})),
    help="Only the methods of this name.",
)
@click.option("--index", type=click.IntRange(min=0), help="Run this case and show every finding.")
@click.option("--stop", is_flag=True, help="Stop at the first disagreement.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, writable=True, path_type=Path),
    default="out/campaign",
    show_default=True,
    help="Where disagreements are saved.",
)
@click.option(
    "--write",
    "page",
    type=click.Path(exists=True, dir_okay=False, writable=True, path_type=Path),
    help="A Markdown page whose marked part gets the counts.",
)
def main(
    cases: int,
    seed: int,
    jobs: int,
    cross_check: bool,
    limit: float,
    families: tuple[str, ...],
    methods: tuple[str, ...],
    index: int | None,
    stop: bool,
    out: Path,
    page: Path | None,
) -> None:
    """Decide random claims by every method, and compare each finding with brute force."""
    if cross_check and find_spec("cvc5") is None:
        raise click.UsageError("--cross-check needs cvc5; install the extra attnproof[cvc5]")
    if page is not None and not MARKED.search(page.read_text("utf-8")):
        raise click.UsageError(f"{page} lacks the lines <!-- campaign --> and <!-- /campaign -->")
    plan, results = Plan(seed, limit, methods, cross_check), list[Result]()
    wanted = (k for k in count() if not families or family_of(seed, k).name in families)
    indices = list(islice(wanted, cases)) if index is None else [index]
    for result in run(plan, indices, jobs):
        results.append(result)
        if index is not None or result.disagreements:
            _show(result, everything=index is not None)
        if result.disagreements:
            click.echo(f"  saved as {_save(plan, result, out)}")
            if stop:
                break
        if len(results) % 1000 == 0:
            click.echo(f"{len(results):,} of {len(indices):,} cases", err=True)
    if index is None:
        chosen = [f"--family {name}" for name in families]
        command = _command(plan, f"--cases {len(results)}", *chosen)
        text = summary(results, command, sum(os.times()[:4]))
        click.echo(text, nl=False)
        if page is not None:
            old = page.read_text("utf-8")
            write_atomically(page, MARKED.sub(lambda marks: marks[1] + text + marks[2], old))
    sys.exit(int(any(result.disagreements for result in results)))


def _command(plan: Plan, *selection: str) -> str:
    words = ["python -m campaign", *selection, f"--seed {plan.seed}"]
    words += [f"--limit {plan.limit}"] * (plan.limit != Plan.limit)
    words += [f"--method {shlex.quote(name)}" for name in plan.methods]
    return " ".join(words + ["--cross-check"] * plan.cross_check)


def _show(result: Result, *, everything: bool) -> None:
    about = "; ".join([result.family, *result.features])
    click.echo(f"case {result.index} ({about}): by brute force, {result.truth}")
    for each in result.judgements if everything else result.disagreements:
        click.echo(f"  {each.method}: {each.outcome}{each.detail and ': '}{each.detail}")


def _save(plan: Plan, result: Result, folder: Path) -> Path:
    record = {
        "format": 1,
        "rerun": _command(plan, f"--index {result.index}"),
        "seed": plan.seed,
        "index": result.index,
        "family": result.family,
        "features": result.features,
        "truth": result.truth,
        "findings": [asdict(each) for each in result.judgements],
    }
    path = folder / f"seed{plan.seed}-case{result.index}.json"
    write_atomically(path, json.dumps(record, indent=1) + "\n")
    return path


if __name__ == "__main__":
    main(prog_name="python -m campaign")
