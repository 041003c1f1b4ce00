"""How one model must be asked, as learnt from what its endpoint rejects and how it replies."""

import threading
from typing import Any

from skillmill.core import progress
from skillmill.core.settings import LLM
from skillmill.models.llm.messages import Request, as_sent
from skillmill.models.llm.store import Store, note_name

_REASONING_STEPS = (4_000, 15_000)
_BOUNDS = {"minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"}


class Dialect:
    """Safe to share between threads."""

    def __init__(self, llm: LLM, store: Store | None) -> None:
        self._llm, self._store = llm, store
        self._note = note_name(llm, "reasons", llm.reasoning_effort or "")
        self._unsupported: set[str] = set()
        self._lock = threading.Lock()
        # Only the first step outlasts a client: one runaway reply must not swell every estimate.
        reasons = llm.reasoning_effort not in (None, "none") or (store and store.note(self._note))
        expected = _REASONING_STEPS[0] if reasons else 0
        self.reasoning_tokens = expected if llm.reasoning_tokens is None else llm.reasoning_tokens
        """What to add to each reply's limit, since reasoning counts against it."""

    def body(self, request: Request, temperature: float) -> dict[str, Any]:
        limit = "max_completion_tokens" if "max_tokens" in self._unsupported else "max_tokens"
        body: dict[str, Any] = {"model": self._llm.model, "messages": as_sent(request)}
        body[limit] = request.max_tokens
        if self._llm.reasoning_effort:
            body["reasoning_effort"] = self._llm.reasoning_effort
        if "temperature" not in self._unsupported:
            body["temperature"] = temperature
        if "response_format" not in self._unsupported:
            schema = _unbounded(request.schema) if "bounds" in self._unsupported else request.schema
            constraint = {"name": "reply", "strict": True, "schema": schema}
            body["response_format"] = {"type": "json_schema", "json_schema": constraint}
        return body

    def adapt(self, sent: dict[str, Any], complaint: str) -> bool:
        """Do without what a complaint names, and say whether it named anything that was sent."""
        named = {name for name in sent.keys() & {"max_tokens", "temperature"} if name in complaint}
        if "response_format" in sent and ("schema" in complaint or "response_format" in complaint):
            # Claude takes a schema only without bounds. A small model needs them to stop.
            schema = sent["response_format"]["json_schema"]["schema"]
            named.add("response_format" if schema == _unbounded(schema) else "bounds")
        self._unsupported |= named
        return bool(named)

    def allow_more_than(self, tokens: int) -> None:
        """Give reasoning the next step of room, unless the user has fixed it."""
        more = next((step for step in _REASONING_STEPS if step > tokens), 0)
        with self._lock:
            if self._llm.reasoning_tokens is None and more > self.reasoning_tokens:
                self.reasoning_tokens = more
                if self._store:
                    self._store.set_note(self._note, "reasons")
                progress.warn(
                    "llm_reasons",
                    f"{self._llm.model} reasons before it replies, so each call may now "
                    f"take up to {more:,} tokens for that: --llm-reasoning-tokens sets the limit",
                )


def _unbounded(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_unbounded(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    # A property may have the name of a bound, but its value is then a schema.
    kept = (name for name, part in schema.items() if name not in _BOUNDS or isinstance(part, dict))
    return {name: _unbounded(schema[name]) for name in kept}
