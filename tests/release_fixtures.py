import hashlib
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import skillmill
from skillmill.warehouse.tables import arrow_schema
from support import MIT, prose, write_registry, write_skill


@pytest.fixture
def release(sample_warehouse, tmp_path):
    """The sample's release, moved out of its warehouse."""
    return Path(shutil.copytree(sample_warehouse / "releases/0001", tmp_path / "moved"))


@pytest.fixture
def rewrite(release):
    """Change a table of `release` as a stranger could: with the manifest brought up to date."""

    def rewrite(table, change, schema=None):
        (part,) = (release / "data" / table).iterdir()
        rows = change(pq.read_table(part).to_pylist())
        pq.write_table(pa.Table.from_pylist(rows, schema or arrow_schema(table)), part)
        manifest = json.loads((release / "manifest.json").read_text())
        manifest["files"][part.relative_to(release).as_posix()] = {
            "sha256": hashlib.sha256(part.read_bytes()).hexdigest(),
            "bytes": part.stat().st_size,
            "rows": len(rows),
        }
        (release / "manifest.json").write_text(json.dumps(manifest))

    return rewrite


@pytest.fixture(scope="session")
def history(sample_warehouse, tmp_path_factory):
    """Two releases of the same folders, with every kind of change in between."""
    root = tmp_path_factory.mktemp("history")
    main, other, warehouse = root / "main", root / "other", root / "warehouse"
    # The sample's caches spare these builds from loading ScanCode.
    shutil.copytree(
        sample_warehouse, warehouse, ignore=shutil.ignore_patterns("releases", "builds")
    )
    files = {
        "scripts/run.sh": "#!/bin/sh\necho done\n",
        "assets/图 one.bin": bytes(range(256)),
        "assets/empty": b"",
        "references/notes.md": b"\xef\xbb\xbfcarriage\r\nreturns\r\n",
        "notice/old.md": "A folder whose name the repository's NOTICE would want.\n",
    }
    write_skill(main / "bundled", files=files, license="MIT")
    (main / "bundled/scripts/run.sh").chmod(0o755)
    (main / "NOTICE").write_text("Example Project\nCopyright 2026 Example Project\n")
    for name in ("edited", "deleted", "shortened", "relicensed", "old/moved"):
        write_skill(main / name, license="MIT")
    write_skill(main / "lengthened", body="Too short.", license="MIT")
    write_skill(other / "abandoned", license="MIT")
    for number in range(7):
        write_skill(
            main / f"twin-{number}",
            name="Twin" if number else "twin",
            description=prose(f"about {number}", 12)[3:].strip(),
            body=prose(number) if number < 2 else f"Stub {number}.",
            license="MIT",
        )
    write_skill(main / "long", body=prose("long", 2400), license="MIT")

    def build(**repos):
        registry = write_registry(root / "registry.yaml", repos)
        skillmill.build(registry=registry, warehouse=warehouse, workers=1)

    build(main=main, other=other)
    write_skill(main / "edited", body=prose("again"), files={"more.md": "More.\n"}, license="MIT")
    write_skill(main / "shortened", body="Too short.", license="MIT")
    write_skill(main / "lengthened", license="MIT")
    write_skill(main / "relicensed", license="ISC")
    write_skill(main / "fresh", files={"LICENSE": MIT})
    shutil.rmtree(main / "deleted")
    (main / "old").rename(main / "new")
    # A copy with no licence, so that the original survives. Every line of it differs a little.
    token = "gh" + "p_" + "aZ3kQ9xW2mV7bN4cR8tY1uH6jL5pD0sFgE3q"
    copied = (
        prose("long", 2400).replace("\n", f" {token}\x1b[2J\n", 1).replace(". Check", ". check")
    )
    write_skill(main / "long-copy", name="long", body=copied)
    build(main=main)
    return SimpleNamespace(warehouse=warehouse, source=main, token=token)


@pytest.fixture(scope="session")
def republished(sample_warehouse, tmp_path_factory):
    """The sample's warehouse, with a second release that has a publisher and denies one skill."""
    root = tmp_path_factory.mktemp("republished")
    shutil.copytree(sample_warehouse, root / "warehouse")
    (root / "deny.txt").write_text("commons/skills/release-notes\n")
    (root / "skillmill.toml").write_text(
        """
        warehouse = "warehouse"
        registry = "sample"
        deny = "deny.txt"
        title = "Skills & tools"
        authors = ["Exämple, Given", "Example Lab", "{Example, Inc.}"]
        languages = "EN, zh"
        contact = "takedowns@example.org"
        """,
        "utf-8",
    )
    skillmill.build_from(root / "skillmill.toml", workers=1)
    return root / "warehouse"
