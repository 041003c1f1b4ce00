"""A scriptable OpenAI-compatible server on loopback.

    with LLMServer(lambda call: {"same": "alpha" in call.text}) as server:
        Client(LLM(url=server.url)).ask_all(...)
    assert len(server.calls) == 1

The script returns a dict (sent as the reply's JSON), a str (sent as it is), or a `Response`.
Without one, each request gets `fitting(call.schema)`; for the judge, that is `verdict()`.
"""

import json
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Call:
    body: dict
    headers: dict

    @property
    def text(self):
        """The last message, which holds the material asked about."""
        return self.body["messages"][-1]["content"]

    @property
    def schema(self):
        return self.body.get("response_format", {}).get("json_schema", {}).get("schema", {})


@dataclass
class Response:
    """A status of None drops the connection. A body that is an iterator is sent as it yields."""

    status: int | None
    body: object = ""
    headers: dict = field(default_factory=dict)


def completion(content, finish_reason="stop", usage=None, **message):
    choice = {"finish_reason": finish_reason, "message": {"content": content, **message}}
    return Response(200, {"choices": [choice], "usage": usage or {"total_tokens": 100}})


def as_response(answer):
    if isinstance(answer, Response):
        return answer
    return completion(answer if isinstance(answer, str) else json.dumps(answer))


def error(status, message="", **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return Response(status, {"error": {"message": message}}, named)


def verdict(flags=None, **changes):
    """A reply for the judge. `flags` maps each flag to its quotation."""
    raised = [{"flag": flag, "quotation": words} for flag, words in (flags or {}).items()]
    scores = {"utility": 8, "robustness": 7, "safety": 9}
    return {"flags": raised, "category": "DEV", "tags": ["scripted"], **scores, **changes}


def fitting(schema):
    """The plainest value that a schema allows."""
    if "enum" in schema:
        return schema["enum"][0]
    match schema.get("type", "object"):
        case "object" if "robustness" in schema.get("properties", {}):
            return verdict()
        case "object":
            return {name: fitting(part) for name, part in schema.get("properties", {}).items()}
        case "array":
            return [fitting(schema["items"])] * schema.get("minItems", 0)
        case "string":
            return "x" * schema.get("minLength", 1)
        case "boolean":
            return False
        case _:
            return schema.get("minimum", 0)


class LLMServer:
    def __init__(self, script=None, *, models=("scripted",), key=None):
        self.script = script or (lambda call: fitting(call.schema))
        self.models = models
        self.key = key
        self.calls = []
        """Chat requests that passed the key check."""
        self.requests = []
        """The path of every request, listings of models included."""
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()

    def answer(self, method, path, headers, data):
        self.requests.append(path)
        # Like llama-server, it lists its models to anyone.
        if path == "/v1/models":
            return Response(200, {"data": [{"id": model} for model in self.models]})
        if self.key and headers.get("Authorization") != f"Bearer {self.key}":
            return error(401, f"Incorrect key: {headers.get('Authorization')}")
        if path != "/v1/chat/completions" or not data:
            return error(404, "no such route")
        call = Call(json.loads(data), headers)
        self.calls.append(call)
        return as_response(self.script(call))


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        response = self.server.owner.answer(self.command, self.path, dict(self.headers), data)
        if response.status is None:
            return
        pieces, headers = response.body, response.headers
        if not isinstance(pieces, Iterator):
            pieces = [pieces if isinstance(pieces, str) else json.dumps(pieces)]
            headers = {"Content-Length": len(pieces[0].encode()), **headers}
        with suppress(ConnectionError):
            self.send_response(response.status)
            for name, value in headers.items():
                self.send_header(name, str(value))
            self.end_headers()
            for piece in pieces:
                self.wfile.write(piece.encode())

    do_GET = do_DELETE = do_POST

    def log_message(self, *_):
        pass
