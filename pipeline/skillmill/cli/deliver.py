"""The commands that hand skills to an agent: `export` and `serve`."""

from typing import Any

import click

from skillmill.cli import options
from skillmill.cli.output import print_rows
from skillmill.core import progress
from skillmill.core.errors import UsageError
from skillmill.deliver.export import export_skills
from skillmill.deliver.subsets import ids_where
from skillmill.review.lookup import released_ids
from skillmill.warehouse.reader import database_of, open_warehouse
from skillmill.warehouse.releases import find_release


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
        chosen = released_ids(database, ids) if where is None else ids_where(database, where)
        folders = export_skills(opened, chosen, to, overwrite)
        if not folders:
            progress.note("no released skill meets the condition")
        elif not opened.manifest["redistributable"]:
            progress.note("this release is not for redistribution: check each skill's licence")
        print_rows(["skill_id", "folder"], [(k, str(v)) for k, v in folders.items()], output_format)


@click.command("serve")
@click.option("--where", metavar="SQL", help="Serve only the rows of `skills` that meet this.")
@click.option(
    "--http",
    "address",
    metavar="[HOST:]PORT",
    help="Speak streamable HTTP, by default on 127.0.0.1. Clients must give the bearer token in "
    "SKILLMILL_SERVE_TOKEN, which has to be set if other machines can connect.",
)
@click.option(
    "--allow-host",
    "names",
    metavar="NAME",
    multiple=True,
    help="Another name by which clients reach the server; repeatable.",
)
@options.searcher_options
def serve_command(
    where: str | None,
    address: str | None,
    names: tuple[str, ...],
    open_searcher: options.OpenSearcher,
) -> None:
    """Let agents search and read the latest release: MCP on standard input and output, or HTTP."""
    from skillmill.deliver.http import read_door, serve_http
    from skillmill.deliver.server import make_server
    from skillmill.deliver.shelf import Shelf

    if names and address is None:
        raise UsageError("--allow-host is for HTTP: add --http")
    door = None if address is None else read_door(address, names)
    given = click.get_current_context().params

    def latest() -> dict[str, Any]:
        return find_release(given["warehouse"], given["release"]).manifest

    with Shelf(latest, open_searcher, "true" if where is None else where) as shelf:
        server = make_server(shelf)
        if door:
            serve_http(server, door)
        else:
            server.run("stdio")
