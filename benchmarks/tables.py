"""Crawl a large table of skills, and watch the memory.

    python benchmarks/tables.py CORPUS [--rows 100000] [--format parquet]

The rows repeat the corpus's SKILL.md files, each with a line of its own added, in 1,000 interleaved
repositories. A Parquet file has one row group, which is the worst case. Only the crawl is run, in a
process of its own: first on a table of one row, then on the large one, then on that again.
"""

import argparse
import itertools
import json
import sys
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from measure import measure

CLIENT = """
import sys
from skillmill import CrawlOptions
from skillmill.engine.run import Run
from skillmill.sources.registry import load_sources
from skillmill.stages.crawl.steps import crawl
from skillmill.warehouse.layout import Layout

table, warehouse, rows = sys.argv[1:]
crawled = crawl(Run(layout=Layout(warehouse)), load_sources([table], None), CrawlOptions())
assert sum(row.skills for row in crawled.repositories) == int(rows)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpus", type=Path, help="a folder with SKILL.md files anywhere below it")
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--format", choices=["parquet", "jsonl"], default="parquet")
    args = parser.parse_args()

    files = sorted(path for path in args.corpus.rglob("SKILL.md") if path.is_file())
    texts = [path.read_text("utf-8", "replace") for path in files]
    with tempfile.TemporaryDirectory() as scratch:
        for run, rows in (("one row", 1), ("crawl", args.rows), ("unchanged crawl", args.rows)):
            if not (table := Path(scratch, f"{rows}.{args.format}")).exists():
                write(table, texts, rows)
            command = [sys.executable, "-c", CLIENT, table, f"{scratch}/warehouse", rows]
            taken = measure(command, Path(scratch, "log"))
            figures = {"seconds": round(taken.seconds, 1), "peak_gb": round(taken.peak_gb(), 3)}
            file_gb = round(table.stat().st_size / 1e9, 3)
            print(json.dumps({"run": run, "rows": rows, "file_gb": file_gb, **figures}), flush=True)


def write(table: Path, texts: list[str], count: int) -> None:
    rows = (
        {"repo": f"owner/repo{n % 1000}", "path": f"skills/s{n}", "content": f"{text}\n{n}\n"}
        for n, text in enumerate(itertools.islice(itertools.cycle(texts), count))
    )
    if table.suffix == ".jsonl":
        with table.open("w") as file:
            file.writelines(f"{json.dumps(row)}\n" for row in rows)
        return
    batches = iter(lambda: list(itertools.islice(rows, 1000)), [])
    whole = pa.concat_tables(map(pa.Table.from_pylist, batches))
    pq.write_table(whole, table, row_group_size=count)


if __name__ == "__main__":
    main()
