"""`scripted/craft`: solves `sample:craft` by direct calls, or with a skill if it has the tools."""

import json
import re
import shlex
from collections.abc import Collection, Generator
from typing import Any

Call = tuple[str, dict[str, Any]]
Play = Generator[Call, str, None]
"""Yields a call of a tool, and is sent the reply."""

_SCRIPT = """\
result = {}
for measure in measures:
    readings = call_tool("get_" + measure, harbour=harbour)["readings"]
    result[measure] = max(one["value"] for one in readings if one["checked"])
"""
_SKILL = {
    "skill_name": "harbour_peaks",
    "script_code": _SCRIPT,
    "parameters": ["harbour", "measures"],
    "description": "Finds a harbour's highest checked reading of the day, for several measures.",
}


def play(task: str, tools: Collection[str]) -> Play:
    if not (listed := re.search(r"these harbours: (.*)\.", task)):
        return
    harbours, measures = listed[1].split(", "), re.findall(r"`get_(\w+)`", task)
    peaks: dict[str, dict[str, int]] = {harbour: {} for harbour in harbours}
    name = _SKILL["skill_name"]
    if "save_skill" in tools:
        yield "save_skill", _SKILL
    elif "list_skills" in tools:
        name = json.loads((yield "list_skills", {}))["skills"][0]["skill_name"]
    for harbour in harbours:
        if "execute_skill" in tools:
            call = {"skill_name": name, "args": {"harbour": harbour, "measures": measures}}
            peaks[harbour] = json.loads((yield "execute_skill", call))["result"]
            continue
        for measure in measures:
            readings = json.loads((yield f"get_{measure}", {"harbour": harbour}))["readings"]
            peaks[harbour][measure] = max(one["value"] for one in readings if one["checked"])
    yield "bash", {"command": f"echo {shlex.quote(json.dumps(peaks))} > /root/peaks.json"}
