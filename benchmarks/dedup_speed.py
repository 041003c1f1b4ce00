"""The exact and MinHash tiers alone, which build.py times beside datatrove's four MinHash steps.

Like datatrove, they read the distinct bodies from disk with an empty cache, and pay for starting
their workers.
"""

import multiprocessing
import shutil
import time
from functools import partial
from pathlib import Path

import polars as pl
from dedup_corpus import filtered_rows, open_run

from skillmill.engine.pool import cores
from skillmill.engine.run import Run
from skillmill.rules.parse.skill import body_hash
from skillmill.stages.dedup import steps
from skillmill.warehouse import shards

BATCH = 512


def hash_and_sign(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """A build takes fingerprints while it parses; here they are taken again, to be counted."""
    bodies = shards.read(run.layout, rows, ["body"])["body"]
    return steps.sign_rows(run, rows.with_columns(body_hash=pl.Series(map(body_hash, bodies))))


def text_methods(corpus: Path, scratch: Path) -> float:
    """Return the seconds that they take on a corpus's distinct bodies."""
    run = open_run(scratch)
    rows = filtered_rows(run, corpus).sort("repo", "path")
    rows = rows.unique("body_hash", keep="first", maintain_order=True)
    shutil.rmtree(run.layout.private("cache", "sketches"), ignore_errors=True)
    start = time.perf_counter()
    with multiprocessing.get_context("spawn").Pool(cores()) as pool:
        signed = pool.map(partial(hash_and_sign, run), list(rows.iter_slices(BATCH)), chunksize=1)
    steps.link_texts(run, pl.concat(signed))
    return time.perf_counter() - start
