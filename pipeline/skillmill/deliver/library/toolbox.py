"""The user's own MCP tools: reading the file that lists their servers, and calling them."""

import asyncio
import json
import os
import re
from collections import Counter
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any, Literal

import httpx2
import pydantic
from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.server.mcpserver import MCPServer
from mcp.types import CallToolResult, TextContent, Tool

from skillmill.core.errors import RunError, UsageError
from skillmill.core.text import one_line, read_file, unfenced
from skillmill.core.validation import first_mistake
from skillmill.deliver.library import harbours

SAMPLE = "sample"
_START_SECONDS = 60
_CALL_SECONDS = 120


class Entry(pydantic.BaseModel):
    """A server, as agents' own settings list it. They hold other keys too, which are ignored."""

    model_config = pydantic.ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    type: Literal["stdio", "http", "streamable-http", "streamableHttp", "sse"] | None = None
    command: str | None = None
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: str | None = None
    url: str | None = pydantic.Field(None, validation_alias=pydantic.AliasChoices("url", "httpUrl"))
    headers: dict[str, str] = {}
    disabled: bool = False


Servers = Mapping[str, Entry | MCPServer]


def read_servers(file: str | None) -> Servers:
    if file in (None, SAMPLE):
        return {SAMPLE: harbours.make_server()} if file else {}
    try:
        listed = json.loads(unfenced(read_file(str(file), "the tools' file")))
        listed = listed.get("mcpServers") or listed["servers"]
        entries = pydantic.TypeAdapter(dict[str, Entry]).validate_python(listed)
    except json.JSONDecodeError as error:
        raise UsageError(f"{file}, line {error.lineno}: it is not JSON: {error.msg}") from None
    except pydantic.ValidationError as error:
        raise UsageError(f"{file}: {first_mistake(error)}") from None
    except (AttributeError, KeyError, RecursionError):
        raise UsageError(f'{file} lists no servers under "mcpServers"') from None
    for name, entry in entries.items():
        if not (entry.command or entry.url):
            raise UsageError(f"{file}: the server {name} needs a command or a url")
    # An agent's own file lists this server too, which would start itself without end.
    return {
        name: entry
        for name, entry in entries.items()
        if not entry.disabled and not re.search(r"\bserve\b.*--library\b", " ".join(entry.args))
    }


class Toolbox:
    def __init__(self, connected: Mapping[str, tuple[Client, list[Tool]]]) -> None:
        uses = Counter(tool.name for _, tools in connected.values() for tool in tools)
        self.tools: dict[str, Tool] = {}
        """By its own name, or by `SERVER-TOOL` if several servers have that."""
        self._routes: dict[str, tuple[Client, str]] = {}
        for server, (client, tools) in connected.items():
            for tool in tools:
                name = tool.name if uses[tool.name] == 1 else f"{server}-{tool.name}"
                self.tools[name] = tool
                # Agents write a name as their own host shows it to them.
                for known in (name, f"{server}-{tool.name}", f"mcp__{server}__{tool.name}"):
                    self._routes[known] = client, tool.name

    async def call(self, name: str, arguments: dict[str, Any]) -> Any:
        """Return a tool's reply as data. Any failure is a `SkillmillError`."""
        if name not in self._routes:
            known = ", ".join(self.tools) or "none, since no --tools were given"
            raise UsageError(f"there is no tool {name[:100]}. The tools are: {known}")
        client, tool = self._routes[name]
        try:
            async with asyncio.timeout(_CALL_SECONDS):
                reply = await client.call_tool(tool, arguments)
        except Exception as error:  # Each transport fails in its own way.
            raise RunError(f"the tool {name} failed: {_cause(error)}") from None
        return _data(reply)


@asynccontextmanager
async def open_toolbox(servers: Servers) -> AsyncIterator[Toolbox]:
    """Each client lives in a task of its own, so that a server which dies ends nothing else."""
    loop, done = asyncio.get_running_loop(), asyncio.Event()
    ready = {name: loop.create_future() for name in servers}

    async def hold(name: str) -> None:
        try:
            async with asyncio.timeout(_START_SECONDS) as starting, AsyncExitStack() as stack:
                client = await _connect(servers[name], stack)
                pages = [await client.list_tools()]
                while pages[-1].next_cursor:
                    pages.append(await client.list_tools(cursor=pages[-1].next_cursor))
                starting.reschedule(None)
                ready[name].set_result((client, [tool for page in pages for tool in page.tools]))
                await done.wait()
        except Exception as error:
            if not ready[name].done():
                ready[name].set_result(
                    UsageError(f"cannot use the tools of {name}: {_cause(error)}")
                )

    tasks = {name: asyncio.create_task(hold(name)) for name in servers}
    try:
        for future in ready.values():
            if isinstance(await future, UsageError):
                raise future.result()
        yield Toolbox({name: future.result() for name, future in ready.items()})
    finally:
        done.set()
        for name, task in tasks.items():
            if ready[name].cancelled() or not ready[name].done():
                task.cancel()
        await asyncio.gather(*tasks.values(), return_exceptions=True)


async def _connect(server: Entry | MCPServer, stack: AsyncExitStack) -> Client:
    if isinstance(server, MCPServer):
        return await stack.enter_async_context(Client(server))
    target: Any
    headers = {name: _expanded(value) for name, value in server.headers.items()}
    if server.command:
        target = StdioServerParameters(
            command=os.path.expanduser(_expanded(server.command)),
            args=list(map(_expanded, server.args)),
            env={name: _expanded(value) for name, value in server.env.items()},
            cwd=server.cwd and _expanded(server.cwd),
        )
    elif server.type == "sse":
        target = sse_client(_expanded(server.url or ""), headers)
    else:
        http = await stack.enter_async_context(httpx2.AsyncClient(headers=headers, timeout=None))
        url = _expanded(server.url or "")
        target = streamable_http_client(url, http_client=http, keep_open_on_network_error=True)
    return await stack.enter_async_context(Client(target))


def _expanded(text: str) -> str:
    def value(match: re.Match[str]) -> str:
        if (found := os.environ.get(match[1], match[2])) is None:
            raise UsageError(f"the variable {match[1]} is not set")
        return found

    return re.sub(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}", value, text)


def _data(reply: CallToolResult) -> Any:
    text = "\n".join(part.text for part in reply.content if isinstance(part, TextContent))
    if reply.is_error:
        raise RunError(text)
    value = reply.structured_content
    if value is None:
        return _if_json(text)
    # Servers wrap whatever is not an object.
    if isinstance(value, dict) and list(value) == ["result"] and _if_json(text) != value:
        return _if_json(value["result"])
    return value


def _if_json(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    # An address may hold a key.
    return re.sub(r"\w+://\S+", "its address", one_line(str(error))) or type(error).__name__
