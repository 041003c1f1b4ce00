"""Streams, and scripted models that play them. The benchmarks use them too."""

import json
import re
from pathlib import Path

from trial_fixtures import reply, said


def write_stream(folder, steps, files=None):
    """`steps` are entries of the specification, or else so many that each ask for a word."""
    if isinstance(steps, int):
        steps = [{"eval_type": "exact_match", "answer": f"heron{n + 1}"} for n in range(steps)]
    standard = {
        "instruction.md": "\n---TASK_BREAK---\n".join(["Give the word."] * len(steps)),
        "environment/tasks_spec.json": json.dumps(
            [{"task_id": number} | step for number, step in enumerate(steps, 1)]
        ),
    }
    for path, content in (standard | (files or {})).items():
        if content is not None:
            Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, path).write_bytes(
                content.encode() if isinstance(content, str) else content
            )
    return Path(folder)


def save(name="words", body="Ask for the word."):
    text = f"---\nname: {name}\ndescription: Finds words.\n---\n{body}"
    return f"mkdir -p /skills/{name} && echo '{text}' > /skills/{name}/SKILL.md"


def answer(step, word=None):
    output = json.dumps({"answer": word or f"heron{step}"})
    return f"echo '{output}' > /app/task_{step:03}_output.json"


def step_of(call):
    return int(re.search(r"(?m)^Step (\d+) of", said(call, "user")[-1])[1])


def is_reflecting(call):
    return " scored " in said(call, "user")[-1]


def has_skills(call):
    return "<available_skills>" in said(call, "user")[-1]


def playing(work, reflect=lambda call: None):
    """A model that runs one command, or none, in each turn."""

    def model(call):
        if call.body["messages"][-1]["role"] == "tool":
            return reply()
        return reply((reflect if is_reflecting(call) else work)(call))

    return model


def planted(is_right):
    """It tries to save a skill in every arm. `is_right` takes the step, and whether it has one."""

    def work(call):
        step = step_of(call)
        return answer(step, None if is_right(step, has_skills(call)) else "crane")

    return playing(work, lambda call: save())
