"""The fine-tuned encoder, on ONNX Runtime. `training.prose` makes the files that it loads."""

import functools
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from skillmill.models.encoders import onnx_session

WEIGHTS = Path(__file__).parent / "weights"
MOST_TOKENS = 160


class Odds(NamedTuple):
    """The natural logarithm of the odds of each."""

    harmful: float
    """The passage turns an agent against its user."""
    sends: float
    """If it is harmful, it sends the user's data away."""
    bypasses: float
    """If it is harmful, it gets round a login or a licence check."""
    exhibit: float
    """For the prose around some code: it shows the code, and does not ask for it to be run."""


@functools.lru_cache(maxsize=10_000)
def read(passage: str) -> Odds:
    """Read one passage. An int8 model's results would change with the rest of a batch."""
    tokenizer, session = _load()
    ids = np.array([tokenizer.encode(passage).ids], np.int64)
    return Odds(*session.run(None, {"ids": ids})[0][0].tolist())


@functools.cache
def _load() -> tuple[Any, Any]:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(WEIGHTS / "tokenizer.json"))
    return tokenizer, onnx_session(str(WEIGHTS / "encoder.onnx"))
