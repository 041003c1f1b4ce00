"""When to call a server again: backoff, Retry-After and pacing."""

import random
import re
import threading
import time
from datetime import UTC
from email.utils import parsedate_to_datetime

FIRST_BACKOFF_SECONDS = 1.0


def backoff(failures: int) -> float:
    """Seconds to wait after so many failures. Jitter keeps threads from all returning at once."""
    return FIRST_BACKOFF_SECONDS * 2.0 ** (failures - 1) * random.uniform(0.5, 1)


def retry_after(header: str) -> float | None:
    """Read a Retry-After header, a number or a date, as seconds to wait. None if it is garbled."""
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", header.strip()):
        return float(header)
    try:
        date = parsedate_to_datetime(header)
        # An HTTP date is in GMT even in the form that names no zone.
        return max(0, date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None


class Pace:
    """Spaces the calls of many threads, and holds them all back when the server asks for a wait."""

    def __init__(self) -> None:
        self._next_turn = self._held_until = 0.0
        self._lock = threading.Lock()

    def take(self, gap: float) -> float:
        """Claim a turn of `gap` seconds and return 0, or return how long to wait before asking
        again. A call with no gap needs no turn, and waits only for a hold."""
        with self._lock:
            now = time.monotonic()
            wait = max(self._next_turn if gap else 0, self._held_until, now) - now
            if gap and not wait:
                self._next_turn = now + gap
            return wait

    def hold(self, seconds: float) -> None:
        with self._lock:
            self._held_until = max(self._held_until, time.monotonic() + seconds)
