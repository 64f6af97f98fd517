"""The `attnproof` command, and its exit statuses."""

import gc
import sys
import traceback
from collections.abc import Sequence

import click

from attnproof.models.discovery import submodules
from attnproof.models.errors import InputError
from attnproof.verify.cli.deciding import (
    BAD_INPUT,
    BROKEN_PIPE,
    INTERNAL_ERROR,
    INTERRUPTED,
    UNKNOWN,
)
from attnproof.verify.report.terminal import printable
from attnproof.verify.runtime.limits import InternalError, LimitError


def command_group() -> click.Group:
    @click.group(context_settings={"help_option_names": ["-h", "--help"]})
    @click.version_option(package_name="attnproof")
    def attnproof() -> None:
        """Prove statements about transformer constructions, or find the input that breaks them.

        Exit status: 0 proved, 1 refuted, 2 bad input, 3 unknown, 4 internal error.
        """

    for module in submodules("attnproof.verify.cli.commands"):
        for command in vars(module).values():
            if isinstance(command, click.Command):
                # click would cut the summary off at the end of the line.
                command.short_help = (command.help or "").partition("\n")[0]
                attnproof.add_command(command)
    return attnproof


def run(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    try:
        return int(command_group().main(arguments, "attnproof", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        return BAD_INPUT
    except (click.Abort, KeyboardInterrupt):
        return _fail("interrupted", INTERRUPTED)
    except SystemExit:
        return BROKEN_PIPE  # click would exit with 1, which here means refuted
    except InputError as error:
        return _fail(f"error: {error}", BAD_INPUT)
    except LimitError as error:
        return _fail(str(error), UNKNOWN)
    except InternalError as error:
        click.echo(f"attnproof: internal error: {error}", err=True)
        return INTERNAL_ERROR
    except Exception:
        click.echo(f"attnproof: internal error: {traceback.format_exc()}", err=True)
        return INTERNAL_ERROR


def _fail(message: str, status: int) -> int:
    click.echo(printable(f"attnproof: {message}"), err=True)
    return status


def main() -> None:
    gc.set_threshold(100_000)  # reading a large circuit makes millions of objects and no cycles
    gc.freeze()  # or the collector would go through every loaded module again at exit
    sys.exit(run())
