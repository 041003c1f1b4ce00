"""`serve --library` as an agent starts it, over real servers of tools."""

import asyncio
import json
import socket
import sys
import threading

import pytest
import uvicorn
from mcp import Client, StdioServerParameters

from skillmill.check.folders import read_skills
from skillmill.core.errors import RunError
from skillmill.deliver.library import harbours
from skillmill.deliver.library.toolbox import open_toolbox, read_servers
from support import cli

PEAK = """
days = [call_tool("mcp__sea__get_" + m, harbour=harbour)["readings"] for m in ("tide", "wind")]
result = [max(one["value"] for one in day) for day in days]
"""
STDIO_TOOLS = """
import os
from mcp.server.mcpserver import MCPServer
server = MCPServer("local")
@server.tool()
def get_tide() -> list[str]: return [os.environ["GREETING"]]
@server.tool()
def as_text() -> str: return '{"result": 1}'
@server.tool()
def crash(): os._exit(1)
server.run()
"""


@pytest.fixture(scope="module")
def url():
    """The sample's tools on loopback, for those who have the key."""
    app = harbours.make_server().streamable_http_app()

    async def guarded(scope, receive, send):
        assert scope["type"] == "lifespan" or (b"x-key", b"dummy") in scope["headers"]
        await app(scope, receive, send)

    server = uvicorn.Server(uvicorn.Config(guarded, log_level="critical", ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        server.should_exit = True
        thread.join()


def write_tools(folder, url, **more):
    sea = {"type": "http", "url": url, "headers": {"X-Key": "${SEA_KEY:-dummy}"}}
    itself = {"command": "skillmill", "args": ["serve", "--library", "x", "--tools", "mcp.json"]}
    text = json.dumps({"mcpServers": {"sea": sea, "skillmill": itself, **more}}, indent=1)
    (folder / "mcp.json").write_text(text, "utf-16", newline="\r\n")
    return str(folder / "mcp.json")


def test_two_agents_save_at_once_and_read_less_than_without_a_skill(tmp_path, url):
    library, tools = tmp_path / "library", write_tools(tmp_path, url)
    serve = StdioServerParameters(
        command=sys.executable,
        args=["-m", "skillmill", "serve", "--library", str(library), "--tools", tools],
        env={"PYTHONPATH": ":".join(sys.path)},
    )
    names, started = ["Corrow", "Eskery", "Dunhaven"], asyncio.Barrier(2)

    async def agent(own):
        """Return the answers, and the characters of all that it wrote and read for them."""
        peaks, spent = [], 0
        async with Client(serve) as client:
            await started.wait()
            spent += len((await client.list_tools()).model_dump_json(exclude_none=True))
            for name in (own, "shared"):
                saved = {"skill_name": name, "script_code": f"# {own}{PEAK}"}
                reply = await client.call_tool("save_skill", saved)
                spent += len(json.dumps(saved) + reply.content[0].text)
            for name, harbour in zip((own, own, "shared"), names, strict=True):
                call = {"skill_name": name, "args": {"harbour": harbour}}
                reply = await client.call_tool("execute_skill", call)
                spent += len(json.dumps(call) + reply.content[0].text)
                peaks.append(reply.structured_content["result"])
        return peaks, spent

    async def both():
        return await asyncio.gather(agent("one"), agent("two"))

    days = [[harbours.readings(measure, name) for measure in ("tide", "wind")] for name in names]
    for peaks, spent in asyncio.run(both()):
        assert peaks == [[max(r["value"] for r in day["readings"]) for day in two] for two in days]
        assert spent < len(json.dumps(days))
    assert list(read_skills(library)) == ["one/SKILL.md", "shared/SKILL.md", "two/SKILL.md"]
    versions = [library / "shared/scripts/skill.py", *library.glob(".library/replaced/shared*")]
    assert all(
        own in b"".join(map(type(library).read_bytes, versions)) for own in (b"# one", b"# two")
    )
    assert json.loads((library / "one/agent-provenance.json").read_text())["agent"]


def test_a_server_that_dies_takes_no_other_with_it(tmp_path, url, monkeypatch):
    monkeypatch.setenv("WORD", "hello")
    local = {"command": sys.executable, "args": ["-c", STDIO_TOOLS], "env": {"GREETING": "${WORD}"}}

    async def use():
        async with open_toolbox(read_servers(write_tools(tmp_path, url, local=local))) as toolbox:
            assert {"sea-get_tide", "local-get_tide", "get_wind"} <= toolbox.tools.keys()
            assert await toolbox.call("local-get_tide", {}) == ["hello"]
            assert await toolbox.call("as_text", {}) == {"result": 1}
            for tool in ("crash", "as_text", "get_wind"):
                with pytest.raises(RunError, match=tool):
                    await toolbox.call(tool, {})
            assert (await toolbox.call("get_wind", {"harbour": "Corrow"}))["measure"] == "wind"

    asyncio.run(use())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "cannot read the tools' file"),
        ('{"mcpServers": {\n"a": {},}}', "line 2: it is not JSON"),
        ("[]", "lists no servers"),
        ('{"servers": {"a": {}}}', "needs a command or a url"),
        (
            '{"servers": {"a": {"command": "x", "args": "y"}}}',
            "a: args: Input should be a valid list",
        ),
        ('{"servers": {"a": {"command": "./absent"}}}', "cannot use the tools of a: "),
        ('{"servers": {"a": {"command": "${NOT_SET_HERE}"}}}', "NOT_SET_HERE is not set"),
    ],
)
def test_a_bad_file_of_tools_gets_one_line(tmp_path, text, cause):
    if text:
        (tmp_path / "mcp.json").write_text(text)
    status, _, err = cli("serve", "--library", tmp_path / "new", "--tools", tmp_path / "mcp.json")
    assert (status, err.count("\n"), cause in err) == (2, 1, True), err
    assert not (tmp_path / "new").exists()
