"""`skillmill verify`: is this release whole, and what it says it is?"""

import click

from skillmill.cli.options import format_option, release_option, warehouse_option
from skillmill.cli.output import print_rows, print_text
from skillmill.core.errors import RunError
from skillmill.review.verify import Problem, verify
from skillmill.warehouse.releases import find_release


@click.command("verify")
@click.argument("folder", required=False)
@format_option
@warehouse_option
@release_option
def command(folder: str | None, output_format: str, warehouse: str, release: str | None) -> None:
    """Check a release against its manifest and schemas.

    FOLDER is a release that was moved or downloaded; without it, the warehouse's is checked. Each
    problem is a row, and any makes the exit status 1.
    """
    found = find_release(folder or warehouse, release)
    problems = verify(found)
    if problems or output_format != "table":
        print_rows(Problem._fields, problems, output_format)
    else:
        files = len(found.manifest["files"])
        print_text(f"ok: release {found.name} has the {files} files that its manifest lists")
    if problems:
        first, *others = problems
        more = f", and {len(others)} more" if others else ""
        raise RunError(f"release {found.name} is damaged: {first.file} ({first.problem}){more}")
