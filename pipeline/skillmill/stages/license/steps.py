"""The licence stage. Evidence is assessed before dedup, so that a releasable copy survives."""

from dataclasses import asdict
from typing import Any

import polars as pl

from skillmill.core import progress
from skillmill.engine.rows import drop, from_dicts, releasable
from skillmill.engine.run import Run
from skillmill.rules.license import evidence
from skillmill.rules.license.policy import override_license, policy_of
from skillmill.rules.license.verdicts import Reason, Verdict, overrule, weigh
from skillmill.stages.license.copies import restrict_copies
from skillmill.stages.license.identify import identify


def assess_rows(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """Turn the evidence that parsing collected into a licence and a status, for all rows."""
    policy = policy_of(run.settings)
    collected = rows["license_exhibits"].fill_null(evidence.NOTHING)
    distinct = collected.unique(maintain_order=True)
    readings = identify(run.layout, (sha for one in distinct for sha in evidence.digests(one)))
    verdicts = [weigh(evidence.decode(one), readings, policy) for one in distinct]
    choice = collected.replace_strict(distinct, range(len(distinct)), return_dtype=pl.UInt32)

    for override in run.settings.license_overrides:
        matching = ((rows["repo"] == override.repo) & (rows["path"] == override.path)).arg_true()
        if matching.is_empty():
            progress.note(
                f"warning: the licence override for {override.repo}/{override.path} "
                "matches no skill"
            )
            continue
        before = verdicts[choice[matching[0]]]
        verdicts.append(overrule(before, override_license(override), override.reason, policy))
        choice.scatter(matching, len(verdicts) - 1)

    table = from_dicts(map(_columns, verdicts)).select(pl.selectors.starts_with("license"))
    return rows.with_columns(table[choice].get_columns()) if rows.height else rows


def withhold_copies(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    return restrict_copies(rows, run.settings.license_overrides)


def gate_rows(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """Drop what may not be redistributed, and what was never assessed."""
    reason = pl.col("license_reason").fill_null(Reason.UNRESOLVED.value)
    detail = pl.col("license_detail").fill_null("its licence was not assessed")
    return drop(rows, ~releasable(run.settings.license_policy), "license", reason, detail)


def _columns(verdict: Verdict) -> dict[str, Any]:
    return {
        "license": verdict.license,
        "license_status": verdict.status,
        "license_reason": verdict.reason and verdict.reason.value,
        "license_detail": verdict.detail,
        "license_own": verdict.own,
        "license_evidence": list(map(asdict, verdict.pieces)),
    }
