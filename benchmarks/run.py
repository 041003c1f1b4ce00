"""Run every speed benchmark, each beside its peer. docs/measurements.md has the set-up."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import skillmill

HERE = Path(__file__).parent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--datatrove", required=True, metavar="PYTHON")
    parser.add_argument("--scanner", required=True, metavar="PYTHON")
    parser.add_argument("--whole", required=True, type=Path, help="the whole repositories")
    parser.add_argument("--large", type=Path, help="the corpus of the paper's size")
    args = parser.parse_args()

    def run(script: str, *arguments: object) -> None:
        print(f"\n== {script}", flush=True)
        subprocess.run([sys.executable, HERE / script, *map(str, arguments)], check=True)

    run("build.py", args.corpus, "--datatrove", args.datatrove, "--rebuilds", 14)
    if args.large:
        run("build.py", args.large, "--growth")
    run("crawl.py", args.corpus)
    run("licenses.py", args.corpus)
    run("safety.py", args.whole / "fresh", args.scanner)
    with tempfile.TemporaryDirectory() as scratch:
        run("llm.py", args.whole / "aside", "--scratch", scratch)
    run("dedup_scaling.py")
    run("sql.py")
    with tempfile.TemporaryDirectory() as warehouse:
        skillmill.build(registry=args.corpus / "registry.yaml", warehouse=warehouse)
        run("search.py", warehouse)
    with tempfile.TemporaryDirectory() as warehouse:
        registry = args.whole / "development/registry.yaml"
        skillmill.build(
            registry=registry, warehouse=warehouse, settings=skillmill.Settings(scan="all")
        )
        run("review.py", warehouse)


if __name__ == "__main__":
    main()
