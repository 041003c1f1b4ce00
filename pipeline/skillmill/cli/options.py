"""Options that several commands share."""

import functools
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from skillmill.core import config
from skillmill.core.options import Option, options_of
from skillmill.core.prices import Price
from skillmill.core.settings import DEFAULT_BUDGET, DEFAULT_RERANKER, LLM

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


def price_option(meaning: str) -> Decorator:
    return click.option("--price", metavar="IN,OUT", callback=_price, help=meaning)


def _price(_: click.Context, __: click.Parameter, given: str | None) -> Price | None:
    if given is None:
        return None
    words = given.replace("$", "").replace(",", " ").split()
    if not 2 <= len(words) <= 4 or not all(re.fullmatch(r"\d+\.?\d*|\.\d+", w) for w in words):
        raise click.BadParameter("give dollars for a million tokens read and written, as in 3,15")
    prices = [float(word) for word in words]
    price = Price(*prices, *prices[:1] * (4 - len(prices)))
    # No cache costs this much, but 0,15,0,60 reads so.
    if price.cache_read > price.input or price.cache_write > 3 * price.input:
        raise click.BadParameter("the cache's prices are too high: write decimals with a point")
    return price


def setting_option(one: Option, **extra: Any) -> Decorator:
    """Make the flag of a setting. Its parameter is named after the setting's key."""
    negative = f"/--no-{one.flag.removeprefix('--')}" if one.kind is bool else ""
    return click.option(
        one.flag + negative,
        one.key,
        type=click.Choice(one.choices) if one.choices else one.kind,
        metavar=one.metavar or ("N" if one.kind in (int, float) else None),
        multiple=one.many,
        default=None if one.default == () else one.default,
        envvar=one.env,
        show_default=one.kind is not bool,
        show_envvar=True,
        help=one.help,
        **extra,
    )


def setting_options(options: Mapping[str, Option], **extra: Any) -> Decorator:
    """Add these settings' flags, and pass on those that were typed: `flags`, by key."""

    def decorate(function: Command) -> Command:
        @functools.wraps(function)
        def with_flags(**arguments: Any) -> Any:
            source = click.get_current_context().get_parameter_source
            values = {key: arguments.pop(key) for key in options}
            typed = [key for key in options if source(key) is ParameterSource.COMMANDLINE]
            return function(flags={key: values[key] for key in typed}, **arguments)

        for one in reversed(list(options.values())):
            setting_option(one, **extra)(with_flags)
        return with_flags

    return decorate


def llm_options(function: Command) -> Command:
    """Add the `--llm-*` options but the build's own, as one argument: `llm: LLM | None`."""

    @setting_options({key: one for key, one in options_of(LLM).items() if key != "llm_batch"})
    @functools.wraps(function)
    def with_llm(flags: dict[str, Any], **arguments: Any) -> Any:
        return function(llm=config.llm_of(flags), **arguments)

    return with_llm


def _or_from_the_file(context: click.Context, parameter: click.Parameter, value: Any) -> Any:
    key = str(parameter.name)
    if context.get_parameter_source(key) is ParameterSource.DEFAULT:
        return config.read_keys(None).get(key, value)
    return value


warehouse_option = setting_option(config.OPTIONS["warehouse"], callback=_or_from_the_file)
rulings_option = setting_option(config.OPTIONS["rulings"], callback=_or_from_the_file)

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


def library_options(about: str) -> Callable[[Command], Command]:
    """Add `library`, `tools` and `nested`. `about` says what the command does with a library."""

    def add(function: Command) -> Command:
        for option in (
            click.option("--nested", is_flag=True, help="Let saved scripts call each other."),
            click.option(
                "--tools",
                metavar="FILE",
                callback=_expanded,
                help="An mcp.json, whose servers' tools may be called; or `sample`.",
            ),
            click.option(
                "--library",
                metavar="DIR",
                callback=_expanded,
                help=about,
            ),
        ):
            function = option(function)
        return function

    return add


def _expanded(_: click.Context, __: click.Parameter, path: str | None) -> str | None:
    if path == "":
        raise click.BadParameter("the path is empty")
    return path and os.path.expanduser(path)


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
    @click.option(
        "--min-gain",
        metavar="POINTS",
        type=click.FloatRange(-100, 100),
        help="Only skills that gained at least this in trials, with every model tried.",
    )
    @functools.wraps(function)
    def with_filters(**arguments: Any) -> Any:
        names = "categories", "licenses", "min_quality", "min_gain"
        given = {name: arguments.pop(name) for name in names}
        filters = {name: value for name, value in given.items() if value not in (None, ())}
        return function(filters=filters, **arguments)

    return with_filters
