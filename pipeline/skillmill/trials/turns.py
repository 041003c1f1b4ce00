"""An agent's turn: it is given a conversation, and works until it is done or meets a limit."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from inspect_ai.agent import Agent, AgentState
from inspect_ai.model import ChatMessage, ChatMessageAssistant
from inspect_ai.solver import TaskState
from inspect_ai.tool import ToolCall
from inspect_ai.util import apply_limits, sample_limits, span, time_limit, turn_limit

from skillmill.trials.benches import Bench
from skillmill.trials.experiment import Experiment
from skillmill.trials.verdicts import Verdict


class Turn(NamedTuple):
    messages: list[ChatMessage]
    """Those that it added."""
    seconds: float
    stopped: str | None
    """The limit that ended it, if one did."""
    overflowed: bool
    """Whether the conversation outgrew the model's context."""

    @property
    def replies(self) -> list[ChatMessageAssistant]:
        return [message for message in self.messages if isinstance(message, ChatMessageAssistant)]

    @property
    def calls(self) -> list[ToolCall]:
        return [call for reply in self.replies for call in reply.tool_calls or []]


async def take_turn(
    state: TaskState, bench: Bench, agent: Agent, experiment: Experiment, seen: list[ChatMessage]
) -> Turn:
    seconds = experiment.timeout or bench.settings.agent.timeout_sec
    work = AgentState(messages=list(seen))
    start, waited = time.monotonic(), _waited()
    limits = [time_limit(seconds), turn_limit(experiment.max_turns)]
    try:
        with apply_limits(limits, catch_errors=True) as scope:
            async with span("agent", type="agent"):
                work = await agent(work)
    finally:
        state.messages = work.messages
    limit = scope.limit_error.type if scope.limit_error else None
    spent = f"{seconds:g} s" if limit == "time" else f"{experiment.max_turns} turns"
    turn = Turn(
        messages=_added(work.messages, seen[-1]),
        seconds=time.monotonic() - start,
        stopped=spent if limit else None,
        overflowed=bool(work.output.choices) and work.output.stop_reason == "model_length",
    )
    if limit == "time" and (not turn.replies or _waited() - waited > seconds / 4):
        raise TimeoutError(f"the model's service kept the agent waiting until {spent} were up")
    return turn


def columns(verdict: Verdict, stopped: str | None, turns: Sequence[Turn]) -> dict[str, Any]:
    """Of `trials`. `stopped` is the limit that ended the work which was scored."""
    valid = verdict.failure not in ("infrastructure", "timeout", "no_output", "format")
    if stopped and verdict.reward is not None and verdict.failure:
        verdict = Verdict(verdict.reward, "timeout", f"the agent was stopped after {stopped}")
    return verdict._asdict() | {
        "valid": valid,
        "turns": sum(len(turn.replies) for turn in turns),
        "tool_calls": sum(len(turn.calls) for turn in turns),
        "seconds": sum(turn.seconds for turn in turns),
    }


def _added(messages: Sequence[ChatMessage], last: ChatMessage) -> list[ChatMessage]:
    """An agent may put a prompt of its own first, or give back copies of what it was told."""
    start = 0
    for after, message in enumerate(messages, 1):
        is_copy = message.role == last.role == "user" and last.text in message.text
        start = after if message.id == last.id or is_copy else start
    return [message for message in messages[start:] if message.role != "system"]


def _waited() -> float:
    """The time that this sample has lost to retries and rate limits."""
    limits = sample_limits()
    return limits.time.usage - limits.working.usage
