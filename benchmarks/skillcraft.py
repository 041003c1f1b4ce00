"""SkillCraft's released runs: their rows in `savings`, and their agents' scripts in our sandbox.

    python benchmarks/skillcraft.py savings CLONE SCRATCH
    python benchmarks/skillcraft.py scripts CLONE SCRATCH

CLONE is a clone of SkillCraft-Website/page, which may be bare. The scripts are strangers' code, so
CPython runs them only inside bubblewrap. In both, a tool gives one reply that the runs recorded.
"""

import argparse
import ast
import asyncio
import csv
import json
import re
import subprocess
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from skillmill.cli import main as skillmill
from skillmill.core.errors import UsageError
from skillmill.deliver.library import verifier
from skillmill.deliver.library.sandbox import ScriptError, run_script
from skillmill.trials.sandbox.bubblewrap import ISOLATION

COMMIT = "be57d9a"
PEER = Path(__file__).parent / "peers" / "cpython_scripts.py"
COLUMNS = {"Score": "reward", "Total Tokens": "tokens", "Tool Calls": "tool_calls"}
Call = tuple[str, dict[str, Any], Any]
"""A tool's name, its arguments and its reply."""


def runs(clone: Path) -> Iterator[dict[str, Any]]:
    def git(*arguments: str) -> str:
        return subprocess.check_output(["git", "-C", clone, *arguments], text=True)

    for path in git("ls-tree", "-r", "--name-only", COMMIT, "data/traj").split():
        try:
            if not path.endswith("index.json"):
                yield json.loads(git("show", f"{COMMIT}:{path}"))
        except subprocess.CalledProcessError:
            print(f"left out, since the clone lacks it: {path}")


def calls(mode: dict[str, Any] | None) -> Iterator[Call]:
    waiting = {}
    for message in (mode or {}).get("raw_messages", []):
        waiting |= {call["id"]: call["function"] for call in message.get("tool_calls") or []}
        function = waiting.get(message.get("tool_call_id"))
        if function and isinstance(arguments := parsed(function["arguments"]), dict):
            yield function["name"], arguments, parsed(message["content"])


def parsed(text: Any) -> Any:
    """Replies were recorded as JSON, or as Python prints them."""
    for read in (json.loads, ast.literal_eval):
        try:
            return json.loads(json.dumps(read(text)))
        except (ValueError, SyntaxError, TypeError):
            continue
    return text


def savings(clone: Path, scratch: Path) -> None:
    with (scratch / "runs.csv").open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["model", "task", "condition", *COLUMNS.values()])
        for run in runs(clone):
            table = {}
            for row in re.findall(r"<tr.*?</tr>", run["stats_html"]):
                cells = [
                    re.sub("<.*?>", "", cell) for cell in re.findall(r"<t[dh].*?</t[dh]>", row)
                ]
                table[cells[0]] = cells[1:3]
            if table.keys() >= COLUMNS.keys():
                for at, condition in enumerate(("no_skills", "with_skills")):
                    score, *rest = (table[name][at] for name in COLUMNS)
                    # As in the paper, a run with no score has failed.
                    score = 0 if score == "-" else score
                    rows.writerow([run["model_key"], run["task_key"], condition, score, *rest])
    where = ["--warehouse", str(scratch / "warehouse")]
    skillmill(["eval", "import", str(scratch / "runs.csv"), "--arm", "craft", "--replace", *where])
    columns = "model, tasks, base_solved, solved, base_tokens, tokens, token_change"
    skillmill(["sql", f"SELECT {columns} FROM savings", "--format", "csv", *where])


def scripts(clone: Path, scratch: Path) -> None:
    cases, replies, counts = [], {}, Counter[str]()
    for run in runs(clone):
        latest: dict[str, str] = {}
        for name, arguments, reply in [*calls(run.get("base")), *calls(run.get("skill"))]:
            skill = str(arguments.get("skill_name"))
            if name == "local-save_skill" and arguments.get("script_code"):
                counts["saved"] += 1
                try:
                    verifier.check_syntax(arguments["script_code"])
                    latest[skill] = arguments["script_code"]
                except UsageError:
                    counts["refused for their syntax"] += 1
            elif name == "local-execute_skill":
                if isinstance(reply, dict) and reply.get("status") in ("success", "low_quality"):
                    ours = "low_quality" if verifier.hollowness(reply.get("result")) else "success"
                    counts[f"results that they call {reply['status']}, and we {ours}"] += 1
                # Each script gets the arguments of its first run.
                if skill in latest and isinstance(
                    args := parsed(arguments.get("args") or {}), dict
                ):
                    cases.append({"code": latest.pop(skill), "args": args})
            elif isinstance(reply, dict) and not reply.get("error"):
                replies.setdefault(name, reply)

    differences = []
    for case, theirs in zip(cases, in_cpython(cases, replies), strict=True):
        ours = asyncio.run(in_monty(case, replies))
        counts["run"] += 1
        if "result" in theirs:
            counts["finished by CPython"] += 1
            counts["the same in ours"] += ours == theirs
            differences += [case | {"ours": ours, "theirs": theirs}] * (ours != theirs)
    (scratch / "differences.json").write_text(json.dumps(differences, indent=1))
    for what, count in counts.items():
        print(f"{count:>5} {what}")
    print(f"{counts['the same in ours'] / counts['finished by CPython']:.1%} agree")


def in_cpython(cases: list[dict[str, Any]], replies: dict[str, Any]) -> list[dict[str, Any]]:
    python = Path(sys.executable).resolve()
    shared = {"/usr", "/lib", "/lib64", sys.base_prefix, str(PEER.resolve())}
    command = ["bwrap", *ISOLATION, "--clearenv", "--die-with-parent", "--new-session"]
    command += [word for path in sorted(shared) for word in ("--ro-bind-try", path, path)]
    command += ["--tmpfs", "/tmp", "--chdir", "/tmp", python, "-I", "-S", PEER.resolve()]
    out = subprocess.check_output(command, input=json.dumps([cases, replies]), text=True)
    return [json.loads(line, parse_constant=lambda _: None) for line in out.splitlines()]


async def in_monty(case: dict[str, Any], replies: dict[str, Any]) -> dict[str, Any]:
    async def call_tool(name: str, arguments: dict[str, Any]) -> Any:
        if name not in replies:
            raise UsageError("no such tool")
        return replies[name]

    try:
        return {"result": await run_script(case["code"], case["args"], call_tool)}
    except ScriptError as error:
        return {"error": str(error)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["savings", "scripts"])
    parser.add_argument("clone", type=Path)
    parser.add_argument("scratch", type=Path)
    given = parser.parse_args()
    given.scratch.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    {"savings": savings, "scripts": scripts}[given.what](given.clone, given.scratch)
