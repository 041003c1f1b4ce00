"""An accident must not leave an empty release as the latest."""

from contextlib import suppress

import polars as pl

from skillmill.core.errors import RunError, SkillmillError
from skillmill.core.plugins import LABEL
from skillmill.stages.emit.draft import Draft
from skillmill.warehouse import journal, parquet
from skillmill.warehouse.releases import check, find_release, table_files


def refuse_accident(draft: Draft) -> None:
    """Given a draft with no skills, raise RunError unless they were really dropped.

    A takedown, a licence or a verdict that drops the last skill must take effect.
    """
    name, before = _latest_skills(draft)
    ledger = pl.concat(
        draft.scan_private_table("ledger", ["skill_id", "stage", "reason", "detail"])
    )
    if cause := _failure(draft, ledger) or (before and _loss(ledger, before)):
        remedy = "Give --allow-empty to write it anyway"
        if before:
            remedy = (
                f"Release {name} has {len(before):,} skills and stays the latest: "
                "give --allow-empty to replace it"
            )
        raise RunError(f"this build would release nothing, because {cause}. {remedy}")


def _latest_skills(draft: Draft) -> tuple[str, list[str]]:
    with suppress(SkillmillError):  # there is no release, or none that is good
        release = find_release(draft.layout.root)
        check(release, parts := table_files(release, "skills"))
        tables = (parquet.read(part, ["skill_id"]) for part in parts)
        return release.name, [it for table in tables for it in table["skill_id"].to_pylist()]
    return "", []


def _failure(draft: Draft, ledger: pl.DataFrame) -> str | None:
    if len(failed := ledger.filter(reason="unjudged")):
        return f"no judgment passed and {len(failed):,} failed ({failed['detail'].min()!s})"
    if journal.is_unsettled(draft.layout):
        return "a licence scan was cut short"
    return None


def _loss(ledger: pl.DataFrame, before: list[str]) -> str | None:
    if ledger.is_empty():
        return "no SKILL.md was found"
    unselected = ledger.filter(pl.col("reason") != "personal_data", stage="select")
    if unselected["skill_id"].is_in(before).any():
        return "no skill meets --min-quality and --where"
    by_plugin = ledger.filter(pl.col("reason").str.starts_with(LABEL))
    if by_plugin["skill_id"].is_in(before).any():
        return "no skill passes your own filters"
    if not ledger["skill_id"].is_in(before).any():
        return "none of the skills released before was found, and the rest are dropped"
    return None
