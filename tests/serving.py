"""An MCP server in this process, and its real client."""

import asyncio
from contextlib import contextmanager

from mcp import Client

from skillmill import Searcher, open_warehouse
from skillmill.deliver.server import make_server
from skillmill.deliver.shelf import Shelf
from skillmill.warehouse.releases import find_release


def shelf_of(warehouse, where="true", release=None):
    @contextmanager
    def open_searcher():
        with open_warehouse(warehouse, release) as opened:
            yield opened, Searcher(opened)

    return Shelf(lambda: find_release(warehouse, release).manifest, open_searcher, where)


@contextmanager
def served(warehouse, **options):
    """Yield a function that calls a tool."""

    async def call_tool(name, arguments):
        async with Client(server) as client:
            return await client.call_tool(name, arguments)

    with shelf_of(warehouse, **options) as shelf:
        server = make_server(shelf)
        yield lambda name, **arguments: asyncio.run(call_tool(name, arguments))
