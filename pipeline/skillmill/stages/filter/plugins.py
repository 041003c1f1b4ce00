"""Filters of the user's own."""

from typing import Any

import polars as pl

from skillmill.core.plugins import label
from skillmill.core.settings import own_filters
from skillmill.core.text import one_line
from skillmill.engine.rows import KEPT, releasable, update
from skillmill.engine.run import Run
from skillmill.rules.safety.credentials import redact
from skillmill.stages.shared.plugins import answers, unexpected


def filter_rows(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """Ask each filter in turn about the skills that could still be released."""
    for plugin in own_filters(run.settings):
        asked = rows.filter(releasable(run.settings.license_policy) & ~KEPT)
        objections = answers(run, "filter", plugin, asked, _objection)
        changes = (
            {"skill_id": key, "stage": "filter", "reason": label(plugin), "detail": detail}
            for key, detail in zip(asked["skill_id"], objections, strict=True)
            if detail
        )
        rows = update(rows, changes)
    return rows


def _objection(answer: Any) -> str | None:
    """A bare True could mean either, and would leave the ledger without a cause."""
    if answer is None:
        return None
    if not isinstance(answer, str) or not answer.strip():
        raise unexpected(answer, "None to keep a skill, or words that say why it is dropped")
    return one_line(redact(answer))
