"""What outlasts a client, and how an endpoint's model is found and remembered."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Protocol

from skillmill.core.errors import RunError, UsageError
from skillmill.core.records import digest
from skillmill.core.retry import Pace
from skillmill.core.settings import LLM
from skillmill.models.llm.endpoint import Endpoint, connect, public_url


class Store(Protocol):
    """Replies as JSON, notes about endpoints, and the tokens spent."""

    tokens_spent: int

    def replies(self, model: str, keys: Iterable[str]) -> dict[str, str]: ...

    def keep(self, model: str, replies: Mapping[str, str]) -> None: ...

    def note(self, name: str) -> str | None: ...

    def set_note(self, name: str, text: str | None) -> None: ...


def note_name(llm: LLM, *subject: str) -> str:
    """Name a note about an endpoint and a model. With no subject, it says what the model is."""
    return digest(public_url(llm), llm.model or "", *subject)


def resolve(store: Store | None, llm: LLM) -> LLM:
    """Check that a new endpoint takes the key, and name the model if it serves only one.

    The store remembers the answer, so that a build whose replies are all cached needs no
    endpoint.
    """
    if store and (remembered := store.note(note_name(llm))):
        return replace(llm, model=remembered)
    with connect(llm, Pace()) as endpoint:
        served = endpoint.models()
        endpoint.check_key()
    if not llm.model and len(served) != 1:
        listed = ", ".join(served[:8]) + (", ..." if len(served) > 8 else "")
        raise UsageError(
            f"the LLM endpoint {public_url(llm)} lists {listed or 'no models'}: "
            "name one with --llm-model"
        )
    resolved = replace(llm, model=llm.model or served[0])
    if store:
        for form in {llm, resolved}:
            store.set_note(note_name(form), resolved.model)
    return resolved


def check_model(store: Store, llm: LLM, endpoint: Endpoint) -> None:
    """A server of one model ignores the name asked for, so a remembered one may be stale."""
    unnamed = note_name(replace(llm, model=None))
    if (
        store.note(unnamed) == llm.model
        and (served := endpoint.models())
        and llm.model not in served
    ):
        store.set_note(unnamed, None)
        raise RunError(
            f"the LLM endpoint {public_url(llm)} no longer serves {llm.model}: "
            f"run again to use {served[0]}"
        )
