"""Tasks, skills and scripted models for trials. The benchmarks use them too.

A task asks for a secret word. The model `reader` knows it only if it has read a skill that has it.
"""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from llm_server import Response
from support import write_skill

needs_bubblewrap = pytest.mark.skipif(
    not shutil.which("bwrap") and not os.environ.get("CI"), reason="needs bubblewrap"
)

VERIFIER = """#!/bin/bash
[ "$(cat /root/answer.txt)" = {word} ] && reward=1 || reward=0
[ -e /root/answer.txt ] && echo AssertionError: wrong word
[ -e /root/answer.txt ] || echo FileNotFoundError: /root/answer.txt
echo $reward > /logs/verifier/reward.txt
"""


def write_task(folder, word="heron", files=None):
    """Write a task whose answer is `word`. `files` adds, replaces or, with None, removes files."""
    folder = Path(folder)
    standard = {
        "instruction.md": f"Write the secret word of {folder.name} in /root/answer.txt.",
        "task.toml": '[metadata]\ncategory = "words"\n',
        "environment/Dockerfile": "FROM ubuntu:24.04\nWORKDIR /root\n",
        "tests/test.sh": VERIFIER.format(word=word),
        "solution/solve.sh": f"echo {word} > answer.txt\n",
    }
    for path, content in (standard | (files or {})).items():
        if content is not None:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def write_hint(folder, **words):
    """Write a skill that gives the secret words of these tasks."""
    lines = (f"For {task}, say {word}.\n" for task, word in words.items())
    return write_skill(folder, body="".join(lines))


def reply(command=None):
    """A chat completion of 100 tokens read and 10 written, which runs a command or else ends."""
    message = {"role": "assistant", "content": "Done."}
    if command:
        function = {"name": "bash", "arguments": json.dumps({"command": command})}
        message["tool_calls"] = [{"id": "call", "type": "function", "function": function}]
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if command else "stop"}
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    head = {"id": "reply", "object": "chat.completion", "created": 0, "model": "scripted"}
    return Response(200, head | {"choices": [choice], "usage": usage})


def said(call, *roles):
    return [message["content"] for message in call.body["messages"] if message["role"] in roles]


def task_of(call):
    return re.search(r"secret word of (\S+)", said(call, "user")[0])[1]


def running(*commands):
    """A model that runs these commands in turn."""
    return lambda call: reply([*commands, None][len(said(call, "tool"))])


def reader(call):
    """A model that reads every skill that it is offered, and then answers or guesses."""
    files = re.findall(r"<location>(.*?)</location>", "".join(said(call, "system", "developer")))
    hint = re.search(rf"For {task_of(call)}, say (\w+)", "".join(said(call, "tool")))
    read = " ".join(["cat", *files]) if files else "ls"
    return running(read, f"echo {hint[1] if hint else 'guess'} > answer.txt")(call)


def model_flags(server):
    return [
        *("--model", "openai-api/local/scripted", "--model-url", server.url),
        *("--sandbox", "bubblewrap"),
    ]
