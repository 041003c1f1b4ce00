"""Time `skillmill check` on single skills beside its peers, and compare its risks with a build's.

python benchmarks/check.py whole/development --old bin/skillmill --scanner bin/skill-scanner
python benchmarks/check.py whole/development --warehouse built-with-scan-all
"""

import argparse
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import skillmill

SKILLS = 9


def timed(command: list[object], folder: str) -> tuple[float, float]:
    """Return the wall and CPU seconds of a whole process, with its children."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    is_ours = command[0] == sys.executable
    done = subprocess.run(
        list(map(str, command)), cwd=folder, env=None if is_ours else variables, capture_output=True
    )
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode > 1 or not done.stdout:
        raise SystemExit(f"{command} failed:\n{done.stderr.decode()[-2000:]}")
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def one_skill(repos: Path, old: Path, scanner: Path) -> None:
    """Each tool runs once unmeasured, and then on the same skills in turn."""
    mains = sorted(path for path in repos.glob("*/*/skills/*/SKILL.md") if path.is_file())
    mains = [path for path in mains if path.read_bytes().startswith(b"---\nname:")]
    commands = {
        "check": [sys.executable, "-m", "skillmill", "check"],
        "the old build": [old, "build"],
        "Cisco's scanner": ["unshare", "--net", scanner, "scan"],
    }
    times = defaultdict(list)
    for main in random.Random(0).sample(mains, 1 + SKILLS):
        for tool, command in commands.items():
            with tempfile.TemporaryDirectory() as folder:
                times[tool].append(timed([*command, main.parent], folder))
    for tool, taken in times.items():
        walls, cpus = zip(*taken[1:], strict=True)
        wall, cpu = statistics.median(walls), statistics.median(cpus)
        print(f"{tool}: median {wall:.2f} s, {cpu:.2f} s of CPU; most {max(cpus):.2f} s of CPU")


def agreement(repos: Path, warehouse: Path) -> None:
    with skillmill.open_warehouse(warehouse) as opened:
        rows = opened.arrow(
            "SELECT repo, path, risk FROM ledger JOIN scans USING (skill_id) "
            "WHERE reason IS DISTINCT FROM 'alias'"
        ).to_pylist()
    start = time.perf_counter()
    found = skillmill.check(sorted({repos / row["repo"] for row in rows}))
    print(f"checked {len(found):,} skills and plugins in {time.perf_counter() - start:.0f} s")
    risks, counts = {skill.path: skill.risk for skill in found}, Counter()
    for row in rows:
        risk = risks.get(path := f"{repos}/{row['repo']}/{row['path']}")
        counts[risk == row["risk"]] += 1
        if risk != row["risk"]:
            print(f"{path}: built {row['risk']}, checked {risk}")
    print(f"{counts[True]:,} of {counts.total():,} risks are equal")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpus", type=Path, help="whole repositories, from whole.py")
    parser.add_argument("--old", type=Path, help="the command of release 8829954")
    parser.add_argument("--scanner", type=Path, help="the command of Cisco's skill-scanner")
    parser.add_argument("--warehouse", type=Path, help="a build of the corpus with --scan all")
    args = parser.parse_args()
    repos = args.corpus.resolve() / "repos"
    if args.old and args.scanner:
        one_skill(repos, args.old.absolute(), args.scanner.absolute())
    if args.warehouse:
        agreement(repos, args.warehouse)


if __name__ == "__main__":
    main()
