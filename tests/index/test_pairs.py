import numpy as np
import pytest

from skillmill.index.pairs import close_pairs, tile_count


def crowd(count, width, seed):
    """Unit vectors around a few centres, so that many pairs lie near any threshold."""
    chance = np.random.default_rng(seed)
    centres = chance.normal(size=(count // 10 + 1, width))
    noise = chance.normal(size=(count, width)) * chance.uniform(0, 0.6, (count, 1))
    vectors = centres[chance.integers(len(centres), size=count)] + noise
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


@pytest.mark.parametrize(
    ("count", "width", "least"), [(2100, 384, 0.9), (1024, 128, 0.5), (300, 8, 0.95), (5, 384, 0.8)]
)
def test_the_pairs_are_those_of_a_full_comparison(count, width, least):
    vectors = crowd(count, width, seed=count)
    exact = vectors.astype(np.float64)
    expected = np.argwhere(np.triu(exact @ exact.T >= least, 1)).tolist()
    tiles = list(close_pairs(vectors, least))
    assert expected
    assert sorted(np.concatenate(tiles).tolist()) == expected
    assert len(tiles) == tile_count(count)


def test_no_vectors_have_no_pairs():
    assert list(close_pairs(np.empty((0, 384), np.float32), 0.9)) == []
