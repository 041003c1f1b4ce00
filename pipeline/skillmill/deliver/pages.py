"""Replies that are short enough for any agent to take whole."""

import bisect
import json
from collections.abc import Callable
from dataclasses import asdict
from typing import Any, TypeVar

Items = TypeVar("Items", str, list[Any])
Reply = TypeVar("Reply")

REPLY_BYTES = 24_000
"""Claude Code refuses over 25,000 tokens, and in no script or encoding is a token under a byte."""


def page(
    items: Items, offset: int, reply: Callable[[Items, int | None], Reply], room: int = REPLY_BYTES
) -> Reply:
    """Make a reply from as many items or characters as fit, and the offset of those that remain."""

    def holding(count: int) -> Reply:
        end = offset + count
        return reply(items[offset:end], end if end < len(items) else None)

    def size(count: int) -> int:
        return len(json.dumps(holding(count), ensure_ascii=False, default=asdict).encode())

    counts = range(1, min(len(items) - offset, room) + 1)
    return holding(max(1, bisect.bisect(counts, room, key=size)))
