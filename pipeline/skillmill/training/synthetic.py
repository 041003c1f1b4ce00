"""Training examples from the corpus: a task for each skill, and skills that only seem to fit."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from skillmill.core import progress
from skillmill.core.records import digest
from skillmill.index.terms import count_terms
from skillmill.models.llm.client import Client
from skillmill.models.llm.messages import FENCE_RULE, Reply, Request, chat, fence
from skillmill.search.catalog import Entry
from skillmill.search.searcher import Searcher, catalog_of

NEGATIVES = 5
_MINED = 20
_HELD_OUT_ONE_IN = 5
_TASK_CHARS = range(60, 400)
_LLM_TASK_CHARS = 2000
_SHOWN_CHARS = 3000

_NOT_PROSE = re.compile(r"(?ms)^\s*(```|~~~).*?(?:^\s*\1|\Z)|^[ \t]*[#|<][^\n]*")
_MARKUP = re.compile(r"(?m)^\s*(?:[-*+>]|\d+[.)])\s+|[*`]|\]\([^)\s]*\)|\[")
_SYSTEM = (
    "You write test tasks for a search engine over agent skills. Given a skill, write one "
    "realistic request that a user might give an agent, which this skill would help to carry out. "
    "Describe the situation, the inputs and the result wanted, in two to five sentences and in the "
    f"skill's language. Do not name the skill or reuse its phrases. {FENCE_RULE}"
)
_SCHEMA = {
    "type": "object",
    "properties": {"task": {"type": "string", "minLength": 1}},
    "required": ["task"],
    "additionalProperties": False,
}


@dataclass(frozen=True)
class Example:
    task: str
    skill: Entry
    negatives: tuple[Entry, ...]
    """The best-ranked other skills that are not too like `skill` to count as wrong."""


def make_examples(
    searcher: Searcher, limit: int, client: Client | None = None
) -> tuple[list[Example], list[Example]]:
    """Return examples to train on and examples held out, for at most `limit` skills in all.

    No held-out skill, nor any of its name, appears in training, even as a negative.
    """
    catalog = catalog_of(searcher)
    skills = sorted(catalog.entries, key=lambda entry: digest("sample", entry.skill_id))[:limit]
    bodies = catalog.bodies([skill.skill_id for skill in skills])
    if client:
        tasks = _written_tasks(client, skills, bodies)
    else:
        tasks = [derived_task(*each) for each in zip(skills, bodies, strict=True)]

    training: list[Example] = []
    held_out: list[Example] = []
    progress.expect("mining negatives", len(skills))
    for skill, task in zip(skills, tasks, strict=True):
        if task and (negatives := _negatives(searcher, task, skill)):
            (held_out if _is_held_out(skill) else training).append(Example(task, skill, negatives))
        progress.advance("mining negatives")
    return training, held_out


def derived_task(skill: Entry, body: str) -> str | None:
    """Take a paragraph of the body that is on the description's subject, in other words."""
    described = count_terms(skill.summary).keys()
    for paragraph in _NOT_PROSE.sub("\n", body.replace("\r\n", "\n")).split("\n\n"):
        text = plain(paragraph)[: _TASK_CHARS.stop - 1]
        terms = count_terms(text).keys()
        if len(text) in _TASK_CHARS and 2 <= len(terms & described) <= len(terms) / 2:
            return text
    return None


def plain(markdown: str) -> str:
    return " ".join(_MARKUP.sub("", markdown).split())


def _written_tasks(
    client: Client, skills: Sequence[Entry], bodies: Sequence[str]
) -> list[str | None]:
    texts = (f"{s.name}\n{s.description}\n\n{b}" for s, b in zip(skills, bodies, strict=True))
    requests = [Request(chat(_SYSTEM, fence(text[:_SHOWN_CHARS])), _SCHEMA, 300) for text in texts]
    estimate = client.estimate(requests)
    progress.note(f"asking {client.model} for tasks: {estimate}")
    progress.expect("writing tasks", estimate.calls)
    answers = client.ask_all(requests, lambda: progress.advance("writing tasks"))
    written = (answer.value["task"] if isinstance(answer, Reply) else "" for answer in answers)
    tasks = [text[:_LLM_TASK_CHARS] if count_terms(text) else None for text in written]
    if failed := tasks.count(None):
        progress.note(f"{failed} of {len(tasks)} skills got no usable task, and are left out")
    return tasks


def _negatives(searcher: Searcher, task: str, skill: Entry) -> tuple[Entry, ...]:
    own = count_terms(skill.summary).keys()
    negatives = []
    for match in searcher.search(task, _MINED):
        other = Entry._make(getattr(match, field) for field in Entry._fields)
        terms = count_terms(other.summary).keys()
        # A corpus has many skills for one job. Pushing those apart would teach noise.
        alike = _same_name(skill, other) or len(own & terms) > len(own | terms) / 3
        if not alike and (_is_held_out(skill) or not _is_held_out(other)):
            negatives.append(other)
    return tuple(negatives[:NEGATIVES])


def _same_name(one: Entry, other: Entry) -> bool:
    return count_terms(one.name).keys() == count_terms(other.name).keys()


def _is_held_out(skill: Entry) -> bool:
    return int(digest(*map(str, sorted(count_terms(skill.name)))), 16) % _HELD_OUT_ONE_IN == 0
