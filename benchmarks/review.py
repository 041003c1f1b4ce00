"""How soon `skillmill review` starts and answers, beside DuckDB on the same Parquet files.

    python benchmarks/review.py WAREHOUSE [--skills 100000] [--keep DIR]

The warehouse's skills are copied under new repository names until that many are released. So the
pages have real bodies, files, findings and clusters to draw.
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import httpx
import polars as pl
import psutil

from skillmill.core.records import skill_id
from skillmill.warehouse import checksums, parquet, storage
from skillmill.warehouse.database import open_database
from skillmill.warehouse.layout import MANIFEST, RECORD
from skillmill.warehouse.releases import find_release

COPIED = ("skills", "ledger", "verdicts", "risks", "findings", "duplicates", "files")
WORDS = ("pdf", "docker", "code review", "postgres query", "deploy", "api", "test", "slack message")
FILTERS = ("outcome=released", "outcome=dropped", "risk=clear", "category=DEV", "tier=community")
TABS = ("body", "findings", "files", "licence", "cluster")
SKILLMILL = str(Path(sys.executable).with_name("skillmill"))


def enlarge(warehouse: Path, target: Path, skills: int) -> None:
    release = find_release(warehouse)
    copies = -(-skills // release.manifest["funnel"]["released"])
    places = open_database(warehouse).dicts("SELECT skill_id, repo, path FROM ledger")

    def renamed(rows: pl.DataFrame, copy: int) -> pl.DataFrame:
        ids = {row["skill_id"]: skill_id(f"{row['repo']}-{copy}", row["path"]) for row in places}
        return rows.with_columns(
            pl.col("^(skill_id|centre_id|duplicate_of)$").replace(ids),
            pl.col("^(repo|cluster_id)$") + f"-{copy}",
        )

    def write(source: str, folder: Path, files: dict[str, dict]) -> dict[str, dict]:
        written = {}
        for name in filter(lambda name: name.endswith(".parquet"), files):
            if Path(name).parent.name not in COPIED:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).symlink_to(Path(source, name))
                written[name] = files[name]
                continue
            table = parquet.read(f"{source}/{name}")
            for copy in range(copies):
                rows = renamed(pl.DataFrame(table), copy).to_arrow().cast(table.schema)
                part, data = name.replace("part-", f"part-{copy:03}"), parquet.encode(rows)
                storage.write(str(folder / part), data)
                written[part] = checksums.entry(data)
        return written

    public, private = target / "releases" / release.name, target / "private/builds" / release.name
    files = write(release.folder, public, release.manifest["files"])
    (public / MANIFEST).write_text(json.dumps(release.manifest | {"files": files}))
    files = write(str(release.private), private, release.record["files"])
    (private / RECORD).write_text(json.dumps({"files": files}))
    for shared in ("private/blobs", "private/cache", "skillmill.json"):
        (target / shared).symlink_to(warehouse.resolve() / shared)


def clock(
    title: str, process: psutil.Process, act: Callable[[str], object], on: Sequence[str]
) -> None:
    def cpu() -> float:
        return sum(process.cpu_times()[:2])

    walls, cpus = [], []
    for each in on:
        wall, used = time.perf_counter(), cpu()
        act(each)
        walls.append(1000 * (time.perf_counter() - wall))
        cpus.append(1000 * (cpu() - used))
    figures = (
        f"{name} median {statistics.median(times):.0f} ms, most {max(times):.0f}"
        for name, times in (("wall", walls), ("CPU", cpus))
    )
    print(f"{title:<28} {len(on):>3} times: {'; '.join(figures)}", flush=True)


def measure(warehouse: Path) -> None:
    database = open_database(warehouse, trusting=True)
    found = [row["skill_id"] for row in database.dicts("SELECT skill_id FROM ledger ORDER BY 1")]
    released = database.dicts("SELECT count(*) AS n FROM skills")[0]["n"]
    print(f"{len(found):,} skills, of which {released:,} are released")
    chosen = random.Random(0).sample(found, 100)

    start = time.perf_counter()
    command = [SKILLMILL, "review", "--warehouse", str(warehouse), "--port", "0"]
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            client = httpx.Client(base_url=server.stdout.readline().decode().strip(), timeout=60)
            client.get("/").raise_for_status()
            wall, cpu = time.perf_counter() - start, sum(server.cpu_times()[:2])
            print(f"from the command to its first page: wall {wall:.2f} s, CPU {cpu:.2f} s")

            def pages(title: str, addresses: Sequence[str]) -> None:
                clock(title, server, lambda page: client.get(page).raise_for_status(), addresses)

            queues = [f"queue={name}" for name in ("suspect", "dropped", "merges", "licences")]
            pages("a list", [f"/?{query}" for query in (*FILTERS, *queues, "page=1000")])
            pages("a search", [f"/?q={words}" for words in WORDS])
            pages("a skill", [f"/skills/{key}" for key in chosen])
            for tab in TABS[1:]:
                pages(f"its {tab} tab", [f"/skills/{key}?tab={tab}" for key in chosen[:40]])
            print(f"memory: {server.memory_info().rss / 1e9:.2f} GB")
        finally:
            server.terminate()

    def peer(title: str, query: str, values: Sequence[str]) -> None:
        clock(title, psutil.Process(), lambda value: database.dicts(query, [value]), values)

    matches = "FROM ledger WHERE contains(lower(description), ?) ORDER BY name LIMIT 50"
    peer("DuckDB searches the ledger", matches, WORDS)
    peer("DuckDB reads a ledger row", "FROM ledger WHERE skill_id = ?", chosen[:20])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("warehouse", type=Path)
    parser.add_argument("--skills", type=int, default=100_000)
    parser.add_argument("--keep", type=Path, help="make the large warehouse here, or reuse it")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        large = (args.keep or Path(scratch)).resolve()
        if not (large / "skillmill.json").exists():
            enlarge(args.warehouse, large, args.skills)
        measure(large)


if __name__ == "__main__":
    main()
