"""What the trial runner adds to Inspect's own time, and what it loses when it is killed.

    python benchmarks/trials.py overhead SCRATCH
    python benchmarks/trials.py kills SCRATCH

The model is scripted and answers at once, on loopback, so nothing hides the runner's own work.
"""

import argparse
import os
import random
import resource
import shutil
import statistics
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import duckdb
import psutil

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from llm_server import Call, LLMServer, Response
from trial_fixtures import model_flags, reader, said, task_of, write_hint, write_task

PEER = Path(__file__).parent / "peers" / "inspect_alone.py"
VARYING = "run, seconds, finished_at, log"


def lay_out(scratch: Path, tasks: int) -> None:
    shutil.rmtree(scratch / "tasks", ignore_errors=True)
    for number in range(tasks):
        write_task(scratch / "tasks" / f"t{number}", f"word{number}")
    write_hint(scratch / "hint", **{f"t{number}": f"word{number}" for number in range(0, tasks, 2)})
    os.chdir(scratch)
    os.environ["LOCAL_API_KEY"] = "dummy"


def runner(server: LLMServer, warehouse: str, attempts: int) -> list[str]:
    flags = ["--arms", "none,hint", "--trials", str(attempts), "--warehouse", warehouse]
    return [sys.executable, "-m", "skillmill", "eval", "run", "tasks", *flags, *model_flags(server)]


def timed(command: list[str]) -> tuple[float, float]:
    """Seconds on the clock, and of CPU. The kernel does not count commands inside a sandbox."""
    start, before = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.monotonic() - start, sum(after[:2]) - sum(before[:2])


def overhead(attempts: int, repeats: int) -> None:
    ours, theirs = [], []
    with LLMServer(reader) as server:
        for _ in range(repeats):
            shutil.rmtree("timed", ignore_errors=True)
            ours.append(timed(runner(server, "timed", attempts)))
            asked = len(server.calls)
            theirs.append(timed([sys.executable, str(PEER), server.url, str(attempts)]))
            assert len(server.calls) == 2 * asked
            server.calls.clear()
            print(f"skillmill {ours[-1]}, Inspect alone {theirs[-1]}", flush=True)
    for column, name in enumerate(("wall", "CPU outside the sandboxes")):
        a, b = (statistics.median(run[column] for run in runs) for runs in (ours, theirs))
        print(f"{name}: skillmill {a:.1f} s, Inspect alone {b:.1f} s, ratio {a / b:.2f}")


def rows(warehouse: str) -> list[tuple[object, ...]]:
    """Every stored row, repeats included, with its trial's id first."""
    if not list(Path(warehouse).glob("private/trials/rows/*.parquet")):
        return []
    files = f"'{warehouse}/private/trials/rows/*.parquet'"
    return duckdb.sql(f"SELECT * EXCLUDE ({VARYING}) FROM {files} ORDER BY ALL").fetchall()


def kills(attempts: int, count: int) -> None:
    chance, begun = random.Random(0), Counter[tuple[str, bool]]()

    def model(call: Call) -> Response:
        if not said(call, "tool"):
            begun[task_of(call), "<skill>" in said(call, "system")[0]] += 1
        return reader(call)

    with LLMServer(model) as server:
        for warehouse in ("calm", "killed"):
            shutil.rmtree(warehouse, ignore_errors=True)
        subprocess.run(runner(server, "calm", attempts), check=True, capture_output=True)
        expected, survivors = rows("calm"), 0
        for kill in range(1, count + 1):
            asked = len(server.calls) + chance.randint(6, 28)
            process = psutil.Popen(runner(server, "killed", attempts), stderr=subprocess.DEVNULL)
            while len(server.calls) < asked:
                assert process.poll() is None, "the trials ran out before the kills did"
                time.sleep(0.005)
            time.sleep(chance.uniform(0, 0.5))
            started = process.children(recursive=True)
            process.kill()
            process.wait()
            alive = psutil.wait_procs(started, 3)[1]
            survivors += sum(child.status() != psutil.STATUS_ZOMBIE for child in alive)
            print(f"kill {kill}: {len(rows('killed'))} of {len(expected)} stored", flush=True)
        left = len(expected) - len(rows("killed"))
        begun.clear()
        subprocess.run(runner(server, "killed", attempts), check=True, capture_output=True)
    stored = rows("killed")
    print(f"same rows: {stored == expected}; processes that survived a kill: {survivors}")
    print(f"stored twice: {len(stored) - len({row[0] for row in stored})}")
    print(f"the last run began {begun.total()} trials, for the {left} that were left")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["overhead", "kills"])
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--tasks", type=int, default=10)
    parser.add_argument("--attempts", type=int, help="by default 5 for overhead, and 8 for kills")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--kills", type=int, default=20)
    given = parser.parse_args()
    lay_out(given.scratch.resolve(), given.tasks)
    if given.what == "overhead":
        overhead(given.attempts or 5, given.repeats)
    else:
        kills(given.attempts or 8, given.kills)
