"""Judges and scans behind the warehouse's cache: a result that is there costs no text or model."""

import functools
import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import polars as pl

from skillmill.core.records import File, content_hash
from skillmill.core.skill import Skill
from skillmill.models.llm.messages import Estimate, Request
from skillmill.rules.judge import static
from skillmill.rules.judge.judges import Judge, Unjudged, Verdict
from skillmill.rules.judge.scans import Evidence, Scan
from skillmill.stages.shared import results
from skillmill.warehouse import blobs, shards
from skillmill.warehouse.buckets import Bucket
from skillmill.warehouse.layout import Layout


class CachedJudge:
    """For some rows of one piece."""

    def __init__(
        self, layout: Layout, piece: pl.DataFrame, judge: Judge, batch: int = results.BATCH
    ) -> None:
        self._layout, self._piece, self._judge, self._batch = layout, piece, judge, batch

    @functools.cached_property
    def _cache(self) -> Bucket:
        kind = type(self._judge)
        rule, version = sys.modules[kind.__module__], (kind.__name__, *self._judge.version)
        return results.open_results(self._layout, "verdicts", rule, *version).near(self._piece)

    def on_rows(self) -> list[Verdict | Unjudged]:
        return self._outcomes(results.keys(self._piece), self._uncached())

    def on_skills(self, skills: Sequence[Skill]) -> list[Verdict | Unjudged]:
        keys, new = _keyed(self._cache, skills)
        return self._outcomes(keys, [new] if new else [])

    def requests(self) -> Iterator[Iterable[Request]]:
        return (self._judge.requests(list(skills.values())) for skills in self._uncached())

    def estimate(self) -> Estimate:
        costs = (self._judge.estimate(list(skills.values())) for skills in self._uncached())
        return sum(costs, Estimate())

    def _uncached(self) -> Iterator[dict[str, Skill]]:
        return results.uncached(self._layout, self._cache, self._piece, self._batch)

    def _outcomes(
        self, keys: list[str], uncached: Iterable[Mapping[str, Skill]]
    ) -> list[Verdict | Unjudged]:
        found: dict[str, Verdict | Unjudged] = {
            key: Verdict(**_decode(text)) for key, text in self._cache.values(keys)
        }
        for skills in uncached:
            fresh = dict(zip(skills, self._judge.judge(list(skills.values())), strict=True))
            # A skill that could not be judged is not cached, so the next build tries again.
            verdicts = {key: each for key, each in fresh.items() if isinstance(each, Verdict)}
            self._cache.store({key: _encode(each) for key, each in verdicts.items()})
            found |= fresh
        return [found[key] for key in keys]


class CachedScans:
    """Kept apart from verdicts: a skill scanned while dropped needs no scan to be judged."""

    def __init__(self, layout: Layout, piece: pl.DataFrame) -> None:
        self._layout, self._piece = layout, piece

    @functools.cached_property
    def _cache(self) -> Bucket:
        return results.open_results(self._layout, "scans", static).near(self._piece)

    def on_skills(self, skills: Sequence[Skill]) -> list[Scan]:
        keys, new = _keyed(self._cache, skills)
        self._cache.store({key: _encode(static.scan_skill(skill)) for key, skill in new.items()})
        found = self._stored(keys)
        return [found[key] for key in keys]

    def on_rows(self) -> list[Scan | None]:
        """Scan rows, parsed or not. A folder that was not fetched whole has no scan."""
        rows = self._piece
        for skills in results.uncached(self._layout, self._cache, rows.drop_nulls("name")):
            self.on_skills(list(skills.values()))
        whole = pl.col("reason") != "bundle_too_large"
        self._fill_unparsed(rows.filter(pl.col("name").is_null() & whole))
        keys = results.keys(rows.with_columns(pl.col("name").fill_null("")))
        return list(map(self._stored(keys).get, keys))

    def _fill_unparsed(self, rows: pl.DataFrame) -> None:
        missing = self._cache.missing(rows["content_hash"])
        new = rows.filter(pl.col("content_hash").is_in(missing)).unique("content_hash")
        listings = shards.read(self._layout, new, ["files"])["files"].to_list()
        load = blobs.Loader(
            self._layout, blobs.places(File(**f) for each in listings for f in each)
        )
        scans = {}
        for key, listed in zip(new["content_hash"], listings, strict=True):
            files = [File(**file) for file in listed]
            if files[0].sha256:
                data = (load(f.sha256) if f.sha256 else None for f in files)
                scans[key] = _encode(static.scan_files(list(zip(files, data, strict=True))))
        self._cache.store(scans)

    def _stored(self, keys: list[str]) -> dict[str, Scan]:
        return {key: Scan(**_decode(text)) for key, text in self._cache.values(keys)}


def _keyed(cache: Bucket, skills: Sequence[Skill]) -> tuple[list[str], dict[str, Skill]]:
    """Return the key of each skill, and by key those that are not cached."""
    keys = [content_hash(skill.files) + skill.name for skill in skills]
    by_key = dict(zip(keys, skills, strict=True))
    return keys, {key: by_key[key] for key in cache.missing(keys)}


def _encode(scan: Scan) -> str:
    return json.dumps(asdict(scan))


def _decode(text: str) -> dict[str, Any]:
    values: dict[str, Any] = json.loads(text)
    return values | {"findings": [Evidence(*each) for each in values["findings"]]}
