"""`sample:craft`: one family of tasks in SkillCraft's sizes, for the tools of `--tools sample`."""

import json
from pathlib import Path

from platformdirs import user_cache_path

from skillmill.deliver.library.harbours import MEASURES, readings
from skillmill.warehouse import storage

_SIZES = {"e1": 3, "e2": 3, "e3": 3, "m1": 4, "m2": 4, "h1": 5}
"""So many harbours, and so many calls for each."""
_HARBOURS = ("Aldmouth", "Brinewick", "Corrow", "Dunhaven", "Eskery", "Fallow Quay", "Gannet Bay")

_INSTRUCTION = """\
Report on these harbours: {harbours}.

For each, call these tools: {tools}. Each gives a day's readings. Find the highest `value` among
the readings that are `checked`.

Write `/root/peaks.json`, in the form `{{"HARBOUR": {{"{first}": 123, ...}}, ...}}`.
"""
_VERIFIER = """\
#!/bin/bash
echo 0 > /logs/verifier/reward.txt
python3 - <<'PYTHON'
import json, pathlib

expected = {expected}
found = json.loads(pathlib.Path("/root/peaks.json").read_text())
right = [found.get(h, {{}}).get(m) == peak for h in expected for m, peak in expected[h].items()]
pathlib.Path("/logs/verifier/reward.txt").write_text(str(sum(right) / len(right)))
assert expected.keys() <= found.keys(), "some harbours are missing"
assert all(right), f"{{right.count(False)}} wrong values"
PYTHON
"""


def home() -> Path:
    return user_cache_path("skillmill").resolve() / "samples" / "craft"


def write_tasks() -> Path:
    """Write the family, whose answers come from the tools' own data, and return its folder."""
    for start, (size, count) in enumerate(_SIZES.items()):
        harbours, measures = (2 * _HARBOURS)[start:][:count], (2 * MEASURES)[start:][:count]
        expected = json.dumps({h: {m: _peak(m, h) for m in measures} for h in harbours})
        tools = ", ".join(f"`get_{measure}`" for measure in measures)
        files = {
            "instruction.md": _INSTRUCTION.format(
                harbours=", ".join(harbours), tools=tools, first=measures[0]
            ),
            "task.toml": f'[metadata]\ncategory = "{count} by {count}"\n',
            "tests/test.sh": _VERIFIER.format(expected=expected),
            "solution/solve.sh": f"echo '{expected}' > /root/peaks.json\n",
        }
        for path, text in files.items():
            storage.write(str(home() / f"harbours-{size}" / path), text.encode())
    return home()


def _peak(measure: str, harbour: str) -> int:
    return int(max(r["value"] for r in readings(measure, harbour)["readings"] if r["checked"]))
