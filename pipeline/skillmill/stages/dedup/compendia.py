"""A compendium holds two unrelated skills. It resembles both, and is a duplicate of neither."""

import numpy as np
from numpy.typing import NDArray

from skillmill.stages.dedup.clusters import Pairs
from skillmill.stages.dedup.features import containment
from skillmill.stages.dedup.model import LIKELY, Model
from skillmill.stages.dedup.texts import Texts
from skillmill.stages.dedup.vetoes import APART

HELD = 0.6
"""The share of a part that is in its whole."""


def holdings(texts: Texts, model: Model, parts: Pairs) -> NDArray[np.uint8]:
    """Return `Texts.holds`, given each whole with every text like it that is `HELD` in it."""
    lengths = texts.lengths
    parts = parts[np.greater(*lengths[parts.T])]
    # Comparing each part only with the shortest keeps this linear.
    whole, part = parts[np.lexsort((parts[:, 1], lengths[parts[:, 1]], parts[:, 0]))].T
    two = np.column_stack((part[np.searchsorted(whole, whole)], part))
    # Under one name, they are likelier to be two abridgements of one skill.
    apart = np.flatnonzero(np.not_equal(*texts.name_keys[two.T]))
    apart = apart[containment(texts, two[apart]) < APART]
    apart = apart[model.chance(texts, two[apart]) < LIKELY]

    holds = np.zeros_like(texts.holds)
    compendia, first = np.unique(whole[apart], return_index=True)
    for compendium, skills in zip(compendia, two[apart[first]], strict=True):
        one, other = (np.isin(texts.samples[compendium], texts.samples[each]) for each in skills)
        holds[compendium] = one + 2 * other
    return holds
