"""What search keeps in memory of a release: its indexes, and each skill less its body."""

import functools
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from skillmill.core.errors import RunError, UsageError
from skillmill.core.rubric import CATEGORIES
from skillmill.index import postings, vectors
from skillmill.models.encoders import Encoder, load_encoder, summary
from skillmill.warehouse import storage
from skillmill.warehouse.database import Database
from skillmill.warehouse.gains import JOIN_GAIN
from skillmill.warehouse.releases import Release, check

Mask = NDArray[np.bool_]

_BRACKETED = re.compile(r"\(([^()]*)\)")


class Entry(NamedTuple):
    skill_id: str
    name: str
    description: str
    repo: str
    path: str
    license: str | None
    category: str
    quality_score: float
    tokens: int
    risk: str | None

    @property
    def summary(self) -> str:
        return summary(self.name, self.description)


class Filters(TypedDict, total=False):
    """Which skills may be returned. One that is left out or empty lets every skill through."""

    categories: Collection[str]
    licenses: Collection[str]
    """SPDX ids that the user accepts: `A OR B` needs one of them, and `A AND B` both."""
    min_quality: float
    min_gain: float
    """In points, with every model that was tried. A skill that was never tried does not pass."""
    exclude: Collection[str]
    """Ids of skills to leave out."""


class Catalog:
    """A skill's row number is its place in `entries`, in the `skills` table and in the indexes."""

    def __init__(self, database: Database) -> None:
        self._database = database
        rows = list(database.stream(f"SELECT language, {', '.join(Entry._fields)} FROM skills")[1])
        self.entries = [Entry._make(row[1:]) for row in rows]
        self.languages: list[str] = [row[0] for row in rows]
        folder = Path(database.release.folder, "index")
        index = [name for name in database.release.manifest["files"] if name.startswith("index/")]
        check(database.release, (storage.join(database.release.folder, name) for name in index))
        shards = sorted({Path(database.release.folder, name).parent for name in index}) or [folder]
        try:
            lexical = [postings.decode(shard) for shard in shards]
            self.vectors = [vectors.deserialize((s / "vectors.faiss").read_bytes()) for s in shards]
            self.postings = postings.joined(lexical)
            sizes = [shard.ntotal for shard in self.vectors]
            if sizes != [shard.size for shard in lexical] or sum(sizes) != len(self.entries):
                raise ValueError("it is of other skills than the release's")
        except (OSError, ValueError, RuntimeError) as error:
            # FAISS reports a damaged file as a RuntimeError, over several lines.
            raise RunError(
                f"the search index in {folder} is damaged: {str(error).splitlines()[0]} "
                "(run `skillmill verify`)"
            ) from None

    def bodies(self, skill_ids: Sequence[str]) -> list[str]:
        query = "SELECT skill_id, body FROM skills WHERE skill_id IN (SELECT unnest(?::TEXT[]))"
        found = {row["skill_id"]: row["body"] for row in self._database.dicts(query, [skill_ids])}
        return [found[skill_id] for skill_id in skill_ids]

    def mask(self, filters: Filters) -> Mask | None:
        """Mark the rows that pass, or return None if nothing is filtered."""
        if unknown := filters.keys() - Filters.__optional_keys__:
            raise TypeError(f"there is no filter called {min(unknown)}")
        least_gain = filters.get("min_gain")
        if least_gain is None and not any(filters.values()):
            return None
        mask = np.ones(len(self.entries), bool)
        if categories := {name.upper() for name in _many(filters.get("categories"))}:
            if unknown := categories - CATEGORIES.keys():
                raise UsageError(f"{min(unknown)} is no category: use {', '.join(CATEGORIES)}")
            names, codes = self._categories
            mask &= np.array([name in categories for name in names], bool)[codes]
        if accepted := {name.strip().casefold() for name in _many(filters.get("licenses"))}:
            names, codes = self._licenses
            mask &= np.array([is_covered(name, accepted) for name in names], bool)[codes]
        if floor := filters.get("min_quality"):
            if not 0 <= floor <= 1:
                raise UsageError(f"a quality score lies between 0 and 1, not at {floor}")
            mask &= self._quality >= floor
        if least_gain is not None:
            if not -100 <= least_gain <= 100:
                raise UsageError(f"a gain lies between -100 and 100 points, not at {least_gain}")
            mask &= self._gains >= least_gain
        for skill_id in _many(filters.get("exclude")):
            if skill_id not in self._row_of:
                raise UsageError(f"no released skill has the id {skill_id}")
            mask[self._row_of[skill_id]] = False
        return mask

    @functools.cached_property
    def _categories(self) -> tuple[NDArray[np.str_], NDArray[np.intp]]:
        return np.unique([entry.category for entry in self.entries], return_inverse=True)

    @functools.cached_property
    def _licenses(self) -> tuple[NDArray[np.str_], NDArray[np.intp]]:
        return np.unique([entry.license or "" for entry in self.entries], return_inverse=True)

    @functools.cached_property
    def _quality(self) -> NDArray[np.float64]:
        return np.array([entry.quality_score for entry in self.entries], np.float64)

    @functools.cached_property
    def _gains(self) -> NDArray[np.float64]:
        query = f"SELECT skill_id, gain FROM skills {JOIN_GAIN} WHERE gain IS NOT NULL"
        gains = {row["skill_id"]: row["gain"] for row in self._database.dicts(query)}
        if not gains:
            raise UsageError("no released skill has a measured gain: see `skillmill eval run`")
        return np.array([gains.get(entry.skill_id, np.nan) for entry in self.entries], np.float64)

    @functools.cached_property
    def _row_of(self) -> dict[str, int]:
        return {entry.skill_id: row for row, entry in enumerate(self.entries)}


def is_covered(expression: str, accepted: Collection[str]) -> bool:
    """Whether case-folded ids satisfy an SPDX expression in the normal form that a release has."""
    if inner := _BRACKETED.search(expression):
        # A bracket stands for its verdict: `+`, which is accepted, or `-`. Neither is an id.
        verdict = "+" if is_covered(inner[1], accepted) else "-"
        return is_covered(expression.replace(inner[0], verdict), accepted)
    known = {"+", *accepted}
    return any(
        all(
            not known.isdisjoint((term, term.partition(" with ")[0]))
            for term in choice.split(" and ")
        )
        for choice in expression.casefold().split(" or ")
    )


def model_location(release: Release) -> str:
    """Name the release's embedding model. Only the private side knows where a folder was."""
    named = release.manifest["models"]["embedding"]["name"]
    return str(release.record.get("embedding_model") or named)


def release_encoder(release: Release, model: str | None = None) -> Encoder:
    """Load the model that embedded the release, from `model` if it has moved."""
    indexed = release.manifest["models"]["embedding"]
    try:
        encoder = load_encoder(model or model_location(release), "auto")
    except UsageError as error:
        if model:
            raise
        raise UsageError(f"{error} (if it has moved, give --embedding-model)") from None
    found = encoder.identity
    # Precision may differ: a release embedded on a GPU is searched on a CPU.
    if (found.revision, found.dimensions) != (indexed["revision"], indexed["dimensions"]):
        raise UsageError(
            f"release {release.name} was indexed with {indexed['name']} at "
            f"{indexed['revision'][:12]}, not {found.name} at {found.revision[:12]}: "
            "search with that model, or build again with this one"
        )
    return encoder


def _many(values: Collection[str] | None) -> Collection[str]:
    return (values,) if isinstance(values, str) else values or ()
