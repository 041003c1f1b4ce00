"""HTTP to an OpenAI-compatible endpoint: the key, retries, and what each status means.

A request that the endpoint cannot take is a `Failure`. An endpoint that can take none raises.
"""

import os
import re
import threading
from contextlib import suppress
from typing import Any

import httpx

from skillmill.core import retry
from skillmill.core.errors import RunError, UsageError
from skillmill.core.settings import LLM
from skillmill.models.llm.messages import Failure, Request, as_sent

KEY_VARIABLE = "SKILLMILL_LLM_API_KEY"

_ATTEMPTS = 8
_QUICK_RETRIES = 3
_LONGEST_HOLD_SECONDS = 600
_TOO_LONG = re.compile(r"context.{0,12}(length|size|window)|too (long|large)|maximum.{0,20}length")
_FILTERED = re.compile(r"content.{0,12}(filter|policy)|moderation|flagged")
# Parameters that some endpoints reject by name, each of which `_body` can do without.
_OPTIONAL = ("max_tokens", "temperature", "response_format")
_SMALLEST_REQUEST = Request(
    [{"role": "user", "content": "Reply with an empty JSON object."}],
    {"type": "object", "properties": {}, "required": [], "additionalProperties": False},
    16,
)


class StoppedError(Exception):
    """The batch that a call belongs to has ended."""


class Endpoint:
    """A pool of connections, safe to share between threads."""

    def __init__(self, llm: LLM, pace: retry.Pace) -> None:
        self._base = base_url(llm)
        self._llm = llm
        self._pace = pace
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise UsageError(f"{KEY_VARIABLE} holds characters that a key cannot have")
        self._http = httpx.Client(
            headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
            timeout=httpx.Timeout(llm.timeout_seconds, connect=min(10, llm.timeout_seconds)),
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=llm.concurrency),
        )
        self._unsupported: frozenset[str] = frozenset()
        self._answered = False
        self._stopped = threading.Event()

    def stop(self) -> None:
        """Start no more calls. Those in flight are paid for, and may finish."""
        self._stopped.set()

    def close(self) -> None:
        self._http.close()

    def models(self) -> list[str]:
        """Name the models served. An endpoint need not list any."""
        response = self._send("GET", "models", None)
        if response is None:
            raise self._broken(self._describe(response))
        try:
            return [str(model["id"]) for model in response.json()["data"]]
        except (ValueError, LookupError, TypeError):
            return []

    def check_key(self) -> None:
        """Some servers list their models to anyone, but check the key before the method."""
        with suppress(httpx.RequestError):
            self._require_key(self._http.get(self._url("chat/completions")))

    def complete(self, request: Request, temperature: float) -> Any:
        """Return the decoded completion, or a `Failure`."""
        response = self._post(request, temperature)
        if response is not None and response.is_success:
            try:
                return response.json()
            except (ValueError, RecursionError):
                return Failure("malformed", "the response is not JSON")
        complaint = self._describe(response)
        if response is not None and response.status_code != 429:
            if response.status_code == 413 or _TOO_LONG.search(complaint.lower()):
                return Failure("too_long", complaint)
            if _FILTERED.search(complaint.lower()):
                return Failure("refused", complaint)
        # Nothing in the status tells a bad request from a bad endpoint; a trivial one does.
        if response is None or response.status_code not in (402, 403, 404, 405, 429):
            control = self._post(_SMALLEST_REQUEST, 0)
            if control is not None and control.is_success:
                return Failure("rejected", complaint)
        raise self._broken(complaint)

    def _post(self, request: Request, temperature: float) -> httpx.Response | None:
        while True:
            unsupported = self._unsupported
            body = _body(self._llm.model, request, temperature, unsupported)
            response = self._send("POST", "chat/completions", body)
            if response is None or response.status_code not in (400, 422):
                return response
            complaint = self._describe(response).lower()
            named = {name for name in _OPTIONAL if name in complaint} - unsupported
            if not named or _TOO_LONG.search(complaint):
                return response
            self._unsupported |= named

    def _send(self, method: str, path: str, body: dict[str, Any] | None) -> httpx.Response | None:
        """Return the first response that a retry would not mend, or None after two timeouts."""
        timeouts = 0
        for attempt in range(1, _ATTEMPTS + 1):
            self._wait_for_turn()
            try:
                response = self._http.request(method, self._url(path), json=body)
            except httpx.ReadTimeout:
                if (timeouts := timeouts + 1) == 2:
                    break
                continue
            except httpx.RequestError as error:
                # An endpoint that has answered may be restarting; one that never has is not there.
                if attempt == _ATTEMPTS or (attempt >= _QUICK_RETRIES and not self._answered):
                    cause = self._without_key(str(error) or type(error).__name__)
                    raise self._broken(f"it cannot be reached ({cause})") from None
                self._stopped.wait(retry.backoff(attempt))
                continue
            self._answered = True
            self._require_key(response)
            status = response.status_code
            busy = status in (408, 429, 502, 503, 504, 529)
            if attempt == _ATTEMPTS or not (busy or (status == 500 and attempt <= _QUICK_RETRIES)):
                return response
            asked = retry.retry_after(response.headers.get("Retry-After", ""))
            if asked is not None and asked > _LONGEST_HOLD_SECONDS:
                raise self._broken(f"it asks for a wait of {asked:,.0f} seconds (HTTP {status})")
            self._pace.hold(retry.backoff(attempt) if asked is None else asked)
        return None

    def _url(self, path: str) -> httpx.URL:
        return self._base.copy_with(path=f"{self._base.path}/{path}")

    def _require_key(self, response: httpx.Response) -> None:
        if response.status_code == 401:
            advice = "check" if self._key else "set"
            raise self._broken(f"it refused the API key (HTTP 401): {advice} {KEY_VARIABLE}")

    def _wait_for_turn(self) -> None:
        rate = self._llm.requests_per_minute
        while not self._stopped.is_set():
            if not (seconds := self._pace.take(60 / rate if rate else 0)):
                return
            self._stopped.wait(seconds)
        raise StoppedError

    def _describe(self, response: httpx.Response | None) -> str:
        if response is None:
            return f"no answer in {self._llm.timeout_seconds:g} seconds"
        try:
            message = str(response.json()["error"]["message"])
        except (ValueError, LookupError, TypeError):
            message = response.text
        hint = f" (check {KEY_VARIABLE})" if response.status_code == 403 else ""
        return f"HTTP {response.status_code}{hint}: {self._without_key(message).strip()[:300]}"

    def _without_key(self, text: str) -> str:
        return text.replace(self._key, "[key]") if self._key else text

    def _broken(self, cause: str) -> RunError:
        return RunError(f"the LLM endpoint {public_url(self._llm)} failed: {cause}")


def base_url(llm: LLM) -> httpx.URL:
    """Accept a bare host, the usual `/v1`, or the whole address of the chat route."""
    try:
        url = httpx.URL(llm.url)
    except httpx.InvalidURL as error:
        raise UsageError(f"the LLM's URL is not valid: {error}") from None
    if not url.host:
        raise UsageError("the LLM's URL names no host")
    return url.copy_with(path=url.path.rstrip("/").removesuffix("/chat/completions") or "/v1")


def public_url(llm: LLM) -> str:
    """The address without the parts that may hold a secret."""
    return str(base_url(llm).copy_with(userinfo=b"", query=None))


def _body(
    model: str | None, request: Request, temperature: float, unsupported: frozenset[str]
) -> dict[str, Any]:
    limit = "max_completion_tokens" if "max_tokens" in unsupported else "max_tokens"
    body: dict[str, Any] = {"model": model, "messages": as_sent(request), limit: request.max_tokens}
    if "temperature" not in unsupported:
        body["temperature"] = temperature
    if "response_format" not in unsupported:
        constraint = {"name": "reply", "strict": True, "schema": request.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": constraint}
    return body
