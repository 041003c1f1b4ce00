"""The table `rulings`. Whether one took effect is read from the finished rows, not assumed."""

from collections.abc import Mapping
from typing import Any

import polars as pl
import pyarrow as pa

from skillmill.core import progress
from skillmill.core.rubric import UNSAFE
from skillmill.core.rulings import Ruling, obstacle
from skillmill.engine.rows import ALIVE
from skillmill.engine.run import Run
from skillmill.rules.safety.credentials import redact
from skillmill.stages.emit.draft import Draft
from skillmill.stages.shared.rulings import place
from skillmill.warehouse.tables import arrow_schema

COLUMNS = ("skill_id", "repo", "path", "content_hash", "judge", "stage", "reason", "duplicate_of")

_MOST_WARNINGS = 10
_LAPSED = "has lapsed, because the skill's files have changed"


def write(draft: Draft, run: Run, rows: pl.DataFrame) -> None:
    placed = place(run, rows)
    if not placed:
        return
    rows = rows.select(
        *("skill_id", "content_hash", "stage", "reason", "duplicate_of"),
        judged=pl.col("judge").is_not_null().any().over("content_hash"),
    )
    ids, table, warnings = set(rows["skill_id"]), [], []
    # Warnings about skills that are gone must not crowd out a pardon that has lapsed.
    for ruling, at in sorted(placed, key=lambda one: isinstance(one[1], str)):
        skill = rows.row(at, named=True) if isinstance(at, int) else {"skill_id": ruling.skill_id}
        problem = at if isinstance(at, str) else _problem(ruling, skill, ids)
        table.append(
            {
                "skill_id": skill["skill_id"],
                "ruling": ruling.kind,
                "value": ruling.value,
                "accepted_risk": ruling.risk,
                "reason": redact(ruling.reason),
                "applied": problem is None,
                "detail": problem,
            }
        )
        # A pattern reaches copies too, and it is no news that they stay dropped.
        expected = skill.get("stage") == "dedup" and problem != _LAPSED
        if problem and not expected:
            warnings.append(f"the {ruling.kind} ruling on {ruling.repo}/{ruling.path} {problem}")
    table.sort(key=lambda row: (row["skill_id"], row["ruling"], row["value"] or ""))
    draft.write_private_table("rulings", 0, pa.Table.from_pylist(table, arrow_schema("rulings")))
    if run.settings.dropped == "counted":
        released = set(rows.filter(ALIVE)["skill_id"])
        table = [row for row in table if row["skill_id"] in released]
    # Why a skill is withheld may be that it holds a credential.
    unsafe = set(rows.filter(pl.col("reason").is_in(UNSAFE))["skill_id"])
    public = [row | {"detail": None} if row["skill_id"] in unsafe else row for row in table]
    draft.write_table("rulings", 0, pa.Table.from_pylist(public, arrow_schema("rulings")))
    if (more := len(warnings) - _MOST_WARNINGS) > 0:
        warnings[_MOST_WARNINGS:] = [
            f"{more:,} more rulings did not apply: see `skillmill rule --list`"
        ]
    for warning in warnings:
        progress.warn("ruling_not_applied", warning)


def read(draft: Draft) -> list[dict[str, Any]]:
    return pl.concat(draft.scan_table("rulings", arrow_schema("rulings").names)).to_dicts()


def _problem(ruling: Ruling, skill: Mapping[str, Any], ids: set[str]) -> str | None:
    """Say why a ruling had no effect, in words that quote no skill."""
    if ruling.kind == "keep" and ruling.value != skill["content_hash"]:
        return _LAPSED
    if ruling.kind == "keep" and skill["stage"]:
        return f"does not release it: {_withheld(skill)}"
    if ruling.kind == "category" and not skill["judged"]:
        return f"has no verdict to change: the skill was dropped as {skill['reason']}"
    no_other = ruling.value == skill["skill_id"] or ruling.value not in ids
    if ruling.kind == "distinct_from" and no_other:
        return f"has no effect: no other skill has the id {ruling.value}"
    return None


def _withheld(skill: Mapping[str, Any]) -> str:
    if cause := obstacle(skill["stage"], skill["reason"]):
        return cause
    if skill["stage"] == "license":
        return f"the licence gate withholds it ({skill['reason']})"
    if skill["stage"] == "dedup":
        return f"it is a duplicate of {skill['duplicate_of']}, which stands for it"
    if skill["stage"] == "judge" and skill["reason"] != "unjudged":
        return (
            f"its risk is not one that was accepted ({skill['reason']}), so read it and rule again"
        )
    return f"it was dropped as {skill['reason']}"
