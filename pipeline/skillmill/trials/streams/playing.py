"""One step of a stream, in a sandbox of its own: the agent works, is scored, and reflects."""

import tempfile
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from inspect_ai.agent import Agent
from inspect_ai.model import ChatMessage, ChatMessageSystem, ChatMessageTool, ChatMessageUser, Model
from inspect_ai.solver import TaskState

from skillmill.trials import agents, episodes, turns, workspace
from skillmill.trials.benches import Bench
from skillmill.trials.crafting import Kit
from skillmill.trials.experiment import Experiment, Trial
from skillmill.trials.sandbox.dockerfile import SKILLS
from skillmill.trials.streams import scoring
from skillmill.trials.streams.library import Shelf
from skillmill.trials.streams.memory import Memory
from skillmill.trials.turns import Turn

_REFLECT = "Think over this feedback, and say in a few lines what you will do in later steps."
_NO_WRITING = "You cannot save skills or notes: only this conversation carries over."
_WRITE = f"""\
Then, if later steps would gain from it, write a skill or improve one of yours. Each is a file \
{SKILLS}/NAME/SKILL.md, in Markdown, with `name` and `description` in YAML front matter. A skill \
gives a method for other tasks of this kind, so it must not hold this step's answer. Only this \
conversation and {SKILLS} carry over."""


@dataclass
class _Conversation:
    take_turn: Callable[[list[ChatMessage]], Awaitable[Turn]]
    history: list[list[ChatMessage]]
    messages: list[ChatMessage] = field(default_factory=list)
    """Of this step."""
    turns: list[Turn] = field(default_factory=list)

    async def say(self, text: str) -> None:
        """When the model's context is full, it forgets the older half of the steps, and goes on."""
        self.messages.append(ChatMessageUser(content=text))
        while True:
            system = ChatMessageSystem(content=agents.WORK)
            turn = await self.take_turn([system, *chain(*self.history), *self.messages])
            self.turns.append(turn)
            self.messages += _to_go_on_from(turn)
            if not (turn.overflowed and self.history):
                return
            del self.history[: (len(self.history) + 1) // 2]


async def play(
    state: TaskState,
    bench: Bench,
    trial: Trial,
    agent: Agent,
    experiment: Experiment,
    kit: Kit,
    grader: Model,
    memory: Memory,
) -> dict[str, Any]:
    """Return the step's columns of `trials`, having updated `memory` and the kit's library."""
    step = bench.task.steps[trial.step - 1]
    title = f"Step {trial.step} of {len(bench.task.steps)}"
    talk = _Conversation(partial(turns.take_turn, state, bench, agent, experiment), memory.history)
    with tempfile.TemporaryDirectory(prefix="skillmill-") as scratch:
        shelf = Shelf(bench.task, trial.step, memory, Path(scratch))
        arm = replace(trial.arm, skills=trial.arm.skills or shelf.skills)
        await workspace.install(arm.skills)
        await workspace.shell("mkdir -p /app" + ("" if arm.learns else f"; chmod a-w {SKILLS}"))

        # In the system message, each change of the skills would void the cache of all the history.
        task = f"{title}\n\n{step.instruction}"
        await talk.say("\n".join([*agents.about_skills(arm), task]))
        calls, stopped = [it for turn in talk.turns for it in turn.calls], talk.turns[-1].stopped
        rows = list(episodes.skill_rows(arm, calls, [], kit))
        outcome = {"skills": len(arm.skills), "trial_skills": rows}

        verdict, feedback = await scoring.mark(bench, step, grader)

        if arm.remembers and verdict.reward is not None:
            advice = f"{_REFLECT} {_WRITE if arm.learns else _NO_WRITING}"
            await talk.say(f"{title} scored {verdict.reward:g} of 1.\n\n{feedback}\n\n{advice}")
            memory.history.append([ChatMessageUser(content=task), *talk.messages[1:]])
            if arm.learns:
                outcome |= await shelf.restock(rows, kit.library)
    state.messages = talk.messages
    return outcome | turns.columns(verdict, stopped, talk.turns)


def _to_go_on_from(turn: Turn) -> list[ChatMessage]:
    """A provider refuses a conversation in which a call has no result."""
    if turn.overflowed:
        return turn.messages[:-1]
    answered = {it.tool_call_id for it in turn.messages if isinstance(it, ChatMessageTool)}
    return turn.messages + [
        ChatMessageTool(content="Stopped at the limit.", tool_call_id=it.id, function=it.function)
        for it in turn.calls
        if it.id not in answered
    ]
