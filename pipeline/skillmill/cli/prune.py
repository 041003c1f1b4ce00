"""`skillmill prune`."""

import click

from skillmill.cli.options import warehouse_option


@click.command("prune")
@warehouse_option
@click.option(
    "--keep",
    type=click.IntRange(1),
    metavar="N",
    default=3,
    show_default=True,
    help="Releases to keep.",
)
@click.option("--caches", is_flag=True, help="Also drop cached results, except the LLM's replies.")
@click.option("--fetched", is_flag=True, help="Also drop fetched sources; a build fetches anew.")
def prune_command(warehouse: str, keep: int, caches: bool, fetched: bool) -> None:
    """Delete old releases, and the files that only they needed."""
    from skillmill.build.pruning import prune
    from skillmill.warehouse.writing import locate

    removed, freed = prune(locate(warehouse), keep=keep, caches=caches, fetched=fetched)
    click.echo(f"Removed releases: {', '.join(removed) or 'none'}. Freed {freed / 1e6:,.1f} MB.")
