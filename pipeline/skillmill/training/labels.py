"""Examples to train on: from files of labels, and from a warehouse's LLM verdicts and rulings."""

import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from skillmill.core import labels as label_files
from skillmill.core import progress
from skillmill.core.errors import UsageError
from skillmill.core.rubric import CATEGORIES
from skillmill.models.encoders import MAX_TOKENS, default_encoder, summary
from skillmill.review.rulings import on_skills
from skillmill.rules.judge.features import BODY_CHARS, extract
from skillmill.rules.judge.models import TARGETS, Target
from skillmill.rules.parse.codes import Rejection
from skillmill.rules.parse.skill import parse_document
from skillmill.stages.shared.embeddings import embed_texts
from skillmill.training.fitting import Example
from skillmill.training.judge import MOST_EXAMPLES
from skillmill.warehouse import ruling_files, shards
from skillmill.warehouse.buckets import Span
from skillmill.warehouse.database import Database
from skillmill.warehouse.layout import Layout

Texts = dict[tuple[str, str], tuple[str, str, str]]
"""A skill's name, description and body, by its repository and path."""


@dataclass(frozen=True)
class Label:
    repo: str
    path: str
    values: Mapping[Target, int]
    extra: bool
    ruled: bool = False


def read_labels(file: Path, *, extra: bool = False) -> Iterator[Label]:
    for place, values in label_files.read_labels(file):
        yield _label(place._asdict() | values, extra)


def llm_verdicts(database: Database) -> list[Label]:
    """Read the LLM's verdicts. The embedded judge's own would only teach it what it says."""
    rows = database.dicts(
        "SELECT repo, path, category, utility, robustness FROM verdicts JOIN ledger "
        "USING (skill_id) WHERE starts_with(judge, 'llm:') ORDER BY skill_id"
    )
    if not rows:
        raise UsageError(f"release {database.release.name} has no LLM verdicts")
    return [_label(row) for row in rows]


def ruled_categories(database: Database, setting: str | None) -> list[Label]:
    """Read the category rulings on a release's skills, whether or not a build has applied them."""
    layout = database.release.layout
    made = ruling_files.read(ruling_files.find_file(layout, setting)) if layout else ()
    placed = on_skills(database, [ruling for ruling in made if ruling.kind == "category"])
    categories = {key: ruling.value for ruling, key in placed.items()}
    rows = database.dicts(
        "SELECT skill_id, repo, path FROM ledger WHERE skill_id IN (SELECT unnest(?)) ORDER BY 1",
        [list(categories)],
    )
    labels = (_label(row | {"category": categories[row["skill_id"]]}) for row in rows)
    return [replace(label, ruled=True) for label in labels]


def sample_if_too_many(labels: Sequence[Label]) -> Sequence[Label]:
    if len(labels) <= MOST_EXAMPLES:
        return labels
    progress.note(f"using a random {MOST_EXAMPLES:,} of {len(labels):,} labels")
    return random.Random(0).sample(labels, MOST_EXAMPLES)


def texts_in_folder(corpus: Path, labels: Sequence[Label]) -> Texts:
    """Read each skill from `corpus/REPO/PATH`, passing over those that are absent or unreadable."""
    texts = {}
    for repo, path in {(label.repo, label.path) for label in labels}:
        try:
            document = parse_document((corpus / repo / path).read_bytes(), path, repo)
        except (OSError, ValueError, Rejection):
            continue
        texts[repo, path] = document.name, document.description, document.body[:BODY_CHARS]
    return texts


def texts_in_warehouse(database: Database, labels: Sequence[Label]) -> Texts:
    """Read each skill from the warehouse's private side, whether it was released or not."""
    layout = database.release.layout
    if layout is None or not database.has_private_side:
        raise UsageError("training needs a whole warehouse, not a release alone; or give --corpus")
    parsed = (
        f"SELECT repo, path, skill_id, content_hash, shard FROM {database.scan('ledger')} "
        "WHERE stage IS DISTINCT FROM 'parse' AND shard IS NOT NULL ORDER BY shard"
    )
    wanted = pl.DataFrame(
        [(label.repo, label.path) for label in labels], ["repo", "path"], orient="row"
    )
    rows = pl.DataFrame(database.arrow(parsed)).join(wanted, ["repo", "path"], "semi")
    return {
        (repo, skill.path): (skill.name, skill.description, skill.body[:BODY_CHARS])
        for repo, skill in zip(rows["repo"], shards.skills(layout, rows), strict=True)
    }


def examples(labels: Sequence[Label], texts: Texts, layout: Layout | None) -> list[Example]:
    """Pair labels with what the models see. A warehouse's cached embeddings are reused."""
    found = [label for label in labels if (label.repo, label.path) in texts]
    if lost := [label for label in labels if (label.repo, label.path) not in texts]:
        problem = (
            f"{len(lost):,} of {len(labels):,} labelled skills cannot be found or read, "
            f"such as {lost[0].path} in {lost[0].repo}"
        )
        if not found:
            raise UsageError(problem)
        progress.note(problem)
    skills = [texts[label.repo, label.path] for label in found]
    summaries = [summary(name, description) for name, description, _ in skills]
    encoder = default_encoder()
    span = Span.of((label.repo, label.path) for label in found)
    vectors = (
        embed_texts(layout, span, summaries, encoder)
        if layout
        else encoder.encode(summaries, MAX_TOKENS)
    )
    # The counts of words are there for tags, and would take most of the memory.
    features = (replace(extract(*skill), words=Counter()) for skill in skills)
    return [
        Example(label.repo, seen, vector, label.values, label.extra, label.ruled)
        for label, seen, vector in zip(found, features, vectors, strict=True)
    ]


def _label(row: Mapping[str, Any], extra: bool = False) -> Label:
    values = {target: row[target] for target in TARGETS if target in row}
    if "category" in values:
        values["category"] = list(CATEGORIES).index(values["category"])
    return Label(row["repo"], row["path"], values, extra)
