"""Rows of `trials` as the runner stores them, for tests that need results and no agent."""

import itertools

from skillmill.warehouse import trials
from skillmill.warehouse.layout import Layout

_numbers = itertools.count()


def trial(task, reward, *skills, arm=None, unread=(), leaking=(), **columns):
    """A later trial than any before. Each skill is given by its content hash."""
    number = next(_numbers)
    offers = [
        {"name": f"named {skill}", "content_hash": skill, "offered": True}
        | {"read": skill not in unread, "ran": False, "leaks": skill in leaking}
        for skill in skills
    ]
    return {
        "trial_id": f"t{number}",
        "task": task,
        "task_hash": task,
        "agent": "react",
        "model": "m",
        "setup_hash": "usual",
        "arm": arm or ("given" if skills else "none"),
        "skills": len(skills),
        "skills_hash": " ".join(skills) or None,
        "reward": reward,
        "tokens": 100 + 50 * len(skills),
        "finished_at": f"{number:012}",
        "trial_skills": offers,
    } | columns


def measured(content_hash, rewards, **columns):
    """Trials of a skill alone. `rewards` has a pair for each task: without it, and with it."""
    return [
        trial(f"{content_hash} {number}", reward, *skills, **columns)
        for number, pair in enumerate(rewards)
        for reward, skills in zip(pair, ([], [content_hash]), strict=True)
    ]


def store(warehouse, rows):
    trials.write(Layout(str(warehouse)), rows)
    return warehouse


def stream(arm, rewards, task="s", attempt=1, **columns):
    """One attempt at a stream. A reward of None is a step with no valid output."""
    first = trial(task, 0, arm=arm, attempt=attempt, steps=len(rewards)) | columns
    return [
        first | {"step": step, "reward": reward or 0, "valid": reward is not None}
        for step, reward in enumerate(rewards, 1)
    ]
