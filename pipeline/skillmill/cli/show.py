"""The command that prints a skill: `show`."""

import difflib
import posixpath
import sys
import unicodedata
from collections.abc import Sequence
from typing import Any

import click

from skillmill.cli import options
from skillmill.cli.output import print_rows, print_text
from skillmill.core import progress
from skillmill.core.errors import UsageError
from skillmill.core.records import File
from skillmill.core.text import require_text
from skillmill.review.files import file_bytes, list_files
from skillmill.review.lookup import find_skills
from skillmill.warehouse.database import Database, open_database

_LISTED = ("path", "size", "sha256", "problem")


@click.command("show")
@click.argument("skill", metavar="NAME|ID|PATH")
@click.argument("file", required=False)
@click.option("--list", "listing", is_flag=True, help="List the skill's files instead.")
@options.format_option
@options.warehouse_option
@options.release_option
def show_command(
    skill: str,
    file: str | None,
    listing: bool,
    output_format: str,
    warehouse: str,
    release: str | None,
) -> None:
    """Print a skill or one of its files, released or not.

    Name the skill as for `why`. FILE is a path within its folder, by default the SKILL.md. A pipe
    or a file gets the exact bytes; on a terminal, control characters are spelled out.
    """
    if listing and file is not None:
        raise UsageError("give FILE or --list, not both")
    if output_format != "table" and not listing:
        raise UsageError("--format goes with --list: a file is printed as it is")
    with open_database(warehouse, release, trusting=True) as database:
        chosen = _chosen(database, skill)
        files = list_files(database, chosen["skill_id"])
        if listing:
            rows = ([getattr(each, column) for column in _LISTED] for each in files)
            print_rows(_LISTED, rows, output_format)
            return
        wanted = files[0] if file is None else _named(files, file)
        data = file_bytes(database, wanted)
    if chosen["outcome"] != "released":
        progress.note(f"warning: it was not released ({chosen['stage']}: {chosen['reason']})")
    if not sys.stdout.isatty():
        click.echo(data, nl=False)
        return
    try:
        print_text(require_text(data, wanted.path).removesuffix("\n"))
    except UsageError:
        raise UsageError(f"{wanted.path} is not text: send the output to a file") from None


def _chosen(database: Database, wanted: str) -> dict[str, Any]:
    """Among several matches, a lone released one is what was meant."""
    first, *others = find_skills(database, wanted)
    matches = f"{wanted} matches {len(others) + 1:,} skills"
    if others and first["outcome"] == others[0]["outcome"]:
        raise UsageError(
            f"{matches}: give an id, such as {first['skill_id']} or {others[0]['skill_id']}; "
            "`skillmill why` tells them apart"
        )
    if others:
        progress.note(f"{matches}: this is the released one, {first['skill_id']}")
    return first


def _named(files: Sequence[File], typed: str) -> File:
    for spelling in (str, _loosely):
        found = [file for file in files if spelling(file.path) == spelling(typed)]
        if len(found) == 1:
            return found[0]
    paths = [file.path for file in files]
    if inside := [path for path in paths if _loosely(path).startswith(f"{_loosely(typed)}/")]:
        raise UsageError(f"{typed} is a folder: name one of its files, such as {inside[0]}")
    near = [path for path in paths if _loosely(path).endswith(f"/{_loosely(typed)}")]
    near += difflib.get_close_matches(typed, paths, 1)
    hint = f"did you mean {near[0]}?" if near else "--list shows its files"
    raise UsageError(f"the skill has no file {typed}: {hint}")


def _loosely(path: str) -> str:
    plain = posixpath.normpath(path.strip().replace("\\", "/"))
    return unicodedata.normalize("NFC", plain).casefold()
