"""`skillmill report`: the page to read before publishing."""

from pathlib import Path

import click

from skillmill.cli.options import release_option, warehouse_option
from skillmill.cli.output import print_text
from skillmill.core.errors import UsageError
from skillmill.review.report import render_report
from skillmill.warehouse.database import open_database


@click.command("report")
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, allow_dash=True),
    help="Where to write it; - is standard output.  [default: skillmill-report-RELEASE.html]",
)
@warehouse_option
@release_option
def command(output: str | None, warehouse: str, release: str | None) -> None:
    """Write one offline HTML page about a release.

    The page quotes withheld skills, so it is for you and not for publishing.
    """
    with open_database(warehouse, release) as database:
        found = database.release
        target = output or f"skillmill-report-{found.name}.html"
        published = found.layout.release() if found.layout else found.folder
        if target != "-" and Path(target).resolve().is_relative_to(Path(published).resolve()):
            raise UsageError(f"{target} would be inside a release: give --output somewhere else")
        page = render_report(database).encode()
    if target == "-":
        click.echo(page, nl=False)
        return
    try:
        Path(target).parent.mkdir(parents=True, exist_ok=True)
        Path(target).write_bytes(page)
    except OSError as error:
        raise UsageError(f"cannot write {target}: {error.strerror}") from None
    print_text(target)
