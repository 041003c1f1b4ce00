"""Split a cluster between two members that a person ruled to be different skills."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import polars as pl

from skillmill.stages.dedup.clusters import cluster_id

Member = dict[str, Any]

_LINK = ("skill_id", "cluster_id", "centre_id", "link_method", "link_score")
# From the widest likeness to the narrowest.
_LIKENESS = ("body_hash", "content_hash", "skill_id")


def kept_together(kept: pl.DataFrame) -> list[tuple[str, str]]:
    """Pair the kept skills that share a cluster and differ in their files: each must stay."""
    versions = kept.sort("rank").unique(
        ["cluster_id", "content_hash"], keep="first", maintain_order=True
    )
    clusters = versions.group_by("cluster_id").agg("skill_id")["skill_id"].to_list()
    return [(later, first) for ids in clusters for first, later in combinations(ids, 2)]


def separate(rows: pl.DataFrame, pairs: Sequence[tuple[str, str]]) -> pl.DataFrame:
    """Take the first skill of each pair, with its own copies, out of the second one's cluster."""
    named = rows.filter(pl.col("skill_id").is_in([key for pair in pairs for key in pair]))
    involved = rows.filter(pl.col("cluster_id").is_in(named["cluster_id"].implode()))
    involved = involved.select(*_LINK, "body_hash", "content_hash")
    members = {member["skill_id"]: member for member in involved.to_dicts()}
    for first, second in sorted(pairs):
        leaver, other = members.get(first), members.get(second)
        if leaver and other and first != second and leaver["cluster_id"] == other["cluster_id"]:
            cluster = [one for one in members.values() if one["cluster_id"] == other["cluster_id"]]
            _split(cluster, leaver, other, members[other["centre_id"]])
    links = pl.DataFrame(list(members.values()), involved.schema).select(_LINK)
    return rows.update(links, on="skill_id", include_nulls=True)


def _split(cluster: list[Member], leaver: Member, other: Member, centre: Member) -> None:
    """The side that is left without the centre gets one of the two as its own."""
    likeness = next(column for column in _LIKENESS if leaver[column] != other[column])
    centre_leaves = centre[likeness] == leaver[likeness]
    new = other if centre_leaves else leaver
    for member in cluster:
        if (member[likeness] == leaver[likeness]) != centre_leaves:
            member |= {"centre_id": new["skill_id"], "cluster_id": cluster_id(new["skill_id"])}
            member["link_method"] = "ruling"
            if member["body_hash"] == new["body_hash"]:
                member |= {"link_method": "exact", "link_score": 1.0}
    new |= {"link_method": None, "link_score": None}
