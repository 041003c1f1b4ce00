"""The command that lets agents read skills: `serve`."""

from typing import Any

import click

from skillmill.cli import options
from skillmill.core.errors import UsageError
from skillmill.warehouse.releases import find_release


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
