"""The exact and MinHash tiers beside datatrove's four MinHash steps, on the same distinct bodies.

    python benchmarks/dedup_speed.py CORPUS PEER_PYTHON --scratch DIR [--workers N] [--limit N]

Each side reads bodies from disk with an empty cache, and pays for starting its workers.
"""

import argparse
import json
import multiprocessing
import shutil
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import polars as pl
from dedup_corpus import filtered_rows, open_run

from skillmill.dedup import steps
from skillmill.dedup.fingerprint import fingerprint
from skillmill.run import Run
from skillmill.warehouse import shards

PEER = Path(__file__).parent / "peers" / "datatrove_minhash.py"
BATCH = 512


def hash_and_sign(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """A build takes fingerprints while it parses; here they are taken again, to be counted."""
    bodies = shards.read(run.layout, rows, ["body"])["body"]
    return steps.sign_rows(run, rows.with_columns(body_hash=pl.Series(map(fingerprint, bodies))))


def ours(run: Run, rows: pl.DataFrame, workers: int) -> tuple[float, int]:
    shutil.rmtree(run.layout.private("cache", "sketches"), ignore_errors=True)
    start = time.perf_counter()
    with multiprocessing.get_context("spawn").Pool(workers) as pool:
        signed = pool.map(partial(hash_and_sign, run), list(rows.iter_slices(BATCH)), chunksize=1)
    linked = steps.link_texts(run, pl.concat(signed))
    return time.perf_counter() - start, linked["cluster_id"].n_unique()


def theirs(run: Run, rows: pl.DataFrame, workers: int, python: str) -> tuple[float, int]:
    texts = shards.read(run.layout, rows, ["body"]).select(id="skill_id", text="body")
    with tempfile.TemporaryDirectory() as folder:
        for part in range(workers):
            texts.gather_every(workers, part).write_ndjson(Path(folder, f"{part}.jsonl"))
        command = [python, str(PEER), folder, "--workers", str(workers)]
        done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"datatrove failed:\n{done.stderr[-2000:]}")
    result = json.loads(done.stdout.splitlines()[-1])
    return result["seconds"], result["kept"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", type=Path)
    parser.add_argument("peer_python")
    parser.add_argument("--scratch", type=Path, required=True)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--limit", type=int, help="use only this many bodies")
    options = parser.parse_args()

    run = open_run(options.scratch)
    rows = filtered_rows(run, options.corpus).sort("repo", "path")
    rows = rows.unique("body_hash", keep="first", maintain_order=True)[: options.limit]
    seconds, kept = ours(run, rows, options.workers)
    peer_seconds, peer_kept = theirs(run, rows, options.workers, options.peer_python)
    print(f"{len(rows):,} distinct bodies, {options.workers} workers")
    print(f"skillmill: {seconds:.1f} s, {kept:,} kept")
    print(f"datatrove: {peer_seconds:.1f} s, {peer_kept:,} kept")
    print(f"ratio: {peer_seconds / seconds:.1f}")


if __name__ == "__main__":
    main()
