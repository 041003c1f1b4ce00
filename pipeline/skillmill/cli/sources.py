"""`skillmill sources`: list and check a registry."""

import click

from skillmill.cli.options import format_option, warehouse_option
from skillmill.cli.output import print_rows
from skillmill.sources import addresses

_COLUMNS = ("name", "mechanism", "tier", "location", "status", "detail")


@click.command("sources")
@click.option(
    "--registry",
    metavar="FILE|public|sample",
    default="public",
    show_default=True,
    help="The registry to check.",
)
@format_option
@warehouse_option
def sources_command(registry: str, output_format: str, warehouse: str) -> None:
    """List and check a registry, without touching the network.

    How each source fared in a build is in the view `sources`.
    """
    from skillmill.sources.registry import load_sources

    rows = [
        (
            source.name,
            source.mechanism,
            source.tier,
            addresses.shown(source.location)
            if addresses.is_url(source.location)
            else source.location,
            "disabled" if source.disabled else "enabled",
            source.disabled,
        )
        for source in load_sources([], registry).sources
    ]
    print_rows(_COLUMNS, rows, output_format)
