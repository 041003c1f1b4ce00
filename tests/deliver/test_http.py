import asyncio
import os
import socket
import subprocess
import sys
from contextlib import contextmanager

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from skillmill.deliver.http import TOKEN, read_door
from support import cli

SECRET = "a-made-up-token-for-tests"
BEARER = {"Authorization": f"Bearer {SECRET}"}
LIST = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "list_skills"}}


@contextmanager
def listening(warehouse, *args):
    command = [sys.executable, "-m", "skillmill", "serve", "--warehouse", warehouse, *args]
    environment = os.environ | {TOKEN: f"{SECRET}\n"}
    with subprocess.Popen(command, stderr=subprocess.PIPE, env=environment, text=True) as server:
        try:
            yield next(line for line in server.stderr if "listening at" in line).split()[-1]
        finally:
            server.terminate()


async def converse(url, headers, talk):
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        return await talk(client)


async def seen(client):
    """What each way of asking shows of the two skills."""
    listed = await client.call_tool("list_skills", {})
    found = await client.call_tool("search_skills", {"task": "check the denied anchor"})
    read = await client.call_tool("read_skill", {"skill_id": "denied"})
    file = await client.call_tool("read_skill_file", {"skill_id": "denied", "path": "SKILL.md"})
    names = ({skill["name"] for skill in r.structured_content["skills"]} for r in (listed, found))
    return *names, not read.is_error, not file.is_error


def test_a_client_needs_the_token_and_stops_seeing_a_skill_after_a_takedown(takedown):
    async def across_the_takedown(client):
        before = await seen(client)
        takedown.happen()
        return before, await seen(client)

    def status(**headers):
        accept = {"Accept": "application/json, text/event-stream"}
        reply = httpx2.post(url, json=LIST, headers=accept | headers, trust_env=False)
        assert ("kept" in reply.text) == (reply.status_code == 200)
        return reply.status_code

    with listening(takedown.warehouse, "--http", "0", "--allow-host", "skills.example") as url:
        before, after = asyncio.run(converse(url, BEARER, across_the_takedown))
        assert before == ({"kept", "denied"}, {"kept", "denied"}, True, True)
        assert after == ({"kept"}, {"kept"}, False, False)

        with pytest.raises(ExceptionGroup):
            asyncio.run(converse(url, {}, seen))
        wrong = ("Bearer", f"Bearer {SECRET[:-1]}", f"Bearer {SECRET}x", f"Basic {SECRET}", SECRET)
        assert {status(), *(status(Authorization=value) for value in wrong)} == {401}
        assert status(Authorization=f"bearer {SECRET}") == 200
        assert status(**BEARER, Host="Skills.example", Origin="https://skills.example") == 200
        assert status(**BEARER, Host="other.example") == 421
        assert status(**BEARER, Origin="https://other.example") == 403


@pytest.mark.parametrize(
    ("args", "token", "cause"),
    [
        ("--http 0.0.0.0:8000", None, f"set {TOKEN}"),
        ("--http [::]:8000", None, f"set {TOKEN}"),
        ("--http 0:8000", None, f"set {TOKEN}"),
        ("--http localhost.example:8000", "short", "at least 16"),
        ("--http 8000 --allow-host skills.example", None, f"set {TOKEN}"),
        ("--http 0.0.0.0:8000", SECRET, "give --allow-host"),
        ("--http 8000", " ", "not empty"),
        ("--http 70000", None, "takes a port"),
        ("--http http://localhost:8000", None, "takes a port"),
        ("--http 8000 --allow-host https://skills.example", SECRET, "no scheme or port"),
        ("--allow-host skills.example", None, "add --http"),
    ],
)
def test_an_unsafe_or_unclear_server_does_not_start(tmp_path, monkeypatch, args, token, cause):
    if token:
        monkeypatch.setenv(TOKEN, token)
    # With no warehouse, not even a broken check could lead to listening.
    status, _, err = cli("serve", *args.split(), "--warehouse", tmp_path)
    assert status == 2
    assert cause in err


@pytest.mark.parametrize("address", ["8000", "LocalHost:8000", "127.0.0.2:8000", "[::1]:8000"])
def test_loopback_needs_no_token(address):
    door = read_door(address, [])
    assert (door.port, door.token) == (8000, None)


def test_a_port_in_use_and_bad_sql_are_explained(warehouse):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        serve = ("serve", "--warehouse", warehouse, "--http", taken.getsockname()[1])
        assert "cannot listen on 127.0.0.1" in cli(*serve).err
        assert '"nonsense" not found' in cli(*serve, "--where", "nonsense").err
