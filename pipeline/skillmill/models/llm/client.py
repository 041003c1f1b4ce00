"""Ask many questions at once, and never pay for the same answer twice."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing, suppress
from dataclasses import replace

import pyarrow as pa

from skillmill.core.errors import RunError, UsageError
from skillmill.core.records import digest
from skillmill.core.retry import Pace
from skillmill.core.settings import LLM
from skillmill.engine.run import Run
from skillmill.models.llm.endpoint import Endpoint, StoppedError, public_url
from skillmill.models.llm.limits import Budget
from skillmill.models.llm.messages import (
    FENCE_RULE,
    Estimate,
    Failure,
    Reply,
    Request,
    chat,
    fence,
    prompt_tokens,
)
from skillmill.models.llm.replies import read_reply, usage
from skillmill.warehouse import storage
from skillmill.warehouse.cache import open_cache
from skillmill.warehouse.layout import Layout

__all__ = [
    "FENCE_RULE",
    "Client",
    "Estimate",
    "Failure",
    "Reply",
    "Request",
    "chat",
    "fence",
    "open_client",
    "resolve",
]

# One for each attempt: asked again at zero, a model would repeat its bad reply.
_TEMPERATURES = (0.0, 0.3, 0.6)


class Client:
    """Holds no connection and no key between batches. Without a layout, nothing is cached."""

    def __init__(self, llm: LLM, layout: Layout | None = None, *, tally: str | None = None) -> None:
        """`tally` is a file through which clients that take turns share one budget."""
        self.llm = llm if llm.model else resolve(layout, llm)
        self.model = str(self.llm.model)
        self._layout = layout
        self._cache = open_cache(layout, "llm", self.model) if layout else None
        self._tally = tally
        self._budget = Budget(llm.budget_tokens)
        self._pace = Pace()
        self._model_checked = False

    def estimate(self, requests: Iterable[Request]) -> Estimate:
        """Count what `ask_all` would spend if no reply needed a retry. Makes no call."""
        new = {_key(request): request for request in requests}
        for key in self._cache.locate(new) if self._cache else ():
            del new[key]
        costs = (Estimate(1, prompt_tokens(each), each.max_tokens) for each in new.values())
        return sum(costs, Estimate())

    def ask_all(
        self, requests: Sequence[Request], on_answer: Callable[[], None] = lambda: None
    ) -> list[Reply | Failure]:
        """Answer in order, calling `on_answer` after each request that was not cached.

        Raises RunError when the endpoint is broken or the budget is spent. Each reply is stored
        as it arrives; a failure is not, so that the next run asks again.
        """
        keys = [_key(request) for request in requests]
        answers: dict[str, Reply | Failure] = {}
        for found in self._cache.get(keys) if self._cache else ():
            for key, value in zip(*found.to_pydict().values(), strict=True):
                answers[key] = Reply(json.loads(value))
        new = {key: each for key, each in zip(keys, requests, strict=True) if key not in answers}
        if new:
            if self._tally:
                self._budget.spent = int(_recall(self._tally) or 0)
            try:
                paid = self._ask_endpoint(new, on_answer)
            finally:
                if self._tally:
                    storage.write(self._tally, b"%d" % self._budget.spent)
            self._merge_segments({k: each for k, each in paid.items() if isinstance(each, Reply)})
            answers |= paid
        return [answers[key] for key in keys]

    def _ask_endpoint(
        self, requests: Mapping[str, Request], on_answer: Callable[[], None]
    ) -> dict[str, Reply | Failure]:
        answers = {}
        with (
            closing(Endpoint(self.llm, self._pace)) as endpoint,
            ThreadPoolExecutor(self.llm.concurrency) as pool,
        ):
            self._check_model(endpoint)
            try:
                futures = {
                    pool.submit(self._ask, endpoint, *each): each[0] for each in requests.items()
                }
                for future in as_completed(futures):
                    # A call is stopped only by another's error, which this loop will reach.
                    with suppress(StoppedError):
                        answers[futures[future]] = future.result()
                        on_answer()
            finally:
                endpoint.stop()
        return answers

    def _ask(self, endpoint: Endpoint, key: str, request: Request) -> Reply | Failure:
        for temperature in _TEMPERATURES:
            try:
                answer = self._attempt(endpoint, request, temperature)
            except RunError:
                endpoint.stop()
                raise
            if isinstance(answer, Reply):
                self._store({key: answer})
                break
            if answer.cause in ("too_long", "rejected"):
                break
            if answer.cause == "truncated":
                room = self.llm.context_tokens - prompt_tokens(request)
                longer = min(3 * request.max_tokens, room)
                request = replace(request, max_tokens=max(request.max_tokens, longer))
        return answer

    def _attempt(self, endpoint: Endpoint, request: Request, temperature: float) -> Reply | Failure:
        most, used = prompt_tokens(request) + request.max_tokens, 0
        self._budget.reserve(most)
        try:
            completion = endpoint.complete(request, temperature)
            if isinstance(completion, Failure):
                return completion
            used = usage(completion, "total_tokens") or most
            return read_reply(completion, request)
        finally:
            self._budget.settle(most, used)

    def _check_model(self, endpoint: Endpoint) -> None:
        """A server of one model ignores the name asked for, so a remembered one may be stale."""
        if self._model_checked or self._layout is None:
            return
        memo = _memo(self._layout, replace(self.llm, model=None))
        if (
            _recall(memo) == self.model
            and (served := endpoint.models())
            and self.model not in served
        ):
            storage.delete([memo])
            raise RunError(
                f"the LLM endpoint {public_url(self.llm)} no longer serves {self.model}: "
                f"run again to use {served[0]}"
            )
        self._model_checked = True

    def _store(self, replies: Mapping[str, Reply]) -> None:
        if self._cache:
            values = [json.dumps(reply.value) for reply in replies.values()]
            self._cache.put(pa.table({"key": list(replies), "value": values}))

    def _merge_segments(self, replies: Mapping[str, Reply]) -> None:
        """A file for each reply survives a kill, but thousands of them are slow to open."""
        if self._cache and len(replies) > 1:
            singles = list(self._cache.locate(replies).values())
            self._store(replies)
            merged = set(self._cache.locate(replies).values())
            storage.delete([segment for segment in singles if segment not in merged])


def open_client(run: Run) -> Client:
    """Open the build's client. Every stage that does draws on the same budget."""
    if run.settings.llm is None:
        raise UsageError("this step needs an LLM: give --llm-url")
    return Client(run.settings.llm, run.layout, tally=run.layout.work("llm-tokens-spent"))


def resolve(layout: Layout | None, llm: LLM) -> LLM:
    """Check that a new endpoint takes the key, and name the model if it serves only one.

    The warehouse remembers the answer, so that a build whose replies are all cached needs no
    endpoint.
    """
    if layout and (remembered := _recall(_memo(layout, llm))):
        return replace(llm, model=remembered)
    with closing(Endpoint(llm, Pace())) as endpoint:
        served = endpoint.models()
        endpoint.check_key()
    if not llm.model and len(served) != 1:
        listed = ", ".join(served[:8]) + (", ..." if len(served) > 8 else "")
        raise UsageError(
            f"the LLM endpoint {public_url(llm)} lists {listed or 'no models'}: "
            "name one with --llm-model"
        )
    resolved = replace(llm, model=llm.model or served[0])
    if layout:
        for form in {llm, resolved}:
            storage.write(_memo(layout, form), str(resolved.model).encode())
    return resolved


def _key(request: Request) -> str:
    return digest(json.dumps([request.messages, request.schema, request.max_tokens]))


def _memo(layout: Layout, llm: LLM) -> str:
    return layout.private("llm-endpoints", digest(public_url(llm), llm.model or ""))


def _recall(location: str) -> str | None:
    try:
        return storage.read(location).decode()
    except FileNotFoundError:
        return None
