"""Crawl many repositories over a slow link, beside `git clone --depth 1` of one after another.

    python benchmarks/crawl.py CORPUS [--repositories 200] [--latency-ms 50] [--python OTHER]

Each repository holds ten skills of the corpus with a script each, a licence, and some source files
that belong to no skill. A server on loopback speaks git's smart HTTP protocol and delays every
request. Each crawl is `start_build` in a process of its own, timed after a first call has loaded
everything. Its CPU time is user and system, with git's processes and without the server's.
`--python` names the interpreter of another installation of skillmill, to compare with.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests" / "sources"))
from servers import Site, git, serving

SKILLS, OTHER_FILES = 10, 20

CLIENT = """
import json, os, subprocess, sys, tempfile, time

action, place, skills, *urls = sys.argv[1:]
if action == "crawl":
    from skillmill import start_build

    with tempfile.TemporaryDirectory() as empty, start_build([empty], warehouse=f"{empty}/w"):
        pass
start, before = time.perf_counter(), sum(os.times()[:4])
if action == "crawl":
    with start_build(urls, warehouse=place) as run:
        assert run.found == int(skills) * len(urls)
else:
    for number, url in enumerate(urls):
        subprocess.run(["git", "clone", "-q", "--depth", "1", url, f"{place}{number}"], check=True)
seconds, cpu = time.perf_counter() - start, sum(os.times()[:4]) - before
print(json.dumps({"seconds": round(seconds, 2), "cpu_seconds": round(cpu, 2)}))
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpus", type=Path, help="a folder with SKILL.md files anywhere below it")
    parser.add_argument("--repositories", type=int, default=200)
    parser.add_argument("--latency-ms", type=float, default=50)
    parser.add_argument("--python", action="append", default=[])
    args = parser.parse_args()

    with (
        tempfile.TemporaryDirectory() as scratch,
        serving(f"{scratch}/served", args.latency_ms / 1000) as site,
    ):
        urls = publish(site, args.corpus, args.repositories)
        runs = [("git clone", sys.executable, "clone", f"{scratch}/clone")]
        for number, python in enumerate([sys.executable, *args.python]):
            warehouse = f"{scratch}/warehouse{number}"
            runs += [(name, python, "crawl", warehouse) for name in ("crawl", "unchanged crawl")]
        for name, python, action, place in runs:
            result = measure(site, python, action, place, str(SKILLS), *urls)
            print(json.dumps({"run": name, "python": python, "cores": os.cpu_count(), **result}))


def publish(site: Site, corpus: Path, count: int) -> list[str]:
    texts = (path.read_bytes() for path in itertools.cycle(sorted(corpus.rglob("SKILL.md"))))
    for number in range(count):
        files = {"LICENSE": b"MIT License\n"}
        for skill in range(SKILLS):
            files[f"skills/s{skill}/SKILL.md"] = next(texts)
            files[f"skills/s{skill}/scripts/run.py"] = b"print(%d, %d)\n" % (number, skill)
        files |= {f"src/module{other}.txt": next(texts) for other in range(OTHER_FILES)}
        site.publish(f"owner/repo{number}", files)
        # As a forge keeps it, so that serving it is not a search for deltas.
        git(site.root / f"owner/repo{number}", "repack", "-adfq")
    return [f"{site.url}/owner/repo{number}" for number in range(count)]


def measure(site: Site, python: str, *args: str) -> dict[str, float]:
    site.requests.clear()
    site.packs.clear()
    # Another installation must not find this one through PYTHONPATH.
    flags = [] if python == sys.executable else ["-E"]
    times = json.loads(subprocess.check_output([python, *flags, "-c", CLIENT, *args]))
    pack_bytes = sum(size for _, size in site.packs)
    return {**times, "requests": len(site.requests), "pack_bytes": pack_bytes}


if __name__ == "__main__":
    main()
