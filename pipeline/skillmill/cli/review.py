"""The commands that look into a release: `why`, `report`, `diff` and `verify`."""

from collections import Counter
from pathlib import Path

import click

from skillmill.cli import options
from skillmill.cli.output import print_rows, print_text
from skillmill.core import progress
from skillmill.core.errors import UsageError
from skillmill.review.diff import Change, compare
from skillmill.review.lookup import find_skills
from skillmill.review.why import explain
from skillmill.warehouse import storage
from skillmill.warehouse.database import Database, open_database
from skillmill.warehouse.releases import Release, find_release

_MOST_EXPLAINED = 5
_MOST_LISTED = 40


@click.command("why")
@click.argument("skill", metavar="NAME|ID|PATH")
@click.option("--full", is_flag=True, help="Cut nothing short: matches, members or the diff.")
@options.warehouse_option
@options.release_option
def why_command(skill: str, full: bool, warehouse: str, release: str | None) -> None:
    """Show what happened to a skill, with the evidence.

    Give its name, its id or the start of it, or its path, with or without the repository before it
    and SKILL.md after it. A few matches are each explained; more are listed.
    """
    with open_database(warehouse, release) as database:
        matches = find_skills(database, skill)
        if len(matches) <= _MOST_EXPLAINED:
            explanations = (explain(database, match["skill_id"], full=full) for match in matches)
            print_text(f"\n\n{'=' * 72}\n".join(explanations))
            return
    listed = matches if full else matches[:_MOST_LISTED]
    print_rows(list(listed[0]), [list(match.values()) for match in listed], "table")
    rest = "" if listed == matches else f" (--full lists the other {len(matches) - len(listed):,})"
    progress.note(f"{len(matches):,} skills match{rest}: give an id to see one's evidence")


@click.command("report")
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, allow_dash=True),
    help="Where to write it; - is standard output.  [default: skillmill-report-RELEASE.html]",
)
@options.warehouse_option
@options.release_option
def report_command(output: str | None, warehouse: str, release: str | None) -> None:
    """Write one offline HTML page about a release.

    The page quotes withheld skills, so it is for you and not for publishing.
    """
    from skillmill.review.report import render_report

    with open_database(warehouse, release) as database:
        found = database.release
        target = output or f"skillmill-report-{found.name}.html"
        published = found.layout.release() if found.layout else found.folder
        if target != "-" and Path(target).resolve().is_relative_to(Path(published).resolve()):
            raise UsageError(f"{target} would be inside a release: give --output somewhere else")
        page = render_report(database).encode()
    if target == "-":
        click.echo(page, nl=False)
        return
    try:
        if Path(target).exists() and not Path(target).is_file():
            Path(target).write_bytes(page)  # a device or a pipe, which must not be replaced
        else:
            storage.write(str(Path(target).resolve()), page)
    except OSError as error:
        raise UsageError(f"cannot write {target}: {error.strerror}") from None
    print_text(target)


@click.command("diff")
@click.argument("old", required=False)
@click.argument("new", required=False)
@options.format_option
@options.warehouse_option
def diff_command(old: str | None, new: str | None, output_format: str, warehouse: str) -> None:
    """List the skills added, changed and removed, with reasons.

    OLD and NEW are names of the warehouse's releases, or folders of releases. NEW is by default the
    latest, and OLD the one before it.
    """
    later = find_release(warehouse) if new is None else _find(warehouse, new)
    earlier = _previous(later) if old is None else _find(warehouse, old)
    with Database(earlier) as before, Database(later) as after:
        changes = compare(before, after)
    print_rows(Change._fields, changes, output_format)
    counts = Counter(change.change for change in changes)
    progress.note(
        f"{earlier.name} to {later.name}: {counts['added']:,} added, "
        f"{counts['changed']:,} changed, {counts['removed']:,} removed"
    )


def _find(warehouse: str, given: str) -> Release:
    return find_release(warehouse, given) if given.isdecimal() else find_release(given)


def _previous(latest: Release) -> Release:
    if latest.layout and (earlier := latest.layout.releases()[:-1]):
        return find_release(latest.layout.root, earlier[-1])
    raise UsageError(f"release {latest.name} is the only one here: name another to compare it with")


@click.command("verify")
@click.argument("folder", required=False)
@options.format_option
@options.warehouse_option
@options.release_option
def verify_command(
    folder: str | None, output_format: str, warehouse: str, release: str | None
) -> None:
    """Check a release against its manifest and schemas.

    FOLDER is a release that was moved or downloaded; without it, the warehouse's is checked. Each
    problem is a row, and any makes the exit status 1.
    """
    from skillmill.review.verify import Problem, require_sound, verify

    found = find_release(folder or warehouse, release)
    problems = verify(found)
    if problems or output_format != "table":
        print_rows(Problem._fields, problems, output_format)
    else:
        files = len(found.manifest["files"])
        print_text(f"ok: release {found.name} has the {files} files that its manifest lists")
    require_sound(found, problems)
