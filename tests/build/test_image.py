"""The image cannot be built without an engine, but Docker's client shows what it would be sent."""

import io
import os
import re
import shutil
import subprocess
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from skillmill.warehouse import storage
from skillmill.warehouse.layout import Layout

ROOT = Path(__file__).parents[2]
PACKAGED = ("pipeline", "registry", "schemas", "warehouse")
ALONE = ("LICENSE", "README.md", "pyproject.toml", "requirements.lock")


class Engine(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(200)
        self.send_header("Api-Version", "1.44")
        self.send_header("Content-Length", "0")
        self.end_headers()

    def do_POST(self):
        context = bytearray()
        while size := int(self.rfile.readline(), 16):
            context += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        with tarfile.open(fileobj=io.BytesIO(context)) as archive:
            self.server.sent = {member.name for member in archive if not member.isdir()}
        self.do_HEAD()


@pytest.mark.skipif(not shutil.which("docker"), reason="needs Docker's client")
def test_the_image_gets_the_package_and_no_warehouse(tmp_path):
    clone = tmp_path / "clone"
    for name in PACKAGED:
        shutil.copytree(ROOT / name, clone / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in (*ALONE, "Dockerfile", ".dockerignore"):
        shutil.copy(ROOT / name, clone)
    wanted = {str(file.relative_to(clone)) for file in clone.rglob("*") if file.is_file()}
    for place in ("skillmill-warehouse", "any-name", "warehouse", "registry/any-name", "."):
        layout = Layout(str(clone / place))
        for file in (layout.marker, layout.private("blobs", "a"), layout.release("0001", "a.sql")):
            storage.write(file, b"")
    (clone / ".env").write_text("KEY=dummy")

    with ThreadingHTTPServer(("127.0.0.1", 0), Engine) as engine:
        threading.Thread(target=engine.serve_forever, args=(0.01,), daemon=True).start()
        environment = {
            "PATH": os.environ["PATH"],
            "DOCKER_HOST": f"tcp://127.0.0.1:{engine.server_port}",
            "DOCKER_CONFIG": str(tmp_path),
            "DOCKER_BUILDKIT": "0",
        }
        subprocess.run(["docker", "build", clone], env=environment, check=True, timeout=40)
        engine.shutdown()
    assert engine.sent == wanted


def test_the_image_has_the_locked_version_of_beam():
    (locked,) = re.findall(r"(?m)^apache-beam==(\S+)", (ROOT / "requirements.lock").read_text())
    assert f"_sdk:{locked}\n" in (ROOT / "Dockerfile").read_text()
