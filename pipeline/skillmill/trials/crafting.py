"""The tools of one trial: the user's, and in some arms those that save and run scripts."""

import json
import shutil
import tempfile
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inspect_ai.tool import Tool, ToolDef, ToolError, ToolParams
from mcp.server.mcpserver import MCPServer

from skillmill.check.folders import read_skills
from skillmill.core.errors import SkillmillError, UsageError
from skillmill.core.records import content_hash
from skillmill.core.skill import Skill
from skillmill.deliver.library.folder import Library, folder_of
from skillmill.deliver.library.toolbox import Toolbox, open_toolbox, read_servers
from skillmill.deliver.library.workshop import Workshop
from skillmill.trials.arms import Arm


@dataclass(frozen=True)
class Kit:
    tools: list[Tool]
    library: Library
    """Of the skills that the agent has written."""
    tally: Mapping[str, Mapping[str, int]] | None = None
    """The workshop's, if the arm has one."""

    def columns(self) -> dict[str, int]:
        """Of `trials`."""
        if self.tally is None:
            return {}
        counts = list(self.tally.values())
        return {
            "skills_saved": sum(bool(one["saved"]) for one in counts),
            "skill_runs": sum(map(_runs, counts)),
            "skill_errors": sum(one["error"] for one in counts),
        }

    def ran(self, name: str) -> bool:
        return bool(self.tally and _runs(self.tally[folder_of(name)]))

    def proved(self) -> dict[str, str]:
        """The content hash of each script that the agent saved, and that a run has passed."""
        found = read_skills(self.library.root).values() if self.tally else ()
        return {it.name: content_hash(it.files) for it in found if isinstance(it, Skill)}


def _runs(counts: Mapping[str, int]) -> int:
    return sum(counts.values()) - counts["saved"]


@asynccontextmanager
async def open_kit(arm: Arm, tools_file: str | None) -> AsyncIterator[Kit]:
    """Start the servers afresh, and an empty library, so that no trial depends on another."""
    async with AsyncExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="skillmill-")))
        written, frozen = Library(scratch / "written"), Library(scratch / "frozen")
        theirs = await stack.enter_async_context(open_toolbox(read_servers(tools_file)))
        if not arm.runs_scripts:
            yield Kit(list(_for_inspect(theirs)), written)
            return
        for skill in arm.skills:
            place = frozen.root / folder_of(skill.folder.rpartition("/")[2])
            shutil.copytree(skill.files, place, dirs_exist_ok=True)
        workshop = Workshop(written if arm.crafts else frozen, theirs, nested=arm.nested)
        workshop.equip(server := MCPServer("library", log_level="WARNING"), saving=arm.crafts)
        ours = await stack.enter_async_context(open_toolbox({"library": server}))
        yield Kit([*_for_inspect(theirs), *_for_inspect(ours)], written, workshop.tally)


async def check_tools(tools_file: str | None) -> None:
    """Meet a server that does not start before any trial does."""
    async with open_kit(Arm("craft", crafts=True), tools_file) as kit:
        names = Counter(["bash", *(ToolDef(tool).name for tool in kit.tools)])
    if taken := [name for name, uses in names.items() if uses > 1]:
        raise UsageError(f"{tools_file} has a tool {taken[0]}, but that is the name of one of ours")


def _for_inspect(toolbox: Toolbox) -> Iterator[Tool]:
    """An agent reads just what a script would get, so the arms differ by nothing else."""

    def caller(name: str) -> Tool:
        async def call(**kwargs: Any) -> str:
            try:
                reply = await toolbox.call(name, kwargs)
            except SkillmillError as error:
                raise ToolError(str(error)) from None
            return reply if isinstance(reply, str) else json.dumps(reply, ensure_ascii=False)

        return call

    for name, tool in toolbox.tools.items():
        parameters = ToolParams.model_validate(tool.input_schema)
        for key, parameter in parameters.properties.items():
            parameter.description = parameter.description or key
        yield ToolDef(caller(name), name, tool.description or name, parameters).as_tool()
