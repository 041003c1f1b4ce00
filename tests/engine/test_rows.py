import random

import pytest

from skillmill.engine.rows import PART_SIZE, by_cluster, from_dicts


@pytest.mark.parametrize("seed", range(3))
def test_whole_clusters_are_cut_into_batches_of_about_one_size(seed):
    chance = random.Random(seed)
    sizes = [chance.choice([1, 1, 1, 2, 9]) for _ in range(2 * PART_SIZE)]
    members = [(str(cluster), rank) for cluster, size in enumerate(sizes) for rank in range(size)]
    chance.shuffle(members)
    rows = from_dicts(
        {"skill_id": str(at), "repo": "r", "path": str(at), "cluster_id": cluster, "rank": rank}
        for at, (cluster, rank) in enumerate(members)
    )

    batches = list(by_cluster(rows))

    assert sum(map(len, batches)) == len(rows)
    assert sum(batch["cluster_id"].n_unique() for batch in batches) == len(sizes)
    assert all(abs(len(batch) - PART_SIZE) < max(sizes) for batch in batches[:-1])
    assert len(batches[-1]) < PART_SIZE + max(sizes)
