"""Ask many questions at once, and never pay for the same answer twice."""

import json
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing, suppress
from dataclasses import replace
from typing import Protocol

from skillmill.core.errors import RunError, UsageError
from skillmill.core.records import digest
from skillmill.core.retry import Pace
from skillmill.core.settings import LLM
from skillmill.models.llm.completions import read_reply, usage
from skillmill.models.llm.endpoint import Endpoint, StoppedError, public_url
from skillmill.models.llm.messages import Estimate, Failure, Reply, Request, prompt_tokens

# One temperature for each attempt: asked again at zero, a model would repeat its bad reply.
_TEMPERATURES = (0.0, 0.3, 0.6)


class Store(Protocol):
    """What outlasts a client: replies as JSON, each endpoint's model, and the tokens spent."""

    tokens_spent: int

    def replies(self, model: str, keys: Iterable[str]) -> dict[str, str]: ...

    def keep(self, model: str, replies: Mapping[str, str]) -> None: ...

    def model_at(self, endpoint: str) -> str | None: ...

    def set_model_at(self, endpoint: str, model: str | None) -> None: ...


class _Budget:
    """A call reserves the most tokens that it may cost, so that threads cannot overspend."""

    def __init__(self, limit: int | None) -> None:
        self.spent = 0
        self._limit = limit
        self._reserved = 0
        self._settled = threading.Condition()

    def reserve(self, tokens: int) -> None:
        with self._settled:
            while self._limit is not None and self.spent + self._reserved + tokens > self._limit:
                if not self._reserved:
                    raise RunError(
                        f"the LLM budget of {self._limit:,} tokens does not cover the next call "
                        f"({self.spent:,} spent); replies so far are cached, so run again to "
                        "continue, or raise --llm-budget"
                    )
                self._settled.wait()
            self._reserved += tokens

    def settle(self, reserved: int, used: int) -> None:
        with self._settled:
            self._reserved -= reserved
            self.spent += used
            self._settled.notify_all()


class Client:
    """Holds no connection and no key between batches. Without a store, nothing is cached."""

    def __init__(self, llm: LLM, store: Store | None = None) -> None:
        self.llm = llm if llm.model else resolve(store, llm)
        self.model = str(self.llm.model)
        self._store = store
        self._budget = _Budget(llm.budget_tokens)
        self._pace = Pace()
        self._model_checked = False

    def estimate(self, requests: Iterable[Request]) -> Estimate:
        """Count what `ask_all` would spend if no reply needed a retry. Makes no call."""
        new = {_key(request): request for request in requests}
        for key in self._recall(new):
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
        answers: dict[str, Reply | Failure] = {
            key: Reply(json.loads(value)) for key, value in self._recall(keys).items()
        }
        new = {key: each for key, each in zip(keys, requests, strict=True) if key not in answers}
        if new:
            if self._store:
                self._budget.spent = self._store.tokens_spent
            try:
                paid = self._ask_endpoint(new, on_answer)
            finally:
                if self._store:
                    self._store.tokens_spent = self._budget.spent
            self._keep({key: each for key, each in paid.items() if isinstance(each, Reply)})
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
                futures = {pool.submit(self._ask, endpoint, k, r): k for k, r in requests.items()}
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
                self._keep({key: answer})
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
        if self._model_checked or self._store is None:
            return
        unnamed = _endpoint_key(replace(self.llm, model=None))
        if (
            self._store.model_at(unnamed) == self.model
            and (served := endpoint.models())
            and self.model not in served
        ):
            self._store.set_model_at(unnamed, None)
            raise RunError(
                f"the LLM endpoint {public_url(self.llm)} no longer serves {self.model}: "
                f"run again to use {served[0]}"
            )
        self._model_checked = True

    def _recall(self, keys: Iterable[str]) -> dict[str, str]:
        return self._store.replies(self.model, keys) if self._store else {}

    def _keep(self, replies: Mapping[str, Reply]) -> None:
        if self._store:
            self._store.keep(self.model, {k: json.dumps(r.value) for k, r in replies.items()})


def resolve(store: Store | None, llm: LLM) -> LLM:
    """Check that a new endpoint takes the key, and name the model if it serves only one.

    The store remembers the answer, so that a build whose replies are all cached needs no
    endpoint.
    """
    if store and (remembered := store.model_at(_endpoint_key(llm))):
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
    if store:
        for form in {llm, resolved}:
            store.set_model_at(_endpoint_key(form), resolved.model)
    return resolved


def _key(request: Request) -> str:
    return digest(json.dumps([request.messages, request.schema, request.max_tokens]))


def _endpoint_key(llm: LLM) -> str:
    return digest(public_url(llm), llm.model or "")
