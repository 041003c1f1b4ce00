"""`skillmill train` and its subcommands."""

import functools
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

import click

from skillmill.cli import options
from skillmill.cli.output import print_rows
from skillmill.core import progress
from skillmill.core.errors import UsageError
from skillmill.core.settings import DEFAULT_RERANKER, LLM
from skillmill.warehouse import storage
from skillmill.warehouse.database import open_database
from skillmill.warehouse.reader import database_of, open_warehouse

_HOW_TUNED = (
    "It learns from tasks that an LLM writes, or else that are taken from the skills' bodies, and "
    "is scored before and after on skills that it never saw."
)


@click.group("train")
def train_command() -> None:
    """Fit the models that search and judge to a corpus."""


def _add_tuning_command(kind: Literal["encoder", "reranker"], purpose: str) -> None:
    @train_command.command(kind, help=f"{purpose}\n\n{_HOW_TUNED}")
    @options.to_option("A new folder for the model.")
    @click.option("--base", metavar="MODEL", help="Start from this hub model or folder.")
    @options.number_option(
        "--skills", click.IntRange(1), 5_000, "Skills to use; a fifth are held out."
    )
    @options.number_option("--epochs", options.ABOVE_ZERO, 1, "Passes over the training tasks.")
    @options.number_option("--batch-size", click.IntRange(2), 32, "Examples in one step.")
    @options.number_option("--learning-rate", options.ABOVE_ZERO, 2e-5, "At its peak.")
    @options.format_option
    @options.warehouse_option
    @options.release_option
    @options.model_option
    @options.llm_options
    def command(
        to: Path,
        base: str | None,
        skills: int,
        output_format: str,
        warehouse: str,
        release: str | None,
        embedding_model: str | None,
        llm: LLM | None,
        **schedule: Any,
    ) -> None:
        from skillmill.models.encoders import DEFAULT_MODEL
        from skillmill.models.llm.client import Client
        from skillmill.search.catalog import model_location
        from skillmill.search.metrics import Figure
        from skillmill.search.searcher import Searcher, catalog_of
        from skillmill.training import search
        from skillmill.training.synthetic import make_examples
        from skillmill.warehouse.replies import Replies

        with open_warehouse(warehouse, release) as opened, progress.shown():
            found = database_of(opened).release
            searcher = Searcher(opened, embedding_model=embedding_model)
            client = Client(llm, Replies(found.layout) if found.layout else None) if llm else None
            examples = functools.partial(make_examples, searcher, skills, client)
            if kind == "encoder":
                base = base or embedding_model or model_location(found)
                base = search.TRAINABLE_DEFAULT if base == DEFAULT_MODEL else base
                figures = search.train_encoder(examples, search.Recipe(base, **schedule), to)
            else:
                recipe = search.Recipe(base or DEFAULT_RERANKER, **schedule)
                figures = search.train_reranker(catalog_of(searcher), examples, recipe, to)
        print_rows(Figure._fields, figures, output_format)


_add_tuning_command(
    "encoder", "Fine-tune the release's embedding model, for `build --embedding-model DIR`."
)
_add_tuning_command("reranker", "Fine-tune a cross-encoder, for `search --reranker DIR`.")


@train_command.command("judge")
@click.argument("files", metavar="[LABELS]...", nargs=-1, type=options.FILE)
@click.option("--verdicts", is_flag=True, help="Learn from the warehouse's LLM verdicts.")
@click.option(
    "--extra",
    multiple=True,
    type=options.FILE,
    help="Labels that count for half, and that are never measured against.",
)
@click.option(
    "--corpus",
    type=options.FOLDER,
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
@options.rulings_option
@options.warehouse_option
@options.release_option
@options.format_option
def judge_command(
    files: tuple[Path, ...],
    verdicts: bool,
    extra: tuple[Path, ...],
    corpus: Path | None,
    out: Path,
    folds: int,
    rulings: str | None,
    warehouse: str,
    release: str | None,
    output_format: str,
) -> None:
    """Correct the embedded judge's models, and print how they do on unseen repositories.

    LABELS are files of JSON lines, each with `repo`, `path`, and any of `category`, `utility` and
    `robustness`. A model with fewer than 20 labels stays as shipped. The warehouse's category
    rulings, however few, then correct the model of categories.
    """
    from skillmill.training import judge, labels

    given = [label for file in files for label in labels.read_labels(file)]
    given += [label for file in extra for label in labels.read_labels(file, extra=True)]
    if files and not given and not verdicts:
        raise UsageError(f"{files[0]} holds no labels")
    layout, ruled = None, []
    with ExitStack() as stack:
        if verdicts or not corpus:
            database = stack.enter_context(open_database(warehouse, release))
            layout = database.release.layout
            given += labels.llm_verdicts(database) if verdicts else []
            ruled = labels.ruled_categories(database, rulings)
        if not given and not ruled:
            raise UsageError(
                "nothing to learn from: give files of labels or --verdicts, or rule on categories"
            )
        chosen = [*labels.sample_if_too_many(given), *labels.sample_if_too_many(ruled)]
        texts = (
            labels.texts_in_folder(corpus, chosen)
            if corpus
            else labels.texts_in_warehouse(database, chosen)
        )
    progress.note(f"embedding {len(texts):,} skills")
    weights, figures = judge.train(labels.examples(chosen, texts, layout), folds)
    storage.write(str(out), weights)
    print_rows(judge.Figure._fields, figures, output_format)
