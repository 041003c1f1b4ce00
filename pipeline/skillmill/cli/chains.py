"""`skillmill eval chains`, and `eval run` on a file of questions or chains."""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from skillmill.cli import options
from skillmill.cli.experiments import experiment_of, model_options
from skillmill.cli.output import print_rows
from skillmill.core import progress
from skillmill.core.errors import RunError, UsageError

_WITHOUT_AN_AGENT = {
    *("tasks", "pairs", "trials", "model", "model_url", "model_options", "grader"),
    *("price", "max_cost", "max_tokens", "workers", "warehouse", "output_format"),
}
"""The parameters of `eval run` that apply to questions and chains."""


def names_questions(name: str) -> bool:
    """Or chains. A file of Markdown or TOML was meant for the task that it is part of."""
    file = Path(name).expanduser()
    return name == "sample:switching" or (file.is_file() and file.suffix not in (".md", ".toml"))


def run_file(name: str, pairs: int, output_format: str, **settings: Any) -> None:
    from skillmill.trials.chains import questions, sampling
    from skillmill.warehouse.writing import locate

    context = click.get_current_context()
    fused = questions.holds_chains(file := questions.file_named(name))
    applying = _WITHOUT_AN_AGENT - {"pairs"} if fused else _WITHOUT_AN_AGENT
    for parameter in context.command.params:
        source = context.get_parameter_source(str(parameter.name))
        if source is ParameterSource.COMMANDLINE and parameter.name not in applying:
            raise UsageError(
                f"{parameter.opts[0]} does not apply to {name}, whose "
                f"{'chains' if fused else 'questions'} are put to the model alone and chained"
            )
    chains = (
        questions.read_chains(file)
        if fused
        else sampling.pairs(questions.read_questions(file), pairs)
    )
    experiment, layout = experiment_of(**settings), locate(context.params["warehouse"])

    from skillmill.trials.chains.runs import run_chains

    with progress.shown():
        rows = run_chains(experiment, chains, layout)
    if not rows:
        raise RunError("no chain was scored in both arms, for the reasons above")
    print_rows(list(rows[0]), (list(row.values()) for row in rows), output_format)
    view = "beside other models" if fused else "by label"
    progress.note(f'{view}: skillmill sql "FROM {"chain_scores" if fused else "switching"}"')


@click.command("chains")
@click.argument("name", metavar="QUESTIONS")
@options.to_option("The folder for chains.jsonl and scale.json.")
@options.number_option("--count", click.IntRange(1, 100_000), 100, "Chains to draw at each level.")
@click.option("--reference", metavar="NAME", help="Whose entropies set the levels, if not --model.")
@model_options
@options.warehouse_option
@options.format_option
def chains_command(
    name: str,
    to: Path,
    count: int,
    reference: str | None,
    warehouse: str,
    output_format: str,
    **settings: Any,
) -> None:
    """Draw chains of QUESTIONS at three levels of skill entropy, and have a model fuse each.

    QUESTIONS is a file on which `eval run` has measured the cost of switching, or
    `sample:switching`. A chain that is already fused is not paid for again.
    """
    from skillmill.trials.chains.questions import file_named, read_questions
    from skillmill.warehouse.writing import locate

    questions = read_questions(file_named(name))
    experiment, layout = experiment_of(attempts=1, **settings), locate(warehouse)

    from skillmill.trials.chains.runs import Made, make_chains

    with progress.shown():
        to = to.expanduser()
        made = make_chains(experiment, questions, reference or experiment.model, count, layout, to)
    if not any(level.kept for level in made):
        raise RunError("no chain was kept, for the reasons above")
    print_rows(Made._fields, made, output_format)
    progress.note(f"next: skillmill eval run {to / 'chains.jsonl'} --model MODEL")
