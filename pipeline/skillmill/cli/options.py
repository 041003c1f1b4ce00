"""Options that several commands share."""

import click

from skillmill.warehouse.layout import DEFAULT_WAREHOUSE

warehouse_option = click.option(
    "--warehouse",
    metavar="DIR",
    default=DEFAULT_WAREHOUSE,
    envvar="SKILLMILL_WAREHOUSE",
    show_default=True,
    show_envvar=True,
    help="The warehouse: a folder, or a gs:// or s3:// URL.",
)

release_option = click.option(
    "--release", metavar="NAME", help="Read this release instead of the latest."
)

format_option = click.option(
    "--format",
    "output_format",
    type=click.Choice(["table", "csv", "json"]),
    default="table",
    show_default=True,
    help="How to print rows; json is one array of objects.",
)
