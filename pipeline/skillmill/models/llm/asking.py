"""One request, from its first attempt to its last.

A request that the endpoint cannot take is a `Failure`. An endpoint that can take none raises.
"""

import re
from dataclasses import dataclass, replace
from typing import Any

import httpx

from skillmill.core.settings import LLM
from skillmill.models.llm import completions
from skillmill.models.llm.budget import Budget
from skillmill.models.llm.dialect import Dialect
from skillmill.models.llm.endpoint import CHAT, Endpoint
from skillmill.models.llm.messages import Failure, Reply, Request, prompt_tokens

# One temperature for each attempt: asked again at zero, a model would repeat its bad reply.
_TEMPERATURES = (0.0, 0.3, 0.6)
_TOO_LONG = re.compile(r"context.{0,12}(length|size|window)|too (long|large)|maximum.{0,20}length")
_FILTERED = re.compile(r"content.{0,12}(filter|policy)|moderation|flagged")
# OpenAI's HTTP 400 for a model that reasons up to its limit, and the completion that it stands for.
_LIMIT_REACHED = "output limit was reached"
_CUT_OFF = {"choices": [{"finish_reason": "length", "message": {}}]}
_PADDING_WORDS = 40
_SMALLEST_REQUEST = Request(
    [{"role": "user", "content": "Reply with an empty JSON object."}],
    {"type": "object", "properties": {}, "required": [], "additionalProperties": False},
    16,
)


@dataclass(frozen=True)
class Asker:
    llm: LLM
    endpoint: Endpoint
    dialect: Dialect
    budget: Budget

    def ask(self, request: Request) -> Reply | Failure:
        for temperature in _TEMPERATURES:
            answer = self._with_room_to_reason(request, temperature)
            if isinstance(answer, Reply) or answer.cause in ("too_long", "rejected"):
                break
            if answer.cause == "truncated":
                if self.dialect.reasoning_tokens:
                    advice = "raise --llm-reasoning-tokens, or lower --llm-reasoning-effort"
                    return replace(answer, detail=f"{answer.detail}: {advice}")
                room = self.llm.context_tokens - prompt_tokens(request)
                longer = min(3 * request.max_tokens, room)
                request = replace(request, max_tokens=max(request.max_tokens, longer))
        return answer

    def _with_room_to_reason(self, request: Request, temperature: float) -> Reply | Failure:
        while True:
            room = self.dialect.reasoning_tokens
            roomy = replace(request, max_tokens=request.max_tokens + room)
            if isinstance(completion := self._paid(roomy, temperature), Failure):
                return completion
            if overflow := self._overflow(completion, roomy):
                return overflow
            answer = completions.read_reply(completion, request.schema)
            ran_out = isinstance(answer, Failure) and answer.cause == "truncated"
            if room or completions.shows_reasoning(completion):
                self.dialect.allow_more_than(room if ran_out else 0)
            if not ran_out or self.dialect.reasoning_tokens == room:
                return answer

    def _overflow(self, completion: Any, request: Request) -> Failure | None:
        advice = "give the server more context, or lower --llm-context"
        if completions.filled_the_context(completion, request):
            return Failure("too_long", f"the endpoint had no room for the whole reply: {advice}")
        if completions.prompt_may_be_cut(completion, request):
            # The count of a prompt that was read whole grows when words are added.
            *earlier, last = request.messages
            padded = {**last, "content": last["content"] + " and" * _PADDING_WORDS}
            again = self._paid(Request([*earlier, padded], request.schema, 16), 0)
            read, then = (completions.usage(each, "prompt_tokens") for each in (completion, again))
            if then < read + _PADDING_WORDS / 2:
                return Failure("too_long", f"the endpoint read only {read:,} tokens: {advice}")
        return None

    def _paid(self, request: Request, temperature: float) -> Any:
        """Return the decoded completion, or a `Failure`."""
        most, used, written = prompt_tokens(request) + request.max_tokens, 0, 0
        self.budget.reserve(most)
        try:
            completion = self._complete(request, temperature)
            if not isinstance(completion, Failure):
                used = completions.usage(completion, "total_tokens") or most
                written = min(completions.usage(completion, "completion_tokens"), used)
            return completion
        finally:
            self.budget.settle(most, used, written)

    def _complete(self, request: Request, temperature: float) -> Any:
        response = self._post(request, temperature)
        if response is not None and response.is_success:
            try:
                return response.json()
            except (ValueError, RecursionError):
                return Failure("malformed", "the response is not JSON")
        complaint = self.endpoint.describe(response)
        if response is not None and response.status_code != 429:
            if response.status_code == 413 or _TOO_LONG.search(complaint.lower()):
                return Failure("too_long", complaint)
            if _FILTERED.search(complaint.lower()):
                return Failure("refused", complaint)
        # Nothing in the status tells a bad request from a bad endpoint; a trivial one does.
        if response is None or response.status_code not in (401, 402, 403, 404, 405, 429):
            control = self._post(_SMALLEST_REQUEST, 0)
            if control is not None and control.is_success:
                return Failure("rejected", complaint)
        raise self.endpoint.broken(complaint)

    def _post(self, request: Request, temperature: float) -> httpx.Response | None:
        while True:
            body = self.dialect.body(request, temperature)
            response = self.endpoint.send("POST", CHAT, json=body)
            if response is None or response.status_code not in (400, 422):
                return response
            complaint = self.endpoint.describe(response).lower()
            if _LIMIT_REACHED in complaint:
                return httpx.Response(200, json=_CUT_OFF)
            if _TOO_LONG.search(complaint) or not self.dialect.adapt(body, complaint):
                return response
