"""`--model scripted/NAME`: programs that stand in for a model. They show how a benchmark works."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from inspect_ai.model import (
    ChatMessage,
    ChatMessageAssistant,
    GenerateConfig,
    ModelAPI,
    ModelOutput,
    ModelUsage,
    modelapi,
)
from inspect_ai.tool import ToolChoice, ToolInfo

from skillmill.trials.samples import crafter, learner, switcher

Script = Callable[[Sequence[ChatMessage], Sequence[ToolInfo]], str | crafter.Call]
"""From a conversation to the next reply: words, or a call of a tool."""

_CHARACTERS_A_TOKEN = 4


def _craft(messages: Sequence[ChatMessage], tools: Sequence[ToolInfo]) -> str | crafter.Call:
    task = next(message.text for message in messages if message.role == "user")
    play = crafter.play(task, [tool.name for tool in tools])
    try:
        call = next(play)
        for reply in (message.text for message in messages if message.role == "tool"):
            call = play.send(reply)
    except (StopIteration, ValueError, LookupError):
        return "Done."
    return call


SCRIPTS: dict[str, Script] = {
    "craft": _craft,
    "stream": lambda said, _: learner.reply(said),
    "switching": lambda said, _: switcher.reply(said[-1].text),
}


@modelapi(name="scripted")
class Scripted(ModelAPI):
    """Like a real model, it is charged for the whole conversation and its tools at every turn."""

    def __init__(self, model_name: str, *args: Any, **options: Any) -> None:
        if model_name not in SCRIPTS:
            raise ValueError(f"the scripted models are {', '.join(SCRIPTS)}")
        super().__init__(model_name)

    async def generate(
        self,
        input: list[ChatMessage],
        tools: list[ToolInfo],
        tool_choice: ToolChoice,
        config: GenerateConfig,
    ) -> ModelOutput:
        reply = SCRIPTS[self.model_name](input, tools)
        if isinstance(reply, str):
            output = ModelOutput.from_content(self.model_name, reply)
        else:
            output = ModelOutput.for_tool_call(self.model_name, *reply, content="")
        offered = sum(len(tool.model_dump_json(exclude_none=True)) for tool in tools)
        read = (offered + sum(map(_length, input))) // _CHARACTERS_A_TOKEN
        written = _length(output.message) // _CHARACTERS_A_TOKEN
        output.usage = ModelUsage(
            input_tokens=read, output_tokens=written, total_tokens=read + written
        )
        return output


def _length(message: ChatMessage) -> int:
    calls = message.tool_calls if isinstance(message, ChatMessageAssistant) else None
    return len(message.text) + sum(len(json.dumps(call.arguments)) for call in calls or [])
