"""The trials of `benchmarks/trials.py` as a plain Inspect task.

Inspect has no sandbox that isolates without Docker, so this borrows skillmill's provider and its
images. There is no Beam, no plan, no budget and no warehouse.
"""

import sys
from pathlib import Path

import inspect_ai
from inspect_ai.agent import react
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageSystem, ChatMessageUser
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer
from inspect_ai.solver import TaskState
from inspect_ai.tool import bash
from inspect_ai.util import sandbox

from skillmill.trials.benches import scratch_folder, set_up
from skillmill.trials.sandbox.provider import Bubblewrap
from skillmill.trials.tasks import read_tasks


@scorer(metrics=[mean()])
def verifier() -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        await sandbox().as_type(Bubblewrap).box.stop()
        await sandbox().write_file("/tests/test.sh", Path(state.metadata["test"]).read_text())
        await sandbox().exec(["sh", "-c", "mkdir -p /logs/verifier && bash /tests/test.sh"])
        return Score(value=float(await sandbox().read_file("/logs/verifier/reward.txt")))

    return score


url, attempts = sys.argv[1:]
skill = {"/skills/hint/SKILL.md": str(Path("hint/SKILL.md").resolve())}
with scratch_folder() as scratch:
    samples = [
        Sample(
            [ChatMessageSystem(content=system), ChatMessageUser(content=bench.task.instruction)],
            sandbox=bench.sandbox,
            files=files,
            metadata={"test": str(bench.verifier.file)},
        )
        for bench in [set_up(task, "bubblewrap", scratch) for task in read_tasks(Path("tasks"))]
        for system, files in [
            ("Do the task.", None),
            ("<location>/skills/hint/SKILL.md</location>", skill),
        ]
    ]
    agent = react(prompt=None, tools=[bash()], submit=False)
    [log] = inspect_ai.eval(
        inspect_ai.Task(samples, solver=agent, scorer=verifier(), epochs=int(attempts)),
        "openai-api/local/scripted",
        url,
        log_dir=str(scratch / "logs"),
        display="none",
        ctl_server=False,
        log_realtime=False,
        max_samples=4,
    )
    assert log.results.scores[0].metrics["mean"].value == 0.25
