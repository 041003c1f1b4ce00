"""Endpoints that answer as their providers' documentation, source and bug reports say."""

import json

from llm_server import LLMServer, Response, completion, error, fitting


def stated_schema(call):
    """What a model that gets no `response_format` can know of the reply's shape."""
    return json.loads(call.body["messages"][0]["content"].rpartition("this schema: ")[2])


def openai_reasoner(thinks, refuses_under=64):
    """Reasoning counts against the limit. When it takes all, the reply is empty or an HTTP 400."""

    def script(call):
        if "max_tokens" in call.body:
            return error(
                400,
                "Unsupported parameter: 'max_tokens' is not supported with this model. "
                "Use 'max_completion_tokens' instead.",
            )
        if call.body.get("temperature", 1) != 1:
            return error(
                400, "Unsupported value: 'temperature' does not support 0 with this model."
            )
        if call.body.get("reasoning_effort", "low") not in ("none", "low", "medium", "high"):
            return error(400, "Invalid value for 'reasoning_effort'.")
        limit = call.body["max_completion_tokens"]
        thought = 0 if call.body.get("reasoning_effort") == "none" else min(thinks, limit)
        if thought == limit < refuses_under:
            return error(
                400,
                "Could not finish the message because max_tokens or model output limit was "
                "reached. Please try again with higher max_tokens.",
            )
        usage = {
            "prompt_tokens": 100,
            "total_tokens": 100 + min(thought + 10, limit),
            "completion_tokens_details": {"reasoning_tokens": thought},
        }
        if thought == limit:
            return completion("", "length", usage)
        return completion(json.dumps(fitting(call.schema)), usage=usage)

    return script


def claude_by_openrouter(call):
    """Anthropic takes no bounds in a schema, and OpenRouter passes its words on as metadata."""
    for bound in ("minimum", "maximum", "maxItems", "minLength", "maxLength"):
        if f'"{bound}"' in json.dumps(call.schema):
            cause = f"output_config.format.schema: property '{bound}' is not supported"
            raw = {"type": "error", "error": {"type": "invalid_request_error", "message": cause}}
            metadata = {"raw": json.dumps(raw), "provider_name": "Anthropic"}
            wrapped = {"message": "Provider returned error", "code": 400, "metadata": metadata}
            return Response(400, {"error": wrapped})
    return fitting(stated_schema(call))


class Anthropic(LLMServer):
    """Its chat route takes a Bearer key and ignores `response_format`. Its listing takes none."""

    def __init__(self, key):
        super().__init__(self._reply, key=key)

    def _reply(self, call):
        return f"```json\n{json.dumps(fitting(stated_schema(call)))}\n```\n\nI hope this helps."

    def answer(self, method, path, headers, data):
        if method == "GET":
            return error(401, "Invalid bearer token") if path == "/v1/models" else error(405)
        return super().answer(method, path, headers, data)


def ollama(window, count, keeps=None):
    """A prompt that overflows is cut to half the window and two tokens, with no word of it."""

    def script(call):
        tokens = count("".join(message["content"] for message in call.body["messages"]))
        read = tokens if tokens < window else keeps or window - (window - 4) // 2
        usage = {"prompt_tokens": read, "total_tokens": read + 10}
        response = completion(json.dumps(fitting(call.schema)), usage=usage)
        response.body["system_fingerprint"] = "fp_ollama"
        return response

    return script
