"""What becomes of a crawl in which no source answers."""

from collections.abc import Sequence
from contextlib import suppress

from skillmill.core.errors import RunError, SkillmillError
from skillmill.engine.run import Run
from skillmill.sources.records import SourceRow
from skillmill.warehouse import parquet
from skillmill.warehouse.releases import check, find_release, table_files


def refuse_silence(run: Run, sources: Sequence[SourceRow]) -> None:
    """A crawl that nothing answered fails, unless it is meant to withdraw sources that are gone."""
    gone = {row.name for row in sources if row.status == "not_found"}
    if gone and run.settings.allow_empty:
        return
    message = f"no source answered: {_causes(sources)}"
    with suppress(SkillmillError):  # there is no release, or none that is good
        release = find_release(run.layout.root)
        check(release, parts := table_files(release, "sources"))
        before = (row for part in parts for row in parquet.read(part).to_pylist())
        if held := sorted(gone & {row["name"] for row in before if row["status"] == "ok"}):
            message += (
                f". Release {release.name} still holds the skills of {', '.join(held[:3])}: to "
                "withdraw them, build with --allow-empty and run `skillmill prune --keep 1`"
            )
    raise RunError(message)


def _causes(sources: Sequence[SourceRow]) -> str:
    tried = [row for row in sources if row.status not in ("skipped", "disabled")] or sources
    first = "; ".join(f"{row.name}: {row.detail}" for row in tried[:3])
    return f"{first}; and {len(tried) - 3} more" if len(tried) > 3 else first
