"""`skillmill serve`"""

import click

from skillmill.cli.search_options import searcher_options


@click.command("serve")
@searcher_options
def command(
    warehouse: str, release: str | None, embedding_model: str | None, reranker: str | None
) -> None:
    """Let an agent search and read the released skills: MCP on standard input and output."""
    from skillmill.deliver.server import make_server
    from skillmill.search.searcher import Searcher
    from skillmill.warehouse.reader import database_of, open_warehouse

    with open_warehouse(warehouse, release) as opened:
        searcher = Searcher(opened, embedding_model=embedding_model, reranker=reranker)
        make_server(database_of(opened), searcher).run("stdio")
