"""Questions, and simulated answers to pairs of them. The benchmark uses them too."""

import json
import random
from pathlib import Path

from skillmill.warehouse import gains


def question(domain, label=None, number=1, **fields):
    label = label or f"{domain} skill"
    text = f"What is {label} number {number}?"
    return {"id": f"{label} {number}", "domain": domain, "label": label, "question": text} | (
        {"answer": f"{domain}{number}"} | fields
    )


def write_lines(file, records):
    Path(file).write_text("".join(json.dumps(record) + "\n" for record in records))
    return Path(file)


def rows_of(task, steps, alone, chained, model="m", **columns):
    """One attempt in each arm. `steps` are pairs of a domain and a label."""
    return [
        {"trial_id": f"{model} {task} {arm}", "model": model, "task": task, "arm": arm}
        | {"step": number, "domain": domain, "label": label, "reward": float(reward), **columns}
        for arm, rewards in (("alone", alone), ("chained", chained))
        for number, ((domain, label), reward) in enumerate(zip(steps, rewards, strict=True), 1)
    ]


def coverage(kept, pairs, switches):
    """The share of simulated switches whose interval holds their true entropy.

    Questions differ in difficulty, around accuracies of 0.9 and 0.7. In a pair, a model keeps the
    share `kept` of its chance of each answer: 0.625 makes the entropy 1.5.
    """
    rng, rows = random.Random(f"{kept} {pairs}"), []
    for switch in range(switches):
        for pair in range(pairs):
            chances = rng.uniform(0.8, 1), rng.uniform(0.4, 1)
            alone, chained = ([rng.random() < p * share for p in chances] for share in (1, kept))
            rows += rows_of(str(pair), [("a", "a"), ("b", "b")], alone, chained, str(switch))
    true = (0.8 + 0.1) / (0.8 * kept + 0.1)
    query = f"""
        SELECT avg(({true} BETWEEN entropy_low AND entropy_high)::INT) AS share
        FROM switching WHERE scope = 'domains'"""
    return gains.of_rows(rows, query)[0]["share"]
