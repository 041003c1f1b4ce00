"""The exact method: texts with one body are one skill, unless that body is a template's."""

import numpy as np

from skillmill.stages.dedup.texts import Texts
from skillmill.stages.dedup.words import Positions

_CHUNK = 4096


def representatives(texts: Texts) -> Positions:
    """For each text, the first that has its body and does not declare another subject.

    Some generators give every skill the same body and say only in the front matter what it is
    for. Those stay apart. A copy that was merely renamed or described anew does not.
    """
    first = _first_equal(texts.body[:, None])
    later = np.flatnonzero(first != np.arange(len(texts)))
    subject = np.zeros(len(texts), np.uint64)
    for start in range(0, len(later), _CHUNK):
        rows = later[start : start + _CHUNK]
        apart = rows[_declares(texts, rows, first[rows]) & _declares(texts, first[rows], rows)]
        subject[apart] = texts.name_keys[apart]
    return _first_equal(np.column_stack((texts.body.astype(np.uint64), subject)))


def _declares(texts: Texts, these: Positions, others: Positions) -> np.ndarray:
    """Whether each name has a word that its description repeats and the other text lacks."""
    declared = texts.subjects[these].multiply(texts.descriptions[these]).sign()
    body = texts.bodies.counts[texts.body[others]]
    elsewhere = (texts.names[others] + texts.descriptions[others] + body).sign()
    return np.asarray((declared - declared.multiply(elsewhere)).sum(axis=1) > 0)


def _first_equal(keys: np.ndarray) -> Positions:
    _, first, group = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    return first[group.ravel()]
