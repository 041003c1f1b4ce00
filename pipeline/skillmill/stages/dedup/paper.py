"""The rule of the SkillCorpus paper, for comparison: the cosine of two embeddings decides."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from skillmill.core.settings import Device
from skillmill.core.words import Positions
from skillmill.index.vectors import Vectors, neighbours
from skillmill.stages.dedup import clusters
from skillmill.stages.dedup.clusters import Pairs, Values
from skillmill.stages.dedup.corpus import Links
from skillmill.stages.dedup.merging import NEIGHBOURS

NOMINATES = 0.90
MERGES = 0.995


def link(
    texts: Positions,
    vectors: Vectors,
    releasable: NDArray[np.bool_],
    merges: float,
    ask: Callable[[Pairs], list[bool | None]] | None,
    device: Device,
) -> Links:
    """Merge from the cosine `merges` up. Below that, only what an LLM says is a duplicate.

    It is asked about the pairs from `NOMINATES` up of which either side may be released.
    """
    least = min(NOMINATES, merges)

    def accepted(pairs: Pairs) -> Values:
        left, right = vectors[pairs.T]
        # Rounded, so that equal vectors reach a threshold of 1.
        cosines = np.einsum("pw,pw->p", left, right, dtype=np.float64).round(5)
        same = cosines >= merges
        if ask:
            unsure = (cosines >= least) & ~same & releasable[pairs].any(axis=1)
            same[unsure] = [answer is True for answer in ask(texts[pairs[unsure]])]
        return np.where(same, cosines, 0)

    _, found = neighbours(vectors, NEIGHBOURS + 1, device)
    near, columns = np.nonzero(found >= 0)
    candidates = clusters.distinct(np.column_stack((near, found[near, columns])))
    centre, score = clusters.stars(len(texts), candidates, accepted, least)
    return Links(texts, texts[centre], score, np.where(score >= merges, "embedding", "llm"))
