"""A seeded sample of skills, with their bundles, from a folder or from a warehouse."""

import functools
import hashlib
import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

import polars as pl

from skillmill.core import progress
from skillmill.core.errors import UsageError
from skillmill.core.labels import TARGETS, Place, Values
from skillmill.core.records import digest
from skillmill.core.skill import Skill
from skillmill.rules.parse.skill import parse_skill
from skillmill.sources.finding import find_skills
from skillmill.sources.folders import FolderTree
from skillmill.sources.trees import REGULAR, is_skill_file
from skillmill.warehouse import shards
from skillmill.warehouse.database import Database

Sample = dict[Place, Skill]


def from_folder(corpus: Path, labelled: Collection[Place], size: int, seed: int) -> Sample:
    """Draw from `corpus/REPO/PATH`. Without labels, any SKILL.md under `corpus` may be drawn."""
    tree_of = functools.cache(lambda repo: FolderTree(str(corpus / repo)))
    if labelled:
        present = [place for place in labelled if os.path.isfile(corpus.joinpath(*place))]
    else:
        files = (path for path, mode in tree_of("").modes.items() if mode == REGULAR)
        present = [Place("", path) for path in files if is_skill_file(path)]
    drawn = _draw(present, labelled, size, seed)
    by_repo: dict[str, list[str]] = defaultdict(list)
    for repo, path in drawn:
        if path in tree_of(repo).modes:
            by_repo[repo].append(path)

    contents: dict[str, bytes] = {}

    def put(data: bytes) -> str:
        contents[sha256 := hashlib.sha256(data).hexdigest()] = data
        return sha256

    parsed = {
        Place(repo, folder.path): parse_skill(folder, repo or corpus.name, contents.__getitem__)
        for repo, paths in by_repo.items()
        for folder in find_skills(tree_of(repo), put, paths).folders
    }
    sample = {place: skill for place in drawn if isinstance(skill := parsed.get(place), Skill)}
    _report_lost(drawn, sample, "drawn skills cannot be read")
    return sample


def from_warehouse(database: Database, labelled: Collection[Place], size: int, seed: int) -> Sample:
    """Draw from the skills that were parsed. Without labels, draw from those that were judged."""
    layout = database.release.layout
    if layout is None or not database.has_private_side:
        raise UsageError("this needs a whole warehouse, not a release alone; or give --corpus")
    judged = "" if labelled else "AND skill_id IN (SELECT skill_id FROM verdicts)"
    rows = pl.DataFrame(
        database.arrow(
            f"SELECT repo, path, skill_id, content_hash, shard FROM {database.scan('ledger')} "
            f"WHERE stage IS DISTINCT FROM 'parse' AND shard IS NOT NULL {judged}"
        )
    )
    row_of = {Place(*place): at for at, place in enumerate(rows["repo", "path"].iter_rows())}
    drawn = _draw(row_of.keys() & labelled if labelled else row_of, labelled, size, seed)
    skills = shards.skills(layout, rows[[row_of[place] for place in drawn]])
    return dict(zip(drawn, skills, strict=True))


def stored_verdicts(database: Database) -> dict[Place, Values]:
    """Return what an LLM said of a release's skills."""
    rows = database.dicts(
        f"SELECT repo, path, {', '.join(TARGETS)} FROM verdicts JOIN ledger USING (skill_id) "
        "WHERE starts_with(judge, 'llm:')"
    )
    if not rows:
        raise UsageError(f"release {database.release.name} has no LLM verdicts")
    return {Place(row.pop("repo"), row.pop("path")): row for row in rows}


def _draw(
    present: Collection[Place], labelled: Collection[Place], size: int, seed: int
) -> list[Place]:
    """A larger sample holds every smaller one, so no cached reply is wasted."""
    _report_lost(labelled, set(present), "labelled skills cannot be found")
    if not present:
        raise UsageError("there is no skill to draw a sample from")
    if len(present) > size:
        progress.note(f"drawing {size:,} of {len(present):,} skills; --sample takes more")
    return sorted(sorted(present, key=lambda place: digest(str(seed), *place))[:size])


def _report_lost(wanted: Iterable[Place], found: Collection[Place], fate: str) -> None:
    if lost := [place for place in wanted if place not in found]:
        problem = f"{len(lost):,} of {len(lost) + len(found):,} {fate}, such as "
        problem += os.path.join(*lost[0])
        if not found:
            raise UsageError(problem)
        progress.note(problem)
