"""A judge behind the warehouse's cache: a verdict that is there costs no text and no model."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict

import polars as pl

from skillmill.core import progress
from skillmill.core.records import content_hash
from skillmill.core.skill import Skill
from skillmill.models.llm.messages import Estimate
from skillmill.rules.judge.judges import ASKING, Evidence, Judge, Unjudged, Verdict
from skillmill.stages.shared import results
from skillmill.warehouse.layout import Layout


class CachedJudge:
    def __init__(self, layout: Layout, judge: Judge, batch: int = results.BATCH) -> None:
        self._layout, self._judge, self._batch = layout, judge, batch
        self._calls = 0
        kind = type(judge)
        module = sys.modules[kind.__module__]
        self._cache = results.open_results(
            layout, "verdicts", module, kind.__name__, *judge.version
        )

    def on_rows(self, rows: pl.DataFrame) -> list[Verdict | Unjudged]:
        batches = results.uncached(self._layout, self._cache, rows, self._batch)
        return self._outcomes(results.keys(rows), batches)

    def on_skills(self, skills: Sequence[Skill]) -> list[Verdict | Unjudged]:
        keys = [content_hash(skill.files) + skill.name for skill in skills]
        by_key = dict(zip(keys, skills, strict=True))
        new = {key: by_key[key] for key in self._cache.missing(keys)}
        return self._outcomes(keys, [new] if new else [])

    def announce(self, rows: pl.DataFrame, model: str) -> None:
        """Tell the user what judging these rows will cost, before any of it is spent."""
        batches = results.uncached(self._layout, self._cache, rows, self._batch)
        cost = sum((self._judge.estimate(list(batch.values())) for batch in batches), Estimate())
        if cost.calls:
            progress.note(f"judging with {model}: {cost}")
            self._calls += cost.calls
            progress.expect(ASKING, self._calls)

    def _outcomes(
        self, keys: list[str], uncached: Iterable[Mapping[str, Skill]]
    ) -> list[Verdict | Unjudged]:
        found: dict[str, Verdict | Unjudged] = {
            key: _decode(text) for key, text in self._cache.values(keys)
        }
        for skills in uncached:
            fresh = dict(zip(skills, self._judge.judge(list(skills.values())), strict=True))
            # A skill that could not be judged is not cached, so the next build tries again.
            verdicts = {key: each for key, each in fresh.items() if isinstance(each, Verdict)}
            self._cache.store({key: json.dumps(asdict(each)) for key, each in verdicts.items()})
            found |= fresh
        return [found[key] for key in keys]


def _decode(text: str) -> Verdict:
    values = json.loads(text)
    return Verdict(**values | {"findings": [Evidence(*each) for each in values["findings"]]})
