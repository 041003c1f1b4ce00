import pytest

from skillmill.models.llm import endpoint


@pytest.fixture(autouse=True)
def _no_backoff(monkeypatch):
    monkeypatch.setattr(endpoint, "BACKOFF_SECONDS", (0,) * len(endpoint.BACKOFF_SECONDS))
