"""Options of the commands that search."""

import functools
from collections.abc import Callable
from typing import Any

import click

from skillmill.cli.options import release_option, warehouse_option
from skillmill.core.settings import DEFAULT_BUDGET, DEFAULT_RERANKER

Command = Callable[..., Any]

model_option = click.option(
    "--embedding-model",
    metavar="DIR",
    help="Where the release's embedding model is, if that is a folder that has moved.",
)

budget_option = click.option(
    "--budget",
    metavar="TOKENS",
    type=click.IntRange(1),
    default=DEFAULT_BUDGET,
    show_default=True,
    help="The most that the selected skills' bodies may take together.",
)


def searcher_options(function: Command) -> Command:
    """Add the options that open a searcher. `--rerank` arrives as a `reranker`."""

    @warehouse_option
    @release_option
    @model_option
    @click.option("--rerank", is_flag=True, help=f"Rerank the best with {DEFAULT_RERANKER}.")
    @click.option("--reranker", metavar="MODEL", help="Rerank with this cross-encoder instead.")
    @functools.wraps(function)
    def with_reranker(*, rerank: bool, reranker: str | None, **arguments: Any) -> Any:
        return function(reranker=reranker or (DEFAULT_RERANKER if rerank else None), **arguments)

    return with_reranker


def filter_options(function: Command) -> Command:
    """Add the filters, and pass them on as one argument: `filters: Filters`."""

    @click.option(
        "--category", "categories", metavar="NAME", multiple=True, help="Only this one; repeatable."
    )
    @click.option(
        "--license",
        "licenses",
        metavar="SPDX",
        multiple=True,
        help="Only skills that may be used under this licence; repeatable.",
    )
    @click.option(
        "--min-quality",
        metavar="SCORE",
        type=click.FloatRange(0, 1),
        help="Only skills whose quality_score is at least this.",
    )
    @functools.wraps(function)
    def with_filters(**arguments: Any) -> Any:
        given = {name: arguments.pop(name) for name in ("categories", "licenses", "min_quality")}
        return function(
            filters={name: value for name, value in given.items() if value}, **arguments
        )

    return with_filters
