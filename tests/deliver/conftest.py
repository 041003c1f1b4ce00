import shutil
from types import SimpleNamespace

import pytest

from search_fixtures import warehouse  # noqa: F401
from support import cli, write_skill


@pytest.fixture(scope="session")
def _takedown(sample_warehouse, tmp_path_factory):
    root = tmp_path_factory.mktemp("takedown")
    # The sample's caches spare these builds from loading ScanCode.
    shutil.copytree(
        sample_warehouse, root / "after", ignore=shutil.ignore_patterns("releases", "builds")
    )
    for name in ("kept", "denied"):
        write_skill(root / "main" / name, license="MIT")
    (root / "deny.txt").write_text("path: main/denied\n")
    build = ("build", root / "main", "--warehouse", root / "after", "--workers", 1)
    assert cli(*build).status == 0
    shutil.copytree(root / "after", root / "before", ignore=shutil.ignore_patterns("cache"))
    assert cli(*build, "--deny", root / "deny.txt").status == 0
    return root


@pytest.fixture
def takedown(_takedown, tmp_path):
    """A warehouse that has `kept` and `denied`, until `happen` adds a release and prunes."""
    live = shutil.copytree(_takedown / "before", tmp_path / "warehouse")

    def happen():
        for folder in ("private/builds/0002", "releases/0002"):
            shutil.copytree(_takedown / "after" / folder, live / folder)
        assert "Removed releases: 0001" in cli("prune", "--warehouse", live).out

    return SimpleNamespace(warehouse=live, happen=happen)
