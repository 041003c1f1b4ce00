"""The command that overrules a build: `rule`."""

from collections.abc import Mapping, Sequence
from typing import Any

import click

from skillmill.cli import options
from skillmill.cli.output import print_rows
from skillmill.core import progress
from skillmill.core.errors import UsageError
from skillmill.core.rulings import KINDS, Kind, Ruling
from skillmill.review import targets
from skillmill.review.rulings import Change, Standing, record, standing, undo
from skillmill.warehouse import ruling_files
from skillmill.warehouse.database import Database, open_database

_COLUMNS = ("skill_id", "skill", "ruling", "value", "accepted_risk", "reason", "status")
_FLAGS = "--keep, --drop, --category, --distinct-from or --license"
_MOST_NOTES = 10


@click.command("rule")
@click.argument("skills", metavar="NAME|ID|PATH|PATTERN...", nargs=-1)
@click.option("--keep", is_flag=True, default=None, help="Release it, until its files change.")
@click.option("--drop", is_flag=True, default=None, help="Withhold it, even if it changes.")
@click.option("--category", metavar="NAME", help="Give it this category.")
@click.option("--distinct-from", metavar="ID", help="It is no duplicate of this skill.")
@click.option("--license", metavar="SPDX", help="This is its licence, whatever the evidence.")
@click.option("--reason", metavar="TEXT", help="Why. It is required, and it is published.")
@click.option("--list", "listing", is_flag=True, help="List the rulings, or those on these skills.")
@click.option("--withdraw", is_flag=True, help="Remove their rulings, or those of the given kind.")
@options.rulings_option
@options.format_option
@options.warehouse_option
def rule_command(
    skills: tuple[str, ...],
    reason: str | None,
    listing: bool,
    withdraw: bool,
    rulings: str | None,
    output_format: str,
    warehouse: str,
    **flags: Any,
) -> None:
    """Overrule a decision, for every later build.

    Name a skill as for `why`, or many by a pattern over names or paths, in which * is any text.

    \b
        skillmill rule pdf-tools --keep --reason "The blob is a font"
        skillmill rule 'acme/skills/legacy/*' --drop --reason "No longer maintained"
        skillmill rule pdf-tools --withdraw
    """
    given = {kind: flags[kind] for kind in KINDS if flags[kind] is not None}
    if listing and withdraw:
        raise UsageError("give --list or --withdraw, not both")
    if not skills and not listing:
        raise UsageError("name a skill to rule on, or give --list")
    if not listing and not withdraw:
        if len(given) != 1:
            raise UsageError(f"give exactly one of {_FLAGS}")
        if not (reason or "").strip():
            raise UsageError("give a --reason, which is kept and published with the ruling")
    with open_database(warehouse) as database:
        if (layout := database.release.layout) is None:
            raise UsageError(f"{warehouse} is a release alone: rulings need a whole warehouse")
        ruling_files.refuse_lost(layout, file := ruling_files.find_file(layout, rulings))
        if listing:
            shown = _listed(database, file, skills, given)
        elif withdraw:
            shown = _withdrawn(database, file, skills, given)
        else:
            shown = _recorded(database, file, skills, *given.popitem(), reason or "")
    rows = [
        (key, f"{one.repo}/{one.path}", one.kind, _value(one), one.risk, one.reason, status)
        for one, key, status in shown
    ]
    print_rows(_COLUMNS, rows, output_format)
    if not listing:
        known = file == ruling_files.find_file(layout)
        build = "the next build" if known else "a build whose `rulings` setting names that file"
        progress.note(f"Saved in {file}, for {build}.")


def _listed(
    database: Database, file: str, skills: Sequence[str], kinds: Mapping[Kind, Any]
) -> list[Standing]:
    made = standing(database, ruling_files.read(file))
    made = targets.among_ruled(database, made, skills) if skills else made
    if typed := kinds.get("distinct_from"):
        # A skill may be distinct from several, and the one that is named may be gone.
        splits = [one for one in made if one.ruling.kind == "distinct_from"]
        is_id = any(one.ruling.value == typed for one in splits)
        other = typed if is_id else targets.one_skill(database, typed)
        made = [one for one in made if one not in splits or one.ruling.value == other]
    return [one for one in made if one.ruling.kind in (kinds or KINDS)]


def _withdrawn(
    database: Database, file: str, skills: Sequence[str], kinds: Mapping[Kind, Any]
) -> list[Standing]:
    if not (made := _listed(database, file, skills, kinds)):
        raise UsageError(f"{file} has no such ruling on {', '.join(skills)}")
    undo(file, Change(added=tuple(one.ruling for one in made)))
    return [one._replace(status="withdrawn") for one in made]


def _recorded(
    database: Database, file: str, skills: Sequence[str], kind: Kind, value: str, reason: str
) -> list[Standing]:
    skill_ids, left_out = targets.to_rule_on(database, skills, kind)
    if kind == "distinct_from":
        value = targets.one_skill(database, value)
    change = record(database, file, skill_ids, kind, reason, value)
    notes = [*left_out, *change.refused, *targets.caveats(database, change.added)]
    for note in notes[:_MOST_NOTES]:
        progress.note(f"warning: {note}")
    if notes[_MOST_NOTES:]:
        progress.note(f"warning: and {len(notes) - _MOST_NOTES:,} more like these")
    return standing(database, change.added)


def _value(ruling: Ruling) -> str | None:
    """The hash in a keep or a drop would tell a reader nothing."""
    return None if ruling.kind in ("keep", "drop") else ruling.value
