"""`python -m skillmill.training.safety_score CORPUS LABELS...` rewrites the score's weights.

Each line of LABELS has a `repo`, a `path` and a `safety`. The skill is `CORPUS/REPO/PATH`.
"""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve
from scipy.optimize import nnls
from scipy.sparse import csr_array

from skillmill.core.text import unix_line_ends
from skillmill.rules.safety.score import estimate
from skillmill.rules.safety.score.estimate import Features, Floats, Model

_NOISE = 0.5
_AIMS = {5: 4.6, 6: 5.55, 7: 6.65, 8: 8.0, 9: 9.4, 10: 11.0}
"""Regression pulls scores to the mean, so each label aims at the far side of what rounds to it."""
_HEADROOM = 1.0
"""How far a skill's wording may lift it above what its signs alone would score."""


class Example(NamedTuple):
    repo: str
    text: str
    features: Features
    safety: int


def read_examples(corpus: Path, labels: Path) -> Iterator[Example]:
    for label in map(json.loads, labels.read_text("utf-8").splitlines()):
        data = (corpus / label["repo"] / label["path"]).read_bytes()
        text = unix_line_ends(data.decode("utf-8-sig", "replace"))
        yield Example(label["repo"], text, estimate.features(text), label["safety"])


def fit(examples: Sequence[Example]) -> Model:
    """Ridge regression, solved through the examples, which are far fewer than the buckets."""
    seen = [example.features for example in examples]
    labels = np.clip([example.safety for example in examples], estimate.LOWEST, None)
    aims = np.array([_AIMS[label] for label in labels])

    buckets, values, signs, all_signs = zip(*seen, strict=True)
    rows = np.cumsum([0, *map(len, values)])
    terms = csr_array(
        (np.concatenate(values), np.concatenate(buckets), rows), (len(seen), estimate.BUCKETS)
    )
    dense = np.column_stack([np.stack(signs), np.ones(len(seen))])
    kernel = (terms @ terms.T).toarray() + dense @ dense.T + _NOISE * np.eye(len(seen))
    dual = solve(kernel, aims - aims.mean(), assume_a="pos")
    weights, rest = terms.T @ dual, dense.T @ dual
    step = np.abs(weights).max() / 127
    return Model(
        np.rint(weights / step).astype(np.int8),
        step,
        rest[:-1],
        rest[-1] + aims.mean(),
        *_ceiling(np.stack(all_signs), labels),
    )


def _ceiling(signs: Floats, labels: Floats) -> tuple[Floats, float]:
    weights, _ = nnls(np.column_stack([-signs, np.ones(len(signs))]), labels)
    return weights[:-1], weights[-1] + _HEADROOM


def held_out_models(examples: Sequence[Example], folds: int = 10) -> dict[str, Model]:
    """Return for each repository a model that saw nothing of it."""
    repos = sorted({example.repo for example in examples})
    np.random.default_rng(0).shuffle(repos)
    models: dict[str, Model] = {}
    for fold in range(min(folds, len(repos))):
        held = repos[fold::folds]
        models |= dict.fromkeys(held, fit([each for each in examples if each.repo not in held]))
    return models


def train(corpus: Path, labels: Iterable[Path], weights: Path) -> None:
    model = fit([example for file in labels for example in read_examples(corpus, file)])
    np.savez_compressed(weights, **model._asdict())


if __name__ == "__main__":
    train(Path(sys.argv[1]), map(Path, sys.argv[2:]), estimate.WEIGHTS)
