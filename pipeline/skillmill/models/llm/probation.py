"""A model that has never given a usable reply gets only a few requests, and then the run stops.

The store remembers a model that has passed, since a later build may have nothing left to ask but
the requests that always fail.
"""

import json
from collections.abc import Mapping

from skillmill.core import progress
from skillmill.core.errors import RunError
from skillmill.core.settings import LLM
from skillmill.models.llm.messages import Failure, Reply, Request, prompt_tokens
from skillmill.models.llm.store import Store, note_name

FIRST_CALLS = 8

_SHORT_PROMPT_TOKENS = 4096


class Probation:
    def __init__(self, llm: LLM, store: Store | None) -> None:
        self._llm, self._store = llm, store
        self._passed = self._warned = False
        self._failures: list[Failure] = []

    def ordered(self, requests: Mapping[str, Request]) -> list[str]:
        """Begin with requests from all over: neighbours are often parts of one awkward skill."""
        keys = list(requests)
        if self._store and not self._passed:
            self._passed = bool(self._store.note(self._note(requests[keys[0]])))
        first = [] if self._passed else keys[:: max(1, len(keys) // FIRST_CALLS)]
        return list(dict.fromkeys(first + keys))

    def at_once(self) -> int:
        left = max(1, FIRST_CALLS - len(self._failures))
        return self._llm.concurrency if self._passed else min(left, self._llm.concurrency)

    def record(self, request: Request, answer: Reply | Failure) -> None:
        if isinstance(answer, Reply):
            if self._store and not self._passed:
                self._store.set_note(self._note(request), "passed")
            self._passed = True
        elif answer.cause == "too_long" and prompt_tokens(request) > _SHORT_PROMPT_TOKENS:
            # This does not count, since the caller may yet succeed with less.
            if not self._warned:
                progress.warn("llm_prompt_too_long", f"a prompt was too long ({answer.detail})")
            self._warned = True
        elif not self._passed:
            self._failures.append(answer)
            if len(self._failures) >= FIRST_CALLS:
                raise RunError(
                    f"none of the first {FIRST_CALLS} requests got a usable reply from "
                    f"{self._llm.model} ({answer})"
                )

    def _note(self, request: Request) -> str:
        return note_name(self._llm, json.dumps([request.schema, self._llm.reasoning_effort]))
