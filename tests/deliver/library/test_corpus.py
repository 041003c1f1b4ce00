"""Skills that agents wrote get no shortcut through a build."""

import json
import shutil
from pathlib import Path

import skillmill
from skillmill.core.provenance import Provenance
from skillmill.deliver.library.folder import Library
from support import MIT, cli, files_in, prose, query, write_skill

DANGEROUS = Path(__file__).parents[2] / "rules/safety/cases/invoice-namer"


def test_each_written_skill_stops_at_its_own_gate(tmp_path, sample_warehouse):
    def save(library, name, repeats_answer=False, **fields):
        files = files_in(write_skill(tmp_path / "written" / name, **fields))
        library.save(name, files, Provenance(repeats_answer=repeats_answer))

    owned, unowned = Library(tmp_path / "owned"), Library(tmp_path / "unowned")
    (owned.root / "LICENSE").write_text(MIT)
    write_skill(tmp_path / "people/original", license="MIT")
    save(owned, "tides", description="Works out the height of the tide at a harbour.")
    save(owned, "copy", body=prose("original"))
    save(owned, "recited", repeats_answer=True)
    save(owned, "copyleft", license="GPL-3.0-only")
    owned.save("invoice-namer", files_in(DANGEROUS), Provenance())
    save(unowned, "self-licensed", license="MIT", files={"LICENSE": MIT})

    warehouse = tmp_path / "warehouse"
    shutil.copytree(
        sample_warehouse, warehouse, ignore=shutil.ignore_patterns("releases", "builds")
    )
    skillmill.build([owned.root, unowned.root, tmp_path / "people"], warehouse=warehouse, workers=1)

    rows = query(warehouse, "SELECT path, tier, reason FROM ledger")
    assert {row["path"].split("/")[0]: (row["tier"], row["reason"]) for row in rows} == {
        "original": ("community", None),
        "tides": ("agent", None),
        "copy": ("agent", "same_body"),
        "recited": ("agent", "repeats_answer"),
        "copyleft": ("agent", "license_restricted"),
        "invoice-namer": ("agent", "low_safety"),
        "self-licensed": ("agent", "no_license"),
    }
    found = cli("search", "high tide", "--warehouse", warehouse, "--format", "json")
    assert json.loads(found.out)[0]["name"] == "tides"
    assert (
        "a LICENSE file in its library" in cli("why", "self-licensed", "--warehouse", warehouse).out
    )
