"""Command lines as the way to name claims: for witness files, and for fuzz, replay and mutate."""

from collections.abc import Callable, Collection, Mapping, Sequence
from importlib import import_module
from typing import Any

import click

from attnproof.models.errors import InputError
from attnproof.verify.claims.claim import Claim

COMMANDS = ("prove", "check", "simulate", "equiv")

# For a command whose last argument is handed to `stated`, options and all.
PASSES_OPTIONS_ON = {"ignore_unknown_options": True}


def stated(words: Sequence[str]) -> list[str]:
    """Bare targets belong to `prove`, or to `check` if they come with a specification."""
    if words and words[0] in COMMANDS:
        return list(words)
    return ["check" if any(word.startswith("--spec") for word in words) else "prove", *words]


def claims_of(command: Sequence[str]) -> list[Claim]:
    """The claims of a command line that has none of the shared flags. Nothing is decided."""
    if not command or command[0] not in COMMANDS:
        raise InputError(f"claims come from one of the commands {list(COMMANDS)}")
    name, *words = command
    whole = getattr(import_module(f"attnproof.verify.cli.commands.{name}"), name)
    own = [p for p in whole.params if p.name not in whole.callback.shared_names]
    try:
        context = click.Command(name, params=own, add_help_option=False).make_context(name, words)
    except click.ClickException as error:
        raise InputError(f"{name}: {error.format_message()}") from None
    find_claims: Callable[..., Sequence[Claim]] = whole.callback.__wrapped__
    return list(find_claims(**context.params))


def command_line(context: click.Context, names: Collection[str]) -> list[str]:
    """The running command with only these parameters, as `claims_of` reads it."""
    values: Mapping[str, Any] = context.params
    arguments: list[str] = []
    options: list[str] = []
    for parameter in context.command.params:
        if parameter.name not in names:
            continue
        value = values[parameter.name]
        given = [x for x in (value if isinstance(value, tuple) else [value]) if x is not None]
        if not isinstance(parameter, click.Option):
            arguments += map(str, given)
        elif parameter.is_flag:
            options += parameter.opts[:1] if value else parameter.secondary_opts[:1]
        else:
            options += [f"{max(parameter.opts, key=len)}={x}" for x in given]
    if any(word.startswith("-") for word in arguments):
        return [str(context.command.name), *options, "--", *arguments]
    return [str(context.command.name), *arguments, *options]


def command_for(claim: Claim, command: Sequence[str]) -> list[str]:
    """The part of a command that states this claim, so that a replay loads nothing else."""
    origin = claim.about.origin
    if command[0] != "prove" or not origin:
        return list(command)
    return ["prove", *["--"] * origin.startswith("-"), origin]
