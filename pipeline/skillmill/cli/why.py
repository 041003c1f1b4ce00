"""`skillmill why`: what happened to a skill."""

import click

from skillmill.cli.options import release_option, warehouse_option
from skillmill.cli.output import print_rows, print_text
from skillmill.core import progress
from skillmill.review.lookup import find_skills
from skillmill.review.why import explain
from skillmill.warehouse.database import open_database

_MOST_EXPLAINED = 5
_MOST_LISTED = 40


@click.command("why")
@click.argument("skill", metavar="NAME|ID|PATH")
@click.option("--full", is_flag=True, help="Cut nothing short: matches, members or the diff.")
@warehouse_option
@release_option
def command(skill: str, full: bool, warehouse: str, release: str | None) -> None:
    """Show what happened to a skill, with the evidence.

    Give its name, its id or the start of it, or its path, with or without the repository before it
    and SKILL.md after it. A few matches are each explained; more are listed.
    """
    with open_database(warehouse, release) as database:
        matches = find_skills(database, skill)
        if len(matches) <= _MOST_EXPLAINED:
            explanations = (explain(database, match["skill_id"], full=full) for match in matches)
            print_text(f"\n\n{'=' * 72}\n".join(explanations))
            return
    listed = matches if full else matches[:_MOST_LISTED]
    print_rows(list(listed[0]), [list(match.values()) for match in listed], "table")
    rest = "" if listed == matches else f" (--full lists the other {len(matches) - len(listed):,})"
    progress.note(f"{len(matches):,} skills match{rest}: give an id to see one's evidence")
