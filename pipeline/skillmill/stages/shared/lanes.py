"""The LLM's calls are made in a few lanes, each with its share of the run's limits."""

from dataclasses import replace

from skillmill.core.settings import LLM
from skillmill.engine.run import Run
from skillmill.models.llm.client import Client
from skillmill.warehouse.replies import Replies

_MOST = 8


def count(partitions: int, llm: LLM | None) -> int:
    """Return how many lanes a cluster uses. Each must be left a whole request of each limit."""
    limits = (llm.concurrency, llm.requests_per_minute, 1 if llm.batch else None) if llm else ()
    return min(_MOST, partitions, *filter(None, limits))


def store(run: Run, lane: int) -> Replies:
    return Replies(run.layout, lane=lane)


def client(run: Run, lane: int) -> Client:
    llm = run.settings.llm
    assert llm
    share = replace(
        llm,
        concurrency=llm.concurrency // run.lanes,
        requests_per_minute=llm.requests_per_minute and llm.requests_per_minute // run.lanes,
        budget_tokens=llm.budget_tokens and llm.budget_tokens // run.lanes,
    )
    return Client(share, store(run, lane))
