"""Time datatrove's four MinHash steps at its defaults. Run it with a Python that has datatrove.

    python benchmarks/peers/datatrove_minhash.py FOLDER --workers N

FOLDER holds JSONL files with `id` and `text`, at least one file for each worker. The result is
one line of JSON: `seconds` in all, `steps` with the seconds of each, and the documents `kept`.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.dedup.minhash import (
    MinhashConfig,
    MinhashDedupBuckets,
    MinhashDedupCluster,
    MinhashDedupFilter,
    MinhashDedupSignature,
)
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.writers import JsonlWriter


def deduplicate(folder: str, work: str, workers: int) -> dict[str, float]:
    config = MinhashConfig()
    signatures, buckets, removals = f"{work}/signatures", f"{work}/buckets", f"{work}/removals"
    keep = JsonlWriter(f"{work}/kept", compression=None)
    steps = {
        "signatures": ([JsonlReader(folder), MinhashDedupSignature(signatures, config)], workers),
        "buckets": ([MinhashDedupBuckets(signatures, buckets, config=config)], config.num_buckets),
        "clusters": ([MinhashDedupCluster(buckets, removals, config)], 1),
        "filter": ([JsonlReader(folder), MinhashDedupFilter(removals), keep], workers),
    }
    seconds = {}
    for name, (pipeline, tasks) in steps.items():
        start = time.perf_counter()
        LocalPipelineExecutor(
            pipeline, tasks=tasks, workers=min(workers, tasks), logging_dir=f"{work}/logs/{name}"
        ).run()
        seconds[name] = round(time.perf_counter() - start, 2)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        steps = deduplicate(str(options.folder.resolve()), work, options.workers)
        kept = sum(file.read_bytes().count(b"\n") for file in Path(work, "kept").glob("*.jsonl"))
    print(json.dumps({"seconds": round(sum(steps.values()), 2), "steps": steps, "kept": kept}))


if __name__ == "__main__":
    main()
