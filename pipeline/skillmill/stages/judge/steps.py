"""The judge's steps. Each cluster's members are judged in rank order until one passes the gate."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, cast

import polars as pl

from skillmill.core import progress
from skillmill.core.errors import UsageError
from skillmill.core.settings import Settings, asks_llm, chosen_judge, own_judge
from skillmill.engine.rows import ALIVE, HOME, by_piece, from_dicts, releasable, update
from skillmill.engine.run import Run
from skillmill.engine.steps import Gather, Sending, Sent, Shuffle, in_batches
from skillmill.models.encoders import default_encoder
from skillmill.models.llm.batches import Batches
from skillmill.models.llm.client import Client
from skillmill.models.llm.messages import Estimate
from skillmill.rules.judge.judges import ASKING, Tools, Unjudged, Verdict, open_judge
from skillmill.rules.judge.scans import Scan
from skillmill.rules.judge.weights import load_weights, weights_digest
from skillmill.stages.judge import plugins
from skillmill.stages.judge.cached import CachedJudge, CachedScans
from skillmill.stages.shared import lanes, spending
from skillmill.stages.shared.embeddings import embed_texts
from skillmill.stages.shared.results import BATCH, per_piece
from skillmill.stages.shared.weights import read_weights
from skillmill.warehouse import lock
from skillmill.warehouse.buckets import Span
from skillmill.warehouse.replies import Replies

Outcomes = Sequence[Verdict | Unjudged]
Judging = Callable[[pl.DataFrame], Outcomes]

_SKILLS_PER_CALL_IN_FLIGHT = 16
_RULED = ("pardoned_risk", "ruled_category")
_PLACE = ("repo", "path", "shard", "piece", "home")


def check_judge(settings: Settings) -> str:
    """Refuse what would fail once work is under way, and return the digest of the weights."""
    weights = read_weights(settings.judge_weights)
    if weights is not None:
        try:
            load_weights(weights)
        except ValueError as error:
            problem = "does not hold weights from `skillmill train judge`"
            raise UsageError(f"{settings.judge_weights} {problem}: {error}") from None
    # Naming a model keeps the client from asking the endpoint for one.
    client = Client(replace(settings.llm, model="unnamed")) if settings.llm else None
    open_judge(chosen_judge(settings), Tools(weights, client=client))
    return weights_digest(weights)


def judge_embedded(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """Judge a batch of whole clusters. With an LLM to follow, only cache what it builds on."""
    if asks_llm(run.settings):
        _in_rank_order(
            _waiting(run, rows), run.settings, functools.partial(_judge, run, "embedded")
        )
        return rows
    judge: Judging = functools.partial(_judge, run, chosen_judge(run.settings))
    if own := own_judge(run.settings):
        judge = functools.partial(plugins.revised, run, own, judge)
    return update(rows, _in_rank_order(_waiting(run, rows), run.settings, judge))


def send_to_lanes(run: Run, *, rows: pl.DataFrame) -> Sending:
    yield Sent("waiting", _waiting(run, rows), HOME % run.lanes)


def collect_earlier_batches(run: Run) -> None:
    """These are paid for, so even a build that submits no batch waits for them."""
    client = lanes.client(run, 0)
    with client.connect() as endpoint:
        Batches(client, lanes.store(run, 0), endpoint, _count_a_reply).collect_earlier()


def judge_with_llm(run: Run, *, waiting: pl.DataFrame) -> Sending:
    """Judge the clusters of one lane."""
    lane = waiting["home"][0] % run.lanes if len(waiting) else 0
    name, client = chosen_judge(run.settings), lanes.client(run, lane)

    def judges(members: pl.DataFrame) -> Iterator[CachedJudge]:
        return (_open(run, name, piece, client) for piece in by_piece(members))

    def while_wanted(piece: pl.DataFrame) -> Outcomes:
        # This one task may go on paying for hours after its build was stopped.
        lock.confirm(run.layout, run.owner)
        return _open(run, name, piece, client).on_rows()

    def announced(members: pl.DataFrame) -> Outcomes:
        if (cost := sum((judge.estimate() for judge in judges(members)), Estimate())).calls:
            progress.note(f"judging with {client.model}: {cost}")
            progress.queue(ASKING, cost.calls)
            progress.expect(ASKING)
        if client.llm.batch:
            with client.connect() as endpoint:
                batches = Batches(client, lanes.store(run, lane), endpoint, _count_a_reply)
                batches.answer(lambda: (some for one in judges(members) for some in one.requests()))
        return per_piece(members, while_wanted)

    changes = from_dicts(
        _in_rank_order(waiting.sort("cluster_id", "rank", "skill_id"), run.settings, announced)
    ).drop("home")
    yield Sent("verdicts", changes.join(waiting["skill_id", "home"], on="skill_id"), HOME)


def record_verdicts(run: Run, *, rows: pl.DataFrame, verdicts: pl.DataFrame) -> Sending:
    yield Sent("rows", rows.update(verdicts, on="skill_id"))


BY_LLM = (
    Shuffle("judge: fill the LLM's lanes", send_to_lanes),
    Gather("judge: collect earlier batches", collect_earlier_batches, pooled=False),
    Shuffle("judge: LLM judge", judge_with_llm, pooled=False),
    Shuffle("judge: record verdicts", record_verdicts, in_batches),
)


def count_calls(run: Run, rows: pl.DataFrame, judges: Sequence[str]) -> pl.DataFrame:
    """Note what each of these judges would ask, if it passed the skills that the scan passes."""
    assert run.settings.llm
    client = Client(run.settings.llm, Replies(run.layout))

    def counted(members: pl.DataFrame) -> Outcomes:
        outcomes = _judge(run, "embedded", members)
        for name, piece in itertools.product(judges, by_piece(members)):
            for requests in _open(run, name, piece, client).requests():
                spending.note(run.layout, name, client, requests)
        return outcomes

    _in_rank_order(_waiting(run, rows), run.settings, counted)
    return rows


def count_likely_calls(run: Run, *, leaders: pl.DataFrame) -> None:
    """Count the calls for the skills that lead their clusters while dedup is still under way."""
    count_calls(run, leaders, [chosen_judge(run.settings)])


def announce_likely_calls(run: Run) -> None:
    if (cost := spending.total(run.layout, chosen_judge(run.settings))).calls:
        progress.note(f"After dedup, the judge is likely to take {cost}")


def scan_the_rest(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """Give an exact copy its twin's risk, and scan the others if asked. No outcome changes."""
    # A cluster has at most one scan of the same files, and a row with no cluster has none.
    rows = rows.with_columns(pl.col("risk", "safety").max().over("cluster_id", "content_hash"))
    if run.settings.scan != "all":
        return rows
    rest = rows.filter(pl.col("risk").is_null())
    scans = zip(rest["skill_id"], _scan(run, rest), strict=True)
    return update(rows, ({"skill_id": key, **_scan_columns(scan)} for key, scan in scans))


def hold_to_the_scan(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """Drop what the scan drops, though a step of the user's own has passed it."""
    if run.stock:
        return rows
    passed, changes = rows.filter(ALIVE & pl.col("judge").is_not_null()), []
    scans = _scan(run, passed)
    for (key, pardon), scan in zip(passed["skill_id", "pardoned_risk"].rows(), scans, strict=True):
        if scan and (drop := scan.withheld_at("suspect", pardon)):
            verdict = _scan_columns(scan) | {"flags": scan.flags, "stage": "judge"}
            changes.append({"skill_id": key, **verdict, **drop._asdict()})
    return update(rows, changes)


def _judge(run: Run, name: str, rows: pl.DataFrame) -> Outcomes:
    return per_piece(rows, lambda piece: _open(run, name, piece).on_rows())


def _scan(run: Run, rows: pl.DataFrame) -> list[Scan | None]:
    return per_piece(rows, lambda piece: CachedScans(run.layout, piece).on_rows())


def _count_a_reply() -> None:
    progress.advance(ASKING)


def _open(run: Run, name: str, piece: pl.DataFrame, client: Client | None = None) -> CachedJudge:
    span = Span.of_rows(piece)
    tools = Tools(
        weights=read_weights(run.settings.judge_weights),
        embed=lambda summaries: embed_texts(run.layout, span, summaries, default_encoder()),
        scan=CachedScans(run.layout, piece).on_skills,
        client=client,
        prose_tokens=run.settings.judge_reading,
    )
    embedded = CachedJudge(run.layout, piece, open_judge("embedded", tools))
    tools = replace(tools, embedded=lambda skills: cast(list[Verdict], embedded.on_skills(skills)))
    batch = _SKILLS_PER_CALL_IN_FLIGHT * client.llm.concurrency if client else BATCH
    return CachedJudge(run.layout, piece, open_judge(name, tools), batch)


def _waiting(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """Return what a judge needs of the members that it may come to."""
    return (
        rows.filter(releasable(run.settings.license_policy))
        .select("skill_id", "cluster_id", "rank", "content_hash", "name", *_PLACE, *_RULED)
        .sort("cluster_id", "rank", "skill_id")
        .unique(["cluster_id", "content_hash"], keep="first", maintain_order=True)
    )


def _in_rank_order(
    waiting: pl.DataFrame, settings: Settings, judge: Judging
) -> list[dict[str, Any]]:
    """Return the changes to the rows. Each cluster's members must be in order."""
    changes = []
    while not waiting.is_empty():
        first = waiting["cluster_id"].is_first_distinct()
        members = waiting.filter(first)
        # A judge that could not judge one member would be paid to fail on its copies too.
        still_open = []
        for member, outcome in zip(members.to_dicts(), judge(members), strict=True):
            values = _columns(outcome, member, settings)
            changes.append({"skill_id": member["skill_id"], **values})
            if isinstance(outcome, Verdict) and "stage" in values:
                still_open.append(member["cluster_id"])
        waiting = waiting.filter(~first & pl.col("cluster_id").is_in(still_open))
    return changes


def _columns(
    outcome: Verdict | Unjudged, row: dict[str, Any], settings: Settings
) -> dict[str, Any]:
    """Return what an outcome sets on its skill's row. A pardon leaves the evidence as it is."""
    if isinstance(outcome, Unjudged):
        failure = {"stage": "judge", "reason": "unjudged", "detail": outcome.cause}
        return _scan_columns(outcome.scan) | failure
    values = _scan_columns(outcome) | {
        "judge": outcome.judge,
        "category": row["ruled_category"] or outcome.category,
        "tags": outcome.tags,
        "utility": outcome.utility,
        "robustness": outcome.robustness,
        "flags": outcome.flags,
        "unread_files": outcome.unread_files,
    }
    drop = outcome.withheld_at(settings.max_risk, row["pardoned_risk"], settings.min_safety)
    return values | {"stage": "judge", **drop._asdict()} if drop else values


def _scan_columns(scan: Scan | None) -> dict[str, Any]:
    if scan is None:
        return {}
    findings = [finding._asdict() for finding in scan.findings]
    return {"risk": scan.risk, "safety": scan.safety, "findings": findings}
