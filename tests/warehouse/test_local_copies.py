"""The copy of a remote release. Storage treats folders and URLs alike, so a folder stands in."""

import shutil
import stat
from pathlib import Path

import pytest

from skillmill import RunError
from skillmill.warehouse.database import Database
from skillmill.warehouse.local_copies import local_copy
from skillmill.warehouse.releases import find_release
from support import query


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def test_the_copy_has_both_sides_and_is_for_this_user_alone(sample_warehouse):
    copy = local_copy(find_release(sample_warehouse))
    assert Database(copy).dicts("FROM ledger") == query(sample_warehouse, "FROM ledger")
    assert stat.S_IMODE(Path(copy.private).parent.stat().st_mode) == 0o700


def test_a_file_is_fetched_once(release):
    first = local_copy(find_release(release))
    shutil.rmtree(release / "data")
    assert local_copy(find_release(release)) == first


def test_a_damaged_file_is_not_kept(release):
    card = (release / "README.md").read_bytes()
    (release / "README.md").write_bytes(card[:-1])
    with pytest.raises(RunError, match=r"README\.md is damaged"):
        local_copy(find_release(release))
    (release / "README.md").write_bytes(card)
    assert Path(local_copy(find_release(release)).folder, "README.md").read_bytes() == card
