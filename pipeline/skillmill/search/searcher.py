"""Search and selection over one release."""

from dataclasses import dataclass
from typing import Unpack

from skillmill.core.errors import UsageError
from skillmill.core.settings import DEFAULT_BUDGET, LLM
from skillmill.search import notes, rerank, selection
from skillmill.search.catalog import Catalog, Filters, release_encoder
from skillmill.search.queries import checked_task
from skillmill.search.ranking import Ranker, Ranking
from skillmill.warehouse.reader import Warehouse, database_of


@dataclass(frozen=True, slots=True)
class Match:
    """A skill found for a task. All but `score` is as in the `skills` table, which has the rest."""

    score: float
    """Higher is better. It orders one task's results, and says nothing across tasks."""
    skill_id: str
    name: str
    description: str
    repo: str
    path: str
    license: str | None
    category: str
    quality_score: float
    tokens: int
    risk: str | None = None


class Searcher:
    """A release's indexes and models, loaded once for any number of tasks.

    `embedding_model` says where the release's model is, if that is a folder that has moved.
    `reranker` names a cross-encoder. `llm` makes the choice in `select`.

    Each method takes the filters `categories`, `licenses`, `min_quality`, `min_gain` and
    `exclude` (ids).
    """

    def __init__(
        self,
        warehouse: Warehouse,
        *,
        embedding_model: str | None = None,
        reranker: str | None = None,
        llm: LLM | None = None,
    ) -> None:
        self._database = database = database_of(warehouse)
        self._catalog = Catalog(database)
        encoder = release_encoder(database.release, embedding_model)
        self._ranker = Ranker(self._catalog, encoder)
        self._reranker = rerank.Reranker(reranker) if reranker else None
        self._selector = selection.Selector(self._catalog, self._ranker, llm)

    def search(self, task: str, k: int = 10, **filters: Unpack[Filters]) -> list[Match]:
        """Return the `k` best skills for a task of any length, however poorly they fit."""
        if k < 1:
            raise UsageError(f"k must be at least 1, not {k}")
        ranking = self._rank(checked_task(task), k, filters)
        return [self._match(ranking, place) for place in range(min(k, len(ranking.rows)))]

    def select(
        self, task: str, budget: int = DEFAULT_BUDGET, **filters: Unpack[Filters]
    ) -> list[Match]:
        """Return at most three complementary skills whose bodies fit `budget` tokens, or none."""
        if budget < 1:
            raise UsageError(f"the budget must be at least 1 token, not {budget}")
        task = checked_task(task)
        ranking = self._rank(task, selection.DEPTH, filters)
        return [self._match(ranking, at) for at in self._selector.choose(task, ranking, budget)]

    def notes(self, task: str, *, withheld: bool = True, **filters: Unpack[Filters]) -> list[str]:
        """Say, a sentence each, what to know of a task's results.

        The model may be unable to read the task, no skill may fit it, or a closer one may have
        been withheld. With `withheld` off, no dropped skill is named.
        """
        task = checked_task(task)
        mask = self._catalog.mask(filters)
        ranking = self._ranker.rank(task, selection.DEPTH, mask)
        said = notes.on_ranking(self._ranker, ranking)
        if withheld:
            # Against all that is released: a filter withholds nothing.
            ranking = ranking if mask is None else self._ranker.rank(task, 1, None)
            said += notes.on_withheld(self._database, self._catalog, self._ranker, task, ranking)
        return said

    def _rank(self, task: str, k: int, filters: Filters) -> Ranking:
        ranking = self._ranker.rank(task, k, self._catalog.mask(filters))
        if self._reranker is None or len(ranking.rows) < 2:
            return ranking
        skills = [self._catalog.entries[row] for row in ranking.rows[: rerank.DEPTH]]
        bodies = self._catalog.bodies([skill.skill_id for skill in skills])
        # The model's window holds one passage, so each skill meets the one that is nearest to it.
        nearest = ranking.similarities[: len(skills)].argmax(axis=1)
        pairs = [
            (ranking.passages[passage], rerank.skill_text(skill, body))
            for passage, skill, body in zip(nearest, skills, bodies, strict=True)
        ]
        scores = ranking.scores.copy()
        scores[: len(pairs)] = self._reranker.rescore(pairs, scores[: len(pairs)])
        return ranking.reordered(scores)

    def _match(self, ranking: Ranking, place: int) -> Match:
        score = round(float(ranking.scores[place]), 4)
        return Match(score, *self._catalog.entries[ranking.rows[place]])


def catalog_of(searcher: Searcher) -> Catalog:
    """What the package's own modules need beyond the public class."""
    return searcher._catalog
