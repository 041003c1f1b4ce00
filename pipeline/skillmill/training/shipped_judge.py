"""`python -m skillmill.training.shipped_judge CORPUS LABELS EXTRA ASIDE` rewrites the weights.

The models are fitted afresh to LABELS and EXTRA, and measured on ASIDE. CORPUS holds each labelled
skill at REPO/PATH.
"""

import random
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from skillmill.core.rubric import CATEGORIES
from skillmill.rules.judge.features import Features, Floats, block_of
from skillmill.rules.judge.models import REACH, TARGETS, Model, Neighbours, Target, Vocabulary
from skillmill.rules.judge.weights import SHIPPED, Accuracy, encode_weights
from skillmill.training.fitting import RECIPES, Example, fitter, scores_of
from skillmill.training.judge import agreement
from skillmill.training.labels import Label, Texts, examples, read_labels, texts_in_folder

_MOST_TERMS = {"category": 120_000, "utility": 120_000, "robustness": 40_000}
_MEANINGS, _SHAPES = 2_000, 500
"""How many anchors a model has of each kind."""
_STRETCH = {"category": 1.0, "utility": 1.1, "robustness": 1.4}
"""Regression pulls scores to the mean, where rounding would leave few distinct values."""
_STUFFED = 1_500
_LEADS = ("", "", "Keywords: ", "Tags: ", "Topics: ", "Related: ")


def main(corpus: Path, file: Path, extra: Path, aside: Path) -> None:
    labels, unseen = [*read_labels(file), *read_labels(extra, extra=True)], [*read_labels(aside)]
    texts = texts_in_folder(corpus, [*labels, *unseen])
    known = [*examples(labels, texts, None), *stuffed_examples(labels, texts)]
    tried, weights, accuracy = examples(unseen, texts, None), {}, {}
    for target in TARGETS:
        weights[target] = fit_afresh(target, [each for each in known if target in each.labels])
        own = [each for each in tried if target in each.labels]
        figure = agreement(target, own, scores_of(weights[target], own))
        accuracy[target] = Accuracy(figure or 0, len(own))
    SHIPPED.write_bytes(encode_weights(weights, accuracy))


def stuffed_examples(labels: Sequence[Label], texts: Texts) -> Iterator[Example]:
    """Teach that padding earns nothing. Among real descriptions, longer is nearly always better."""
    rng = random.Random(0)
    rated = [one for one in labels if "utility" in one.values and (one.repo, one.path) in texts]
    chosen, padded = rng.sample(rated, min(_STUFFED, len(rated))), {}
    for label in chosen:
        name, description, body = texts[label.repo, label.path]
        padded[label.repo, label.path] = name, f"{description} {_keywords(body, rng)}", body
    for example in examples(chosen, padded, None):
        yield replace(example, labels={"utility": example.labels["utility"]}, extra=True)


def _keywords(body: str, rng: random.Random) -> str:
    common = [word for word, _ in Counter(re.findall(r"[^\W\d_]{4,}", body)).most_common(80)]
    words = rng.sample(common, min(len(common), rng.randint(8, 50)))
    return rng.choice(_LEADS) + rng.choice((", ", ", ", " ", " | ", "; ")).join(words)


def fit_afresh(target: Target, known: Sequence[Example]) -> Model:
    recipe, width = RECIPES[target], len(CATEGORIES) if target == "category" else 1
    vocabulary = _vocabulary(target, [example.features for example in known])
    shuffled = random.Random(0).sample(known, len(known))
    embeddings = np.stack([example.embedding for example in shuffled])
    shapes = np.stack([example.features.shape for example in shuffled])
    spread = embeddings.std(axis=0).mean()
    meaning = _neighbours(embeddings, spread, slice(None), 0.8, _MEANINGS)
    anchors = _SHAPES if recipe.shape else 0
    shape = _neighbours(shapes, shapes.std(axis=0), recipe.measures, 0.5, anchors)
    mean = np.mean([example.labels[target] for example in known]) if width == 1 else 0

    def zeros(rows: Any) -> Floats:
        return np.zeros((len(rows), width), np.float32)

    blank = Model(
        vocabulary,
        zeros(vocabulary.terms),
        meaning,
        zeros(meaning.anchors),
        shape,
        zeros(shape.anchors),
        np.full(width, mean, np.float32),
    )
    model, stretch = fitter(target, recipe, blank)(known), _STRETCH[target]
    return replace(
        model,
        term_weights=stretch * model.term_weights,
        meaning_weights=stretch * model.meaning_weights,
        shape_weights=stretch * model.shape_weights,
    )


def _vocabulary(target: Target, skills: Sequence[Features]) -> Vocabulary:
    terms, seen_in = np.unique(np.concatenate([each.terms for each in skills]), return_counts=True)
    seen_in[np.take(RECIPES[target].blocks, block_of(terms)) == 0] = 0
    commonest = np.argsort(-seen_in, kind="stable")[: _MOST_TERMS[target]]
    kept = np.sort(commonest[seen_in[commonest] >= 3])
    return Vocabulary(terms[kept], (1 + np.log(len(skills) / seen_in[kept])).astype(np.float32))


def _neighbours(
    points: Floats, spread: Any, used: slice, sharpness: float, most: int
) -> Neighbours:
    """Place points so that they reach the edge at four standard deviations."""
    unit = REACH / 4
    scale = np.zeros(points.shape[1], np.float32)
    scale[used] = np.broadcast_to(unit / (spread + 1e-4), scale.shape)[used]
    decay = np.array(sharpness / unit**2 / np.count_nonzero(scale), np.float32)
    empty = Neighbours(points.mean(axis=0), scale, points[:0], decay)
    return replace(empty, anchors=empty.place(points[:most]))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
