"""The six stages as Beam transforms. This is wiring: the rules are in each stage's own package.

Each takes and gives Arrow batches with one row for every SKILL.md found. A stage drops a skill
by naming itself in the row's `stage` column, and fails the run if a row goes missing.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import apache_beam as beam
import polars as pl

from skillmill.core.errors import RunError
from skillmill.core.settings import chosen_judge, chosen_model
from skillmill.engine import rows
from skillmill.engine.run import Run, Step, conserving, pack, unpack_arrow
from skillmill.engine.transforms import EachBatch, Together
from skillmill.models.encoders import DEFAULT_MODEL
from skillmill.stages.dedup.aggregators import warn_of_mirrors
from skillmill.stages.dedup.deny import deny_rows
from skillmill.stages.dedup.steps import embed_leaders, link_meanings, link_texts, sign_rows
from skillmill.stages.dedup.survivors import drop_duplicates
from skillmill.stages.emit import contents, indexes, manifest, parts
from skillmill.stages.filter.steps import filter_rows
from skillmill.stages.judge.steps import judge_embedded, judge_with_llm
from skillmill.stages.license.steps import assess_rows, gate_rows
from skillmill.stages.parse.steps import parse_rows, plan
from skillmill.warehouse import journal

Batching = Callable[[pl.DataFrame], Iterable[pl.DataFrame]]


class _Stage(beam.PTransform):
    _name: str

    def __init__(self, run: Run) -> None:
        super().__init__()
        self._run = run

    def _each(self, label: str, step: Step, *, pooled: bool = True) -> EachBatch:
        return EachBatch(self._run, self._name, label, partial(conserving, step), pooled=pooled)

    def _together(self, label: str, steps: Sequence[Step], split: Batching) -> Together:
        return Together(self._run, self._name, label, partial(_on_all_rows, steps, split))


class ParseSkills(_Stage):
    """Start a pipeline with a row for every SKILL.md that the run's crawl found.

    A file that cannot be read is dropped with the cause. Licence evidence is read here, so that
    deduplication can keep a copy that may be released.
    """

    _name = "parse"

    def expand(self, begin: Any) -> Any:
        work = plan(journal.read(self._run.layout).snapshots)
        return (
            begin
            | beam.Create([pack(pieces) for pieces in work])
            | beam.Map(unpack_arrow)
            | EachBatch(self._run, self._name, "read skills", parse_rows)
            | Together(
                self._run,
                "license",
                "identify licences",
                partial(_on_all_rows, [assess_rows], rows.by_location),
            )
        )


class FilterSkills(_Stage):
    """Drop skills that are too short or too long, test fixtures, vendored copies and templates."""

    _name = "filter"

    def expand(self, batches: Any) -> Any:
        return batches | self._each("check formats", filter_rows, pooled=False)


class DeduplicateSkills(_Stage):
    """Give every skill a cluster and a rank in it, and apply takedowns to whole clusters.

    Duplicates are not dropped yet: the judge may need a cluster's next member.
    """

    _name = "dedup"

    def expand(self, batches: Any) -> Any:
        # Any other model runs under torch, which uses every core, or the GPU, from one process.
        small_model = chosen_model(self._run.settings) == DEFAULT_MODEL
        finish = [link_meanings, deny_rows, warn_of_mirrors]
        return (
            batches
            | self._each("sign bodies", sign_rows)
            | self._together("link texts", [link_texts], rows.by_location)
            | self._each("embed", embed_leaders, pooled=small_model)
            | self._together("link meanings", finish, rows.by_cluster)
        )


class JudgeSkills(_Stage):
    """Judge each cluster's releasable members in turn until one passes, and drop the others.

    Batches must hold whole clusters, as those of `DeduplicateSkills` do.
    """

    _name = "judge"

    def expand(self, batches: Any) -> Any:
        batches = batches | self._each("embedded judge", judge_embedded)
        if chosen_judge(self._run.settings) != "embedded":
            batches = batches | self._together("LLM judge", [judge_with_llm], rows.by_cluster)
        return batches | self._each("choose survivors", drop_duplicates, pooled=False)


class GateLicenses(_Stage):
    """Drop every remaining skill whose licence the policy does not allow."""

    _name = "license"

    def expand(self, batches: Any) -> Any:
        return batches | self._each("apply the policy", gate_rows, pooled=False)


class EmitRelease(_Stage):
    """Score the remaining skills and write the release, which appears whole or not at all.

    It refuses rows that skipped the judge or the licence gate, and outputs nothing.
    """

    _name = "emit"

    def expand(self, batches: Any) -> Any:
        run, name = self._run, self._name
        return (
            batches
            | self._together("score", [parts.score_rows], parts.split)
            | EachBatch(run, name, "write tables", parts.write_part)
            | Together(run, name, "write indexes", _index_then_plan_contents)
            | EachBatch(run, name, "write files", contents.write_part, counted=False)
            | Together(run, name, "write the manifest", _publish)
        )


def _on_all_rows(
    steps: Sequence[Step], split: Batching, run: Run, rows: pl.DataFrame
) -> Iterable[pl.DataFrame]:
    if not len(rows) == rows["skill_id"].n_unique() == run.found:
        raise RunError(
            f"{run.found} skills were found, but {len(rows)} rows with "
            f"{rows['skill_id'].n_unique()} ids reached {steps[0].__name__}"
        )
    for step in steps:
        rows = conserving(step, run, rows)
    return split(rows)


def _index_then_plan_contents(run: Run, rows: pl.DataFrame) -> Iterable[pl.DataFrame]:
    indexes.write(run, rows)
    return contents.plan(run)


def _publish(run: Run, _: pl.DataFrame) -> Iterable[pl.DataFrame]:
    manifest.publish(run)
    return ()
