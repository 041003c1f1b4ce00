"""The six stages as public Beam transforms. `pipeline.py` lists the steps of each.

Each takes and gives Arrow batches with one row for every SKILL.md found. A stage drops a skill
by naming itself in the row's `stage` column, and fails the run if a row goes missing.
"""

from typing import Any

import apache_beam as beam
import polars as pl
import pyarrow as pa

from skillmill.engine import tasks, transforms
from skillmill.engine.checks import checked
from skillmill.engine.parcels import Parcel
from skillmill.engine.rows import SCHEMA
from skillmill.engine.run import Run
from skillmill.stages.pipeline import stages


class _Stage(beam.PTransform):
    """In `build`'s own pipeline, the stages hand each other parcels and need not open them."""

    _name: str

    def __init__(self, run: Run) -> None:
        super().__init__()
        self._run = run

    def expand(self, batches: Any) -> Any:
        run = self._run
        return self._steps(batches if run.stock else batches | beam.FlatMap(_as_parcels, run))

    def _steps(self, parcels: Any) -> Any:
        run, hands_on_rows = self._run, self._name != "emit"
        steps = stages(run.settings)[self._name]
        plan = tasks.plan(steps, run.partitions, hands_on_rows=hands_on_rows)
        parcels = transforms.apply(run, plan, parcels)
        return parcels if run.stock else parcels | beam.Map(_as_batch)


def _as_parcels(batch: pa.Table, run: Run) -> list[Parcel]:
    return tasks.from_rows(run, pl.DataFrame(checked(batch)).select(SCHEMA.names()).cast(SCHEMA))


def _as_batch(parcel: Parcel) -> pa.Table:
    return tasks.to_rows(parcel).to_arrow()


class ParseSkills(_Stage):
    """Start a pipeline with a row for every SKILL.md that the run's crawl found.

    A file that cannot be read is dropped with the cause. Licence evidence is read here, so that
    deduplication can keep a copy that may be released.
    """

    _name = "parse"

    def expand(self, begin: Any) -> Any:
        return self._steps(transforms.begin(self._run, begin))


class FilterSkills(_Stage):
    """Drop skills that are too short or too long, test fixtures, vendored copies and templates."""

    _name = "filter"


class DeduplicateSkills(_Stage):
    """Give every skill a cluster and a rank in it, and apply takedowns to whole clusters.

    Duplicates are not dropped yet: the judge may need a cluster's next member.
    """

    _name = "dedup"


class JudgeSkills(_Stage):
    """Judge each cluster's releasable members in turn until one passes, and drop the others.

    The settings' `filters` run first. Batches must hold whole clusters, as those of
    `DeduplicateSkills` do.
    """

    _name = "judge"


class GateLicenses(_Stage):
    """Drop every remaining skill whose licence the policy does not allow."""

    _name = "license"


class EmitRelease(_Stage):
    """Score the remaining skills and write the release, which appears whole or not at all.

    It refuses rows that skipped the judge or the licence gate, drops whatever the safety scan
    drops, and outputs nothing.
    """

    _name = "emit"


STAGES = (ParseSkills, FilterSkills, DeduplicateSkills, JudgeSkills, GateLicenses, EmitRelease)
