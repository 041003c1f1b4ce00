"""The filter over rows. Defects are cached, so moving a limit reads no text again."""

import polars as pl

from skillmill.core.records import Drop
from skillmill.engine.rows import ALIVE, KEPT, update
from skillmill.engine.run import Run
from skillmill.rules.filter import checks, defects
from skillmill.stages.shared import results


def filter_rows(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    alive, limits = rows.filter(ALIVE & ~KEPT), checks.limits_of(run.settings)
    cache = results.open_results(run.layout, "defects", defects)
    found = results.for_rows(run.layout, cache, alive, defects.find_defect)
    measured = alive.select("skill_id", "path", "body_chars", "description_chars")
    held_to = (checks.NO_LIMITS if own else limits for own in alive["first_party"])
    changes = [
        {"skill_id": skill_id, "stage": "filter", **drop._asdict()}
        for (skill_id, path, body, description), defect, its in zip(
            measured.iter_rows(), found, held_to, strict=True
        )
        if (drop := checks.decide(path, defect and Drop(*defect), body, description, its))
    ]
    return update(rows, changes)
