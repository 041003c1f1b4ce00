"""From a ranking to the few skills worth an agent's context: often two or three, sometimes none."""

import numpy as np

from skillmill.core.settings import LLM
from skillmill.search.catalog import Catalog, Mask
from skillmill.search.ranking import Ranker, Ranking

MOST = 3
"""SkillsBench found that two or three skills help far more than four or more."""
DEPTH = 20

_READ_BY_LLM = 8
_NEAR = 0.3
"""The least similarity, above chance, between a skill and some passage of the task."""
_SHARED_WORDS = 0.6
"""The least lexical score, in rarest terms, for a task that the model cannot read."""
_SAME_JOB = 0.75
"""The similarity, above chance, past which two skills do one job."""
_LEAST_NEW = 0.3
"""The share of a further skill's lexical score that the chosen ones must lack."""
_MOST_BEHIND = 4.0
"""How many points a skill may be behind the best."""


def fitting(ranker: Ranker, ranking: Ranking, near: float = _NEAR) -> Mask:
    """Mark which of the best candidates have to do with the task at all."""
    if ranker.scale.can_read(ranking.terms):
        nearest = ranking.similarities[:DEPTH].max(axis=1, initial=-1)
        return np.array([ranker.scale.above_chance(each) >= near for each in nearest], bool)
    shared = ranker.lexicon.coverage(ranking.terms, ranking.rows[:DEPTH]).sum(axis=1)
    return np.asarray(shared >= _SHARED_WORDS * ranker.lexicon.rarest)


class Selector:
    def __init__(self, catalog: Catalog, ranker: Ranker, llm: LLM | None) -> None:
        self._catalog = catalog
        self._ranker = ranker
        self._chooser = None
        if llm:
            # The HTTP client is slow to import, and most searches have no use for it.
            from skillmill.search.choosing import Chooser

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
        coverage = self._ranker.lexicon.coverage(ranking.terms, ranking.rows[:DEPTH])
        scaled = self._ranker.scale.above_chance
        fits = fitting(self._ranker, ranking)

        def adds(place: int, chosen: list[int]) -> bool:
            likeness = scaled((ranking.vectors[chosen] @ ranking.vectors[place]).max())
            new = np.maximum(coverage[place] - coverage[chosen].max(axis=0), 0).sum()
            return bool(likeness <= _SAME_JOB and new > _LEAST_NEW * coverage[place].sum())

        chosen: list[int] = []
        for place in places:
            if ranking.scores[place] < ranking.scores[0] - _MOST_BEHIND:
                break
            wanted = fits[place] and (not chosen or adds(place, chosen))
            if wanted and self._has_room(ranking, chosen, place, budget):
                chosen.append(place)
        return chosen

    def _has_room(self, ranking: Ranking, chosen: list[int], place: int, budget: int) -> bool:
        """An agent knows its skills by name, so no two may share one."""
        skills = [self._catalog.entries[row] for row in ranking.rows[[*chosen, place]]]
        return (
            len({skill.name.casefold() for skill in skills}) == len(skills) <= MOST
            and sum(skill.tokens for skill in skills) <= budget
        )
