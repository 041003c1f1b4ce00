"""The licence stage on a corpus: its accuracy on labels, and its speed beside plain ScanCode.

python benchmarks/licenses.py CORPUS [--labels FILE] [--no-peer]

CORPUS holds a `registry.yaml` of folder sources. A label has `repo`, `path` and `status`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import polars as pl

from skillmill.core.legal_files import is_license_file
from skillmill.core.settings import CrawlOptions, Settings
from skillmill.engine import tasks
from skillmill.engine.run import Run
from skillmill.sources.registry import load_sources
from skillmill.stages.crawl.steps import crawl
from skillmill.stages.license.steps import assessing, gate_rows
from skillmill.stages.parse.steps import parse_rows, plan
from skillmill.warehouse import storage
from skillmill.warehouse.layout import Layout

# Licences only and in one process, which is ScanCode at its quickest: its command adds more.
PEER = """
import sys
from scancode.api import get_licenses
for path in sys.stdin.read().splitlines():
    get_licenses(path)
"""


class Cost(NamedTuple):
    wall: float
    cpu: float
    """Of this process and its children."""


def measure(label: str, work: Callable[[], object]) -> Cost:
    wall, cpu = time.perf_counter(), sum(os.times()[:4])
    work()
    cost = Cost(time.perf_counter() - wall, sum(os.times()[:4]) - cpu)
    print(f"{label:<36}{cost.wall:8.2f} s wall{cost.cpu:8.2f} s CPU", flush=True)
    return cost


def stage(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    return gate_rows(run, tasks.apply(run, assessing(), rows))


def report_accuracy(rows: pl.DataFrame, labels: Path) -> None:
    found = {(row["repo"], row["path"]): row for row in rows.iter_rows(named=True)}
    outcomes: Counter[tuple[str, str]] = Counter()
    for label in map(json.loads, labels.read_text().splitlines()):
        row = found[label["repo"], label["path"]]
        wanted, given = label["status"], row["license_status"]
        outcomes[wanted, given] += 1
        if wanted != given:
            print(f"{row['repo']}/{row['path']}: {given}, not {wanted}: {row['license_detail']}")
    allowed = sum(count for (wanted, _), count in outcomes.items() if wanted == "allowed")
    let_through = sum(count for (_, given), count in outcomes.items() if given == "allowed")
    agreed = sum(count for (wanted, given), count in outcomes.items() if wanted == given)
    right = outcomes["allowed", "allowed"]
    print(f"labelled allowed, and allowed:   {right} of {allowed}")
    print(f"labelled otherwise, and allowed: {let_through - right} of {outcomes.total() - allowed}")
    print(f"same status as the label:        {agreed} of {outcomes.total()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--labels", type=Path)
    parser.add_argument("--no-peer", action="store_true", help="skip plain ScanCode")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as warehouse:
        run = Run(layout=Layout(warehouse))
        sources = load_sources([], str(args.corpus / "registry.yaml"))
        snapshots = crawl(run, sources, CrawlOptions()).snapshots
        rows = pl.concat(parse_rows(run, pieces) for pieces in plan(snapshots))

        ours = measure("skillmill, cold", lambda: stage(run, rows))
        other_policy = replace(run, settings=Settings(license_policy="osi"))
        measure("skillmill, another policy", lambda: stage(other_policy, rows))
        if args.labels:
            report_accuracy(stage(run, rows), args.labels)

    if not args.no_peer:
        names = filter(is_license_file, storage.names(str(args.corpus)))
        files = [str(args.corpus / name) for name in names]
        command, listing = [sys.executable, "-c", PEER], "\n".join(files)
        peer = measure(
            f"ScanCode on {len(files):,} files",
            lambda: subprocess.run(command, input=listing, text=True, check=True),
        )
        print(f"ratio: {ours.wall / peer.wall:.3f} wall, {ours.cpu / peer.cpu:.3f} CPU")


if __name__ == "__main__":
    main()
