"""`skillmill eval retrieval`"""

from pathlib import Path

import click

from skillmill.cli.options import format_option
from skillmill.cli.output import print_rows
from skillmill.cli.search_options import searcher_options
from skillmill.core import progress
from skillmill.search.queries import read_queries


@click.command("retrieval")
@click.argument("queries", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@format_option
@searcher_options
def command(
    queries: Path,
    output_format: str,
    warehouse: str,
    release: str | None,
    embedding_model: str | None,
    reranker: str | None,
) -> None:
    """Score search beside BM25, with 95% intervals.

    Each line of QUERIES is a JSON object with an `id`, a `text`, and `relevant`: the skills that
    the task needs, each by its id, path, folder or name.
    """
    labelled = read_queries(queries, labelled=True)

    from skillmill.search.metrics import Figure
    from skillmill.search.searcher import Searcher
    from skillmill.trials.retrieval import evaluate_retrieval
    from skillmill.warehouse.reader import database_of, open_warehouse

    with open_warehouse(warehouse, release) as opened, progress.shown():
        searcher = Searcher(opened, embedding_model=embedding_model, reranker=reranker)
        figures = evaluate_retrieval(database_of(opened), searcher, labelled)
    print_rows(Figure._fields, figures, output_format)
