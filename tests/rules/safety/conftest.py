import pytest

from skillmill.core.records import File
from skillmill.rules.safety.analysis import analyse


@pytest.fixture(scope="session")
def scan():
    """Analyse a SKILL.md and its bundle, given as text, bytes, or None for a file not stored."""

    def scan(skill, bundle=None, mode=0o100644):
        files = []
        for path, content in {"SKILL.md": skill, **(bundle or {})}.items():
            data = content.encode() if isinstance(content, str) else content
            problem = "too large" if data is None else None
            files.append((File(path, None if problem else "0", 0, mode, problem), data))
        return analyse(files)

    return scan
