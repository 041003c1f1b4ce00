import shutil

import pyarrow.parquet as pq
import pytest

import skillmill
from skillmill.rules.license.scanner import InterruptedScanError
from skillmill.warehouse.layout import Layout
from sources.samples import stored
from support import MIT, cli, contents, prose, query, write_library, write_skill


@pytest.fixture
def library(tmp_path):
    library = write_library(tmp_path / "library", 6)
    skillmill.build(library, warehouse=tmp_path / "w")
    return library


def cached(warehouse):
    """Count the results of each kind that have been worked out so far."""
    return {
        kind.name: sum(pq.read_metadata(file).num_rows for file in kind.rglob("*.parquet"))
        for kind in (warehouse / "private" / "cache").iterdir()
    }


def test_an_unchanged_rebuild_writes_no_release(library, tmp_path):
    result = skillmill.build(library, warehouse=tmp_path / "w")
    assert (result.release, result.unchanged, result.released) == ("0001", True, 6)


def test_a_release_that_lost_a_file_is_built_again(library, tmp_path):
    (tmp_path / "w/releases/0001/index/vectors.faiss").unlink()
    assert skillmill.build(library, warehouse=tmp_path / "w").release == "0002"


def test_a_licence_scan_that_was_cut_short_is_tried_again(tmp_path, monkeypatch):
    def interrupted(data, scan):
        raise InterruptedScanError("the machine was busy")

    write_skill(tmp_path / "library" / "tidy", files={"LICENSE": MIT})
    write_skill(tmp_path / "library" / "plain", license="MIT")
    with monkeypatch.context() as patch:
        patch.setattr("skillmill.stages.license.steps.read_file", interrupted)
        assert skillmill.build(tmp_path / "library", warehouse=tmp_path / "w").released == 1
    assert skillmill.build(tmp_path / "library", warehouse=tmp_path / "w").released == 2


def test_only_the_changed_skill_is_worked_on(library, tmp_path):
    before = cached(tmp_path / "w")
    write_skill(
        library / "skill-002", description=prose("new", 12)[3:], body=prose("new"), license="MIT"
    )
    skillmill.build(library, warehouse=tmp_path / "w")
    growth = {kind: count - before[kind] for kind, count in cached(tmp_path / "w").items()}
    assert set(growth.values()) <= {0, 1}
    assert growth["shards"] == growth["embeddings"] == 1


def test_new_thresholds_and_policies_call_no_model(library, tmp_path):
    before = cached(tmp_path / "w")
    settings = skillmill.Settings(min_body=400, license_policy="osi")
    assert skillmill.build(library, warehouse=tmp_path / "w", settings=settings).release == "0002"
    assert cached(tmp_path / "w") == before


def test_edits_deletions_and_relicensing_give_the_rows_of_a_cold_build(library, tmp_path):
    first = contents(tmp_path / "w")
    shutil.rmtree(library / "skill-000")
    write_skill(library / "skill-001", license="Proprietary")
    write_skill(library / "skill-002", license="MIT", files={"scripts/count.sh": "wc -l\n"})
    shutil.copytree(library / "skill-003", library / "more" / "skill-003")
    for warehouse in ("w", "cold"):
        skillmill.build(library, warehouse=tmp_path / warehouse)

    assert contents(tmp_path / "w") == contents(tmp_path / "cold")
    names = [row["name"] for row in query(tmp_path / "w", "SELECT name FROM skills ORDER BY 1")]
    assert names == ["skill-002", "skill-003", "skill-004", "skill-005"]
    assert contents(tmp_path / "w", "0001") == first


@pytest.mark.parametrize("flags", [(), ("--caches",), ("--fetched",), ("--caches", "--fetched")])
def test_prune_frees_old_releases_and_breaks_nothing(library, tmp_path, flags):
    warehouse = tmp_path / "w"
    write_skill(library / "skill-000", body=prose("second"), license="Proprietary")
    skillmill.build(library, warehouse=warehouse)
    expected, blobs = contents(warehouse), stored(Layout(str(warehouse)))

    status, out, _ = cli("prune", "--warehouse", warehouse, "--keep", "1", *flags)
    assert (status, out.partition(".")[0]) == (0, "Removed releases: 0001")
    assert [folder.name for folder in (warehouse / "releases").iterdir()] == ["0002"]
    assert stored(Layout(str(warehouse))) < blobs
    assert cli("verify", "--warehouse", warehouse).status == 0
    assert cli("why", "skill-000", "--warehouse", warehouse).status == 0

    skillmill.build(library, warehouse=warehouse, settings=skillmill.Settings(min_body=301))
    assert contents(warehouse) == expected


def test_pruned_daily_refreshes_do_not_pile_up_cache_files(tmp_path):
    library, warehouse = write_library(tmp_path / "library", 10), tmp_path / "w"
    for day in range(9):
        write_skill(library / f"skill-{day:03}", body=prose(f"day {day}"), license="MIT")
        skillmill.build(library, warehouse=warehouse)
    assert cli("prune", "--warehouse", warehouse, "--keep", "1").status == 0
    for kind in (warehouse / "private" / "cache").iterdir():
        assert len([*kind.rglob("*.parquet")]) <= 3, kind.name

    before, rows = cached(warehouse), contents(warehouse)
    skillmill.build(library, warehouse=warehouse, settings=skillmill.Settings(min_body=301))
    assert (cached(warehouse), contents(warehouse)) == (before, rows)


def test_prune_needs_a_warehouse(tmp_path):
    assert cli("prune", "--warehouse", tmp_path).status == 2
    assert list(tmp_path.iterdir()) == []
