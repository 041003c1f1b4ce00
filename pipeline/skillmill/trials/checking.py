"""Whether a task can tell success from failure here: its oracle passes, and doing nothing fails."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.log import read_eval_log_sample_summaries
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.util import sandbox

from skillmill.core import progress
from skillmill.core.errors import UsageError
from skillmill.trials import arms, workspace
from skillmill.trials.benches import Bench, scratch_folder, set_up, status_of
from skillmill.trials.inspecting import evaluate
from skillmill.trials.sandbox.choice import Kind
from skillmill.trials.streams import scoring
from skillmill.trials.streams.steps import SHORT_ANSWERS, has_tests
from skillmill.trials.tasks import Broken, read_task
from skillmill.trials.verdicts import Verdict, raised

_OFFLINE = re.compile(
    r"(?i)name resolution|name or service not known|network is unreachable|could not resolve host"
)
_ABSENT = re.compile(r"\S+: (?:command )?not found|\S+: cannot open shared.*")


class Checked(NamedTuple):
    task: str
    status: str
    oracle: float | None
    empty: float | None
    detail: str | None


class _Attempt(NamedTuple):
    verdict: Verdict
    output: str = ""
    """The oracle's."""


def check_tasks(
    folders: Sequence[Path], kind: Kind, workers: int, seconds: float | None
) -> list[Checked]:
    rows: dict[str, Checked] = {}
    ready: dict[str, tuple[Bench, Sequence[arms.Offer]]] = {}
    with scratch_folder() as scratch:
        progress.expect("building sandboxes", len(folders))
        for folder in folders:
            try:
                bench = set_up(read_task(folder), kind, scratch)
                if not bench.oracle and (has_tests(bench.task.steps) or not bench.task.steps):
                    raise Broken("it has no solution/solve.sh or oracle/solve.sh")
                ready[folder.name] = bench, arms.bundled(bench.task, scratch)
            except UsageError as error:
                rows[folder.name] = Checked(folder.name, status_of(error), None, None, str(error))
            progress.advance("building sandboxes")
        attempts = _attempt(ready, scratch, workers, seconds) if ready else {}
    for name, (bench, _) in ready.items():
        rows[name] = _checked(bench, attempts[f"{name}/oracle"], attempts[f"{name}/empty"].verdict)
    return [rows[folder.name] for folder in folders]


def _attempt(
    ready: dict[str, tuple[Bench, Sequence[arms.Offer]]],
    scratch: Path,
    workers: int,
    seconds: float | None,
) -> dict[str, _Attempt]:
    attempts: dict[str, _Attempt] = {}

    @solver
    def scripted() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            name, _, agent = str(state.sample_id).partition("/")
            bench, skills = ready[name]
            await workspace.install(skills)
            is_oracle = agent == "oracle"
            if bench.task.steps:
                await workspace.shell("mkdir -p /app")
            output = await _solve(bench, seconds) if is_oracle else ""
            scored = (
                _steps(bench, answers=is_oracle) if bench.task.steps else workspace.verify(bench)
            )
            attempts[str(state.sample_id)] = _Attempt(await scored, output)
            progress.advance("checking")
            return state

        return solve

    samples = [
        Sample(bench.task.instruction, id=f"{name}/{agent}", sandbox=bench.sandbox)
        for name, (bench, _) in ready.items()
        for agent in ("oracle", "empty")
    ]
    progress.expect("checking", len(samples))
    log = evaluate(inspect_ai.Task(samples, solver=scripted()), None, str(scratch), workers)
    for sample in read_eval_log_sample_summaries(log):
        attempts.setdefault(str(sample.id), _Attempt(Verdict(None, "infrastructure", sample.error)))
    return attempts


async def _solve(bench: Bench, seconds: float | None) -> str:
    if not bench.oracle:
        return ""
    seconds = seconds or bench.settings.agent.timeout_sec
    try:
        return await workspace.run_script(bench.oracle, bench.settings.solution, seconds)
    except TimeoutError:
        return f"TimeoutError: it took over {seconds:g} s"


async def _steps(bench: Bench, *, answers: bool) -> Verdict:
    """Score a stream, perhaps with its own short answers. Rubrics would need a model."""
    verdicts = {}
    for number, step in enumerate(bench.task.steps, 1):
        if answers and step.scorer in SHORT_ANSWERS:
            await sandbox().write_file(step.output, json.dumps({"answer": step.answer}))
        if step.fault or step.scorer != "rubric_judge":
            verdicts[number] = (await scoring.mark(bench, step, None)).verdict
    faults = (f"step {at}: {it.detail}" for at, it in verdicts.items() if it.reward != answers)
    reward = fmean([it.reward or 0 for it in verdicts.values()] or [answers])
    return Verdict(reward, None, next(faults, None))


def _checked(bench: Bench, oracle: _Attempt, empty: Verdict) -> Checked:
    solved = oracle.verdict
    status, detail = "ok", None
    if solved.reward != 1:
        said = f"{oracle.output}\n{solved.detail}"
        status, detail = "broken", f"the oracle fails: {raised(oracle.output) or solved.detail}"
        if _OFFLINE.search(said):
            status, detail = "unsupported", "it needs a network"
        elif bench.sandbox.type == "bubblewrap" and (absent := _ABSENT.search(said)):
            status, detail = "unsupported", f"the oracle fails outside Docker: {absent[0]}"
        elif bench.lacking:
            status = "unsupported"
        if bench.lacking:
            detail = f"this machine lacks {', '.join(bench.lacking)}; {detail}"
    elif empty.reward is None:
        status, detail = "broken", f"after an empty agent, {empty.detail}"
    elif empty.reward:
        status, detail = "broken", f"an agent that does nothing scores {empty.reward:g}"
    return Checked(bench.task.name, status, solved.reward, empty.reward, detail)
