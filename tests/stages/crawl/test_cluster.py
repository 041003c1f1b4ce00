"""A crawl on a cluster: how hard it presses a host, how large its job is, and how it stops."""

import os
import signal
import socket
import time
from dataclasses import dataclass, replace
from functools import partial
from types import SimpleNamespace

import apache_beam as beam
import pytest
from apache_beam.runners.dataflow.dataflow_runner import DataflowPipelineResult, DataflowRunner
from dask.distributed import LocalCluster
from google.cloud.dataflow import Job as DataflowJob
from google.cloud.dataflow import JobState

from skillmill import RunError
from skillmill.core import progress
from skillmill.engine import lanes, relay, runners
from skillmill.engine.jobs import Work
from skillmill.engine.run import Run
from skillmill.sources.entries import Source
from skillmill.sources.fetching import Job, Outcome, fetch
from skillmill.sources.http.hosts import Access
from skillmill.sources.limits import THREADS
from skillmill.sources.targets import Target
from skillmill.warehouse import lock, storage, writing
from skillmill.warehouse.layout import Layout
from sources.samples import catalog, entry, skill, statuses
from sources.servers import serving
from support import DATAFLOW_DRY_RUN


@pytest.fixture(scope="module")
def dask():
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, memory_limit=0, **settings) as cluster:
        yield "--runner=DaskRunner", f"--dask_client_address={cluster.scheduler_address}"


def run_in(root, beam_args, owner="a-build"):
    return Run(layout=Layout(str(root), owner), beam_args=beam_args, owner=owner)


def test_a_hosts_pace_holds_across_workers(dask, crawl_of, site, tmp_path):
    def downloads(site, name):
        def reply(request):
            arrivals[name].append(time.monotonic())
            return skill(request.path)

        site.routes |= {f"/{name}-{n}.md": reply for n in range(24)}
        site.routes["/all"] = [{"slug": f"{name}-{n}", "url": f"/{name}-{n}.md"} for n in range(24)]
        fields = {"download": {"slug": "slug", "url": "url"}, "requests_per_minute": 60 * 12}
        return entry(name, "json_catalog", f"{site.url}/all", **fields)

    arrivals = {"one": [], "two": []}
    with serving(tmp_path / "other") as other:
        sources = downloads(site, "one"), downloads(other, "two")
        run = run_in(tmp_path / "warehouse", dask, owner="")
        crawl = crawl_of(*sources, run=run, allow_hosts=(site.host, other.host))
    assert list(statuses(crawl).values()) == ["ok"] * 48
    # Two workers that each kept the pace would need half as long. The first request may be late.
    assert all(times[-1] - times[0] > 0.7 * 23 / 12 for times in arrivals.values())


def test_the_count_of_fetches_covers_every_machine_and_redirect(crawl_of, site, github, tmp_path):
    for name in ("acme/named", "acme/listed", "acme/new"):
        github.publish(name, {"SKILL.md": skill("kit")})
    moved = f"{github.url}/acme/new/info/refs?service=git-upload-pack"
    github.routes["/acme/old/info/refs"] = (301, {"Location": moved}, "")
    named = entry("named", "git", "https://github.com/acme/named")
    run = run_in(tmp_path / "warehouse", ())
    with progress.shown(), relay.listening(run.layout):
        crawl_of(named, catalog(site, "acme/listed", "acme/old"), run=run)
        assert progress._meters._steps["crawl: fetch"].count == "4 of 4"


def test_the_crawls_job_is_as_large_for_100_repositories_as_for_100_000(run, monkeypatch):
    def size(repositories):
        names = (f"acme/kit-{n}" for n in range(repositories))
        # Each has a host of its own, so that every lane is used.
        fetches = [
            Job(Target("git", name, f"https://{name[5:]}.example/{name}"), source) for name in names
        ]
        work = Work("crawl: fetch", partial(fetch, access=Access()), Job, Outcome, THREADS)
        with pytest.raises(RunError, match="the runner gave no results"):
            lanes.on_the_runner(
                replace(run, beam_args=DATAFLOW_DRY_RUN), work, fetches, lambda job: job.target.url
            )
        return jobs.pop().job.proto_pipeline.ByteSize()

    def submit(*args):
        jobs.append(start(*args))
        return jobs[-1]

    jobs, start = [], DataflowRunner.run_pipeline
    source = Source(name="list", mechanism="sitemap", location="https://example.org")
    monkeypatch.setattr(DataflowRunner, "run_pipeline", submit)
    monkeypatch.setattr(socket.socket, "connect", pytest.fail)
    monkeypatch.setattr(socket, "getaddrinfo", pytest.fail)
    assert size(100_000) == pytest.approx(size(100), rel=0.1)


def test_ctrl_c_ends_every_task_before_anything_is_cleared(dask, tmp_path, capsys):
    @dataclass(frozen=True)
    class Step:
        number: int

    def interrupt(layout, step):
        (tmp_path / f"begun-{step.number}").touch()
        os.kill(starter, signal.SIGINT)
        while not storage.exists(layout.work("stop")):
            time.sleep(0.05)
        time.sleep(0.5)
        storage.write(layout.work("late"), b"")
        (tmp_path / "ended").touch()
        return step

    starter, run = os.getpid(), run_in(tmp_path / "warehouse", dask)
    work = Work("crawl: wait", interrupt, Step, Step, threads=None)
    with (
        pytest.raises(KeyboardInterrupt),
        writing.claimed(run.layout, run.owner),
        relay.listening(run.layout),
    ):
        lanes.on_the_runner(run, work, [Step(0), Step(1)], key=lambda _: "one host")
    assert sorted(file.name for file in tmp_path.glob("[be]*")) == ["begun-0", "ended"]
    assert storage.names(run.layout.private("work")) == []
    assert "cancelling the job" in capsys.readouterr().err


@pytest.mark.parametrize("may_cancel", [True, False])
def test_a_dataflow_job_is_cancelled_or_else_its_draft_is_left_to_it(
    bucket, monkeypatch, capsys, may_cancel
):
    """Beam's own result, over a client whose job passes through the states that the API names."""

    def modify_job_state(job_id, state):
        assert (job_id, state) == ("job-1", "JOB_STATE_CANCELLED")
        states.extend([JobState.JOB_STATE_CANCELLING] * 3 + [JobState.JOB_STATE_CANCELLED])
        return may_cancel

    def get_job(job_id):
        assert storage.exists(draft)
        return DataflowJob(
            id=job_id, current_state=states.pop(0) if states else JobState.JOB_STATE_RUNNING
        )

    states, run = [], run_in(f"{bucket}/cancel-{may_cancel}", DATAFLOW_DRY_RUN)
    draft = run.layout.draft("0001", "README.md")
    client = SimpleNamespace(get_job=get_job, modify_job_state=modify_job_state)
    result = DataflowPipelineResult(
        DataflowJob(id="job-1"), SimpleNamespace(dataflow_client=client)
    )
    result.wait_until_finish = lambda: signal.default_int_handler(signal.SIGINT, None)
    monkeypatch.setattr(beam.Pipeline, "run", lambda _: result)
    monkeypatch.setattr(runners, "_POLL_SECONDS", 0)
    with (
        pytest.raises(KeyboardInterrupt),
        writing.claimed(run.layout, run.owner),
        relay.listening(run.layout),
    ):
        runners.execute(run, lambda pipeline: storage.write(draft, b""))
    assert (not states) == may_cancel == (not storage.exists(draft))
    assert ("may still be running" in capsys.readouterr().err) != may_cancel
    with pytest.raises(RunError, match="took over" if may_cancel else "was stopped"):
        lock.confirm(run.layout, run.owner)
    with writing.claimed(Layout(run.layout.root, "next"), "next") as release:
        assert release == ("0001" if may_cancel else "0002")
        assert not storage.exists(draft)
