"""How a chat completion is read."""

import json
from typing import Any

from skillmill.models.llm.messages import Failure, Reply, Request, as_sent


def read_reply(completion: Any, schema: Any) -> Reply | Failure:
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match

    message, finish = _at(completion, "choices", 0, "message"), _finish(completion)
    if not isinstance(message, dict):
        return Failure("malformed", "the response is not a chat completion")
    if message.get("refusal") or finish == "content_filter":
        return Failure("refused", "the model refused to answer")
    if finish == "length":
        return Failure("truncated", "the reply was cut off at its token limit")
    try:
        value = json_in(message["content"])
        # JSON can spell half of a surrogate pair, which no table can hold.
        json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
    except (ValueError, LookupError, AttributeError, RecursionError):
        return Failure("malformed", "the reply is not JSON")
    if error := best_match(Draft202012Validator(schema).iter_errors(value)):
        return Failure("invalid", f"{error.json_path[:80]}: {error.message[:160]}")
    return Reply(value)


def usage(completion: Any, *field: str) -> int:
    """Return a token count as the endpoint reports it, or 0."""
    count = _at(completion, "usage", *field)
    return max(count, 0) if isinstance(count, int) else 0


def shows_reasoning(completion: Any) -> bool:
    message = _at(completion, "choices", 0, "message")
    content = str(_at(message, "content") or "").strip()
    return bool(
        usage(completion, "completion_tokens_details", "reasoning_tokens")
        or any(_at(message, field) for field in ("reasoning", "reasoning_content"))
        or content.startswith("<think>")
        or (not content and _finish(completion) == "length")
    )


def filled_the_context(completion: Any, request: Request) -> bool:
    """A reply that is cut off well short of its limit has met the end of the server's context."""
    read, total = usage(completion, "prompt_tokens"), usage(completion, "total_tokens")
    return _finish(completion) == "length" and 0 < read <= total < read + 0.9 * request.max_tokens


def prompt_may_be_cut(completion: Any, request: Request) -> bool:
    """Some servers drop what exceeds their context, and answer as if they had read it.

    They then count under one token a word, or just what they kept: a round size of context or, for
    Ollama, half of one and a few tokens. No context is so small as 1,000 tokens.
    """
    read = usage(completion, "prompt_tokens")
    text = "".join(message["content"] for message in as_sent(request))
    at_a_limit = any((read + 8) % size <= 12 for size in (500, 512))
    # Dense text, such as base64, can be cut and still show as many tokens as whole prose would.
    likely = _at(completion, "system_fingerprint") == "fp_ollama" or len(text.encode()) > 4.5 * read
    return read > 1000 and (read < len(text.split()) or (at_a_limit and likely))


def json_in(content: str) -> Any:
    """Take the JSON out of the reasoning, code fence and closing remarks that a model may add.

    It must come first and be alone, lest an object that is quoted from a skill pass for the reply.
    """
    text = content.strip()
    if not text.startswith(("{", "```")):
        text = text.split("</think>", 1)[-1].strip()
    text = text.removeprefix("```").removeprefix("json").lstrip()
    value, end = json.JSONDecoder().raw_decode(text)
    if "{" in text[end:]:
        raise ValueError("a second object follows")
    return value


def _finish(completion: Any) -> Any:
    return _at(completion, "choices", 0, "finish_reason")


def _at(value: Any, *path: str | int) -> Any:
    try:
        for step in path:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value
