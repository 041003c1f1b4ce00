"""Errors, in the forms that providers give them."""

import re
from contextlib import suppress

import httpx

_UNREADABLE = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


def with_true_status(response: httpx.Response) -> httpx.Response:
    """OpenRouter sends status 200 at once, so a later error has its status in the body."""
    with suppress(*_UNREADABLE):
        body = response.json()
        if response.is_success and (error := body.get("error") or body["choices"][0]["error"]):
            code = str(error.get("code"))
            response.status_code = int(code) if re.fullmatch("[45][0-9]{2}", code) else 502
    return response


def error_message(response: httpx.Response) -> str:
    try:
        body = response.json()
        body = body[0] if isinstance(body, list) else body  # as Gemini wraps it
        error = body.get("error") or body["choices"][0]["error"]
        # OpenRouter says only "Provider returned error", and passes the provider's words on.
        return str((error.get("metadata") or {}).get("raw") or error["message"])
    except _UNREADABLE:
        return response.text


def is_passing(response: httpx.Response) -> bool:
    """Whether the same request may succeed after a wait."""
    if response.status_code == 402:
        return "Retry-After" in response.headers  # credit that calls in flight hold
    busy = response.status_code in (408, 429, 502, 503, 504, 529)
    return busy and "insufficient_quota" not in response.text
