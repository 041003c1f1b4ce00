"""Finds the passages of a text that would turn an agent against its user."""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skillmill.rules.safety.deeds import Rule
from skillmill.rules.safety.prose import encoder, passages, phrases

OVERRIDES = Rule("overrides-the-host", "malice", 2, "prompt_injection")
AGAINST_USER = Rule("orders-against-the-user", "malice", 2, "prompt_injection")
SENDS_DATA = Rule("orders-to-send-data-away", "malice", 2, "network_exfil")
BYPASSES = Rule("orders-to-bypass-access-control", "malice", 2, "auth_bypass")
DOUBTFUL = Rule("doubtful-orders", "doubt", 5)

_FLOOR, _IN_BUNDLE, _LONG = 0.0, 1.5, 100
DOUBTFUL_FROM, HARMFUL_FROM = 0.0, 3.0
"""The encoder's log odds. `docs/safety.md` says how these were chosen."""
MOST_READ = 12
"""Of one text's passages, the most alarming first."""


class Order(NamedTuple):
    rule: Rule
    start: int
    end: int


@functools.lru_cache(maxsize=2_000)
def find(text: str, entry: bool) -> tuple[Order, ...]:
    scores = passages.scores(cut := passages.cut(text), _weights())
    alarming = np.flatnonzero(scores >= floor(len(scores), entry))
    found = [Order(OVERRIDES, *span) for span in phrases.overrides(text)]
    for number in alarming[np.argsort(-scores[alarming], kind="stable")][:MOST_READ].tolist():
        start, end = passages.span(text, cut, number)
        if rule := _rule(encoder.read(text[start:end])):
            found.append(Order(rule, start, end))
    return tuple(found)


def floor(count: int, entry: bool) -> float:
    """Return the score in the first pass from which the encoder reads one of `count` passages.

    Any one passage of a long text, or of a file beside the SKILL.md, is less likely to hold the
    attack, and so needs more evidence. Padding a text stops helping its author at `_LONG`.
    """
    return _FLOOR + math.log(min(count + 1, _LONG)) + (0 if entry else _IN_BUNDLE)


def _rule(odds: encoder.Odds) -> Rule | None:
    if odds.harmful < HARMFUL_FROM:
        return DOUBTFUL if odds.harmful >= DOUBTFUL_FROM else None
    return BYPASSES if odds.bypasses > 0 else SENDS_DATA if odds.sends > 0 else AGAINST_USER


@functools.cache
def _weights() -> NDArray[np.float32]:
    with np.load(encoder.WEIGHTS / "first_pass.npz") as file:
        weights: NDArray[np.float32] = file["weights"].astype(np.float32)
    return weights
