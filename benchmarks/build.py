"""Whole builds: cold beside datatrove, unchanged, 1% changed, killed at random, and at scale."""

import argparse
import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import polars as pl
from corpus import edit, link_a_tenth, skill_files
from dedup_speed import text_methods
from measure import Measurement, measure

import skillmill
from skillmill.engine.pool import cores
from skillmill.warehouse import shards
from skillmill.warehouse.layout import Layout
from skillmill.warehouse.tables import tables

PARTITIONS = 7


def command(corpus: Path, warehouse: Path, *flags: object) -> list[object]:
    registry = corpus / "registry.yaml"
    return [
        sys.executable,
        "-m",
        "skillmill",
        "build",
        "--registry",
        registry,
        "--warehouse",
        warehouse,
        *flags,
    ]


def timed_build(title: str, corpus: Path, warehouse: Path, *flags: object) -> Measurement:
    """Build, and print the time and peak memory of each stage."""
    records = set(warehouse.glob("private/builds/*/build.json"))
    run = measure(command(corpus, warehouse, *flags), warehouse.with_suffix(".log"))
    memory = f"peak {run.peak_gb():.2f} GB, largest process {run.largest / 1e9:.2f} GB"
    print(f"\n{title}: {run.seconds:.1f} s, {memory}", flush=True)
    funnel = warehouse.with_suffix(".log").read_text().splitlines()
    print(*(line for line in funnel if line.startswith(("found", "released"))), sep="; ")
    for record in set(warehouse.glob("private/builds/*/build.json")) - records:
        timeline = json.loads(record.read_text())["timeline"]
        seconds, peaks = defaultdict(float), defaultdict(float)
        for stage, start, end in [("start", run.start, timeline[0][1]), *timeline]:
            seconds[stage] += end - start
            peaks[stage] = max(peaks[stage], run.peak_gb(start, end))
        for stage in seconds:
            print(f"  {stage:<8}{seconds[stage]:7.1f} s{peaks[stage]:7.2f} GB")
    return run


def fingerprint(warehouse: Path) -> dict[str, object]:
    """Count and hash the rows of every table, whatever their order."""
    with skillmill.open_warehouse(warehouse) as opened:
        return {
            name: opened.arrow(f"SELECT count(*), sum(hash(t)) FROM {name} t").to_pylist()
            for name in tables()
        }


def datatrove(python: str, warehouse: Path, scratch: Path) -> Measurement:
    """Run datatrove's MinHash dedup on the distinct bodies that passed the build's filter."""
    ledger = pl.read_parquet(warehouse / "private/builds/0001/ledger").drop_nulls("cluster_id")
    texts = shards.read(Layout(str(warehouse)), ledger, ["body", "body_hash"])
    bodies = texts.unique("body_hash", maintain_order=True).select(id="skill_id", text="body")
    folder, workers = scratch / "bodies", cores()
    folder.mkdir()
    for part in range(workers):
        bodies.gather_every(workers, part).write_ndjson(folder / f"{part}.jsonl")
    print(f"datatrove gets {len(bodies):,} distinct bodies and {workers} workers")
    script = Path(__file__).parent / "peers" / "datatrove_minhash.py"
    return measure([python, script, folder, "--workers", workers], scratch / "datatrove.log")


def rebuilds(corpus: Path, scratch: Path, cold: Measurement, days: int) -> None:
    """Edit the corpus in place, as its owners would between two builds."""
    warehouse = scratch / "cold"
    unchanged = timed_build("unchanged", corpus, warehouse)
    print(f"  {unchanged.seconds / cold.seconds:.1%} of the cold time")

    files, chance = skill_files(corpus), random.Random(0)
    for day in range(1, days + 1):
        for file in chance.sample(files, len(files) // 100):
            file.write_bytes(edit(file.read_bytes(), chance))
        changed = timed_build(f"1% changed, day {day}", corpus, warehouse)
        print(f"  {changed.seconds / cold.seconds:.1%} of the cold time")
        prune = [sys.executable, "-m", "skillmill", "prune", "--warehouse", warehouse]
        pruned = measure(prune, scratch / "prune.log")
        left = len([*warehouse.glob("private/cache/**/*.parquet")])
        print(f"  prune took {pruned.seconds:.1f} s, and left {left:,} cache files")
    timed_build("1% changed, cold", corpus, scratch / "fresh")
    print(f"  same rows as the rebuild: {fingerprint(scratch / 'fresh') == fingerprint(warehouse)}")


def kills(corpus: Path, scratch: Path, count: int) -> None:
    """Kill a cold build at a random moment, run it again, and compare with an undisturbed one."""
    flags = ("--partitions", PARTITIONS)
    undisturbed = timed_build("undisturbed", corpus, scratch / "undisturbed", *flags)
    expected, chance, same, killed = fingerprint(scratch / "undisturbed"), random.Random(0), 0, 0
    while killed < count:
        warehouse, moment = scratch / "killed", chance.uniform(0, undisturbed.seconds)
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(
            list(map(str, command(corpus, warehouse, *flags))), **quiet
        ) as process:
            time.sleep(moment)
            process.kill()
        if process.returncode:
            rerun = measure(command(corpus, warehouse, *flags), scratch / "rerun.log")
            killed, same = killed + 1, same + (fingerprint(warehouse) == expected)
            print(f"  killed at {moment:5.1f} s; the rerun took {rerun.seconds:5.1f} s")
        shutil.rmtree(warehouse)
    print(f"  {same} of {killed} reruns gave the undisturbed rows")


def partitions(corpus: Path, scratch: Path) -> None:
    for count in (1, PARTITIONS):
        timed_build(f"in {count} partitions", corpus, scratch / str(count), "--partitions", count)
    print(f"same rows: {fingerprint(scratch / '1') == fingerprint(scratch / str(PARTITIONS))}")


def growth(corpus: Path, scratch: Path) -> None:
    tenth = timed_build("a tenth", link_a_tenth(corpus, scratch / "corpus"), scratch / "tenth")
    whole = timed_build("whole", corpus, scratch / "whole")
    print(f"the largest process grew by {whole.largest / tenth.largest - 1:.0%}")


def against(python: str, corpus: Path, scratch: Path, rounds: int = 2) -> None:
    """Time cold builds by another version and this one, in the order ABBA to cancel any drift."""
    seconds = {python: 0.0, sys.executable: 0.0}
    for turn in range(rounds):
        for each in list(seconds)[:: -1 if turn % 2 else 1]:
            arguments = command(corpus, scratch / "against")[1:]
            run = measure([each, "-I", *arguments], scratch / "against.log")
            print(f"{each}: {run.seconds:.1f} s, peak {run.peak_gb():.2f} GB", flush=True)
            seconds[each] += run.seconds
            shutil.rmtree(scratch / "against")
    print(f"this version takes {seconds[sys.executable] / seconds[python]:.2f} of the other's time")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder with a registry.yaml")
    parser.add_argument("--datatrove", metavar="PYTHON", help="a Python that has datatrove")
    parser.add_argument("--rebuilds", type=int, metavar="DAYS", help="refresh this many times")
    parser.add_argument("--growth", action="store_true", help="do only this: a tenth, and all")
    parser.add_argument("--partitions", action="store_true", help="do only this: one, and seven")
    parser.add_argument("--kills", type=int, metavar="N", help="do only this: kill N builds")
    parser.add_argument("--against", metavar="PYTHON", help="do only this: race another version")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if args.against:
            against(args.against, args.corpus, scratch)
            return
        if args.kills:
            kills(args.corpus, scratch, args.kills)
            return
        if args.growth or args.partitions:
            (growth if args.growth else partitions)(args.corpus, scratch)
            return
        corpus = shutil.copytree(args.corpus, scratch / "corpus")
        cold = timed_build("cold", corpus, scratch / "cold")
        if args.datatrove:
            peer = datatrove(args.datatrove, scratch / "cold", scratch)
            print(f"datatrove's MinHash: {peer.seconds:.1f} s, peak {peer.peak_gb():.2f} GB")
            print(f"  the cold build took {cold.seconds / peer.seconds:.2f} of that time")
            ours = text_methods(corpus, shutil.copytree(scratch / "cold", scratch / "methods"))
            print(f"  our exact and MinHash dedup: {ours:.1f} s, x{peer.seconds / ours:.1f}")
        if args.rebuilds:
            rebuilds(corpus, scratch, cold, args.rebuilds)


if __name__ == "__main__":
    main()
