"""OpenAI's routes for files and batches."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

import httpx

from skillmill.core.errors import RunError
from skillmill.models.llm.endpoint import Endpoint
from skillmill.models.llm.messages import Failure

MOST_REQUESTS = 50_000
MOST_BYTES = 100_000_000
"""Half of what the API allows in a file, since an upload is held in memory."""

Object = dict[str, Any]

_ROUTE = "/v1/chat/completions"


def line(custom_id: str, body: Object) -> bytes:
    request = {"custom_id": custom_id, "method": "POST", "url": _ROUTE, "body": body}
    return json.dumps(request).encode() + b"\n"


def files(lines: Iterable[bytes], most_bytes: Callable[[], int]) -> Iterator[list[bytes]]:
    """The limit is read anew for each line, since it falls when the provider's queue is small."""
    file: list[bytes] = []
    size = 0
    for each in lines:
        if file and (len(file) == MOST_REQUESTS or size + len(each) > most_bytes()):
            yield file
            file, size = [], 0
        file.append(each)
        size += len(each)
    if file:
        yield file


def first_error(batch: Object) -> Object:
    error: Object = ((batch.get("errors") or {}).get("data") or [{}])[0]
    return error


class BatchApi:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint

    def upload(self, lines: list[bytes]) -> Object:
        file = ("skillmill.jsonl", b"".join(lines), "application/jsonl")
        sent = self._endpoint.send("POST", "files", data={"purpose": "batch"}, files={"file": file})
        if sent is not None and sent.status_code in (404, 405):
            raise self._endpoint.broken("it has no Batch API: leave out --llm-batch")
        return self._object(sent, "id")

    def create(self, file_id: str) -> Object:
        """One attempt only: a request whose answer was lost may have made a batch."""
        body = {"input_file_id": file_id, "endpoint": _ROUTE, "completion_window": "24h"}
        return self._object(self._endpoint.send("POST", "batches", attempts=1, json=body), "id")

    def find(self, file_id: str, uploaded_at: float) -> str | None:
        """Return the id of the batch that was made from a file, if one was."""
        after = ""
        while True:
            page = self._object(self._endpoint.send("GET", f"batches?limit=100{after}"), "data")
            for batch in page["data"]:
                if batch["input_file_id"] == file_id:
                    return str(batch["id"])
            # The newest come first.
            if not page.get("has_more") or page["data"][-1]["created_at"] < uploaded_at:
                return None
            after = f"&after={page['data'][-1]['id']}"

    def batch(self, batch_id: str) -> Object | None:
        response = self._endpoint.send("GET", f"batches/{batch_id}")
        return None if _is_gone(response) else self._object(response, "status")

    def results(self, batch: Object) -> Iterator[tuple[str, int, Any]]:
        """Yield the id, status and body of each request that was run. Files last for 30 days."""
        for file_id in filter(None, map(batch.get, ("output_file_id", "error_file_id"))):
            response = self._endpoint.send("GET", f"files/{file_id}/content")
            for text in [] if _is_gone(response) else self._good(response).content.splitlines():
                with suppress(ValueError, LookupError, TypeError):
                    result = json.loads(text)
                    answer = result["response"]
                    yield str(result["custom_id"]), int(answer["status_code"]), answer["body"]

    def rejection(self, status: int, body: Any) -> Failure:
        return Failure("rejected", self._endpoint.describe(httpx.Response(status, json=body)))

    def delete(self, file_id: str) -> None:
        with suppress(RunError):
            self._endpoint.send("DELETE", f"files/{file_id}", attempts=1)

    def _object(self, response: httpx.Response | None, field: str) -> Object:
        with suppress(ValueError):
            if isinstance(found := self._good(response).json(), dict) and field in found:
                return found
        raise self._endpoint.broken("its answer is not the Batch API's: leave out --llm-batch")

    def _good(self, response: httpx.Response | None) -> httpx.Response:
        if response is None or not response.is_success:
            cause = self._endpoint.describe(response)
            raise self._endpoint.broken(f"{cause}; the next build takes up its batches")
        return response


def _is_gone(response: httpx.Response | None) -> bool:
    return response is not None and response.status_code == 404
