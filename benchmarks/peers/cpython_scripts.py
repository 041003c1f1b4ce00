"""Run saved scripts as SkillCraft does, with `exec`. `skillcraft.py` starts this inside bubblewrap.

It reads the scripts and the tools' replies as JSON, and prints a line for each script.
"""

import copy
import json
import os
import re
import resource
import signal
import sys

cases, replies = json.load(sys.stdin)


def call_tool(tool_name: str, /, **arguments: object) -> object:
    if tool_name not in replies:
        raise RuntimeError("no such tool")
    return copy.deepcopy(replies[tool_name])


for case in cases:
    sys.stdout.flush()
    if not os.fork():
        try:
            signal.alarm(20)
            resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
            sys.stdout = sys.stderr = open("printed", "w")  # noqa: SIM115
            names = {"json": json, "re": re, "os": os, "WORKSPACE": ".", "call_tool": call_tool}
            exec(case["code"], names := names | case["args"])
            line = json.dumps({"result": names["result"]}, default=str)
            print(line, file=sys.__stdout__, flush=True)
            os._exit(0)
        finally:
            os._exit(1)
    if os.wait()[1]:
        print("{}")
