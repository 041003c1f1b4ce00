import random
import resource
import signal
import subprocess
import sys

import psutil
import pytest

import skillmill
from support import cli, contents, query, write_library

# The build, with a signal to itself just before its Nth write to the warehouse.
INTERRUPTED = """
import itertools, os, sys
from skillmill.cli import main

signal, moment, *args = sys.argv[1:]
writes, replace = itertools.count(1), os.replace

def interrupted(source, target):
    if next(writes) == int(moment):
        os.kill(os.getpid(), int(signal))
    replace(source, target)

os.replace = interrupted
status = main(args)
print(next(writes) - 1)
sys.exit(status)
"""


def build_until(signal_number, moment, library, warehouse, **options):
    script = [sys.executable, "-c", INTERRUPTED, str(int(signal_number)), str(moment)]
    args = ["build", library, "--warehouse", warehouse, "--workers", "1"]
    return subprocess.run([*script, *args], capture_output=True, text=True, check=False, **options)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    """A library, the rows that it builds to, and how many writes that takes."""
    top = tmp_path_factory.mktemp("undisturbed")
    library = write_library(top / "library", 5)
    finished = build_until(0, 0, library, top / "w")
    return library, contents(top / "w"), int(finished.stdout.split()[-1])


@pytest.fixture
def warehouse(tmp_path):
    """A warehouse that already has a release, of one skill."""
    skillmill.build(write_library(tmp_path / "earlier", 1), warehouse=tmp_path / "w")
    return tmp_path / "w"


def assert_intact(warehouse):
    assert cli("verify", "--warehouse", warehouse).status == 0
    assert len(query(warehouse, "FROM skills")) in (1, 5)


@pytest.mark.parametrize("fifth", range(5))
def test_a_kill_at_any_moment_loses_nothing(undisturbed, warehouse, fifth):
    library, expected, writes = undisturbed
    moment = 1 + int((fifth + random.Random(fifth).random()) / 5 * (writes - 3))
    assert build_until(signal.SIGKILL, moment, library, warehouse).returncode == -signal.SIGKILL
    assert_intact(warehouse)
    skillmill.build(library, warehouse=warehouse)
    assert contents(warehouse) == expected
    assert list(warehouse.rglob("*.partial")) == []


def test_ctrl_c_ends_with_one_line(undisturbed, warehouse):
    library, _, writes = undisturbed
    stopped = build_until(signal.SIGINT, writes // 2, library, warehouse)
    assert (stopped.returncode, stopped.stderr.splitlines()[-1]) == (130, "skillmill: interrupted")
    assert "Traceback" not in stopped.stderr
    assert_intact(warehouse)


def test_a_disk_that_refuses_a_write_is_named_and_the_build_resumes(undisturbed, warehouse):
    library, expected, _ = undisturbed

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (12_000, 12_000))

    failed = build_until(0, 0, library, warehouse, preexec_fn=limit_files)
    assert failed.returncode == 1
    assert "File too large" in failed.stderr.splitlines()[-1]
    assert "Traceback" not in failed.stderr
    assert_intact(warehouse)
    skillmill.build(library, warehouse=warehouse)
    assert contents(warehouse) == expected


def test_a_second_build_is_refused_while_readers_carry_on(undisturbed, warehouse):
    library = undisturbed[0]
    with skillmill.start_build(library, warehouse=warehouse):
        second = build_until(0, 0, library, warehouse)
        assert len(query(warehouse, "FROM skills")) == 1
    assert second.returncode == 2
    assert "another build is running" in second.stderr


def test_pool_processes_end_when_the_build_is_killed():
    script = (
        "import os, sys; from skillmill.engine import pool; "
        "print(pool.processes(2).submit(os.getpid).result(), flush=True); sys.stdin.read()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
        # The pipe closes only when every process that inherited it has ended.
        assert parent.stdout.read() == b""
    assert not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE
