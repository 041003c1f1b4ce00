import sys
from pathlib import Path

import click

from skillmill.cli.options import format_option
from skillmill.cli.output import print_rows, print_text
from skillmill.core.errors import UsageError
from skillmill.core.text import one_line
from skillmill.trials.outcomes import Condition

_PATH = click.Path(exists=True, path_type=Path)


@click.command("uplift")
@click.argument("files", metavar="FILE...", nargs=-1, type=_PATH)
@click.option(
    "--no-skills", multiple=True, type=_PATH, help="Results to take as run without skills."
)
@click.option("--with-skills", multiple=True, type=_PATH, help="Results to take as run with them.")
@format_option
@click.option("--warehouse", metavar="DIR", hidden=True, expose_value=False)
def command(
    files: tuple[Path, ...],
    no_skills: tuple[Path, ...],
    with_skills: tuple[Path, ...],
    output_format: str,
) -> None:
    """Compare pass rates with and without skills, for each agent and model.

    FILE is a result.json of Harbor or BenchFlow, a folder that holds them at any depth, or a CSV
    with the columns task, agent, model, condition and reward. Rates are in percent.
    """
    from skillmill.trials.import_files import read_trials
    from skillmill.trials.uplift import Uplift, label, measure_uplift

    given: dict[Condition | None, tuple[Path, ...]] = {
        None: files,
        "no_skills": no_skills,
        "with_skills": with_skills,
    }
    inputs = [(path, condition) for condition, paths in given.items() for path in paths]
    if not inputs:
        raise UsageError("give the result files, their folder, or a CSV")
    results = measure_uplift(read_trials(inputs, _warn), _warn)
    if output_format != "table":
        print_rows(Uplift._fields, results, output_format)
        return

    columns = ["agent", "model", "no_skills", "with_skills", "delta", "95% interval"]
    columns += ["normalized_gain", "tasks", "worse", "trials", "failed"]
    rows = [
        (
            *(r.agent, r.model, r.no_skills, r.with_skills, r.delta),
            None if r.delta_low is None else f"{r.delta_low} to {r.delta_high}",
            *(r.normalized_gain, r.tasks, len(r.tasks_worse), r.trials),
            r.failed_no_skills + r.failed_with_skills,
        )
        for r in results
    ]
    print_rows(columns, rows, output_format)
    for result in results:
        if result.tasks_worse:
            who = label(result.agent, result.model)
            print_text("\n" + one_line(f"Made worse for {who}: {', '.join(result.tasks_worse)}"))


def _warn(message: str) -> None:
    print(f"skillmill: {one_line(message)}", file=sys.stderr)
