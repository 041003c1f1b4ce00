"""Telling a host's throttling and its takedowns from other refusals, whose codes they share."""

import re
import time
from collections.abc import Mapping

from skillmill.core import retry

TAKEN_DOWN = "its host has taken it down"

# Each phrase has a space in it, so that no name of a repository or a ref can match.
_THROTTLING = re.compile(
    r"temporarily limiting|rate limit|too many requests|abuse detection", re.IGNORECASE
)
_TAKEDOWN = re.compile(
    r"DMCA takedown|repository access blocked"
    r"|repository (\S+ )?(is|has been) (disabled|blocked|suspended|taken down)",
    re.IGNORECASE,
)


def is_takedown(code: int, words: str) -> bool:
    return code == 451 or (code < 500 and code != 429 and bool(_TAKEDOWN.search(words)))


def is_throttling(code: int, headers: Mapping[str, str], words: str) -> bool:
    """`code` is 0 where git did not use HTTP, and 200 where it was refused within its protocol."""
    if code in (401, 403) and ("x-github-edge-message" in headers or wait_asked(code, headers)):
        return True
    return code == 429 or (code not in (404, 410) and bool(_THROTTLING.search(words)))


def wait_asked(code: int, headers: Mapping[str, str]) -> float | None:
    """Return the seconds for which a reply asks to be left alone."""
    if code >= 300 and "retry-after" in headers:
        return retry.retry_after(headers["retry-after"])
    for prefix in ("ratelimit", "x-ratelimit"):
        if headers.get(f"{prefix}-remaining") == "0":
            reset = retry.retry_after(headers.get(f"{prefix}-reset", "")) or 0
            # Some hosts give a delay, and others, such as GitHub, the seconds since 1970.
            return max(1, reset - time.time() if reset > 1e9 else reset)
    return None
