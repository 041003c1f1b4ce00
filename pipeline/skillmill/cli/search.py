"""`skillmill search`: rank or select skills for a task."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from skillmill.cli import options
from skillmill.cli.output import print_rows
from skillmill.core import progress
from skillmill.core.errors import UsageError
from skillmill.core.settings import LLM
from skillmill.core.text import require_text
from skillmill.search.queries import Query, checked_task, read_queries
from skillmill.warehouse.database import Database
from skillmill.warehouse.reader import database_of
from skillmill.warehouse.tables import tables

if TYPE_CHECKING:
    from skillmill.search.catalog import Filters
    from skillmill.search.searcher import Match

_IN_A_TABLE = ("skill_id", "name", "repo", "license", "risk", "description")
_ROWS_AT_ONCE = 5_000


@click.command("search")
@click.argument("task", nargs=-1)
@click.option(
    "--queries",
    metavar="FILE",
    type=options.FILE,
    help="Answer each line of a JSON Lines file, which has an `id` and a `text`.",
)
@options.number_option("-k", click.IntRange(1), 10, "Results a task.")
@options.filter_options
@click.option(
    "--select",
    is_flag=True,
    help="Give at most three complementary skills, or none. An LLM, if given, chooses them.",
)
@options.budget_option
@options.format_option
@options.searcher_options
@options.llm_options
def search_command(
    task: tuple[str, ...],
    queries: Path | None,
    k: int,
    filters: "Filters",
    select: bool,
    budget: int,
    output_format: str,
    open_searcher: options.OpenSearcher,
    llm: LLM | None,
) -> None:
    """Rank the released skills for TASK, which may be pages long; `-` reads standard input."""
    source = click.get_current_context().get_parameter_source
    for name, flag in {"budget": "--budget", "llm_url": "--llm-url"}.items():
        if not select and source(name) is ParameterSource.COMMANDLINE:
            raise UsageError(f"{flag} is for selection: add --select")
    if bool(task) == bool(queries):
        raise UsageError("give either a task or --queries FILE")
    asked = read_queries(queries) if queries else [Query("", _task(task))]

    from skillmill.search.notes import POOR_FIT

    with open_searcher(llm) as (opened, searcher):
        results = []
        for query in asked:
            if select:
                matches = searcher.select(query.text, budget, **filters)[:k]
            else:
                matches = searcher.search(query.text, k, **filters)
            notes = searcher.notes(query.text, withheld=not queries, **filters)
            if not matches:
                notes = [*(note for note in notes if note != POOR_FIT), "no skill fits the task"]
            for note in notes:
                progress.note(f"query {query.id}: {note}" if queries else note)
            results += [(query.id, rank, match) for rank, match in enumerate(matches, 1)]

        stored = _IN_A_TABLE if output_format == "table" else tuple(tables()["skills"].columns)
        rows = _rows(database_of(opened), results, stored)
        skip = 0 if queries else 2
        columns = ("query_id", "rank", "score", *stored)
        print_rows(columns[skip:], (row[skip:] for row in rows), output_format)


def _task(words: Sequence[str]) -> str:
    piped = list(words) == ["-"]
    return checked_task(
        require_text(sys.stdin.buffer.read(), "the task") if piped else " ".join(words)
    )


def _rows(
    database: Database, results: Sequence[tuple[str | int, int, "Match"]], columns: Sequence[str]
) -> Iterator[tuple[Any, ...]]:
    """Join results to `skills` in bulk: one read costs about as much for a row as for many."""
    names = ", ".join(f'"{column}"' for column in columns)
    query = f"SELECT {names} FROM skills WHERE skill_id IN (SELECT unnest(?))"
    for start in range(0, len(results), _ROWS_AT_ONCE):
        batch = results[start : start + _ROWS_AT_ONCE]
        found = database.dicts(query, [list({match.skill_id for _, _, match in batch})])
        skills = {row["skill_id"]: row.values() for row in found}
        for query_id, rank, match in batch:
            yield query_id, rank, match.score, *skills[match.skill_id]
