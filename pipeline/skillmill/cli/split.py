"""`skillmill split`: train, validation and test sets."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from skillmill.cli import options
from skillmill.cli.output import print_rows
from skillmill.cli.trials import named_task_folders
from skillmill.core import progress
from skillmill.core.errors import UsageError
from skillmill.warehouse.database import open_database

if TYPE_CHECKING:
    from skillmill.trials.tasks import Task

_SHARE = click.FloatRange(0, 1, max_open=True)


@click.command("split")
@click.option("--to", metavar="DIR", required=True, help="A new folder for the sets.")
@options.number_option("--validation", _SHARE, 0.1, "The share of families to validate on.")
@options.number_option("--test", _SHARE, 0.1, "The share of families to test on.")
@options.number_option("--cosine", float, 0.9, "Skills this near in meaning are one family.")
@click.option("--by-repo", is_flag=True, help="Also keep each repository on one side.")
@click.option(
    "--decontaminate",
    metavar="TASKS",
    multiple=True,
    help="Withhold skills that give these tasks away: a folder of tasks, or a file of queries; "
    "repeatable.",
)
@options.number_option("--seed", int, 0, "Another seed draws other sides.")
@options.format_option
@options.warehouse_option
@options.release_option
def split_command(
    to: str,
    decontaminate: tuple[str, ...],
    output_format: str,
    warehouse: str,
    release: str | None,
    **settings: Any,
) -> None:
    """Write train, validation and test sets that keep each family of skills together.

    A family is skills that share a name or a body, or are near in meaning. A skill keeps its side
    from one release to the next, unless its family changes.

    \b
        skillmill split --to sets --decontaminate skillsbench/tasks
    """
    from skillmill.deliver.split.sets import new_folder, split_release, summarise, write_split
    from skillmill.deliver.split.sides import Plan
    from skillmill.trials.leaks import find_leaks

    plan, folder, tasks = Plan(**settings), new_folder(to), _tasks(decontaminate)
    with progress.shown(), open_database(warehouse, release) as database:
        leaks = find_leaks(database, tasks) if tasks else []
        assigned = split_release(database, plan, [leak.skill_id for leak in leaks])
        found = {"tasks": [task.name for task in tasks], "leaks": [it._asdict() for it in leaks]}
        write_split(database, assigned, plan, found, folder)
        redistributable = database.release.manifest["redistributable"]
    sets = summarise(assigned)
    print_rows(list(sets[0]), [list(row.values()) for row in sets], output_format)
    for row in sets:
        if row["share"] < (asked := plan.shares.get(row["split"], 0)) / 2:
            progress.note(
                f"{row['split']} has {row['share']:.1%} of the skills, where {asked:.1%} was asked "
                "for: another --seed may come nearer"
            )
    if tasks:
        progress.note(
            f"tasks compared: {len(tasks):,}; skills withheld for giving one away: "
            f"{len({leak.skill_id for leak in leaks}):,}; see {folder / 'split.json'}"
        )
    if not redistributable:
        progress.note("this release is not for redistribution: check each skill's licence")


def _tasks(given: Sequence[str]) -> "list[Task]":
    from skillmill.search.queries import read_queries
    from skillmill.trials.leaks import is_findable
    from skillmill.trials.tasks import Task, read_task

    tasks = []
    for name in given:
        if (file := Path(name).expanduser()).is_file():
            tasks += [Task(str(it.id), file.parent, it.text, {}, {}) for it in read_queries(file)]
        elif file.is_dir() or name.startswith("sample"):
            tasks += map(read_task, named_task_folders([name]))
        else:
            raise UsageError(f"{name} does not exist: give a folder of tasks or a file of queries")
    if short := [task.name for task in tasks if not is_findable(task.instruction)]:
        progress.note(
            f"instructions under eight words cannot be found in a skill: {len(short):,}, "
            f"such as that of {short[0]}"
        )
    return tasks
