"""An S3-compatible server on loopback: SeaweedFS, with dummy credentials."""

import contextlib
import json
import os
import shutil
import socket
import subprocess

import pytest
import tenacity

from skillmill.engine import pool
from skillmill.warehouse import storage

BUCKET = "corpus"
ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": "dummy",
    "AWS_SECRET_ACCESS_KEY": "dummy",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
}


@pytest.fixture(scope="session")
def s3_endpoint(tmp_path_factory):
    weed = shutil.which("weed")
    if not weed and not os.environ.get("CI"):
        pytest.skip("needs SeaweedFS's `weed` on PATH")
    with serve(weed, tmp_path_factory.mktemp("s3")) as url:
        yield url


@pytest.fixture
def bucket(s3_endpoint, tmp_path, monkeypatch):
    """The URL of a bucket that tests share, with an environment that leads to it."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_endpoint)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    pool.configure_stores.cache_clear()
    storage.remote().configure({}, None)
    return f"s3://{BUCKET}"


@contextlib.contextmanager
def serve(weed, folder):
    """Yield the URL of a server that has one empty bucket."""
    import boto3

    identity = {
        "name": "test",
        "credentials": [{"accessKey": "dummy", "secretKey": "dummy"}],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    names = [
        f"{part}.port{grpc}"
        for part in ("master", "volume", "filer", "s3")
        for grpc in ("", ".grpc")
    ]
    ports = dict(zip(names, _free_ports(len(names)), strict=True))
    command = [
        *(weed, "server", "-s3", f"-dir={folder}", f"-s3.config={folder / 's3.json'}"),
        *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0"),
        *("-master.volumeSizeLimitMB=256", "-volume.max=32", "-master.raftHashicorp"),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    url = f"http://127.0.0.1:{ports['s3.port']}"
    with (
        open(folder / "log", "wb") as log,
        subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as server,
    ):
        try:
            keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy"}
            _make_bucket(boto3.client("s3", "us-east-1", endpoint_url=url, **keys))
            yield url
        finally:
            server.kill()


@tenacity.retry(stop=tenacity.stop_after_delay(90), wait=tenacity.wait_fixed(0.25), reraise=True)
def _make_bucket(client):
    with contextlib.suppress(
        client.exceptions.BucketAlreadyExists, client.exceptions.BucketAlreadyOwnedByYou
    ):
        client.create_bucket(Bucket=BUCKET)
    client.put_object(Bucket=BUCKET, Key="ready", Body=b"ready")


def _free_ports(count):
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in held]
