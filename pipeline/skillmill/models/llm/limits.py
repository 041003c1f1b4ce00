"""What one run may spend, and how fast it may call. Both are shared between threads."""

import threading
import time

from skillmill.core.errors import RunError


class Budget:
    """A call reserves the most that it may cost, so that calls in flight cannot overspend."""

    def __init__(self, limit: int | None) -> None:
        self.spent = 0
        self._limit = limit
        self._reserved = 0
        self._settled = threading.Condition()

    def reserve(self, tokens: int) -> None:
        with self._settled:
            while self._limit is not None and self.spent + self._reserved + tokens > self._limit:
                if not self._reserved:
                    raise RunError(
                        f"the LLM budget of {self._limit:,} tokens does not cover the next call "
                        f"({self.spent:,} spent); replies so far are cached, so run again to "
                        "continue, or raise --llm-budget"
                    )
                self._settled.wait()
            self._reserved += tokens

    def settle(self, reserved: int, used: int) -> None:
        with self._settled:
            self._reserved -= reserved
            self.spent += used
            self._settled.notify_all()


class Pace:
    """Spaces calls evenly, and holds all of them back when the endpoint asks one to wait."""

    def __init__(self, per_minute: int | None) -> None:
        self._gap = 60 / per_minute if per_minute else 0.0
        self._next = 0.0
        self._lock = threading.Lock()

    def take(self) -> float:
        """Claim the next turn and return 0, or return the seconds to wait before asking again."""
        with self._lock:
            now = time.monotonic()
            if now < self._next:
                return self._next - now
            self._next = now + self._gap
            return 0

    def hold(self, seconds: float) -> None:
        with self._lock:
            self._next = max(self._next, time.monotonic() + seconds)
