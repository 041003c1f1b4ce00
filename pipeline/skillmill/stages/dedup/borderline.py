"""Ask the LLM about the pairs that the embedded model is unsure of."""

import polars as pl

from skillmill.core import progress
from skillmill.engine.run import Run
from skillmill.models.llm.client import Client
from skillmill.models.llm.messages import (
    FENCE_RULE,
    Failure,
    Reply,
    Request,
    chat,
    count_tokens,
    fence,
    inert,
)
from skillmill.rules.safety.credentials import redact
from skillmill.stages.shared import lanes, spending
from skillmill.warehouse import shards
from skillmill.warehouse.layout import Layout

Text = tuple[str, str, str]
"""A name, a description and a body."""

_SYSTEM = f"""\
You compare two agent skills for a curator, and name their relation.

duplicate: one is a copy, fork or revision of the other and does the same job, so that a user who \
has one gains little from the other. It may be renamed, shortened, or carry a mirror's footer.
translation: one is the other in a different language or script.
distinct: they share only a name, a topic, or a template filled with another subject, such as \
another service, language or platform.

Of each skill you see its name, its description, how its body opens, and lines that the other \
lacks. Long parts are cut short. {FENCE_RULE} Reply with JSON only."""

_SCHEMA = {
    "type": "object",
    "properties": {
        "relation": {"type": "string", "enum": ["distinct", "duplicate", "translation"]}
    },
    "required": ["relation"],
    "additionalProperties": False,
}
_REPLY_TOKENS = 32
_LIKELY_REPLY_TOKENS = 7
_FRAME_TOKENS = count_tokens(_SYSTEM) + _REPLY_TOKENS + 300
_MOST_BYTES_PER_SKILL = 6000
_PAIRS_PER_READ = 1024
_LABEL = "ask about borderline pairs"


def decide(run: Run, lane: int, a: pl.DataFrame, b: pl.DataFrame) -> list[bool | None]:
    """Say whether each row of `a` duplicates that of `b`. None leaves it to the embedded model."""
    client = lanes.client(run, lane)
    requests = _questions(client, run.layout, a, b)
    if run.estimating:
        spending.note(run.layout, "dedup", client, requests)
        return [None] * len(requests)
    if (estimate := client.estimate(requests)).calls:
        progress.note(f"Asking {client.model} about borderline duplicates: {estimate}")
        progress.queue(_LABEL, estimate.calls)
        progress.expect(_LABEL)
    answers = client.ask_all(requests, lambda: progress.advance(_LABEL))
    if failures := [answer for answer in answers if isinstance(answer, Failure)]:
        progress.warn(
            "llm_pairs_unanswered",
            f"the embedded model decided {len(failures)} of {len(answers)} borderline pairs, "
            f"for want of a usable reply ({failures[0]})",
        )
    return [
        answer.value["relation"] == "duplicate" if isinstance(answer, Reply) else None
        for answer in answers
    ]


def _questions(client: Client, layout: Layout, a: pl.DataFrame, b: pl.DataFrame) -> list[Request]:
    requests: list[Request] = []
    for sides in zip(a.iter_slices(_PAIRS_PER_READ), b.iter_slices(_PAIRS_PER_READ), strict=True):
        both = pl.concat(sides)
        read = shards.read(layout, both.unique("skill_id"), ["name", "description", "body"])
        text_of = {row[0]: row[1:] for row in read.iter_rows()}
        texts = ([text_of[skill_id] for skill_id in side["skill_id"]] for side in sides)
        requests += (
            question(one, other, client.llm.context_tokens)
            for one, other in zip(*texts, strict=True)
        )
    return requests


def question(a: Text, b: Text, context_tokens: int) -> Request:
    """The same request whichever text comes first, so that a pair is paid for once."""
    a, b = sorted((a, b))
    room = min(_MOST_BYTES_PER_SKILL, (context_tokens - _FRAME_TOKENS) * 3 // 2)
    user = f"Skill A:\n{fence(_excerpt(a, b, room))}\n\nSkill B:\n{fence(_excerpt(b, a, room))}"
    return Request(chat(_SYSTEM, user), _SCHEMA, _REPLY_TOKENS, _LIKELY_REPLY_TOKENS)


def _excerpt(text: Text, other: Text, room: int) -> str:
    name, description, body = text
    shared = {line.strip() for line in other[2].splitlines()}
    # A secret may span lines, so it is masked before any are left out.
    body = redact(body)
    lines = [line for line in map(str.strip, body.splitlines()) if line]
    own = [line for line in lines if line not in shared]
    return (
        f"Name: {_clip(redact(name), room // 20)}\n"
        f"Description: {_clip(redact(description), room * 3 // 20)}\n\n"
        f"The body opens:\n{_clip(body, room * 6 // 20)}\n\n"
        f"{len(own)} of its {len(lines)} lines are not in the other:\n"
    ) + _clip("\n".join(own), room // 2)


def _clip(text: str, size: int) -> str:
    return inert(text[:size]).encode()[:size].decode(errors="ignore")
