"""What a build would spend on an LLM. It runs as far as the judge, and asks nothing."""

import functools
from dataclasses import replace
from typing import Any, NamedTuple

from skillmill.build.driver import as_stock, start_build
from skillmill.core import progress
from skillmill.core.config import Config
from skillmill.core.prices import Price
from skillmill.core.settings import JUDGES
from skillmill.engine import tasks
from skillmill.engine.run import Run
from skillmill.engine.runners import execute
from skillmill.engine.steps import Each
from skillmill.engine.transforms import apply
from skillmill.models.llm.messages import Estimate
from skillmill.models.llm.store import note_name
from skillmill.stages import transforms
from skillmill.stages.judge.steps import check_judge, count_calls
from skillmill.stages.shared import spending
from skillmill.warehouse.replies import Replies

_BATCH_SHARE = 0.5


class Cost(NamedTuple):
    step: str
    """A judge, or `dedup`."""
    calls: int
    prompt_tokens: int
    cacheable_tokens: int
    reply_tokens: int
    tokens: int
    dollars: float | None
    most_dollars: float | None
    """If nothing is cached, and every reply takes its whole limit."""


def estimate(config: Config, price: Price | None) -> list[Cost]:
    """Return a row for each judge, and one for dedup. The endpoint is never reached."""
    llm = config.settings.llm
    assert llm
    check_judge(replace(config.settings, judge="llm"))
    offline = replace(config.settings, llm=None, judge="embedded")
    with start_build(**vars(replace(config, settings=offline))) as started:
        # With the model's name, the replies that are cached can be left out.
        model = llm.model or Replies(started.layout).note(note_name(llm)) or "unnamed"
        settings = replace(started.settings, llm=replace(llm, model=model))
        with as_stock(replace(started, settings=settings, estimating=True)) as run:
            execute(run, functools.partial(_up_to_the_judge, run))
        totals = {step: spending.total(run.layout, step) for step in (*JUDGES, "dedup")}
    progress.note(f"For {run.found:,} SKILL.md files. A build pays for one judge, and for dedup.")
    return [
        _cost(step, total, price, llm.batch and step in JUDGES) for step, total in totals.items()
    ]


def _up_to_the_judge(run: Run, rows: Any) -> None:
    for stage in (transforms.ParseSkills, transforms.FilterSkills, transforms.DeduplicateSkills):
        rows = rows | stage(run)
    judges = [name for name, entry in JUDGES.items() if entry.asks_llm]
    count = Each("judge: count calls", functools.partial(count_calls, judges=judges))
    apply(run, tasks.plan([count], run.partitions, hands_on_rows=False), rows)


def _cost(step: str, total: Estimate, price: Price | None, batched: bool) -> Cost:
    read, cacheable, written = total.prompt_tokens, total.prefix_tokens, total.likely_reply_tokens
    dollars = most = None
    if price:
        share = _BATCH_SHARE if batched else 1
        dollars = round(share * price.of(read, written, cacheable), 4)
        most = round(share * price.of(read, total.reply_tokens), 4)
    return Cost(step, total.calls, read, cacheable, written, read + written, dollars, most)
