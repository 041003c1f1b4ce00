"""Let an LLM read the candidates for a task and choose among them."""

import functools
from collections.abc import Sequence
from typing import Any

from skillmill.core.errors import RunError
from skillmill.core.settings import LLM
from skillmill.models.llm.client import Client
from skillmill.models.llm.messages import (
    FENCE_RULE,
    Failure,
    Request,
    chat,
    count_tokens,
    fence,
    inert,
    prompt_tokens,
)
from skillmill.search.catalog import Catalog, Entry

_REPLY_TOKENS = 400
_CUT = "\n[the rest is not shown]"
_SYSTEM = (
    "An agent is about to carry out a task, and may be given skills: written procedures. Read the "
    "candidates, and choose those that hold knowledge which this task needs and which a capable "
    "agent would lack. A skill that is only on a related topic does harm, and so does a second "
    "skill for the same job. Choose at most {most}, best first, whose sizes add up to at most "
    "{budget} tokens, or none at all. Give a short reason, then the candidates' numbers. "
)


class Chooser:
    def __init__(self, llm: LLM, catalog: Catalog) -> None:
        self._llm = llm
        self._catalog = catalog

    def choose(self, task: str, candidates: Sequence[Entry], most: int, budget: int) -> list[int]:
        """Return places in `candidates`, in the model's order."""
        system = _SYSTEM.format(most=most, budget=budget) + FENCE_RULE
        schema = _schema(len(candidates), most)
        titles, texts = ["The task:"], [task]
        bodies = self._catalog.bodies([skill.skill_id for skill in candidates])
        for number, (skill, body) in enumerate(zip(candidates, bodies, strict=True), 1):
            titles.append(f"Candidate {number}, {skill.tokens} tokens:")
            texts.append(f"{skill.name}\n{skill.description}\n\n{body}")

        def request(shown: Sequence[str]) -> Request:
            parts = (f"{title}\n{fence(text)}" for title, text in zip(titles, shown, strict=True))
            return Request(chat(system, "\n\n".join(parts)), schema, _REPLY_TOKENS)

        frame = prompt_tokens(request([_CUT] * len(titles))) + len(titles)
        room = self._llm.context_tokens - _REPLY_TOKENS - frame
        [answer] = self._client.ask_all([request(_fitted(list(map(inert, texts)), room))])
        if isinstance(answer, Failure):
            raise RunError(f"{self._client.model} made no usable selection ({answer})")
        return [int(number) - 1 for number in dict.fromkeys(answer.value["chosen"])]

    @functools.cached_property
    def _client(self) -> Client:
        """A client without a cache, since searching writes nothing to a warehouse."""
        return Client(self._llm)


def _schema(candidates: int, most: int) -> dict[str, Any]:
    number = {"type": "integer", "enum": list(range(1, candidates + 1))}
    return {
        "type": "object",
        "properties": {
            "reason": {"type": "string"},
            "chosen": {"type": "array", "items": number, "maxItems": most},
        },
        "required": ["reason", "chosen"],
        "additionalProperties": False,
    }


def _fitted(texts: Sequence[str], room: int) -> list[str]:
    """Share tokens out evenly; what a short text leaves goes to the longer ones."""
    fitted = list(texts)
    order = sorted(range(len(texts)), key=lambda place: count_tokens(texts[place]))
    for done, place in enumerate(order):
        share, size = max(room, 0) // (len(texts) - done), count_tokens(texts[place])
        if size > share:
            data = texts[place].encode()
            fitted[place] = data[: len(data) * share // size].decode(errors="ignore") + _CUT
        room -= min(size, share)
    return fitted
