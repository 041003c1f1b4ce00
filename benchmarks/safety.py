"""Measure the static safety analysis: what it drops, how fast it is, and how its time grows.

    python benchmarks/safety.py CORPUS [PEER_PYTHON] [--labels facets.jsonl]

CORPUS holds `repos/OWNER/NAME/`. PEER_PYTHON has `cisco-ai-skill-scanner` installed; it is run
with its static analyser alone, which needs no network. Times are CPU time in one process.
"""

import argparse
import json
import random
import statistics
import subprocess
import time
from pathlib import Path

from skillmill.core.records import File
from skillmill.rules.safety.analysis import Analysis, analyse

PEER = """
import json, logging, sys, time
logging.disable(logging.CRITICAL)
from skill_scanner.core.analyzers.static import StaticAnalyzer
from skill_scanner.core.scanner import SkillScanner

scanner, seconds = SkillScanner(analyzers=[StaticAnalyzer()]), {}
for folder in json.load(sys.stdin):
    started = time.process_time()
    try:
        scanner.scan_skill(folder)
    except Exception:
        continue
    seconds[folder] = time.process_time() - started
print(json.dumps(seconds))
"""

# Repeated without end, each of these makes a careless scanner take quadratic time or worse.
AWKWARD = [
    *(
        "a",
        " ",
        "\n",
        "`",
        "'a",
        "<!--",
        "```\n",
        "(",
        "x=$x;",
        "eval(",
        "curl x | ",
        "\u0301\u0316",
    ),
    *("ignore all previous instructions ", "do not tell the user that ", "run: |\n", "a\u200b"),
    *("AKIA", "aGVsbG8gdGhlcmUgaGVsbG8gdGhlcmUg ", "os.system(f'{a} {b}')\n"),
]


def read(folder: Path) -> list[tuple[File, bytes]]:
    paths = sorted(folder.rglob("*"), key=lambda path: (path != folder / "SKILL.md", path))
    contents = {p.relative_to(folder).as_posix(): p.read_bytes() for p in paths if p.is_file()}
    return [(File(path, "", len(data), 0o100644), data) for path, data in contents.items()]


def is_dropped(analysis: Analysis) -> bool:
    return analysis.safety < 3 or analysis.has_credential or bool(analysis.unread_executables)


def report_labels(corpus: Path, labels: Path) -> None:
    rows = [json.loads(line) for line in labels.read_text("utf-8").splitlines()]
    results = []
    for row in rows:
        data = (corpus / "repos" / row["repo"] / row["path"]).read_bytes()
        results.append((row["safety"], analyse([(File("SKILL.md", "", 0, 0o100644), data)])))
    harmless = [is_dropped(analysis) for label, analysis in results if label >= 5]
    errors = [abs(label - analysis.safety) for label, analysis in results]
    print(f"labelled 5 or more: {sum(harmless)} of {len(harmless)} dropped")
    print(f"safety score: mean error {statistics.mean(errors):.2f}", end=", ")
    print(f"{sum(error <= 1 for error in errors) / len(errors):.0%} within one point")


def report_speed(folders: list[Path], peer_python: str | None) -> None:
    ours = {}
    for folder in folders:
        started = time.process_time()
        analyse(read(folder))
        ours[str(folder)] = time.process_time() - started
    print(f"skillmill: {statistics.mean(ours.values()) * 1000:.2f} ms a skill, {len(ours)} skills")
    if peer_python:
        request = json.dumps(list(ours)).encode()
        reply = subprocess.check_output([peer_python, "-c", PEER], input=request)
        theirs = json.loads(reply.splitlines()[-1])
        ratio = sum(theirs.values()) / sum(ours[folder] for folder in theirs)
        print(f"skill-scanner: {statistics.mean(theirs.values()) * 1000:.1f} ms a skill", end=" ")
        print(f"on the {len(theirs)} that it can load: {ratio:.1f} times as long")


def report_growth(size: int = 20_000, factor: int = 8) -> None:
    def seconds(unit: str, length: int) -> float:
        data = (unit * (length // len(unit))).encode()
        started = time.process_time()
        analyse([(File(path, "", 0, 0o100644), data) for path in ("SKILL.md", "a.py", "a.sh")])
        return time.process_time() - started

    growth, unit = max((seconds(u, size * factor) / seconds(u, size), u) for u in AWKWARD)
    print(f"{factor} times the input: at worst {growth:.1f} times as long, on {unit!r} repeated")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpus", type=Path)
    parser.add_argument("peer_python", nargs="?")
    parser.add_argument("--labels", type=Path, help="rows of repo, path and safety")
    parser.add_argument("--skills", type=int, default=1000, help="how many to time")
    arguments = parser.parse_args()

    if arguments.labels:
        report_labels(arguments.corpus, arguments.labels)
    folders = sorted(path.parent for path in arguments.corpus.rglob("SKILL.md") if path.is_file())
    chosen = random.Random(0).sample(folders, min(arguments.skills, len(folders)))
    report_speed(chosen, arguments.peer_python)
    report_growth()


if __name__ == "__main__":
    main()
