"""With its models cached, skillmill opens no connection and looks up no name, in any process."""

import os
import re
import subprocess
import sys

import pytest
from huggingface_hub.constants import HF_HUB_CACHE

from skillmill.models.encoders import default_encoder, load_encoder
from skillmill.rules.license.catalog import standard_text
from skillmill.search.rerank import Reranker
from support import UNSHARE, write_library

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"

STRACE = "strace -f --seccomp-bpf -s 200 -e trace=connect,sendto,sendmsg,sendmmsg,execve"
# Small parts make a few skills enough for a pool of two.
PROGRAM = """
import sys
from skillmill.cli import main
from skillmill.warehouse import blobs

blobs.PART_SIZE = 3
build, search = (arguments.split() for arguments in sys.argv[1:])
sys.exit(main(["build", "library", "--workers=2", *build]) or main(["search", "lantern", *search]))
"""


def traced(folder, *command):
    """Run a command in a network namespace that has loopback alone, and return its calls."""
    script = f'ip link set lo up && exec {STRACE} -o trace "$@"'
    # No variable that turns telemetry off, and no note of an earlier request, is passed on.
    environment = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    environment |= {"HOME": str(folder), "HF_HUB_CACHE": HF_HUB_CACHE}
    command = [*UNSHARE.split(), "sh", "-c", script, "sh", *command]
    subprocess.run(command, cwd=folder, env=environment, check=True)
    return (folder / "trace").read_text(errors="replace")


def connections(trace):
    return re.findall(r".*(?:sa_family=AF_INET|systemd/resolve).*", trace)


@pytest.fixture(scope="module", autouse=True)
def tracing_sees_a_connection(tmp_path_factory):
    program = "import socket; socket.socket().connect_ex(('127.0.0.1', 9))"
    try:
        trace = traced(tmp_path_factory.mktemp("probe"), sys.executable, "-c", program)
    except (OSError, subprocess.CalledProcessError):
        if os.environ.get("CI"):
            raise
        pytest.skip("needs network namespaces, `ip` and `strace`")
    assert len(connections(trace)) == 1


def test_a_build_and_a_search(tmp_path):
    default_encoder()
    library = write_library(tmp_path / "library", 6)
    (library / "LICENSE").write_text(standard_text("Sleepycat"))
    trace = traced(tmp_path, sys.executable, "-c", PROGRAM, "", "")
    assert connections(trace) == []
    assert "scan_server.py" in trace
    assert len(set(re.findall(r"LokyProcess-\d+", trace))) >= 2


def test_sentence_transformers_and_the_reranker(tmp_path):
    load_encoder(MINILM, "cpu")
    Reranker(RERANKER)
    write_library(tmp_path / "library", 6)
    options = f"--embedding-model={MINILM}", f"--reranker={RERANKER}"
    assert connections(traced(tmp_path, sys.executable, "-c", PROGRAM, *options)) == []
