"""What a warehouse keeps for an LLM's client. Replies were paid for, so no code voids them."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress

from skillmill.warehouse import notes, parquet, storage
from skillmill.warehouse.cache import Cache, open_cache
from skillmill.warehouse.checksums import DamagedError
from skillmill.warehouse.layout import Layout

KIND = "llm"
_VERSION_1 = re.compile(r"[0-9a-f]{32}\.parquet")


class Replies:
    """A `models.llm.store.Store`. All that name one `lane` of a build draw on its budget."""

    def __init__(self, layout: Layout, *, lane: int | None = None) -> None:
        self._layout, self._spent = layout, 0
        self._tally = None if lane is None else layout.work("llm-tokens-spent", str(lane))

    @property
    def tokens_spent(self) -> int:
        return int(_read(self._tally) or 0) if self._tally else self._spent

    @tokens_spent.setter
    def tokens_spent(self, tokens: int) -> None:
        self._spent = tokens
        if self._tally:
            storage.write(self._tally, b"%d" % tokens)

    def replies(self, model: str, keys: Iterable[str]) -> dict[str, str]:
        cache = open_cache(self._layout, KIND, model)
        _adopt_version_1(cache)
        return dict(cache.values(keys))

    def keep(self, model: str, replies: Mapping[str, str]) -> None:
        """Store replies in one file. A client keeps each as it arrives, so that a kill loses none,
        and then a whole batch, which replaces those files: thousands are slow to open."""
        cache = open_cache(self._layout, KIND, model)
        singles = set(cache.locate(replies).values()) if len(replies) > 1 else set()
        cache.store(replies)
        if singles:
            storage.delete(sorted(singles - set(cache.locate(replies).values())))

    def note(self, name: str) -> str | None:
        text = notes.read(self._layout.private("llm-endpoints", name))
        return text.decode(errors="replace") if text else None

    def set_note(self, name: str, text: str | None) -> None:
        location = self._layout.private("llm-endpoints", name)
        if text is None:
            notes.delete(location)
        else:
            notes.write(location, text.encode())


def _adopt_version_1(cache: Cache) -> None:
    """Store again, with a checksum, the replies that have none."""
    for name in filter(_VERSION_1.fullmatch, storage.names(cache.folder)):
        segment = storage.join(cache.folder, name)
        with suppress(DamagedError, FileNotFoundError, ValueError, TypeError):
            table = parquet.read(segment, ["key", "value"])
            for reply in table["value"].to_pylist():
                json.loads(reply)
            cache.put(table)
        storage.delete([segment])


def _read(location: str) -> str | None:
    try:
        return storage.read(location).decode()
    except FileNotFoundError:
        return None
