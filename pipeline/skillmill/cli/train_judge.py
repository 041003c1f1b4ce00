"""`skillmill train judge`"""

from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

import click

from skillmill.cli.options import format_option, release_option, warehouse_option
from skillmill.cli.output import print_rows
from skillmill.core import progress
from skillmill.core.errors import UsageError

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command("judge")
@click.argument("files", metavar="[LABELS]...", nargs=-1, type=_FILE)
@click.option("--verdicts", is_flag=True, help="Learn from the warehouse's LLM verdicts.")
@click.option(
    "--extra",
    multiple=True,
    type=_FILE,
    help="Labels that count for half, and that are never measured against.",
)
@click.option(
    "--corpus",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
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
def command(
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
