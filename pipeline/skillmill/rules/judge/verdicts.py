"""A judge's decision on one skill, and the cache that holds decisions by content."""

import json
from collections.abc import Container, Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import polars as pl
import pyarrow as pa

from skillmill.core.records import Skill
from skillmill.core.rubric import FLAGS, Reason, gate
from skillmill.warehouse import shards
from skillmill.warehouse.cache import Cache
from skillmill.warehouse.layout import Layout


class Evidence(NamedTuple):
    """A row of the `findings` table."""

    flag: str | None
    rule: str
    file: str
    line: int
    quotation: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Verdict:
    judge: str
    category: str
    tags: list[str]
    utility: int
    robustness: int
    safety: int
    findings: list[Evidence]
    unread_files: list[str]
    unread_executables: list[str]
    has_credential: bool
    doubtful: bool = False
    """Risky or uncertain enough for the cascade to ask the LLM."""

    @property
    def flags(self) -> list[str]:
        return sorted({finding.flag for finding in self.findings if finding.flag})

    @property
    def withheld(self) -> Reason | None:
        return gate(
            self.safety,
            self.flags,
            credential=self.has_credential,
            unread_executable=bool(self.unread_executables),
        )


@dataclass(frozen=True, slots=True)
class Unjudged:
    cause: str


def columns(outcome: Verdict | Unjudged) -> dict[str, Any]:
    """Return what an outcome sets on its skill's row."""
    if isinstance(outcome, Unjudged):
        return {"stage": "judge", "reason": "unjudged", "detail": outcome.cause}
    values = {
        "judge": outcome.judge,
        "category": outcome.category,
        "tags": outcome.tags,
        "utility": outcome.utility,
        "robustness": outcome.robustness,
        "safety": outcome.safety,
        "flags": outcome.flags,
        "findings": [finding._asdict() for finding in outcome.findings],
        "unread_files": outcome.unread_files,
    }
    if reason := outcome.withheld:
        values |= {"stage": "judge", "reason": reason, "detail": _detail(outcome, reason)}
    return values


def keys(rows: pl.DataFrame) -> list[str]:
    """A skill with no name of its own takes its folder's, which its content hash leaves out."""
    return (rows["content_hash"] + rows["name"]).to_list()


def recall(cache: Cache, wanted: list[str]) -> dict[str, Verdict]:
    found = {}
    for table in cache.get(wanted):
        for key, text in zip(*table.to_pydict().values(), strict=True):
            values = json.loads(text)
            values["findings"] = [Evidence(*finding) for finding in values["findings"]]
            found[key] = Verdict(**values)
    return found


def remember(cache: Cache, outcomes: Mapping[str, Verdict | Unjudged]) -> None:
    texts = {
        key: json.dumps(asdict(each)) for key, each in outcomes.items() if isinstance(each, Verdict)
    }
    cache.put(pa.table({"key": list(texts), "verdict": list(texts.values())}))


def unseen(rows: pl.DataFrame, seen: Container[str]) -> pl.DataFrame:
    """Return one row for each content that has no verdict yet, with its `key`, in shard order."""
    new = [None if key in seen else key for key in keys(rows)]
    keyed = rows.with_columns(key=pl.Series(new, dtype=pl.String)).drop_nulls("key")
    return keyed.unique("key", keep="first", maintain_order=True).sort("shard", "skill_id")


def in_batches(
    layout: Layout, rows: pl.DataFrame, size: int
) -> Iterator[tuple[pl.DataFrame, list[Skill]]]:
    """Load skills a few at a time, so that memory does not grow with the corpus."""
    for batch in rows.iter_slices(size):
        yield batch, shards.skills(layout, batch)


def _detail(verdict: Verdict, reason: Reason) -> str:
    if reason == "unread_executable":
        return f"could not read {', '.join(verdict.unread_executables[:3])}, which may be a program"
    heading = "embeds a credential" if reason == "credential" else f"safety {verdict.safety}"
    for finding in verdict.findings:
        flag = FLAGS.get(finding.flag or "")
        decisive = {
            "credential": finding.flag == "secret_leak",
            "hard_flag": flag and flag.hard,
            "low_safety": not flag or flag.facet == "safety",
        }
        if decisive[reason]:
            return f"{heading}: {finding.flag or finding.rule} at {finding.file}:{finding.line}"
    return heading
