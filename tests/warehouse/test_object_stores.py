import contextlib
import json
import random
import socket
import socketserver
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import boto3
import pyarrow as pa
import pytest
from google.oauth2.credentials import Credentials

from s3_server import BUCKET
from skillmill import UsageError
from skillmill.warehouse import lock, object_stores, parquet, storage, writing
from skillmill.warehouse.layout import Layout
from support import cli


@contextlib.contextmanager
def serving(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.mark.parametrize("name", ["plain", "two words", "100%25 é+#?", "技能"])
def test_a_bucket_behaves_as_a_folder_does(bucket, name):
    folder, client = f"{bucket}/{name}", boto3.client("s3")
    client.put_object(Bucket=BUCKET, Key=f"{name}/sub/", Body=b"")
    client.put_object(Bucket=BUCKET, Key=f"{name}/sub/{name}", Body=b"abc")
    storage.write(f"{folder}/empty", b"")
    storage.write(f"{folder}-beside/file", b"x")
    assert storage.sizes(folder) == {"empty": 0, f"sub/{name}": 3}
    assert storage.read(f"{folder}/sub/{name}") == b"abc"
    assert storage.exists(f"{folder}/empty")
    storage.delete([f"{folder}/empty", f"{folder}/never"])
    assert not storage.exists(f"{folder}/empty")
    with pytest.raises(FileNotFoundError):
        storage.read(f"{folder}/empty")
    with pytest.raises(FileNotFoundError):
        parquet.read(f"{folder}/empty", ["key"])


def test_reading_a_column_fetches_little_else(bucket, s3_endpoint, monkeypatch):
    bodies = [random.Random(seed).randbytes(10_000).hex() for seed in range(400)]
    table = pa.table({"key": list(range(400)), "body": bodies, "name": ["x"] * 400})
    storage.write(url := f"{bucket}/wide.parquet", data := parquet.encode(table))
    received = []

    class Counting(socketserver.BaseRequestHandler):
        def handle(self):
            port = int(s3_endpoint.rpartition(":")[2])
            with socket.create_connection(("127.0.0.1", port)) as store:
                threading.Thread(target=relay, args=(store, self.request, received)).start()
                relay(self.request, store, [])
                store.shutdown(socket.SHUT_RDWR)

    def relay(source, target, sizes):
        with contextlib.suppress(OSError):
            while chunk := source.recv(65536):
                sizes.append(len(chunk))
                target.sendall(chunk)

    with serving(Counting) as proxy:
        object_stores.configure({"endpoint_url": proxy}, None)
        assert parquet.read(url, ["key", "name"]) == table.select(["key", "name"])
        assert 0 < sum(received) < 80_000 < len(data) / 40
        assert parquet.read(url) == table
        assert sum(received) > len(data)
        object_stores.configure({}, None)


@pytest.mark.parametrize("before", ["nothing", "a killed build", "a finished build"])
def test_of_many_builds_that_start_at_once_one_wins(bucket, before):
    layout, together = (
        Layout(f"{bucket}/race/{before}"),
        threading.Barrier(4, timeout=180),
    )
    if before != "nothing":
        with writing.claimed(layout, "earlier"):
            pass
    if before == "a killed build":
        storage.write(layout.private("lock"), b'{"owner": "killed", "expires": 1.5}')

    def start(owner):
        with contextlib.ExitStack() as stack:
            together.wait()
            try:
                outcome = stack.enter_context(writing.claimed(layout, str(owner)))
            except UsageError as error:
                outcome = str(error).partition(" in ")[0]
            together.wait()
        return outcome

    with ThreadPoolExecutor(4) as threads:
        outcomes = sorted(threads.map(start, range(4)))
    assert outcomes == ["0001", *["another build is running"] * 3]


def test_a_lease_that_lapsed_is_renewed_if_nobody_took_it(bucket):
    layout = Layout(f"{bucket}/slept")
    storage.write(layout.private("lock"), b'{"owner": "sleeper", "expires": 1.5}')
    lock.confirm(layout, "sleeper")
    assert json.loads(storage.read(layout.private("lock")))["expires"] > time.time()
    with pytest.raises(UsageError, match="another build is running"), lock.held(layout, "other"):
        pass


@pytest.mark.parametrize("lease", [b"", b'{"owner": "a"}', b'{"owner": "a", "expires": 9e9}'])
def test_a_damaged_lease_counts_as_lapsed(bucket, lease):
    layout = Layout(f"{bucket}/damaged-lease")
    storage.write(layout.private("lock"), lease)
    with lock.held(layout, "next"):
        assert json.loads(storage.read(layout.private("lock")))["owner"] == "next"


def test_a_profile_gives_the_keys_and_the_endpoint(bucket, s3_endpoint, tmp_path, monkeypatch):
    keys = "aws_access_key_id = dummy\naws_secret_access_key = dummy"
    (tmp_path / "config").write_text(f"[profile own]\n{keys}\nendpoint_url = {s3_endpoint}\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_PROFILE", "own")
    for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "ENDPOINT_URL", "DEFAULT_REGION"):
        monkeypatch.delenv(f"AWS_{name}")
    assert boto3.Session().client("s3").meta.endpoint_url == s3_endpoint
    assert storage.read(f"{bucket}/ready") == b"ready"


def test_google_gets_a_token_and_a_condition_on_the_generation(monkeypatch):
    """The replies are those of the XML API's GET and PUT Object, and of an OAuth token server."""
    puts = []

    class Google(BaseHTTPRequestHandler):
        def do_POST(self):
            self.reply(200, b'{"access_token": "dummy", "expires_in": 3600}')

        def do_GET(self):
            self.reply(200, b"lease")

        def do_PUT(self):
            wanted = self.headers["x-goog-if-generation-match"]
            puts.append((self.headers["Authorization"], wanted))
            self.reply(200 if wanted == "7" else 412, b"")

        def reply(self, status, body):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Last-Modified", self.date_time_string(0))
            self.send_header("ETag", '"tag"')
            self.send_header("x-goog-generation", "7")
            self.end_headers()
            self.wfile.write(body)

    with serving(Google) as url:
        monkeypatch.delenv("STORAGE_EMULATOR_HOST", raising=False)
        monkeypatch.setenv("GOOGLE_BASE_URL", url)
        dummies = dict.fromkeys(("refresh_token", "client_id", "client_secret"), "dummy")
        object_stores.configure({}, lambda: Credentials(None, token_uri=url, **dummies))
        data, version = object_stores.read("gs://corpus/lock")
        assert not object_stores.write_if("gs://corpus/lock", data, None)
        assert object_stores.write_if("gs://corpus/lock", data, version)
        assert puts == [("Bearer dummy", "0"), ("Bearer dummy", "7")]

        monkeypatch.setenv("STORAGE_EMULATOR_HOST", url)
        object_stores.configure({}, None)
        assert storage.read("gs://corpus/lock") == b"lease"


def test_a_local_path_imports_no_cloud_library(tmp_path):
    program = (
        "import sys; from skillmill.warehouse import storage; storage.write('a', b'');"
        "sys.exit(bool({'obstore', 'boto3', 'apache_beam'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path).returncode == 0


def test_trials_are_imported_into_a_bucket_and_read_from_it(bucket, tmp_path):
    here = ("--warehouse", f"{bucket}/imported", "--format", "csv")
    (tmp_path / "a.csv").write_text("task,condition,reward\na,no_skills,0\na,with_skills,1\n")
    for flags in ([], [], ["--arm", "mine", "--replace"]):
        assert cli("eval", "import", tmp_path / "a.csv", *flags, *here).status == 0
    assert cli("sql", "SELECT arm, gain FROM uplift", *here).out == "arm,gain\nmine,100.0\n"
