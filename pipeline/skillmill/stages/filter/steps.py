"""The filter over rows. Defects are cached, so moving a limit reads no text again."""

import polars as pl

from skillmill.core.records import Drop
from skillmill.engine.rows import ALIVE, FIRST_PARTY, KEPT, update
from skillmill.engine.run import Run
from skillmill.rules.filter import checks, defects
from skillmill.stages.shared import results


def filter_rows(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    alive, limits = rows.filter(ALIVE & ~KEPT), checks.limits_of(run.settings)
    cache = results.open_results(run.layout, "defects", defects)
    found = results.for_rows(run.layout, cache, alive, defects.defect_of)
    measured = alive.select("skill_id", "path", "body_chars", "description_chars", FIRST_PARTY)
    changes = []
    for (skill_id, path, body, description, own), defect in zip(
        measured.rows(), found, strict=True
    ):
        held_to = checks.NO_LIMITS if own else limits
        if drop := checks.decide(path, defect and Drop(*defect), body, description, held_to):
            changes.append({"skill_id": skill_id, "stage": "filter", **drop._asdict()})
    return update(rows, changes)
