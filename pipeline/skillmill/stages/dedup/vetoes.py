"""Kinds of pair that stay apart, however much text they share."""

import numpy as np
from numpy.typing import NDArray

from skillmill.stages.dedup.clusters import Pairs
from skillmill.stages.dedup.columns import Sparse
from skillmill.stages.dedup.features import Side, overlap
from skillmill.stages.dedup.texts import Texts

APART = 0.3
"""A text with less than this share of another is not that skill."""

_OWN_WORDS, _OWN_SHARE = 50, 0.1
"""A sibling that has this many words of its own, or this share of them, is more than a copy."""
_NAMESAKES_SHARE = 0.6
"""Under one name it needs far more, since repositories keep old versions beside new ones."""

_OTHER_LETTERS = 0.3
"""The share of two texts' letters beyond ASCII that differ, from which one is a translation."""
_STRAY_LETTERS = 0.15
"""For each word. Added to what that is a share of, so that a quotation makes no translation."""
_UNTRANSLATED = 0.9
"""A text that has this share of another's prose adds to it, in whatever script."""


def vetoed(texts: Texts, pairs: Pairs) -> NDArray[np.bool_]:
    kinds = (_same_template, _siblings, _other_script, only_a_part)
    return np.asarray(np.any([kind(texts, pairs) for kind in kinds], axis=0))


def only_a_part(texts: Texts, pairs: Pairs) -> NDArray[np.bool_]:
    """Whether the longer is a compendium, and the shorter lacks one of its two skills."""
    longer, shorter = np.where(np.less(*texts.lengths[pairs.T]), pairs.T[::-1], pairs.T)
    lacks = np.zeros(len(pairs), bool)
    for at in np.flatnonzero(texts.holds.max(axis=1, initial=0)[longer]):
        whole = longer[at]
        shared = np.isin(texts.samples[whole], texts.samples[shorter[at]])
        skills = (texts.shingle_rarity[whole] * (texts.holds[whole] & bit > 0) for bit in (1, 2))
        lacks[at] = any(skill[shared].sum() < APART * skill.sum() for skill in skills)
    return lacks


def _same_template(texts: Texts, pairs: Pairs) -> NDArray[np.bool_]:
    """Whether the two are one template with another subject filled in.

    A text's subject is what its description repeats of its name or title, and the other text never
    says. Either both have one in all three places, or subjects are most of what differs. This
    needs no rarity, so it holds for a template that was filled only twice.
    """
    a, b = (Side.of(texts, rows) for rows in pairs.T)
    differences = abs((a.body + a.description) - (b.body + b.description))
    in_subjects, both_named = np.zeros(len(pairs)), np.ones(len(pairs), bool)
    for this, other in (a, b), (b, a):
        declared = (this.name + this.title).multiply(this.description).sign()
        subject = declared - declared.multiply((other.name + other.description + other.body).sign())
        in_subjects += differences.multiply(subject).sum(axis=1)
        both_named &= subject.multiply(this.name).multiply(this.title).sum(axis=1) > 0
    # Of equal bodies, only those that the exact method found to differ in subject get this far.
    same_body = np.equal(*texts.body[pairs.T])
    return np.asarray(same_body | both_named | (in_subjects > differences.sum(axis=1) / 2 + 1))


def _siblings(texts: Texts, pairs: Pairs) -> NDArray[np.bool_]:
    """Whether an author keeps both, describes them differently, and gave each text of its own.

    What they share is then that author's template or preamble. If their names differ, it is enough
    that the home of one has a namesake of the other, so that no copy elsewhere ties them together.
    """
    name, description = texts.name_keys[pairs.T], texts.description_keys[pairs.T]

    def meet(these: Sparse, those: Sparse) -> NDArray[np.bool_]:
        return np.asarray(these.multiply(those).sum(axis=1) > 0)

    (home_a, home_b), (named_a, named_b) = (
        [homes[side] for side in pairs.T] for homes in (texts.homes, texts.name_homes)
    )
    namesakes = np.equal(*name)
    together = np.where(
        namesakes, meet(home_a, home_b), meet(home_a, named_b) | meet(home_b, named_a)
    )
    siblings = together & np.not_equal(*description)
    own = 1 - overlap(texts, pairs[siblings]).plain
    own_words = own * texts.lengths[pairs[siblings].T].min(axis=0)
    siblings[siblings] = np.where(
        namesakes[siblings],
        own >= _NAMESAKES_SHARE,
        (own >= _OWN_SHARE) | (own_words >= _OWN_WORDS),
    )
    return np.asarray(siblings)


def _other_script(texts: Texts, pairs: Pairs) -> NDArray[np.bool_]:
    """Whether one is a translation, though so much of it is code that their wording agrees."""
    a, b = texts.letters[pairs.T].astype(np.float32)
    differing, in_all = ((a - b) ** 2).sum(axis=1), (a**2 + b**2).sum(axis=1)
    other = differing >= _OTHER_LETTERS * (in_all + _STRAY_LETTERS)
    other[other] = overlap(texts, pairs[other]).prose < _UNTRANSLATED
    return np.asarray(other)
