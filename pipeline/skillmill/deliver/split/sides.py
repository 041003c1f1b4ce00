"""Which set each skill goes to. A side is drawn from a hash, so no other family can move it."""

from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from skillmill.core.errors import UsageError
from skillmill.core.records import digest

SIDES = ("train", "validation", "test")
WITHHELD = "withheld"
LARGEST_HELD_OUT = 100
"""A larger family is in `train`, since it would swamp a smaller set."""


@dataclass(frozen=True)
class Plan:
    validation: float = 0.1
    test: float = 0.1
    cosine: float = 0.9
    by_repo: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        if not self.validation + self.test < 1:
            raise UsageError("--validation and --test must add up to less than 1")
        if not 0.5 <= self.cosine <= 1:
            raise UsageError("--cosine must be from 0.5 to 1")

    @property
    def shares(self) -> dict[str, float]:
        shares = 1 - self.validation - self.test, self.validation, self.test
        return dict(zip(SIDES, shares, strict=True))

    def draw(self, key: str) -> str:
        """The two small sets grow from opposite ends, so resizing one leaves the other alone."""
        point = int(digest(str(self.seed), key)[:12], 16) / 16**12
        if point < self.test:
            return "test"
        return "validation" if point >= 1 - self.validation else "train"


def assign(skills: pl.DataFrame, plan: Plan, leaking: Collection[str] = ()) -> pl.DataFrame:
    """Add `split` and `reason` to rows that have a `skill_id`, a `repo` and a `family`.

    Shared names chain nearly all repositories together, so those cannot be kept whole by merging
    their families. Instead a repository draws the side, and a family keeps only its members on the
    first side that it touches.
    """
    keys = skills["repo" if plan.by_repo else "family"]
    sides = pl.Series([plan.draw(key) for key in keys], dtype=pl.Enum(SIDES))
    if not plan.by_repo:
        large = skills.select(pl.len().over("family") > LARGEST_HELD_OUT).to_series()
        sides = sides.set(large, "train")
    reason = (
        pl.when(pl.col("skill_id").is_in(list(leaking)))
        .then(pl.lit("leaks_task"))
        .when(pl.col("split") != pl.col("split").min().over("family"))
        .then(pl.lit("family_elsewhere"))
    )
    kept = pl.when(reason.is_null()).then(pl.col("split").cast(pl.String))
    drawn = skills.with_columns(split=sides)
    return drawn.with_columns(split=kept.otherwise(pl.lit(WITHHELD)), reason=reason)
