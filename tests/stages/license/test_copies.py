import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import skillmill
from skillmill.core.records import TIERS
from skillmill.engine.rows import SCHEMA, from_dicts
from skillmill.engine.run import Run
from skillmill.stages.license.steps import withhold_copies
from skillmill.warehouse.layout import Layout
from support import MIT, cli, prose, query, write_registry, write_skill

CLOSED = "© 2026 Example Corp. All rights reserved. You may not copy these materials."


def member(name, tier, status="allowed", own=False, cluster="one"):
    return {
        "skill_id": name,
        "repo": name,
        "path": "SKILL.md",
        "tier": tier,
        "cluster_id": cluster,
        "license": "GPL-3.0-only" if status == "restricted" else "MIT",
        "license_status": status,
        "license_own": own,
        "license_evidence": [{"kind": "field"}],
    }


def withheld(rows):
    return rows.filter(license_reason="restricted_origin")["skill_id"].to_list()


@pytest.mark.parametrize(
    ("tier", "status", "own", "expected"),
    [
        ("vendor", "restricted", True, ["curated", "community", "aggregator"]),
        ("community", "restricted", True, ["aggregator"]),
        ("vendor", "restricted", False, ["aggregator"]),
        ("aggregator", "restricted", True, []),
        ("vendor", "unresolved", False, []),
        ("vendor", "none", False, []),
    ],
)
def test_how_far_a_restriction_reaches(run, tier, status, own, expected):
    copies = [member(name, name) for name in TIERS if name != "agent"]
    unrelated = [member("x", "aggregator", cluster="two"), member("y", "aggregator", cluster=None)]
    rows = from_dicts([member("origin", tier, status, own), *copies, *unrelated])
    assert withheld(withhold_copies(run, rows)) == expected


def test_a_withheld_copy_names_its_origin(run):
    rows = from_dicts([member("a/b", "vendor", "restricted", True), member("copy", "community")])
    copy = withhold_copies(run, rows).row(1, named=True)
    assert copy["license_status"] == "restricted"
    assert copy["license_detail"] == "a copy of a/b/SKILL.md, which is GPL-3.0-only"
    assert [piece["kind"] for piece in copy["license_evidence"]] == ["field", "origin"]


def test_an_override_stands(run):
    ruled = member("copy", "community") | {"license_evidence": [{"kind": "override"}]}
    rows = from_dicts([member("origin", "vendor", "restricted", True), ruled])
    assert withheld(withhold_copies(run, rows)) == []


@settings(max_examples=40)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(TIERS),
            st.sampled_from(["allowed", "restricted", "none"]),
            st.booleans(),
            st.sampled_from(["one", "two", None]),
        ),
        max_size=8,
    )
)
def test_neither_order_nor_a_second_pass_changes_anything(members):
    run = Run(layout=Layout("unused"))
    rows = from_dicts(member(str(number), *rest) for number, rest in enumerate(members))
    once = withhold_copies(run, rows)
    assert once.schema == SCHEMA
    assert withhold_copies(run, once).equals(once)
    assert withhold_copies(run, rows.reverse()).reverse().equals(once)


def test_a_relabelled_copy_is_withheld_and_a_copied_original_is_not(tmp_path):
    closed, opened = prose("closed", 400), prose("open", 400)
    about = "Fill in, merge and split office documents when the user names a file."
    write_skill(
        tmp_path / "vendor/documents",
        description=about,
        body=closed,
        license="Proprietary. LICENSE.txt has complete terms",
        files={"LICENSE.txt": CLOSED},
    )
    write_skill(
        tmp_path / "fan/office-helper",
        description=about.replace("Fill in", "Complete"),
        body=closed.replace("3. Check", "3. Inspect") + "\nEnjoy!\n",
        license="MIT",
    )
    (tmp_path / "fan/LICENSE").write_text(MIT)
    write_skill(tmp_path / "vendor/servers", body=opened, license="Apache-2.0")
    write_skill(tmp_path / "closed-fork/servers", body=opened, license="Apache-2.0")
    (tmp_path / "closed-fork/LICENSE").write_text(CLOSED)

    repos = {name: tmp_path / name for name in ("vendor", "fan", "closed-fork")}
    registry = write_registry(tmp_path / "registry.yaml", repos, {"vendor": "vendor"})
    warehouse = tmp_path / "warehouse"
    skillmill.build(registry=registry, warehouse=warehouse, workers=1)

    assert query(warehouse, "SELECT repo, name, license FROM skills") == [
        {"repo": "vendor", "name": "servers", "license": "Apache-2.0"}
    ]
    assert query(warehouse, "SELECT license_status FROM ledger WHERE repo = 'fan'") == [
        {"license_status": "restricted"}
    ]
    assert "vendor/documents/SKILL.md" in cli("why", "office-helper", "--warehouse", warehouse).out
