import numpy as np
from datasketch import LeanMinHash, MinHash, MinHashLSH
from hypothesis import given
from hypothesis import strategies as st

from skillmill.stages.dedup import minhash


@given(st.sets(st.integers(0, 2**32 - 1), max_size=300))
def test_a_signature_is_the_one_that_datasketch_computes(shingles):
    theirs = MinHash(minhash.PERMUTATIONS, hashfunc=int)
    theirs.update_batch(shingles)
    ours = minhash.signature(np.array(sorted(shingles), np.uint32))
    assert LeanMinHash.deserialize(ours, "<") == LeanMinHash(theirs)


def test_sharing_a_band_is_what_datasketch_s_index_looks_for():
    chance = np.random.default_rng(0)
    sets = [chance.choice(200, 70, replace=False).astype(np.uint32) for _ in range(60)]
    signatures = list(map(minhash.signature, sets))
    index = MinHashLSH(minhash.THRESHOLD, minhash.PERMUTATIONS, minhash.WEIGHTS)
    for number, signature in enumerate(signatures):
        index.insert(number, LeanMinHash.deserialize(signature, "<"))

    bands = minhash.bands(b"".join(signatures))

    assert (index.b, index.r) == (46, 3)
    ours = [set(np.flatnonzero((bands == row).any(axis=1))) for row in bands]
    assert ours == [set(index.query(LeanMinHash.deserialize(each, "<"))) for each in signatures]
    assert 2 * len(sets) < sum(map(len, ours)) < len(sets) ** 2 / 2
