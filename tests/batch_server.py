"""An `LLMServer` that also has OpenAI's Batch API, as its guide and reference describe it.

A batch moves one status on each time that it is polled, and its requests are run, by the server's
script, as it ends. `calls` has the direct requests, and `batched` those that a batch ran.
"""

import email
import itertools
import json
from urllib.parse import parse_qs, urlsplit

from llm_server import Call, LLMServer, Response, as_response, error

_EXPIRED = "This request could not be executed before the completion window expired."


class BatchServer(LLMServer):
    def __init__(self, script=None, *, most_requests=50_000, most_bytes=200_000_000, queue=None):
        super().__init__(script)
        self.most_requests, self.most_bytes, self.queue = most_requests, most_bytes, queue
        self.files, self.batches, self.batched = {}, {}, []
        self.endings = []
        """How the next batches end: a status, and how many requests ran first."""
        self.after = lambda method, path, response: response
        """May replace a response, once its request has had its effect."""
        self._clock = itertools.count(1_700_000_000)

    def answer(self, method, path, headers, data):
        address = urlsplit(path)
        match method, address.path.split("/")[2:]:
            case "POST", ["files"]:
                response = self._upload(headers, data)
            case _, ["files", name, *_] if name not in self.files:
                response = error(404, f"No such File object: {name}")
            case "GET", ["files", name, "content"]:
                response = Response(200, self.files[name].decode())
            case "DELETE", ["files", name]:
                del self.files[name]
                response = Response(200, {"id": name, "object": "file", "deleted": True})
            case "POST", ["batches"]:
                response = Response(200, self.create(**json.loads(data)))
            case "GET", ["batches"]:
                response = self._list({k: v for k, [v] in parse_qs(address.query).items()})
            case "GET", ["batches", name] if name in self.batches:
                response = Response(200, self._advance(self.batches[name]))
            case _:
                response = super().answer(method, path, headers, data)
        return self.after(method, address.path, response)

    def create(self, input_file_id, endpoint="/v1/chat/completions", completion_window="24h"):
        assert (endpoint, completion_window) == ("/v1/chat/completions", "24h")
        now = next(self._clock)
        self.batches[f"batch_{now}"] = batch = {
            "id": f"batch_{now}",
            "object": "batch",
            "endpoint": endpoint,
            "input_file_id": input_file_id,
            "completion_window": completion_window,
            "status": "validating",
            "created_at": now,
            **dict.fromkeys(("errors", "output_file_id", "error_file_id")),
            "request_counts": {"total": 0, "completed": 0, "failed": 0},
        }
        return batch

    def _upload(self, headers, data):
        head = f"Content-Type: {headers['Content-Type']}\r\n\r\n".encode()
        parts = email.message_from_bytes(head + data).get_payload()
        form = {part.get_param("name", header="Content-Disposition"): part for part in parts}
        assert form["purpose"].get_payload() == "batch"
        assert form["file"].get_filename().endswith(".jsonl")
        return Response(200, self._store(form["file"].get_payload(decode=True), "batch"))

    def _store(self, data, purpose):
        now = next(self._clock)
        self.files[f"file-{now}"] = data
        return {"id": f"file-{now}", "object": "file", "created_at": now, "purpose": purpose}

    def _list(self, query):
        names = list(reversed(self.batches))
        names = names[names.index(query["after"]) + 1 :] if "after" in query else names
        page = [self.batches[name] for name in names[: int(query.get("limit", 20))]]
        return Response(200, {"object": "list", "data": page, "has_more": len(page) < len(names)})

    def _lines(self, batch):
        return [json.loads(line) for line in self.files[batch["input_file_id"]].splitlines()]

    def _advance(self, batch):
        if batch["status"] == "validating":
            batch["status"] = "in_progress"
            if fault := self._fault(batch):
                errors = [{"code": fault[0], "message": fault[1], "line": None, "param": None}]
                batch |= {"status": "failed", "errors": {"object": "list", "data": errors}}
        elif batch["status"] == "in_progress":
            batch["status"] = "finalizing"
        elif batch["status"] == "finalizing":
            self._run(batch, *(self.endings.pop(0) if self.endings else ("completed", None)))
        return batch

    def _fault(self, batch):
        lines = self._lines(batch)
        running = (each for each in self.batches.values() if each["status"] == "in_progress")
        if len(lines) > self.most_requests:
            return "maximum_requests_exceeded", "The batch has too many requests."
        if len(self.files[batch["input_file_id"]]) > self.most_bytes:
            return "maximum_input_file_size_exceeded", "The batch input file is too large."
        if len({line["custom_id"] for line in lines}) < len(lines):
            return "duplicate_custom_id", "The custom_id for this request is a duplicate."
        if {(line["method"], line["url"]) for line in lines} != {("POST", batch["endpoint"])}:
            return "invalid_url", "The URL provided does not match the batch endpoint."
        if lines[0]["body"]["model"] not in self.models:
            return "model_not_found", "The provided model is not supported by the Batch API."
        # The real queue is measured in tokens.
        if self.queue is not None and sum(len(self._lines(each)) for each in running) > self.queue:
            return "token_limit_exceeded", "Enqueued token limit reached."
        return None

    def _run(self, batch, status, ran):
        lines, outputs, errors = self._lines(batch), [], []
        for place, line in enumerate(lines):
            result = {"id": "batch_req", "custom_id": line["custom_id"], "error": None}
            if ran is not None and place >= ran:
                fault = {"code": f"batch_{status}", "message": _EXPIRED}
                errors.append(result | {"response": None, "error": fault})
                continue
            self.batched.append(call := Call(line["body"], {}))
            answer = as_response(self.script(call))
            result["response"] = {"status_code": answer.status, "body": answer.body}
            (outputs if answer.status == 200 else errors).append(result)
        for field, results in (("output_file_id", outputs), ("error_file_id", errors)):
            # The order of the results is not that of the requests.
            if data := "".join(json.dumps(each) + "\n" for each in reversed(results)):
                batch[field] = self._store(data.encode(), "batch_output")["id"]
        counts = {"total": len(lines), "completed": len(outputs), "failed": len(errors)}
        batch |= {"status": status, "request_counts": counts}
