"""`skillmill train encoder` and `skillmill train reranker`"""

from pathlib import Path
from typing import Any, Literal

import click

from skillmill.cli.llm_options import llm_options
from skillmill.cli.options import format_option, release_option, warehouse_option
from skillmill.cli.output import print_rows
from skillmill.cli.search_options import Command, model_option
from skillmill.core import progress
from skillmill.core.settings import DEFAULT_RERANKER, LLM

_ABOVE_ZERO = click.FloatRange(0, min_open=True)


def _options(function: Command) -> Command:
    options = (
        click.option(
            "--to",
            metavar="DIR",
            required=True,
            type=click.Path(file_okay=False, path_type=Path),
            help="A new folder for the model.",
        ),
        click.option("--base", metavar="MODEL", help="Start from this hub model or folder."),
        _number("--skills", click.IntRange(1), 5_000, "Skills to use; a fifth are held out."),
        _number("--epochs", _ABOVE_ZERO, 1, "Passes over the training tasks."),
        _number("--batch-size", click.IntRange(2), 32, "Examples in one step."),
        _number("--learning-rate", _ABOVE_ZERO, 2e-5, "At its peak."),
        format_option,
        warehouse_option,
        release_option,
        model_option,
        llm_options,
    )
    for option in reversed(options):
        function = option(function)
    return function


def _number(flag: str, kind: Any, default: float, meaning: str) -> Command:
    return click.option(
        flag, metavar="N", type=kind, default=default, show_default=True, help=meaning
    )


@click.command("encoder")
@_options
def encoder(**arguments: Any) -> None:
    """Fine-tune the release's embedding model, for `build --embedding-model DIR`.

    It learns from tasks that an LLM writes, or else that are taken from the skills' bodies, and
    is scored before and after on skills that it never saw.
    """
    _train("encoder", **arguments)


@click.command("reranker")
@_options
def reranker(**arguments: Any) -> None:
    """Fine-tune a cross-encoder, for `search --reranker DIR`.

    It learns from tasks that an LLM writes, or else that are taken from the skills' bodies, and
    is scored before and after on skills that it never saw.
    """
    _train("reranker", **arguments)


def _train(
    kind: Literal["encoder", "reranker"],
    *,
    to: Path,
    base: str | None,
    skills: int,
    epochs: float,
    batch_size: int,
    learning_rate: float,
    output_format: str,
    warehouse: str,
    release: str | None,
    embedding_model: str | None,
    llm: LLM | None,
) -> None:
    from skillmill.models.encoders import DEFAULT_MODEL
    from skillmill.models.llm.client import Client
    from skillmill.search.catalog import model_location
    from skillmill.search.metrics import Figure
    from skillmill.search.searcher import Searcher, catalog_of
    from skillmill.training import search
    from skillmill.training.synthetic import make_examples
    from skillmill.warehouse.reader import database_of, open_warehouse

    with open_warehouse(warehouse, release) as opened, progress.shown():
        found = database_of(opened).release
        searcher = Searcher(opened, embedding_model=embedding_model)
        client = Client(llm, found.layout) if llm else None
        if kind == "encoder":
            base = base or embedding_model or model_location(found)
            base = search.TRAINABLE_DEFAULT if base == DEFAULT_MODEL else base
        recipe = search.Recipe(
            base=base or DEFAULT_RERANKER,
            epochs=epochs,
            batch_size=batch_size,
            learning_rate=learning_rate,
        )
        train = search.train_encoder if kind == "encoder" else search.train_reranker
        figures = train(
            catalog_of(searcher), lambda: make_examples(searcher, skills, client), recipe, to
        )
    print_rows(Figure._fields, figures, output_format)
