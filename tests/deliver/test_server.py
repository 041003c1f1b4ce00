import asyncio
import base64
import json
import os
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp import Client, StdioServerParameters

from search_corpus import LOGO, REFERENCE, SKILLS
from serving import served
from skillmill.core.records import skill_id
from skillmill.deliver.pages import REPLY_BYTES, page
from support import cli, query

PDF = skill_id("main", "pdf-tables/SKILL.md")
DROPPED = skill_id("other", "stub/SKILL.md")


@pytest.fixture(scope="module")
def call(warehouse):
    with served(warehouse) as call:
        yield call


def pages(call, tool, cursor="offset", **arguments):
    """Every page of a reply, each of which must be short enough."""
    offset = 0
    while offset is not None:
        result = call(tool, **arguments, **{cursor: offset})
        assert len(result.content[0].text.encode()) <= REPLY_BYTES
        yield result.structured_content
        offset = result.structured_content[f"next_{cursor}"]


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


def test_an_agent_is_told_when_nothing_fits(call):
    reply = call("search_skills", task="Who won the league in 1998?")
    assert reply.structured_content["notes"] == ["no skill fits the task well"]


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
    parts = pages(call, "read_skill_file", skill_id=PDF, path=files[2])
    assert "".join(part["content"] for part in parts) == REFERENCE


def test_a_name_does_for_an_id(call):
    skill = call("read_skill", skill_id=" Sourdough").structured_content
    file = call("read_skill_file", skill_id="sourdough", path="SKILL.md").structured_content
    assert skill["skill_id"] == skill_id("main", "sourdough/SKILL.md")
    assert skill["body"] in file["content"]
    assert skill["risk"] == file["risk"] == "clear"


def test_no_tool_reaches_outside_the_subset(warehouse):
    with served(warehouse, where="repo = 'other'") as call:
        task = "pull the tables out of a PDF"
        listed = call("list_skills").structured_content
        found = call("search_skills", task=task).structured_content
        assert [skill["repo"] for skill in listed["skills"] + found["skills"]] == ["other"] * 2
        assert PDF not in call("select_skills", task=task).content[0].text
        assert call("read_skill", skill_id="pdf-tables").structured_content["repo"] == "other"
        assert call("read_skill", skill_id=PDF).is_error
        assert call("read_skill_file", skill_id="sourdough", path="SKILL.md").is_error
    with served(warehouse, where="false") as call:
        assert call("search_skills", task=task).structured_content["skills"] == []
        assert call("list_skills").structured_content["total"] == 0


def test_every_reply_fits_however_long_the_skills_are(release, rewrite):
    body, paths = '技能"\n' * 9000, [f"references/{number:040}" for number in range(300)]
    rewrite("skills", lambda rows: [r | {"description": "述" * 9000, "body": body} for r in rows])
    rewrite("files", lambda rows: [rows[0] | {"path": path} for path in paths])
    [owner] = query(release, "SELECT DISTINCT skill_id FROM files")
    everything = sorted(row["skill_id"] for row in query(release, "SELECT skill_id FROM skills"))
    with served(release) as call:
        for replies in pages(call, "list_skills"), pages(call, "search_skills", task="git", k=50):
            assert sorted(s["skill_id"] for reply in replies for s in reply["skills"]) == everything
        assert "".join(reply["body"] for reply in pages(call, "read_skill", **owner)) == body
        replies = pages(call, "read_skill", "files_offset", **owner)
        assert [path for reply in replies for path in reply["files"]] == paths


@given(st.text('a"\n\0é技😀'), st.integers(24, 200))
def test_pages_fit_and_add_up(text, room):
    offset, whole = 0, ""
    while offset is not None:
        part, offset = reply = page(text, offset, lambda *reply: reply, room)
        assert len(json.dumps(reply, ensure_ascii=False).encode()) <= room
        whole += part
    assert whole == text


def test_a_release_of_format_1_has_risks_too():
    with served(Path(__file__).parents[1] / "formats/version-1") as call:
        skills = call("list_skills").structured_content["skills"]
    assert {"clear"} <= {skill["risk"] for skill in skills} <= {"clear", "caution", "suspect"}


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("search_skills", {"task": " "}, "the task is empty"),
        ("list_skills", {"categories": ["food"]}, "FOOD is no category"),
        ("read_skill", {"skill_id": "' OR 1=1 --"}, "no released skill"),
        ("read_skill", {"skill_id": DROPPED}, "no released skill"),
        ("read_skill", {"skill_id": "stub"}, "no released skill"),
        ("read_skill", {"skill_id": "pdf-tables"}, f"so give an id: {PDF} (main), "),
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
