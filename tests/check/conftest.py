import os

import pytest


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A home and a current folder of the test's own, with none of the developer's settings."""
    for name in list(os.environ):
        if name.startswith(("GIT_", "XDG_CONFIG", "CLAUDE_", "CODEX_")) or "_proxy" in name.lower():
            monkeypatch.delenv(name)
    # Models stay where they are cached.
    monkeypatch.setenv(
        "XDG_CACHE_HOME", os.getenv("XDG_CACHE_HOME", os.path.expanduser("~/.cache"))
    )
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for folder in ("home", "project"):
        (tmp_path / folder).mkdir()
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "home"
