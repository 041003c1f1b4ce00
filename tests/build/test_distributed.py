import functools
import json
import os
import socket
import time

import apache_beam as beam
import pytest
from dask.distributed import LocalCluster

import skillmill
from skillmill.core import progress
from skillmill.engine import pool, runners
from skillmill.warehouse import storage, writing
from support import DATAFLOW_DRY_RUN, cli, contents, query, write_library


def test_two_dask_processes_give_the_same_rows_and_words(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("skillmill.warehouse.blobs.PART_SIZE", 10)
    build = functools.partial(
        skillmill.build, registry="sample", settings=skillmill.Settings(deny=("no/such-skill",))
    )
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, memory_limit=0, **settings) as cluster:
        args = ["--runner=DaskRunner", f"--dask_client_address={cluster.scheduler_address}"]
        with progress.shown():
            build(warehouse=tmp_path / "dask", beam_args=args)
        with cluster.get_client() as client:
            tasks = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert len(tasks) == 2
    assert all(tasks.values())
    said = capsys.readouterr().err.splitlines()
    with progress.shown():
        build(warehouse=tmp_path / "local", workers=1)
    assert sorted(said) == sorted(capsys.readouterr().err.splitlines())
    assert "emit: write the manifest ..." in said
    rows = query(tmp_path / "dask", "FROM warnings")
    assert rows == query(tmp_path / "local", "FROM warnings")
    assert [f"warning: {row['detail']}" for row in rows if row["code"] == "deny_unmatched"] == [
        line for line in said if "no/such-skill" in line
    ]
    assert "no/such-skill" in str(rows)
    assert query(tmp_path / "dask/releases/0001", "FROM warnings") == []
    assert contents(tmp_path / "dask") == contents(tmp_path / "local")


def test_a_warehouse_on_s3_gives_the_same_rows(bucket, sample_warehouse):
    warehouse = f"{bucket}/sample"
    skillmill.build(registry="sample", warehouse=warehouse, workers=2)
    assert contents(warehouse) == contents(sample_warehouse)
    assert skillmill.build(registry="sample", warehouse=warehouse, workers=1).unchanged
    assert cli("prune", "--caches", "--warehouse", warehouse).status == 0
    assert cli("verify", "--warehouse", warehouse).status == 0


def test_a_lease_on_s3_refuses_a_second_build_until_it_lapses(bucket, tmp_path):
    library, warehouse = write_library(tmp_path / "library", 1), f"{bucket}/leased"
    with skillmill.start_build(library, warehouse=warehouse):
        assert "another build is running" in cli("build", library, "--warehouse", warehouse).err
    storage.write(
        f"{warehouse}/private/lock", json.dumps({"owner": "killed", "expires": 0}).encode()
    )
    assert skillmill.build(library, warehouse=warehouse).released == 1


def test_beams_options_win_over_the_environment(bucket, tmp_path, monkeypatch):
    args = [f"--s3_endpoint_url={os.environ['AWS_ENDPOINT_URL']}", "--aws_region_name=eu-west-1"]
    args += ["--s3_access_key_id=dummy", "--s3_secret_access_key=dummy"]
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9")
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", "http://127.0.0.1:9")
    library = write_library(tmp_path / "library", 1)
    assert skillmill.build(library, warehouse=f"{bucket}/options", beam_args=args).released == 1


def test_a_build_that_lost_its_lease_stops_and_spares_the_new_holder(bucket, tmp_path):
    library, warehouse = write_library(tmp_path / "library", 1), f"{bucket}/lost"
    lease = json.dumps({"owner": "another", "expires": time.time() + 120}).encode()
    with skillmill.start_build(library, warehouse=warehouse) as run:
        storage.write(run.layout.private("lock"), lease)
        storage.write(draft := run.layout.draft(run.release, "README.md"), b"another's")
        with pytest.raises(skillmill.RunError, match="another took over"):
            pool.call(pytest.fail, run, None)
        with pytest.raises(skillmill.RunError, match="another took over"):
            writing.publish(run.layout, run.release, b"{}", run.owner)
    assert storage.read(run.layout.private("lock")) == lease
    assert storage.read(draft) == b"another's"
    assert run.layout.releases() == []


def test_an_unchanged_rebuild_downloads_only_what_was_written_since(bucket, tmp_path, monkeypatch):
    library, warehouse = write_library(tmp_path / "library", 1), f"{bucket}/unchanged"
    skillmill.build(library, warehouse=warehouse)
    downloads, read = [], storage.read
    monkeypatch.setattr(storage, "read", lambda url: downloads.append(url) or read(url))
    assert skillmill.build(library, warehouse=warehouse).unchanged
    names = {url.rpartition("/")[2] for url in downloads if "/0001/" in url}
    assert names == {"build.json", "manifest.json"}
    card = f"{warehouse}/releases/0001/README.md"
    storage.write(card, read(card))
    assert skillmill.build(library, warehouse=warehouse).unchanged
    storage.write(card, read(card).swapcase())
    assert skillmill.build(library, warehouse=warehouse).release == "0002"


def test_a_wrong_key_gets_one_line(bucket, tmp_path):
    library = write_library(tmp_path / "library", 1)
    args = ("--warehouse", f"{bucket}/denied", "--", "--s3_secret_access_key=wrong")
    status, _, err = cli("build", library, *args, "--s3_access_key_id=wrong")
    assert (status, len(err.splitlines())) == (2, 1)
    assert f"{bucket}/denied" in err


def test_the_dataflow_job_graph_builds_offline(tmp_path, monkeypatch):
    def refuse(*args, **kwargs):
        pytest.fail("a dry run must not use the network")

    runner, options = runners.configure(DATAFLOW_DRY_RUN)
    with skillmill.start_build(write_library(tmp_path / "a", 2), warehouse=tmp_path / "w") as run:
        monkeypatch.setattr(socket.socket, "connect", refuse)
        monkeypatch.setattr(socket, "getaddrinfo", refuse)
        batches = pipeline = beam.Pipeline(runner, options)
        stages = ["ParseSkills", "FilterSkills", "DeduplicateSkills"]
        stages += ["JudgeSkills", "GateLicenses", "EmitRelease"]
        for stage in stages:
            batches |= getattr(skillmill, stage)(run)
        graph = pipeline.run().job.proto_pipeline
    names = {transform.unique_name for transform in graph.components.transforms.values()}
    assert set(stages) <= names


def test_dataflow_refuses_a_local_warehouse(tmp_path):
    args = ("--registry", "sample", "--warehouse", tmp_path, "--", "--runner=DataflowRunner")
    status, _, err = cli("build", *args)
    assert status == 2
    assert "gs://" in err
