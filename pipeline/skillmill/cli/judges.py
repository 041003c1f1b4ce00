"""`skillmill eval judge`."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from skillmill.cli import options
from skillmill.cli.output import print_rows
from skillmill.core import config, progress
from skillmill.core.errors import UsageError
from skillmill.core.labels import Place, Values, read_labels
from skillmill.core.prices import Price
from skillmill.core.settings import JUDGES, LLM, Settings
from skillmill.warehouse.database import open_database

if TYPE_CHECKING:
    from skillmill.models.llm.budget import Paid
    from skillmill.trials.judges.agreement import Pair

_CONFUSIONS_SHOWN = 4


@click.command("judge")
@click.argument("files", metavar="[LABELS]...", nargs=-1, type=options.FILE)
@click.option(
    "--judge",
    metavar="JUDGE",
    help="The one to score; by default llm if there is an endpoint, else embedded.",
)
@options.setting_option(config.OPTIONS["judge_weights"])
@options.setting_option(config.OPTIONS["judge_reading"])
@click.option("--against", metavar="JUDGE", help="Score against this judge instead of labels.")
@click.option("--verdicts", is_flag=True, help="Score against the warehouse's LLM verdicts.")
@click.option(
    "--corpus",
    type=options.FOLDER,
    help="Read skills from REPO/PATH under this folder, instead of from the warehouse.",
)
@options.number_option("--sample", click.IntRange(1), 100, "The most skills to judge.")
@options.number_option("--seed", int, 0, "Draws another sample.")
@click.option("--disagreements", is_flag=True, help="List them, instead of the figures.")
@options.price_option("Dollars for a million tokens read and written.")
@options.warehouse_option
@options.release_option
@options.format_option
@options.llm_options
def judge_command(
    files: tuple[Path, ...],
    judge: str | None,
    judge_weights: str | None,
    judge_reading: int,
    against: str | None,
    verdicts: bool,
    corpus: Path | None,
    sample: int,
    seed: int,
    disagreements: bool,
    price: Price | None,
    warehouse: str,
    release: str | None,
    output_format: str,
    llm: LLM | None,
) -> None:
    """Score a judge against labels, or against another judge, on a sample.

    LABELS are files of JSON lines, each with `repo`, `path`, and any of `category`, `utility`,
    `robustness` and `safety`. A JUDGE is embedded, llm, cascade, or a plug-in as FILE.py:FUNCTION.
    """
    from skillmill.models.llm.client import Client
    from skillmill.rules.judge.judges import Tools
    from skillmill.stages.judge.steps import check_judge
    from skillmill.stages.shared.weights import read_weights
    from skillmill.trials.judges import agreement, candidates, samples
    from skillmill.warehouse.replies import Replies

    if bool(files) + bool(against) + verdicts != 1:
        raise UsageError("give one thing to score against: LABELS, --against or --verdicts")
    expected = _labels(files)
    names = [judge or ("llm" if llm else "embedded"), *filter(None, [against])]
    tried, *other = map(candidates.find_judge, names)
    for each in (tried, *other):
        check_judge(
            Settings(judge=each, judge_weights=judge_weights, judge_reading=judge_reading, llm=llm)
        )
    weights = read_weights(judge_weights)
    asks_llm = any(JUDGES[name].asks_llm for name in names if name in JUDGES)

    with ExitStack() as stack:
        layout = None
        if verdicts or not corpus:
            database = stack.enter_context(open_database(warehouse, release))
            layout = database.release.layout
            expected = samples.stored_verdicts(database) if verdicts else expected
        skills = (
            samples.from_folder(corpus, expected, sample, seed)
            if corpus
            else samples.from_warehouse(database, expected, sample, seed)
        )
    store = Replies(layout) if layout else None
    client = Client(llm, store) if llm and asks_llm else None
    tools = Tools(client=client, prose_tokens=judge_reading)
    try:
        with progress.shown():
            given = candidates.verdicts_of(tried, replace(tools, weights=weights), skills)
            if other:
                expected = candidates.verdicts_of(other[0], tools, skills)
    finally:
        if client:
            _report(client.paid, price)
    _print(agreement.paired(expected, given), disagreements, output_format)


def _labels(files: tuple[Path, ...]) -> dict[Place, Values]:
    """Join the lines that speak of one skill. The later one wins."""
    labels: dict[Place, Values] = {}
    for file in files:
        if not (lines := list(read_labels(file))):
            raise UsageError(f"{file} holds no labels")
        for place, values in lines:
            labels.setdefault(place, {}).update(values)
    return labels


def _report(paid: "Paid", price: Price | None) -> None:
    dollars = f", ${price.of(paid.read, paid.written):,.4f}" if price else ""
    tokens = f"{paid.read:,} prompt tokens and {paid.written:,} reply tokens"
    progress.note(
        f"spent: {paid.calls:,} {'call' if paid.calls == 1 else 'calls'}, {tokens}{dollars}"
    )


def _print(pairs: list["Pair"], disagreements: bool, output_format: str) -> None:
    from skillmill.trials.judges.agreement import Agreement, Pair, agreements

    if disagreements:
        differing = (pair for pair in pairs if pair.expected != pair.given)
        print_rows(Pair._fields, differing, output_format)
        return
    rows: list[Any] = list(agreements(pairs))
    if output_format == "table":
        rows = [(*row[:-1], _commonest(row.confusions)) for row in rows]
    print_rows(Agreement._fields, rows, output_format)


def _commonest(confusions: list[dict[str, Any]]) -> str:
    shown = confusions[:_CONFUSIONS_SHOWN]
    return ", ".join("{expected} as {given} ({skills})".format(**each) for each in shown)
