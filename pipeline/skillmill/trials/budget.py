"""What a run has spent, and whether it can afford another trial."""

from collections.abc import Iterable
from dataclasses import dataclass

from inspect_ai.model import ModelUsage

from skillmill.trials.experiment import Experiment


@dataclass
class Budget:
    experiment: Experiment
    tokens: int = 0
    dollars: float | None = None
    _dearest: float | None = None
    """The largest share of the budget that one trial has taken."""

    def __str__(self) -> str:
        return f"{self.tokens:,} tokens" + (
            "" if self.dollars is None else f", ${self.dollars:.2f}"
        )

    def cost(self, usages: Iterable[ModelUsage]) -> float | None:
        """In dollars, by the price that the user gave, or else as the provider reports it."""
        usage = sum(usages, ModelUsage())
        if not (price := self.experiment.price):
            return usage.total_cost
        return 1e-6 * (
            usage.input_tokens * price.input
            + usage.output_tokens * price.output
            + (usage.input_tokens_cache_read or 0) * price.cache_read
            + (usage.input_tokens_cache_write or 0) * price.cache_write
        )

    def spend(self, usage: ModelUsage) -> None:
        self.tokens += usage.total_tokens
        if (cost := self.cost([usage])) is not None:
            self.dollars = (self.dollars or 0) + cost

    def note_trial(self, tokens: int, dollars: float | None) -> None:
        self._dearest = max(self._dearest or 0, self._share(tokens, dollars))

    @property
    def is_spent(self) -> bool:
        return self._share(self.tokens, self.dollars) >= 1

    def covers(self, trials: int) -> bool:
        """Whether so many trials should fit, if each is as dear as the dearest so far.

        A trial that the budget cuts short is wasted, so until one has finished only one may run.
        """
        if not (self.experiment.max_cost or self.experiment.max_tokens):
            return True
        if self._dearest is None:
            return trials == 1 and not self.is_spent
        return self._share(self.tokens, self.dollars) + trials * self._dearest <= 1 + 1e-9

    def _share(self, tokens: int, dollars: float | None) -> float:
        limits = ((tokens, self.experiment.max_tokens), (dollars, self.experiment.max_cost))
        return max(((used or 0) / limit for used, limit in limits if limit), default=0)
