"""Jobs that are done on the runner, and whose results the starter of a build needs.

A lane is a Parquet file of jobs, which one process works through and answers with a file of
results. The job graph holds only the lanes' numbers, however many jobs there are.
"""

import heapq
import math
import uuid
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from typing import Any, TypeVar

import apache_beam as beam
from apache_beam.metrics import Metrics

from skillmill.core.errors import RunError
from skillmill.engine import pool, runners
from skillmill.engine.jobs import Work, in_this_process
from skillmill.engine.run import Run
from skillmill.warehouse import record_files, storage

T = TypeVar("T")
R = TypeVar("R")

LANES = 64


def on_the_runner(
    run: Run, work: Work[T, R], jobs: Sequence[T], key: Callable[[T], Hashable]
) -> list[R]:
    """Return each job's result, in order. All jobs of one key are done by the same process."""
    if not jobs:
        return []
    # The local runner would take lanes one after another.
    most = 1 if runners.runner_name(run.beam_args) == "local" else LANES
    lanes = deal(map(key, jobs), min(most, math.ceil(len(jobs) / (work.threads or 1))))
    folder = run.layout.work("lanes", uuid.uuid4().hex)
    for number, places in enumerate(lanes):
        record_files.write(_file(folder, "jobs", number), work.takes, [jobs[at] for at in places])
    runners.execute(run, partial(_wire, run, work, folder, len(lanes)))
    results: dict[int, R] = {}
    for number, places in enumerate(lanes):
        if not storage.exists(file := _file(folder, "results", number)):
            raise RunError(f"{work.label}: the runner gave no results for {len(places):,} jobs")
        results.update(zip(places, record_files.read(file, work.gives), strict=True))
    storage.delete_folder(folder)
    return [results[at] for at in range(len(jobs))]


def deal(keys: Iterable[Hashable], most: int) -> list[list[int]]:
    """Share places out among lanes, as evenly as keeping those of one key together allows."""
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for place, key in enumerate(keys):
        groups[key].append(place)
    lanes: list[list[int]] = [[] for _ in range(min(most, len(groups)))]
    loads = [(0, number) for number in range(len(lanes))]
    for group in sorted(groups.values(), key=len, reverse=True):
        load, number = loads[0]
        lanes[number] += group
        heapq.heapreplace(loads, (load + len(group), number))
    return list(map(sorted, lanes))


def _wire(run: Run, work: Work[T, R], folder: str, lanes: int, pipeline: Any) -> None:
    _ = (
        pipeline
        | "Lanes" >> beam.Create(range(lanes))
        | work.label >> beam.Map(lambda lane: pool.call(partial(_lane, work, folder), run, lane))
        | "Count" >> beam.Map(Metrics.counter("skillmill", work.label).inc)
    )


def _lane(work: Work[T, R], folder: str, run: Run, number: int) -> int:
    jobs = record_files.read(_file(folder, "jobs", number), work.takes)
    results = in_this_process(run, work, jobs)
    record_files.write(_file(folder, "results", number), work.gives, results)
    return len(results)


def _file(folder: str, kind: str, number: int) -> str:
    return storage.join(folder, f"{kind}-{number:02}.parquet")
