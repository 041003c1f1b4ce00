"""An accident must not put an empty release in the place of a good one."""

from contextlib import suppress

import polars as pl

from skillmill.core.errors import RunError, SkillmillError
from skillmill.core.plugins import LABEL
from skillmill.stages.emit.draft import Draft
from skillmill.warehouse import journal, parquet
from skillmill.warehouse.releases import check, find_release, table_files


def refuse_accident(draft: Draft) -> None:
    """Given a draft with no skills, raise RunError unless the earlier ones were really dropped.

    A takedown, a licence or a verdict that drops the last skill must take effect.
    """
    name, before = _latest_skills(draft)
    if before and (cause := _accident(draft, before)):
        raise RunError(
            f"this build would release nothing, because {cause}. Release {name} has "
            f"{len(before):,} skills and stays the latest: give --allow-empty to replace it"
        )


def _latest_skills(draft: Draft) -> tuple[str, list[str]]:
    with suppress(SkillmillError):  # there is no release, or none that is good
        release = find_release(draft.layout.root)
        check(release, parts := table_files(release, "skills"))
        tables = (parquet.read(part, ["skill_id"]) for part in parts)
        return release.name, [it for table in tables for it in table["skill_id"].to_pylist()]
    return "", []


def _accident(draft: Draft, before: list[str]) -> str | None:
    ledger = pl.concat(
        draft.scan_private_table("ledger", ["skill_id", "stage", "reason", "detail"])
    )
    if ledger.is_empty():
        return "no SKILL.md was found"
    if len(failed := ledger.filter(reason="unjudged")):
        return f"no judgment passed and {len(failed):,} failed ({failed['detail'].min()!s})"
    if journal.is_unsettled(draft.layout):
        return "a licence scan was cut short"
    if (
        ledger.filter(pl.col("reason") != "personal_data", stage="select")["skill_id"]
        .is_in(before)
        .any()
    ):
        return "no skill meets --min-quality and --where"
    by_plugin = ledger.filter(pl.col("reason").str.starts_with(LABEL))
    if by_plugin["skill_id"].is_in(before).any():
        return "no skill passes your own filters"
    if not ledger["skill_id"].is_in(before).any():
        return "none of the skills released before was found, and the rest are dropped"
    return None
