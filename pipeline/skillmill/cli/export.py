"""The command that writes skills where agents and installers find them: `export`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from skillmill.cli import options
from skillmill.cli.output import print_rows
from skillmill.core import progress
from skillmill.core.errors import UsageError
from skillmill.core.hosts import HOSTS, skill_folders
from skillmill.deliver.changes import Change
from skillmill.deliver.export import export_skills
from skillmill.deliver.layouts import FOLDERS, LAYOUTS
from skillmill.deliver.notes import note_rivals
from skillmill.deliver.record import Choice, read_record
from skillmill.deliver.subsets import ids_where
from skillmill.deliver.sync import Synced, sync
from skillmill.review.lookup import released_ids
from skillmill.warehouse import storage
from skillmill.warehouse.database import Database
from skillmill.warehouse.reader import database_of, open_warehouse


@click.command("export")
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option(
    "--where",
    metavar="SQL",
    help="Export every row of `skills` that meets a condition, which may also use `gain`.",
)
@click.option("--to", metavar="DIR", help="Each skill gets a folder in here.")
@click.option(
    "--agent", type=click.Choice(list(HOSTS)), help="Export to this host's folder in this project."
)
@click.option("--global", "at_home", is_flag=True, help="With --agent: in your home instead.")
@click.option(
    "--sync",
    "syncing",
    is_flag=True,
    help="Keep the folder in step: add, update and remove skills, and keep local edits.",
)
@click.option(
    "--as",
    "layout_name",
    type=click.Choice(list(LAYOUTS)),
    default=FOLDERS.name,
    show_default=True,
    help="What to write. A marketplace or a well-known index is always synced.",
)
@click.option(
    "--dry-run", is_flag=True, help="Only say what a sync would change; exit with 1 if anything."
)
@click.option(
    "--overwrite",
    "--force",
    is_flag=True,
    help="Replace skills' folders that are already there, with any edits and added files.",
)
@options.format_option
@options.warehouse_option
@options.release_option
def export_command(
    ids: tuple[str, ...],
    where: str | None,
    to: str | None,
    agent: str | None,
    at_home: bool,
    syncing: bool,
    layout_name: str,
    dry_run: bool,
    overwrite: bool,
    output_format: str,
    warehouse: str,
    release: str | None,
) -> int:
    """Write skills as installable folders, with their licences.

    An ID may also be the start of one, or a name or path that only one released skill has.

    \b
        skillmill export --to vetted csv-quality-report
        skillmill export --agent claude-code --sync --where "category = 'DATA' AND safety >= 8"
    """
    folder, layout = _folder(to, agent, at_home), LAYOUTS[layout_name]
    if agent and layout.index:
        raise UsageError(f"--as {layout.name} is for installers, not for an agent: give --to")
    syncing = syncing or bool(layout.index)
    if (ids and where is not None) or not (ids or where is not None or syncing):
        raise UsageError("say which skills to export: give either ids or --where")
    if dry_run and not syncing:
        raise UsageError("--dry-run tells what a sync would change: add --sync")
    with open_warehouse(warehouse, release) as opened:
        database = database_of(opened)
        earlier = read_record(folder, layout).choice if syncing else Choice()
        choice, chosen = _choose(database, ids, where, earlier)
        if not chosen and not choice.ids:
            progress.note("no released skill meets the condition")
        elif not opened.manifest["redistributable"]:
            progress.note("this release is not for redistribution: check each skill's licence")
        if syncing:
            synced = sync(
                database, chosen, choice, folder, layout, force=overwrite, dry_run=dry_run
            )
            status = _report(synced, opened.release, dry_run, output_format)
            written = [Path(row.folder) for row in synced.changes if row.change == "added"]
        else:
            folders = export_skills(opened, chosen, folder, overwrite)
            rows = [(skill_id, str(path)) for skill_id, path in folders.items()]
            print_rows(["skill_id", "folder"], rows, output_format)
            status, written = 0, list(folders.values())
    if agent:
        note_rivals(agent, written)
    return status


def _folder(to: str | None, agent: str | None, at_home: bool) -> Path:
    if agent and to is None:
        return skill_folders(agent, None if at_home else Path())[0]
    if agent or not to:
        raise UsageError("say where to export: give either --to or --agent")
    if at_home:
        raise UsageError("--global is for a host's own folder: give --agent in place of --to")
    if storage.is_remote(to):
        raise UsageError(f"--to takes a folder on this machine, not {to}")
    return Path(to).expanduser()


def _choose(
    database: Database, texts: Sequence[str], where: str | None, earlier: Choice
) -> tuple[Choice, list[str]]:
    """Return the choice to record, and its released skills. Given none, an earlier one holds."""
    if where is not None:
        return Choice(where=where), ids_where(database, where)
    if not texts and earlier.where is not None:
        raise UsageError(f"give --where again: the last sync's was {earlier.where[:500]}")
    released = ids_where(database, "true")
    if not texts and not earlier.ids:
        return Choice(), released
    meant = _meant(database, texts or list(earlier.ids), earlier.ids, set(released))
    return Choice(ids=meant), list(filter(set(released).__contains__, meant.values()))


def _meant(
    database: Database, texts: Sequence[str], earlier: Mapping[str, str], released: set[str]
) -> dict[str, str]:
    """A text means what it did while that is released, and is no mistake once it is withdrawn."""
    meant = {}
    for text in texts:
        skill_id = earlier.get(text, text)
        try:
            meant[text] = skill_id if skill_id in released else released_ids(database, [text])[0]
        except UsageError:
            if text not in earlier:
                raise
            meant[text] = skill_id
    return meant


def _report(synced: Synced, release: str, dry_run: bool, output_format: str) -> int:
    if synced.changes or output_format != "table":
        print_rows(Change._fields, synced.changes, output_format)
    counts = Counter(row.change for row in synced.changes if row.skill_id)
    summary = "".join(f"{count:,} {change}, " for change, count in counts.items())
    ending = " (a dry run: nothing was written)" if dry_run else ""
    progress.note(f"release {release}: {summary}{synced.unchanged:,} unchanged{ending}")
    for folder in synced.lingering:
        progress.note(f"warning: {folder} should go, but has edits: move it away, or give --force")
    return int(not synced.in_step if dry_run else bool(synced.lingering))
