"""The exact and MinHash tiers alone, which build.py times beside datatrove's four MinHash steps.

Like datatrove, they read the distinct bodies from disk with an empty cache, and pay for starting
their workers.
"""

import shutil
import time
from dataclasses import replace
from pathlib import Path

import polars as pl
from dedup_corpus import filtered_rows, open_run, text_steps

from skillmill.engine import pool, tasks
from skillmill.engine.run import Run, sized
from skillmill.engine.steps import Each
from skillmill.rules.parse.skill import body_hash
from skillmill.warehouse import shards


def hash_bodies(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """A build takes fingerprints while it parses; here they are taken again, to be counted."""
    bodies = shards.read(run.layout, rows, ["body"])["body"]
    return rows.with_columns(body_hash=pl.Series(map(body_hash, bodies)))


def text_methods(corpus: Path, scratch: Path) -> float:
    """Return the seconds that they take on a corpus's distinct bodies."""
    run = open_run(scratch)
    rows = filtered_rows(run, corpus).sort("repo", "path")
    rows = rows.unique("body_hash", keep="first", maintain_order=True)
    shutil.rmtree(run.layout.private("cache", "sketches"), ignore_errors=True)
    run, start = sized(replace(run, workers=pool.cores()), len(rows)), time.perf_counter()
    tasks.apply(run, [Each("dedup: hash bodies", hash_bodies), *text_steps(run)], rows)
    pool.stop()
    return time.perf_counter() - start
