"""How far two sets of categories and scores agree."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import spearmanr

from skillmill.core.labels import TARGETS, Place, Values

_RESAMPLES = 2_000


class Pair(NamedTuple):
    repo: str
    path: str
    target: str
    expected: Any
    given: Any


class Agreement(NamedTuple):
    """A figure is None where it has no meaning: for the category, or when all values are alike."""

    target: str
    skills: int
    agreement: float
    within_one: float | None
    kappa: float | None
    kappa_low: float | None
    kappa_high: float | None
    spearman: float | None
    bias: float | None
    confusions: list[dict[str, Any]]
    """The commonest first."""


def paired(expected: Mapping[Place, Values], given: Mapping[Place, Values]) -> list[Pair]:
    return [
        Pair(*place, target, value, values[target])
        for place, values in given.items()
        for target, value in expected.get(place, {}).items()
    ]


def agreements(pairs: Sequence[Pair]) -> Iterator[Agreement]:
    for target in TARGETS:
        if own := [(pair.expected, pair.given) for pair in pairs if pair.target == target]:
            yield _agreement(target, own)


def _agreement(target: str, pairs: Sequence[tuple[Any, Any]]) -> Agreement:
    expected, given = np.array(pairs).T
    ordered = target != "category"
    varied = len(set(expected)) > 1 and len(set(given)) > 1
    confused = Counter(sorted(pair for pair in pairs if pair[0] != pair[1])).most_common()
    return Agreement(
        target,
        len(pairs),
        _rounded(np.mean(expected == given)),
        _rounded(np.mean(abs(given - expected) <= 1)) if ordered else None,
        *_kappa(expected, given, ordered),
        _rounded(spearmanr(expected, given)[0]) if ordered and varied else None,
        _rounded(np.mean(given - expected)) if ordered else None,
        [{"expected": a, "given": b, "skills": count} for (a, b), count in confused],
    )


def _kappa(
    expected: NDArray[Any], given: NDArray[Any], ordered: bool
) -> tuple[float | None, float | None, float | None]:
    """Cohen's kappa, with a 95% bootstrap interval. A miss of a score counts by its square."""
    values, positions = np.unique([expected, given], return_inverse=True)
    if len(values) == 1:
        return None, None, None
    table = np.zeros((len(values), len(values)))
    np.add.at(table, tuple(positions.reshape(2, -1)), 1)
    cost = np.subtract.outer(values, values) ** 2 if ordered else 1 - np.eye(len(values))
    count = len(expected)
    draws = np.random.default_rng(0).multinomial(count, table.ravel() / count, _RESAMPLES)
    tables = np.concatenate([[table], draws.reshape(-1, *table.shape)])
    by_chance = np.einsum("ti,tj,ij->t", tables.sum(2), tables.sum(1), cost) / count
    kappas = 1 - (tables * cost).sum((1, 2))[by_chance > 0] / by_chance[by_chance > 0]
    low, high = np.quantile(kappas, [0.025, 0.975])
    return _rounded(kappas[0]), _rounded(low), _rounded(high)


def _rounded(figure: Any) -> float:
    return round(float(figure), 3) + 0.0  # never -0.0
