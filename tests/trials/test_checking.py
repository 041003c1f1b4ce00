import json
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skillmill.core.errors import UsageError
from skillmill.trials.sandbox import dockerfile
from skillmill.trials.sandbox.needs import Needs
from support import cli
from trial_fixtures import VERIFIER, needs_bubblewrap, write_hint, write_task

DOCKERFILE = "environment/Dockerfile"
REPLAYED = r"""
FROM --platform=linux/amd64 python:3.12-slim AS base
ARG PLACE=/app
ENV GREETING="good day" \
    # A comment inside an instruction.
    DATA=${PLACE}/data
ENV PLAIN a b
RUN apt-get update && apt-get install -y bash && rm -rf /var/lib/apt/lists/*
WORKDIR $PLACE
COPY data $DATA
COPY *.txt ./
COPY ["with space.csv", "/usr/local/share/renamed.csv"]
COPY skills /app/skills
RUN <<'EOF'
echo "$GREETING" > made
EOF
RUN ["touch", "by array"]
CMD ["bash"]
"""
AS_BUILT = """set -e
[ "$PWD $PLAIN $(cat made)" = "/app a b good day" ]
ls data/inner/a one.txt two.txt /usr/local/share/renamed.csv "by array" skills/hint/SKILL.md
ls ~/.claude/skills/hint/SKILL.md
echo heron > /root/answer.txt
"""
WITH_UV = """set -euo pipefail
apt-get update && apt-get install -y curl
curl -LsSf https://astral.sh/uv/0.9.7/install.sh | sh
source $HOME/.local/bin/env
python3 -m pip install --break-system-packages tiny==1.0
uvx --python 3.12 \\
  --with tiny==1.0 tiny-check
"""
TINY = """import os
def main():
    print(int(os.path.exists("/root/answer.txt")), file=open("/logs/verifier/reward.txt", "w"))
"""
WINDOWS = {
    "instruction.md": "Write the secret word.\r\n".encode("utf-16"),
    "task.toml": "\ufeff[agent]\r\ntimeout_sec = 60\r\n",
    DOCKERFILE: "\ufeffFROM ubuntu\r\nWORKDIR \\\r\n /root\r\n",
    "tests/test.sh": "\ufeff" + VERIFIER.format(word="heron").replace("\n", "\r\n"),
    "solution/solve.sh": "echo heron > answer.txt\r\n",
}
NEW_LAYOUT = dict.fromkeys(
    ["instruction.md", "task.toml", "tests/test.sh", "solution/solve.sh"]
) | {
    "task.md": "---\nsandbox:\n  env: {WORD: heron}\n---\nWrite the secret word.",
    "oracle/solve.sh": "echo $WORD > answer.txt",
    "verifier/test.sh": "grep -q heron answer.txt && ls /tests/test.sh /verifier/test.sh\n"
    """echo "{\\"reward\\": $((! $?))}" > /logs/verifier/reward.json""",
}
DATA = {f"environment/{name}": "" for name in ("data/inner/a", "one.txt", "two.txt")}
CASES = {
    "replayed": (
        {DOCKERFILE: REPLAYED, "solution/solve.sh": AS_BUILT, "environment/with space.csv": ""}
        | DATA,
        ("ok", 1, 0, ""),
    ),
    "installs": ({"tests/test.sh": WITH_UV}, ("ok", 1, 0, "")),
    "windows": (WINDOWS, ("ok", 1, 0, "")),
    "new-layout": (NEW_LAYOUT, ("ok", 1, 0, "")),
    "no-dockerfile": ({DOCKERFILE: None}, ("ok", 1, 0, "")),
    "wrong": ({"solution/solve.sh": "echo x > answer.txt"}, ("broken", 0, 0, "wrong word")),
    "slow": (
        {"solution/solve.sh": "sleep 60", "task.toml": "[agent]\ntimeout_sec = 1"},
        ("broken", 0, 0, "took over 1 s"),
    ),
    "free": (
        {"tests/test.sh": "echo 1 > /logs/verifier/reward.txt"},
        ("broken", 1, 1, "does nothing scores 1"),
    ),
    "silent": ({"tests/test.sh": "echo oops"}, ("broken", None, None, "no reward: oops")),
    "offline": (
        {"solution/solve.sh": "echo 'gaierror: Temporary failure in name resolution'"},
        ("unsupported", 0, 0, "it needs a network"),
    ),
    "lacking": (
        {
            DOCKERFILE: "FROM debian\nRUN apt install -y python3-pip python3-yaml rare-tool",
            "solution/solve.sh": "rare-tool",
        },
        ("unsupported", 0, 0, "this machine lacks python3-yaml, rare-tool"),
    ),
}
REFUSED = {
    "blank": ({"instruction.md": " "}, "broken", "the task is empty"),
    "no-tests": ({"tests/test.sh": None}, "broken", "no tests/test.sh"),
    "no-oracle": ({"solution/solve.sh": None}, "broken", "no solution/solve.sh"),
    "bad-toml": ({"task.toml": "[agent]\ntimeout_sec: 5"}, "broken", "task.toml, line 2"),
    "bad-limit": ({"task.toml": "[agent]\ntimeout_sec = -1"}, "broken", "agent: timeout_sec"),
    "absent": ({DOCKERFILE: "FROM ubuntu\nCOPY big.mp4 /"}, "broken", "big.mp4, which is absent"),
    "outside": ({DOCKERFILE: "FROM ubuntu\nCOPY ../tests /"}, "broken", "tests, which is absent"),
    "image": ({DOCKERFILE: "FROM node:22"}, "unsupported", "line 1 (FROM node:22) needs Docker"),
    "user": ({DOCKERFILE: "FROM ubuntu\nUSER app"}, "unsupported", "line 2 (USER app)"),
    "fails": ({DOCKERFILE: "FROM ubuntu\n\nRUN ls /no"}, "unsupported", "line 3 (RUN ls /no)"),
    "fetches": (
        {DOCKERFILE: 'FROM ubuntu\nRUN URL=https://data.example/a && wget "$URL"'},
        "unsupported",
        "needs a network, for data.example",
    ),
    "key": ({"task.toml": '[verifier.env]\nKEY = "${KEY}"'}, "unsupported", "needs KEY"),
    "services": ({"environment/compose.yaml": ""}, "unsupported", "compose.yaml"),
    "no-wheel": ({"tests/test.sh": "pip install tiny==2"}, "unsupported", "tiny==2"),
}


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    root = tmp_path_factory.mktemp("checked")
    for name, (files, *_) in (CASES | REFUSED).items():
        write_task(root / "tasks" / name, files=files)
    write_hint(root / "tasks/replayed/environment/skills/hint")
    with zipfile.ZipFile(root / "tiny-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", TINY)
        for name, text in {
            "METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
            "entry_points.txt": "[console_scripts]\ntiny-check = tiny:main\n",
            "RECORD": "",
        }.items():
            wheel.writestr(f"tiny-1.0.dist-info/{name}", text)
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"PIP_NO_INDEX": 1, "PIP_FIND_LINKS": root}.items():
            patch.setenv(name, str(value))
        patch.setenv("XDG_CACHE_HOME", str(root / "cache"))
        flags = ["--sandbox", "bubblewrap", "--format", "json"]
        status, out, _ = cli("eval", "check", root, "sample", *flags)
    assert status == 0
    return {row.pop("task"): row for row in json.loads(out)}


@needs_bubblewrap
@pytest.mark.parametrize("name", CASES)
def test_a_task_is_run_with_its_oracle_and_with_nothing(checked, name):
    *expected, detail = CASES[name][1]
    row = checked[name]
    assert [row["status"], row["oracle"], row["empty"]] == expected, row
    assert detail in (row["detail"] or "")


@needs_bubblewrap
@pytest.mark.parametrize("name", REFUSED)
def test_a_task_that_cannot_run_gets_a_row_with_the_reason(checked, name):
    _, status, detail = REFUSED[name]
    assert (checked[name]["status"], checked[name]["oracle"]) == (status, None)
    assert detail in checked[name]["detail"]


@needs_bubblewrap
def test_the_sample_tasks_are_sound(checked):
    samples = {name: row["status"] for name, row in checked.items() if name not in CASES | REFUSED}
    assert samples == dict.fromkeys(["ledger-totals", "release-order", "sensor-frames"], "ok")


@pytest.mark.parametrize(
    ("script", "python", "system"),
    [
        (
            "pip3 install -q --no-cache-dir a==1 'b>=2,<3' 2>/dev/null || true",
            ["a==1", "b>=2,<3"],
            [],
        ),
        (
            "/opt/v/bin/python3.11 -m pip install -i URL A_b[x]==1; pip install a-b",
            ["A_b[x]==1"],
            [],
        ),
        ("if uvx --with a \\\n --with=b pytest -r x; then :; fi", ["a", "b", "pytest"], []),
        ("uv add a==1\nuv pip install -r /app/wanted.txt", ["a==1", "c==3"], []),
        ("sudo apt-get -qq install -y --no-install-recommends jq bc", [], ["jq", "bc"]),
        ("# pip install a\ncat <<E\npip install b\nE\ncurl http://localhost:80/", [], []),
    ],
)
def test_what_a_script_installs_is_read_from_its_commands(tmp_path, script, python, system):
    needs = Needs(
        write_task(tmp_path, files={"environment/wanted.txt": "# Pins\r\nc==3 # why\r\n"})
    )
    needs.add(script, "test.sh")
    assert (list(needs.python.values()), needs.system) == (python, system)


@pytest.mark.parametrize("wanted", [".", "-e ./src", "a.whl", "git+https://git.example/a", "$PINS"])
def test_only_names_in_an_index_are_given_to_pip(tmp_path, wanted):
    with pytest.raises(UsageError, match="which no package index holds"):
        Needs(tmp_path).add(f"pip install {wanted}", "test.sh")


PIECES = ["FROM a\n", "COPY ", "RUN ", "skills", "\\", "\n", "<<E", "E", '"', "[", "--x", " ", "#"]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_dockerfile_is_parsed_or_refused(text):
    try:
        steps = dockerfile.parse(text)
    except UsageError:
        return
    assert [step.line for step in steps] == sorted({step.line for step in steps})


def test_a_folder_without_tasks_is_a_mistake(tmp_path):
    for given_folder, cause in [(tmp_path, "holds no task"), (tmp_path / "no", "is not a folder")]:
        status, _, err = cli("eval", "check", given_folder, "--sandbox", "bubblewrap")
        assert (status, cause in err) == (2, True)
