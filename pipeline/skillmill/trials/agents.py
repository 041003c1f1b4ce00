"""An experiment's model and agent, from Inspect, and what the agent is told about skills."""

import html
import runpy
from collections.abc import Callable, Sequence
from dataclasses import replace

from dotenv import find_dotenv, load_dotenv
from inspect_ai.agent import Agent, react
from inspect_ai.model import (
    ChatMessage,
    ChatMessageSystem,
    ChatMessageUser,
    GenerateConfig,
    Model,
    get_model,
)
from inspect_ai.tool import Tool, bash
from inspect_ai.util import registry_create
from rich.text import Text

from skillmill.core.errors import UsageError
from skillmill.core.text import one_line
from skillmill.trials.arms import Arm, Offer
from skillmill.trials.experiment import DEFAULT_AGENT, Experiment
from skillmill.trials.inspecting import silenced
from skillmill.trials.samples import scripted  # noqa: F401  It registers its provider.
from skillmill.trials.sandbox.dockerfile import SKILLS

MakeAgent = Callable[[Sequence[Tool]], Agent]
"""It takes the tools that the agent has besides its own."""

_COMMAND_SECONDS = 600
_DEFAULTS = {"max_retries": 4, "max_tool_output": 64_000}
"""Inspect would retry for ever, and would cut a long SKILL.md short."""

WORK = """\
Do the user's task in a Linux shell, which has no network. Nobody will answer questions, and the \
work is judged by the files that you leave. When it is done, reply without calling a tool."""
_SKILLS = """\
These skills are installed. Each is a folder of instructions, and perhaps scripts, for one kind of \
task. If a description fits the task, read that skill's file before you start."""
_WRITE_FIRST = f"""\
Before you start on the task, work out what knowledge it calls for, and save that as one to five \
skills. Each is a file {SKILLS}/NAME/SKILL.md, in Markdown, with `name` and `description` in YAML \
front matter. A skill should serve other tasks of this kind, so it must not hold this task's \
answer. Then do the task with the help of your skills."""

_CRAFT = """\
When the same tool calls recur for several inputs, write them once with save_skill, returning only \
what the task needs, and run that for each input with execute_skill."""
_REUSE = "Run a skill's script with execute_skill, in place of making its tool calls yourself."


def open_model(experiment: Experiment) -> Model:
    """Options that Inspect has for every model go there, and the rest to the model's provider."""
    # Inspect would read this too, but only once every sandbox has been built.
    load_dotenv(find_dotenv(usecwd=True))
    options = {**_DEFAULTS, "max_connections": experiment.workers, **experiment.model_options}
    general = {key: options.pop(key) for key in GenerateConfig.model_fields if key in options}
    try:
        config = GenerateConfig.model_validate(general)
        with silenced():
            return get_model(
                experiment.model, config=config, base_url=experiment.model_url, **options
            )
    except Exception as error:  # Each provider fails in its own way.
        raise UsageError(f"cannot use the model {experiment.model}: {_plain(error)}") from None


def open_grader(experiment: Experiment) -> Model | None:
    """It is sought at its usual address, so that its key goes nowhere else."""
    if not experiment.grader:
        return None
    return open_model(
        replace(experiment, model=experiment.grader, model_url=None, model_options={})
    )


def agent_maker(name: str, *, with_tools: bool = False) -> MakeAgent:
    """Return what makes a new agent for each trial, having tried it once."""
    if name == DEFAULT_AGENT:
        return lambda more: react(prompt=None, tools=[bash(_COMMAND_SECONDS), *more], submit=False)
    file, _, registered = name.rpartition("@")
    try:
        if file:
            runpy.run_path(file)
        registry_create("agent", registered, **({"tools": []} if with_tools else {}))
    except Exception as error:  # The user's own code may raise anything.
        raise UsageError(f"cannot use the agent {name}: {_plain(error)}") from None
    return lambda more: registry_create("agent", registered, **({"tools": more} if more else {}))


def opening(instruction: str, arm: Arm) -> list[ChatMessage]:
    system = [WORK, *about_skills(arm)]
    task = f"{instruction}\n\n{_WRITE_FIRST}" if arm.writes else instruction
    return [ChatMessageSystem(content="\n".join(system)), ChatMessageUser(content=task)]


def about_skills(arm: Arm) -> list[str]:
    """The agent sees each skill's name and description, and chooses what to read."""
    lines = []
    if arm.skills:
        lines += [_SKILLS, "<available_skills>", *map(_entry, arm.skills), "</available_skills>"]
    if arm.runs_scripts:
        lines.append(_CRAFT if arm.crafts else _REUSE)
    return lines


def _entry(skill: Offer) -> str:
    location = f"{SKILLS}/{skill.folder}/{skill.paths[0]}"
    fields = {"name": skill.name, "description": skill.description, "location": location}
    escaped = {tag: html.escape(one_line(text), quote=False) for tag, text in fields.items()}
    return (
        "<skill>" + "".join(f"<{tag}>{text}</{tag}>" for tag, text in escaped.items()) + "</skill>"
    )


def _plain(error: Exception) -> str:
    """Inspect's messages hold markup for a terminal."""
    text = str(getattr(error, "message", error)).strip().removeprefix("ERROR: ")
    return Text.from_markup(text).plain if "[bold]" in text else text
