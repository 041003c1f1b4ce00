"""Options that several commands share."""

import functools
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from skillmill.core.errors import UsageError
from skillmill.core.settings import DEFAULT_BUDGET, DEFAULT_RERANKER, LLM
from skillmill.warehouse.layout import DEFAULT_WAREHOUSE

if TYPE_CHECKING:
    from skillmill.search.searcher import Searcher
    from skillmill.warehouse.reader import Warehouse

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]
OpenSearcher = Callable[..., AbstractContextManager[tuple["Warehouse", "Searcher"]]]
"""Opens the release and the searcher that the options name. It takes an optional `llm`."""

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
ABOVE_ZERO = click.FloatRange(0, min_open=True)


def number_option(flag: str, kind: Any, default: float, meaning: str) -> Decorator:
    return click.option(
        flag, metavar="N", type=kind, default=default, show_default=True, help=meaning
    )


def to_option(meaning: str) -> Decorator:
    folder = click.Path(file_okay=False, path_type=Path)
    return click.option("--to", metavar="DIR", required=True, type=folder, help=meaning)


warehouse_option = click.option(
    "--warehouse",
    metavar="DIR",
    default=DEFAULT_WAREHOUSE,
    envvar="SKILLMILL_WAREHOUSE",
    show_default=True,
    show_envvar=True,
    help="The warehouse: a folder, or a gs:// or s3:// URL.",
)

release_option = click.option(
    "--release", metavar="NAME", help="Read this release instead of the latest."
)

format_option = click.option(
    "--format",
    "output_format",
    type=click.Choice(["table", "csv", "json"]),
    default="table",
    show_default=True,
    help="How to print rows; json is one array of objects.",
)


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
    """Add the options that name a searcher, and pass them on as one argument: `open_searcher`."""

    @warehouse_option
    @release_option
    @model_option
    @click.option("--rerank", is_flag=True, help=f"Rerank the best with {DEFAULT_RERANKER}.")
    @click.option("--reranker", metavar="MODEL", help="Rerank with this cross-encoder instead.")
    @functools.wraps(function)
    def with_searcher(
        warehouse: str,
        release: str | None,
        embedding_model: str | None,
        rerank: bool,
        reranker: str | None,
        **arguments: Any,
    ) -> Any:
        @contextmanager
        def open_searcher(llm: LLM | None = None) -> Iterator[tuple["Warehouse", "Searcher"]]:
            from skillmill.search.searcher import Searcher
            from skillmill.warehouse.reader import open_warehouse

            model = reranker or (DEFAULT_RERANKER if rerank else None)
            with open_warehouse(warehouse, release) as opened:
                searcher = Searcher(
                    opened, embedding_model=embedding_model, reranker=model, llm=llm
                )
                yield opened, searcher

        return function(open_searcher=open_searcher, **arguments)

    return with_searcher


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
        filters = {name: value for name, value in given.items() if value}
        return function(filters=filters, **arguments)

    return with_filters


# For each field of `LLM`: its flag, the name and type of its value, and its help.
_LLM_OPTIONS: dict[str, tuple[str, str, Any, str]] = {
    "url": (
        "--llm-url",
        "URL",
        str,
        "An OpenAI-compatible endpoint. Its key is read from SKILLMILL_LLM_API_KEY.",
    ),
    "model": ("--llm-model", "NAME", str, "The model to ask, unless the endpoint serves only one."),
    "context_tokens": (
        "--llm-context",
        "TOKENS",
        int,
        "The context of one request. Longer skills are read in parts.",
    ),
    "concurrency": ("--llm-concurrency", "N", int, "Requests in flight at once."),
    "requests_per_minute": ("--llm-rate", "N", int, "The most requests a minute."),
    "budget_tokens": (
        "--llm-budget",
        "TOKENS",
        int,
        "Stop before spending more than this. Cached replies are free.",
    ),
    "timeout_seconds": ("--llm-timeout", "SECONDS", ABOVE_ZERO, "How long to wait for one reply."),
}
_LLM_VARIABLES = {"url": "SKILLMILL_LLM_URL", "model": "SKILLMILL_LLM_MODEL"}


def llm_options(function: Command) -> Command:
    """Add the `--llm-*` options, and pass them on as one argument: `llm: LLM | None`."""

    @functools.wraps(function)
    def with_llm(**kwargs: Any) -> Any:
        values = {field: kwargs.pop(f"llm_{field}") for field in _LLM_OPTIONS}
        if values["url"]:
            return function(llm=LLM(**values), **kwargs)
        context = click.get_current_context()
        for field, (flag, *_) in _LLM_OPTIONS.items():
            typed = context.get_parameter_source(f"llm_{field}") is ParameterSource.COMMANDLINE
            if typed and field != "url":
                raise UsageError(f"{flag} needs an endpoint: give --llm-url")
        return function(llm=None, **kwargs)

    for field, (flag, metavar, kind, meaning) in reversed(_LLM_OPTIONS.items()):
        option = click.option(
            flag,
            f"llm_{field}",
            metavar=metavar,
            type=kind,
            help=meaning,
            default=getattr(LLM, field, None),
            envvar=_LLM_VARIABLES.get(field),
            show_default=True,
            show_envvar=True,
        )
        option(with_llm)
    return with_llm
