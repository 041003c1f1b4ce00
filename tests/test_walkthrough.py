"""The walk-through and the README's demo print what they show."""

import os
import re
import shlex
import subprocess
from pathlib import Path

from support import cli

ROOT = Path(__file__).parent.parent


def run(command):
    program, *args = shlex.split(command)
    if program != "skillmill":
        plain_order = os.environ | {"LC_ALL": "C"}
        return subprocess.check_output(command, shell=True, text=True, env=plain_order)
    status, out, err = cli(*args)
    assert status == 0, (command, err)
    return out


def assert_shows(shown, printed):
    """`...` in a page stands for any text."""
    pattern = ".*".join(map(re.escape, shown.split("...")))
    assert re.fullmatch(pattern, printed, re.DOTALL), f"shown:\n{shown}\nprinted:\n{printed}"


def test_the_walkthrough(tmp_path, monkeypatch, request):
    for name in ("registry", "LICENSE"):
        (tmp_path / name).symlink_to(ROOT / name)
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs" / "walkthrough.md").read_text("utf-8")
    for kind, block in re.findall(r"(?s)```(\w+)\n(.*?)```", page):
        if kind == "toml":
            Path("skillmill.toml").write_text(block)
        for step in re.split(r"(?m)^\$ ", block)[1:]:
            command, _, shown = step.partition("\n")
            if "publish" in command or "hf://" in command:
                # Not sooner: the first build may download a model, and the mock has none.
                request.getfixturevalue("hub")
            assert_shows(shown, run(command))
    assert (tmp_path / "vetted" / "regex-explainer" / "LICENSE").is_file()


def test_the_readme_shows_what_make_demo_prints(tmp_path, monkeypatch):
    recipe = re.search(r"(?m)^demo:.*\n((?:\t.*\n)+)", (ROOT / "Makefile").read_text("utf-8"))[1]
    commands = recipe.replace("\\\n", " ").replace("$(BIN)/", "").splitlines()
    shown = re.search(r"(?s)```text\n(.*?)```", (ROOT / "README.md").read_text("utf-8"))[1]
    monkeypatch.chdir(tmp_path)
    assert_shows(shown, "".join(map(run, commands)))
