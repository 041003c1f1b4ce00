"""Record what the checked-out commit promises, when it is released.

    cd tests && python -m promises.record COMMIT

It also adds a fixture to `formats/`, if that has none of this format version.
"""

import json
import os
import re
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

import skillmill
from promises import surface
from promises.test_warehouses import summary
from skillmill.warehouse.layout import FORMAT_VERSION
from skillmill.warehouse.tables import tables

HERE = Path(__file__).parent
BUILD = 'import skillmill\n\nskillmill.build(registry="sample")\n'
"""Makes the warehouse that the examples of the later pages read."""


def examples(commit):
    def of(page):
        text = (HERE.parents[1] / "docs" / page).read_text("utf-8")
        return re.findall(r"```python\n(.*?)```", text, re.DOTALL)

    blocks = (f"```python\n{code}```" for code in (*of("api.md"), BUILD, *of("search.md")))
    return "\n\n".join([f"# The Python examples of release {commit}", *blocks]) + "\n"


def add_format_fixture(warehouse):
    if not (fixture := HERE.parent / "formats" / f"version-{FORMAT_VERSION}").exists():
        for part in ("releases", "private/builds", "private/cache/shards"):
            shutil.copytree(warehouse / part, fixture / part)
        shutil.copy(warehouse / "skillmill.json", fixture)


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def record(commit, warehouse):
    (folder := HERE / commit).mkdir()
    rows = {}
    for policy in ("permissive", "osi"):
        settings = skillmill.Settings(license_policy=policy)
        release = skillmill.build(registry="sample", warehouse=warehouse, settings=settings).release
        add_format_fixture(warehouse)
        rows[release] = {
            name: summary(warehouse, release, name, list(table.columns))
            for name, table in tables().items()
        }
    for name, facts in (("rows", rows), ("surface", surface.describe(warehouse))):
        (folder / f"{name}.json").write_text(json.dumps(facts, indent=1, sort_keys=True) + "\n")
    (folder / "examples.md").write_text(examples(commit), "utf-8")
    with tarfile.open(folder / "warehouse.tar.gz", "w:gz") as archive:
        archive.add(warehouse, "warehouse", filter=anonymous)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        record(sys.argv[1], Path(scratch, "warehouse"))
