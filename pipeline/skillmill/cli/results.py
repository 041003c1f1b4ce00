"""`skillmill eval import` and `skillmill eval uplift`, which read other tools' results."""

import functools
from pathlib import Path
from typing import Any

import click

from skillmill.cli import options
from skillmill.cli.output import print_rows, print_text
from skillmill.core import progress
from skillmill.core.errors import UsageError
from skillmill.core.text import one_line
from skillmill.trials.outcomes import Condition, Trials, storable

_PATH = click.Path(exists=True, path_type=Path)


def _results(function: options.Command) -> options.Command:
    """Add the arguments that name results, and pass on the trials in them: `found`."""

    @click.argument("files", metavar="FILE...", nargs=-1, type=_PATH)
    @click.option(
        "--no-skills", multiple=True, type=_PATH, help="Results to take as run without skills."
    )
    @click.option(
        "--with-skills", multiple=True, type=_PATH, help="Results to take as run with them."
    )
    @functools.wraps(function)
    def with_trials(**arguments: Any) -> Any:
        from skillmill.trials.importing import read_trials

        conditions: tuple[Condition | None, ...] = None, "no_skills", "with_skills"
        inputs = [(path, one) for one in conditions for path in arguments.pop(one or "files")]
        if not inputs:
            raise UsageError("give the result files, their folder, or a CSV")
        return function(found=read_trials(inputs), **arguments)

    return with_trials


@click.command("import")
@_results
@click.option("--arm", metavar="NAME", help="Call the arm that had skills by this name.")
@click.option("--replace", is_flag=True, help="Forget what these files said when last imported.")
@options.format_option
@options.warehouse_option
def import_command(
    found: list[Trials], arm: str | None, replace: bool, output_format: str, warehouse: str
) -> None:
    """Add the results of Harbor or BenchFlow, or a CSV, to the warehouse's trials.

    FILE is as for `eval uplift`. A trial that is already there is not added again.
    """
    from skillmill.trials.importing import Imported, import_trials
    from skillmill.warehouse.writing import locate

    arm = one_line(storable(arm)).strip()
    if arm.lower() in ("none", "self"):
        raise UsageError(f"the arm {arm} has no skills: for results without them, use --no-skills")
    imported = import_trials(locate(warehouse), found, arm, replace=replace)
    print_rows(Imported._fields, imported, output_format)
    progress.note('next: skillmill sql "FROM uplift"')


@click.command("uplift")
@_results
@options.format_option
@click.option("--warehouse", metavar="DIR", hidden=True, expose_value=False)
def uplift_command(found: list[Trials], output_format: str) -> None:
    """Compare pass rates with and without skills, for each agent and model.

    FILE is a result.json of Harbor or BenchFlow, a folder that holds them at any depth, or a CSV
    with the columns task, agent, model, condition and reward. Rates are in percent.
    """
    from skillmill.trials.uplift import Uplift, label, measure_uplift

    results = measure_uplift(found)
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
