"""The judge's steps. Each cluster's members are judged in rank order until one passes the gate."""

from collections.abc import Callable, Sequence

import polars as pl

from skillmill.core.errors import UsageError
from skillmill.core.settings import Settings, chosen_judge
from skillmill.engine.rows import releasable, update
from skillmill.engine.run import Run
from skillmill.rules.judge import embedded
from skillmill.rules.judge.models import load_weights, weights_digest
from skillmill.rules.judge.verdicts import Unjudged, Verdict, columns

Outcomes = Sequence[Verdict | Unjudged]


def check_judge(settings: Settings) -> str:
    """Refuse what would fail once work is under way, and return the digest of the weights."""
    if settings.llm and chosen_judge(settings) != "embedded":
        from skillmill.rules.judge.prompt import SMALLEST_CONTEXT

        if settings.llm.context_tokens < SMALLEST_CONTEXT:
            raise UsageError(f"the LLM judge needs a context of {SMALLEST_CONTEXT} tokens or more")
    if settings.judge_weights is not None:
        load_weights(settings.judge_weights)
    return weights_digest(settings.judge_weights)


def judge_embedded(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """Judge a batch of whole clusters. With an LLM to follow, only fill the cache for it."""
    judged = _walk(run, rows, lambda members: embedded.judge_rows(run, members))
    return judged if chosen_judge(run.settings) == "embedded" else rows


def judge_with_llm(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """Judge every cluster, on one worker so that the limits on calls hold for the whole run."""
    from skillmill.rules.judge.llm import LLMJudge

    llm = LLMJudge(run)
    ask_always = chosen_judge(run.settings) == "llm"

    def judge(members: pl.DataFrame) -> Outcomes:
        static = embedded.judge_rows(run, members)
        # No reply could release a skill that the static checks withhold, so none is paid for.
        asked = [not each.withheld and (ask_always or each.doubtful) for each in static]
        priors = [each for each, ask in zip(static, asked, strict=True) if ask]
        reviews = iter(llm.review(members.filter(pl.Series(asked)), priors))
        return [next(reviews) if ask else each for each, ask in zip(static, asked, strict=True)]

    return _walk(run, rows, judge)


def _walk(run: Run, rows: pl.DataFrame, judge: Callable[[pl.DataFrame], Outcomes]) -> pl.DataFrame:
    waiting = (
        rows.filter(releasable(run.settings.license_policy))
        .select("skill_id", "cluster_id", "rank", "content_hash", "name", "shard")
        .sort("cluster_id", "rank", "skill_id")
        .unique(["cluster_id", "content_hash"], keep="first", maintain_order=True)
    )
    changes = []
    while not waiting.is_empty():
        first = waiting["cluster_id"].is_first_distinct()
        members = waiting.filter(first)
        # A judge that could not judge one member would be paid to fail on its copies too.
        still_open = []
        for member, outcome in zip(members.to_dicts(), judge(members), strict=True):
            changes.append({"skill_id": member["skill_id"], **columns(outcome)})
            if isinstance(outcome, Verdict) and outcome.withheld:
                still_open.append(member["cluster_id"])
        waiting = waiting.filter(~first & pl.col("cluster_id").is_in(still_open))
    return update(rows, changes)
