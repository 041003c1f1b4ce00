"""The commands that make and tidy a warehouse: `build`, `sources` and `prune`."""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, get_args

import click
from click.core import ParameterSource

from skillmill.cli import options
from skillmill.cli.output import print_rows
from skillmill.core import progress
from skillmill.core.settings import (
    JUDGES,
    Device,
    LicensePolicy,
    MaxRisk,
    Profile,
    ScanScope,
    Settings,
)
from skillmill.core.text import printable
from skillmill.sources import addresses
from skillmill.sources.records import CrawlOptions
from skillmill.warehouse.layout import DEFAULT_KEEP

if TYPE_CHECKING:
    from skillmill.build.driver import BuildResult

_DEFAULTS = Settings()


class _WithBeamArgs(click.Command):
    """Everything after `--` is Beam's, and would otherwise be taken for sources."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        cut = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:cut])
        ctx.params["beam_args"] = args[cut + 1 :]
        return rest


def _setting(flag: str, choices: Sequence[str] = (), *, help: str) -> options.Decorator:
    """Declare the flag of the setting with the same name."""
    default = getattr(_DEFAULTS, flag.removeprefix("--").replace("-", "_"))
    kind = click.Choice(choices) if choices else int
    metavar = None if choices else "N"
    return click.option(
        flag, type=kind, metavar=metavar, default=default, show_default=True, help=help
    )


@click.command("build", cls=_WithBeamArgs)
@click.argument("sources", metavar="[SOURCE]... [-- BEAM_OPTION...]", nargs=-1)
@click.option("--registry", metavar="FILE|public|sample", help="A registry of sources.")
@options.warehouse_option
@click.option("--only", metavar="NAME", multiple=True, help="Crawl only this source; repeatable.")
@click.option(
    "--max-repos", type=click.IntRange(1), metavar="N", help="Fetch at most N repositories."
)
@click.option("--lock", metavar="FILE", help="Replay the crawl that this lock file records.")
@click.option(
    "--allow-host",
    "allow_hosts",
    metavar="HOST",
    multiple=True,
    help="Let discovered URLs reach this private or plain-HTTP host; repeatable.",
)
@_setting("--min-body", help="Drop a body with fewer characters.")
@_setting("--max-body", help="Drop a body with more characters.")
@_setting("--min-description", help="Drop a description with fewer characters.")
@_setting("--license-policy", get_args(LicensePolicy), help="Which licences may be released.")
@click.option(
    "--allow-license",
    "allow_licenses",
    metavar="ID",
    multiple=True,
    help="Also allow this SPDX id.",
)
@click.option(
    "--deny-license", "deny_licenses", metavar="ID", multiple=True, help="Never allow this SPDX id."
)
@click.option("--license-overrides", metavar="FILE", help="Your own rulings on single skills.")
@click.option(
    "--readme-licenses/--no-readme-licenses",
    default=_DEFAULTS.readme_licenses,
    help="Whether a README alone can license a skill; by default it can.",
)
@click.option("--deny", metavar="FILE", multiple=True, help="Takedowns, one to a line.")
@_setting("--judge", list(JUDGES), help="By default llm if there is an endpoint, else embedded.")
@click.option("--judge-weights", metavar="FILE", help="Weights from `skillmill train judge`.")
@_setting("--max-risk", get_args(MaxRisk), help="`caution` withholds suspect skills.")
@_setting("--scan", get_args(ScanScope), help="`all` scans the dropped skills too.")
@options.llm_options
@_setting("--profile", get_args(Profile), help="`paper` embeds with Qwen3-Embedding-0.6B.")
@click.option("--embedding-model", metavar="NAME|DIR", help="Any sentence-transformers model.")
@_setting("--device", get_args(Device), help="Where torch and FAISS run.")
@click.option("--allow-empty", is_flag=True, help="Let an empty release replace a good one.")
@click.option("--workers", type=int, metavar="N", help="Processes to use; by default every core.")
def build_command(
    sources: tuple[str, ...],
    registry: str | None,
    warehouse: str,
    license_overrides: str | None,
    deny: tuple[str, ...],
    workers: int | None,
    beam_args: list[str],
    **values: Any,
) -> None:
    """Build a release from folders, archives, git URLs or a registry.

    \b
        skillmill build --registry sample
        skillmill build ./my-skills --license-policy any
        skillmill build --registry public --only anthropics/skills
    """
    from skillmill.build.driver import build
    from skillmill.rules.license.policy import read_overrides
    from skillmill.stages.dedup.deny_list import read_deny_file

    crawling = {name: values.pop(name) for name in ("only", "max_repos", "lock", "allow_hosts")}
    settings = Settings(
        **values,
        license_overrides=read_overrides(license_overrides) if license_overrides else (),
        deny=tuple(entry for path in deny for entry in read_deny_file(path)),
    )
    with progress.shown():
        result = build(
            sources,
            registry=registry,
            warehouse=warehouse,
            settings=settings,
            crawl_options=CrawlOptions(**crawling),
            workers=workers,
            beam_args=beam_args,
        )
    click.echo(printable(_funnel(result)))
    if settings.license_policy == "any":
        click.echo("Licences were recorded but not gated: this release is not for redistribution.")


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
