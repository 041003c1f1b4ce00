"""Skill entropy between any two labels, from one model's switches between labels and domains."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from statistics import fmean
from typing import Any

from pydantic import BaseModel

from skillmill.core.errors import UsageError


class Label(BaseModel):
    domain: str
    to_domain: dict[str, float] = {}
    """The entropy of a switch from this label to each other domain."""
    from_domain: dict[str, float] = {}


class Scale(BaseModel):
    """All that the training reward needs. It is saved beside the chains, as scale.json."""

    model: str
    labels: dict[str, Label]
    entropies: list[float] = []
    """Those of the chains that were kept."""

    def entropy(self, labels: Sequence[str]) -> float:
        """The mean over consecutive labels."""
        return round(fmean(self._switch(*pair) for pair in pairwise(labels)), 6)

    def quantile(self, entropy: float) -> float:
        """The share of the chains whose entropy is lower. One that is equal counts as half."""
        return fmean((other < entropy) + (other == entropy) / 2 for other in self.entropies)

    def _switch(self, first: str, second: str) -> float:
        before, after = self.labels[first], self.labels[second]
        if before.domain == after.domain:
            return 1
        return before.to_domain[after.domain] * after.from_domain[before.domain]


def scale_of(model: str, domains: Mapping[str, str], rows: Iterable[Mapping[str, Any]]) -> Scale:
    """`domains` has the domain of each label, and `rows` are the model's in `switching`."""
    ends = ("first_domain", "first_label", "second_domain", "second_label")
    measured = {tuple(row[end] for end in ends): row["entropy"] for row in rows}
    labels = {name: Label(domain=domain) for name, domain in domains.items()}
    for name, label in labels.items():
        for other in sorted(set(domains.values()) - {label.domain}):
            try:
                label.to_domain[other] = measured[label.domain, name, other, None]
                label.from_domain[other] = measured[other, None, label.domain, name]
            except KeyError:
                raise UsageError(
                    f"{model} has not been tried on switches between {name} and {other}: "
                    "finish `eval run` on these questions first, or name another --reference"
                ) from None
    return Scale(model=model, labels=labels)
