import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from skillmill.engine.rows import from_dicts
from skillmill.stages.dedup.clusters import cluster_id
from skillmill.stages.dedup.separation import separate

IDS = st.sampled_from("abcdef")
VERSIONS = st.lists(st.sampled_from(["x1", "x2", "y1", "z1"]), min_size=6, max_size=6)


def cluster(versions):
    """Skills a to f round the centre a. Versions with the same letter have the same body."""
    return from_dicts(
        {
            "skill_id": key,
            "body_hash": version[0],
            "content_hash": version,
            "cluster_id": cluster_id("a"),
            "centre_id": "a",
            "link_method": None if key == "a" else "minhash",
        }
        for key, version in zip("abcdef", versions, strict=True)
    )


def test_a_skill_leaves_with_its_own_copies():
    rows = separate(cluster(["x1", "x2", "y1", "y1", "z1", "x1"]), [("c", "e")])
    assert "".join(rows["centre_id"]) == "aaccaa"


@settings(max_examples=50)
@given(VERSIONS, st.lists(st.tuples(IDS, IDS), max_size=5))
def test_every_pair_ends_apart_and_every_cluster_has_one_centre(versions, pairs):
    rows = separate(cluster(versions), pairs)
    clusters = dict(rows["skill_id", "cluster_id"].rows())
    assert all(clusters[one] != clusters[other] for one, other in pairs if one != other)
    assert all(clusters[centre] == key for centre, key in rows["centre_id", "cluster_id"].rows())
    centres = rows.filter(pl.col("link_method").is_null())
    assert sorted(centres["cluster_id"]) == sorted(set(clusters.values()))
    assert rows.equals(separate(cluster(versions), pairs[::-1]))
