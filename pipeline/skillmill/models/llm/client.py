"""Ask many questions at once, and never pay for the same answer twice."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from itertools import islice

from skillmill.core import progress
from skillmill.core.errors import RunError
from skillmill.core.records import digest
from skillmill.core.retry import Pace
from skillmill.core.settings import LLM
from skillmill.models.llm.asking import Asker
from skillmill.models.llm.budget import Budget, Paid
from skillmill.models.llm.dialect import Dialect
from skillmill.models.llm.endpoint import Endpoint, StoppedError, connect, first_done
from skillmill.models.llm.messages import Estimate, Failure, Reply, Request, cost
from skillmill.models.llm.probation import Probation
from skillmill.models.llm.store import Store, check_model, resolve

Answers = dict[str, Reply | Failure]


class Client:
    """Holds no connection and no key between calls. Without a store, nothing is cached."""

    def __init__(self, llm: LLM, store: Store | None = None) -> None:
        self.llm = llm if llm.model else resolve(store, llm)
        self.model = str(self.llm.model)
        self.dialect = Dialect(self.llm, store)
        self._store = store
        self._budget = Budget(llm.budget_tokens)
        self._pace = Pace()
        self._probation = Probation(self.llm, store)
        self._model_checked = False

    def uncached(self, requests: Iterable[Request]) -> dict[str, Request]:
        """Return the requests that have no stored reply, each once, by its key in the store."""
        new = {self._key(request): request for request in requests}
        for key in self._recall(new):
            del new[key]
        return new

    def estimate(self, requests: Iterable[Request]) -> Estimate:
        """Count what `ask_all` would spend if no reply needed a retry. Makes no call."""
        return sum(map(self.cost, self.uncached(requests).values()), Estimate())

    def cost(self, request: Request) -> Estimate:
        return cost(request, self.dialect.reasoning_tokens)

    @property
    def paid(self) -> Paid:
        return self._budget.paid

    def ask_all(
        self, requests: Sequence[Request], on_answer: Callable[[], None] = lambda: None
    ) -> list[Reply | Failure]:
        """Answer in order, calling `on_answer` after each request that was not cached.

        Raises RunError when the endpoint is broken, the budget is spent or the first calls all
        fail. Each reply is stored as it arrives; a failure is not, so the next run asks again.
        """
        keys = [self._key(request) for request in requests]
        answers: Answers = {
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
            self.keep({key: each for key, each in paid.items() if isinstance(each, Reply)})
            answers |= paid
        return [answers[key] for key in keys]

    def connect(self) -> AbstractContextManager[Endpoint]:
        return connect(self.llm, self._pace)

    def keep(self, replies: Mapping[str, Reply]) -> None:
        if self._store:
            self._store.keep(self.model, {k: json.dumps(r.value) for k, r in replies.items()})

    def _ask_endpoint(self, new: dict[str, Request], on_answer: Callable[[], None]) -> Answers:
        with ThreadPoolExecutor(self.llm.concurrency) as pool, self.connect() as endpoint:
            if self._store and not self._model_checked:
                check_model(self._store, self.llm, endpoint)
                self._model_checked = True
            asker = Asker(self.llm, endpoint, self.dialect, self._budget)
            answers: Answers = {}
            waiting = iter(self._probation.ordered(new))
            flying: dict[Future[Reply | Failure], str] = {}
            try:
                # Only this thread, which is the one that Ctrl-C reaches, starts a request.
                while True:
                    for key in islice(waiting, self._probation.at_once() - len(flying)):
                        flying[pool.submit(self._ask, asker, key, new[key])] = key
                    if not flying:
                        return answers
                    for call in first_done(flying):
                        key = flying.pop(call)
                        # A call is stopped only by another's error, which this loop will reach.
                        with suppress(StoppedError):
                            answers[key] = call.result()
                            self._probation.record(new[key], answers[key])
                            on_answer()
            except BaseException:
                endpoint.stop()
                if not all(call.done() for call in flying):
                    progress.note("waiting for the replies that are paid for; Ctrl-C gives them up")
                for call in flying:
                    first_done([call])
                raise

    def _ask(self, asker: Asker, key: str, request: Request) -> Reply | Failure:
        try:
            answer = asker.ask(request)
        except RunError:
            asker.endpoint.stop()
            raise
        if isinstance(answer, Reply):
            self.keep({key: answer})
        return answer

    def _key(self, request: Request) -> str:
        effort = [self.llm.reasoning_effort] if self.llm.reasoning_effort else []
        return digest(json.dumps([request.messages, request.schema, request.max_tokens, *effort]))

    def _recall(self, keys: Iterable[str]) -> dict[str, str]:
        return self._store.replies(self.model, keys) if self._store else {}
