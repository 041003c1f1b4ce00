"""`skillmill serve`: the release as an MCP server."""

import click

from skillmill.cli.options import OpenSearcher, searcher_options


@click.command("serve")
@searcher_options
def command(open_searcher: OpenSearcher) -> None:
    """Let an agent search and read the released skills: MCP on standard input and output."""
    from skillmill.deliver.server import make_server
    from skillmill.warehouse.reader import database_of

    with open_searcher() as (opened, searcher):
        make_server(database_of(opened), searcher).run("stdio")
