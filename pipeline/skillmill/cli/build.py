"""The commands that make and tidy a warehouse: `build`, `estimate`, `sources` and `prune`."""

import itertools
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from skillmill.cli import options
from skillmill.cli.output import print_rows
from skillmill.core import progress
from skillmill.core.config import DEFAULT_FILE, OPTIONS, Config, read_config, read_keys
from skillmill.core.prices import Price
from skillmill.core.text import printable
from skillmill.sources import addresses
from skillmill.warehouse.layout import DEFAULT_KEEP

if TYPE_CHECKING:
    from skillmill.build.driver import BuildResult


class _WithBeamArgs(click.Command):
    """Everything after `--` is Beam's, and would otherwise be taken for sources."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        cut = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:cut])
        ctx.params["beam_args"] = args[cut + 1 :]
        return rest


_sources = click.argument("sources", metavar="[SOURCE]... [-- BEAM_OPTION...]", nargs=-1)
_config = click.option(
    "--config",
    metavar="FILE",
    help=f"Sources and settings in TOML; by default ./{DEFAULT_FILE}. Flags win.",
)


@click.command("build", cls=_WithBeamArgs)
@_sources
@_config
@options.setting_options(OPTIONS)
def build_command(
    sources: tuple[str, ...], beam_args: list[str], config: str | None, flags: dict[str, Any]
) -> None:
    """Build a release from folders, archives, tables, git URLs or a registry.

    \b
        skillmill build --registry sample
        skillmill build ./my-skills --license-policy any
        skillmill build corpus.parquet --map content=text
        skillmill build --registry public --only anthropics/skills
    """
    from skillmill.build.driver import build

    chosen = _chosen(config, flags, sources=sources, beam_args=beam_args)
    with progress.shown():
        result = build(**vars(chosen))
    click.echo(printable(_funnel(result)))
    if result.not_for_redistribution:
        click.echo(f"This release is not for redistribution: {result.not_for_redistribution}.")


@click.command("estimate", cls=_WithBeamArgs)
@_sources
@_config
@options.price_option("Dollars for a million tokens read and written. Cache reads may follow.")
@options.format_option
@options.setting_options(OPTIONS, hidden=True)
def estimate_command(
    sources: tuple[str, ...],
    beam_args: list[str],
    config: str | None,
    price: Price | None,
    output_format: str,
    flags: dict[str, Any],
) -> None:
    """Count the calls, tokens and cost of each judge, and of dedup, before any is spent.

    It takes every option of `build`, needs no endpoint, and writes no release. The warehouse keeps
    what it fetches and scans for the build.

    \b
        skillmill estimate --registry sample --price 0.15,0.60
    """
    from skillmill.build.estimating import Cost, estimate

    # An address that is named is looked up among the cached replies, and is never reached.
    named = flags.get("llm_url") or os.environ.get(str(OPTIONS["llm_url"].env))
    url = named or read_keys(config).get("llm_url") or "http://localhost"
    chosen = _chosen(config, flags | {"llm_url": url}, sources=sources, beam_args=beam_args)
    with progress.shown():
        costs = estimate(chosen, price)
    print_rows(Cost._fields, costs, output_format)


def _chosen(config: str | None, flags: dict[str, Any], **lists: Sequence[str]) -> Config:
    chosen = read_config(config, **flags, **{key: given for key, given in lists.items() if given})
    if config is None and os.path.exists(DEFAULT_FILE):
        progress.note(f"Using the settings in {DEFAULT_FILE}")
    return chosen


def _funnel(result: "BuildResult") -> str:
    lines = [f"{'found':<10}{result.found:>9,}"]
    for stage, group in itertools.groupby(result.dropped.items(), lambda item: item[0][0]):
        counts = {reason: count for (_, reason), count in group}
        reasons = ", ".join(f"{reason} {count:,}" for reason, count in counts.items())
        lines.append(f"  {stage:<8}{-sum(counts.values()):>9,}  {reasons}")
    lines.append(f"{'released':<10}{result.released:>9,}")
    state = "is up to date" if result.unchanged else "is written"
    return "\n".join([*lines, f"Release {result.release} {state}: {result.location}"])


@click.command("sources")
@click.option(
    "--registry",
    metavar="FILE|public|sample",
    default="public",
    show_default=True,
    help="The registry to check.",
)
@options.format_option
@options.warehouse_option
def sources_command(registry: str, output_format: str, warehouse: str) -> None:
    """List and check a registry, without touching the network.

    How each source fared in a build is in the view `sources`.
    """
    from skillmill.sources.registry import load_sources

    rows = []
    for source in load_sources([], registry).sources:
        location = source.location
        shown = addresses.shown(location) if addresses.is_url(location) else location
        status = "disabled" if source.disabled else "enabled"
        rows.append((source.name, source.mechanism, source.tier, shown, status, source.disabled))
    print_rows(("name", "mechanism", "tier", "location", "status", "detail"), rows, output_format)


@click.command("prune")
@options.warehouse_option
@options.number_option("--keep", click.IntRange(1), DEFAULT_KEEP, "Releases to keep.")
@click.option("--caches", is_flag=True, help="Also drop cached results, except the LLM's replies.")
@click.option("--fetched", is_flag=True, help="Also drop fetched sources; a build fetches anew.")
def prune_command(warehouse: str, keep: int, caches: bool, fetched: bool) -> None:
    """Delete old releases, and the files that only they needed.

    Without --keep, a release that may hold what the latest one denies goes too.
    """
    from skillmill.build.pruning import prune
    from skillmill.warehouse.writing import locate

    told = click.get_current_context().get_parameter_source("keep") != ParameterSource.DEFAULT
    most = keep if told else None
    removed, freed = prune(locate(warehouse), keep=most, caches=caches, fetched=fetched)
    click.echo(f"Removed releases: {', '.join(removed) or 'none'}. Freed {freed / 1e6:,.1f} MB.")
