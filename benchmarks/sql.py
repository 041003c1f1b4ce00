"""`skillmill sql` beside DuckDB's own Python API, and the report, on a large synthetic release.

    python benchmarks/sql.py [--skills 100000] [--keep DIR]

Needs the dev dependencies, and `chromium` on PATH for the report's figures.
"""

import argparse
import hashlib
import json
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from skillmill import open_warehouse
from skillmill.warehouse.tables import arrow_schema, tables

SKILLS_PER_PART = 2_000
QUERY = "SELECT category, license, count(*) FROM {} GROUP BY ALL ORDER BY ALL"
SKILLMILL = str(Path(sys.executable).with_name("skillmill"))

# Every other row is released, and the next is its duplicate. Hashes make text that barely
# compresses: a description of 260 characters, and a body of 4,000.
ROWS = """
SELECT md5(i::TEXT)[:16] AS skill_id, 'skill-' || i AS name, 'owner/repo-' || i // 400 AS repo,
    'source-' || i % 62 AS source, 'skills/skill-' || i || '/SKILL.md' AS path, 'community' AS tier,
    if(i % 2, 'dropped', 'released') AS outcome, if(i % 2, 'dedup', NULL) AS stage,
    if(i % 2, 'near_duplicate', NULL) AS reason, md5((i - i % 2)::TEXT)[:16] AS cluster_id,
    cluster_id AS centre_id, if(i % 2, cluster_id, NULL) AS duplicate_of,
    'allowed' AS license_status,
    ['MIT', 'Apache-2.0', 'ISC'][1 + i % 3] AS license, 'CLASS-' || hash(i) % 16 AS category,
    hash(i, 1) % 11 AS utility, hash(i, 2) % 11 AS robustness, 3 + hash(i, 3) % 8 AS safety,
    hash(i, 4) % 1000 / 1000 AS quality_score, quality_score AS score,
    'placeholder' AS flag, 'TODO ' || i AS quotation,
    array_to_string([md5(i || '.' || n) FOR n IN range(8)], ' ') AS description,
    array_to_string([sha256(i || '.' || n) FOR n IN range(if(i % 2, 0, 62))], ' ') AS body
FROM range(?, ?) AS numbers(i)
"""
KEPT = {"ledger": "true", "duplicates": "outcome = 'dropped'"} | dict.fromkeys(
    ("skills", "verdicts", "findings"), "outcome = 'released'"
)


def write_release(folder: Path, skills: int) -> None:
    files = {}
    for part, start in enumerate(range(0, skills, SKILLS_PER_PART)):
        end = min(start + SKILLS_PER_PART, skills)
        duckdb.execute(f"CREATE OR REPLACE TABLE made AS {ROWS}", [2 * start, 2 * end])
        for table in KEPT if part else tables():
            rows = duckdb.sql(f"FROM made WHERE {KEPT.get(table, 'false')}").to_arrow_table()
            schema = arrow_schema(table)
            columns = [
                rows[c] if c in rows.column_names else pa.nulls(len(rows)) for c in schema.names
            ]
            path = folder / f"data/{table}/part-{part:05}.parquet"
            path.parent.mkdir(parents=True, exist_ok=True)
            conformed = pa.table(columns, schema.names).cast(schema)
            pq.write_table(conformed, path, compression="zstd", row_group_size=1024)
            files[path.relative_to(folder).as_posix()] = {
                "sha256": hashlib.sha256(path.read_bytes()).hexdigest(),
                "bytes": path.stat().st_size,
                "rows": len(rows),
            }
    manifest = {
        "format_version": 1,
        "release": "0001",
        "created_at": "synthetic",
        "redistributable": True,
        "settings": {"license_policy": "permissive"},
        "models": {"embedding": {"name": "none", "revision": "", "dimensions": 384}, "judges": []},
        "funnel": {"found": 2 * skills, "released": skills, "dropped": []},
        "commits": {f"owner/repo-{n}": "0" * 40 for n in range(2 * skills // 400)},
        "files": files,
    }
    (folder / "manifest.json").write_text(json.dumps(manifest))


def timed(command: list[str]) -> tuple[float, float]:
    """Run a whole process, and return its wall and CPU seconds."""
    cpu, wall = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - wall, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu


def measure_query(folder: Path, repeats: int) -> None:
    parts = folder / "data/skills"
    direct = QUERY.format(f"'{parts}/*.parquet'")
    commands = {
        "duckdb": [
            sys.executable,
            "-c",
            f"import duckdb; print(duckdb.sql({direct!r}).fetchall())",
        ],
        "skillmill sql": [SKILLMILL, "sql", "--warehouse", str(folder), QUERY.format("skills")],
    }
    # Alternating the two spreads the machine's noise evenly. The first round warms the page cache.
    rounds = [[timed(command) for command in commands.values()] for _ in range(repeats + 1)][1:]
    for clock, label in enumerate(("wall", "CPU")):
        theirs, ours = (statistics.median(r[side][clock] for r in rounds) for side in (0, 1))
        print(f"{label}: duckdb {theirs:.3f} s, skillmill {ours:.3f} s, ratio {ours / theirs:.2f}")

    with open_warehouse(folder) as warehouse:
        warehouse.arrow("SELECT 1")  # so that imports are not counted as reads
        before = psutil.Process().io_counters().read_chars
        warehouse.arrow(QUERY.format("skills"))
        read = psutil.Process().io_counters().read_chars - before
    stored = sum(part.stat().st_size for part in parts.iterdir())
    print(f"the query read {read / 1e6:.1f} MB of the table's {stored / 1e6:.1f} MB")


def measure_report(folder: Path, page: Path) -> None:
    from playwright.sync_api import sync_playwright

    wall, cpu = timed([SKILLMILL, "report", "--warehouse", str(folder), "--output", str(page)])
    print(f"report: {page.stat().st_size / 1e6:.1f} MB in {wall:.1f} s ({cpu:.1f} s of CPU)")
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start = time.perf_counter()
        tab.goto(page.as_uri())
        tab.wait_for_selector("#rows tr")
        print(f"report: searchable {time.perf_counter() - start:.1f} s after opening")
        for action, script in {
            "search": "search.value = 'skill-12 mit'; search.dispatchEvent(new Event('input'))",
            "sort": "document.querySelector('[data-sort=name]').click()",
        }.items():
            clocked = (
                f"() => {{ const t = performance.now(); {script}; return performance.now() - t }}"
            )
            print(f"report: {action} in {tab.evaluate(clocked):.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skills", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=11)
    parser.add_argument("--keep", type=Path, help="make the release here, or reuse it")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (args.keep or Path(scratch, "release")).resolve()
        if not (folder / "manifest.json").exists():
            write_release(folder, args.skills)
        measure_query(folder, args.repeats)
        measure_report(folder, Path(scratch, "report.html"))


if __name__ == "__main__":
    main()
