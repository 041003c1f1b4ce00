"""An optional cross-encoder, which reads a task and a skill together."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from skillmill.core.errors import UsageError
from skillmill.models.encoders import cached_first, import_sentence_transformers, loading
from skillmill.search.catalog import Entry
from skillmill.search.lexical import Floats

DEPTH = 20
PAIR_TOKENS = 256


class Reranker:
    def __init__(self, model: str) -> None:
        library = import_sentence_transformers("reranking")
        self._model = load_model(library.CrossEncoder, model, max_length=PAIR_TOKENS)
        if self._model.num_labels != 1:
            raise UsageError(f"{model} is a classifier: a reranker gives one score for each pair")

    def rescore(self, pairs: Sequence[tuple[str, str]], scores: Floats) -> Floats:
        """Give the cross-encoder the same weight as `scores`, whose scale and floor are kept."""
        import torch

        logits = self._model.predict(
            list(pairs), activation_fn=torch.nn.Identity(), show_progress_bar=False
        )
        opinion = (logits - logits.min()) / max(logits.std(), 1e-6) * scores.std()
        return np.asarray((scores + scores.min() + opinion) / 2, np.float32)


def skill_text(skill: Entry, body: str) -> str:
    return f"{skill.summary} {' '.join(body[: PAIR_TOKENS * 8].split())}"


def load_model(kind: Callable[..., Any], name: str, **options: Any) -> Any:
    with loading(f"model {name}"):
        return cached_first(kind, name, **options)
