"""The commands that hand skills to an agent: `export` and `serve`."""

import click

from skillmill.cli import options
from skillmill.cli.output import print_rows
from skillmill.core import progress
from skillmill.core.errors import UsageError
from skillmill.deliver.export import export_skills
from skillmill.review.lookup import released_ids
from skillmill.warehouse.reader import database_of, open_warehouse


@click.command("export")
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--to", metavar="DIR", required=True, help="Each skill gets a folder in here.")
@click.option("--where", metavar="SQL", help="Export every row of `skills` that meets a condition.")
@click.option("--overwrite", is_flag=True, help="Replace skills' folders that are already there.")
@options.format_option
@options.warehouse_option
@options.release_option
def export_command(
    ids: tuple[str, ...],
    to: str,
    where: str | None,
    overwrite: bool,
    output_format: str,
    warehouse: str,
    release: str | None,
) -> None:
    """Write skills as installable folders, with their licences.

    An ID may also be the start of one, or a name or path that only one released skill has.

    \b
        skillmill export --to .claude/skills --where "category = 'DATA' AND safety >= 8"
    """
    if bool(ids) == (where is not None):
        raise UsageError("say which skills to export: give either ids or --where")
    with open_warehouse(warehouse, release) as opened:
        database = database_of(opened)
        if where is None:
            chosen = released_ids(database, ids)
        else:
            rows = database.dicts(f"SELECT skill_id FROM skills WHERE {where}")
            chosen = [row["skill_id"] for row in rows]
        folders = export_skills(opened, chosen, to, overwrite)
        if not folders:
            progress.note("no released skill meets the condition")
        elif not opened.manifest["redistributable"]:
            progress.note("this release is not for redistribution: check each skill's licence")
        print_rows(["skill_id", "folder"], [(k, str(v)) for k, v in folders.items()], output_format)


@click.command("serve")
@options.searcher_options
def serve_command(open_searcher: options.OpenSearcher) -> None:
    """Let an agent search and read the released skills: MCP on standard input and output."""
    from skillmill.deliver.server import make_server

    with open_searcher() as (opened, searcher):
        make_server(database_of(opened), searcher).run("stdio")
