"""The command that serves the review page: `review`."""

from contextlib import suppress

import click

from skillmill.cli import options
from skillmill.cli.output import print_text
from skillmill.core import progress


@click.command("review")
@click.option(
    "--port",
    metavar="N",
    type=click.IntRange(0, 65535),
    help="Listen on this port of 127.0.0.1.  [default: 7455, or any if that is in use]",
)
@options.rulings_option
@options.warehouse_option
@options.release_option
def review_command(
    port: int | None, rulings: str | None, warehouse: str, release: str | None
) -> None:
    """Read skills and rule on them, in a local web page.

    It prints the page's address, and runs until you press Ctrl-C.
    """
    from skillmill.review.site.desk import Desk
    from skillmill.review.site.server import listen, make_server

    with listen(port) as listener:
        desk = Desk(warehouse, release, rulings)
        server = make_server(desk)
        print_text(f"http://127.0.0.1:{listener.getsockname()[1]}/")
        progress.note(f"Open this to review release {desk.database.release.name}. Ctrl-C stops it.")
        with suppress(KeyboardInterrupt):
            server.run([listener])
    if desk.steps:
        progress.note(f"Your rulings are in {desk.file}. Build again for them to take effect.")
