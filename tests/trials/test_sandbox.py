import asyncio
import json
import os

import pytest
from inspect_ai.util import SandboxUserUnsupportedError
from inspect_ai.util._sandbox import self_check

from skillmill.core.errors import UsageError
from skillmill.trials.benches import scratch_folder, set_up
from skillmill.trials.sandbox.choice import choose
from skillmill.trials.sandbox.provider import Bubblewrap
from skillmill.trials.tasks import Unsupported, read_task
from trial_fixtures import needs_bubblewrap, write_task

SECOND_USER = {"test_exec_as_user", "test_read_file_as_user", "test_write_file_as_user"}
"""The conformance tests that add an account. A bubblewrap sandbox has one user."""


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    limits = {"task.toml": "[environment]\nmemory_mb = 256"}
    task = read_task(write_task(tmp_path_factory.mktemp("task"), files=limits))
    with scratch_folder() as scratch:
        yield set_up(task, "bubblewrap", scratch).sandbox.config


async def inside(image, action):
    sandboxes = await Bubblewrap.sample_init("test", image, {})
    try:
        return await action(sandboxes["default"])
    finally:
        await Bubblewrap.sample_cleanup("test", image, sandboxes, False)


def shell(image, *scripts):
    async def run(sandbox):
        return [await sandbox.exec(["bash", "-c", script], timeout=60) for script in scripts]

    return asyncio.run(inside(image, run))


@needs_bubblewrap
def test_the_provider_passes_inspects_conformance_tests(image):
    checks = {name: check for name, check in vars(self_check).items() if name.startswith("test_")}

    async def run_all():
        runs = (inside(image, check) for check in checks.values())
        return dict(zip(checks, await asyncio.gather(*runs, return_exceptions=True), strict=True))

    faults = {name: fault for name, fault in asyncio.run(run_all()).items() if fault}
    assert len(checks) >= 45
    assert faults.keys() == SECOND_USER, faults


@needs_bubblewrap
def test_another_user_is_refused(image):
    with pytest.raises(SandboxUserUnsupportedError):
        asyncio.run(inside(image, lambda sandbox: sandbox.exec(["id"], user="nobody")))


@needs_bubblewrap
def test_a_server_outlives_its_command_and_each_sandbox_starts_clean(image):
    start = "touch left; (while :; do echo tick; echo x >> ticks; sleep 0.01; done) &"
    wait = "rm -f ticks; until [ -e ticks ]; do sleep 0.01; done"
    assert [done.returncode for done in shell(image, start, wait)] == [0, 0]
    assert not shell(image, "ls left")[0].success


@needs_bubblewrap
def test_memory_is_limited_for_one_process_and_for_all_together(image):
    hold = "python3 -c 'import time; held = b\"x\" * ({} << 20); time.sleep(50)'"
    one, several, after = shell(
        image, hold.format(300), " & ".join([hold.format(100)] * 3) + "; wait", "echo alive"
    )
    assert "MemoryError" in one.stderr
    assert (several.returncode, "memory" in several.stderr) == (137, True)
    assert after.stdout == "alive\n"


@needs_bubblewrap
def test_the_hosts_programs_are_read_only_and_its_packages_are_hidden(image):
    flags, packages = shell(
        image,
        "for place in /usr/bin /usr/lib /.host/python/lib /.host/packages /.host/venv; do "
        "[ -w $place ] && echo $place; done; grep CapEff /proc/self/status",
        "find /.host/python/lib/python*/site-packages /usr/local/ -type f; "
        "python3 -c 'import pytest'",
    )
    assert flags.stdout.split() == ["CapEff:", "0" * 16]
    assert (packages.stdout, "No module named" in packages.stderr) == ("", True)


def program(folder, name, script):
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)


def test_docker_comes_first_and_with_neither_the_message_says_what_to_install(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UsageError, match=r"apt install bubblewrap.*docker is not installed"):
        choose(None)
    program(tmp_path, "docker", "echo Cannot connect to the Docker daemon >&2; exit 1")
    program(tmp_path, "bwrap", "exit 0")
    assert choose(None) == "bubblewrap"
    with pytest.raises(UsageError, match="docker said: Cannot connect"):
        choose("docker")
    program(tmp_path, "docker", "exit 0")
    assert choose(None) == "docker"


def test_docker_builds_without_the_skills_and_runs_without_a_network(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    program(tmp_path, "docker", f'cat > {tmp_path}/built; ls "$6" > {tmp_path}/context')
    files = {
        "environment/Dockerfile": "FROM node:22\nCOPY skills /root/skills\nCOPY data.txt .\n",
        "environment/data.txt": "",
        "environment/skills/hint/SKILL.md": "",
        "tests/test.sh": "uvx --with pytest==8.4.1 pytest /tests",
    }
    task = read_task(write_task(tmp_path / "task", files=files))
    service = set_up(task, "docker", tmp_path).sandbox.config.services["default"]
    assert (service.network_mode, service.volumes, service.mem_limit) == ("none", None, str(2**31))
    lines = (tmp_path / "built").read_text().splitlines()
    assert lines[:2] == ["FROM node:22", "COPY data.txt ."]
    assert json.loads(lines[-3].removeprefix("RUN "))[-2:] == ["install", "pytest==8.4.1"]
    assert (tmp_path / "context").read_text().split() == ["Dockerfile", "data.txt"]

    program(tmp_path, "docker", "echo no such image >&2; exit 1")
    with pytest.raises(Unsupported, match="cannot build its image: no such image"):
        set_up(task, "docker", tmp_path)
