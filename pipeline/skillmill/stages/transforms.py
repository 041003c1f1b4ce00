"""The six stages as public Beam transforms. `pipeline.py` lists the steps of each.

Each takes and gives Arrow batches with one row for every SKILL.md found. A stage drops a skill
by naming itself in the row's `stage` column, and fails the run if a row goes missing.
"""

from typing import Any

import apache_beam as beam

from skillmill.engine.checks import checked
from skillmill.engine.run import Run
from skillmill.engine.transforms import Apply, create
from skillmill.stages.parse.steps import plan
from skillmill.stages.pipeline import stages
from skillmill.warehouse import journal


class _Stage(beam.PTransform):
    _name: str

    def __init__(self, run: Run) -> None:
        super().__init__()
        self._run = run

    def expand(self, batches: Any) -> Any:
        return self._steps(batches if self._run.stock else batches | beam.Map(checked))

    def _steps(self, batches: Any) -> Any:
        for step in stages(self._run.settings)[self._name]:
            batches = batches | Apply(self._run, step)
        return batches


class ParseSkills(_Stage):
    """Start a pipeline with a row for every SKILL.md that the run's crawl found.

    A file that cannot be read is dropped with the cause. Licence evidence is read here, so that
    deduplication can keep a copy that may be released.
    """

    _name = "parse"

    def expand(self, begin: Any) -> Any:
        snapshots = journal.read(self._run.layout).snapshots
        return self._steps(create(begin, plan(snapshots)))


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
