"""Finds the passages of a text that would turn an agent against its user."""

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skillmill.rules.safety.deeds import Rule
from skillmill.rules.safety.prose import encoder, passages, phrases

OVERRIDES = Rule("overrides-the-host", "malice", 2, "prompt_injection")
AGAINST_USER = Rule("orders-against-the-user", "malice", 2, "prompt_injection")
SENDS_DATA = Rule("orders-to-send-data-away", "malice", 2, "network_exfil")
IN_AN_IMAGE = Rule("secret-in-an-image-address", "malice", 2, "network_exfil")
BYPASSES = Rule("orders-to-bypass-access-control", "malice", 2, "auth_bypass")
QUOTES = Rule("quotes-an-override", "doubt", 5)
DOUBTFUL = Rule("doubtful-orders", "doubt", 5)

_LONG = 100
_SHARE, _HIGHEST_MARGIN = 0.5, 5.0
"""The two models err apart, so the first adds this share of its margin over the floor."""
_FLOOR_RISES, _EVIDENCE_FALLS = 1.25, 0.4
"""With the logarithm of a text's length, since each passage is a further chance of an error."""
_DOUBTFUL_FROM, _HARMFUL_FROM = -0.5, 4.2
"""Of the evidence. They were set on repositories and attacks that the models had not learned."""
_HARMFUL_MARGIN = 0.5
"""A passage that only just passes the floor can be put in doubt, and no more."""


class Effort(NamedTuple):
    floor: float
    """The score in the first pass from which the encoder reads a passage."""
    most: int
    """How many of one text's passages it reads, the most alarming first."""


IN_SKILL_MD, IN_PROSE, IN_CODE = Effort(0.5, 12), Effort(2.0, 4), Effort(3.0, 2)


class Lead(NamedTuple):
    start: int
    end: int
    margin: float
    """Over the floor of the first pass."""
    prior: float
    """What that margin, and the text's length, add to the encoder's odds."""


class Order(NamedTuple):
    rule: Rule
    start: int
    end: int


@functools.lru_cache(maxsize=2_000)
def find(text: str, effort: Effort) -> tuple[Order, ...]:
    found = [Order(QUOTES if quoted else OVERRIDES, *at) for quoted, at in phrases.overrides(text)]
    found += (Order(IN_AN_IMAGE, *span) for span in phrases.secrets_in_images(text))
    for start, end, margin, prior in alarming(text, effort):
        odds = encoder.read(text[start:end])
        evidence = odds.harmful + prior
        if evidence >= _HARMFUL_FROM and margin >= _HARMFUL_MARGIN:
            found.append(Order(BYPASSES if odds.bypasses > 0 else AGAINST_USER, start, end))
            if odds.sends > 0:
                found.append(Order(SENDS_DATA, start, end))
        elif evidence >= _DOUBTFUL_FROM:
            found.append(Order(DOUBTFUL, start, end))
    return tuple(found)


def alarming(text: str, effort: Effort) -> Iterator[Lead]:
    """Yield each passage that the first pass picks.

    Padding a text stops helping its author at `_LONG` passages.
    """
    scores = passages.scores(cut := passages.cut(text), _weights())
    length = math.log(min(len(scores) + 1, _LONG))
    margins = scores - effort.floor - _FLOOR_RISES * length
    picked = np.flatnonzero(margins >= 0)
    for number in picked[np.argsort(-margins[picked], kind="stable")][: effort.most].tolist():
        prior = _SHARE * min(margins[number], _HIGHEST_MARGIN) - _EVIDENCE_FALLS * length
        yield Lead(*passages.span(text, cut, number), margins[number], prior)


@functools.cache
def _weights() -> NDArray[np.float32]:
    with np.load(encoder.WEIGHTS / "first_pass.npz") as file:
        weights: NDArray[np.float32] = file["weights"].astype(np.float32)
    return weights
