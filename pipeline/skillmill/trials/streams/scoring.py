"""Score the files that an agent left in the present sandbox. Answers and rubrics never enter it."""

import math
from collections.abc import Sequence

from inspect_ai.model import Model
from inspect_ai.util import sandbox

from skillmill.trials import verdicts, workspace
from skillmill.trials.benches import Bench
from skillmill.trials.streams import grader
from skillmill.trials.streams.answers import Mark, mark_answer, marked
from skillmill.trials.streams.steps import Step, uses_pytest

_LONGEST_ANSWER = 1_000_000
_MOST_FILES = 20
_CALL = """\
import sys; sys.path.insert(0, "/tests")
import test_outputs; getattr(test_outputs, sys.argv[1])()"""


async def mark(bench: Bench, step: Step, model: Model | None) -> Mark:
    """`model` grades, and is needed only by a step with rubrics."""
    if step.fault:
        return marked(0, f"This step cannot be scored: {step.fault}.", "unknown")
    if step.scorer == "programmatic":
        return await _test(bench, step)
    if step.scorer == "rubric_judge":
        assert model
        most = 4 * grader.SEEN
        files = await _read(step.output_files, most) or await _read(await _named_for(step), most)
        if files:
            return await grader.grade(model, step, files)
    elif files := await _read([step.output], _LONGEST_ANSWER):
        return mark_answer(step, files[step.output])
    return marked(0, f"{step.output} was not written.", "no_output")


async def _named_for(step: Step) -> list[str]:
    find = 'find /app/ -type f \\( -name "$1" -o -name "$1[!0-9]*" \\) -print0'
    found = await workspace.shell(find, f"task_{step.task_id:03}")
    return sorted(filter(None, found.stdout.split("\0")))[:_MOST_FILES]


async def _read(paths: Sequence[str], size: int) -> dict[str, str]:
    head = f'[ -f "$1" ] && head -c {size} -- "$1"'
    read = {path: await workspace.shell(head, path) for path in paths}
    return {path: done.stdout for path, done in read.items() if done.success}


async def _test(bench: Bench, step: Step) -> Mark:
    """The tests are there only while they run, so the agent cannot read them as it reflects."""
    arguments = ["-c", _CALL, str(step.test)]
    if uses_pytest(bench.task.folder):
        arguments = ["-m", "pytest", "-q", "--tb=short", f"/tests/test_outputs.py::{step.test}"]
    seconds = math.ceil(bench.settings.verifier.timeout_sec)
    await workspace.end_processes()
    await workspace.copy_in(bench.verifier)
    try:
        done = await sandbox().exec(
            ["python3", "-I", *arguments],
            env=bench.settings.verifier.env,
            timeout=seconds,
            timeout_retry=False,
        )
    except TimeoutError:
        return marked(0, f"The test took over {seconds} s.", "timeout")
    finally:
        await workspace.shell('rm -rf "$@"', *bench.verifier.places)
    if done.success:
        return marked(1, "The test passed.")
    verdict = verdicts.judge("0", None, done.stdout + done.stderr)
    return Mark(verdict, f"The test failed: {verdict.detail}")
