"""The batches that are under way. Each is on record from before it exists until it is collected."""

import json
import time
from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass
from typing import Any

from skillmill.core import progress, retry
from skillmill.core.errors import RunError
from skillmill.models.llm import completions
from skillmill.models.llm.batch_api import BatchApi, Object
from skillmill.models.llm.client import Client
from skillmill.models.llm.messages import Failure, Reply
from skillmill.models.llm.store import Store, note_name

_ENDED = ("completed", "failed", "expired", "cancelled")
_VALIDATED = ("in_progress", "finalizing", "cancelling", *_ENDED)
_MOST_DOUBLINGS = 7


@dataclass
class Job:
    file: str
    uploaded_at: float
    """By the provider's clock."""
    schemas: list[Any]
    """A request's `custom_id` is its key in the store, a dash, and its place in this list."""
    batch: str | None = None


@dataclass(frozen=True)
class Outcome:
    batch: Object
    answers: dict[str, Reply | Failure]
    """By key. A request that was not run, or that met a passing fault, has none."""
    tokens: dict[str, int]


class Jobs:
    def __init__(self, client: Client, store: Store, api: BatchApi) -> None:
        self._client, self._store, self._api = client, store, api
        self._note = note_name(client.llm, "batches")
        self.open = [Job(**job) for job in json.loads(store.note(self._note) or "[]")]

    def submit(self, lines: list[bytes], schemas: list[Any]) -> Object:
        """Return the batch once the provider has checked its file."""
        file = self._api.upload(lines)
        self.open.append(job := Job(file["id"], file.get("created_at") or 0, list(schemas)))
        self._save()
        job.batch = self._api.create(job.file)["id"]
        self._save()
        return self._wait(job, _VALIDATED, lambda: None)

    def collect(self, job: Job, on_answer: Callable[[], None] = lambda: None) -> Outcome:
        """Wait for a batch to end, and put its usable replies in the store."""
        job.batch = job.batch or self._api.find(job.file, job.uploaded_at)
        outcome = Outcome(self._wait(job, _ENDED, on_answer) if job.batch else {}, {}, {})
        schemas = {str(place): schema for place, schema in enumerate(job.schemas)}
        for custom_id, status, body in self._api.results(outcome.batch):
            key, _, place = custom_id.partition("-")
            if status == 200 and place in schemas:
                outcome.answers[key] = completions.read_reply(body, schemas[place])
                outcome.tokens[key] = completions.usage(body, "total_tokens")
            elif status in (400, 404, 413, 422):
                outcome.answers[key] = self._api.rejection(status, body)
        self._client.keep({k: v for k, v in outcome.answers.items() if isinstance(v, Reply)})
        self._api.delete(job.file)
        self.open.remove(job)
        self._save()
        return outcome

    def _wait(self, job: Job, statuses: Collection[str], on_answer: Callable[[], None]) -> Object:
        told, answered, polls = False, 0, 0
        while True:
            if (batch := self._api.batch(str(job.batch))) is None:
                raise RunError(
                    f"the LLM endpoint knows no batch {job.batch}: use the key that submitted it, "
                    f"or give it up by deleting private/llm-endpoints/{self._note}.zst"
                )
            while answered < (batch.get("request_counts") or {}).get("completed", 0):
                answered += 1
                on_answer()
            if batch["status"] in statuses:
                return batch
            if not told and batch["status"] != "validating":
                progress.note(
                    f"waiting up to 24 hours for batch {job.batch}; if you stop this build, "
                    "the batch goes on and the next build collects it"
                )
                told = True
            polls = min(polls + 1, _MOST_DOUBLINGS)
            time.sleep(retry.backoff(polls))

    def _save(self) -> None:
        record = json.dumps([asdict(job) for job in self.open]) if self.open else None
        self._store.set_note(self._note, record)
