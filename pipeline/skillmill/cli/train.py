"""`skillmill train` and its subcommands."""

from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

import click

from skillmill.cli.options import (
    ABOVE_ZERO,
    FILE,
    FOLDER,
    Command,
    format_option,
    llm_options,
    model_option,
    release_option,
    warehouse_option,
)
from skillmill.cli.output import print_rows
from skillmill.core import progress
from skillmill.core.errors import UsageError
from skillmill.core.settings import DEFAULT_RERANKER, LLM


@click.group("train")
def train_command() -> None:
    """Fit the models that search and judge to a corpus."""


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
        _number("--epochs", ABOVE_ZERO, 1, "Passes over the training tasks."),
        _number("--batch-size", click.IntRange(2), 32, "Examples in one step."),
        _number("--learning-rate", ABOVE_ZERO, 2e-5, "At its peak."),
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


@train_command.command("encoder")
@_options
def encoder_command(**arguments: Any) -> None:
    """Fine-tune the release's embedding model, for `build --embedding-model DIR`.

    It learns from tasks that an LLM writes, or else that are taken from the skills' bodies, and
    is scored before and after on skills that it never saw.
    """
    _train("encoder", **arguments)


@train_command.command("reranker")
@_options
def reranker_command(**arguments: Any) -> None:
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
    from skillmill.warehouse.replies import Replies

    with open_warehouse(warehouse, release) as opened, progress.shown():
        found = database_of(opened).release
        searcher = Searcher(opened, embedding_model=embedding_model)
        client = Client(llm, Replies(found.layout) if found.layout else None) if llm else None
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


@train_command.command("judge")
@click.argument("files", metavar="[LABELS]...", nargs=-1, type=FILE)
@click.option("--verdicts", is_flag=True, help="Learn from the warehouse's LLM verdicts.")
@click.option(
    "--extra",
    multiple=True,
    type=FILE,
    help="Labels that count for half, and that are never measured against.",
)
@click.option(
    "--corpus",
    type=FOLDER,
    help="Read skills from REPO/PATH under this folder, instead of from the warehouse.",
)
@click.option(
    "--out",
    required=True,
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Where to write the weights, for `build --judge-weights`.",
)
@click.option(
    "--folds",
    default=10,
    show_default=True,
    type=click.IntRange(2),
    help="Groups of repositories to cross-validate over.",
)
@warehouse_option
@release_option
@format_option
def judge_command(
    files: tuple[Path, ...],
    verdicts: bool,
    extra: tuple[Path, ...],
    corpus: Path | None,
    out: Path,
    folds: int,
    warehouse: str,
    release: str | None,
    output_format: str,
) -> None:
    """Fit the embedded judge's models, and print how they do on unseen repositories.

    LABELS are files of JSON lines, each with `repo`, `path`, and any of `category`, `utility` and
    `robustness`. A model with fewer than 20 labels keeps its shipped weights.
    """
    if not files and not verdicts:
        raise UsageError("nothing to learn from: give files of labels, or --verdicts")
    if not find_spec("scipy"):
        raise UsageError("training the judge needs skillmill's `train` extra")
    from skillmill.rules.judge import models
    from skillmill.training import judge, labels
    from skillmill.warehouse import storage
    from skillmill.warehouse.database import open_database

    given = [label for file in files for label in labels.read_labels(file)]
    given += [label for file in extra for label in labels.read_labels(file, extra=True)]
    if not given and not verdicts:
        raise UsageError(f"{files[0]} holds no labels")
    layout = None
    with ExitStack() as stack:
        if verdicts or not corpus:
            database = stack.enter_context(open_database(warehouse, release))
            layout = database.release.layout
            given += labels.llm_verdicts(database) if verdicts else []
        chosen = labels.at_most_enough(given)
        texts = (
            labels.texts_in_folder(corpus, chosen)
            if corpus
            else labels.texts_in_warehouse(database, chosen)
        )
    progress.note(f"embedding {len(texts):,} skills")
    weights, figures = judge.train(labels.examples(chosen, texts, layout), folds)
    storage.write(str(out), models.encode_weights(weights))
    print_rows(judge.Figure._fields, figures, output_format)
