"""What a warehouse keeps for an LLM's client. Replies were paid for, so no code voids them."""

from collections.abc import Iterable, Mapping

from skillmill.warehouse import storage
from skillmill.warehouse.cache import open_cache
from skillmill.warehouse.layout import Layout

KIND = "llm"


class Replies:
    """A `models.llm.client.Store`. Every one that is `in_build` draws on that build's budget."""

    def __init__(self, layout: Layout, *, in_build: bool = False) -> None:
        self._layout, self._spent = layout, 0
        self._tally = layout.work("llm-tokens-spent") if in_build else None

    @property
    def tokens_spent(self) -> int:
        return int(_read(self._tally) or 0) if self._tally else self._spent

    @tokens_spent.setter
    def tokens_spent(self, tokens: int) -> None:
        self._spent = tokens
        if self._tally:
            storage.write(self._tally, b"%d" % tokens)

    def replies(self, model: str, keys: Iterable[str]) -> dict[str, str]:
        return dict(open_cache(self._layout, KIND, model).values(keys))

    def keep(self, model: str, replies: Mapping[str, str]) -> None:
        """Store replies in one file. A client keeps each as it arrives, so that a kill loses none,
        and then a whole batch, which replaces those files: thousands are slow to open."""
        cache = open_cache(self._layout, KIND, model)
        singles = set(cache.locate(replies).values()) if len(replies) > 1 else set()
        cache.store(replies)
        if singles:
            storage.delete(sorted(singles - set(cache.locate(replies).values())))

    def model_at(self, endpoint: str) -> str | None:
        return _read(self._layout.private("llm-endpoints", endpoint))

    def set_model_at(self, endpoint: str, model: str | None) -> None:
        location = self._layout.private("llm-endpoints", endpoint)
        if model is None:
            storage.delete([location])
        else:
            storage.write(location, model.encode())


def _read(location: str) -> str | None:
    try:
        return storage.read(location).decode()
    except FileNotFoundError:
        return None
