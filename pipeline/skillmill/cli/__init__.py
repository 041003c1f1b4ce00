"""The `skillmill` command. A command's module is imported only when it runs: start-up is quick."""

import importlib
import os
import sys
from collections.abc import Sequence

import click

from skillmill.core.errors import SkillmillError
from skillmill.core.text import one_line

# The module of this package that defines each command, as NAME_command.
_COMMANDS = {
    "check": "check",
    "build": "build",
    "estimate": "build",
    "sources": "build",
    "sql": "sql",
    "why": "review",
    "show": "show",
    "rule": "rule",
    "review": "site",
    "report": "review",
    "diff": "review",
    "verify": "review",
    "publish": "publish",
    "export": "export",
    "split": "split",
    "search": "search",
    "serve": "serve",
    "train": "train",
    "eval": "eval",
    "prune": "build",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = importlib.import_module(f"{__name__}.{_COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, f"{cmd_name}_command")
        return command


@click.group("skillmill", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="skillmill")
def group() -> None:
    """Turn scattered agent skills into a corpus that can be trusted and redistributed."""


def main(args: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 2 for a user's mistake, 1 for a failed run."""
    try:
        return group.main(args, "skillmill", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.ClickException as error:
        return _fail(error.format_message(), error.exit_code)
    except click.Abort:
        return _fail("interrupted", 130)
    except SkillmillError as error:
        return _fail(str(error), error.exit_status)
    except BrokenPipeError:
        # The reader, such as `head`, has what it wanted.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        return _fail(str(error), 1)


def _fail(message: str, status: int) -> int:
    print(f"skillmill: {one_line(message)}", file=sys.stderr)
    return status
