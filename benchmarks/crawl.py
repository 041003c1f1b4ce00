"""Crawl many repositories over a slow link, beside `git clone --depth 1` of one after another.

    python benchmarks/crawl.py CORPUS [--repositories 200] [--latency-ms 50]

Each repository holds ten skills of the corpus with a script each, a licence, and some source files
that belong to no skill. A server on loopback speaks git's smart HTTP protocol and delays every
request. It runs on the same cores as the clients. The crawl is timed from a warehouse with nothing
in it, Beam's pipeline included; Python's imports are not timed.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from skillmill.engine.run import Run
from skillmill.sources.entries import Registry, Source
from skillmill.sources.records import CrawlOptions
from skillmill.stages.crawl.steps import crawl
from skillmill.warehouse.layout import Layout

sys.path.insert(0, str(Path(__file__).parent.parent / "tests" / "sources"))
from servers import Site, git, serving

SKILLS, OTHER_FILES = 10, 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpus", type=Path, help="a folder with SKILL.md files anywhere below it")
    parser.add_argument("--repositories", type=int, default=200)
    parser.add_argument("--latency-ms", type=float, default=50)
    args = parser.parse_args()

    with (
        tempfile.TemporaryDirectory() as scratch,
        serving(f"{scratch}/served", args.latency_ms / 1000) as site,
    ):
        urls = publish(site, args.corpus, args.repositories)
        registry = Registry(tuple(Source(name=url, mechanism="git", location=url) for url in urls))
        run = Run(layout=Layout(f"{scratch}/warehouse"))

        def clone_each() -> None:
            for number, url in enumerate(urls):
                subprocess.run(
                    ["git", "clone", "-q", "--depth", "1", url, f"{scratch}/{number}"], check=True
                )

        def crawl_all() -> None:
            rows = crawl(run, registry, CrawlOptions()).repositories
            assert [row.skills for row in rows] == [SKILLS] * len(urls)

        results = {
            "git clone": measure(site, clone_each),
            "crawl": measure(site, crawl_all),
            "unchanged crawl": measure(site, crawl_all),
        }
    for name, result in results.items():
        result["times_faster"] = round(results["git clone"]["seconds"] / result["seconds"], 1)
        print(json.dumps({"run": name, "cores": os.cpu_count(), **result}))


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


def measure(site: Site, action: Callable[[], None]) -> dict[str, float]:
    site.requests.clear()
    site.packs.clear()
    before = os.times()
    start = time.perf_counter()
    action()
    return {
        "seconds": round(time.perf_counter() - start, 2),
        "cpu_seconds": round(sum(os.times()[:4]) - sum(before[:4]), 2),
        "requests": len(site.requests),
        "pack_bytes": sum(size for _, size in site.packs),
    }


if __name__ == "__main__":
    main()
