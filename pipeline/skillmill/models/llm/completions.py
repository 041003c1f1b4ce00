"""How a chat completion is read."""

import json
from typing import Any

from skillmill.models.llm.messages import Failure, Reply, Request, prompt_tokens


def read_reply(completion: Any, request: Request) -> Reply | Failure:
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match

    try:
        choice = completion["choices"][0]
        finish, message = choice.get("finish_reason"), choice["message"]
        content, refusal = message.get("content"), message.get("refusal")
    except (LookupError, TypeError, AttributeError):
        return Failure("malformed", "the response is not a chat completion")
    if _prompt_was_cut(completion, request):
        return Failure("too_long", "the endpoint read only part of the prompt")
    if refusal or finish == "content_filter":
        return Failure("refused", "the model refused to answer")
    if finish == "length":
        return Failure("truncated", "the reply was cut off at its token limit")
    try:
        value = json.loads(_unwrap(content))
        # JSON can spell half of a surrogate pair, which no table can hold.
        json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
    except (ValueError, TypeError, AttributeError, RecursionError):
        return Failure("malformed", "the reply is not JSON")
    if error := best_match(Draft202012Validator(request.schema).iter_errors(value)):
        return Failure("invalid", f"{error.json_path[:80]}: {error.message[:160]}")
    return Reply(value)


def usage(completion: Any, field: str) -> int | None:
    """Return a token count as the endpoint reports it, if it does."""
    try:
        count = completion["usage"][field]
    except (LookupError, TypeError):
        return None
    return count if isinstance(count, int) and count > 0 else None


def _unwrap(content: str) -> str:
    """Remove the reasoning and the code fence that unconstrained models put around their JSON."""
    text = content.strip()
    if text.startswith("<think>"):
        text = text.partition("</think>")[2].strip()
    if text.startswith("```"):
        text = text.strip("`").removeprefix("json")
    return text


def _prompt_was_cut(completion: Any, request: Request) -> bool:
    """Some servers drop what exceeds their context and answer as if they had read it.

    The count that they report gives it away: it is under one token a word, or it is a round size
    of context and well under the estimate. No context is so small as 1,000 tokens.
    """
    read = usage(completion, "prompt_tokens") or 0
    words = sum(len(message["content"].split()) for message in request.messages)
    at_a_limit = (read + 8) % 1024 <= 8 and read < 0.7 * prompt_tokens(request)
    return read > 1000 and (read < words or at_a_limit)
