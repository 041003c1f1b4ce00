import json
import subprocess
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from skillmill.core.errors import UsageError
from skillmill.core.overrides import LicenseOverride
from skillmill.core.records import File, Folder
from skillmill.core.settings import Settings
from skillmill.engine.rows import SCHEMA, from_dicts
from skillmill.rules.license import evidence
from skillmill.rules.license.catalog import standard_text
from skillmill.stages.emit.license_texts import encode, license_texts
from skillmill.stages.license.steps import gate_rows
from skillmill.warehouse.tables import arrow_schema
from support import MIT, assessed, cli, parsed_rows, query, write_skill

APACHE = standard_text("Apache-2.0")
GPL = "This project is licensed under the GNU General Public License, version 3."
CLOSED = "© 2026 Example Corp. All rights reserved. You may not copy these materials."
UNKNOWN = "Be excellent to each other."
STUB = "MIT License - see the root LICENSE file for complete terms."
OWN = "pack/skill/"


@pytest.fixture
def parse(run, tmp_path):
    """Parse a repository that has one skill, in `pack/skill`, and these other files."""

    def parse(field, files, tier="community"):
        repo = tmp_path / "repo"
        write_skill(repo / OWN, **({"license": json.dumps(field)} if field else {}))
        for path, text in files.items():
            (repo / path).parent.mkdir(parents=True, exist_ok=True)
            (repo / path).write_bytes(text if isinstance(text, bytes) else text.encode())
        return parsed_rows(run, {"repo": repo}, {"repo": tier})

    return parse


CASES = {
    "nothing": (None, {}, "none", None),
    "field alone": ("MIT license", {}, "allowed", "MIT"),
    "root alone": (None, {"LICENSE": MIT}, "allowed", "MIT"),
    "unknown field": ("Unknown", {"LICENSE": MIT}, "allowed", "MIT"),
    "field and root": ("Apache 2.0", {"LICENSE": MIT}, "allowed", "Apache-2.0 AND MIT"),
    "stricter field": ("GPL-3.0", {"LICENSE": MIT}, "restricted", "GPL-3.0-only AND MIT"),
    "stricter root": ("MIT", {"LICENSE": GPL}, "restricted", "GPL-3.0-only AND MIT"),
    "either side": ("MIT OR GPL-3.0", {}, "allowed", "GPL-3.0-only OR MIT"),
    "nearer wins": (None, {"LICENSE": CLOSED, "pack/LICENSE": MIT}, "allowed", "MIT"),
    "own wins": (None, {"LICENSE": GPL, OWN + "LICENSE.txt": APACHE}, "allowed", "Apache-2.0"),
    "sibling": (None, {"pack/other/LICENSE": MIT}, "none", None),
    "unidentified": (None, {"LICENSE": MIT, OWN + "LICENSE": UNKNOWN}, "unresolved", None),
    "empty file": (None, {"LICENSE": MIT, OWN + "LICENSE": ""}, "unresolved", None),
    "only a URL": ("https://example.org/LICENSE", {"LICENSE": MIT}, "unresolved", "MIT"),
    "outranks": ("Vibecoded", {"LICENSE": GPL}, "restricted", "GPL-3.0-only"),
    "pointer": ("See LICENSE.txt", {OWN + "LICENSE.txt": MIT}, "allowed", "MIT"),
    "pointer above": ("See LICENSE", {"LICENSE.md": MIT}, "allowed", "MIT"),
    "pointer by path": ("See docs/terms.md", {OWN + "docs/terms.md": MIT}, "allowed", "MIT"),
    "pointer to nothing": ("See LICENSE.txt", {"LICENSE": MIT}, "unresolved", "MIT"),
    "name and no file": ("MIT. See LICENSE.txt", {}, "unresolved", "MIT"),
    "stub": (None, {"LICENSE": MIT, OWN + "LICENSE.txt": STUB}, "allowed", "MIT"),
    "stub to less": (None, {"LICENSE": GPL, OWN + "LICENSE": STUB}, "restricted", ...),
    "stub to nothing": (None, {OWN + "LICENSE.txt": STUB}, "unresolved", "MIT"),
    "link as text": (None, {"LICENSE": MIT, OWN + "LICENSE": "../../LICENSE"}, "allowed", "MIT"),
    "circle": (None, {"LICENSE": "See COPYING", "COPYING": "See LICENSE"}, "unresolved", None),
    "side by side": (None, {"LICENSE-MIT": MIT, "COPYING": GPL}, "restricted", ...),
    "field picks": ("MIT", {"LICENSE-MIT": MIT, "COPYING": GPL}, "allowed", "MIT"),
    "pointer picks": ("See LICENSE-MIT", {"LICENSE-MIT": MIT, "COPYING": GPL}, "allowed", "MIT"),
    "field offers": ("MIT OR GPL-3.0", {"LICENSE": MIT, "COPYING": GPL}, "allowed", ...),
    "field wants both": ("MIT AND GPL-3.0", {"LICENSE": MIT, "COPYING": GPL}, "restricted", ...),
    "field picks neither": ("ISC", {"LICENSE": MIT, "COPYING": GPL}, "restricted", ...),
    "no picking out": ("MIT", {"LICENSE": MIT, "LICENSE.txt": CLOSED}, "restricted", ...),
    "bundled": ("MIT", {OWN + "vendor/lib/COPYING": GPL}, "restricted", "GPL-3.0-only AND MIT"),
    "bundled alone": (None, {OWN + "vendor/lib/LICENSE": MIT}, "none", None),
    "bundled hides none": (None, {OWN + "lib/LICENSE": MIT, "LICENSE": GPL}, "restricted", ...),
    "third parties": (None, {"THIRD_PARTY_LICENSES.md": MIT}, "none", None),
    "source code": (None, {OWN + "license.py": CLOSED, "LICENSE": MIT}, "allowed", "MIT"),
    "notice": (None, {OWN + "NOTICE": UNKNOWN, "LICENSE": MIT}, "allowed", "MIT"),
}


@pytest.mark.parametrize(("field", "files", "status", "license"), CASES.values(), ids=CASES)
def test_weighing_evidence(run, parse, field, files, status, license):
    (row,) = assessed(run, parse(field, files)).to_dicts()
    assert row["license_status"] == status
    assert license is ... or row["license"] == license
    assert (row["license_detail"] is None) == (status == "allowed")


@pytest.mark.parametrize(
    ("field", "files", "status"),
    [
        (None, {"LICENSE": MIT}, "none"),
        ("MIT", {"LICENSE": GPL}, "allowed"),
        ("See LICENSE", {"LICENSE": MIT}, "unresolved"),
        (None, {"LICENSE": GPL, "pack/LICENSE": MIT}, "allowed"),
    ],
)
def test_an_aggregators_root_licence_is_no_evidence(run, parse, field, files, status):
    assert assessed(run, parse(field, files, "aggregator"))["license_status"].item() == status


@pytest.mark.parametrize(
    ("field", "files", "own"),
    [
        ("Proprietary", {}, True),
        (None, {OWN + "LICENSE": CLOSED}, True),
        ("MIT", {"LICENSE": CLOSED}, False),
        ("MIT", {OWN + "vendor/LICENSE": CLOSED}, False),
    ],
)
def test_whose_restriction_it_is(run, parse, field, files, own):
    assert assessed(run, parse(field, files))["license_own"].item() is own


@pytest.mark.parametrize(
    ("site", "field", "bundle", "status"),
    [
        ("MIT-0", None, (), "allowed"),
        ("MIT-0", "Proprietary", (), "restricted"),
        ("CC-BY-NC-4.0", "MIT", (), "restricted"),
        ("unknown", "MIT", (), "allowed"),
        ("MIT-0", None, (File("LICENSE", None, 9, 0o120000, "link_outside"),), "unresolved"),
    ],
)
def test_downloads(run, site, field, bundle, status):
    folder = Folder("SKILL.md", (File("SKILL.md", "0" * 64, 1, 0o100644), *bundle))
    collected = evidence.collect(folder, field, "aggregator", site, lambda _: b"Steps.")
    rows = from_dicts([{"skill_id": "a", "license_exhibits": collected}])
    assert assessed(run, rows)["license_status"].item() == status


def test_the_evidence_is_recorded(run, parse):
    rows = assessed(run, parse("MIT", {"LICENSE": CLOSED}))
    field, file = rows["license_evidence"].item().to_list()
    assert (field["kind"], field["license"], field["status"]) == ("field", "MIT", "allowed")
    assert (file["kind"], file["path"], file["status"]) == ("file", "LICENSE", "restricted")
    assert rows["license_detail"].item() == (
        'LICENSE: its terms are proprietary: "You may not copy these materials"'
    )


@pytest.mark.parametrize(
    ("field", "settings", "reason"),
    [
        ("MIT", {}, None),
        (None, {}, "no_license"),
        ("BSD", {}, "license_unresolved"),
        ("GPL-3.0", {}, "license_restricted"),
        ("GPL-3.0", {"license_policy": "osi"}, None),
        ("CC0", {"allow_licenses": ("CC0-1.0",)}, None),
        ("MIT", {"deny_licenses": ("MIT",)}, "license_denied"),
        ("Proprietary", {"license_policy": "any"}, None),
        ("GPL-3.0", {"license_policy": "any", "deny_licenses": ("GPL-3.0",)}, "license_denied"),
    ],
)
def test_the_gate(run, parse, field, settings, reason):
    run = replace(run, settings=Settings(**settings))
    gated = gate_rows(run, assessed(run, parse(field, {})))
    assert gated["stage", "reason"].row(0) == (reason and "license", reason)
    assert gated.schema == SCHEMA


def test_the_gate_drops_what_was_never_assessed_and_keeps_earlier_reasons(run):
    gated = gate_rows(run, from_dicts([{}, {"stage": "dedup", "reason": "duplicate"}]))
    assert gated["reason"].to_list() == ["license_unresolved", "duplicate"]


def test_no_rows(run):
    assert assessed(run, from_dicts([])).schema == SCHEMA


def test_an_override_is_recorded_beside_the_evidence(run, parse):
    ruling = LicenseOverride(repo="repo", path=OWN + "SKILL.md", license="isc", reason="by letter")
    stray = replace(ruling, path="gone/SKILL.md")
    run = replace(run, settings=Settings(license_overrides=(ruling, stray)))
    rows = assessed(run, parse("BSD", {}))
    assert rows["license", "license_status"].row(0) == ("ISC", "allowed")
    override, field = rows["license_evidence"].item().to_list()
    assert (override["kind"], override["note"]) == ("override", "by letter")
    assert (field["kind"], field["status"]) == ("field", None)


def test_two_spellings_of_one_skill_are_refused(run, parse):
    twice = [LicenseOverride(repo=r, path=OWN, license="MIT", reason="r") for r in ("repo", "Repo")]
    run = replace(run, settings=Settings(license_overrides=twice))
    with pytest.raises(UsageError, match="has two rulings on its license"):
        assessed(run, parse("BSD", {}))


def texts(run, rows):
    found = license_texts(run.layout, assessed(run, rows))
    return [(text["kind"], text["path"], text["copyrights"], text["text"]) for text in found]


def test_licence_and_notice_texts_travel_with_a_skill(run, parse):
    notice = "Example Tools\nCopyright 2024 Example Tools Ltd\n"
    assert texts(run, parse("Apache-2.0", {"LICENSE": MIT, "pack/NOTICE": notice})) == [
        ("license", "LICENSE", ["Copyright (c) 2026 Example Project"], MIT),
        ("notice", "pack/NOTICE", ["Copyright 2024 Example Tools Ltd"], notice),
        ("standard", None, [], APACHE),
    ]


def test_a_short_notice_comes_with_the_full_text(run, parse):
    notice = APACHE[APACHE.index("Copyright [yyyy]") :]
    assert texts(run, parse(None, {"LICENSE": notice})) == [
        ("license", "LICENSE", [], notice),
        ("standard", None, [], APACHE),
    ]


def test_an_aggregators_texts_stay_behind(run, parse):
    rows = parse("MIT", {"LICENSE": MIT, "NOTICE": "© The Mirror"}, "aggregator")
    assert texts(run, rows) == [("standard", None, [], standard_text("MIT"))]


def test_a_readmes_grant_ships_the_standard_text_with_its_holder(run, parse):
    rows = parse(None, {"README.md": "## License\n\nMIT\n\nCopyright (c) 2026 Example\n"})
    holders = ["Copyright (c) 2026 Example"]
    assert texts(run, rows) == [("standard", None, holders, standard_text("MIT"))]


def test_an_edited_readme_is_read_again(run, parse):
    for name, status in (("MIT", "allowed"), ("GPL-3.0", "restricted")):
        rows = parse(None, {"README.md": f"## License\n\n{name}\n"})
        assert assessed(run, rows)["license_status"].item() == status


def test_a_notice_in_an_unknown_encoding_loses_nothing(run, parse):
    notice = "Copyright 2026 Example\n本製品には第三者のソフトウェアが含まれます。".encode(
        "shift_jis"
    )
    _, (_, _, holders, text) = texts(run, parse(None, {"LICENSE": MIT, "NOTICE": notice}))
    assert holders == ["Copyright 2026 Example"]
    assert text == notice.decode("utf-8", "backslashreplace")


def test_a_notice_is_held_once(run, parse):
    notice = "".join(f"Copyright 2026 Holder {number}\n" for number in range(20_000))
    rows = assessed(run, parse("ISC", {"LICENSE": MIT, "NOTICE": notice}))
    one = license_texts(run.layout, rows)
    assert pq.read_table(pa.BufferReader(encode(one * 2))).equals(
        pa.Table.from_pylist(one * 2, arrow_schema("license_texts"))
    )
    sizes = pq.read_metadata(pa.BufferReader(encode(one * 100))).row_group(0)
    assert sizes.column(sizes.num_columns - 1).total_uncompressed_size < 2 * len(notice)


def test_building_part_of_a_checkout(tmp_path):
    repo, warehouse = tmp_path / "repo", ("--warehouse", tmp_path / "warehouse")
    write_skill(repo / "skills/plain")
    write_skill(repo / "skills/closed", files={"README.md": "This skill is proprietary."})
    write_skill(repo / "skills/loose", license="BSD")
    (repo / "README.md").write_text("## License\n\nMIT\n")
    subprocess.run(["git", "init", "--quiet", repo], check=True)

    def build(*flags):
        assert cli("build", repo / "skills", "--workers", 1, *warehouse, *flags).status == 0
        return query(warehouse[1], "SELECT name, license_evidence[1].path AS path FROM skills")

    def settle(name):
        return cli("why", name, *warehouse).out.partition("to settle")[2].strip().split(";")[0]

    assert build() == [{"name": "plain", "path": "../README.md"}]
    assert settle("plain") == ""
    assert settle("closed") == "its author can lift the restriction in closed/README.md"
    assert settle("loose").startswith("its author can state one licence in the field")

    write_skill(repo / "skills/named", license="ISC")
    assert build("--no-readme-licenses") == [{"name": "named", "path": None}]
    assert settle("plain").startswith("build without --no-readme-licenses")

    (repo / "LICENSE").write_text(MIT)
    assert {"name": "plain", "path": "../LICENSE"} in build("--no-readme-licenses")
