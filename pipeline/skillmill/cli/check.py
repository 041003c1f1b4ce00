"""`skillmill check`, which needs no warehouse and must start at once."""

import gc
import json
import os
import sys
from collections.abc import Sequence
from dataclasses import asdict, fields
from typing import Any, get_args

import click

from skillmill.check.results import CheckedSkill, Level
from skillmill.cli.output import print_rows, print_text
from skillmill.core.config import DEFAULT_FILE


@click.command("check")
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "json", "sarif", "github"]),
    default="text",
    show_default=True,
    help="json is one array of objects; github is annotations for GitHub Actions.",
)
@click.option(
    "--fail-on",
    type=click.Choice(get_args(Level)),
    default="suspect",
    show_default=True,
    help="Exit with status 1 if a skill has this risk or a higher one.",
)
@click.option("--strict", is_flag=True, help="Also fail on what the specification would refuse.")
@click.option("--changed-since", metavar="REF", help="Only what has changed since HEAD left REF.")
@click.option(
    "--changed-files",
    is_flag=True,
    help="The PATHs are changed files: check the skills of this folder that they touch.",
)
@click.option(
    "--installed",
    is_flag=True,
    help="Check what your agents load, in your home and in the projects at the PATHs.",
)
@click.option("--config", metavar="FILE", help=f"Settings in TOML; by default ./{DEFAULT_FILE}.")
@click.option("--rulings", metavar="FILE", help="Rulings, in place of those of the settings.")
@click.option(
    "--warehouse",
    metavar="DIR",
    help="Use its rulings, and with --installed compare each skill with its releases.",
)
def check_command(
    paths: tuple[str, ...],
    output_format: str,
    fail_on: Level,
    strict: bool,
    changed_files: bool,
    **options: Any,
) -> int:
    """Scan skills for risks, licences and mistakes, with no warehouse.

    A PATH is a folder, a SKILL.md, an archive or a git URL; by default it is this folder.

    \b
        skillmill check ./my-skill
        skillmill check --changed-since origin/main --format github
        skillmill check --installed
    """
    # Loading the rules makes many objects and no garbage. Collecting would add a tenth to the time.
    gc.set_threshold(200_000)
    from skillmill.check.driver import check

    if changed_files:
        skills = check(changed_files=paths, **options)
    else:
        skills = check(paths or ".", **options)
    nothing = "No skill is installed." if options["installed"] else "No skill has changed."
    try:
        _print(skills, output_format, fail_on, strict, nothing)
    except BrokenPipeError:
        # The reader, such as `head`, has what it wanted. The status must stand all the same.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return int(any(skill.fails(fail_on, strict=strict) for skill in skills))


def _print(
    skills: Sequence[CheckedSkill], output_format: str, fail_on: Level, strict: bool, nothing: str
) -> None:
    from skillmill.check import forges, text
    from skillmill.check.notices import notices

    told = (notice for skill in skills for notice in notices(skill, fail_on, strict))
    if output_format == "json":
        columns = [field.name for field in fields(CheckedSkill)]
        print_rows(columns, ([*asdict(skill).values()] for skill in skills), "json")
    elif output_format == "sarif":
        print_text(json.dumps(forges.sarif(list(told)), indent=2))
    else:
        # What fails comes last, where a terminal leaves it in view.
        ordered = sorted(skills, key=lambda skill: skill.fails(fail_on, strict=strict))
        described = (forges.inert(line) for skill in ordered for line in text.describe(skill))
        lines = map(forges.annotation, told) if output_format == "github" else described
        print_text(
            "\n".join([*lines, text.summary(skills, fail_on, strict) if skills else nothing])
        )
