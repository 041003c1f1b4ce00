"""A compendium holds two unrelated skills. It resembles both, and is a duplicate of neither."""

import functools

import numpy as np
from numpy.typing import NDArray

from skillmill.core.words import Positions
from skillmill.stages.dedup import clusters
from skillmill.stages.dedup.clusters import Pairs, Values
from skillmill.stages.dedup.features import containment
from skillmill.stages.dedup.model import LIKELY, Model
from skillmill.stages.dedup.sketches import PADDING
from skillmill.stages.dedup.texts import Texts

_PROBES = 8
_HELD = 0.6
_APART = 0.3
"""Like `_HELD`, a share of the shorter body that is in the longer."""


def stars(texts: Texts, model: Model, candidates: Pairs, least: float) -> tuple[Positions, Values]:
    """As `clusters.stars`, but what is cut from a compendium's star forms stars of its own."""
    count, chance = len(texts), functools.partial(model.chance, texts)
    centre, score, free = np.arange(count), np.ones(count), np.arange(count)
    while len(free):
        among = candidates[np.isin(candidates, free).all(axis=1)]
        centres, scores = clusters.stars(count, among, chance, least)
        centre[free], score[free] = centres[free], scores[free]
        members = free[centre[free] != free]
        links = np.column_stack((centre[members], members))
        free = members[to_a_part(texts, model, links)]
    return centre, score


def to_a_part(texts: Texts, model: Model, links: Pairs) -> NDArray[np.bool_]:
    """Whether each link ties a compendium to a text that lacks one of its two skills."""
    lengths = texts.bodies.lengths[texts.body]
    links = np.where(np.less(*lengths[links.T])[:, None], links[:, ::-1], links)
    pairs = np.concatenate([links, _likely_parts(texts, np.unique(links[:, 0]))])
    pairs = pairs[np.greater(*lengths[pairs.T])]
    pairs = pairs[containment(texts, pairs) >= _HELD]
    pairs = pairs[model.chance(texts, pairs) >= LIKELY]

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


def _likely_parts(texts: Texts, wholes: Positions) -> Pairs:
    """Pair each whole with the shortest texts whose smallest shingle hashes are in its sample.

    MinHash bands would miss many parts, which may have little of the whole.
    """
    shortest_first = np.argsort(texts.bodies.lengths[texts.body], kind="stable")
    smallest = texts.bodies.samples[texts.body[shortest_first], :_PROBES]
    keys, first = np.unique(smallest, return_index=True)
    samples = texts.bodies.samples[texts.body[wholes]]
    at = np.searchsorted(keys, samples).clip(max=len(keys) - 1)
    rows, columns = np.nonzero((keys[at] == samples) & (samples != PADDING))
    parts = shortest_first[first[at[rows, columns]] // _PROBES]
    return np.unique(np.column_stack((wholes[rows], parts)), axis=0)
