"""A warm query at 100,000 skills, beside encoding the same text and beside a bm25s query.

    python benchmarks/search.py WAREHOUSE [--queries FILE.jsonl] [--skills N]

A smaller release is repeated up to size, with its vectors jittered. Each term then occurs in the
same share of skills as in real text, which is what a query's time depends on.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import bm25s
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from skillmill import open_warehouse
from skillmill.index import postings, vectors
from skillmill.search.catalog import release_encoder
from skillmill.search.queries import read_queries
from skillmill.search.searcher import Searcher
from skillmill.warehouse import checksums
from skillmill.warehouse.reader import Warehouse, database_of

TARGET = 3
ENCODED_TOKENS = 256
"""The default model's window: all that a plain dense search would read of a long task."""
SHORT_WORDS = 8


def enlarge(source: Warehouse, skills: pa.Table, size: int, folder: Path) -> None:
    """Write as much of a release as search reads."""
    picks = np.arange(size) % len(skills)
    texts = zip(
        *(skills[column].to_pylist() for column in ("name", "description", "body")), strict=True
    )
    entries = [postings.skill_entries(*text) for text in texts]
    files = postings.encode(postings.invert(enumerate(entries[pick] for pick in picks), size))

    stored = source.arrow("SELECT embedding FROM embeddings")["embedding"].combine_chunks()
    embedded = stored.flatten().to_numpy().reshape(len(skills), -1)[picks]
    noise = np.random.default_rng(0).standard_normal(embedded.shape, np.float32)
    embedded += noise * (0.3 / embedded.shape[1] ** 0.5)
    embedded /= np.linalg.norm(embedded, axis=1, keepdims=True)
    files["vectors.faiss"] = vectors.serialize(vectors.build_index(embedded, "cpu"))
    (folder / "index").mkdir()
    for name, data in files.items():
        (folder / "index" / name).write_bytes(data)

    table = skills.drop_columns(["skill_id", "body", "front_matter"]).take(picks)
    part = "data/skills/part-00000.parquet"
    (folder / part).parent.mkdir(parents=True)
    ids = pa.array(f"{row:016x}" for row in range(size))
    pq.write_table(table.append_column("skill_id", ids), folder / part)
    listed = (part, *(f"index/{name}" for name in files))
    measured = {name: checksums.measure(str(folder / name)) for name in listed}
    manifest = source.manifest | {"files": measured}
    (folder / "manifest.json").write_text(json.dumps(manifest))


def bm25s_query(skills: pa.Table, size: int) -> Callable[[str], object]:
    texts = zip(
        *(skills[column].to_pylist() for column in ("name", "description", "body")), strict=True
    )
    ids, vocabulary = bm25s.tokenize(map("\n".join, texts), show_progress=False)
    index = bm25s.BM25()
    index.index(([ids[row % len(ids)] for row in range(size)], vocabulary), show_progress=False)
    return lambda task: index.retrieve(
        bm25s.tokenize(task, return_ids=False, show_progress=False), k=10, show_progress=False
    )


def report(label: str, tasks: Sequence[str], systems: dict[str, Callable[[str], object]]) -> bool:
    """Time the systems in turn on each task, so that a busy spell slows them all alike."""
    times: dict[str, list[float]] = {name: [] for name in systems}
    for task in ["warm up", *tasks]:
        for name, system in systems.items():
            start = time.perf_counter()
            system(task)
            times[name].append((time.perf_counter() - start) * 1000)
    ratios = [ours / max(others) for ours, *others in zip(*times.values(), strict=True)][1:]
    medians = ", ".join(f"{name} {statistics.median(ms[1:]):.1f} ms" for name, ms in times.items())
    median, high = np.quantile(ratios, [0.5, 0.95])
    print(f"{len(tasks)} {label}: {medians}; ratio {median:.2f} (95th percentile {high:.2f})")
    return bool(median <= TARGET)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("warehouse")
    parser.add_argument("--queries", type=Path, default=Path(__file__).with_name("tasks.jsonl"))
    parser.add_argument("--skills", type=int, default=100_000)
    arguments = parser.parse_args()
    tasks = [query.text for query in read_queries(arguments.queries)]

    with open_warehouse(arguments.warehouse) as source, tempfile.TemporaryDirectory() as folder:
        skills = source.arrow("FROM skills")
        enlarge(source, skills, arguments.skills, Path(folder))
        peer = bm25s_query(skills, arguments.skills)
        encoder = release_encoder(database_of(source).release)
        start = time.perf_counter()
        with open_warehouse(folder) as large:
            searcher = Searcher(large)
            print(f"{arguments.skills:,} skills, opened in {time.perf_counter() - start:.2f} s")
            systems: dict[str, Callable[[str], object]] = {
                "search": searcher.search,
                "encoding": lambda task: encoder.encode([task], ENCODED_TOKENS, query=True),
                "bm25s": peer,
            }
            openings = [" ".join(task.split()[:SHORT_WORDS]) for task in tasks]
            met = [report("whole tasks", tasks, systems), report("openings", openings, systems)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
