"""A compendium holds two unrelated skills. It resembles both, and is a duplicate of neither."""

import functools

import numpy as np
from numpy.typing import NDArray

from skillmill.stages.dedup import clusters
from skillmill.stages.dedup.clusters import Pairs, Values
from skillmill.stages.dedup.model import LIKELY, Model, containment
from skillmill.stages.dedup.texts import Texts
from skillmill.stages.dedup.words import Positions

_HELD = 0.6
_APART = 0.3
"""Like `_HELD`, a share of the shorter body that is in the longer."""


def stars(
    texts: Texts, model: Model, free: Positions, candidates: Pairs, least: float
) -> tuple[Positions, Values]:
    """Form stars of the `free` positions. What is cut from a compendium forms stars of its own."""
    count, chance = len(texts), functools.partial(model.chance, texts)
    centre, score = np.arange(count), np.ones(count)
    while len(free):
        among = candidates[np.isin(candidates, free).all(axis=1)]
        centres, scores = clusters.stars(count, among, chance, least)
        centre[free], score[free] = centres[free], scores[free]
        members = free[centre[free] != free]
        links = np.column_stack((centre[members], members))
        free = members[to_a_part(texts, model, links, candidates)]
    return centre, score


def to_a_part(texts: Texts, model: Model, links: Pairs, candidates: Pairs) -> NDArray[np.bool_]:
    """Whether each link ties a compendium to a text that lacks one of its two skills.

    Those two are sought among the `links`, and the `candidates` that the model accepts.
    """
    lengths = texts.bodies.lengths[texts.body]

    def longer_first(pairs: Pairs) -> Pairs:
        return np.where(np.less(*lengths[pairs.T])[:, None], pairs[:, ::-1], pairs)

    links, others = longer_first(links), longer_first(candidates)
    others = others[np.isin(others[:, 0], links[:, 0])]
    others = others[containment(texts, others) >= _HELD]
    held = links[containment(texts, links) >= _HELD]
    pairs = np.concatenate([held, others[model.chance(texts, others) >= LIKELY]])
    pairs = pairs[np.greater(*lengths[pairs.T])]

    # Comparing each part only with the shortest keeps this linear.
    whole, part = pairs[np.lexsort((pairs[:, 1], lengths[pairs[:, 1]], pairs[:, 0]))].T
    two = np.column_stack((part[np.searchsorted(whole, whole)], part))
    # Under one name, they are likelier to be two abridgements of one skill.
    named_apart = np.not_equal(*texts.name_keys[two.T])
    apart = np.flatnonzero(named_apart & (containment(texts, two) < _APART))
    apart = apart[model.chance(texts, two[apart]) < LIKELY]

    witnesses = np.full((len(texts), 2), -1)
    compendia, first = np.unique(whole[apart], return_index=True)
    witnesses[compendia] = two[apart[first]]
    suspect = np.flatnonzero(np.isin(links[:, 0], compendia))
    longer, shorter = links[suspect].T
    cut = np.zeros(len(links), bool)
    for skill in witnesses[longer].T:
        cut[suspect] |= containment(texts, np.column_stack((shorter, skill))) < _APART
    return cut
