"""Fill the store with replies from the Batch API, so that `ask_all` finds them there.

What is left without a usable reply is left to `ask_all`, which has the means to mend it.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from skillmill.core import progress
from skillmill.core.errors import RunError
from skillmill.models.llm import batch_api
from skillmill.models.llm.batch_api import BatchApi, first_error
from skillmill.models.llm.batch_jobs import Job, Jobs
from skillmill.models.llm.client import Client
from skillmill.models.llm.endpoint import Endpoint
from skillmill.models.llm.messages import Failure, Reply, Request, prompt_tokens
from skillmill.models.llm.probation import FIRST_CALLS
from skillmill.models.llm.store import Store

_WORTH_ANOTHER_WAIT = 20
_QUEUE_IS_FULL = "token_limit_exceeded"


class Batches:
    def __init__(
        self, client: Client, store: Store, endpoint: Endpoint, on_answer: Callable[[], None]
    ) -> None:
        self._client, self._store, self._endpoint = client, store, endpoint
        self._jobs = Jobs(client, store, BatchApi(endpoint))
        self._on_answer = on_answer
        self._most_bytes = batch_api.MOST_BYTES
        self._schemas: list[Any] = []
        self._direct_reply = False
        self._failed: set[str] = set()
        self._owed: dict[str, int] = {}
        """The requests that are submitted and not answered, with the most that each may cost."""
        self._waited = self._over_budget = False

    def collect_earlier(self) -> None:
        """Take the replies that an earlier build submitted. They came out of its budget."""
        for job in list(self._jobs.open):
            answers = self._jobs.collect(job).answers
            failed = {key for key, each in answers.items() if isinstance(each, Failure)}
            # A batch that gave nothing usable is tried anew, and not at the full price.
            if len(failed) < len(answers):
                self._failed |= failed
                self._waited = True
            if job.batch:
                progress.note(f"collected {len(answers) - len(failed):,} replies from {job.batch}")

    def answer(self, requests: Callable[[], Iterable[Iterable[Request]]]) -> None:
        """`requests` gives them all anew each time, in groups that fit in memory."""
        while True:
            self._owed, self._over_budget = {}, False
            lines = self._lines(self._after_a_direct_call(self._new(requests())))
            first = list(islice(lines, _WORTH_ANOTHER_WAIT))
            if not first or (self._waited and len(first) < _WORTH_ANOTHER_WAIT):
                return
            answered = sum(map(self._submit, self._files(chain(first, lines))))
            while self._jobs.open:
                answered += self._collect(self._jobs.open[0])
            self._waited = True
            if not answered:
                raise self._endpoint.broken(
                    "its batches ended with no request run: build again, or leave out --llm-batch"
                )
            if not self._owed and not self._over_budget:
                return

    def _files(self, lines: Iterable[bytes]) -> Iterator[list[bytes]]:
        return batch_api.files(lines, lambda: self._most_bytes)

    def _new(self, groups: Iterable[Iterable[Request]]) -> Iterator[tuple[str, Request]]:
        seen: set[str] = set()
        for group in groups:
            for key, request in self._client.uncached(group).items():
                if key not in seen and key not in self._failed:
                    seen.add(key)
                    yield key, request

    def _after_a_direct_call(
        self, new: Iterator[tuple[str, Request]]
    ) -> Iterator[tuple[str, Request]]:
        """One call shows in seconds what a batch would in hours: how the model must be asked."""
        for key, request in islice(new, 0 if self._direct_reply else FIRST_CALLS):
            if isinstance(self._client.ask_all([request], self._on_answer)[0], Reply):
                self._direct_reply = True
                break
            self._failed.add(key)
        return new

    def _lines(self, new: Iterable[tuple[str, Request]]) -> Iterator[bytes]:
        limit, dialect = self._client.llm.budget_tokens, self._client.dialect
        left = math.inf if limit is None else limit - self._store.tokens_spent
        for key, request in new:
            roomy = replace(request, max_tokens=request.max_tokens + dialect.reasoning_tokens)
            most = prompt_tokens(roomy) + roomy.max_tokens
            if (left := left - most) < 0:
                self._over_budget = True
                return
            if request.schema not in self._schemas:
                self._schemas.append(request.schema)
            self._owed[key] = most
            custom_id = f"{key}-{self._schemas.index(request.schema)}"
            yield batch_api.line(custom_id, dialect.body(roomy, 0))

    def _submit(self, lines: list[bytes]) -> int:
        """Submit a file, and return how many requests were answered while it waited for room."""
        answered = 0
        while (batch := self._jobs.submit(lines, self._schemas))["status"] == "failed":
            self._jobs.collect(self._jobs.open[-1])
            error = first_error(batch)
            if error.get("code") != _QUEUE_IS_FULL or (len(lines) == 1 and not self._jobs.open):
                raise self._refusal(batch)
            if not self._jobs.open:
                self._most_bytes = sum(map(len, lines)) // 2
                return answered + sum(map(self._submit, self._files(lines)))
            answered += self._collect(self._jobs.open[0])
        progress.note(f"submitted {len(lines):,} requests as batch {batch['id']}")
        return answered

    def _collect(self, job: Job) -> int:
        outcome = self._jobs.collect(job, self._on_answer)
        most = {key: self._owed.pop(key, 0) for key in outcome.answers}
        self._store.tokens_spent += sum(used or most[key] for key, used in outcome.tokens.items())
        if outcome.batch["status"] in ("failed", "cancelled"):
            raise self._refusal(outcome.batch)
        failed = {k: each for k, each in outcome.answers.items() if isinstance(each, Failure)}
        self._failed |= failed.keys()
        if failed:
            count, example = f"{len(failed):,} of {len(most):,}", next(iter(failed.values()))
            cause = f"{count} replies of batch {job.batch} are not usable ({example})"
            # Were the batch itself at fault, the whole corpus would be asked at the full price.
            if self._direct_reply and len(failed) == len(most) >= FIRST_CALLS:
                raise self._endpoint.broken(cause)
            progress.warn("llm_batch_failed", f"{cause}, and will be asked for directly")
        return len(most)

    def _refusal(self, batch: batch_api.Object) -> RunError:
        message = self._endpoint.without_key(str(first_error(batch).get("message") or ""))
        cause = f"batch {batch['id']} ended as {batch['status']}"
        return self._endpoint.broken(f"{cause}: {message[:300]}" if message else cause)
