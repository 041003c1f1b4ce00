"""A call reserves the most tokens that it may cost, so that threads cannot overspend."""

import threading
from dataclasses import dataclass

from skillmill.core.errors import RunError


@dataclass
class Paid:
    """The calls of one client, as the endpoint counted them."""

    calls: int = 0
    read: int = 0
    written: int = 0


class Budget:
    def __init__(self, limit: int | None) -> None:
        self.spent = 0
        self.paid = Paid()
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

    def settle(self, reserved: int, used: int, written: int = 0) -> None:
        with self._settled:
            self._reserved -= reserved
            self.spent += used
            self.paid.calls += used > 0
            self.paid.read += used - written
            self.paid.written += written
            self._settled.notify_all()
