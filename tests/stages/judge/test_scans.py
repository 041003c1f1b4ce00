"""One library, built under each setting in turn in one warehouse."""

import re
import shutil
from collections import Counter
from types import SimpleNamespace

import pyarrow.parquet as pq
import pytest

from judge_fixtures import DANGEROUS, SUSPECT
from skillmill.core.errors import UsageError
from skillmill.core.records import skill_id
from skillmill.core.settings import Settings
from skillmill.rules.judge import static
from skillmill.sources import limits
from support import cli, prose, query, write_skill

DEFAULT, SCAN_ALL, STRICT = "0001", "0002", "0003"
SCANS = """
SELECT parse_dirname(path) AS folder, reason, risk, safety FROM scans JOIN ledger USING (skill_id)
"""


@pytest.fixture(scope="module")
def built(sample_warehouse, tmp_path_factory):
    root = tmp_path_factory.mktemp("scans")
    library, warehouse = root / "library", root / "warehouse"
    # The sample's caches spare these builds from loading ScanCode.
    fresh = shutil.ignore_patterns("releases", "builds")
    shutil.copytree(sample_warehouse, warehouse, ignore=fresh)
    licensed = {
        "plain": {},
        "wiper": SUSPECT,
        "thief": DANGEROUS,
        "sealed": {"files": {"scripts/tool": b"\x7fELF\x02\x01\x01" + bytes(64)}},
        "stub": {"body": "Too short."},
        "huge": {"files": {f"{n}.md": "A note." for n in range(4)}},
    }
    for name, arguments in licensed.items():
        write_skill(library / name, license="MIT", **arguments)
    shutil.copytree(library / "wiper", library / "wiper-copy/nested")
    # The same body without the script: it stands in once the suspect one is withheld.
    write_skill(library / "wiper-mild", name="wiper", body=SUSPECT["body"], license="MIT")
    write_skill(library / "unlicensed", **DANGEROUS | {"body": prose("own") + "Run scripts/a.sh."})
    broken = write_skill(library / "broken", **DANGEROUS) / "SKILL.md"
    broken.write_text("No front matter. Run `sh scripts/a.sh`.\n")
    (library / "link").mkdir()
    (library / "link/SKILL.md").symlink_to("../nowhere/SKILL.md")

    scanned = Counter()
    summarise = static._summarise

    def counted(analysis, flaws):
        scanned[tuple(analysis.texts.items())] += 1
        return summarise(analysis, flaws)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(static, "_summarise", counted)
        patch.setattr(limits, "BUNDLE_FILES", 3)
        for flags in ((), ("--scan", "all"), ("--max-risk", "caution")):
            status, _, err = cli("build", library, "--warehouse", warehouse, "--workers", 1, *flags)
            assert status == 0, err
    return SimpleNamespace(warehouse=warehouse, scanned=scanned)


def fates(built, release, public=False):
    warehouse = built.warehouse / "releases" / release if public else built.warehouse
    rows = query(warehouse, SCANS, None if public else release)
    bands = {"clear": range(7, 11), "suspect": range(3, 6), "dangerous": range(3)}
    assert public or all(row["safety"] in bands.get(row["risk"], [None]) for row in rows)
    return {row["folder"]: (row["reason"], row["risk"]) for row in rows}


def shown(built, release, *args):
    status, out, err = cli(*args, "--warehouse", built.warehouse, "--release", release)
    assert status == 0, err
    return re.sub(" +", " ", out + err)


def why(built, release, folder):
    return shown(built, release, "why", skill_id("library", f"{folder}/SKILL.md"))


def test_every_file_found_has_a_risk_or_is_not_scanned(built):
    assert fates(built, DEFAULT) == {
        "plain": (None, "clear"),
        "wiper": (None, "suspect"),
        "wiper-copy": ("exact_duplicate", "suspect"),
        "wiper-mild": ("same_body", "not_scanned"),
        "thief": ("hard_flag", "dangerous"),
        "sealed": ("unread_executable", "suspect"),
        "stub": ("body_too_short", "not_scanned"),
        "unlicensed": ("no_license", "not_scanned"),
        "broken": ("no_front_matter", "not_scanned"),
        "huge": ("bundle_too_large", "not_scanned"),
        "link": ("symlink", "not_scanned"),
    }


def test_scanning_all_changes_no_outcome_and_vouches_for_nothing_unfetched(built):
    assert fates(built, SCAN_ALL) == fates(built, DEFAULT) | {
        "wiper-mild": ("same_body", "clear"),
        "stub": ("body_too_short", "clear"),
        "unlicensed": ("no_license", "dangerous"),
        "broken": ("no_front_matter", "dangerous"),
    }
    assert fates(built, SCAN_ALL, public=True) == fates(built, SCAN_ALL) | {
        "thief": ("unsafe", "dangerous")
    }
    for table in ("ledger", "skills", "verdicts"):
        rows = f"FROM {table} ORDER BY skill_id"
        assert query(built.warehouse, rows, SCAN_ALL) == query(built.warehouse, rows, DEFAULT)


def test_a_lower_max_risk_withholds_the_suspect_and_its_next_version_stands_in(built):
    assert fates(built, STRICT) == fates(built, DEFAULT) | {
        "wiper": ("over_max_risk", "suspect"),
        "wiper-mild": (None, "clear"),
    }


def test_no_setting_scans_anything_twice(built):
    assert list(built.scanned.values()) == [1] * 8


@pytest.mark.parametrize(
    ("release", "withheld"),
    [(SCAN_ALL, ["base64", "scripts/tool"]), (STRICT, ["~/Downloads", "destructive"])],
)
def test_the_public_part_has_no_withheld_text_and_no_charge_on_a_doubt(built, release, withheld):
    parts = (built.warehouse / "releases" / release).glob("data/*/*.parquet")
    published = str([pq.read_table(part).to_pylist() for part in parts])
    private = str(query(built.warehouse, "FROM findings", release))
    assert [(text in private, text in published) for text in withheld] == [(True, False)] * 2
    assert shown(built, release, "verify").startswith("ok")


@pytest.mark.parametrize(
    ("release", "folder", "expected"),
    [
        (DEFAULT, "unlicensed", r"no_license.*risk not_scanned.*not scanned\..*--scan all"),
        (SCAN_ALL, "unlicensed", r"no_license.*risk dangerous.*finding unsafe_exec at scripts/a"),
        (SCAN_ALL, "huge", r"not scanned, because its files could not be fetched"),
        (DEFAULT, "wiper", r"released.*risk suspect.*finding a doubt .*> rm -rf ~/Downloads"),
        (DEFAULT, "wiper-copy/nested", r"risk suspect.*shares the scan of .*> rm -rf"),
        (STRICT, "wiper", r"over_max_risk.*--max-risk is caution.*finding a doubt"),
    ],
)
def test_why_says_what_is_known(built, release, folder, expected):
    assert re.search(expected, why(built, release, folder), re.DOTALL)


def test_a_released_suspect_is_marked_wherever_it_is_met(built, tmp_path):
    marked = "SELECT name, s.risk, f.risk AS found FROM skills s JOIN findings f USING (skill_id)"
    assert {"name": "wiper", "risk": "suspect", "found": "suspect"} in query(
        built.warehouse, marked, DEFAULT
    )
    assert "| suspect | 1 |" in (built.warehouse / "releases" / DEFAULT / "README.md").read_text()
    assert "--max-risk caution withholds: 1." in shown(built, DEFAULT, "report", "-o", "-")
    assert "wiper library MIT suspect" in shown(built, DEFAULT, "search", "wiper")
    exported = shown(built, DEFAULT, "export", "--to", tmp_path, "wiper", "plain")
    assert re.findall(r"(\w+) is suspect", exported) == ["wiper"]


@pytest.mark.parametrize("setting", [{"max_risk": "dangerous"}, {"scan": "none"}])
def test_no_setting_releases_the_dangerous_or_skips_the_scan(setting):
    with pytest.raises(UsageError, match="must be one of"):
        Settings(**setting)
