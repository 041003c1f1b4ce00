"""SkillCraft's four tools, with which an agent saves its tool calls as code and runs them again."""

import inspect
import json
import keyword
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from typing import Annotated, Any

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from skillmill.core.errors import SkillmillError, UsageError
from skillmill.core.provenance import Provenance
from skillmill.core.text import printable, unfenced, unix_line_ends
from skillmill.deliver.library import scripts, verifier
from skillmill.deliver.library.folder import Library, folder_of
from skillmill.deliver.library.sandbox import ScriptError, run_script
from skillmill.deliver.library.scripts import Saved
from skillmill.deliver.library.toolbox import Toolbox
from skillmill.deliver.pages import REPLY_BYTES, page

DEEPEST = 10
_TEXTS = ("script_code", "instructions")
Name = Annotated[str, Field(min_length=1, max_length=200)]
Schema = Annotated[str, Field(max_length=4000)]


class Workshop:
    """The methods named `..._skill` and `list_skills` are tools. Agents read their docstrings."""

    def __init__(self, library: Library, toolbox: Toolbox, *, nested: bool = False) -> None:
        self._library, self._toolbox, self._nested = library, toolbox, nested
        self.tally: dict[str, Counter[str]] = defaultdict(Counter)
        """For each skill: how often it was `saved` here, and the status of the agent's own runs."""

    def equip(self, server: MCPServer, *, saving: bool = True, listing: bool = True) -> None:
        reads = ToolAnnotations(read_only_hint=True, open_world_hint=False)
        if saving:
            server.add_tool(self.save_skill, description=self._how_to_save())
        if listing:
            server.add_tool(self.list_skills, annotations=reads)
        server.add_tool(self.get_skill, annotations=reads)
        server.add_tool(self.execute_skill)

    def save_skill(
        self,
        skill_name: Name,
        script_code: str,
        parameters: Annotated[list[Name] | None, Field(max_length=50)] = None,
        description: Annotated[str, Field(max_length=1024)] = "",
        input_schema: Schema = "",
        output_schema: Schema = "",
    ) -> str:
        """Save a Python script that calls tools, to run it for one input after another.

        Its parameters are variables. It calls `call_tool(name, **arguments)`, and sets `result` to
        just what is needed. It has `json`, `re`, `math` and `datetime`, and no files or network.
        """
        code = unfenced(unix_line_ends(script_code).lstrip("\ufeff"))
        saved = Saved(
            skill_name=folder_of(skill_name),
            description=description.strip(),
            script_code=code,
            parameters=[name.strip() for name in parameters or []],
            input_schema=input_schema,
            output_schema=output_schema,
        )
        with _told():
            if not re.search(r"[^\W_]", skill_name):
                raise UsageError("nothing was saved: a skill's name needs a letter or a digit")
            _check_names(saved.parameters)
            verifier.check_syntax(code)
            with self._library.locked():
                self._library.check_name(skill_name)
                self._library.write_note("drafts", skill_name, asdict(saved))
                self._library.write_note("runs", skill_name, None)
        self.tally[saved.skill_name]["saved"] += 1
        return f"Saved {saved.skill_name}. It is a draft until one run of execute_skill passes."

    def get_skill(self, skill_name: Name) -> dict[str, Any]:
        """Read a saved skill: its script, parameters and runs."""
        with _told():
            return self._record(skill_name)

    def list_skills(self, offset: Annotated[int, Field(ge=0)] = 0) -> dict[str, Any]:
        """List the saved skills. Look here before you write a new one."""
        entries = self.entries()
        total = {"total": len(entries)}
        return page(entries, offset, lambda some, at: {"skills": some, **total, "next_offset": at})

    async def execute_skill(
        self, skill_name: Name, context: Context, args: dict[str, Any] | None = None
    ) -> dict[str, Any]:
        """Run a saved script, with a value in `args` for each of its parameters."""
        client = context.session.client_params
        with _told():
            reply = await self._execute(skill_name, args or {}, client and client.client_info.name)
        self.tally[folder_of(skill_name)][reply["status"]] += 1
        if len(text := json.dumps(reply.get("result"), ensure_ascii=False).encode()) > REPLY_BYTES:
            cut = text[: REPLY_BYTES // 2].decode(errors="ignore")
            reply |= {"result": cut, "warning": "this is the start of a long result: return less"}
        return reply

    def entries(self) -> list[dict[str, Any]]:
        """One for each skill that can be read, without its text."""
        entries = []
        with _told():
            for name in self._library.names():
                with suppress(UsageError):
                    record = self._record(name)
                    entries.append({k: v for k, v in record.items() if k not in _TEXTS})
        return entries

    def _record(self, name: str) -> dict[str, Any]:
        saved, is_draft = self._load(name)
        record = {key: value for key, value in asdict(saved).items() if value}
        record["description"] = printable(saved.description)[:1024]
        return record | {"draft": is_draft, "runs": self._library.note("runs", name) or {}}

    def _load(self, name: str) -> tuple[Saved, bool]:
        """The latest version, and whether that is a draft."""
        with self._library.locked():
            if draft := self._library.note("drafts", name):
                return Saved(**draft), True
            return scripts.from_files(folder_of(name), self._library.read(name)), False

    async def _execute(
        self, name: str, args: dict[str, Any], agent: str | None, depth: int = 0
    ) -> dict[str, Any]:
        saved, is_draft = self._load(name)
        if not saved.script_code:
            raise UsageError(f"{saved.skill_name} has no script: read it with get_skill")
        _check_names(list(args))
        called: dict[str, None] = {}
        given: list[Any] = [args]

        async def call_tool(tool: str, arguments: dict[str, Any]) -> Any:
            if tool != "execute_skill":
                reply = await self._toolbox.call(tool, arguments)
            elif not self._nested or depth == DEEPEST:
                limit = f"over {DEEPEST} deep" if self._nested else "without --nested"
                raise UsageError(f"skills cannot call skills {limit}")
            else:
                inner, values = str(arguments.get("skill_name")), arguments.get("args") or {}
                if not isinstance(values, dict):
                    raise UsageError("args must be an object")
                reply = await self._execute(inner, values, agent, depth + 1)
            called[tool] = None
            given.append(reply)
            return reply

        reply: dict[str, Any]
        try:
            result = await run_script(saved.script_code, args, call_tool)
        except ScriptError as error:
            reply = {"status": "error", **error.report, "args": args}
        else:
            reply = {"status": "success", "result": result}
            if warning := verifier.hollowness(result):
                reply |= {"status": "low_quality", "warning": warning}

        with self._library.locked():
            runs = Counter(self._library.note("runs", name)) + Counter([reply["status"]])
            self._library.write_note("runs", name, runs)
            # Another agent may have saved a later draft meanwhile, or proved this one.
            if reply["status"] == "success" and is_draft and self._load(name) == (saved, True):
                recited = verifier.recites(saved.script_code, result, given)
                files = scripts.to_files(saved, args, result, list(called))
                self._library.save(name, files, Provenance(agent=agent, repeats_answer=recited))
                self._library.write_note("drafts", name, None)
        return reply

    def _how_to_save(self) -> str:
        tools = [
            f"{name}({', '.join(tool.input_schema.get('properties', ()))})"
            for name, tool in self._toolbox.tools.items()
        ]
        tools += ["execute_skill(skill_name, args)"] * self._nested
        return f"{inspect.getdoc(self.save_skill)}\nIts tools: {', '.join(tools) or 'none'}."


def _check_names(names: list[str]) -> None:
    for name in names:
        if not name.isidentifier() or keyword.iskeyword(name):
            raise UsageError(f"{name[:100]!r} cannot be a parameter: it is not a Python name")


@contextmanager
def _told() -> Iterator[None]:
    """The SDK shows the agent only a ToolError's words."""
    try:
        yield
    except SkillmillError as error:
        raise ToolError(str(error)) from None
