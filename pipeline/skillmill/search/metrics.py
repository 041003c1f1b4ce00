"""Retrieval measures for one ranking, and intervals over many."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

DEPTH = 10
_RESAMPLES = 10_000

Scores = Mapping[str, float]


class Figure(NamedTuple):
    """A mean over queries, with its 95% bootstrap interval."""

    system: str
    metric: str
    value: float
    low: float
    high: float
    queries: int


def measure(hits: Sequence[bool], relevant: int) -> Scores:
    """Score a ranking, given which places found a relevant skill that no earlier place had."""
    ranks = [rank for rank, hit in enumerate(hits[:DEPTH], 1) if hit]
    ideal = range(1, min(relevant, DEPTH) + 1)
    return {
        "hit@1": float(1 in ranks),
        "recall@10": len(ranks) / relevant,
        "mrr@10": 1 / ranks[0] if ranks else 0.0,
        "ndcg@10": _gain(ranks) / _gain(ideal),
    }


def compare(systems: Mapping[str, Sequence[Scores]]) -> list[Figure]:
    """Summarise a baseline and a system on the same queries, then their paired `difference`."""
    baseline, system = systems.values()
    difference = [
        {metric: ours[metric] - theirs[metric] for metric in ours}
        for theirs, ours in zip(baseline, system, strict=True)
    ]
    return [
        Figure(name, metric, *_interval([each[metric] for each in scores]), len(scores))
        for name, scores in {**systems, "difference": difference}.items()
        for metric in scores[0]
    ]


def _gain(ranks: Sequence[int]) -> float:
    return sum(1 / math.log2(rank + 1) for rank in ranks)


def _interval(values: Sequence[float]) -> tuple[float, float, float]:
    # Resampling the distinct values keeps memory small however many queries there are.
    distinct, counts = np.unique(values, return_counts=True)
    draws = np.random.default_rng(0).multinomial(len(values), counts / len(values), _RESAMPLES)
    low, high = np.quantile(draws @ distinct / len(values), [0.025, 0.975])
    return round(float(np.mean(values)), 4), round(float(low), 4), round(float(high), 4)
