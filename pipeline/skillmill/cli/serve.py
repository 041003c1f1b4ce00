"""The command that lets agents read skills, and save their own: `serve`."""

import importlib.util
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from skillmill.cli import options
from skillmill.core import progress
from skillmill.core.errors import UsageError
from skillmill.warehouse.releases import find_release

if TYPE_CHECKING:
    from skillmill.deliver.library.workshop import Workshop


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
@options.library_options("Let agents save scripts in this folder, and run them in a sandbox.")
@options.searcher_options
def serve_command(
    where: str | None,
    address: str | None,
    names: tuple[str, ...],
    library: str | None,
    tools: str | None,
    nested: bool,
    open_searcher: options.OpenSearcher,
) -> None:
    """Let agents search and read the latest release: MCP on standard input and output, or HTTP.

    With --library, a release is served as well only if you name its --warehouse.
    """
    import asyncio

    from skillmill.deliver.http import read_door, serve_http
    from skillmill.deliver.server import make_server
    from skillmill.deliver.shelf import Shelf

    if names and address is None:
        raise UsageError("--allow-host is for HTTP: add --http")
    if (tools or nested) and not library:
        raise UsageError("--tools and --nested are for saved scripts: add --library")
    door = None if address is None else read_door(address, names)
    context = click.get_current_context()
    given = context.params
    is_named = context.get_parameter_source("warehouse") is not ParameterSource.DEFAULT
    with_release = not library or is_named or where is not None or given["release"]

    def latest() -> dict[str, Any]:
        return find_release(given["warehouse"], given["release"]).manifest

    async def serve() -> None:
        async with AsyncExitStack() as stack:
            shelf = workshop = None
            if with_release:
                shelf = Shelf(latest, open_searcher, "true" if where is None else where)
                stack.enter_context(shelf)
            if library:
                workshop = await _open_workshop(library, tools, nested, stack)
            server = make_server(shelf, workshop)
            await (serve_http(server, door) if door else server.run_stdio_async())

    asyncio.run(serve())


async def _open_workshop(
    folder: str, tools: str | None, nested: bool, stack: AsyncExitStack
) -> "Workshop":
    if not importlib.util.find_spec("pydantic_monty"):
        raise UsageError("--library needs pydantic-monty: pip install 'skillmill[trials]'")

    from skillmill.deliver.library.folder import Library
    from skillmill.deliver.library.toolbox import open_toolbox, read_servers
    from skillmill.deliver.library.workshop import Workshop

    toolbox = await stack.enter_async_context(open_toolbox(read_servers(tools)))
    library = Library(Path(folder))
    progress.note(
        f"{folder}: {len(library.names())} skills, which may call {len(toolbox.tools)} tools"
    )
    return Workshop(library, toolbox, nested=nested)
