import asyncio
import base64
import os
import sys

import pytest
from mcp import Client, StdioServerParameters

from search_corpus import LOGO, REFERENCE, SKILLS
from skillmill import open_warehouse
from skillmill.core.records import skill_id
from skillmill.deliver.server import make_server
from skillmill.warehouse.reader import database_of
from support import cli

PDF = skill_id("main", "pdf-tables/SKILL.md")
DROPPED = skill_id("other", "stub/SKILL.md")


@pytest.fixture(scope="module")
def call(warehouse, searcher):
    async def call_tool(name, arguments):
        async with Client(server) as client:
            return await client.call_tool(name, arguments)

    with open_warehouse(warehouse) as opened:
        server = make_server(database_of(opened), searcher)
        yield lambda name, **arguments: asyncio.run(call_tool(name, arguments))


def test_a_real_client_searches_and_reads_over_standard_io(warehouse):
    arguments = ["-m", "skillmill", "serve", "--warehouse", str(warehouse)]
    process = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))

    async def converse():
        async with Client(process) as client:
            tools = (await client.list_tools()).tools
            found = await client.call_tool("search_skills", {"task": "how do I bake bread", "k": 1})
            [best] = found.structured_content["skills"]
            return tools, await client.call_tool("read_skill", {"skill_id": best["skill_id"]})

    tools, skill = asyncio.run(converse())
    assert [tool.annotations.read_only_hint for tool in tools] == [True] * 5
    assert SKILLS["sourdough"][1] in skill.structured_content["body"]
    assert skill.structured_content["license"] == "MIT"


def test_selects(call):
    found = call("select_skills", task="Renew our TLS certificates").structured_content
    assert [skill["name"] for skill in found["skills"]] == ["tls-certificates"]


def test_lists_in_pages_and_by_filter(call):
    first = call("list_skills", limit=10).structured_content
    second = call("list_skills", offset=first["next_offset"]).structured_content
    ids = {skill["skill_id"] for skill in first["skills"] + second["skills"]}
    assert (len(ids), first["total"], second["next_offset"]) == (13, 13, None)
    assert call("list_skills", licenses=["Apache-2.0"]).structured_content["total"] == 2


def test_reads_files_exactly(call):
    files = call("read_skill", skill_id=PDF).structured_content["files"]
    assert files == ["SKILL.md", "logo.png", "references/lines.md"]
    logo = call("read_skill_file", skill_id=PDF, path=files[1]).structured_content
    assert (logo["encoding"], base64.b64decode(logo["content"])) == ("base64", LOGO)
    first = call("read_skill_file", skill_id=PDF, path=files[2]).structured_content
    rest = call("read_skill_file", skill_id=PDF, path=files[2], offset=first["next_offset"])
    assert first["content"] + rest.structured_content["content"] == REFERENCE


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("search_skills", {"task": " "}, "the task is empty"),
        ("list_skills", {"categories": ["food"]}, "FOOD is no category"),
        ("read_skill", {"skill_id": "' OR 1=1 --"}, "no released skill"),
        ("read_skill", {"skill_id": DROPPED}, "no released skill"),
        ("read_skill_file", {"skill_id": DROPPED, "path": "notes.md"}, "no released skill"),
        ("read_skill_file", {"skill_id": PDF, "path": "../sourdough/SKILL.md"}, "has no file"),
    ],
)
def test_mistakes_are_explained_to_the_agent(call, tool, arguments, cause):
    result = call(tool, **arguments)
    assert result.is_error
    assert cause in result.content[0].text


def test_a_missing_warehouse_stops_the_server_at_once(tmp_path):
    status, out, err = cli("serve", "--warehouse", tmp_path)
    assert (status, out) == (2, "")
    assert "no warehouse" in err
