"""Time and memory of the exact and MinHash tiers on inputs that make LSH buckets quadratic.

    python benchmarks/dedup_scaling.py [--shape NAME] [--scale X]

Each size runs in a new process. `ordinary` shows the memory of a large corpus: families of five
revisions, with sketches as large as real skills have.
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
from dedup_corpus import link_texts, open_run

from skillmill.core.records import digest, skill_id
from skillmill.engine.rows import from_dicts
from skillmill.engine.run import Run, sized
from skillmill.rules.parse.skill import body_hash
from skillmill.warehouse import parquet, shards, storage

Text = tuple[str, str, str]
SHARD = 512
WORDS = np.array(["".join(chr(97 + int(d, 16)) for d in digest(str(n))[:9]) for n in range(30_000)])


def prose(seed: int, count: int) -> str:
    """Words as unevenly frequent as a language's."""
    ranks = len(WORDS) ** np.random.default_rng(seed).random(count)
    return " ".join(WORDS[ranks.astype(int) - 1].tolist())


def template(n: int) -> Text:
    service = WORDS[-1 - n % 20_000]
    body = f"# {service} automation\n" + f"\nCall {service}.\n".join(prose(k, 80) for k in range(6))
    return f"{service}-automation", f"Automate {service} tasks through the gateway.", body


def identical(n: int) -> Text:
    return f"notes-{n}", f"Keep the notes of a meeting, copy {n}.", prose(0, 480)


def ordinary(n: int) -> Text:
    family = n // 5
    name = "-".join(WORDS[[family % 20_000 + 5_000, family // 20_000 + 26_000]])
    body = f"# {name}\n{prose(family, 560)}\n{prose(2**32 + n, 40)}"
    return name, prose(2**33 + family, 40), body


SHAPES: dict[str, tuple[Callable[[int], Text], int]] = {
    "template": (template, 10_000),
    "identical": (identical, 50_000),
    "ordinary": (ordinary, 180_000),
}


def write_shard(run: Run, make: Callable[[int], Text], numbers: range) -> pl.DataFrame:
    shard, records, rows = f"shards/{numbers.start}.parquet", [], []
    for n in numbers:
        name, description, body = make(n)
        path, content = f"{n:07}/SKILL.md", digest(name, description, body)
        identity = skill_id("made/up", path)
        records.append(
            {"key": identity + content, "name": name, "description": description, "body": body}
        )
        rows.append(
            {"skill_id": identity, "repo": "made/up", "tier": "community", "path": path}
            | {"content_hash": content, "shard": shard, "body_hash": body_hash(body)}
            | {"body_chars": len(body), "bundled_files": 0, "name": name}
            | dict.fromkeys(("piece", "home"), numbers.start // SHARD)
        )
    table = pa.Table.from_pylist(records, shards.SCHEMA)
    storage.write(run.layout.private(shard), parquet.encode(table))
    return from_dicts(rows)


def measure(shape: str, count: int) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        run, make = open_run(Path(scratch)), SHAPES[shape][0]
        parts = (range(start, min(start + SHARD, count)) for start in range(0, count, SHARD))
        batches = [write_shard(run, make, numbers) for numbers in parts]
        run, start = sized(replace(run, spill=f"{scratch}/shuffle"), count), time.process_time()
        clusters = link_texts(run, pl.concat(batches))["cluster_id"].n_unique()
        seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return f"| {shape} | {count:,} | {clusters:,} | {seconds:.1f} | {peak:,.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--shape", choices=SHAPES, action="append")
    parser.add_argument("--scale", type=float, default=1, help="multiply every size")
    options = parser.parse_args()
    print("| Input | Skills | Clusters | CPU s | Peak MB |")
    print("|---|---|---|---|---|")
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        for shape in options.shape or SHAPES:
            for share in (0.1, 1):
                count = round(SHAPES[shape][1] * share * options.scale)
                print(pool.submit(measure, shape, count).result(), flush=True)


if __name__ == "__main__":
    main()
