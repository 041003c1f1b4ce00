"""HTTP to an OpenAI-compatible endpoint: the key, the deadline, and the faults that pass."""

import asyncio
import os
import threading
from collections.abc import Collection, Iterator
from concurrent import futures
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import httpx
from anyio.from_thread import BlockingPortal, start_blocking_portal

from skillmill.core import retry
from skillmill.core.errors import RunError, UsageError
from skillmill.core.settings import KEY_VARIABLE, LLM
from skillmill.models.llm.responses import error_message, is_passing, with_true_status

CHAT = "chat/completions"

_ATTEMPTS = 8
_QUICK_RETRIES = 3
_LONGEST_HOLD_SECONDS = 600
# For every call, the pool does work that grows with the square of this.
_IDLE_CONNECTIONS = 16
T = TypeVar("T")


class StoppedError(Exception):
    """The work that a call belongs to has ended."""


@contextmanager
def connect(llm: LLM, pace: retry.Pace) -> Iterator["Endpoint"]:
    """Calls run on an event loop, since only there can one be cut off at any point."""
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"{KEY_VARIABLE} holds characters that a key cannot have")
    http = httpx.AsyncClient(
        headers={"Authorization": f"Bearer {key}"} if key else {},
        timeout=httpx.Timeout(llm.timeout_seconds, connect=min(10, llm.timeout_seconds / 2)),
        limits=httpx.Limits(max_connections=None, max_keepalive_connections=_IDLE_CONNECTIONS),
    )
    with start_blocking_portal() as loop, loop.wrap_async_context_manager(http):
        yield Endpoint(llm, pace, key, http, loop)


class Endpoint:
    """A pool of connections, safe to share between threads."""

    def __init__(
        self, llm: LLM, pace: retry.Pace, key: str, http: httpx.AsyncClient, loop: BlockingPortal
    ) -> None:
        self._llm, self._pace, self._key, self._http, self._loop = llm, pace, key, http, loop
        self._base = base_url(llm)
        self._answered = False
        self._stopped = threading.Event()

    def stop(self) -> None:
        """Start no more calls. Those in flight are paid for, and may finish."""
        self._stopped.set()

    def models(self) -> list[str]:
        """Name the models served. An endpoint need not list any, and Anthropic's takes no key in
        the form that its chat route does."""
        if (response := self.send("GET", "models")) is not None:
            with suppress(ValueError, LookupError, TypeError):
                return [str(model["id"]) for model in response.json()["data"]]
        return []

    def check_key(self) -> None:
        """Only a POST shows how the chat route takes the key. With no body it cannot be billed."""

        def refused(method: str, path: str) -> bool:
            with suppress(RunError):
                response = self.send(method, path, attempts=1)
                return response is not None and response.status_code == 401
            return False

        if (refused("GET", "models") or refused("GET", CHAT)) and refused("POST", CHAT):
            raise self.broken(self.describe(httpx.Response(401)))

    def send(
        self, method: str, path: str, *, attempts: int = _ATTEMPTS, **content: Any
    ) -> httpx.Response | None:
        """Return the first response that a retry would not mend, or None if none came in time."""
        timeouts = 0
        for attempt in range(1, attempts + 1):
            self._wait_for_turn(self._llm.requests_per_minute if "json" in content else None)
            try:
                response = self._exchange(method, path, content)
            except (TimeoutError, httpx.ReadTimeout):
                if (timeouts := timeouts + 1) == 2:
                    break
                continue
            except httpx.RequestError as error:
                # An endpoint that has answered may be restarting; one that never has is not there.
                if attempt == attempts or (attempt >= _QUICK_RETRIES and not self._answered):
                    cause = self.without_key(str(error) or type(error).__name__)
                    raise self.broken(f"it cannot be reached ({cause})") from None
                self._stopped.wait(retry.backoff(attempt))
                continue
            self._answered = True
            status = response.status_code
            again = is_passing(response) or (status == 500 and attempt <= _QUICK_RETRIES)
            if attempt == attempts or not again:
                return response
            asked = retry.retry_after(response.headers.get("Retry-After", ""))
            if asked is not None and asked > _LONGEST_HOLD_SECONDS:
                raise self.broken(f"it asks for a wait of {asked:,.0f} seconds (HTTP {status})")
            self._pace.hold(retry.backoff(attempt) if asked is None else asked)
        return None

    def describe(self, response: httpx.Response | None) -> str:
        if response is None:
            return f"no answer in {self._llm.timeout_seconds:g} seconds"
        if response.status_code == 401:
            advice = "check" if self._key else "set"
            return f"it refused the API key (HTTP 401): {advice} {KEY_VARIABLE}"
        hint = f" (check {KEY_VARIABLE})" if response.status_code == 403 else ""
        message = self.without_key(error_message(response)).strip()
        return f"HTTP {response.status_code}{hint}: {message[:300]}"

    def without_key(self, text: str) -> str:
        return text.replace(self._key, "[key]") if self._key else text

    def broken(self, cause: str) -> RunError:
        return RunError(f"the LLM endpoint {public_url(self._llm)} failed: {cause}")

    def _exchange(self, method: str, path: str, content: dict[str, Any]) -> httpx.Response:
        route, _, query = path.partition("?")
        url = self._base.copy_with(path=f"{self._base.path}/{route}")
        url = url.copy_merge_params(query) if query else url
        # A batch's file takes as long as it takes, and only silence ends it.
        seconds = None if path.startswith("files") else self._llm.timeout_seconds

        async def in_time() -> httpx.Response:
            async with asyncio.timeout(seconds):
                return await self._http.request(method, url, **content)

        call: futures.Future[httpx.Response] = self._loop.start_task_soon(in_time)
        first_done([call])
        return with_true_status(call.result()) if path == CHAT else call.result()

    def _wait_for_turn(self, rate: int | None) -> None:
        while not self._stopped.is_set():
            if not (seconds := self._pace.take(60 / rate if rate else 0)):
                return
            self._stopped.wait(seconds)
        raise StoppedError


def first_done(calls: Collection[futures.Future[T]]) -> set[futures.Future[T]]:
    """Wait in short turns. Polars makes an untimed wait go on through Ctrl-C."""
    while not (done := futures.wait(calls, 0.05, futures.FIRST_COMPLETED).done):
        pass
    return done


def base_url(llm: LLM) -> httpx.URL:
    """Accept a bare host, the usual `/v1`, or the whole address of the chat route."""
    try:
        url = httpx.URL(llm.url)
    except httpx.InvalidURL as error:
        raise UsageError(f"the LLM's URL is not valid: {error}") from None
    if not url.host:
        raise UsageError("the LLM's URL names no host")
    return url.copy_with(path=url.path.rstrip("/").removesuffix(f"/{CHAT}") or "/v1")


def public_url(llm: LLM) -> str:
    """The address without the parts that may hold a secret."""
    return str(base_url(llm).copy_with(userinfo=b"", query=None))
