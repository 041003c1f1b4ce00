"""From a ranking to the few skills worth an agent's context: often two or three, sometimes none."""

import functools

import numpy as np

from skillmill.embed.encoders import Encoder
from skillmill.match.catalog import Catalog
from skillmill.match.lexical import Lexicon
from skillmill.match.passages import PASSAGE_TOKENS
from skillmill.match.ranking import Ranking
from skillmill.settings import LLM

MOST = 3
"""SkillsBench found that two or three skills help far more than four or more."""
DEPTH = 20

_READ_BY_LLM = 8
_FITS = 0.35
_SAME_JOB = 0.75
_NEW_GROUND = 0.3
_CONTENDER = 0.6

_UNRELATED = (
    "Prune the apple trees before the buds open.",
    "Add an index to the orders table.",
    "Draft a letter to the landlord about the deposit.",
    "Compute the orbit of a small satellite.",
    "Mix the vocals louder in the second chorus.",
    "Reconcile the bank statement for March.",
)


class Selector:
    def __init__(
        self, catalog: Catalog, lexicon: Lexicon, encoder: Encoder, llm: LLM | None
    ) -> None:
        self._catalog = catalog
        self._lexicon = lexicon
        self._encoder = encoder
        self._chooser = None
        if llm:
            # The HTTP client is slow to import, and most searches have no use for it.
            from skillmill.match.choosing import Chooser

            self._chooser = Chooser(llm, catalog)

    def choose(self, task: str, ranking: Ranking, budget: int) -> list[int]:
        """Return places in the ranking."""
        skills = [self._catalog.entries[row] for row in ranking.rows[:DEPTH]]
        affordable = [place for place, skill in enumerate(skills) if skill.tokens <= budget]
        if not affordable:
            return []
        if self._chooser is None:
            return self._by_rule(ranking, affordable, budget)
        shown = affordable[:_READ_BY_LLM]
        chosen: list[int] = []
        for pick in self._chooser.choose(task, [skills[place] for place in shown], MOST, budget):
            # The model is told the limits, and is not trusted to keep them.
            if self._has_room(ranking, chosen, shown[pick], budget):
                chosen.append(shown[pick])
        return chosen

    def _by_rule(self, ranking: Ranking, places: list[int], budget: int) -> list[int]:
        """Take each skill that fits the task and answers a part of it that none before it did."""
        coverage = self._lexicon.coverage(ranking.terms, ranking.rows[:DEPTH])
        chosen: list[int] = []
        for place in places:
            if ranking.scores[place] < _CONTENDER * ranking.scores[0]:
                break
            if self._above_chance(ranking.similarities[place].max()) < _FITS:
                continue
            if chosen:
                likeness = (ranking.vectors[chosen] @ ranking.vectors[place]).max()
                new = np.maximum(coverage[place] - coverage[chosen].max(axis=0), 0).sum()
                if (
                    self._above_chance(likeness) > _SAME_JOB
                    or new <= _NEW_GROUND * coverage[place].sum()
                ):
                    continue
            if self._has_room(ranking, chosen, place, budget):
                chosen.append(place)
        return chosen

    def _has_room(self, ranking: Ranking, chosen: list[int], place: int, budget: int) -> bool:
        """An agent knows its skills by name, so no two may share one."""
        skills = [self._catalog.entries[row] for row in ranking.rows[[*chosen, place]]]
        return (
            len({skill.name.casefold() for skill in skills}) == len(skills) <= MOST
            and sum(skill.tokens for skill in skills) <= budget
        )

    def _above_chance(self, similarity: float) -> float:
        return (float(similarity) - self._chance) / (1 - self._chance)

    @functools.cached_property
    def _chance(self) -> float:
        """The similarity of unrelated texts, which differs widely from model to model."""
        asked = self._encoder.encode(_UNRELATED, PASSAGE_TOKENS, query=True)
        similarities = asked @ self._encoder.encode(_UNRELATED, PASSAGE_TOKENS).T
        return min(float(similarities[~np.eye(len(asked), dtype=bool)].mean()), 0.999)
